"""A program's fault fails its own sub-task, with a reason; a grader's fault is kept apart."""

import os
import signal

import pytest

import proctor
from proctor.core.errors import InfrastructureError
from proctor.sandbox.bubblewrap import Bubblewrap
from support import commands
from support.programs import EXACT, write_program, write_program_task

SERVER = "next(each for each in __import__('gc').get_objects() if type(each).__name__ == 'Pipe')"
BURN = """import time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
"""


def on_triple(statement):
    """Exact on `double`."""
    body = f"    if name == 'triple':\n        {statement}\n    return 2 * x\n"
    return f"import os, sys, time\ndef predict(name, x):\n{body}"


@pytest.mark.parametrize(
    ("statement", "limit", "reason"),
    [
        ("1 / 0", "", "raised ZeroDivisionError during predict() (method.py, line 4). division by zero"),
        ("sys.exit(0)", "", "exited with status 0 during predict()"),
        ("__import__('ctypes').string_at(0)", "", "exited with status 139"),
        ("while True: pass", 'call_time = "1s"', "took over 1 s for one call, predict()"),
        ("os.closerange(3, 99); time.sleep(600)", 'time = "0.5s"', "0.5 s in all ran out during predict()"),
        ("while True: print('x' * 9999)", 'log = "1MB"', "reached the log limit of 1 MB"),
        ("hoard = bytearray(b'x') * 2**30; time.sleep(60)", 'memory = "256MB"', "memory limit of 256 MB"),
        ("return x[:1]", "", "to have shape (2,), but it has shape (1,)"),
        ("return x * float('nan')", "", "NaN"),
        ("return {1, 2}", "", "a value of type set"),
        ("return bytes(2**21)", 'reply_size = "1MB"', "a message of more than 1 MB"),
        (f"{SERVER}.send([b'no message' * 9])", "", "a message of more than"),
        (f"{SERVER}.send([bytes([1] + [0] * 15), b'7'])", "", "bytes that are no reply"),
    ],
)
def test_a_fault_fails_only_its_own_subtask(grade, statement, limit, reason):
    verdict = grade(on_triple(statement), program=limit)
    double, triple = verdict.subtasks
    assert (verdict.status, verdict.score, verdict.completion, double.status) == ("scored", 0, 0.5, "scored")
    assert (triple.status, triple.score) == ("invalid", None)
    assert reason in triple.problem


def test_a_failed_primary_subtask_leaves_the_task_invalid_and_the_others_scored(grade):
    verdict = grade("def predict(name, x):\n    print('so far')\n    assert name == 'triple'\n    return 3 * x")
    assert (verdict.status, verdict.score, verdict.completion) == ("invalid", None, 0.5)
    assert "AssertionError" in verdict.problems[0]
    assert verdict.subtasks[0].output.startswith("so far\nTraceback")
    assert verdict.subtasks[1].score == 0


def test_the_time_of_all_calls_and_seeds_adds_up(grade):
    slow = f"{BURN}def predict(name, x):\n    burn(0.4)\n    return x"
    (double,) = grade(slow, program='seeds = 5\ntime = "1s"', only=["double"]).subtasks
    assert "1 s in all ran out" in double.problem


def test_a_program_that_stops_reading_cannot_hang_the_grader(grade):
    grader = """
        def grade(trial):
            with trial.start() as program:
                program.call("stall")
                program.call("len", bytes(2**24))
    """
    method = f"import time\ndef stall():\n    {SERVER}.receive = lambda: time.sleep(600)"
    verdict = grade(method, program='call_time = "0.5s"', files={"grade.py": grader}, extra="")
    assert "took over 0.5 s" in verdict.problems[0]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return 1 / 0", "ZeroDivisionError"),
        ("return float('nan')", "must return finite figures"),
        ("return {'other': 1}", "'mae' among them"),
        ("raise SystemExit", "ended without a verdict"),
        ("[trial.start() for _ in range(20)]", "programs at once"),
    ],
)
def test_a_graders_fault_is_not_the_programs(grade, body, reason):
    verdict = grade(EXACT, files={"grade.py": f"def grade(trial):\n    {body}"}, extra="")
    assert verdict.status == "grader_error"
    assert reason in verdict.problems[0]


def test_a_sandbox_that_does_not_start_is_nobodys_fault_but_the_machines(grade, monkeypatch):
    run = Bubblewrap.run

    def failing(self, job):
        if job.workdir == "/home/code":
            raise InfrastructureError("No sandbox.")
        return run(self, job)

    monkeypatch.setattr(Bubblewrap, "run", failing)
    with pytest.raises(InfrastructureError, match="No sandbox"):
        grade(EXACT)


def test_objects_live_in_the_program_and_outlast_an_exception(grade):
    grader = """
        from proctor_program import ProgramError

        def grade(trial):
            with trial.start() as program:
                first, second = program.create("Sum", 10), program.create("tools.sums:Sum", start=20)
                try:
                    first.call("add", None)
                except ProgramError as error:
                    assert error.raised == "TypeError"
                return first.call("add", 1) + first.call("add", 2) + second.call("add", 3)
    """
    sums = """
        class Sum:
            def __init__(self, start):
                self.total = start

            def add(self, number):
                self.total += number
                return self.total
    """
    verdict = grade("from tools.sums import Sum", others={"tools/sums.py": sums}, files={"grade.py": grader}, extra="")
    assert verdict.score == 11 + 13 + 23


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_grading_leaves_no_process(toy, tmp_path, stop):
    seconds = commands.unique_seconds()
    mine = write_program(tmp_path / "mine", f"import subprocess\nsubprocess.run(['sleep', '{seconds}'])")
    process = commands.start_proctor("grade", toy, mine)
    commands.wait_until(lambda: commands.processes_with(seconds))
    process.send_signal(stop)
    process.communicate(timeout=30)
    commands.wait_until(lambda: not commands.processes_with(seconds), seconds=10)
    assert process.returncode == (130 if stop == signal.SIGINT else -9)


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test already runs as an ordinary user")
def test_an_ordinary_user_can_grade_a_program(toy, tmp_path):
    mine = write_program(tmp_path / "mine", EXACT)
    done = commands.proctor("grade", toy, mine, "--json", prefix=commands.as_ordinary_user(tmp_path))
    assert (done.status, done.json["score"], done.json["completion"]) == (0, 0, 1)


def test_a_program_is_graded_without_a_sandbox_if_that_is_asked_for(toy, tmp_path):
    assert proctor.grade(toy, write_program(tmp_path / "mine", EXACT), sandbox="none").completion == 1
    command = f'printf %s "{EXACT}" > method.py && ./grade.sh && /home/validate_submission.sh'
    (attempt,) = proctor.run(toy, command=command, sandbox="none").attempts
    assert (attempt.ended, attempt.score) == ("finished", 0)


@pytest.mark.parametrize(
    ("method", "status", "said"),
    [
        (EXACT, "valid", ""),
        ("def guess(): pass", "invalid", "`method` does not define predict."),
        ("def predict(:", "invalid", "raised SyntaxError during import method (method.py, line 1)."),
        ("raise KeyError('my own words')", "invalid", "raised KeyError during import method (method.py, line 1)."),
    ],
)
def test_validation_loads_the_program_and_relays_none_of_its_words(toy, tmp_path, method, status, said):
    validation = proctor.validate(toy, write_program(tmp_path / "mine", method))
    assert validation.status == status
    assert "".join(validation.problems).endswith(said)


def test_what_is_no_program_is_named(toy, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "method.py").write_text(EXACT)
    found = [proctor.grade(toy, path) for path in (tmp_path / "none", tmp_path / "empty", "method.py", toy / "starter")]
    assert [each.status for each in found] == ["missing", "missing", "invalid", "missing"]
    for each, words in zip(found, ["no folder", "no code", "not a folder", "starter is unchanged"], strict=True):
        assert words in each.problems[0]
        assert each.completion == 0
    with pytest.raises(proctor.ProctorError, match="Did you mean 'triple'"):
        proctor.grade(toy, tmp_path / "empty", subtasks=["tripel"])


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"extra": '[[subtasks]]\nid = "a"'}, "exactly one of them primary"),
        ({"extra": '[[subtasks]]\nid = "a"\nprimary = true\n[[subtasks]]\nid = "A"'}, "the same id"),
        ({"extra": '[[subtasks]]\nid = "a"\nprimary = true\n[[subtasks]]\nid = "b"\nmetric = "x"'}, "needs direction"),
        ({"program": 'module = "method.py "'}, "as Python would import it"),
        ({"files": {"grade.py": None}}, "needs a grade.py"),
        ({"files": {"anchors.json": "{"}}, "damaged"),
        (
            {"program": "development = true", "files": {"public/dev/double.csv": None, "public/dev/triple.csv": None}},
            "dev is missing",
        ),
    ],
)
def test_a_mistake_in_the_task_is_named(tmp_path, home, task, words):
    with pytest.raises(proctor.ProctorError, match=words):
        proctor.prepare(write_program_task(tmp_path / "toy", **task))
