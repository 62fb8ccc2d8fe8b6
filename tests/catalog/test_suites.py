"""The breadth of the catalogue, from its task folders alone."""

import json
import re
from collections import Counter

import pytest

from proctor.metrics.metric import is_better
from proctor.tasks.catalog import load_tasks, task_ids
from support import commands
from support.paths import ROOT

SERIES, ENGINEERING = load_tasks("timeseries"), load_tasks("engineering")
EVERY = load_tasks(["timeseries", "engineering", "engineering-dev", "research", "research-dev"])
FRONTIER = load_tasks("frontier")
PROBLEMS = {
    "forecasting",
    "probabilistic-forecasting",
    "classification",
    "regression",
    "anomaly-detection",
    "change-point-detection",
    "imputation",
    "understanding",
}
SKILLS = [
    "missing-data",
    "weak-supervision",
    "joining",
    "cleaning",
    "hyperparameter-search",
    "model-selection",
    "research-repository",
    "method-implementation",
    "language-migration",
    "framework-migration",
    "engineering-practice",
    "benchmark-protocol",
]


def test_every_task_is_in_a_suite_that_is_checked():
    assert sorted(task.id for task in [*EVERY, *FRONTIER]) == task_ids()


def test_the_breadth_of_the_time_series():
    assert len(SERIES) >= 34
    assert len({source.name for task in SERIES for source in task.config.sources}) >= 23
    assert len({task.config.domain for task in SERIES} - {"mixed"}) >= 15
    assert {task.config.problem_type for task in SERIES} >= PROBLEMS
    assert sum(bool(task.leaderboard) for task in SERIES) >= 12


def test_each_skill_has_one_task_of_its_own():
    isolated = [[skill for skill in task.config.skills if skill in SKILLS] for task in SERIES]
    assert Counter(skill for skills in isolated for skill in skills) == Counter(SKILLS)
    assert max(map(len, isolated)) == 1
    lite = load_tasks("timeseries-lite")
    assert len({skill for task in lite for skill in task.config.skills if skill in SKILLS}) == len(lite) == 6
    assert {task.id for task in lite} < {task.id for task in SERIES}


def test_the_breadth_of_engineering():
    assert (len(ENGINEERING) >= 14, len(load_tasks("engineering-dev"))) == (True, 3)
    assert {task.config.complexity for task in ENGINEERING} == {"low", "medium", "high"}
    assert {task.config.modality for task in ENGINEERING} >= {"table", "text", "image", "series"}
    assert {task.config.problem_type for task in ENGINEERING} >= {"multi-label", "survival", "recommendation"}
    assert not any(task.leaderboard for task in ENGINEERING)


@pytest.mark.parametrize("task", EVERY, ids=lambda task: task.id)
def test_a_task_is_described_credited_and_measured(task):
    config, anchors = task.config, task.anchors
    assert all([config.problem_type, config.domain, config.skills, config.complexity, config.limits])
    assert all(source.credit and source.licence and source.sha256 for source in config.sources)
    assert not task.leaderboard or config.leaderboard.credit
    assert task.subtasks or is_better(anchors.baseline, anchors.trivial, task.direction)
    assert not is_better(anchors.baseline, anchors.reference, task.direction)
    assert task.grades_folder or abs(anchors.reference - anchors.trivial) > 2 * anchors.noise


def test_no_description_gives_advice_on_validation_or_names_a_leak():
    giveaway = re.compile(
        r"flatters|\bleak(s|age|ed)\b|validation (split|score)|in validation|may mislead|the future of"
    )
    assert [task.id for task in EVERY if giveaway.search(" ".join(task.description.split()))] == []


def test_automls_score_is_recorded_for_this_version_of_every_table_task():
    recorded = json.loads((ROOT / "benchmarks/automl.json").read_text())
    assert {name: each["version"] for name, each in recorded.items()} == {
        task.id: task.version for task in [*EVERY, *FRONTIER] if not task.grades_folder
    }


def test_the_listing_says_what_the_suites_are_for():
    assert "are for a quick check or a small model" in commands.proctor("tasks").out
