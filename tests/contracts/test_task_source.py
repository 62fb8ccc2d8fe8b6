"""What every source of tasks must do, whether it is built in or installed."""

import itertools
import json

import pytest

from proctor.tasks.catalog import load_origin
from proctor.tasks.names import is_task_id
from proctor.tasks.sources import CATALOG_SOURCE, TASK_SOURCES, TaskSource
from support.benchmarks import register_benchmarks

pytestmark = pytest.mark.parametrize("name", TASK_SOURCES.names())


def full_id(source, name):
    return name if source == CATALOG_SOURCE else f"{source}/{name}"


def test_it_can_be_asked_with_nothing_set_up_and_for_what_it_lacks(name):
    source = TASK_SOURCES.get(name)
    assert isinstance(source, TaskSource)
    assert all(is_task_id(full_id(name, each)) for each in [*source.names(), *source.suites()])
    for unknown in ("no-such-name", "no/such/name", "0" * 100 + "x"):
        assert source.load(unknown) is None
        assert source.suite(unknown) is None
        assert source.known_issue(unknown) is None
        assert source.known_properties(unknown) == {}


def test_its_tasks_are_found_again_by_their_ids(name):
    register_benchmarks()
    source = TASK_SOURCES.get(name)
    names = list(itertools.islice(source.names() or source.suite("all") or source.suite("easy") or (), 5))
    tasks = [load_origin(full_id(name, each)) for each in names]
    assert tasks or source.why_unavailable()
    for each, task in zip(names, tasks, strict=True):
        assert task.id == full_id(name, each)
        assert load_origin(task.origin).digest == task.digest
        assert source.suite(each) is None
        assert task.folder in task.secret_paths
        assert task.trust in ("verified", "unverified", "self-reported")
        json.dumps([task.source.details(task), task.source.why_not_runnable(task), task.source.warnings([task])])


def test_its_listed_suites_can_be_looked_up(name):
    register_benchmarks()
    source = TASK_SOURCES.get(name)
    for suite, entries in source.suites().items():
        assert list(source.suite(suite)) == list(entries)
        assert all(is_task_id(full_id(name, entry)) for entry in entries)
