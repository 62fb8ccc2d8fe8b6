"""The rules of job-logs, and the ceilings of trace-recovery and customer-value, each worked out another way."""

import itertools
import math

import numpy as np
import pytest

from proctor.generated.randomness import Random
from proctor.tasks.catalog import load_task


def module(family, name):
    return load_task(f"generated/{family}/easy/0").module(name)


@pytest.mark.parametrize(
    ("kind", "expected"),
    {
        "next": -1,
        "skip": 1,
        "last": -1,
        "first": 1,
        "held": 0,
        "race": 2,
        "depth": 1,
        "during": 1,
        "handover": 1,
    }.items(),
)
def test_a_rule_on_a_short_log(kind, expected):
    """The log is x:A y:B y:A x:C x:B, and then an empty line. Within three lines, B twice follows another's A."""
    rules = module("job-logs", "family_rules")
    step, worker = [0, 1, 0, 2, 1, -1], [0, 1, 1, 0, 0, 1]
    before, earlier = [-1, -1, 1, 0, 2, 0], [-1, -1, -1, -1, 0, 1]
    logs = rules.Logs(*(np.array([each]) for each in (step, worker, before, earlier)))
    assert rules.rule(logs, kind, 0, 1, 2, reach=3).tolist() == [expected]


def test_the_posterior_of_mixed_sources_is_that_of_listing_every_signal():
    sources, random, length = module("trace-recovery", "family_sources"), Random(b"traces"), 5
    chain, shapes, blend = (sources.source(random, kind, length, 1) for kind in ("levels", "shifts", "blends"))
    readings, precision = random.normal(size=length), np.array([2.0, 0, 1, 3, 2])
    paths = np.array(list(itertools.product(range(3), repeat=length)))
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    grid = np.array(list(itertools.product(range(60), repeat=3)))
    signals = np.vstack([chain.levels[paths], shapes.shapes, nodes[grid] @ blend.shapes])
    prior = np.concatenate(
        [
            chain.start[paths[:, 0]] * chain.moves[paths[:, :-1], paths[:, 1:]].prod(axis=1),
            np.full(length, 1 / length),
            (weights / weights.sum())[grid].prod(axis=1),
        ]
    )
    belief = prior * np.exp(-((signals - readings) ** 2) @ precision / 2)
    expected = np.average(signals, axis=0, weights=belief)
    mean, variance = sources.posterior([chain, shapes, blend], readings[None], precision[None])
    assert mean[0] == pytest.approx(expected, abs=1e-4)
    assert variance[0] == pytest.approx(np.average((signals - expected) ** 2, axis=0, weights=belief), abs=1e-4)


@pytest.mark.parametrize("kind", ["levels", "pulses", "shifts", "blends"])
def test_the_posterior_has_the_error_that_it_claims_on_drawn_signals(kind):
    sources, random = module("trace-recovery", "family_sources"), Random(kind.encode())
    source = sources.source(random, kind, 16, 1)
    signals = source.sample(random, 4000)
    mean, variance = sources.posterior([source], signals + random.normal(size=signals.shape), np.ones(signals.shape))
    assert math.sqrt(((mean - signals) ** 2).mean()) == pytest.approx(math.sqrt(variance.mean()), rel=0.06)


@pytest.mark.parametrize(("shape", "under"), [(6, 0.1), (6, 0.9), (8, 0.5), (10, 0.1), (10, 0.9)])
def test_the_best_plan_and_its_cost_are_those_of_simulated_spending(shape, under):
    spend = np.random.default_rng(0).gamma(shape, 80 / shape, 400_000)
    plan = 80 * module("customer-value", "family")._quantiles(shape, np.array([under]))
    assert plan[0] == pytest.approx(np.quantile(spend, under), rel=0.005)
    answers = {"expected": 80, "shape": shape, "cost_under": under, "cost_over": 1 - under}
    cost = module("customer-value", "grade").grade({"spend": plan}, {k: np.array([v]) for k, v in answers.items()})
    assert cost == pytest.approx(np.maximum(under * (spend - plan), (1 - under) * (plan - spend)).mean(), rel=0.01)
