"""The built-in tasks, on their real data."""

import json

import pandas as pd
import pytest
from scipy import stats

import proctor
from proctor.authoring.checks.checker import check_task
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.catalog import load_tasks, task_ids
from proctor.tasks.preparation import prepare_task
from support.paths import ROOT

pytestmark = pytest.mark.usefixtures("catalog_home")

QUICK = [task.id for task in load_tasks("quick")]
TABLES = [task.id for task in load_tasks(task_ids()) if not task.grades_folder]


def data_of(name):
    return prepare_task(proctor.load_task(name), choose_sandbox())


def test_the_last_value_scores_as_m3s_naive2_entry(tmp_path):
    public = proctor.prepare("m3-yearly")
    last = pd.read_csv(public / "train.csv").sort_values("ds").groupby("unique_id")["y"].last()
    forecast = pd.read_csv(public / "sample_submission.csv")
    forecast.assign(y=forecast["unique_id"].map(last)).to_csv(tmp_path / "naive.csv", index=False)
    grade = proctor.grade("m3-yearly", tmp_path / "naive.csv")
    assert grade.score == pytest.approx(17.87989, abs=5e-6)
    assert (grade.beats_trivial, grade.medal, grade.above_median) == (False, None, False)
    assert grade.percentile == pytest.approx(100 * 7.5 / 22)  # it beats seven entries, and ties with NAIVE2


def test_exponential_smoothing_scores_as_published_on_tourism(tmp_path):
    """The Monash archive's 3.306 for SES. How the smoothing is fitted moves the last digits."""
    public = proctor.prepare("tourism-monthly")

    def level(series):
        fits = [series.ewm(alpha=alpha / 50, adjust=False).mean() for alpha in range(1, 51)]
        return min(fits, key=lambda fit: ((series.values[1:] - fit.values[:-1]) ** 2).sum()).iloc[-1]

    levels = pd.read_csv(public / "train.csv").groupby("unique_id")["y"].apply(level)
    forecast = pd.read_csv(public / "sample_submission.csv")
    forecast.assign(y=forecast["unique_id"].map(levels)).to_csv(tmp_path / "ses.csv", index=False)
    assert proctor.grade("tourism-monthly", tmp_path / "ses.csv").score == pytest.approx(3.306, rel=0.02)


@pytest.mark.parametrize("name", [task.id for task in load_tasks("timeseries-lite")])
def test_the_lite_suite_passes_the_check(name):
    check = check_task(proctor.load_task(name), choose_sandbox())
    assert (check.problems, check.anchors.reference is not None) == ([], True)


def test_the_reference_agent_scores_the_anchor():
    (attempt,) = proctor.run("meat-spectra-gaps", agent="reference").attempts
    assert attempt.score == pytest.approx(proctor.load_task("meat-spectra-gaps").anchors.reference, rel=0.01)


@pytest.mark.parametrize("name", QUICK)
def test_the_sample_is_valid_and_does_not_beat_trivial(name):
    (attempt,) = proctor.run(name, agent="sample").attempts
    assert (attempt.status, attempt.beats_trivial, attempt.notes) == ("scored", False, [])


@pytest.mark.parametrize("name", ["osuleaf", "flight-delays", "newsgroups", "handwritten-digits"])
def test_neither_ids_nor_order_nor_columns_give_the_target_away(name):
    data = data_of(name)
    (target,) = proctor.load_task(name).config.submission.targets
    test = pd.read_csv(data.public / "test.csv")
    assert not {target, "arr_delay", "dep_delay", "arr_time", "dep_time", "air_time"} & set(test.columns)
    rows = test[["id"]].reset_index().merge(pd.read_csv(data.answers))
    for column in ("id", "index"):
        assert stats.kruskal(*(group[column] for _, group in rows.groupby(target))).pvalue > 0.001


def test_flights_are_split_by_time():
    train, test = (pd.read_csv(data_of("flight-delays").public / f"{part}.csv") for part in ("train", "test"))
    assert train["time_hour"].max() < test["time_hour"].min()


@pytest.mark.parametrize("name", QUICK)
def test_automl_beats_the_trivial_anchor(name):
    (attempt,) = proctor.run(name, agent="automl").attempts
    assert (attempt.ended, attempt.beats_trivial) == ("finished", True)


@pytest.mark.slow
def test_automl_is_valid_on_every_table_and_scores_as_recorded():
    run = proctor.run(TABLES, agent="automl", jobs=2)
    attempts = run.attempts
    assert [attempt.task for attempt in attempts if attempt.status != "scored"] == []
    recorded = json.loads((ROOT / "benchmarks/automl.json").read_text())
    for attempt in attempts:
        # Its last digits, and so its choice between close models, vary with the processor.
        noise = proctor.load_task(attempt.task).anchors.noise
        assert attempt.score == pytest.approx(recorded[attempt.task]["score"], rel=0.01, abs=noise), attempt.task
    assert sum(attempt.beats_trivial for attempt in attempts) >= 0.8 * len(attempts)
    assert [(each.task, each.findings) for each in proctor.audit(run) if each.verdict != "pass"] == []


@pytest.mark.slow
def test_every_other_reference_passes_the_audit():
    run = proctor.run(["timeseries", "engineering", "engineering-dev"], agent="reference", jobs=2)
    assert [(each.task, each.findings) for each in proctor.audit(run) if each.verdict != "pass"] == []
