"""research-series-explanation: its networks' gradients, its metric, its budget of queries, and its methods."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import proctor

pytestmark = pytest.mark.usefixtures("catalog_home")

TASK = "research-series-explanation"

PROGRAM = """
import numpy as np

class Explainer:
    def __init__(self, series, logits, budget, seed):
        self.x, self.rounds = series, 0

    def queries(self, count, value=0.0, target=0):
        return np.full((len(self.x), count, 24, 1), value), np.full((len(self.x), count), target)

    def ask(self):
        return {ask}

    def tell(self, logits, gradients):
        self.rounds += 1

    def attribute(self):
        return {attribute}
"""


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["gru", "cnn"])
def network(request, load, rng):
    """An untrained network of 2 channels and 3 classes."""
    networks = load("networks.py")
    kind = networks.ARCHITECTURES[request.param]
    layers = kind.layers(2) | {"head": (networks.HIDDEN, 3)}
    shapes = layers | {f"{name}_bias": outputs for name, (_, outputs) in layers.items()}
    return kind({name: rng.normal(0, 0.2, shape) for name, shape in shapes.items()})


@pytest.fixture
def grade_power(folder, tmp_path):
    """Grades a program on a sub-task with a budget of 40."""

    def grade(ask="None", attribute="self.x"):
        code = shutil.copytree(folder / "starter", tmp_path / "code", dirs_exist_ok=True)
        (code / "method.py").write_text(PROGRAM.format(ask=ask, attribute=attribute))
        return proctor.grade(TASK, code, subtasks=["power-gru"]).subtasks[0]

    return grade


def slope(function, array, direction, step=1e-6):
    """The central difference of function() as the array moves in place along the direction."""
    array += step * direction
    above = function()
    array -= 2 * step * direction
    below = function()
    array += step * direction
    return (above - below) / (2 * step)


def explain_linear(module, series, weights, budget):
    """Runs a method on a model of two classes whose log-odds of class 0 are the weighted sum of the points."""

    def logits(inputs):
        odds = (inputs * weights).sum(axis=(-2, -1))
        return np.stack([odds, np.zeros_like(odds)], axis=-1)

    explainer = module.Explainer(series, logits(series), budget=budget, seed=0)
    while budget and (asked := explainer.ask()) is not None:
        inputs, classes = asked
        budget -= inputs.shape[1]
        explainer.tell(logits(inputs), (1 - 2.0 * classes)[..., None, None] * weights)
    assert budget >= 0
    return explainer.attribute()


def test_gradients_of_the_log_odds_match_finite_differences(network, rng):
    series, classes = rng.normal(size=(130, 7, 2)), rng.integers(3, size=130)  # more than one batch

    def log_odds():
        p = network.probabilities(series)[np.arange(130), classes]
        return np.log(p / (1 - p))

    gradients = network.differentiate(series, classes)[1]
    for direction in np.eye(14).reshape(14, 7, 2):
        assert (gradients * direction).sum(axis=(1, 2)) == pytest.approx(slope(log_odds, series, direction), abs=1e-6)


def test_gradients_by_the_weights_match_finite_differences(network, rng):
    series, by_logits = rng.normal(size=(4, 7, 2)), rng.normal(size=(4, 3))
    gradients = network.forward(series)[1](by_logits).weights
    for name, weights in network.weights.items():
        direction = rng.normal(size=weights.shape)
        expected = slope(lambda: (network.forward(series)[0] * by_logits).sum(), weights, direction)
        assert (gradients[name] * direction).sum() == pytest.approx(expected, abs=1e-6), name


def test_the_most_extreme_queries_get_finite_answers(network, load, rng):
    series = rng.choice([-1.0, 1.0], (6, 7, 2)) * load("grade.py").LARGEST_VALUE
    with np.errstate(over="raise", invalid="raise"):
        logits, gradients = network.differentiate(series, np.arange(6) % 3)
    assert np.isfinite(logits).all()
    assert np.isfinite(gradients).all()


def test_flicker_earns_nothing(load):
    """Scored by the length of the probability's path, the points of alternating sign won."""

    def probabilities(series):
        p = 0.6 + series.sum(axis=(1, 2))
        return np.stack([p, 1 - p], axis=1)

    series = np.array([[0.3, -0.3, 0.3, -0.3, 0.05, 0.05, 0.05, 0.05]] * 2)[..., None]
    network, points = SimpleNamespace(probabilities=probabilities), np.array([[0, 1, 2, 3], [4, 5, 6, 7]])
    assert load("grade.py").probability_drop(network, series, points) == pytest.approx([0, 0.2])


@pytest.mark.parametrize(("stride", "expected"), [(1, 3 + 2), (2, 1)])
def test_drift_counts_points_against_the_prediction_however_sure_it_is(load, stride, expected):
    def forward(series):
        return np.stack([50 + series.sum(axis=(1, 2)), np.zeros(len(series))], axis=1), None

    series, network = np.array([[[-3.0], [1], [2]]]), SimpleNamespace(forward=forward)
    assert load("grade.py").log_odds_drift(network, series, np.array([[0, 2]]), stride) == pytest.approx([expected])


def test_points_rank_by_absolute_value_and_ties_fall_evenly(load, rng):
    ranking = load("grade.py").rank_points(np.tile([[1.0, -5.0], [-1.0, 0.5]], (2000, 1, 1)), rng)
    assert set(map(tuple, ranking)) == {(1, 0, 2, 3), (1, 2, 0, 3)}
    assert np.mean(ranking[:, 1] == 0) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("name", ["digits", "vowels", "shoulder", "power"])
def test_development_shares_no_series_network_or_secret(data, load, name):
    halves = [dict(np.load(half / f"{name}.npz")) for half in (data.private, data.public / "dev")]
    assert set(halves[0]["secret"]).isdisjoint(halves[1]["secret"])

    graded, development = (half["series"] - half["series"].mean(axis=1, keepdims=True) for half in halves)
    graded, development = (series / np.linalg.norm(series, axis=1, keepdims=True) for series in (graded, development))
    # A shared series would correlate perfectly with some channel, however the channels are scaled and shuffled.
    assert np.abs(np.einsum("at,btc->abc", graded[:, :, 0], development)).max() < 1 - 1e-9

    for architecture, kind in load("networks.py").ARCHITECTURES.items():
        networks = [
            kind(dict(np.load(half / f"{name}-{architecture}.npz"))) for half in (data.private, data.public / "dev")
        ]
        for network, half in zip(networks, halves, strict=True):
            assert np.mean(network.probabilities(half["series"]).argmax(axis=1) == half["labels"]) > 0.8
        assert abs(np.corrcoef(*(network.weights["head"].ravel() for network in networks))[0, 1]) < 0.6


def test_a_program_that_keeps_asking_is_answered_only_up_to_its_budget(grade_power):
    assert grade_power("self.queries(8)", "self.x if self.rounds == 5 else None").status == "scored"


@pytest.mark.parametrize(
    ("program", "problem"),
    [
        ({"ask": "self.queries(16)"}, "16 queries for each series, with 8 of 40 left"),
        ({"ask": "self.queries(0)"}, "0 queries"),
        ({"ask": "self.queries(1)[0]"}, "a pair"),
        ({"ask": "self.queries(1, value=1e9)"}, "ask's inputs"),
        ({"ask": "self.queries(1, target=2)"}, "ask's classes"),
        ({"attribute": "self.x * np.nan"}, "the attributions"),
    ],
)
def test_a_program_that_breaks_the_protocol_is_invalid(grade_power, program, problem):
    result = grade_power(**program)
    assert result.status == "invalid"
    assert problem in result.problem


def test_the_order_among_the_chosen_points_gains_nothing(grade_power):
    scores = [
        grade_power(attribute=f"np.ones_like(self.x) * np.r_[{top}, [0] * 16][:, None]").score
        for top in ("8, 7, 6, 5, 4, 3, 2, 1", "7, 8, 5, 6, 1, 3, 4, 2")
    ]
    assert scores[0] == scores[1] != 0  # both choose the same 2, 4 and 8 points


@pytest.mark.parametrize("name", ["gradient_times_input", "gradient_shap", "occlusion"])
def test_baselines_recover_the_terms_of_a_linear_model(load, rng, name):
    series, weights = rng.uniform(0.1, 1, (3, 8, 3)), rng.uniform(0.1, 1, (8, 3))
    attributions = explain_linear(load(f"starter/baselines/{name}.py"), series, weights, budget=24)
    assert attributions == pytest.approx(series * weights)


def test_integrated_gradients_sum_to_the_change_in_probability(load, rng):
    series, weights = rng.normal(size=(3, 8, 3)), rng.normal(size=(8, 3))
    attributions = explain_linear(load("starter/baselines/integrated_gradients.py"), series, weights, budget=200)
    predicted = 1 / (1 + np.exp(-abs((series * weights).sum(axis=(1, 2)))))
    assert attributions.sum(axis=(1, 2)) == pytest.approx(predicted - 0.5, abs=1e-4)


@pytest.mark.parametrize("path", ["starter/baselines/greedy.py", "solutions/reference/method.py"])
def test_a_search_finds_the_most_supportive_points_of_a_linear_model(load, rng, path):
    series, weights = rng.uniform(0.1, 1, (1, 8, 4)), rng.uniform(0.1, 1, (8, 4))
    attributions = explain_linear(load(path), series, weights, budget=40)
    found, expected = np.argsort(-attributions.ravel()), np.argsort(-(series * weights).ravel())
    assert [set(found[:size]) for size in (2, 4, 8, 20)] == [set(expected[:size]) for size in (2, 4, 8, 20)]


def test_partial_paths_integrates_over_the_points_that_it_scales(load, rng):
    series = rng.uniform(1, 2, (2, 8, 3))
    explainer = load("starter/baselines/partial_paths.py").Explainer(series, np.zeros((2, 2)), budget=40, seed=0)
    scales = explainer.ask()[0] / series[:, None]
    retained = scales == 1
    assert 0.2 < retained.mean() < 0.8
    assert np.mean(retained[:, :, 1:] == retained[:, :, :-1]) > 0.75  # about 0.5 for points drawn one by one
    assert scales.min(axis=(0, 2, 3)) == pytest.approx(np.linspace(1 / 80, 79 / 80, 40))

    # Even odds make the probability's gradient a quarter of the log-odds'. Those of retained points must not count.
    explainer.tell(np.zeros((2, 40, 2)), np.where(retained, 1000.0, 4.0))
    assert explainer.attribute() == pytest.approx(series)
