"""The noise of a lead over parts of the graded data, and what `task check` says of sub-tasks' anchors."""

import numpy as np
import pytest
from scipy import stats

import proctor
from proctor.authoring.checks.subtask_anchors import check_subtask_anchors
from proctor.grading.programs.ranking import lead_noise, standing
from proctor.tasks.anchors import Measured, SubtaskAnchors
from support import commands
from support.programs import EXACT, GRADER, SUBTASKS, write_program, write_program_task

WITHHELD = f'[withheld]\nname = "Secret sauce"\n{SUBTASKS}'


def with_parts(folder, parts="abs(predicted - y)", **keywords):
    return write_program_task(
        folder, files={"grade.py": GRADER.replace('"rows": len(x)', f'"parts": {parts}')}, **keywords
    )


def on_parts(scores):
    return Measured(seeds=[np.mean(scores)], parts=list(scores))


def test_the_noise_is_two_standard_errors_of_the_paired_difference():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 20))
    assert lead_noise(on_parts(ours), on_parts(theirs)) == pytest.approx(2 * stats.sem(ours - theirs))


def test_seeds_add_to_the_noise_of_the_parts():
    # The differences have standard errors of 3 and 4.
    assert lead_noise(Measured(seeds=[1, 7], parts=[0, 8]), Measured(seeds=[0, 0], parts=[0, 0])) == pytest.approx(10)


def test_an_equally_good_method_is_seldom_improved_although_no_seed_varies():
    rng = np.random.default_rng(0)
    pairs = rng.normal(size=(1000, 2, 20)) + 10 * rng.normal(size=(1000, 1, 20))
    improved = [
        standing(on_parts(ours), SubtaskAnchors(baselines={"equal": on_parts(theirs)}), "higher")["improved"]
        for ours, theirs in pairs
    ]
    assert np.mean(improved) == pytest.approx(stats.t.sf(2, 19), abs=0.015)


def test_parts_are_measured_and_compared_but_are_no_figure(tmp_path, home):
    task = with_parts(tmp_path / "toy", program="seeds = 2")
    commands.proctor("task", "measure", task)
    assert proctor.load_task(task).subtask_anchors["double"].baselines["same"].parts == [1, 3]
    grade = proctor.grade(task, write_program(tmp_path / "mine", EXACT)).subtasks[0]
    # It leads by 1 and 3, which have a standard error of 1.
    assert (grade.parts, grade.figures, grade.noise) == ([0, 0], {}, pytest.approx(2))


@pytest.mark.parametrize("parts", ["[1]", "[1] * 201", "[1] * (2 + trial.seed)"])
def test_unusable_parts_are_the_graders_fault(tmp_path, home, parts):
    task = with_parts(tmp_path / "toy", parts, program="seeds = 2")
    grade = proctor.grade(task, write_program(tmp_path / "mine", EXACT), subtasks=["double"]).subtasks[0]
    assert (grade.status, "2 to 200 `parts`" in grade.problem) == ("grader_error", True)


@pytest.mark.parametrize("part", ["np.nan", "np.inf"])
def test_a_part_that_the_program_leaves_undefined_is_its_own_failure(tmp_path, home, part):
    task = with_parts(tmp_path / "toy", f"[1, 2 if (predicted != y).any() else {part}]")
    commands.proctor("task", "measure", task)
    grade = proctor.grade(task, write_program(tmp_path / "mine", EXACT), subtasks=["double"]).subtasks[0]
    assert (grade.status, "no finite score on a part" in grade.problem) == ("invalid", True)


def test_the_check_fails_a_withheld_method_that_loses_a_minor_subtask(tmp_path, home):
    files = {
        "solutions/reference/method.py": "def predict(name, x):\n    return x * (1.5 if name == 'double' else 0.5)"
    }
    task = write_program_task(tmp_path / "toy", program="seeds = 2", extra=WITHHELD, files=files)
    done = commands.proctor("task", "check", task, "--json")
    (problem,) = done.json["tasks"][0]["problems"]
    assert (done.status, "does not beat 'same'" in problem, "on 'triple'" in problem) == (1, True, True)


def findings(folder, baseline, reference):
    anchors = SubtaskAnchors(baselines={"same": baseline}, reference=reference)
    return list(check_subtask_anchors(proctor.load_task(folder), {"double": anchors, "triple": anchors}))


def test_the_check_warns_of_a_noise_that_leaves_the_data_out(tmp_path):
    task = write_program_task(tmp_path / "toy")
    (finding,) = findings(task, Measured(seeds=[2]), Measured(seeds=[1]))
    assert (finding.status, "implausibly small" in finding.detail) == ("warning", True)
    assert findings(task, on_parts([1.9, 2.1]), on_parts([1, 1])) == []


def test_the_check_warns_of_an_empty_table_of_baselines(tmp_path):
    files = {"starter/baselines/same.py": None, "starter/baselines/zero.py": None}
    task = write_program_task(tmp_path / "toy", program="development = true", files=files)
    (finding,) = findings(task, Measured(seeds=[2, 2.1]), Measured(seeds=[1, 1.1]))
    assert (finding.status, "table of baselines is empty" in finding.detail) == ("warning", True)
