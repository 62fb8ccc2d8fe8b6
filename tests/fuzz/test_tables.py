"""Whatever a submitted table holds, it is invalid, or has the score that a plain reading of it gives."""

import codecs
import csv
import gzip
import io
import math
import re
import unicodedata
from decimal import Decimal
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import currently_in_test_context, note
from hypothesis import strategies as st

import proctor
from proctor.tables.cells import numbers
from proctor.tables.errors import TableError
from proctor.tables.reader import read_table
from support.fuzzing import damaged, fuzz
from support.tasks import csv_text, write_task
from support.workbooks import workbook, zipped

IDS = [1, 2, 3, 40, 500]
ANSWERS = [1, 0, 1, 1, 0]
PIECES = [
    *(bytes([each]) for each in b',,;;\t|"""\n\n\r  ..-+e019x_#\'\\\0\x0b\x0c\x1a\x1c\x85\xa0'),
    *(each.encode() for each in ["\r\n", '""', '","', '"\n"', "nan", "inf", "e999", "true", "```", "id,y\n", "0x1"]),
    *(each.encode() for each in "\ufeff\xa0\u2028\u2212\u0663\uff11"),
]
VALUES = st.lists(st.floats(0, 1) | st.sampled_from([0, 1, 0.125]), min_size=5, max_size=5)


def written(chance, values):
    """As some program might write the table."""
    separator, rows = chance.choice(",,,;\t|"), [[str(id_), str(y)] for id_, y in zip(IDS, values, strict=True)]
    if separator == ";" and chance.random() < 0.5:
        rows = [[id_, y.replace(".", ",")] for id_, y in rows]
    rows = [["id", "y"], *chance.sample(rows, len(rows))]
    if chance.random() < 0.4:
        rows = [
            [*row, chance.choice(["note", "7", "", 'a "b"', "a,b", "a\nb"]) if at else "x"]
            for at, row in enumerate(rows)
        ]
    order, text = chance.sample(range(len(rows[0])), len(rows[0])), io.StringIO()
    quoting, end = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), chance.choice(["\n", "\n", "\r\n", "\r"])
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([row[at] for at in order] for row in rows)
    return (chance.choice(["", "", "", "My results\r\n"]) + text.getvalue()).replace("\r\n", end).encode()


def read_plainly(data):
    """The prediction for each id, by the standard library alone. Raises if there is not exactly one."""
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        lines = io.StringIO(data.decode(), newline="").readlines()
    except UnicodeDecodeError:
        lines = io.StringIO(data.decode("cp1252", errors="replace"), newline="").readlines()
    readers = (
        csv.reader([re.sub('^("?) *#', r"\1", line), *lines[at + 1 :]], delimiter=separator, skipinitialspace=True)
        for at, line in enumerate(lines)
        for separator in [*sorted(",\t;|", key=line.count, reverse=True), " "]
    )
    headers = ((next(rows, []), rows) for rows in readers)  # a quoted name may hold a line break
    header, rows = next(each for each in headers if {"id", "y"} <= {name.strip().lower() for name in each[0]})
    names = [
        name.strip() if name.strip() in ("id", "y") or {"id", "y"} <= set(header) else name.strip().lower()
        for name in header
    ]
    rows = [row for row in rows if "".join(row).strip() not in ("", "```", "\x1a") and not is_comment(row)]
    width = max(at for at, name in enumerate(names, 1) if name)
    assert all(len(row) >= width and not "".join(row[len(names) :]).strip() for row in rows)
    rows = [dict(zip(names, row, strict=False)) for row in rows]
    found = sorted((number(row["id"]), number(row["y"])) for row in rows)
    assert [id_ for id_, _ in found] == IDS
    return [float(y) for _, y in found]


def is_comment(row):
    return len(row) == 1 and row[0].startswith("#")


def number(cell):
    cell = unicodedata.normalize("NFKC", cell).strip().lower()
    assert "_" not in cell
    cell = re.sub(r"^\u2212", "-", re.sub(r"^(.*)-$", r"-\1", cell))
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}([ ']\d{3})+([.,]\d*)?(e.*)?", cell):
        cell = re.sub("[ ']", "", cell)
    return Decimal({"true": "1", "false": "0"}.get(cell, cell).replace(",", "."))


def log_loss(y, p):
    return -math.log(min(max(p if y else 1 - p, 2**-52), 1 - 2**-52))


LOSSES = {"mae": lambda y, p: abs(y - p), "accuracy": lambda y, p: y == p, "log_loss": log_loss}


@pytest.fixture
def grade(tmp_path):
    answers = csv_text({"id": IDS, "y": ANSWERS})
    tasks = {
        metric: proctor.load_task(write_task(tmp_path / f"t{at}", metric=metric, answers=answers, sample=answers))
        for at, metric in enumerate(LOSSES)
    }

    def grade(data, metric="mae"):
        if currently_in_test_context():
            note(f"{metric}: {data!r}")
        (tmp_path / "table").write_bytes(data)
        found = proctor.grade(tasks[metric], tmp_path / "table")
        assert (found.status, bool(found.problems)) in [("scored", False), ("invalid", True)]
        assert found.score is None or math.isfinite(found.score)
        found.model_dump_json()
        return found

    return grade


def score_of(values, metric):
    return pytest.approx(sum(map(LOSSES[metric], ANSWERS, values)) / len(IDS), rel=1e-6, abs=1e-12)


def test_a_damaged_table_is_invalid_or_scored_as_it_reads(grade):
    def damaged_tables(values, chance):
        metric = chance.choice(["mae", "mae", *LOSSES])
        values = list(map(round, values)) if metric == "accuracy" else values
        data = written(chance, values)
        if chance.random() < 0.1:
            assert grade(data, metric).score == score_of(values, metric)
        data = damaged(chance, data, PIECES)
        if (found := grade(data, metric)).status == "scored":
            assert found.score == score_of(read_plainly(data), metric)

    fuzz(damaged_tables, VALUES, each=10, share=0.5)


def test_the_quick_reader_agrees_with_the_slow_one(tmp_path):
    def read(numeric):
        try:
            table = read_table(tmp_path / "table", ["id", "y"], numeric=numeric)
            return table.frame["id"].str.strip_chars().fill_null("").to_list(), repr(numbers(table, "y").to_list())
        except TableError:
            return None

    def tables_read_twice(values, chance):
        note(data := damaged(chance, written(chance, values), PIECES))
        (tmp_path / "table").write_bytes(data)
        with patch("proctor.tables.delimited._read_quickly", lambda *_: None):
            slowly = read([])
        assert read(chance.choice([[], ["y"]])) == slowly

    fuzz(tables_read_twice, VALUES, each=30, share=0.35)


def test_a_damaged_packing_gets_a_verdict(grade):
    def damaged_packings(values, chance):
        data = written(chance, values)
        if chance.random() < 0.01:  # rarely, since each takes a process
            (frame := pl.DataFrame({"id": IDS, "y": values}, strict=False)).write_parquet(file := io.BytesIO())
            forms = [file.getvalue(), frame.write_ndjson().encode(), workbook(Sheet=[frame.columns, *frame.rows()])]
            grade(damaged(chance, chance.choice(forms), PIECES))
        elif chance.random() < 0.9:
            grade(damaged(chance, data.decode().encode(chance.choice(["utf-16", "utf-16-be", "utf-32"])), PIECES))
        else:
            packed = chance.choice([gzip.compress(data, mtime=0), zipped({"a.csv": data})])
            if (found := grade(damaged(chance, packed, PIECES))).status == "scored":
                assert found.score == score_of(values, "mae")  # both have a checksum

    fuzz(damaged_packings, VALUES, each=10, share=0.15)


@pytest.mark.parametrize("end", ['"500","a\nb","0.,', '"500","a\nb","0.12', '500,"a\nb","0.5"5'])
def test_a_stray_quotation_mark_after_a_cell_of_two_lines_is_seen(grade, end):
    found = grade(f"id,x,y\n1,a,1\n2,a,0\n3,a,1\n40,a,1\n{end}".encode())
    assert found.problems == ["The row at line 6 has a stray or unclosed quotation mark."]


def test_a_separator_at_the_very_end_hides_no_cell(grade):
    assert "line 6 has 4" in grade(b"id,y\n1,1\n2,0\n3,1\n40,1\n500,0,5,").problems[0]


def test_a_blank_row_is_skipped_though_its_cells_are_quoted(grade):
    assert grade(b'id,y\n1,1\n2,0\n"",""\n3,1\n40,1\n500,0\n').notes == ["Skipped 1 blank line."]
