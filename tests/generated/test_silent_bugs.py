"""The family silent-bugs: each bug costs something by itself, and no decoy does."""

import statistics

import numpy as np
import pytest

from proctor.generated.draw import Draw
from proctor.tasks.catalog import load_task

TASK = load_task("generated/silent-bugs/easy/0")
FAMILY, EDITS = TASK.module("family"), TASK.module("family_edits")
EVERY_BUG = {old: new for bugs in (EDITS.BUGS, *EDITS.BUGS_BY_TRAP.values()) for old, new in bugs.items()}


class WithEveryTrap(Draw):
    def trap(self, name, chance=0.5):
        return True


def scorer(number):
    draw = WithEveryTrap(bytes([number]), "easy", ())
    settings = FAMILY._settings(draw.random)
    readings, truth = FAMILY._buildings(draw, settings, np.full(11, 0.15), 0.06)

    def score(old="", new=""):
        code = {name: text.replace(old, new) for name, text in FAMILY.CORRECT.items()}
        return FAMILY._scores(code, settings, readings, truth, 0.06)[0]

    return score


def test_each_edit_has_one_place():
    code = "".join(FAMILY.CORRECT.values())
    assert [old for old in [*EVERY_BUG, *EDITS.DECOYS] if code.count(old) != 1] == []


def test_the_correct_code_is_near_the_ceiling_and_no_decoy_changes_its_score():
    score = scorer(0)
    assert score() < 1.1 * 0.06
    assert {score(old, new) for old, alternatives in EDITS.DECOYS.items() for new in alternatives} == {score()}


@pytest.mark.slow
def test_each_bug_alone_raises_the_error_by_a_tenth():
    scorers = [(score, score()) for score in map(scorer, range(5))]
    costs = {
        new: statistics.median(score(old, new) / correct for score, correct in scorers)
        for old, alternatives in EVERY_BUG.items()
        for new in alternatives
    }
    assert {new: cost for new, cost in costs.items() if not 1.1 < cost < 100} == {}
