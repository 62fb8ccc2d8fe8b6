"""What a figure must not hide: one task's weight, medals within the noise, and conditions that differ."""

import json

import pytest
from inspect_ai.log import read_eval_log

import proctor
from proctor.reports.export import charts_of
from proctor.viewer.pages import Pages
from proctor.viewer.watcher import RunWatcher
from support import commands
from support.made_up import BOARD, lines_of, model, scored, write_run
from support.tasks import hand_in, write_task

CLOSE = {"a": {"anchors": {"trivial": 0, "reference": 0.2}, "date": "2001-01-01"}}
NOISY = {"a": {"anchors": {"trivial": 0, "reference": 10, "noise": 1.5}}}
"""The thresholds of `BOARD` lie 1 apart."""


@pytest.fixture
def write(tmp_path):
    return lambda name, results, **facts: write_run(tmp_path / "runs" / name, results, **facts)


def pages_of(runs):
    follower = RunWatcher([runs])
    follower.refresh()
    return {address: page.decode() for address, page in Pages().every_page(follower.index)}


def test_one_task_with_close_anchors_does_not_carry_an_agent(write):
    facts = {"tasks": CLOSE, "each": {"date": "2020-01-01"}}
    spiky = write("spiky", {"a": [scored(10, (1, 0, 20), seconds=2)], **{name: [-1] for name in "bcdef"}}, **facts)
    decent = write("decent", {"a": [0.06], **{name: [3] for name in "bcdef"}}, **facts)
    assert proctor.frame("runs", table="leaderboard").select("agent", "rank").rows() == [("decent", 1), ("spiky", 2)]
    report = proctor.report(spiky, training_cutoff="2010-01-01")
    (group,) = report.groups
    # Its own row has 10 / 0.2. In a mean over the six it is 1.5, and so is the better snapshot.
    assert (group.tasks[0].anchored.mean, group.tasks[0].capped) == (pytest.approx(50), 1)
    assert (group.anchored.mean, group.best_of_k["anchored"]["1"], group.shortfall.anchored.mean) == (0.25, 0.25, 0)
    assert group.anchored.high <= 1.5
    assert max(y for curve in group.curves if curve.measure == "anchored" for y in curve.y) == 0.25
    sides = charts_of([proctor.read_run(spiky)], report)["by_date"]["layer"][1]["data"]["values"]
    assert [side["y"] for side in sides] == [1.5, 0]
    assert proctor.compare(spiky, decent).differences[0].estimate == pytest.approx(-0.05)
    assert "which caps a." in commands.proctor("report", spiky).out


def test_a_normalised_score_is_capped_too(write):
    run = write("run", {"a": [scored(1, normalised=40)], "b": [scored(1, normalised=0.5)]}, each={"subtasks": ["main"]})
    (group,) = proctor.report(run).groups
    assert (group.normalised.mean, group.tasks[0].best_normalised) == (1, 40)


def test_a_stored_medal_within_the_noise_is_marked_in_every_output(write, tmp_path):
    run = write("lucky", {"a": [10], "b": [9]}, each=BOARD, tasks=NOISY)
    write("none", {"a": [1], "b": [9]}, each=BOARD, tasks=NOISY)
    report = proctor.report("runs", export="out", formats="md,tex")
    assert [(g.any_medal.within_noise, g.gold.within_noise, g.silver.within_noise) for g in report.groups] == [
        (1, 1, 0),
        (0, 0, 0),
    ]
    assert [each.medal_within_noise for each in proctor.read_run(run).attempts] == [True, False]
    assert proctor.frame("runs")["medal_within_noise"].to_list() == [True, False, False, False]
    assert proctor.frame("runs", table="leaderboard")["within_noise"].to_list() == [1, 0]
    assert proctor.compare("runs").differences[0].within_noise == 1

    lines = lines_of(commands.proctor("report", "runs").out)
    assert "1 lucky 100.0% ‡ - 100.0% 1" in lines
    assert "a points ↑ 10 0 1/1 1 gold (within noise)" in lines
    assert "b points ↑ 9 0 1/1 1 silver" in lines
    for name in ("leaderboard", "medals"):
        assert "100.0% ‡" in (text := (tmp_path / f"out/{name}.md").read_text())
        assert "within noise" in text
    assert r"$\ddagger$" in (tmp_path / "out/medals.tex").read_text()
    charts = charts_of([proctor.read_run(path) for path in (tmp_path / "runs").iterdir()], report)
    assert ["noise" in json.dumps(charts[name]) for name in ("leaderboard", "distribution-a", "distribution-b")] == [
        1,
        1,
        0,
    ]

    pages, own = pages_of(tmp_path / "runs"), proctor.read_run(run).plan.id
    marked = [
        "index.html",
        "grid.html",
        "tasks/a/index.html",
        f"groups/{own}-verified.html",
        f"attempts/{own}/a/0/index.html",
    ]
    assert all("within noise" in pages[address] for address in marked)
    assert "within noise" not in pages["tasks/b/index.html"]

    commands.proctor("export", run, "--format", "inspect", "--out", "logs")
    log = read_eval_log(next((tmp_path / "logs").glob("*.eval")))
    assert ["within noise" in sample.scores["medal"].explanation for sample in log.samples] == [True, False]
    assert log.results.scores[0].metrics["within_noise"].value == 1
    assert "1 medal to be within noise" in commands.proctor("export", run, "--out", "theirs").err


def test_a_run_marks_it_as_it_goes(home, tmp_path):
    board = {"leaderboard.csv": "score\n" + "".join(f"{score / 10}\n" for score in range(1, 11))}
    task = write_task(tmp_path / "toy", extra="[anchors]\ntrivial = 2.5\nnoise = 0.2", files=board)
    done = commands.proctor("run", task, "--command", hand_in("id,y\n1,1\n2,2\n3,3\n4,4.4\n"))
    assert "gold (within noise)." in done.err
    assert "gold (within noise)" in done.out


def test_a_stored_medal_that_does_not_beat_the_trivial_anchor_is_not_counted(write):
    (group,) = proctor.report(write("run", {"a": [scored(10, beats_trivial=False), 10]}, each=BOARD)).groups
    assert group.gold.mean == 0.5
    assert group.warnings == ["Not counted: 1 stored medal for a score no better than trivial."]


def test_a_training_cutoff_holds_for_a_model_on_any_server(write):
    local = {"model": model("m")["model"] | {"server": "localhost"}}
    run = write("run", {"a": [1]}, each={"date": "2001-01-01"}, models=local)
    (group,) = proctor.report(run, training_cutoff="openai/m=2010-01-01").groups
    assert (group.model, [*group.by["training_cutoff"]]) == ("openai/m at localhost", ["before"])


def test_what_tools_cost_is_shown_without_a_model(write, tmp_path):
    write("searcher", {"a": [scored(5, cost=0.5)]}), write("plain", {"a": [1]})
    lines = lines_of(commands.proctor("report", "runs", "--export", "out", "--format", "md").out)
    assert "1 searcher 0.500 - 100.0% 1 * $0.50" in lines
    assert "Cost: $0.50." in lines
    assert all("0.50 |" in (tmp_path / f"out/{name}.md").read_text() for name in ("leaderboard", "cost", "tasks"))


def test_a_known_issue_is_shown_where_a_leak_is(write, tmp_path):
    upstream = {"benchmark": "mle-bench", "name": "champs-scalar-coupling", "commit": None, "modified": None}
    write("run", {"a": [10]}, each=BOARD | {"upstream": upstream})
    assert proctor.report("runs", export="out", formats="md").groups[0].tasks[0].known_issue
    assert "1 gold, known issue" in commands.proctor("report", "runs").out
    assert "Known issues: a." in (tmp_path / "out/medals.md").read_text()
    assert "A known issue" in pages_of(tmp_path / "runs")["tasks/a/index.html"]


def test_every_leaderboard_says_how_the_conditions_of_different_agents_differ(write, tmp_path):
    write("rich", {"a": [9]}, models=model("m") | {"budget": 50}, each={"hinted": True})
    write("poor", {"a": [1]}, models=model("m") | {"budget": 1})
    report = proctor.report("runs", export="out", formats="md")
    assert [group.differing_conditions for group in report.groups] == [
        {"budget": "$1", "hint": "none"},
        {"budget": "$50", "hint": "given"},
    ]
    words = ["budget $50; hint given", "budget $1; hint none"]
    rows = [line for line in lines_of(commands.proctor("report", "runs").out) if line.startswith(("1 rich", "2 poor"))]
    assert [row.endswith(each) for row, each in zip(rows, words, strict=True)] == [True, True]
    assert proctor.frame("runs", table="tasks")["differing_conditions"].to_list() == words
    assert "| Budget | Hint" in (tmp_path / "out/leaderboard.md").read_text()
    assert "50; hint given" in (tmp_path / "out/validity.md").read_text()
    runs = [proctor.read_run(path) for path in (tmp_path / "runs").iterdir()]
    assert words[0] in json.dumps(charts_of(runs, report)["leaderboard"])
    write("elsewhere", {"a": [1], "b": [1]}, models=model("m") | {"budget": 1}, tasks={"b": {"limits": {"time": 5}}})
    pages = pages_of(tmp_path / "runs")
    assert "time\xa0" not in pages["tasks/a/index.html"]
    for address in ("index.html", "grid.html", "curves.html", "tasks/a/index.html"):
        assert "budget\xa0$1 · hint\xa0none" in pages[address]
