"""Code is graded whole or not at all, and clutter costs nothing."""

import hashlib
import json
import os
import shlex

import pytest

import proctor
from proctor.core.masking import Masker
from proctor.grading import whole_folder
from proctor.grading.collection import collect_work
from support import commands
from support.programs import EXACT, write_program, write_program_task
from support.tasks import HAND_IN_SAMPLE, write_task

pytestmark = pytest.mark.usefixtures("home")

VALIDATE = "/home/validate_submission.sh"
WEIGHED = "import os\ndef predict(name, x):\n    return x * (2 if os.path.exists('weights') else 0)\n"
"""Exact with its weights, and off by 4 without."""
LINT = '[[checks]]\nskill = "style"\nkind = "docstrings"\n'


@pytest.fixture
def single(tmp_path):
    extra = '[[subtasks]]\nid = "double"\nprimary = true'
    return write_program_task(tmp_path / "toy", program="development = true", extra=extra)


def attempt_of(task, command, method=WEIGHED, **options):
    (attempt,) = proctor.run(
        task, command=f"printf %s {shlex.quote(method)} > method.py; {command}", **options
    ).attempts
    return attempt, (attempt.path / "logs/console.log").read_text()


@pytest.mark.parametrize(
    "command", ["truncate -s 110M weights", "touch weights; mkdir cache; cd cache; seq 10050 | xargs touch"]
)
def test_large_weights_and_many_cache_files_are_kept(single, command):
    attempt, _ = attempt_of(single, command)
    assert (attempt.score, attempt.notes) == (0, [])


def test_a_program_past_the_cap_is_invalid_wherever_it_is_checked(single):
    attempt, said = attempt_of(single, f"truncate -s 501M weights; ./grade.sh; echo $?; {VALIDATE}")
    reason = "The code cannot be kept whole, so it is not graded: it takes 501 MB, and the limit is 500 MB."
    assert (attempt.status, attempt.problems, attempt.completion) == ("invalid", [reason], 0)
    assert (said.count(reason), "double: mae 0" in said, "\n1\n" in said) == (2, True, True)
    assert (attempt.path / "code/method.py").read_text() == WEIGHED
    assert proctor.verify(attempt.path.parents[2], tasks=[single]).verdict == "verified"


def test_a_users_folder_is_graded_as_a_runs_is(single, tmp_path):
    mine = write_program(tmp_path / "mine", WEIGHED, best="")
    (mine / "weights").symlink_to(mine / "best")
    assert proctor.grade(single, mine).score == 0
    (mine / "weights").unlink()
    (mine / "weights").symlink_to(single / "private/double.csv")
    validation, grade = proctor.validate(single, mine), proctor.grade(single, mine)
    assert (validation.status, grade.status, validation.problems) == ("invalid", "invalid", grade.problems)
    assert "'weights' (it is a link to" in grade.problems[0]


def test_a_forged_list_of_links_reaches_nothing_of_the_hosts(single, tmp_path):
    lines = [["weights", str(single / "private/double.csv")], [str(tmp_path / "made"), None], "junk"]
    mine = write_program(tmp_path / "mine", WEIGHED, **{whole_folder.LINKS: "\n".join(map(json.dumps, lines))})
    assert (proctor.grade(single, mine).score, (tmp_path / "made").exists()) == (4, False)


def test_links_hold_without_a_sandbox_too(single):
    attempt, _ = attempt_of(single, "ln -s $DATA_DIR/task.json weights", sandbox="none")
    assert attempt.score == 0


def test_the_agent_is_told_what_is_no_part_of_its_program(single):
    _, said = attempt_of(single, f"mkdir .venv; touch .env; {VALIDATE}", EXACT)
    assert json.loads(said) == {
        "result": "Submission is valid.",
        "note": "Not kept, and so not there when it is graded: '/home/code/.env', '/home/code/.venv'.",
    }


def test_a_program_that_checks_alone_score_is_valid_though_it_does_not_load(tmp_path):
    task = write_program_task(
        tmp_path / "toy",
        extra=LINT,
        metric="checks",
        files={"grade.py": None, "starter/baselines/same.py": None, "starter/baselines/zero.py": None},
    )
    attempt, said = attempt_of(task, VALIDATE, '"""Documented."""\nraise KeyError("my own words")')
    assert (attempt.score, attempt.exit_code, "my own words" in said) == (1, 0, False)
    assert "does not load" in json.loads(said)["note"]


@pytest.mark.parametrize(
    ("command", "score"),
    [
        ("truncate -s 600M weights; ln -s /tmp cache", 1),
        ("echo 'x = 1' > /tmp/a.py; ln -s /tmp/a.py undocumented.py", 0),
    ],
)
def test_a_tables_checks_read_all_of_its_code_or_none(tmp_path, command, score):
    task = write_task(tmp_path / "t", extra=LINT)
    attempt, said = attempt_of(task, f"{HAND_IN_SAMPLE}; {command}; {VALIDATE}", '"""Documented."""')
    assert (attempt.status, attempt.exit_code, attempt.skills[0].score) == ("scored", 0, score)
    assert ("cannot be kept whole" in said) == (score == 0)


def test_a_cache_does_not_push_a_tables_code_out_of_the_run(task, monkeypatch):
    monkeypatch.setattr("proctor.grading.collection.MAX_FILES", 20)
    attempt, _ = attempt_of(task, "seq -f cache%g 30 | xargs touch")
    assert (attempt.path / "code/method.py").exists()


def test_no_secret_is_collected_in_a_file_a_name_or_a_link(single, tmp_path):
    secret = "open-sesame-1234"
    code = write_program(tmp_path / "home/code", f"KEY = '{secret}'", **{f"{secret}.txt": ""})
    (code / "link").symlink_to(secret)
    (code / f"{secret}-folder").mkdir()
    collected = collect_work(proctor.load_task(single), code.parent, tmp_path / "kept", 0, masker=Masker([secret]))
    kept = {str(path.relative_to(tmp_path / "kept")): path.read_bytes() for path in (tmp_path / "kept/code").iterdir()}
    assert kept["code/method.py"] == b"KEY = '****************'"
    assert collected.hashes == {path: hashlib.sha256(data).hexdigest() for path, data in kept.items()}
    assert secret not in f"{kept} {collected.left_out}"


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs files of two users")
def test_an_ordinary_user_grades_their_own_locked_files_and_no_program_that_lacks_anothers(single, tmp_path):
    mine = write_program(tmp_path / "mine", WEIGHED, **{"weights/a": "", "b": ""})
    prefix = commands.as_ordinary_user(tmp_path)
    locked = [mine / "weights", mine / "b"]
    for path in locked:
        path.chmod(0)
    assert commands.proctor("grade", single, mine, "--json", prefix=prefix).json["score"] == 0
    for path in locked:
        os.chown(path, 0, 0)
    (problem,) = commands.proctor("grade", single, mine, "--json", prefix=prefix).json["problems"]
    assert "'b' (it cannot be read" in problem
    assert "'weights' (it is another user's folder" in problem
