"""That the ceilings and metrics of the families on sensors, change points and recordings are right."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.metrics import average_precision_score

from proctor.generated import sensors
from proctor.generated.draw import Draw
from proctor.generated.randomness import Random
from proctor.tasks.catalog import load_task


def module(family, name="family"):
    return load_task(f"generated/{family}/easy/0").module(name)


def drawn(family, number, level="easy", traps=()):
    """Returns a draw that has exactly these traps."""
    draw = Draw(bytes([number]), level, ())
    draw.trap = lambda name, chance=0.5: name in traps
    return module(family).make(draw)


def spy(monkeypatch, owner, name):
    """Returns a list that collects a copy of each result of a function."""
    results, function = [], getattr(owner, name)

    def record(*arguments):
        result = function(*arguments)
        results.append(result.copy())
        return result

    monkeypatch.setattr(owner, name, record)
    return results


@pytest.mark.parametrize("number", range(20))
def test_spans_have_their_lengths_and_never_touch(number):
    found = sorted(sensors.spans(Random(bytes([number])), 100, 9, 3, 9), key=lambda span: span.start)
    assert len(found) == 9
    assert all(3 <= span.stop - span.start <= 9 and 0 < span.start < span.stop <= 100 for span in found)
    assert all(one.stop < other.start for one, other in itertools.pairwise(found))


def test_spans_that_cannot_fit_are_refused():
    with pytest.raises(ValueError, match="do not fit into 20"):
        sensors.spans(Random(b""), 20, 5, 4, 4)


def test_the_chance_of_a_flip_is_what_listing_every_history_gives():
    random, days = np.random.default_rng(0), 4
    driver, hazards = random.normal(size=(days, 24)), np.array([0.2, 0.1])
    controls = module("change-points", "family_controls").Controls(
        [1, 3], random.normal(0, 0.1, (4, 2)), [driver], random.normal(0, 0.2, (4, 1)), np.linspace(1, 1.3, 4), hazards
    )
    values = random.normal(size=(1, days, 24))
    hourly = np.append(np.zeros(3), values)
    moves, total, flips = {0: 0.7, 1: 0.2, 2: 0.1, 3: 0}, 0, np.zeros((days - 1, 2))
    for history in itertools.product(range(4), repeat=days):
        state, flipped = np.repeat(history, 24), np.bitwise_xor(history[1:], history[:-1])
        mean = controls.memory[state, 0] * hourly[2:-1] + controls.memory[state, 1] * hourly[:-3]
        mean += controls.gains[state, 0] * driver.ravel()
        weight = norm.pdf(hourly[3:], mean, controls.spreads[state]).prod() * np.prod([moves[each] for each in flipped])
        total += weight
        flips += weight * (flipped[:, None] == [1, 2])
    assert controls.flip_chances(controls.log_likelihoods(values, slice(None)))[0] == pytest.approx(flips / total)


def test_the_expected_brier_score_is_what_the_simulated_changes_give(monkeypatch):
    histories = spy(monkeypatch, module("change-points", "family_controls").Controls, "states")
    chances = np.concatenate([drawn("change-points", each, traps=["tenants"]).answers["change"] for each in range(10)])
    changed = np.concatenate([(np.diff(each[len(each) // 2 :] % 4) != 0).ravel() for each in histories])
    for predicted in (chances, chances > 0.5, np.sqrt(chances)):
        expected = module("change-points", "grade").grade({"change": predicted}, {"change": chances})
        assert expected == pytest.approx(np.mean((predicted - 1.0 * changed) ** 2), abs=0.003)


@pytest.mark.parametrize("decimals", [0, 1, 6])
def test_average_precision_is_scikit_learns(decimals):
    random = np.random.default_rng(decimals)
    truth = 1.0 * (random.random(300) < 0.2)
    predicted = (truth + random.normal(size=300)).round(decimals)
    found = module("sensor-faults", "grade").grade({"fault": predicted}, {"fault": truth})
    assert found == pytest.approx(average_precision_score(truth, predicted))


@pytest.mark.parametrize("level", ["easy", pytest.param("hard", marks=pytest.mark.slow)])
def test_whoever_knows_the_plants_relations_finds_nearly_every_fault(monkeypatch, level):
    family = module("sensor-faults")
    sound, plants = spy(monkeypatch, family, "_response"), spy(monkeypatch, family, "_plant")
    truth = drawn("sensor-faults", 0, level).answers["fault"]
    errors = (plants[0][-len(sound) :] - sound)[:, -len(truth) :] / family.NOISE
    # A plain moving sum, which blurs the edges of a fault. A better detector gets nearer still.
    squares = np.minimum(errors**2, 9)
    sums = np.array([np.convolve(row, np.ones(5), "same") + np.convolve(row, np.ones(11), "same") for row in squares])
    assert average_precision_score(truth, sums.max(axis=0)) > 0.97


def test_the_least_expected_cost_is_what_its_decisions_cost_on_drawn_findings(monkeypatch):
    findings, paid, expected = spy(monkeypatch, Random, "categorical"), [], []
    family = module("recordings")
    chances = spy(monkeypatch, family, "_chances")
    for number in range(8):
        made = drawn("recordings", number, traps=["costs"])
        costs, tested = pl.DataFrame(made.public["costs.csv"]).drop("truth").to_numpy(), len(made.answers["id"])
        decisions = (chances[-1][-tested:] @ costs).argmin(axis=1)
        paid.extend(costs[findings[-1][-tested:], decisions])
        expected += [module("recordings", "grade").grade(made.answers, made.answers)] * tested
    assert np.mean(expected) == pytest.approx(np.mean(paid), abs=3 * np.std(paid) / np.sqrt(len(paid)))


@pytest.mark.parametrize("trap", ["range", "dust"])
def test_a_gap_hides_high_values_only_with_its_trap(trap):
    def excess(traps):
        made = drawn("sensor-gaps", 0, traps=traps)
        values, status = made.answers["value"], made.public["test.csv"]["status"]
        return values[status == {"range": "alarm", "dust": "filter"}[trap]].mean() / values[status == "link"].mean()

    assert excess([]) == pytest.approx(1, abs=0.1)
    assert excess([trap]) > 1.2
