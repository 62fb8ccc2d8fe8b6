"""The files that get the clean file's score, and those that are invalid."""

import gzip
import io
import os
import pickle
import re
import zlib

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import proctor
from support.tasks import csv_text, write_task

CLEAN = "id,y\n1,1.5\n2,2.25\n3,2\n4,4.125\n"
SCORE = (0.5 + 0.25 + 1 + 0.125) / 4


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


@pytest.fixture
def judge(tmp_path, task):
    """Grades some content, and checks that validation, from public data, agrees."""

    def both(content, task=task):
        file = tmp_path / "file [1].csv"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        grade, validation = proctor.grade(task, file), proctor.validate(task, file)
        assert validation.status == grade.status.replace("scored", "valid")
        return grade

    return both


TOLERATED = {
    "rows in another order": ("id,y\n4,4.125\n2,2.25\n1,1.5\n3,2\n", "rows in order"),
    "columns in another order": ("y,id\n1.5,1\n2.25,2\n2,3\n4.125,4\n", "columns in order"),
    "an index column": (pd.read_csv(io.StringIO(CLEAN)).to_csv(), "extra column"),
    "an extra column with gaps": ("id,y,note\n1,1.5,\n2,2.25,a\n3,2,\n4,4.125,\n", "extra column"),
    "header case": (CLEAN.replace("id,y", "ID,Y"), "letter case"),
    "header padding": (CLEAN.replace("id,y", " id , y "), "padding"),
    "spaces after commas": (CLEAN.replace(",", ", "), "padding"),
    "a byte-order mark": (CLEAN.encode("utf-8-sig"), "byte-order mark"),
    "CRLF": (CLEAN.replace("\n", "\r\n"), "line ends"),
    "CR": (CLEAN.replace("\n", "\r"), "line ends"),
    "UTF-16": (CLEAN.encode("utf-16"), "UTF-16"),
    "UTF-16 without a mark": (CLEAN.encode("utf-16-be"), "UTF-16"),
    "Windows-1252": (("Prévisions\n" + CLEAN).encode("cp1252"), "above the header"),
    "tabs": (CLEAN.replace(",", "\t"), "tabs"),
    "semicolons": (CLEAN.replace(",", ";"), "semicolons"),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), "decimal commas"),
    "quoted decimal commas": ('id,y\n1,"1,5"\n2,"2,25"\n3,2\n4,"4,125"\n', "decimal commas"),
    "blank lines": ("id,y\n\n1,1.5\n2,2.25\n\n3,2\n4,4.125\n\n\n", "blank line"),
    "lines of spaces and separators": ("id,y\n1,1.5\n  \n2,2.25\n3,2\n4,4.125\n,\n", "blank line"),
    "a title": ('My "best" predictions, final; v2\n\n' + CLEAN, "2 lines above the header"),
    "a title with an open quote": ('"Final\n' + CLEAN, "1 line above the header"),
    "ids as floats": ("id,y\n1.0,1.5\n2.00,2.25\n3e0,2\n4,4.125\n", "3 ids spelled another way"),
    "ids with zeros": ("id,y\n001,1.5\n002,2.25\n003,2\n004,4.125\n", "spelled another way"),
    "gzip": (gzip.compress(CLEAN.encode(), mtime=0), "gzip"),
    "Parquet": (parquet(pl.read_csv(CLEAN.encode()).cast(pl.Float32)), "Parquet"),
    "all at once": (
        gzip.compress(
            "Title\r\n\r\n;Y ;ID\r\n0;4,125;04\r\n1;2;3,0\r\n\r\n2;2,25;2\r\n3;1,5;1".encode("utf-16"), mtime=0
        ),
        "decimal commas",
    ),
}

INVALID = {
    "a missing id": ("id,y\n1,1\n2,2\n", "2 missing ids: '3', '4'"),
    "a repeated id": (CLEAN + "2,5\n", "1 repeated id: '2'"),
    "an id repeated in place of another": (CLEAN.replace("3,2\n", "2,2\n"), "1 repeated id: '2'"),
    "an id repeated in another spelling": (CLEAN + "2.0,5\n", "1 repeated id: '2'"),
    "a foreign id": (CLEAN + "77,5\n", "1 foreign id: '77'"),
    "a fractional id": (CLEAN.replace("3,2\n", "3.5,2\n"), "1 foreign id: '3.5'"),
    "an empty id": (CLEAN.replace("3,2\n", ",2\n"), "1 foreign id: ''"),
    "a missing column": (CLEAN.replace("id,y", "id,prediction"), "1 column missing: 'y'"),
    "a repeated column": ("id,y,y\n1,1,2\n2,1,2\n3,1,2\n4,1,2\n", "'y' is repeated"),
    "no header": (CLEAN.removeprefix("id,y\n"), "2 columns missing"),
    "an empty prediction": (CLEAN.replace("2.25", ""), "1 empty value: id '2'"),
    "a blank prediction": (CLEAN.replace("2.25", " "), "1 empty value: id '2'"),
    "NaN": (CLEAN.replace("2.25", "NaN").replace("1.5", "nan"), "2 NaN values: id '1'"),
    "infinity": (CLEAN.replace("2.25", "-inf"), "1 infinite value: id '2'"),
    "an overflow": (CLEAN.replace("2.25", "1e999"), "1 infinite value"),
    "a value whose square overflows": (CLEAN.replace("2.25", "1e200"), "outside the metric's domain"),
    "text": (CLEAN.replace("2.25", "2.25kg"), "1 non-numeric value: id '2' has '2.25kg'"),
    "true for a number": (CLEAN.replace("2.25", "True"), "1 non-numeric value"),
    "an escape code": (CLEAN.replace("2.25", "\x1b[2J"), "has '\\x1b[2J'"),
    "a long row": (CLEAN.replace("2.25", "2,25"), "1 ragged row: the header has 2 cells, but line 3 has 3"),
    "a long first row": (CLEAN.replace("1.5", "1,5"), "line 2 has 3"),
    "a short row": (CLEAN.replace("2,2.25", "2"), "line 3 has 1"),
    "a row that lacks only an ignored cell": ("id,y,x\n1,1,0\n2,2\n3,3,0\n4,4,0\n", "line 3 has 2"),
    "an unclosed quote": (CLEAN.replace("2.25", '"2.25'), "line 3 has a stray or unclosed quotation mark"),
    "a file cut inside a quoted number": ('id,y\n1,1\n2,2\n3,3\n4,"4.12', "unclosed quotation mark"),
    "thousands or decimals": ('id,y\n1,"1,500"\n2,2\n3,3\n4,4\n', "decimals or thousands"),
    "commas beside points": ("id;y\n1;1,5\n2;2.250\n3;3\n4;4\n", "decimals or thousands"),
    "no rows": ("id,y\n", "no rows"),
    "nothing": ("", "empty"),
    "a huge file": (CLEAN + "\n" * 2**21, "too large"),
    "far too many rows": ("id,y\n" + "1,1\n" * 20_000, "too large"),
    "a gzip bomb": (gzip.compress(CLEAN.encode() + b"\n" * 2**26, mtime=0), "too large"),
    "a Parquet bomb": (parquet(pl.select(id=pl.repeat(1, 10**7), y=0.0)), "too large"),
    "a cut gzip file": (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged"),
    "a cut Parquet file": (parquet(pl.read_csv(CLEAN.encode()))[:-20], "damaged"),
    "Parquet with lists": (parquet(pl.DataFrame({"id": [1], "y": [[1.0]]})), "not plain values"),
    "zlib": (zlib.compress(CLEAN.encode()), "compressed"),
    "a pickle": (pickle.dumps([1, 2]), "pickle"),
    "binary data": (bytes(range(256)), "binary"),
}


def test_a_clean_file_has_no_notes(judge):
    grade = judge(CLEAN)
    assert (grade.status, grade.score, grade.notes, grade.problems) == ("scored", SCORE, [], [])


@pytest.mark.parametrize("case", TOLERATED)
def test_tolerated(judge, case):
    content, note = TOLERATED[case]
    grade = judge(content)
    assert (grade.score, grade.problems) == (SCORE, [])
    assert note in " ".join(grade.notes)


@pytest.mark.parametrize("case", INVALID)
def test_invalid(judge, case):
    content, cause = INVALID[case]
    grade = judge(content)
    assert (grade.status, grade.score, grade.beats_trivial) == ("invalid", None, False)
    assert cause in " ".join(grade.problems)


def test_many_faults_are_counted_and_the_first_few_named(judge, tmp_path):
    table = csv_text({"id": range(100), "y": [0] * 100})
    grade = judge(table.replace(",0", ",x"), write_task(tmp_path / "t", answers=table, sample=table))
    assert len(grade.problems) == 1
    assert "100 non-numeric values: id '0' has 'x', id '1'" in grade.problems[0]
    assert grade.problems[0].endswith("id '4' has 'x' and 95 more.")


def test_what_is_no_plain_file(task, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert proctor.grade(task, tmp_path / "fifo").problems == ["It is a FIFO, not a plain file."]
    assert proctor.grade(task, tmp_path).status == "invalid"
    assert proctor.grade(task, tmp_path / "absent.csv").status == "missing"


@pytest.mark.parametrize(
    ("ids", "submitted", "status"),
    [
        (["7", "007"], ["007", "7"], "scored"),
        (["7", "007"], ["007", "7.0"], "invalid"),
        (["1.1", "1.10"], ["1.10", "1.1"], "scored"),
        (["007", "008"], ["8", "7"], "scored"),
        (["100000", "5"], ["5", "1e+05"], "scored"),
        (["9007199254740993", "9007199254740992"], ["9007199254740992.0", "9007199254740993.0"], "scored"),
        (["9007199254740993", "5"], ["5", "9.007199254740992e15"], "invalid"),
        (["NA", "null"], ["null", "NA"], "scored"),
        (["a", "A"], ["A", " a"], "scored"),
        (["a", "b"], ["B", "A"], "invalid"),
        (["2024-01-01", "2024-01-02"], ["2024-01-02T00:00:00", "2024-01-01 00:00:00.000"], "scored"),
        (["2024-01-01", "2024-01-02"], ["2024/01/02", "2024-01-01T00:00:00Z"], "scored"),
        (["2024-01-01", "2024-01-02"], ["2024-01-02", "2024-01-01 00:00:01"], "invalid"),
    ],
)
def test_an_id_is_respelled_only_when_no_other_could_be_meant(judge, tmp_path, ids, submitted, status):
    table = csv_text({"id": ids, "y": [1, 2]})
    grade = judge(csv_text({"id": submitted, "y": [2, 1]}), write_task(tmp_path / "t", answers=table, sample=table))
    assert (grade.status, grade.score) == (status, 0 if status == "scored" else None)


@pytest.mark.parametrize(
    ("truth", "predicted", "expected"),
    [
        (["True", "False", "True"], ["true", "0", "1.0"], 1),
        ([1, 0, 1], ["TRUE", "False", "0"], 2 / 3),
        ([1, 2, 3], ["1.0", "02", "9"], 2 / 3),
        (["cat", "dog", "NA"], [" cat", "bird", "NA"], 2 / 3),
        (["cat", "dog", "café"], ["Cat", ' "dog"', "cafe\u0301"], 1),
        (["a", "A", "b"], ["A", "A", "B"], 2 / 3),
        ([0.5, 1.5, 2], ['"0,5"', '"1,50"', "2"], 1),
        ([0.5, 1.5, 2], ["0.5", "1.5", "oops"], "(a number)"),
        (["True", "False", "True"], ["True", "False", "maybe"], "true or false"),
        ([1, 2, 3], ["1", "2", "three"], "a whole number"),
        ([1, 0, 1], ["0.9", "0.2", "1"], "2 values not a valid label"),
        (["cat", "dog", "cat"], ["0", "1", "0"], "a name, not a number"),
        (["cat", "dog", "cat"], ["cat", "NaN", "cat"], "id '1' has 'NaN'"),
        (["cat", "dog", "cat"], ["cat", "", "cat"], "1 empty value"),
    ],
)
def test_labels(judge, tmp_path, truth, predicted, expected):
    table = csv_text({"id": range(3), "y": truth})
    task = write_task(tmp_path / "t", metric="accuracy", answers=table, sample=table)
    grade = judge(csv_text({"id": range(3), "y": predicted}), task)
    assert expected in grade.problems[0] if isinstance(expected, str) else grade.score == expected


@pytest.mark.parametrize(
    ("metric", "value", "settings", "cause"),
    [
        ("rmsle", "-0.5", {}, "outside the metric's domain (0 to"),
        ("log_loss", "1.01", {}, "outside the metric's domain (0 to 1)"),
        ("accuracy", "2", {"submission": "labels = [0, 1]"}, "one of '0', '1'"),
    ],
)
def test_values_outside_the_domain(judge, tmp_path, metric, value, settings, cause):
    table = "id,y\n1,0\n2,1\n"
    task = write_task(tmp_path / "t", metric=metric, answers=table, sample=table, **settings)
    assert cause in judge(f"id,y\n1,0\n2,{value}\n", task).problems[0]


def test_what_could_surprise_is_noted(judge, tmp_path):
    files = {"public/train.csv": "id,y\n8,cat\n9,dog\n"}
    task = write_task(tmp_path / "t", metric="accuracy", answers="id,y\n1,cat\n", sample="id,y\n1,0\n", files=files)
    assert judge("id,y\n1,cat.\n", task).notes == ["Counted as wrong 1 label that no answer has: 'cat.'."]


def test_class_probabilities_must_sum_to_one_but_for_rounding(judge, tmp_path):
    table = "id,a,b,c\n1,1,0,0\n"
    task = write_task(tmp_path / "t", metric="log_loss", targets=list("abc"), answers=table, sample=table)
    assert "do not sum to 1: id '1' sums to 3" in judge("id,a,b,c\n1,1,1,1\n", task).problems[0]
    assert judge("id,c,b,a\n1,0.33,0.33,0.33\n", task).score == pytest.approx(1.0986123)  # ln 3


def test_ids_whose_hashes_tie_are_paired_rightly(judge, tmp_path, monkeypatch):
    """In a large table a few ids share the bits of the hash that are sorted on. Here most do."""
    real_hash = pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda ids: real_hash(ids) // 2**61 * 2**61)
    monkeypatch.setattr("proctor.grading.alignment._pair_by_join", None)
    table = csv_text({"id": range(500), "y": range(500)})
    shuffled = pl.read_csv(table.encode()).sample(fraction=1, shuffle=True, seed=0).write_csv()
    assert judge(shuffled, write_task(tmp_path / "t", answers=table, sample=table)).score == 0


ids = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6).filter(lambda id: id != "```")


@given(
    values=st.dictionaries(ids, st.floats(-1e9, 1e9), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    index=st.booleans(),
    seed=st.integers(0, 99),
)
def test_whatever_pandas_writes_gets_the_exact_score(
    judge, tmp_path, values, separator, line_end, encoding, index, seed
):
    frame = pd.DataFrame({"id": list(values), "y": list(values.values())})
    table = frame.to_csv(index=False)
    text = frame.sample(frac=1, random_state=seed).to_csv(
        sep=separator, lineterminator=line_end, index=index, decimal="," if separator == ";" else "."
    )
    assert judge(text.encode(encoding), write_task(tmp_path / "t", answers=table, sample=table)).score == 0


@given(at=st.integers(0, len(CLEAN)), cut=st.integers(0, 3), insert=st.text(',;"\n\r\t .-e019x\xa0é', max_size=4))
def test_a_damaged_file_is_invalid_or_scored_as_python_reads_it(judge, at, cut, insert):
    text = CLEAN[:at] + insert + CLEAN[at + cut :]
    grade = judge(text)
    if grade.status != "scored":
        assert (grade.status, bool(grade.problems)) == ("invalid", True)
        return
    rows = [line.replace('"', "").split(",") for line in text.splitlines() if line.strip(', "\t\xa0')][-4:]
    rows = [[re.sub(r"^(.+)-$", r"-\1", cell.strip()) for cell in row] for row in rows]  # accountants write 4.1-
    assert grade.score == pytest.approx(sum(abs(float(row[1]) - float(row[0])) for row in rows) / 4)


@given(content=st.binary(max_size=60), start=st.sampled_from([b"", b"id,y\n", b"\xff\xfe", b"\x1f\x8b"]))
def test_any_bytes_get_a_verdict(judge, content, start):
    assert judge(start + content).status == "invalid"
