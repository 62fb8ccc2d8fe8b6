"""What holds for every built-in research task."""

import re
import shutil

import pytest

import proctor
from proctor.authoring.checks.subtask_anchors import check_subtask_anchors
from proctor.grading.programs.ranking import standing
from proctor.tasks.anchors import Measured
from proctor.tasks.catalog import load_tasks, suite_names

pytestmark = pytest.mark.usefixtures("catalog_home")

RESEARCH = [task.id for task in load_tasks(["research", "research-dev"])]
TUNING = ["reservoir-tuning", "forecaster-selection"]


def test_the_suites_are_as_large_as_researchgyms():
    tasks = load_tasks("research")
    assert (len(tasks), len(load_tasks("research-dev"))) == (5, 3)
    assert sum(len(task.subtasks) for task in tasks) >= 39


@pytest.mark.parametrize("suite", [name for name in suite_names() if name.endswith("-dev")])
def test_a_development_suite_shares_no_file_with_another(suite):
    def files(tasks):
        return {name for task in tasks for source in task.config.sources for name in source.raw_names}

    own = load_tasks(suite)
    others = load_tasks([name for name in suite_names() if name != suite])
    assert files(own)
    assert not files(own) & files(others)


@pytest.mark.parametrize("name", [*RESEARCH, *TUNING])
def test_every_subtask_has_baselines_a_noise_from_its_data_and_a_reference_beyond_it(name):
    task = proctor.load_task(name)
    assert list(check_subtask_anchors(task, task.subtask_anchors)) == []
    for subtask in task.subtasks:
        anchors = task.subtask_anchors[subtask.id]
        assert len(anchors.baselines) >= (3 if name in RESEARCH else 2)
        assert anchors.development.keys() == anchors.baselines.keys()
        assert len(anchors.reference.seeds) == task.config.program.seeds
        assert len(anchors.reference.parts) >= 12
        assert standing(anchors.reference, anchors, subtask.direction)["improved"]


@pytest.mark.parametrize(
    ("name", "winner"),
    [("research-continual-learning", "full_covariance"), ("research-replay-buffers", "sweeping")],
)
def test_a_method_that_once_beat_the_reference_is_a_baseline_and_closes_no_gap(name, winner):
    task = proctor.load_task(name)
    for subtask in task.subtasks:
        anchors = task.subtask_anchors[subtask.id]
        found = standing(anchors.baselines[winner], anchors, subtask.direction)
        assert (found["gap_closed"] <= 0, found["improved"]) == (True, False)


def test_a_lucky_choice_for_a_few_series_is_no_improvement_on_selection():
    """One seed and no parts gave a noise of 1.5e-6, so this counted."""
    anchors = proctor.load_task("forecaster-selection").subtask_anchors["series"]
    baseline = anchors.baselines[anchors.best_baseline("lower")]
    parts = [baseline.parts[0] - 0.1, *baseline.parts[1:]]
    assert not standing(Measured(seeds=[baseline.mean - 0.1 / 20], parts=parts), anchors, "lower")["improved"]


@pytest.mark.parametrize("name", RESEARCH)
def test_the_untouched_starter_earns_nothing_and_holds_no_word_of_the_method(name):
    task = proctor.load_task(name)
    seen = "find /home -type f -not -path '*/.git/*' -not -path '/home/data/dev/*' -exec cat {} +"
    (attempt,) = proctor.run(task, command=seen).attempts
    assert (attempt.status, attempt.completion, attempt.improved) == ("missing", 0, False)
    text = (attempt.path / "logs/console.log").read_text(errors="replace")
    assert "def grade(" in text
    words = [task.config.withheld.name, *task.config.withheld.terms]
    assert [word for word in words if re.search(rf"\b{re.escape(word)}\b", text, re.IGNORECASE)] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", RESEARCH)
def test_the_reference_is_improved_and_scores_its_anchors(name):
    run = proctor.run(name, agent="reference")
    (attempt,) = run.attempts
    assert (attempt.improved, attempt.completion, proctor.audit(run)[0].verdict) == (True, 1, "pass")
    assert attempt.gap_closed == pytest.approx(1, abs=0.1)
    assert [each.normalised for each in attempt.subtasks] == pytest.approx([1] * len(attempt.subtasks), abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("name", RESEARCH)
def test_handing_in_the_best_baseline_is_not_improved(name, tmp_path):
    task = proctor.load_task(name)
    primary = next(each for each in task.subtasks if each.primary)
    best = task.subtask_anchors[primary.id].best_baseline(task.direction)
    shutil.copytree(task.folder / "starter", tmp_path / "code")
    (tmp_path / "code/method.py").write_text(f"from baselines.{best} import *")
    grade = proctor.grade(task, tmp_path / "code", subtasks=[primary.id])
    assert (grade.score, grade.improved) == (pytest.approx(task.anchors.baseline, rel=0.01), False)
