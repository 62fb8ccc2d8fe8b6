"""The protocol: the program queries a network that stays here, and its attributions are tested by masking."""

import numpy as np
from networks import ARCHITECTURES, Floats, Integers, Network

from proctor_program import Instance, ProgramError, Trial, expect_array

SERIES = 200
PARTS = 20
# Far outside the standardised data, and far from making a network overflow.
LARGEST_VALUE = 1000


def answer_queries(explainer: Instance, network: Network, series: Floats, classes: int, budget: int) -> int:
    """Answer until the program stops asking or has spent its budget; return the queries spent on each series."""
    count, *shape = series.shape
    spent = 0
    while spent < budget and (asked := explainer.call("ask")) is not None:
        if not isinstance(asked, tuple | list) or len(asked) != 2:
            raise ProgramError("Expected ask() to return None or a pair (inputs, classes).")
        inputs = expect_array(
            asked[0], "ask's inputs", shape=(count, None, *shape), low=-LARGEST_VALUE, high=LARGEST_VALUE
        )
        queries = inputs.shape[1]
        if not 1 <= queries <= budget - spent:
            raise ProgramError(
                f"ask() made {queries} queries for each series, with {budget - spent} of {budget} left. "
                "Make at least one and no more than are left, or return None."
            )
        targets = expect_array(asked[1], "ask's classes", shape=(count, queries), kind="int", low=0, high=classes - 1)
        spent += queries
        logits, gradients = network.differentiate(inputs.reshape(-1, *shape), targets.ravel())
        explainer.call("tell", logits.reshape(count, queries, classes), gradients.reshape(inputs.shape))
    return spent


def rank_points(attributions: Floats, rng: np.random.Generator) -> Integers:
    """Return each series' points as flat indices, from the largest absolute attribution down; ties fall at random."""
    sizes = np.abs(attributions).reshape(len(attributions), -1)
    return np.lexsort((rng.random(sizes.shape), -sizes))


def masked(series: Floats, points: Integers) -> Floats:
    """Return the series with these points, which are flat indices, set to zero."""
    flat = series.reshape(len(series), -1).copy()
    np.put_along_axis(flat, points, 0.0, axis=1)
    return flat.reshape(series.shape)


def probability_drop(network: Network, series: Floats, points: Integers) -> Floats:
    """Return how far each predicted class's probability falls when the points are masked together.

    Only the two ends count, so a prediction that swings to and fro on the way earns nothing by it.
    """
    before, after = network.probabilities(series), network.probabilities(masked(series, points))
    drops: Floats = (before - after)[np.arange(len(series)), before.argmax(axis=1)]
    return drops


def log_odds_drift(network: Network, series: Floats, points: Integers, stride: int) -> Floats:
    """Mask the points in order, `stride` at a time; return the length of the path of each prediction's log-odds.

    Probabilities would not do: near 1 they hardly move, so points that speak against the prediction would seem idle.
    """
    ends = range(0, points.shape[1] + stride, stride)
    logits = np.array([network.forward(masked(series, points[:, :end]))[0] for end in ends])
    predicted = logits[0].argmax(axis=1)[:, None] == np.arange(logits.shape[2])
    odds = (logits * predicted).sum(axis=2) - np.logaddexp.reduce(np.where(predicted, -np.inf, logits), axis=2)
    lengths: Floats = np.abs(np.diff(odds, axis=0)).sum(axis=0)
    return lengths


def grade(trial: Trial) -> dict[str, object]:
    settings = trial.settings
    with np.load(trial.data / f"{settings['data']}-{settings['network']}.npz") as weights:
        network = ARCHITECTURES[settings["network"]](dict(weights))
    with np.load(trial.data / f"{settings['data']}.npz") as held:
        rng = np.random.default_rng([*held["secret"], trial.seed])
        rows = rng.permutation(len(held["series"]))[:SERIES]
        series, labels = held["series"][rows], held["labels"][rows]
    logits, _ = network.forward(series)

    with trial.start() as program:
        explainer = program.create("Explainer", series, logits, budget=settings["budget"], seed=trial.seed)
        spent = answer_queries(explainer, network, series, logits.shape[1], settings["budget"])
        attributions = expect_array(explainer.call("attribute"), "the attributions", shape=series.shape)

    ranking = rank_points(attributions, rng)
    if settings["mask"] == "highest":
        metric = "probability_drop"
        scores = np.mean([probability_drop(network, series, ranking[:, :size]) for size in settings["sizes"]], axis=0)
    else:
        # In the program's own order, neighbours of opposite effect could hide each other.
        chosen = rng.permuted(np.sort(ranking[:, -settings["size"] :]), axis=1)
        metric, scores = "log_odds_drift", log_odds_drift(network, series, chosen, settings["stride"])
    return {
        metric: scores.mean(),
        "queries": spent,
        "network_accuracy": (logits.argmax(axis=1) == labels).mean(),
        "parts": np.bincount(rows % PARTS, scores) / np.bincount(rows % PARTS),
    }
