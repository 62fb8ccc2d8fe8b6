"""The automl agent on small synthetic tasks, one for each layout and family of metrics."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics

MAIN = Path(__file__).parents[2] / "src/proctor/catalog/agents/automl/main.py"
ROWS, KNOWN = 400, 300


class Folder:
    """A user's minimal task: it states no problem type and no modality."""

    def __init__(self, root, python):
        self.python = python
        self.data, self.out = root / "data", root / "submission"
        self.data.mkdir()
        self.out.mkdir()

    def write(self, **tables):
        for name, table in tables.items():
            table.to_csv(self.data / f"{name}.csv", index=False)

    def run(self, metric, ids, targets, seconds=600, **spec):
        spec = {
            "schema": 1,
            "problem_type": None,
            "modality": None,
            "id_columns": ids,
            "target_columns": targets,
            "answer_columns": targets,
            "labels": None,
            "metric": metric,
            "season": 1,
            "quantiles": None,
        } | spec
        (self.data / "task.json").write_text(json.dumps(spec))
        env = {"DATA_DIR": self.data, "SUBMISSION_DIR": self.out, "TIME_LIMIT_SECS": str(seconds)}
        done = subprocess.run([self.python, "-B", MAIN], env=env, capture_output=True, text=True)
        assert [path.name for path in self.out.iterdir()] == ["submission.csv"]
        return done

    def solve(self, metric, train, test, ids, targets, **spec):
        # Reversed, so that an agent which relies on the order of the rows fails.
        sample = test[ids].assign(**dict.fromkeys(targets, 0))[::-1]
        self.write(train=train, sample_submission=sample)
        done = self.run(metric, ids, targets, **spec)
        assert (done.returncode, done.stderr) == (0, "")
        self.said = done.stdout
        submission = pd.read_csv(self.out / "submission.csv", dtype=dict.fromkeys(ids, str), na_filter=False)
        assert list(submission) == list(sample)
        assert submission[ids].to_numpy().tolist() == sample[ids].astype(str).to_numpy().tolist()
        return submission[::-1].reset_index(drop=True)

    def learn(self, metric, features, truth, targets=None, **spec):
        """The truth and the submission for the last rows of a table."""
        features = features.assign(id=[f"{row:04}" for row in range(ROWS)])
        truth = pd.DataFrame(truth)
        train = features.join(truth).assign(leak=truth.iloc[:, 0])[:KNOWN]
        self.write(test=features[KNOWN:])
        targets = targets or list(truth)
        submission = self.solve(metric, train, features[KNOWN:], ["id"], targets, answer_columns=list(truth), **spec)
        return truth[KNOWN:].reset_index(drop=True), submission


@pytest.fixture
def folder(tmp_path, task_python):
    return Folder(tmp_path, task_python)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def table(random):
    """Untidy features, and a signal that they nearly determine."""
    x, colour = random.normal(size=ROWS), random.choice(["red", "green", "blue"], ROWS)
    features = pd.DataFrame({'x: {"odd"}': x, "colour": colour, "same": 1, "empty": None})
    features["gappy"] = random.choice([np.nan, np.inf, 1, 2], ROWS)
    return features, x + (colour == "red") + random.normal(0, 0.2, ROWS)


def grade(signal, names):
    return np.array(names)[np.digitize(signal, [-0.5, 1])]


def test_rmsle_with_two_targets(folder, table):
    features, signal = table
    truth, got = folder.learn("rmsle", features, {"a": np.exp(signal), "b": (-signal).clip(0)})
    for name in truth:
        assert metrics.root_mean_squared_log_error(truth[name], got[name]) < np.log1p(truth[name]).std() / 2


@pytest.mark.parametrize("one_hot", [False, True])
def test_class_probabilities(folder, table, one_hot):
    features, signal = table
    names = ["low", "None", "high"]
    labels = grade(signal, names)
    truth = {name: (labels == name).astype(int) for name in names} if one_hot else {"kind": labels}
    _, got = folder.learn("log_loss", features, truth, names)
    assert np.allclose(got[names].sum(axis=1), 1)
    assert metrics.log_loss(labels[KNOWN:], got[sorted(names)]) < 0.6


def test_several_labels_a_row(folder, table):
    features, signal = table
    truth, got = folder.learn("roc_auc", features, {"a": signal > 0, "b": (signal < 1).astype(int)})
    assert metrics.roc_auc_score(truth, got[["a", "b"]]) > 0.9


def test_kappa_follows_the_order_of_the_labels(folder, table):
    features, signal = table
    names = ["poor", "fair", "good"]
    truth, got = folder.learn("quadratic_kappa", features, {"y": grade(signal, names)}, labels=names)
    assert metrics.cohen_kappa_score(truth.y, got.y, labels=names, weights="quadratic") > 0.7


def test_quantiles(folder, table):
    features, signal = table
    truth, got = folder.learn("pinball", features, {"y": signal}, ["high", "low"], quantiles=[0.9, 0.1])
    assert (got.low <= got.high).all()
    assert 0.65 < truth.y.between(got.low, got.high).mean() < 0.95
    assert (got.high - got.low).mean() < truth.y.std()


def test_survival(folder, table, random):
    features, signal = table
    event, censoring = random.exponential(np.exp(-2 * signal)), random.exponential(2, ROWS)
    answers = {"days": np.minimum(event, censoring), "died": event < censoring}
    _, got = folder.learn("concordance", features, answers, ["risk"])
    assert got.risk.corr(pd.Series(signal[KNOWN:]), method="spearman") > 0.8


def test_side_tables_and_a_later_test_period(folder, random):
    shops = pd.DataFrame({"shop": np.arange(ROWS, dtype=float), "area": random.normal(size=ROWS)})
    visits = pd.DataFrame({"shop": np.arange(ROWS).repeat(3), "spent": random.normal(size=3 * ROWS)})
    folder.write(shops=shops, visits=visits, unrelated=pd.DataFrame({"other": [1]}))
    days = pd.date_range("2020-01-01", periods=ROWS)
    y = shops.area + visits.groupby("shop").spent.sum() + 3 * (days.day_of_week == 5)
    truth, got = folder.learn("mae", pd.DataFrame({"shop": np.arange(ROWS), "day": days}), {"y": y})
    assert "validating on the latest rows" in folder.said
    assert (truth.y - got.y).abs().mean() < 0.3


def test_text_beside_a_table_with_a_class_seen_once(folder, table, random):
    labels = random.choice(["cat", "dog"], ROWS, p=[0.8, 0.2]).astype(object)
    words = random.integers(100, size=(ROWS, 3))
    notes = [f"the {label} saw w{a} w{b} w{c}" for label, (a, b, c) in zip(labels, words, strict=True)]
    labels[0], notes[1] = "newt", None
    truth, got = folder.learn("macro_f1", table[0].assign(note=notes), {"y": labels})
    assert metrics.f1_score(truth.y, got.y, average="macro") > 0.9


def test_images_of_several_sizes_with_one_missing(folder, random):
    brightness = random.integers(256, size=ROWS)
    for row in range(1, ROWS):
        Image.new("RGB", (8 + row % 5, 9), (int(brightness[row]), 0, 0)).save(folder.data / f"{row}.png")
    features = pd.DataFrame({"file": [f"{row}.png" for row in range(ROWS)]})
    truth, got = folder.learn("spearman", features, {"y": brightness})
    assert truth.y.corr(got.y, method="spearman") > 0.9


def test_series_of_unequal_length_are_recognised(folder, random):
    fast = random.integers(2, size=ROWS)
    waves = np.sin(np.outer(0.3 + 0.2 * fast, np.arange(30)) + random.uniform(0, 7, (ROWS, 1)))
    waves[::3, 25:] = np.nan
    truth, got = folder.learn("mcc", pd.DataFrame(waves).add_prefix("t"), {"y": fast})
    assert "a series of 30" in folder.said
    assert metrics.matthews_corrcoef(truth.y, got.y) > 0.9


def seasonal_panel(random, times, season):
    """Three series: one has gaps, one starts late, and one is negative."""
    wave = 10 * np.sin(2 * np.pi * np.arange(len(times)) / season)
    a, b, c = (
        pd.DataFrame({"unique_id": name, "ds": times, "y": level + wave + random.normal(size=len(times))})
        for name, level in [("a", 50), ("b", 100), ("c", -20)]
    )
    panel = pd.concat([a.drop([40, 41, 70]), b[50:], c], ignore_index=True)
    future = panel.ds >= times[-14]
    return panel[~future].sample(frac=1, random_state=0), panel[future].reset_index(drop=True)


def test_forecast_finds_the_season_of_dated_series(folder, random):
    train, test = seasonal_panel(random, pd.date_range("2001-01-01", periods=120, freq="MS"), 12)
    got = folder.solve("rmse", train, test, ["unique_id", "ds"], ["y"])
    assert "season 12" in folder.said
    assert metrics.root_mean_squared_error(test.y, got.y) < 1.5


def test_quantile_forecast(folder, random):
    train, test = seasonal_panel(random, np.arange(140), 7)
    got = folder.solve("pinball", train, test, ["unique_id", "ds"], ["low", "high"], quantiles=[0.1, 0.9])
    assert 0.6 < test.y.between(got.low, got.high).mean() < 0.97
    assert (got.high - got.low).mean() < 4


def test_forecast_of_flat_and_very_short_series(folder):
    train = pd.DataFrame({"unique_id": ["zero"] * 12 + ["flat"] * 12 + ["new"], "y": [0] * 12 + [5] * 13})
    train["ds"] = [*range(12), *range(12), 11]
    test = pd.DataFrame({"unique_id": ["zero", "flat", "new"], "ds": [12, 12, 13]})
    got = folder.solve("mase", train, test, ["unique_id", "ds"], ["y"], season=12)
    assert got.y.tolist() == pytest.approx([0, 5, 5], abs=0.01)


def test_with_no_time_it_hands_in_a_constant(folder, table):
    features, signal = table
    _, got = folder.learn("rmse", features, {"y": signal}, seconds=0.01)
    assert got.y.tolist() == pytest.approx([signal[:KNOWN].mean()] * len(got))


def test_an_unknown_layout_leaves_the_sample(folder):
    folder.write(sample_submission=pd.DataFrame({"id": ["007"], "y": [0.5]}))
    done = folder.run("rmse", ["id"], ["y"])
    assert done.returncode == 1
    assert done.stderr == "automl cannot solve this task: there is no train.csv\n"
    assert (folder.out / "submission.csv").read_text() == "id,y\n007,0.5\n"
