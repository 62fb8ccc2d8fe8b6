"""The frontier suites, from their task folders and the stored blind attempts."""

import json

import pytest

import proctor
from proctor.authoring.checks.checker import check_task
from proctor.grading.anchors.record import record_code
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.catalog import load_tasks
from support.paths import ROOT

FRONTIER = load_tasks("frontier")

each_task = pytest.mark.parametrize("task", FRONTIER, ids=lambda task: task.id)


def test_the_lite_suite_is_three_of_them():
    lite = {task.id for task in load_tasks("frontier-lite")}
    assert (len(lite), lite <= {task.id for task in FRONTIER}) == (3, True)


@each_task
def test_a_task_was_admitted_by_a_blind_attempt_at_this_version(task):
    curve = json.loads((ROOT / "benchmarks/frontier/curves" / task.id / "first.json").read_text())
    assert (curve["version"], curve["admission"]["passed"]) == (task.version, True)
    assert (curve["conditions"]["cores"], curve["conditions"]["time"]) == ("2", "45m")


@each_task
def test_a_task_has_a_record_with_its_source_and_no_binary(task):
    gaps = [task.subtask_anchors[each.id].gap("lower", each.scale) for each in task.subtasks]
    assert {(gap.ends_at, gap.scale) for gap in gaps or [task.gap]} == {("record", "log")}
    assert task.config.environment == "frontier"
    assert (record_code(task) / "build.py").is_file()
    assert not list(task.folder.rglob("*.so"))


@each_task
def test_what_a_task_downloads_is_credited(task):
    assert all(source.sha256 and (source.path or (source.credit and source.licence)) for source in task.config.sources)


@pytest.mark.slow
@pytest.mark.usefixtures("catalog_home")
@each_task
def test_a_task_passes_the_check(task):
    assert check_task(task, choose_sandbox()).problems == []


@pytest.mark.slow
@pytest.mark.usefixtures("catalog_home")
def test_automl_is_scored_on_the_lite_suite_and_gets_no_further_than_the_baselines():
    attempts = proctor.run("frontier-lite", agent="automl").attempts
    assert [(each.ended, each.status, each.gap_closed < 0.02) for each in attempts] == [
        ("finished", "scored", True)
    ] * 3
