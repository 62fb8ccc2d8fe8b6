"""Grading by an upstream grader, in a real sandbox."""

import re
from pathlib import Path

import pytest

import proctor
from proctor.contrib.benchmarks.common.registration import add
from support import commands
from support.upstream import NOMAD, OWN, PIZZA, SHIP, TAXI, write_checkout, write_data

NOMAD_HEADER = "id,formation_energy_ev_natom,bandgap_energy_ev\n"
NOMAD_ROWS = "1,1,0.5\n2,2,0.5\n3,3,1.5\n4,5,2.5\n"
"""Two of its eight cells are off by 1."""


@pytest.fixture(autouse=True)
def checkout(home, tmp_path):
    add("mle-bench", write_checkout(tmp_path / "checkout"), write_data(tmp_path / "data"))
    return tmp_path / "checkout"


def file_of(text):
    Path("submission.csv").write_text(text)
    return "submission.csv"


def grade(name, text):
    return proctor.grade(f"mle-bench/{name}", file_of(text))


def validate(name, text):
    return proctor.validate(f"mle-bench/{name}", file_of(text))


def words(first):
    return f'id,word\n1,{first}\n2, bee\n3, "cat"\n4,\n'


def test_a_file_gets_their_score_its_medal_and_a_record_of_the_grader():
    done = commands.proctor("grade", f"mle-bench/{NOMAD}", file_of(NOMAD_HEADER + NOMAD_ROWS), "--json")
    assert [done.json[key] for key in ("score", "medal", "above_median")] == [0.25, "bronze", True]
    assert done.json["graded_with"].keys() == {"mle-bench", "numpy", "pandas", "scikit-learn", "scipy"}
    assert done.json["graded_with"]["pandas"].startswith("2.")
    assert re.fullmatch("[0-9a-f]{40}", done.json["graded_with"]["mle-bench"])


def test_rows_and_columns_are_put_in_order_for_a_grader_that_pairs_by_position():
    text = ";bandgap_energy_ev;ID;formation_energy_ev_natom\n0;2,5;004;5\n1;0,5;2;2\n2;1,5;3;3\n3;0,5;1;1\n"
    assert grade(NOMAD, text).score == 0.25


def test_the_answers_order_wins_over_the_samples():
    Path("data", NOMAD, "prepared/public/sample_submission.csv").write_text(
        NOMAD_HEADER + "3,0,0\n1,0,0\n4,0,0\n2,0,0\n"
    )
    assert grade(NOMAD, NOMAD_HEADER + NOMAD_ROWS).score == 0.25


def test_the_score_is_unrounded_and_a_pointer_gives_no_medal():
    graded = grade(TAXI, "key,fare_amount\n1,2\n2,3\n3,3\n4,4\n")
    assert (graded.score, graded.rounded_score) == (0.5**0.5, 0.70711)
    assert (graded.medal, graded.leaderboard, graded.above_median) == (None, None, None)
    assert "git lfs pull" in graded.notes[-1]


def test_labels_spelled_two_ways_are_one_label():
    assert grade(SHIP, "PassengerId,Transported\n1,1\n2,false\n3,True\n4,0\n").score == 0.75


def test_text_reaches_their_grader_as_it_was_written():
    assert grade(OWN, words("secret-ant")).score == 0.5


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        (NOMAD, NOMAD_HEADER + NOMAD_ROWS.replace("4,5", "3,5"), "1 repeated id"),
        (NOMAD, NOMAD_HEADER + NOMAD_ROWS.replace("4,5", "9,5"), "1 foreign id"),
        (NOMAD, NOMAD_HEADER + NOMAD_ROWS + "1,1,0.5\n", "1 repeated id"),
        (NOMAD, NOMAD_HEADER + NOMAD_ROWS.replace("2.5", "NaN"), "1 NaN value"),
        (NOMAD, NOMAD_HEADER + NOMAD_ROWS.replace("2.5", "2.5,7"), "1 ragged row"),
        (NOMAD, NOMAD_HEADER, "no rows"),
        (SHIP, "PassengerId,Transported\n1,True\n2,maybe\n3,True\n4,True\n", "1 non-numeric value"),
        (PIZZA, "request_id,requester_received_pizza\n1,0\n2,1.5\n3,0\n4,1\n", "domain (0 to 1)"),
    ],
)
def test_a_faulty_file_is_refused_by_grading_and_validation_alike(name, text, problem):
    graded, checked = grade(name, text), validate(name, text)
    assert (graded.status, graded.score, checked.status) == ("invalid", None, "invalid")
    assert problem in " ".join(graded.problems)
    assert checked.problems == graded.problems


@pytest.mark.parametrize(
    ("word", "status", "problem"),
    [("refuse", "invalid", "not allowed"), ("crash", "invalid", "KeyError"), ("void", "invalid", "nan")],
)
def test_what_breaks_a_grader_that_works_is_invalid_and_validation_relays_nothing(word, status, problem):
    graded = grade(OWN, words(word))
    assert (graded.status, problem in graded.problems[0]) == (status, True)
    Path("data", OWN, "prepared/private/test.csv").write_bytes(b"\xff no table")
    checked = validate(OWN, words(word))
    assert (checked.status, checked.problems) == ("valid", [])


def test_an_id_that_the_sample_repeats_must_stand_as_often():
    prepared = Path("data", TAXI, "prepared")
    (prepared / "private/test.csv").write_text("key,fare_amount\na,1\nb,2\na,3\n")
    (prepared / "public/sample_submission.csv").write_text("key,fare_amount\na,0\nb,0\na,0\n")
    assert grade(TAXI, "key,fare_amount\nb,2\na,1\na,3\n").score == 0
    assert grade(TAXI, "key,fare_amount\nb,2\na,1\nb,3\n").status == "invalid"


def test_text_may_be_far_longer_than_the_samples():
    assert validate(OWN, words("1 " * 2**20)).status == "valid"


def test_a_grader_sees_only_its_code_the_answers_and_the_sample(checkout, tmp_path):
    (checkout / "mlebench/competitions" / SHIP / "grade.py").write_text(
        "import os\n"
        "def grade(submission, answers):\n"
        f"    assert not any(map(os.path.exists, [{str(tmp_path / 'data')!r}, {str(checkout)!r}]))\n"
        "    given = sorted(name for name in os.listdir('/home') if name.endswith('.csv'))\n"
        "    return len(given) + any(os.access(name, os.W_OK) for name in given)\n"
    )
    add("mle-bench", checkout, tmp_path / "data")
    assert grade(SHIP, "PassengerId,Transported\n1,1\n2,1\n3,1\n4,1\n").score == 2


def test_answers_that_only_their_owner_may_read_are_graded_and_stay_so():
    (answers := Path("data", NOMAD, "prepared/private/test.csv")).chmod(0o600)
    assert grade(NOMAD, NOMAD_HEADER + NOMAD_ROWS).score == 0.25
    assert answers.stat().st_mode & 0o777 == 0o600


def test_a_broken_sample_is_the_tasks_fault_and_missing_answers_name_the_next_step():
    Path("data", TAXI, "prepared/public/sample_submission.csv").write_text("key,price\n1,0\n")
    assert grade(TAXI, "key,fare_amount\n1,1\n").status == "grader_error"
    assert validate(TAXI, "key,fare_amount\n1,1\n").status == "grader_error"
    Path("data", TAXI, "prepared/private/test.csv").unlink()
    with pytest.raises(proctor.ProctorError, match=f"proctor prepare mle-bench/{TAXI}"):
        grade(TAXI, "key,fare_amount\n1,1\n")


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("spooky-author-identification", "id,A,B\n1,0.5,0.5\n2,0.333,0.666\n", "do not sum to 1 within"),
        ("tabular-playground-series-dec-2021", "Id,Cover_Type\n1,2.0\n2,2.5\n", "a whole number"),
        ("plant-seedlings-classification", "file,species\n1,Maize\n2,NA\n", "1 NaN value"),
    ],
)
def test_validation_knows_what_their_grader_needs(checkout, name, text, problem):
    folder = checkout / "mlebench/competitions"
    config = (folder / SHIP).rename(folder / name) / "config.yaml"
    config.write_text(config.read_text().replace(SHIP, name))
    Path("data", SHIP).rename(Path("data", name))
    Path("data", name, "prepared/public/sample_submission.csv").write_text(text)
    add("mle-bench", checkout, Path("data"))
    (said,) = validate(name, text).problems
    assert problem in said
    assert "id '2'" in said
    assert "id '1'" not in said


def test_a_grader_that_can_score_nothing_is_at_fault(checkout, tmp_path):
    (checkout / "mlebench/competitions" / SHIP / "grade.py").write_text("def grade(submission, answers):\n    1 / 0")
    add("mle-bench", checkout, tmp_path / "data")
    graded = grade(SHIP, "PassengerId,Transported\n1,1\n2,1\n3,1\n4,1\n")
    assert (graded.status, "ZeroDivisionError" in graded.problems[0]) == ("grader_error", True)
