"""Reading a user's file: the right values, or a question."""

import csv
import gzip
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proctor.authoring.new_task.creator import create_task
from proctor.authoring.new_task.request import NewTaskRequest
from proctor.tables.errors import TableError
from proctor.tables.saved.options import AmbiguityError, ReadOptions
from proctor.tables.saved.reader import read_saved
from support.workbooks import workbook, zipped

CLEAN = "city,price,count\nZürich,1.5,3\nBern,20.25,4\nGenève,3.75,9\nBasel,4.5,2\n"
ROWS = [("Zürich", "1.5", "3"), ("Bern", "20.25", "4"), ("Genève", "3.75", "9"), ("Basel", "4.5", "2")]
HEADER, BODY = CLEAN.split("\n", 1)


def read(content, **flags):
    Path("table").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_saved(Path("table"), ReadOptions(**flags))


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def column(cells, separator=",", name="x", **flags):
    rows = [["key", name], *([f"k{at}", cell] for at, cell in enumerate(cells))]
    return read(as_csv(rows, delimiter=separator), header_row=1, **flags).frame[name].to_list()


def flags_offered(call):
    with pytest.raises(AmbiguityError) as caught:
        call()
    return [choice.flag for choice in caught.value.choices]


SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "Excel's hint": "sep=|\n" + CLEAN.replace(",", "|"),
    "title": 'Sales, by "city\n\n' + CLEAN,
    "notes above": "Exported,today\nBy,shop 4\n\n" + CLEAN,
    "units": f"{HEADER}\n,(CHF),(pieces)\n{BODY}",
    "blank lines": CLEAN.replace("\nBern", "\n\n,,\n  \nBern") + "\n\n",
    "totals": CLEAN + "Total,30,18\n",
    "totals without a word": CLEAN + ",30,18\n",
    "totals first": f"{HEADER}\nTotal,30,18\n{BODY}",
    "totals first without a word": f"{HEADER}\n,30,18\n{BODY}",
    "subtotals below": CLEAN.replace("Genève", "German Total,21.75,7\nGenève")
    + "Rest Total,8.25,11\nGrand Total,30,18",
    "subtotals above": CLEAN.replace("Zürich", "Total A,21.75,7\nZürich").replace("Genève", "Total B,8.25,11\nGenève"),
    "subtotals without a word": CLEAN.replace("Genève", ",21.75,7\nGenève") + ",8.25,11\n",
    "zip": zipped({"sales/": "", "sales/a.csv": CLEAN}),
    "JSON Lines": "\n".join(json.dumps({"city": a, "price": float(b), "count": int(c)}) for a, b, c in ROWS),
    "footnote": CLEAN + "\nSource: the shop\n",
    "repeated header": CLEAN.replace("Bern", f"{HEADER}\nBern"),
    "padding": CLEAN.replace(",", " , "),
    "trailing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "workbook": workbook(Data=[["Sales"], [], HEADER.split(","), *([a, float(b), int(c)] for a, b, c in ROWS)]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_alike_however_it_was_saved(form):
    table = read(SAVED[form])
    assert (table.frame.columns, table.frame.rows()) == (HEADER.split(","), ROWS)
    assert table.kinds == {"city": "text", "price": "number", "count": "number"}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,000,000"], ["1234.5", "12", "1000000"]),
        (["1.234,5", "12", "1.000"], ["1234.5", "12", "1000"]),
        (["1\u00a0234,5", "7"], ["1234.5", "7"]),
        (["1'234.50", "7"], ["1234.50", "7"]),
        (["12,34,567.5", "7"], ["1234567.5", "7"]),
        (["$1,200.00", "($35.10)", "-$4", "\u22125"], ["1200.00", "-35.10", "-4", "-5"]),
        (["12,5 €", "3 €"], ["12.5", "3"]),
        (["12.5%", "3 %"], ["12.5", "3"]),
        (["1.234", "2.500"], ["1.234", "2.500"]),
        (["1", "NA", "n/a", "-", "#DIV/0!", "NaN", "2"], ["1", None, None, None, None, None, "2"]),
        (["007", "010", "NA"], ["007", "010", None]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["DE", "NA", "FR", "N/A"], ["DE", "NA", "FR", None]),
        (["mild", "None", "NA", "-"], ["mild", "None", None, "-"]),
        (["1.2.10", "3.4.11"], ["1.2.10", "3.4.11"]),
        (["31/01/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"]),
        (["1/31/24", "1/2/24"], ["2024-01-31", "2024-01-02"]),
        (["5 Mar 2024", "March 6th, 2024", "07-Mar-24"], ["2024-03-05", "2024-03-06", "2024-03-07"]),
        (["Nov-19", "Dec-19", "Jan-20"], ["2019-11-01", "2019-12-01", "2020-01-01"]),
        (["janv.-19", "févr.-19", "juil.-19", "déc.-19"], ["2019-01-01", "2019-02-01", "2019-07-01", "2019-12-01"]),
        (["gen-19", "giu-19", "out/19", "mrt-20"], ["2019-01-01", "2019-06-01", "2019-10-01", "2020-03-01"]),
        (["99-Dec", "00-Jan"], ["1999-12-01", "2000-01-01"]),
        (["Jan '19", "2019 Feb", "3/2019", "2019年4月"], ["2019-01-01", "2019-02-01", "2019-03-01", "2019-04-01"]),
        (["Q4-19", "1Q20"], ["2019-10-01", "2020-01-01"]),
        (["Jan-19", "Jan-20", "Jan-21", "Feb-01"], ["Jan-19", "Jan-20", "Jan-21", "Feb-01"]),
        (["2024 Q2", "2024-07"], ["2024-04-01", "2024-07-01"]),
        (["1/13/2024 12:05 AM", "1/13/2024 1:05 PM"], ["2024-01-13 00:05:00", "2024-01-13 13:05:00"]),
        (["2024-01-01T00:30:00+02:00", "2024-01-01T01:00:00Z"], ["2023-12-31 22:30:00", "2024-01-01 01:00:00"]),
    ],
)
def test_cells_get_their_plain_spelling(cells, expected):
    assert column(cells) == expected


def test_numbers_are_dates_where_the_name_or_a_flag_says_so():
    assert column(["45322", "45323.5"], name="Order Date") == ["2024-01-31 00:00:00", "2024-02-01 12:00:00"]
    assert column(["20240131", "20240201"], date=("x",)) == ["2024-01-31", "2024-02-01"]
    assert column(["45322", "45323"], name="Day") == ["2024-01-31", "2024-02-01"]
    months = [date(2023, month, 1) for month in range(1, 13)]
    assert column([(each - date(1899, 12, 30)).days for each in months]) == list(map(str, months))
    assert column(["45322", "45323"], name="updates") == ["45322", "45323"]


@pytest.mark.parametrize(
    ("cells", "separator", "asked", "flags", "expected"),
    [
        (["1,234", "5"], ",", "--decimal point", {"decimal": "point"}, ["1234", "5"]),
        (["1.234", "5"], ";", "--decimal comma", {"decimal": "comma"}, ["1234", "5"]),
        (["01/02/2024"] * 2, ",", "--date-order day-first", {"date_order": "day-first"}, ["2024-02-01"] * 2),
        (["$5", "€6"], ",", "--text x", {"text": ("x",)}, ["$5", "€6"]),
        (["5%", "0.06"], ",", "--text x", {"text": ("x",)}, ["5%", "0.06"]),
        (["1.5", "2,5"], ",", "--text x", {"text": ("x",)}, ["1.5", "2,5"]),
        (["1"] * 20 + ["about 3"], ",", "--number x", {"number": ("x",)}, ["1"] * 20 + [None]),
        (["2024-01-31"] * 20 + ["2024-02-30"], ",", "--date x", {"date": ("x",)}, ["2024-01-31"] * 20 + [None]),
        (["13/01/2024", "01/13/2024"], ",", "--text x", {"text": ("x",)}, ["13/01/2024", "01/13/2024"]),
    ],
)
def test_an_ambiguous_column_is_asked_about_and_a_flag_settles_it(cells, separator, asked, flags, expected):
    assert asked in flags_offered(lambda: column(cells, separator))
    assert column(cells, separator, **flags) == expected


def test_one_column_settles_another():
    table = read("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n2.000;1,25;03/04/2024;14/02/2024\n")
    assert table.frame.row(0) == ("1234", "0.5", "2024-02-01", "2024-02-13")


def test_an_unclear_header_encoding_or_last_row_is_asked_about():
    assert flags_offered(lambda: read(BODY)) == ["--header-row 1", "--header-row 0"]
    assert read(BODY, header_row=0).frame.rows() == ROWS
    russian = "город,n\nМосква,1\n".encode("cp1251")  # noqa: RUF001
    assert "--encoding cp1251" in flags_offered(lambda: read(russian))
    assert read(russian, encoding="cp1251").frame["город"][0] == "Москва"
    assert flags_offered(lambda: read(CLEAN + "Total,7.5,1\n")) == ["--last-row drop", "--last-row keep"]
    assert read(CLEAN + "Total,7.5,1\n", last_row="keep").frame.height == 5
    assert read(CLEAN + "Total,7.5,1\n", last_row="drop").frame.rows() == ROWS


def test_a_named_column_settles_the_encoding():
    russian = "город,n\nМосква,1\n".encode("cp1251")  # noqa: RUF001
    assert read(russian, text=("город",)).frame["город"][0] == "Москва"
    assert read("ilość,n\nŁódź,1\n".encode("cp1250"), text=("ilość",)).frame["ilość"][0] == "Łódź"


def test_totals_are_found_by_the_label_that_they_share_with_their_parts():
    sales = {(shop, year): 100 + 7 * shop + year % 9 for shop in range(4) for year in (2020, 2021, 2022)}
    rows = [(str(year), f"shop {shop}", str(sold)) for (shop, year), sold in sales.items()]
    totals = [(year, "Total", sum(sales[shop, year] for shop in range(4))) for year in (2020, 2021, 2022)]
    assert read(as_csv([("year", "shop", "sold"), *totals, *rows])).frame.rows() == rows


SALES = [(region, f"shop {at}", str(100 + at * 7 % 31)) for at, region in enumerate(sorted("NSEW" * 5))]
SOLD = sum(int(sold) for _, _, sold in SALES)


@pytest.mark.parametrize(
    "rows",
    [
        [*SALES, ("All", "", SOLD)],
        [*SALES, ("All", "", SOLD / 20)],
        [("All regions", "All", SOLD), *SALES],
        [("Schweiz", "überall", SOLD), *SALES],
        [row for at in range(0, 20, 5) for row in [*SALES[at : at + 5], (f"{SALES[at][0]} Average", "", 115.2)]]
        + [("Grand Average", "", SOLD / 20)],
    ],
    ids=["margin of sums", "margin of means", "first row", "any name", "averages"],
)
def test_summaries_under_other_names_are_left_out(rows):
    assert read(as_csv([("region", "shop", "sold"), *rows])).frame.rows() == SALES


@pytest.mark.parametrize("at", [5, 17])
@pytest.mark.parametrize("name", ["Average", "All", "shop 4 Total"])
def test_one_full_row_amid_the_others_is_data_whatever_its_name(at, name):
    rows = [*SALES[:at], ("N", name, "120"), *SALES[at:]]
    assert read(as_csv([("region", "shop", "sold"), *rows])).frame.rows() == rows


def test_an_end_row_that_adds_up_a_few_others_by_chance_stays():
    rows = [(f"day {at}", str(count)) for at, count in enumerate([0] * 20 + [1, 1, 1, 3])]
    assert read(as_csv([("day", "faults"), *rows])).frame.rows() == rows


def test_a_number_is_not_cut_at_a_comma_under_a_header_that_ends_in_one():
    with pytest.raises(TableError, match="Line 3 has '718'"):
        read("city,price,\nBern,950,\nBasel,3,718\nChur,12,\n")


def test_a_value_that_only_sounds_like_a_total_stays():
    rows = [(["Total", "Subtotal", f"Total Care {at}"][at % 3], str(at * 7 % 11), "1") for at in range(60)]
    assert read(as_csv([("kind", "days", "n"), *rows])).frame.rows() == rows


def test_a_total_that_adds_nothing_up_is_asked_about_wherever_it_stands():
    content = f"{HEADER}\nTotal,7.5,1\n{BODY}"
    assert flags_offered(lambda: read(content)) == ["--totals drop", "--totals keep"]
    assert read(content, totals="drop").frame.rows() == ROWS
    assert read(content, totals="keep").frame.height == 5


def test_a_separator_too_many_is_not_dropped_where_it_could_have_shifted_cells():
    with pytest.raises(TableError, match="line 3 has 4"):
        read("city,price,note\nBern,1.5,\nBasel,2,5,\nChur,3.5,new\n")


def test_every_column_gets_a_name_of_its_own():
    assert read(",a,a,,*\n0,1,2,3,4\n1,5,6,7,8\n").frame.columns == ["column_1", "a_1", "a_2", "column_4", "column_5"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (CLEAN.replace("20.25,4", "20.25"), "line 3 has 2"),
        (CLEAN.replace("20.25", "20,25"), "line 3 has 4"),
        (CLEAN.replace("Bern", '"Bern'), "line 3 has a stray or unclosed"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"PAR1 and no more", "damaged"),
        ('[{"a": 1, "b": [2]}]', "not plain values"),
        ("<html><table>", "HTML"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(TableError, match=cause):
        read(content)


def test_a_stray_quotation_mark_joins_no_rows():
    assert read('part,n\n5" nail,1\n6" nail,2\n').frame.rows() == [('5" nail', "1"), ('6" nail', "2")]


def test_a_workbook_keeps_its_types_and_asks_which_sheet():
    rows = [["day", "small", "exact", "code"], [date(2024, 1, 31), 1.25e-12, 1.234, "007"]]
    book = workbook(Notes=[["Read me"]], First=rows + rows[1:], Second=[["a", "b"], [1, 2]])
    assert flags_offered(lambda: read(book)) == ["--sheet First", "--sheet Second"]
    assert read(book, sheet="first", decimal="comma").frame.row(0) == ("2024-01-31", "1.25e-12", "1.234", "007")


def test_parquet_keeps_its_types():
    content = io.BytesIO()
    times = [datetime(2024, 1, 31, 12, tzinfo=UTC)] * 2
    columns = {"x": [1.234, float("nan")], "at": times, "flag": [True, False], "code": ["01", "02"], "l": [[1], [2]]}
    pl.DataFrame(columns).write_parquet(content)
    table = read(content.getvalue(), decimal="comma")
    assert table.frame.rows() == [
        ("1.234", "2024-01-31 12:00:00", "true", "01"),
        (None, "2024-01-31 12:00:00", "false", "02"),
    ]


@given(
    st.lists(st.decimals(-(10**7), 10**7, places=3) | st.integers(-9999, 9999).map(Decimal), min_size=1, max_size=6),
    st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u202f"), (".", "'")]),
)
def test_a_number_is_read_rightly_or_asked_about(numbers, marks):
    cells = [f"{number:,f}".translate(str.maketrans(dict(zip(".,", marks, strict=True)))) for number in numbers]
    try:
        found = column(cells, ";")
    except AmbiguityError:
        found = column(cells, ";", decimal="point" if marks[0] == "." else "comma")
    assert list(map(Decimal, found)) == numbers


@settings(max_examples=30)
@given(
    st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%Y/%m/%d", "%d %b %Y", "%a, %B %d, %Y"]),
)
def test_a_date_is_read_rightly_or_asked_about(days, form):
    cells = [day.strftime(form) for day in days]
    try:
        found = column(cells)
    except AmbiguityError:
        found = column(cells, date_order="day-first" if form.startswith("%d") else "month-first")
    assert found == [day.isoformat() for day in days]


@given(
    st.lists(st.text('ab,;"\n é', max_size=6).map("x{}x".format) | st.just(""), min_size=2, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_that_the_csv_module_writes_comes_back(texts, separator, quoting):
    rows = [("n", "m", "text"), *((str(at), "1", text) for at, text in enumerate(texts))]
    table = read(as_csv(rows, delimiter=separator, quoting=quoting))
    assert table.frame["text"].to_list() == [text or None for text in texts]


@pytest.mark.parametrize(
    ("words", "is_noted"), [("sty lut mar kwi maj cze", True), ("янв. февр. март апр.", True), ("A B C D", False)]
)
def test_months_in_an_unknown_language_are_not_split_at_random_in_silence(words, is_noted):
    months = [f"{word}-{year}" for year in range(10, 20) for word in words.split()]
    Path("sales.csv").write_text(as_csv([("when", "y"), *((month, at * 7 % 31) for at, month in enumerate(months))]))
    notes = create_task(NewTaskRequest(file=Path("sales.csv"))).notes
    assert any("'when' may hold dates" in note for note in notes) == is_noted
