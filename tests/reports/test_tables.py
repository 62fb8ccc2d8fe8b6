import csv
import io
import re
import shutil
import subprocess
from dataclasses import replace
from importlib.util import find_spec

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy import stats

from proctor.core.errors import ProctorError
from proctor.core.text import one_line
from proctor.reports.summary import summarise
from proctor.reports.tables.export_tables import Section, Table, tables_of
from proctor.reports.tables.formats import latex_text, to_csv, to_latex, to_markdown
from proctor.reports.tables.frames import FRAMES, frame_of
from proctor.reports.tables.model import Column, Count, IntervalCell, Mean, Number, Row, Text
from proctor.reports.tables.recipes import RECIPES
from support.exported import HOSTILE, planned, research_task, run_of, study
from support.paths import ROOT

TASKS = [
    planned("a", category="Image", skills=["tuning"]),
    planned("b", category="Text", complexity="high", domain="health"),
    planned("c", board=False, problem_type="forecasting", skills=["tuning"]),
]
# By seed, the medals of `a` and `b` are gold and bronze, silver and none, none and none.
SCORES = [[5, 15, 45], [35, "invalid", "missing"], [50, 150, 50]]

PIECES = [*"\\`*_[]()<>!|&~$#{}^%-+=@.:/;,\"' \n\r\t\x00\x1b\x85\u202e\uff1d", "a", "1", "é", "12. ", "&amp;", "<b>"]
PIECES += ["www.", "http://", "example.com", "mailto:", "1.2.3.4", "localhost", "\\input", "^^5c", "---", "    "]
TEXT = st.lists(st.sampled_from(PIECES), max_size=9).map("".join) | st.text(max_size=20)


@pytest.fixture(scope="module")
def worked():
    runs = [run_of("agent", TASKS, SCORES)]
    return runs, summarise(runs)


@pytest.fixture(scope="module")
def hostile():
    return study(["plain", HOSTILE, "reference"], tasks=14, text=HOSTILE)


def rows_of(report, name):
    (section,) = tables_of(report)[name].sections
    worded = section.worded()
    return [dict(zip(worded.headings, row, strict=True)) for row in worded.rows]


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        (Mean(0.169, 0.011, "share"), "16.9% ± 1.1"),
        (Mean(0.169, None, "share"), "16.9%"),
        (Mean(0.5, 0.0, "ratio"), "0.500 ± 0.000"),
        (Mean(-1234.5678, 0.01234), "-1234.6 ± 0.012"),
        (Mean(None), "-"),
        (IntervalCell(0.1, 0.25, "share"), "10.0% to 25.0%"),
        (Number(-1e-9, "ratio"), "0.000"),
        (Number(1e300, "ratio"), "1e+300"),
        (Number(1234.5, "dollars"), "$1,234.50"),
        (Number(0.00123, "dollars"), "$0.0012"),
        (Number(3660, "seconds"), "1h1m"),
        (Count(1200, 3000), "1,200/3,000"),
        (Text("a" * 200 + "z"), "a" * 49 + "…" + "a" * 49 + "z"),
    ],
)
def test_wording(cell, words):
    assert str(cell) == words


def test_mle_benchs_tables_worked_by_hand(worked):
    _, report = worked
    assert rows_of(report, "medals") == [
        {
            "Agent": "agent",
            "Seeds": "3",
            "Tasks": "3",
            "Made a submission": "88.9% ± 11.1",
            "Valid": "77.8% ± 11.1",
            "Above median (n=2)": "66.7% ± 16.7",
            "Bronze (n=2)": "16.7% ± 16.7",
            "Silver (n=2)": "16.7% ± 16.7",
            "Gold (n=2)": "16.7% ± 16.7",
            "Any medal (n=2)": "50.0% ± 28.9",
        }
    ]
    (by_complexity,), (passes,) = rows_of(report, "medals_by_complexity"), rows_of(report, "pass_at_k")
    assert [by_complexity[each] for each in ("Low (n=1)", "High (n=1)", "All (n=2)")] == [
        "66.7% ± 33.3",
        "33.3% ± 33.3",
        "50.0% ± 28.9",
    ]
    assert [passes[each] for each in ("Tasks", "pass@1", "pass@2", "pass@3")] == ["2", "50.0%", "83.3%", "100.0%"]
    by_category = {row["Category"]: row["Any medal"] for row in rows_of(report, "medals_by_category")}
    assert by_category == {"Image": "66.7% ± 33.3", "Text": "33.3% ± 33.3"}
    assert "Leaderboards: 2 competition." in tables_of(report)["pass_at_k"].sections[0].notes[0]


def test_timeseriesgyms_tables_worked_by_hand(worked):
    _, report = worked
    (tuning,) = rows_of(report, "validity_by_skill")
    assert (tuning["Tasks"], tuning["Valid"], tuning["Beats trivial"]) == ("2", "100.0% ± 0.0", "83.3% ± 16.7")
    assert "Reasonable" not in tuning
    assert {row["Domain"]: row["Valid"] for row in rows_of(report, "validity_by_domain")} == {
        "energy": "100.0% ± 0.0",
        "health": "33.3% ± 33.3",
    }


def test_resources_are_the_conditions_that_differ():
    def run(time, score):
        return run_of("agent", [planned("a", limits={"time": time})], [[{"score": score, "reasonable": score == 5}]])

    runs = [run("4h", "missing"), run("12h", 5)]
    report = summarise(runs)
    rows = rows_of(report, "validity_by_resources")
    assert [(row["Time"], row["Reasonable"]) for row in rows] == [("12h", "100.0%"), ("4h", "0.0%")]
    assert "Memory" not in rows[0]
    assert set(frame_of("validity_by_resources", runs, report)["condition_time"]) == {"4h", "12h"}


def test_researchgyms_tables_worked_by_hand():
    # The withheld method scores 80 and the baseline 40, and one of the two sub-tasks always fails.
    report = summarise([run_of("agent", [research_task("p"), research_task("q")], [[60, 20], [80, "missing"]])])
    (row,) = rows_of(report, "research")
    assert list(row.values())[3:] == ["0.500 ± 0.375", "0.875", "37.5% ± 12.5", "50.0% ± 50.0", "0.188 ± 0.187"]
    assert list(rows_of(report, "research_by_task")[0].values())[2:] == [
        "0.125 ± 0.125",
        "0.500 ± 0.250",
        "0.750",
        "50.0% ± 0.0",
        "1/2",
    ]
    subtasks = [(r["Task"], r["Sub-task"], r["Completed"], r["Score"]) for r in rows_of(report, "research_by_subtask")]
    assert subtasks[:3] == [("p", "main", "2/2", "40 ± 20"), ("p", "side", "0/2", "-"), ("q", "main", "1/2", "80")]


def test_failures_cost_and_the_best_submission():
    better = [{"path": "", "sha256": "", "seconds": 1, "cost": 0, "score": 10}]
    scores = [[{"score": 30, "snapshots": better}, 50, {"score": "missing", "ended": "time"}, 50]]
    each = {"cost": 0.5, "tokens": {"input": 1000, "output": 10}}
    report = summarise([run_of("agent", TASKS[:1], scores, model="m", each=each)])
    assert list(rows_of(report, "failures")[0].values())[1:] == ["no submission when time ran out", "1/4", "25.0%"]
    (cost,) = rows_of(report, "cost")
    assert (cost["Cost"], cost["Per attempt"], cost["Tokens in"]) == ("$2.00", "$0.50", "4,000")
    assert list(rows_of(report, "best_against_final")[0].values())[1:] == ["1/3", "0.050 ± 0.050"]


def test_one_seed_has_no_error_and_idle_tables_are_left_out():
    tables = tables_of(summarise([run_of("agent", TASKS[2:], [[50]])]))
    assert not {"medals", "pass_at_k", "best_of_k", "research", "failures", "flagged", "by_year"} & set(tables)
    assert not any("±" in to_markdown(table) for table in tables.values())
    assert "One seed gives no standard error." in to_markdown(tables["leaderboard"])


def test_ranks_are_shared_by_equals_and_denied_to_the_unranked():
    scores = {"reference": 1, "poor": 90, "good": 5, "equal": 5}
    report = summarise([run_of(agent, TASKS[:1], [[score]]) for agent, score in scores.items()])
    ranks = [(row["Rank"], row["Agent"]) for row in rows_of(report, "leaderboard")]
    assert ranks == [("1", "good"), ("1", "equal"), ("3", "poor"), ("-", "reference †")]
    for table in tables_of(report).values():
        assert "† Not ranked (reference): the agent was given the solutions." in table.sections[0].notes


def test_other_tasks_or_other_trust_never_share_a_table():
    imported = {"benchmark": "mlebench", "reports": []}
    runs = [
        run_of("ours", TASKS, SCORES),
        run_of("fewer", TASKS[:2], SCORES[:2]),
        run_of("theirs", TASKS, SCORES, imported=imported),
    ]
    tables = tables_of(report := summarise(runs))
    assert all(len({row.group.label for row in part.rows}) == 1 for table in tables.values() for part in table.sections)
    captions = [section.caption.partition(", task set")[0] for section in tables["leaderboard"].sections]
    assert captions == ["3 tasks, verified", "2 tasks, verified", "3 tasks, self-reported"]
    assert to_latex(tables["medals"], "medals").count(r"\begin{table}") == 3
    assert frame_of("attempts", runs, report).filter(group="theirs")["cost"].is_null().all()


def test_many_seeds_show_few_ks_and_keep_all():
    runs = [run_of("agent", TASKS[:1], [[5] + [90] * 15])]
    (row,) = rows_of(report := summarise(runs), "pass_at_k")
    assert [heading for heading in row if "@" in heading] == [f"pass@{k}" for k in (1, 2, 3, 5, 10, 16)]
    assert frame_of("pass_at_k", runs, report)["mean"].to_list() == pytest.approx([k / 16 for k in range(1, 17)])


def test_frames_are_tidy_and_unrounded(worked):
    (row,) = frame_of("medals", *worked).filter(measure="any_medal").to_dicts()
    assert (row["mean"], row["sem"], row["tasks"]) == pytest.approx((0.5, stats.sem([1, 0.5, 0]), 2), rel=1e-12)
    attempts = frame_of("attempts", *worked)
    assert attempts["score"].to_list() == [5, 15, 45, 35, None, None, 50, 150, 50]
    assert attempts["anchored"].to_list() == pytest.approx([0.95, 0.85, 0.55, 0.65, 0, 0, 0.5, 0, 0.5])
    assert attempts.filter(task="b", seed=1).select("status", "problem").row(0) == ("invalid", "It is invalid.")


def test_whether_an_attempt_improved_is_yes_or_no():
    runs = [run_of("agent", [research_task("p")], [[60, 20, "missing"]])]
    improved = frame_of("attempts", runs, summarise(runs))["improved"]
    assert (improved.dtype, improved.to_list()) == (pl.Boolean, [True, False, None])


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_has_values_in_every_column_and_keeps_them_when_empty(name, hostile):
    full, empty = frame_of(name, *hostile), frame_of(name, [], summarise([]))
    unset = {column for column in full.columns if full[column].is_null().all()}
    few_tasks = name in ("research", "by_year")
    caveats = {"unranked_because", "differing_conditions", "medals_within_noise"}  # null where there is none
    assert unset - caveats == ({"low", "high"} if few_tasks else set())
    assert full.select(pl.exclude("^condition_.*$")).schema == empty.schema
    assert all(text.isprintable() for column in full.select(pl.col(pl.String)) for text in column.drop_nulls())


def test_an_unknown_table_is_refused(worked):
    with pytest.raises(ProctorError, match="Did you mean 'medals'"):
        frame_of("medal", *worked)


def test_the_manual_lists_every_table():
    manual = (ROOT / "docs/formats.md").read_text()
    assert [name for name in FRAMES if f"`{name}`" not in manual] == []


def table_with(text, group):
    """The text is a label, a heading, a cell, a title and a note."""
    row = Row(group, {Column("a", f"h{text}"): Text(text), Column("b", "Score"): Number(-1.5)})
    return Table(f"t{text}", [Section("caption", [row, replace(row, cells={**row.cells})], [text])])


@given(text=TEXT)
@example(text=HOSTILE)
@example(text="12. a")
@example(text="-. -")
@example(text="a@1")
@example(text="-")
def test_text_stays_text_in_markdown(worked, text):
    if str(Text(text)) == "-":
        text += "x"  # an empty column is left out
    parser = MarkdownIt("gfm-like", {"linkify": find_spec("linkify_it") is not None})
    tokens = parser.parse(source := to_markdown(table_with(text, worked[1].groups[0])))
    assert source.replace("\n", "").isprintable()
    blocks = [token.tag for token in tokens if token.nesting == 1 or (token.nesting == 0 and token.type != "inline")]
    assert blocks == ["h2", "p", "table", "thead", "tr", "th", "th", "tbody", *["tr", "td", "td"] * 2, "p"]
    title, _, _, _, cell, number, _, _, note = (token.children for token in tokens if token.type == "inline")
    for children, expected in ((title, one_line(f"t{text}")), (cell, str(Text(text))), (note, one_line(text))):
        assert all(child.type == "text" or set(child.content) == {"@"} for child in children)
        assert "".join(child.content for child in children) == expected
    assert number[0].content == "-1.5"


@given(text=TEXT, number=st.floats(allow_nan=False, allow_infinity=False))
@example(text=HOSTILE, number=-0.1)
@example(text='a;"=1+1', number=-1e-300)
def test_text_is_no_formula_and_numbers_stay_numbers(text, number):
    written = to_csv(pl.DataFrame({"text": [one_line(text)], "number": [number]}))
    _, (cell, digits) = csv.reader(io.StringIO(written))
    assert float(digits) == number
    assert cell.replace("'", "") == one_line(text).replace("'", "")
    _, by_semicolons = csv.reader(io.StringIO(written), delimiter=";")
    for each in (cell, *by_semicolons):
        assert not each.lstrip().startswith(("=", "+", "-", "@", "\uff1d"))


@given(text=TEXT)
@example(text=HOSTILE)
def test_text_is_no_command_in_latex(text):
    harmless = (
        r"\\(text(backslash|ascii(tilde|circum|grave)|less|greater|bar|quotesingle|e[mn]dash)|ldots|ss|o|ae|l)\{\}"
        r"|\\texttt\{\\char34\}|\$\\(pm|(up|down|left|right)arrow|[lg]eq|dagger|times)\$"
        r"""|\\[`'^~=u."rvc]\{[A-Za-z]\}|\\[#$%&_{}]|\{[\[\]*]?\}"""
    )
    assert re.fullmatch(r"[A-Za-z0-9 !()+,./:;=?@-]*", re.sub(harmless, "", latex_text(text)))


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_latex_compiles_and_prints_hostile_text(hostile, tmp_path):
    every = "".join(map(chr, [*range(0x180), *range(0x2010, 0x2030), *range(0x2190, 0x2194), 0x2264, 0x2265]))
    texts = [r"\input{absent}\end{table}", "[1em] a", "* b", *(every[at : at + 25] for at in range(0, len(every), 25))]
    rows = [Row(hostile[1].groups[0], {Column("a", "Text"): Text(text)}) for text in texts]
    tables = tables_of(hostile[1]) | {"characters": Table("Characters", [Section("all", rows, texts[:3])])}
    assert set(tables) > set(RECIPES)
    body = "\\clearpage\n".join(to_latex(table, name) for name, table in tables.items())
    (tmp_path / "paper.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs,graphicx}}\\begin{{document}}\n{body}\\end{{document}}\n"
    )
    command = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Float too large" not in done.stdout
    printed = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, text=True)
    for text in (r"\input{absent}\end{table}", "[1em] a", "<script>alert(1)</script>", "±", "↓", "†", "[U+4E2D]"):
        assert text in printed
