"""A task's own grade.py, and faults on the task's side."""

import pytest

import proctor
from support import commands
from support.tasks import ANSWERS, SAMPLE, write_task

WORST_ERROR = """
from proctor_kit import InvalidSubmission

def grade(submission, answers):
    assert list(submission["id"]) == list(answers["id"])
    if (submission["y"] < 0).any():
        raise InvalidSubmission("No prediction may be negative.")
    return ((submission["y"] - answers["y"]).abs() * answers["weight"]).max()
"""


def own_task(tmp_path, grader, **settings):
    settings = {"answers": "id,y,weight\n1,1,10\n2,2,1\n3,3,1\n4,4,1\n", **settings}
    return write_task(
        tmp_path / "t", metric="worst", score='direction = "lower"', files={"grade.py": grader}, **settings
    )


def grade_text(task, text):
    (task.parent / "file.csv").write_text(text)
    return proctor.grade(task, task.parent / "file.csv")


def test_an_own_grader_gets_clean_tables_in_one_order(home, tmp_path):
    task = own_task(tmp_path, WORST_ERROR)
    assert grade_text(task, "Y;ID\n4;4\n3;3\n2;2\n1,5;01\n").score == 5
    refused = grade_text(task, ANSWERS.replace("1,1", "1,-1"))
    assert (refused.status, refused.problems) == ("invalid", ["No prediction may be negative."])
    assert "missing ids" in grade_text(task, "id,y\n1,1\n").problems[0]


def test_an_own_grader_works_without_a_sandbox(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PROCTOR_SANDBOX", "none")
    assert grade_text(own_task(tmp_path, WORST_ERROR), SAMPLE).score == 10


def test_ctrl_c_stops_an_own_grader(home, tmp_path):
    marker = commands.unique_seconds()
    task = own_task(tmp_path, f"import os\ndef grade(*_):\n    os.execlp('sleep', 'sleep', '{marker}')")
    with commands.start_proctor("run", task, "--agent", "sample", "--out", "run") as process:
        commands.wait_until(lambda: commands.processes_with(marker))
        process.terminate()
        process.communicate(timeout=20)
    assert proctor.read_run("run").attempts[0].ended == "interrupted"


def test_an_own_grader_gets_text_as_text(home, tmp_path):
    grader = "def grade(submission, answers):\n    return (submission['y'] == answers['y']).sum()"
    task = own_task(tmp_path, grader, answers="id,y\n1,007\n2,a b\n3,\n", sample="id,y\n1,x\n2,x\n3,x\n")
    assert grade_text(task, "id,y\n1,7\n2,a b\n3,\n").score == 2


@pytest.mark.parametrize(
    ("body", "cause"),
    [("return 1 / 0", "ZeroDivisionError"), ("return float('nan')", "nan"), ("raise SystemExit", "without a score")],
)
def test_a_failing_grader_is_not_an_invalid_submission(home, tmp_path, body, cause):
    grade = grade_text(own_task(tmp_path, f"def grade(submission, answers):\n    {body}"), SAMPLE)
    assert (grade.status, grade.score) == ("grader_error", None)
    assert cause in grade.problems[0]


def test_an_own_grader_runs_in_a_sandbox(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOST_SECRET", "1")
    grader = f"import os\ndef grade(*_):\n    return os.path.exists({str(tmp_path)!r}) + ('HOST_SECRET' in os.environ)"
    assert grade_text(own_task(tmp_path, grader), SAMPLE).score == 0


@pytest.mark.parametrize(
    ("metric", "answers", "cause"),
    [
        ("mae", ANSWERS.replace("2,2", "2,"), "answers.csv is broken"),
        ("mae", ANSWERS.replace("id,y", "id,z"), "answers.csv is broken"),
        ("mae", ANSWERS.replace("2,2", "1,2"), "ids are repeated"),
        ("mae", ANSWERS + "Total,10\n", "sample are not those of its answers"),
        ("roc_auc", ANSWERS, "0 or 1"),
        ("roc_auc", SAMPLE, "both classes"),
    ],
)
def test_broken_answers_are_a_grader_error(tmp_path, metric, answers, cause):
    task = write_task(tmp_path / "t", metric=metric, answers=answers)
    done = commands.proctor("grade", task, task / "public/sample_submission.csv", "--json")
    assert (done.status, done.json["status"]) == (3, "grader_error")
    assert cause in done.json["problems"][0]


def test_ids_repeated_on_both_sides_are_still_a_grader_error(tmp_path):
    twice = "id,y\n1,1\n1,2\n"
    assert grade_text(write_task(tmp_path / "t", answers=twice, sample=twice), twice).status == "grader_error"


def test_validation_never_reads_the_answers(task):
    (task / "private/answers.csv").write_bytes(b"\0 not a table")
    assert proctor.validate(task, task / "public/sample_submission.csv").status == "valid"
