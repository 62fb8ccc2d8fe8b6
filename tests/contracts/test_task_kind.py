"""What every kind of task must do, whether it is built in or installed."""

import json
import shutil
from pathlib import Path

import pytest

from proctor.agents.instructions import Provisions, instructions
from proctor.grading.collection import collect_work
from proctor.grading.submissions import grade_submission, validate_submission
from proctor.sandbox.limits import Limits
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.catalog import load_origin, load_task, task_ids
from proctor.tasks.kinds import TASK_KINDS, TaskKind
from proctor.tasks.names import is_plain_name
from proctor.tasks.preparation import prepare_task
from support import timeseriesgym
from support.benchmarks import register_benchmarks
from support.programs import write_program_task
from support.tasks import write_task

UPSTREAM = {
    "upstream-table": f"timeseriesgym/{timeseriesgym.PRESSURE}",
    "upstream-folder": f"timeseriesgym/{timeseriesgym.SEARCH}",
    "upstream-file": f"timeseriesgym/{timeseriesgym.MOMENT}",
    "researchgym-logs": "researchgym/improving-replay-buffers",
}


@pytest.fixture(params=TASK_KINDS.names())
def example(request, home):
    """A task of the kind. For an installed kind it is the first that a source or a catalogue lists."""
    name = request.param
    if name in ("table", "program"):
        task = load_task((write_task if name == "table" else write_program_task)(Path("toy")))
    elif name in UPSTREAM:
        register_benchmarks()
        task = load_task(UPSTREAM[name])
    else:
        task = next((each for each in map(load_origin, task_ids()) if each.config.submission.kind == name), None)
        if not task:
            pytest.skip(f"No listed task is of the kind '{name}'")
    assert isinstance(task.kind, TaskKind)
    assert task.kind is TASK_KINDS.get(name)
    return task


def test_the_agent_is_told_what_to_hand_in_and_its_limits(example):
    kind, told = example.kind, instructions(example, Provisions(Limits(), 1, {}, [], "none", [], None, None))
    assert is_plain_name(kind.file_name(example))
    assert ("/home/code" if kind.grades_folder else f"/home/{example.graded_file}") in kind.assignment(example)
    assert "RULES\n1. " in told
    assert kind.limits(example)
    assert all(limit in told for limit in kind.limits(example))
    data = prepare_task(example, choose_sandbox(None))
    assert json.loads((data.public / "task.json").read_text())["metric"] == example.metric
    assert kind.size_limit(data) > 0
    assert kind.data_fault(example, data) is None


def test_nonsense_is_refused_alike_by_the_grader_and_by_a_validator_without_answers(example):
    data, path = prepare_task(example, choose_sandbox(None)), Path("given", example.kind.file_name(example))
    path.parent.mkdir()
    assert grade_submission(example, data, path).status == "missing"
    path.write_bytes(b"\0\xff nonsense")
    grade = grade_submission(example, data, path)
    shutil.rmtree(data.private, ignore_errors=True)
    validation = validate_submission(example, data, path)
    assert (grade.status, grade.score, validation.status) == ("invalid", None, "invalid")
    assert grade.problems
    assert validation.problems


def test_collecting_follows_no_link(example):
    secret, home = Path("secret.json").resolve(), Path("sandbox")
    secret.write_text("the host's secret")
    extra = (f"submission/{name}" for name in example.kind.extra_files(example))
    for path in (example.graded_file, *extra, "code/method.py", "code/logs/0.json"):
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).symlink_to(secret)
    Path("attempt").mkdir()
    collect_work(example, home, Path("attempt"), 2**20)
    assert not any(b"the host's secret" in path.read_bytes() for path in Path("attempt").rglob("*") if path.is_file())
