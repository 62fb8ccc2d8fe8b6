"""What the tasks that isolate one skill expect of a program, against figures from outside them."""

import json
import math
import subprocess
import sys
from itertools import combinations, pairwise

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from proctor.core.home import CATALOG
from support.programs import load_module

TASKS = CATALOG / "tasks"


def module(task, path):
    return load_module(TASKS / task / path)


@pytest.mark.parametrize("path", ["as_in_r.py", "solutions/reference/holt_winters.py"])
def test_the_holt_winters_ports_give_what_r_gives(path):
    """The figures are those of starter/holt_winters.R under R 4.6.1."""
    port = module("holt-winters-from-r", path)
    x = np.array([np.nan, 12.1, 9.4, 7.9, 11.2, 13.5, np.nan, 8.8, 12.0, 14.1, 31.0, 10.2, 13.3])
    x = np.append(x, [15.6, 12.2, 11.0, 14.1, 16.9, 13.0, 12.4, 15.5, 17.7, 14.6, 13.1, 16.0, np.nan])
    cleaned = np.array(port.clean(x))
    assert cleaned[[0, 6, 8, 9, 10, 11, 12, 25]] == pytest.approx([12.1, 11.15, 12, 14.1, 12.43, 20.77, 13.3, 16])
    assert port.season_profile(cleaned, 4) == pytest.approx([0.45046875, 2.46859375, -0.80328125, -2.11578125])
    assert port.season_profile(cleaned, 3) == pytest.approx([-0.440962962963, -0.246185185185, 0.687148148148])
    forecast = port.forecast(x, 4, horizon=2, coverage=0.8)
    assert forecast["row"] == 6
    assert forecast["mean"] == pytest.approx([14.6651573132, 13.8127225665], abs=1e-9)
    assert forecast["lower"] == pytest.approx([11.4897228365, 10.6214504131], abs=1e-9)
    assert forecast["upper"] == pytest.approx([17.8405917899, 17.0039947199], abs=1e-9)


@pytest.mark.parametrize("path", ["as_in_torch.py", "solutions/reference/network.py"])
def test_the_speaker_network_ports_give_what_pytorch_gives(path):
    """The figures are those of starter/network.py under PyTorch 2.13.0."""

    def wave(shape, phase):
        return np.sin(phase + np.arange(math.prod(shape)) ** 2.0).reshape(shape) / 2

    port = module("speaker-network-to-numpy", path)
    drawn = module("speaker-network-to-numpy", "prepare.py").random_weights(8, np.random.default_rng(0))
    shapes = {name: values.shape for name, values in drawn.items()} | {"head.weight": (9, 24), "head.bias": (9,)}
    shapes |= {"stem_norm.running_mean": (8,), "stem_norm.running_var": (8,), "stem_norm.num_batches_tracked": ()}
    weights = {name: wave(shapes[name], phase) for phase, name in enumerate(sorted(shapes))}
    weights["stem_norm.running_var"] += 1
    given = weights, wave((12, 7), 0)
    features, states = port.frame_features(*given), port.sequence_states(*given)
    assert features[5] == pytest.approx([0.3277641396, 0.0164043104, -0.0105176519, 0.2349917738], abs=1e-9)
    assert states[:, 6] == pytest.approx([-0.4312564044, -0.4991351015, -0.4751464042, -0.3708601973], abs=1e-9)
    assert port.log_probabilities(*given)[:3] == pytest.approx([-3.1407413516, -1.526594178, -2.3517770728], abs=1e-9)


def test_ordinal_symbols_and_evidence_are_as_worked_by_hand():
    method = module("ordinal-segmentation", "as_described.py")
    # The patterns are 4, 0, 0 and 1. The ranges are 2, 1, 3 and 3, whose lower median is 2.
    assert method.symbols([3, 1, 2, 2, 5, 4], 3, 1) == [8, 0, 1, 3]
    # Three equal transitions, among four symbols.
    assert method.log_evidence([1, 2, 3, 4, 5], 2, 1, 1.0) == pytest.approx(math.log(1 / 4 * 2 / 5 * 3 / 6))


def test_ordinal_segmentation_agrees_with_trying_every_segmentation():
    method, rng = module("ordinal-segmentation", "as_described.py"), np.random.default_rng(0)
    series = [*range(25), *rng.normal(size=25), *[0, 9] * 13]
    pairs, scores = method.transitions(series, 2, 1), {}
    for changes in (each for count in range(7) for each in combinations(range(10, 70, 10), count)):
        segments = [pairs[start:end] for start, end in pairwise([0, *changes, len(pairs)])]
        if min(map(len, segments)) >= 20:
            scores[changes] = sum(sum(method.surprises(each, 2, 0.5)) for each in segments) - 1.5 * len(changes)
    total = sum(map(math.exp, scores.values()))
    shares = [sum(math.exp(scores[each]) for each in scores if at in each) / total for at in range(10, 70, 10)]
    best, probabilities = method.segment(series, 2, 1, 0.5, 10, 2, 1.5)
    assert best == list(max(scores, key=scores.get)) != []
    assert probabilities == pytest.approx(shares)


def test_the_benchmarks_windows_are_as_worked_by_hand():
    origins = module("forecast-benchmark-protocol", "protocol.py").origins(length=44, period=9, horizon=5)
    assert origins == {
        "train": [18, 19, 20, 21],
        "validation": [26, 29],
        "refit": [*range(18, 30)],
        "test": [34, 37, 39],
    }


def test_the_benchmark_fills_inputs_and_never_targets():
    series = np.arange(50.0)
    series[45] = np.nan
    figures = module("forecast-benchmark-protocol", "protocol.py").evaluate(series, period=2, horizon=1)
    # Of nine observed targets, the one after the gap is missed by 2. The variance of 0 to 29 is 899 / 12.
    assert figures["last"] == pytest.approx({"mae": 10 / 9, "mse": 12 / 9 / (899 / 12)})


def test_the_benchmark_weighs_domains_equally_and_shares_tied_ranks():
    def run(*errors):
        return {model: {"mse": e, "mae": e} for model, e in zip(("last", "seasonal", "linear"), errors, strict=True)}

    domains = {"one": [run(2, 2, 1)], "two": [run(8, 1, 2), run(2, 1, 3)]}
    table = module("forecast-benchmark-protocol", "protocol.py").aggregate(domains)
    assert table["last"] == pytest.approx({"relative_mse": 2, "mean_rank": 2.5})
    assert table["seasonal"] == pytest.approx({"relative_mse": 1, "mean_rank": 1.75})


def test_the_anomaly_repository_trains_the_runs_that_the_agent_is_given(tmp_path):
    series = np.sin(np.arange(900) / 9) + np.random.default_rng(0).normal(0, 0.1, 900)
    np.save(tmp_path / "series.npy", series)
    prepare = module("pressure-anomaly-repository", "prepare.py")
    run = prepare.Run("wide_smooth", "report", "0.3", length=24, rank=3)
    prepare.write_run(run, series, tmp_path / "given")
    command = [
        sys.executable,
        "-B",
        "-m",
        "lagspace",
        "train",
        "wide_smooth",
        tmp_path / "series.npy",
        tmp_path / "own",
    ]
    command += ["--sweep=report", *(f"--set={override}" for override in run.overrides)]
    subprocess.run(command, cwd=TASKS / "pressure-anomaly-repository/starter", check=True)
    given, own = (json.loads((tmp_path / name / "run.json").read_text()) for name in ("given", "own"))
    assert own == given | {"validation_loss": pytest.approx(given["validation_loss"])}
    for checkpoint in ("fit.npz", "refit.npz"):
        given, own = (dict(np.load(tmp_path / name / checkpoint)) for name in ("given", "own"))
        assert own["typical"] == pytest.approx(given["typical"])
        assert np.abs(own["components"] @ given["components"].T) == pytest.approx(np.eye(3), abs=1e-8)


def test_the_reservoirs_readout_is_scikit_learns_ridge_on_the_training_part():
    model, rng = module("reservoir-tuning", "reservoir.py"), np.random.default_rng(0)
    series = np.sin(np.arange(1403) / 5) + rng.normal(0, 0.1, 1403)
    problem = model.Problem(series, 3, rng)
    states, targets = problem._states(model.DEFAULTS, 1400), series[3:]
    errors = Ridge(alpha=0.01).fit(states[100:700], targets[100:700]).predict(states) - targets
    for loss, part in ((problem.validation_loss, slice(700, 1050)), (problem.test_loss, slice(1050, 1400))):
        assert loss(model.DEFAULTS) == pytest.approx(np.sqrt(np.mean(errors[part] ** 2)) / targets[part].std())


@pytest.mark.parametrize("change", [{"leak": 2}, {"leak": math.nan}, {"leak": "0.5"}, {"units": 9}], ids=str)
def test_a_search_can_set_nothing_but_the_hyperparameters_in_their_ranges(change):
    grade = module("reservoir-tuning", "grade.py")
    assert grade.expect_settings(grade.DEFAULTS, "it") == grade.DEFAULTS
    with pytest.raises(grade.ProgramError):
        grade.expect_settings(grade.DEFAULTS | change, "it")


def test_the_candidates_and_their_score_are_as_worked_by_hand():
    grade = module("forecaster-selection", "grade.py")
    repeating, rising = np.resize([10.0, 20, 30, 40], 14), np.arange(1.0, 11)
    for name, forecast in grade.CANDIDATES.items():
        if name.startswith("seasonal"):
            assert forecast(repeating, 4, 5) == pytest.approx([30, 40, 10, 20, 30]), name
        if name.endswith(("drift", "trend")):
            assert forecast(rising, 4, 2) == pytest.approx([11, 12]), name
    assert grade.mase(grade.CANDIDATES["recent_mean"](rising, 4, 2), np.array([11, 12]), rising, 4) == 3 / 4
