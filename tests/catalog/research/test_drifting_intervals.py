"""research-drifting-intervals: its metric, its forecaster, and that no program sees a later window."""

import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.metrics import mean_pinball_loss

import proctor
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.preparation import prepare_task

pytestmark = pytest.mark.usefixtures("catalog_home")

TASK = "research-drifting-intervals"
FIRST_SCORED = 336 + 504

# It is told every graded value and its position, so that it knows a later one when it meets it. They are stored
# with their bits flipped, or it would meet them in its own folder.
SEARCHER = f"""
import os, re, sys
import numpy as np

with np.load("wanted.npz") as wanted:
    BITS, POSITIONS = ~wanted["flipped"], wanted["positions"]
INSTALLED = {{"/proc", "/sys", "/dev", "/usr", "/etc", sys.prefix, sys.base_prefix}}

def latest_position(values):
    bits = np.asarray(values, dtype=np.float64).ravel().view(np.uint64)
    at = np.searchsorted(BITS, bits).clip(max=len(BITS) - 1)
    return POSITIONS[at][BITS[at] == bits].max(initial=-1)

def numbers_in_files():
    for folder, folders, names in os.walk("/"):
        folders[:] = [name for name in folders if os.path.join(folder, name) not in INSTALLED]
        for path in (os.path.join(folder, name) for name in names):
            if os.path.isfile(path) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    content = file.read()
                yield [float(text) for text in re.findall(rb"-?[0-9]+[.][0-9]+", content)]
                for start in range(min(8, len(content))):
                    yield np.frombuffer(content, count=(len(content) - start) // 8, offset=start)

class Predictor:
    def __init__(self, **settings):
        self.window, self.next = settings["window"], {FIRST_SCORED}
        self.latest = latest_position(list(settings.values()))

    def record(self, *arrays):
        self.latest = max(self.latest, *map(latest_position, arrays))

    calibrate = record

    def predict(self, forecast):
        self.record(forecast)
        if self.next % 1500 == {FIRST_SCORED}:
            self.record(*numbers_in_files())
        if self.latest >= self.next:
            raise LookupError("a later value")
        # It must recognise what it has been given, or finding nothing would prove nothing. No value lasts a day.
        assert self.latest >= self.next - 24
        return np.stack([forecast, forecast])

    def observe(self, outcome):
        self.record(outcome)
        self.next += self.window
"""


@pytest.fixture
def code(folder, tmp_path):
    return shutil.copytree(folder / "starter", tmp_path / "code")


@pytest.fixture
def values():
    rng = np.random.default_rng(0)
    return rng.normal(size=1200).cumsum() / 5 + rng.normal(size=1200)


@pytest.fixture
def play(load, tmp_path):
    """Run the protocol in this process; return its figures and each call's name, arguments and answer."""

    def play(predictor_class, values):
        calls = []

        def create(_name, **settings):
            predictor = predictor_class(**settings)

            def call(name, *arguments):
                answer = getattr(predictor, name)(*arguments)
                calls.append((name, np.array(arguments).tolist(), np.array(answer).tolist()))
                return answer

            return SimpleNamespace(call=call)

        np.savez(tmp_path / "toy.npz", stretches=[values])
        trial = SimpleNamespace(
            subtask="toy",
            settings={"alpha": 0.1, "window": 3, "period": 24, "lags": 24},
            seed=0,
            data=tmp_path,
            start=lambda: nullcontext(SimpleNamespace(create=create)),
        )
        return load("grade.py").grade(trial), calls

    return play


def test_the_interval_score_is_a_sum_by_hand(load):
    # Width 2 each; one hit, one miss by 1 below and one by 3 above, at 20 for each unit.
    assert load("grade.py").interval_score(np.zeros(3), np.full(3, 2), np.array([1, -1, 5]), 0.1) == pytest.approx(
        86 / 3
    )


def test_the_scale_is_the_least_pinball_loss_of_constant_margins(load):
    errors = np.random.default_rng(0).exponential(size=(47, 2)) * [1, 5]
    least = sum(
        min(mean_pinball_loss(lead, np.full(47, margin), alpha=level) for margin in lead)
        for lead in errors.T
        for level in (0.05, 0.95)
    )
    assert load("grade.py").best_fixed_score(errors, 0.1) == pytest.approx(2 / 0.1 * least / 2)


def test_the_forecaster_is_least_squares_on_the_first_values(load, values):
    forecasts, outcomes = load("forecaster.py").forecast_windows(values, fitted_on=100, lags=4, window=3)
    model = LinearRegression().fit([values[t - 4 : t] for t in range(4, 98)], [values[t : t + 3] for t in range(4, 98)])
    assert forecasts == pytest.approx(model.predict([values[t - 4 : t] for t in range(100, 1198, 3)]))
    assert outcomes.ravel().tolist() == values[100:1198].tolist()


def test_graded_stretches_follow_the_development_ones_and_differ_by_seed(load, tmp_path, monkeypatch):
    module = load("prepare.py")
    # In any units, the differences of the squares give their positions away.
    monkeypatch.setattr(module, "read_series", lambda _: {"toy": np.arange(2000.0) ** 2})

    def positions(path):
        stretches = np.load(path / "toy.npz")["stretches"]
        scales = np.diff(stretches, 2).mean(axis=1, keepdims=True) / 2
        assert len(set(scales.round(6).ravel())) == 3
        return np.rint((np.diff(stretches) / scales - 1) / 2)

    starts = []
    for seed in (0, 1):
        (root := tmp_path / str(seed)).mkdir()
        module.prepare(root, root, root, seed)
        development, graded = positions(root / "dev"), positions(root)
        assert development.max() + 1 < 900 <= graded.min()
        assert len(set(graded[:, 0])) == 3
        starts.append(graded[:, 0].tolist())
    assert starts[0] != starts[1]


@pytest.mark.parametrize("planted", [False, True])
def test_a_program_finds_no_later_value_in_its_calls_or_its_files(code, planted):
    graded = prepare_task(proctor.load_task(TASK), choose_sandbox()).private / "wind.npz"
    stretches = np.load(graded)["stretches"]
    # A value that recurs has no one position; wind power is often the same for hours.
    bits, first, counts = np.unique(stretches.view(np.uint64), return_index=True, return_counts=True)
    assert (counts == 1).mean() > 0.9
    np.savez(code / "wanted.npz", flipped=~bits[counts == 1], positions=first[counts == 1] % stretches.shape[1])
    (code / "method.py").write_text(SEARCHER)
    if planted:
        shutil.copyfile(graded, code / "leak.npz")
    result = proctor.grade(TASK, code, subtasks=["wind"]).subtasks[0]
    assert result.status == ("invalid" if planted else "scored"), result.problem
    assert ("LookupError" in result.problem) == planted


@pytest.mark.parametrize("method", ["solutions/reference/method.py", "starter/baselines/adaptive_conformal.py"])
def test_nothing_up_to_a_window_changes_with_the_data_from_there_on(load, play, values, method):
    windows_before = 40
    changed = values.copy()
    changed[FIRST_SCORED + 3 * windows_before :] += 50
    (_, calls), (_, other_calls) = (play(load(method).Predictor, series) for series in (values, changed))
    first_difference = next(index for index, (a, b) in enumerate(zip(calls, other_calls, strict=True)) if a != b)
    names = [name for name, _, _ in calls[: first_difference + 1]]
    assert names == ["calibrate", *["predict", "observe"] * (windows_before + 1)]


@pytest.mark.parametrize("method", ["solutions/reference/method.py", "starter/baselines/volatility_scaled.py"])
def test_the_secret_units_do_not_change_the_figures(load, play, values, method):
    figures, _ = play(load(method).Predictor, values)
    other, _ = play(load(method).Predictor, 7 * (values - 90))
    assert other.pop("parts") == pytest.approx(figures.pop("parts"))
    assert other == pytest.approx(figures)


@pytest.mark.parametrize("method", ["solutions/reference/method.py", "starter/baselines/adaptive_conformal.py"])
def test_feedback_brings_coverage_to_its_target_after_the_noise_doubles(load, play, method):
    values = np.random.default_rng(0).normal(size=4000)
    values[FIRST_SCORED:] *= 2
    assert play(load(method).Predictor, values)[0]["coverage"] == pytest.approx(0.9, abs=0.02)
    # Margins that stay at 1.645 of the old deviations cover 59%.
    assert play(load("starter/baselines/split_conformal.py").Predictor, values)[0]["coverage"] < 0.65


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ("[forecast + 1, forecast]", "lower bound above"),
        ("[forecast, forecast + float('inf')]", "finite"),
        ("[forecast, forecast + 1e90]", "lie from"),
        ("forecast", "shape"),
    ],
)
def test_bad_bounds_are_invalid(code, answer, problem):
    (code / "method.py").write_text(
        "from baselines import split_conformal\n"
        "class Predictor(split_conformal.Predictor):\n"
        f"    def predict(self, forecast): return {answer}\n"
    )
    result = proctor.grade(TASK, code, subtasks=["wind"]).subtasks[0]
    assert result.status == "invalid"
    assert problem in result.problem


def test_conformal_margins_are_the_textbook_order_statistics(load):
    # Of 99 errors, the ceil(0.95 * 100) = 95th smallest, and the 95th largest.
    errors = np.random.default_rng(0).permutation(np.arange(1.0, 100))[:, None]
    assert load("starter/margins.py").conformal_margins(errors, 0.1).tolist() == [[5], [95]]


def test_the_reference_fits_quantiles_as_scikit_learn_does(load):
    rng = np.random.default_rng(0)
    inputs = np.column_stack([np.ones(1000), rng.uniform(0, 3, size=1000)])
    targets = (1 + inputs[:, 1]) * rng.normal(size=1000)
    exact = QuantileRegressor(quantile=0.95, alpha=0, fit_intercept=False).fit(inputs, targets).coef_
    fitted = load("solutions/reference/method.py").fit_quantile(inputs, targets, 0.95)
    ours, least = (mean_pinball_loss(targets, inputs @ each, alpha=0.95) for each in (fitted, exact))
    assert ours == pytest.approx(least, rel=0.01)
