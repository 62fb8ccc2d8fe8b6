import json
import re
import threading

import pytest

from proctor.contrib.benchmarks.common import registration
from proctor.contrib.integrations.mlebench import batch
from proctor.contrib.integrations.mlebench.submissions import read_submissions
from proctor.core.errors import ProctorError
from proctor.tasks.task import TaskData
from support import commands
from support.formats import THEIR_KEYS, ranked_task, submit
from support.upstream import NOMAD, SHIP, perfect_submission, write_checkout, write_data

LINE = '{"competition_id": "a", "submission_path": "a.csv"}'


def listing(folder, *lines):
    (folder / "list.jsonl").write_text("".join(f"{e if isinstance(e, str) else json.dumps(e)}\n" for e in lines))
    return folder / "list.jsonl"


def line(competition, path):
    return {"competition_id": competition, "submission_path": path and str(path)}


def test_a_report_worked_by_hand(tmp_path):
    ranked_task(tmp_path / "a")
    errors = [0.123456789, 2, 4, 5, 5.5, "x"]
    lines = [line("a", submit(tmp_path / f"{number}.csv", error)) for number, error in enumerate(errors)]
    file = listing(tmp_path, "# a comment", "", *lines, "// another", line("a", None), line("a", "gone.csv"))
    done = commands.proctor("grade", "--submission", file, "--output-dir", "deep/out", "--jobs", 3)
    (path,) = (tmp_path / "deep/out").iterdir()
    assert done.status == 0
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-UTC_grading_report\.json", path.name)
    report = json.loads(path.read_text())
    entries = report.pop("competition_reports")
    assert {key: count for key, count in report.items() if key != "proctor"} == {
        "total_runs": 8,
        "total_runs_with_submissions": 6,
        "total_valid_submissions": 5,
        "total_medals": 3,
        "total_gold_medals": 1,
        "total_silver_medals": 1,
        "total_bronze_medals": 1,
        "total_above_median": 4,
    }
    assert [each["score"] for each in entries] == [0.12346, 2, 4, 5, 5.5, None, None, None]
    assert list(entries[0]) == [*THEIR_KEYS, "proctor"]
    assert [entries[6][f"{name}_threshold"] for name in ("gold", "silver", "bronze", "median")] == [1, 2, 4, 5.5]
    assert all(each["is_lower_better"] for each in entries)
    assert "Line 11: There is no file gone.csv" in done.err


def test_one_bad_line_never_stops_the_rest(tmp_path):
    ranked_task(tmp_path / "a")
    good = line("a", submit(tmp_path / "good.csv", 1))
    (tmp_path / "ragged.csv").write_text("id,y\n1,2,3,4\n")
    (tmp_path / "binary.csv").write_bytes(bytes(range(256)))
    bad = ['{"competition_id": "a", ', "[1]", line(7, "good.csv"), "[" * 100_000, {"competition_id": "a"}]
    bad += [line("a", "a\0b"), line("unheard-of", "good.csv"), line("x" * 5000, "y" * 5000), line("../..", "good.csv")]
    bad += [line("a", "ragged.csv"), line("a", "binary.csv"), line("a", tmp_path)]
    done = commands.proctor("grade", "--submission", listing(tmp_path, good, *bad, good), "--output-dir", "o", "--json")
    statuses = [each["proctor"]["status"] for each in done.json["competition_reports"]]
    assert done.status == 1
    assert statuses == ["scored", *["not_graded"] * 5, *["invalid"] * 3, "scored"]
    assert [each["line"] for each in done.json["proctor"]["unread_lines"]] == [2, 3, 4, 5]
    assert done.json["total_gold_medals"] == 2
    assert "Line 8: Unknown competition 'unheard-of'" in done.err


def test_a_fault_of_one_task_stays_with_it(tmp_path):
    for name in ("a", "broken", "unprepared"):
        ranked_task(tmp_path / name)
    (tmp_path / "broken/private/answers.csv").write_text("id,y\n1,zero\n")
    file = listing(tmp_path, *(line(name, submit(tmp_path / "s.csv", 1)) for name in ["unprepared", "broken", "a"] * 2))
    asked = []

    def data_of(task):
        asked.append(task.id)
        if task.id == "unprepared":
            raise ProctorError("No data.")
        return task, TaskData(task.folder / "public", task.folder / "private")

    first, second = (batch.grade_batch(file, tmp_path / "out", data_of) for _ in range(2))
    assert [each.status for each in first.lines] == ["not_graded", "grader_error", "scored"] * 2
    assert asked == ["unprepared", "broken", "a"] * 2
    assert first.report != second.report
    assert commands.proctor("grade", "--submission", file, "--output-dir", "out").status == 3


def test_lines_are_graded_at_once(tmp_path, monkeypatch):
    ranked_task(tmp_path / "a")
    meeting, grade = threading.Barrier(3, timeout=30), batch.grade_submission
    monkeypatch.setattr(batch, "grade_submission", lambda *given, **named: (meeting.wait(), grade(*given, **named))[1])
    file = listing(tmp_path, *(line("a", submit(tmp_path / f"{error}.csv", error)) for error in (3, 1, 2)))
    data = TaskData(tmp_path / "a/public", tmp_path / "a/private")
    done = batch.grade_batch(file, tmp_path, lambda task: (task, data), jobs=3)
    assert [each.grade.score for each in done.lines] == [3, 1, 2]


@pytest.mark.parametrize(
    "content",
    [
        f"{LINE}\r\n{LINE}".encode("utf-8-sig"),
        f"{LINE}\r\n\r\n{LINE}\r\n".encode("utf-16"),
        f"{LINE}\n".encode("utf-8-sig") * 2,
        f"# caf\xe9\r{LINE}\r  {LINE}  \r".encode("cp1252"),
        json.dumps([json.loads(LINE)] * 2, indent=2).encode(),
    ],
)
def test_a_list_as_other_tools_save_it(tmp_path, content):
    (tmp_path / "list.jsonl").write_bytes(content)
    found = read_submissions(tmp_path / "list.jsonl")
    assert [(each.competition, str(each.submission), each.problem) for each in found] == [("a", "a.csv", None)] * 2


def test_a_relative_path_is_the_working_folders_before_the_lists(tmp_path):
    (tmp_path / "group/run").mkdir(parents=True)
    for name in ("both.csv", "group/both.csv", "group/run/moved.csv"):
        submit(tmp_path / name, 1)
    file = listing(tmp_path / "group", line("a", "both.csv"), line("a", "run/moved.csv"), line("a", "run\\moved.csv"))
    found = [each.submission.resolve() for each in read_submissions(file)]
    assert found == [tmp_path / "both.csv", *[tmp_path / "group/run/moved.csv"] * 2]


def test_accents_as_macos_spells_them_in_a_locale_without_utf8(tmp_path):
    ranked_task(tmp_path / "a")
    submit(tmp_path / "caf\xe9.csv", 1)
    file, locale = listing(tmp_path, line("a", "cafe\u0301.csv")), {"LC_ALL": "C", "PYTHONUTF8": "0"}
    done = commands.proctor("grade", "--submission", file, "--output-dir", "o", "--json", env=locale)
    assert done.json["total_gold_medals"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "lists no submission"),
        ("id,y\n1,2\n", "Line 1: It is not valid JSON"),
        ('{"competition_reports": []}', "proctor import"),
        ('{"competition_id": "a", "competition_id": "b"}', "has two values"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_what_is_no_list(tmp_path, content, message):
    (tmp_path / "list.jsonl").write_text(content)
    with pytest.raises(ProctorError, match=message):
        read_submissions(tmp_path / "list.jsonl")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give TASK and FILE"),
        (["a"], "Give TASK and FILE"),
        (["--submission", "list.jsonl"], "--output-dir"),
        (["a", "a.csv", "--submission", "list.jsonl", "--output-dir", "o"], "Leave out TASK"),
        (["a", "a.csv", "--jobs", "2"], "only with --submission"),
        (["--submission", "list.jsonl", "--output-dir", "o", "--jobs", "0"], "at least 1"),
        (["--submission", "list.jsonl", "--output-dir", "list.jsonl"], "not a folder"),
    ],
)
def test_wrong_use(tmp_path, arguments, message):
    listing(tmp_path, LINE)
    done = commands.proctor("grade", *arguments)
    assert done.status == 2
    assert message in done.err


def test_grade_sample_takes_the_file_first(tmp_path):
    ranked_task(tmp_path / "a")
    done = commands.proctor("grade-sample", submit(tmp_path / "s.csv", 2), "a")
    assert (done.status, done.json["score"], done.json["silver_medal"], done.json["gold_medal"]) == (0, 2, True, False)


def test_their_ids_and_their_spelling_of_a_run(home, tmp_path):
    registration.add("mle-bench", write_checkout(tmp_path / "checkout"), write_data(tmp_path / "data", [SHIP]))
    (tmp_path / "s.csv").write_text(perfect_submission(SHIP))
    file = listing(tmp_path, line(NOMAD, "s.csv"), line(SHIP, "s.csv"), line(NOMAD, None))
    done = commands.proctor("grade", "--submission", file, "--output-dir", "o", "--data-dir", "data", "--json")
    found = [(each["proctor"]["status"], each["gold_medal"]) for each in done.json["competition_reports"]]
    assert (done.status, found) == (2, [("not_graded", False), ("scored", True), ("missing", False)])
    assert f"proctor prepare mle-bench/{NOMAD}" in done.err

    split = "checkout/experiments/splits/dev.txt"
    run = commands.proctor(
        "run", "--competition-set", split, "--command", ":", "--n-seeds", 2, "--n-workers", 2, "--json"
    )
    assert [each["task"] for each in run.json["attempts"]] == [f"mle-bench/{SHIP}"] * 2
