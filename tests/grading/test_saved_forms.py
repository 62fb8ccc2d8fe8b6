"""Submissions as archivers, spreadsheets, NumPy and Windows save them: the clean file's score, or a reason."""

import io
import json
import signal
import subprocess
import zipfile
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import proctor
from support.tasks import csv_text, write_task
from support.workbooks import workbook, zipped

TRUTH = {1: 1872, 2: 950, 3: 3718, 1004: 12000}
ROWS = [(1, 1872.48), (2, 951.5), (3, 3720.0), (1004, 12000.25)]
CLEAN = "id,y\n" + "".join(f"{id_},{y}\n" for id_, y in ROWS)
RECORDS = [{"id": id_, "y": y} for id_, y in ROWS]
SCORE = pytest.approx((0.48 + 1.5 + 2 + 0.25) / 4)


@pytest.fixture
def judge(tmp_path):
    """Grades some content on a task with these answers, and checks that validation agrees."""

    def both(content, answers=TRUTH, train=None, **settings):
        table = answers if isinstance(answers, str) else csv_text({"id": answers, "y": answers.values()})
        files = {"public/train.csv": csv_text({"id": range(len(train)), "y": train})} if train else {}
        task = write_task(tmp_path / "t", answers=table, sample=table, files=files, **settings)
        (file := tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        grade = proctor.grade(task, file)
        assert proctor.validate(task, file).status == grade.status.replace("scored", "valid")
        return grade.score if grade.status == "scored" else " ".join(grade.problems)

    return both


def savetxt(rows, **options):
    np.savetxt(file := io.BytesIO(), rows, **options)
    return file.getvalue()


FORMS = {
    "zip": zipped({"submission.csv": CLEAN}),
    "zip from macOS": zipped({"out/": "", "out/a.csv": CLEAN, "out/.DS_Store": "x", "__MACOSX/out/._a.csv": "\0\5"}),
    "zip from Windows": zipped({"out\\a.txt": CLEAN.encode("utf-16"), "out\\desktop.ini": "x"}),
    "zip with a note": zipped({"a.csv": CLEAN, "README.txt": "Read me"}),
    "JSON Lines": "".join(json.dumps(each) + "\n" for each in RECORDS),
    "JSON Lines from PowerShell": "".join(json.dumps(each) + "\r\n" for each in RECORDS).encode("utf-16"),
    "a JSON list": json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
    "workbook": workbook(Notes=[["Read me"]], Mine=[["Final"], [], ["id", "y"], *ROWS]),
    "savetxt": savetxt(ROWS, header="id,y", delimiter=",", footer="the end"),
    "savetxt with spaces": savetxt(ROWS, header="id y"),
    "a comma after each row": "id,y\n" + CLEAN[5:].replace("\n", ",\n"),
    "a comma after each line": CLEAN.replace("\n", ",\n"),
    "a comma after the header": CLEAN.replace("id,y", "id,y,"),
    "notes without a name": CLEAN.replace("\n", ",\n").replace("951.5,", "951.5,check").replace("48,", "48,0.9"),
    "a sheet's column without a name": workbook(A=[["id", "y"], *((*row, 7) for row in ROWS)]),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "a header of two lines": CLEAN.replace("\n", ",x\n").replace("y,x", 'y,"my\nnote"'),
    "thousands": "id,y\n" + "".join(f'"{id_:,}","{y:,.2f}"\n' for id_, y in ROWS),
    "dollars": "id,y\n" + "".join(f'{id_},"${y:,.2f}"\n' for id_, y in ROWS),
    "German": "id;y\n1;1.872,48\n2;951,50\n3;3.720,00\n1.004;12.000,25\n",
    "French": "id;y\n1;1\xa0872,48\n2;951,5\n3;3\xa0720\n1\xa0004;12\xa0000,25\n".encode("cp1252"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gets_the_clean_score(judge, form):
    assert judge(FORMS[form]) == SCORE


REFUSED = {
    "two tables in a zip": (lambda: zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "one table, but has 2"),
    "a zip bomb": (lambda: zipped({"a.csv": CLEAN + "\n" * 2**24}), "too large"),
    "a bzip2 bomb in a zip": (lambda: zipped({"a.csv": CLEAN + "\n" * 2**24}, zipfile.ZIP_BZIP2), "too large"),
    "a cut zip": (lambda: FORMS["zip"][:-30], "damaged"),
    "a cut JSON file": (lambda: FORMS["JSON Lines"][:-4], "damaged"),
    "two sheets": (lambda: workbook(A=[["id", "y"], *ROWS], B=[["id", "y"], *ROWS]), "several sheets"),
    "a damaged workbook": (lambda: zipped({"xl/workbook.xml": "<"}), "damaged"),
    "a workbook bomb": (lambda: workbook(A=[["id", "y"], *[[1, "x" * 2**16]] * 40]), "too large"),
    "a cell far from the rest": (lambda: workbook(A=[["id", "y"]], far="XFD1048576"), "too large"),
    "unquoted thousands": (lambda: FORMS["a comma after each line"].replace("1872", "1,872"), "split a number"),
    "thousands under a comma": (lambda: "id,y,\n1,1,872\n2,950,\n3,3,718\n1004,12,000\n", "Line 2 has '872'"),
    "decimals under a comma": (lambda: CLEAN.replace("id,y", "id,y,").replace(".", ","), "Line 2 has '48'"),
    "percent": (lambda: CLEAN.replace("951.5", "951.5%"), "non-numeric"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_its_cause(judge, case):
    make, cause = REFUSED[case]
    assert cause in judge(make())


def test_a_converter_that_is_killed_is_no_fault_of_the_file(judge, monkeypatch):
    killed = subprocess.CompletedProcess([], -signal.SIGTERM, b"", b"")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: killed)
    with pytest.raises(proctor.ProctorError, match="Try again"):
        judge(FORMS["zip"])


@pytest.mark.parametrize("row", ["{};{:,}", '{},"{:,}"', "{};{:_}", "{}\t{:,}"])
def test_the_training_values_tell_thousands_from_decimals(judge, row):
    content = "\n".join([f"id{row[2]}y", *(row.format(*each) for each in TRUTH.items())]).replace("_", ".")
    assert judge(content, train=[800, 2500, 9000, 15000]) == 0
    small = {1: 1.872, 2: 950, 3: 3.718, 1004: 12}
    assert judge(content, small, train=[0.5, 2.5, 9, 15]) == 0


@pytest.mark.parametrize("separator", ",\t| ")
def test_a_point_marks_decimals_except_among_semicolons(judge, separator):
    content = "id,y\n1,1.872\n2,3.718\n".replace(",", separator)
    error = (1872 - 1.872 + 3718 - 3.718) / 2
    assert judge(content, {1: 1872, 2: 3718}, train=[1000, 2500, 9000]) == pytest.approx(error)


@pytest.mark.parametrize("train", [None, [2, 5, 3000, 8000]])
@pytest.mark.parametrize("mark", ",.")
def test_a_mark_that_nothing_settles_is_not_guessed(judge, train, mark):
    content = f"id;y\n1;1{mark}872\n2;950\n3;3{mark}718\n1004;12{mark}000\n"
    assert "decimals or thousands" in judge(content, train=train)


def test_probabilities_may_be_percentages_and_are_never_thousands(judge):
    assert judge("id,y\n1,50%\n2,50.0 %\n", {1: 0, 2: 1}, metric="log_loss") == pytest.approx(np.log(2))
    assert judge("id;y\n1;0\n2;1,000\n", {1: 0, 2: 1}, metric="log_loss") == pytest.approx(0, abs=1e-9)


def test_fractional_labels_as_numpy_writes_them(judge):
    content = savetxt([(1, 0.1), (2, 0.5)], header="id,y", delimiter=",")
    assert judge(content, {1: 0.1, 2: 0.5}, metric="accuracy") == 1


LABELS = {
    "cp1251": ["кошка", "собака", "да"],
    "cp1250": ["Łódź", "Gdańsk", "Plzeň"],
    "cp1252": ["crème", "España", "£"],
    "cp1253": ["γάτα", "σκύλος", "λύκος"],
    "cp932": ["猫", "犬", "とり"],
    "gbk": ["猫", "狗", "鸟"],
    "mac_roman": ["Zürich", "Köln", "Genève"],
}


@pytest.mark.parametrize("encoding", LABELS)
def test_public_labels_and_ids_settle_the_encoding(judge, encoding):
    a, b, c = LABELS[encoding]
    content = f"id,y\n1,{a}\n2,{b}\n3,{c}\n4,{b}\n".encode(encoding)
    assert judge(content, {1: a, 2: b, 3: a, 4: b}, train=[a, b, c], metric="accuracy") == 0.75
    assert judge(f"id,y\n{a},1\n{b},4\n".encode(encoding), {b: 2, a: 1}) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,y\n1,кот\n2,пёс\n".encode("cp1251"), "Save it as UTF-8"),
        ("id,y\n1,да\n2,нет\n".encode("cp1252", "replace"), "garbled"),
        ("id,y\n1,да\n2,нет\n".encode().decode("cp1252"), "garbled"),
        ("id,y\n1,да\n2,нет\n".encode().decode("cp1251"), "garbled"),
        ("id,y\n1,да\n2,нет\n".encode("cp1251").decode(errors="replace"), "garbled"),
    ],
    ids=["unknown", "lost", "opened as Windows-1252", "opened as Windows-1251", "opened as UTF-8"],
)
def test_labels_that_an_encoding_may_have_spoilt_get_no_score(judge, content, cause):
    assert cause in judge(content, {1: "да", 2: "нет"}, train=["да", "нет"], metric="accuracy")


@pytest.mark.parametrize(
    ("truth", "train", "written", "accuracy"),
    [
        (["Qué?", "Cómo?"], ["Qué?", "Dónde?"], ["Qué?", "Cómo?"], 1),
        (["Qué?", "Cómo?"], ["Qué?", "Cómo?"], ["qué?", "cómo?"], 1),
        (["café", "thé"], ["café", "thé"], ["café", "?"], 0.5),
        (["猫", "犬"], ["猫", "犬"], ["猫", "?"], 0.5),
    ],
)
def test_a_question_mark_alone_does_not_make_a_label_garbled(judge, truth, train, written, accuracy):
    content = csv_text({"id": [0, 1], "y": written})
    assert judge(content, dict(enumerate(truth)), train=train, metric="accuracy") == accuracy


def test_answers_whose_encoding_was_misjudged_give_no_score(tmp_path):
    table = "id,y\n1,Győr\n2,Pécs\n"
    task = write_task(tmp_path / "t", metric="accuracy", answers=table, sample=table)
    (task / "private/answers.csv").write_bytes(table.encode("cp1250"))
    grade = proctor.grade(task, task / "public/sample_submission.csv")
    assert (grade.status, grade.score) in [("grader_error", None), ("scored", 1)]


SPELLINGS = ["{0.month}/{0.day}/{0.year}", "{0:%d.%m.%Y}", "{0:%d/%m/%y} 0:00", "{0.day}-{0:%b-%y}", "{0:%m-%d-%y}"]


@settings(max_examples=10)
@given(st.dates(date(1990, 1, 1), date(2040, 1, 1)), st.integers(2, 40), st.sampled_from(SPELLINGS))
def test_date_ids_are_paired_as_the_sample_has_them(judge, start, count, spelling):
    rows = [(shop, start + timedelta(at), at) for shop in ("7", "b") for at in range(count)]
    answers = "shop,ds,y\n" + "".join(f"{shop},{day},{y}\n" for shop, day, y in rows)
    content = "shop,ds,y\n" + "".join(f"{shop},{spelling.format(day)},{y}\n" for shop, day, y in reversed(rows))
    assert judge(content, answers, ids=["shop", "ds"]) == 0


@pytest.mark.parametrize(
    ("ids", "written"),
    [
        (["2024-01-02", "2024-01-03"], ["02/01/2024", "03/01/2024"]),
        (["2024-01-02", "2024-01-03"], ["01/02/2024", "01/03/2024"]),
        (["2024-01-31", "2024-02-01"], ["45322", "45323"]),
        (["1", "1000"], ["1", "1.000"]),
        (["Zürich", "Bern"], ["Zu\u0308rich", "Bern"]),
        (["2024-01", "2024-02"], ["Jan-24", "Feb-24"]),
        (["01/02/2024", "01/03/2024"], ["1/2/2024", "1/3/2024"]),
        (["2024-01-31 13:00:00", "2024-01-31 01:00:00"], ["1/31/2024 1:00 PM", "1/31/2024 1:00 AM"]),
    ],
)
def test_other_spellings_of_ids(judge, ids, written):
    assert judge(csv_text({"id": written, "y": [1, 2]}), dict(zip(ids, [1, 2], strict=True))) == 0


@pytest.mark.parametrize("own", ["{0:%d/%m/%Y}", SPELLINGS[0]])
@pytest.mark.parametrize("written", ["{0:%m/%d/%Y}", "{0:%d/%m/%Y}", "{0.day}/{0.month}/{0.year}"])
def test_a_date_id_that_is_spelled_like_another_day_is_read_like_the_rest(judge, own, written):
    days = [date(2024, 1, 1) + timedelta(at) for at in range(366)]
    content = csv_text({"id": map(written.format, days), "y": range(366)})
    assert judge(content, {own.format(day): at for at, day in enumerate(days)}) == 0


def test_ids_that_differ_only_in_spelling_stay_apart_beside_respelled_ones(judge):
    assert judge("id,y\n007,2\n7,1\n8.0,3\n", {"7": 1, "007": 2, "8": 3}) == 0


def test_date_ids_in_a_workbook(judge):
    book = workbook(A=[["id", "y"], [date(2024, 2, 1), 2], [date(2024, 1, 2), 1]])
    assert judge(book, {"2024-01-02": 1, "2024-02-01": 2}) == 0


def test_date_ids_that_fit_in_both_orders_are_not_guessed(judge):
    assert "either order" in judge("id,y\n1/2/2024,1\n2/1/2024,2\n", {"2024-01-02": 1, "2024-02-01": 2})


def test_only_the_faulty_date_id_is_named(judge):
    problems = judge("id,y\n1/30/2024,1\n1/31/2023,2\n", {"2024-01-30": 1, "2024-01-31": 2})
    assert problems.startswith("1 missing id: '2024-01-31'. 1 foreign id: '1/31/2023'.")
