"""A zero that is not the agent's own is in no rank and no test, and a later grade that fixes it counts."""

import json
from datetime import UTC, datetime

import pytest

import proctor
from proctor.records.additions import add_record
from proctor.records.folder import read_plan
from proctor.records.grade import Grade
from proctor.records.regrades import GRADES, LaterGrade
from proctor.viewer.pages import Pages
from proctor.viewer.watcher import RunWatcher
from support import commands
from support.made_up import lines_of, model, scored, write_run
from support.tasks import HAND_IN_SAMPLE, write_task

FAULT = {"status": "grader_error", "problems": ["The grader failed."]}
SUBTASK = {"id": "b", "primary": False, "metric": "m", "direction": "higher", "status": "grader_error"}
EVEN = {name: [5, 6] for name in "abcdef"}


@pytest.fixture
def write(tmp_path):
    return lambda name, results, **facts: write_run(tmp_path / "runs" / name, results, **facts)


def regrade(run, seed, score, **changes):
    task = read_plan(run).tasks[0].model_copy(update=changes)
    grade = Grade(
        metric="points", direction="higher", **(FAULT if score is None else {"status": "scored", "score": score})
    )
    later = LaterGrade(
        task="a", seed=seed, created=datetime.now(UTC), proctor_version="0", graded_under=task, grade=grade
    )
    add_record(run / "attempts/a" / str(seed), GRADES, later)


@pytest.mark.parametrize(
    ("result", "cause", "words"),
    [
        ("unrun", "unfinished", "1 unfinished"),
        ("damage", "damaged", "1 damaged"),
        (
            scored(None, ended="budget", detail="It reached the run's budget of $1."),
            "out_of_funds",
            "1 cut off by the run's budget",
        ),
        (FAULT, "grader_fault", "1 with a grader fault"),
        (scored(9, subtasks=[SUBTASK]), "grader_fault", "1 with a grader fault"),
        (scored(9, skills=[{"skill": "s", "score": None, "checks": []}]), "grader_fault", "1 with a grader fault"),
    ],
)
def test_such_a_group_has_no_rank_and_says_so_in_its_row(write, tmp_path, result, cause, words):
    run = write("cut", {"a": [9, 9 if result == "damage" else result], "b": [9, 9]}, models=model("m"))
    if result == "damage":
        (run / "attempts/a/1/result.json").write_text("{")
    write("whole", {"a": [1, None], "b": [1, 1]}, models=model("m"))
    cut, whole = proctor.report("runs", export="out", formats="md").groups
    assert (cut.ranked, cut.on_frontier, cut.unsettled, cut.tasks[0].unsettled) == (False, None, *[{cause: 1}] * 2)
    assert (whole.ranked, whole.on_frontier, whole.unsettled) == (True, True, {})
    first, second = proctor.frame("runs", table="leaderboard").select("agent", "rank", "unranked_because").rows()
    assert first == ("whole", 1, None)
    assert second[:2] == ("cut", None)
    assert words in second[2]
    assert f"† ({words})" in (tmp_path / "out/leaderboard.md").read_text()


def test_the_terminal_says_so_in_each_row(write):
    write("cut", {"a": [10], "b": ["unrun"]}), write("whole", {"a": [1], "b": [1]})
    lines = lines_of(commands.proctor("report", "runs").out)
    assert "- cut 0.500 - 50.0% 1 1 unfinished" in lines
    assert "Anchored score 0.500 2 tasks 1 unfinished" in lines
    assert "b points ↑ - 0 0/1 1 unfinished" in lines


def test_a_run_in_progress_is_running_and_needs_no_resume(home, tmp_path):
    driver = commands.start_proctor(
        "run", write_task(tmp_path / "toy"), "--command", "sleep 600", "--seeds", 2, "--jobs", 1, "--out", "run"
    )
    follower = RunWatcher([tmp_path / "run"])
    try:
        commands.wait_until((tmp_path / "run/attempts/toy/0/events.jsonl").exists)
        done, pages = commands.proctor("report", "run"), Pages()
        assert "1 running, 1 unfinished" in done.out
        assert "run is running: 0 of 2 attempts done." in done.err
        assert not {"resume", "interrupted"} & set((done.out + done.err).split())
        follower.refresh()
        assert b"running, 0 of 2 done" in pages.page(follower.index, "index.html")
        assert not any(b"interrupted" in page.lower() for _, page in pages.every_page(follower.index))
    finally:
        driver.kill()
        driver.communicate()
    follower.refresh()
    assert (follower.index.report.groups[0].running, follower.index.report.groups[0].unsettled) == (
        False,
        {"unfinished": 2},
    )
    assert "proctor resume run" in commands.proctor("report", "run").err


def test_unjudged_attempts_keep_a_group_from_being_ranked_by_the_judge(write):
    run = write("run", {"a": [1]})
    assert [proctor.report(run, measure=name).groups[0].ranked for name in ("valid", "reasonable")] == [True, False]


@pytest.mark.parametrize("gap", ["unrun", FAULT])
def test_a_comparison_does_not_rest_on_such_zeros(write, gap):
    whole = write("whole", EVEN)
    (found,) = proctor.compare(whole, write("all", {name: [5, gap] for name in EVEN})).differences
    assert (found.distinguishable, found.p_value, found.low, found.over) == (False, None, None, None)
    assert found.verdict.startswith("Not tested")
    (found,) = proctor.compare(whole, write("some", EVEN | {"a": [gap, gap]})).differences
    assert (found.estimate, found.p_value, [*found.left_out], len(found.tasks)) == (0, 1, ["a"], 5)
    assert "leaves out 1 task" in found.verdict


def test_under_the_same_task_only_the_fault_is_replaced(write):
    run = write("run", {"a": [FAULT, 2]})
    regrade(run, 0, 6), regrade(run, 1, 9)
    assert [each.score for each in proctor.read_run(run).attempts] == [6, 2]
    assert proctor.frame(run)["score"].to_list() == [6, 2]
    assert proctor.frame(run, regraded=True)["score"].to_list() == [6, 9]
    assert proctor.report(run).groups[0].ranked


def test_a_mended_version_stands_with_runs_regraded_under_it_and_with_no_other(write):
    faulty, regraded, _ = (
        write(name, {"a": [first, 2]}, agent="x") for name, first in (("1", FAULT), ("2", 3), ("3", 3))
    )
    for run in (faulty, regraded):
        regrade(run, 0, 6, digest="fixed", version=2), regrade(run, 1, 4, digest="fixed", version=2)
    new, old = proctor.report("runs").groups
    assert (new.seeds, new.tasks[0].version, new.anchored.mean) == (4, 2, pytest.approx(0.5))
    assert (old.seeds, old.tasks[0].version, old.anchored.mean) == (2, 1, pytest.approx(0.25))
    assert new.task_set != old.task_set
    assert proctor.report(regraded).groups[0].tasks[0].version == 1


@pytest.mark.parametrize("slip", ["only one attempt", "still faulty", "damaged"])
def test_a_regrading_that_cannot_be_used_leaves_the_fault(write, slip):
    run = write("run", {"a": [FAULT, 2]})
    regrade(run, 0, None if slip == "still faulty" else 6, digest="fixed")
    if slip != "only one attempt":
        regrade(run, 1, 4, digest="fixed")
    if slip == "damaged":
        (run / "attempts/a/0/grades/1.json").write_text("{")
    (group,) = proctor.report(run).groups
    assert (group.ranked, group.grader_errors, group.tasks[0].best_score) == (False, 1, 2)
    assert len(group.warnings) == (slip != "still faulty")


def test_after_a_real_regrade_no_output_shows_the_fault(home, tmp_path):
    grader = "def grade(submission, answers):\n    return {}\n"
    task = write_task(tmp_path / "toy", score='direction = "lower"', files={"grade.py": grader.format("1 / 0")})
    run = proctor.run(task, command=HAND_IN_SAMPLE, out="run")
    follower = RunWatcher([run.path])
    follower.refresh()
    assert b"1 with a grader fault" in Pages().page(follower.index, "index.html")
    assert commands.proctor("export", "run", "--out", "before").err.count("with a grader fault") == 1

    (task / "grade.py").write_text(grader.format("0.25"))
    proctor.regrade(run)
    follower.refresh()
    assert b"grader fault" not in Pages().page(follower.index, "index.html")
    assert "grader" not in commands.proctor("report", "run").out
    assert "grader" not in commands.proctor("export", "run", "--out", "after").err
    (report,) = (tmp_path / "after").glob("*grading_report.json")
    assert json.loads(report.read_text())["competition_reports"][0]["score"] == 0.25
    assert json.loads((run.attempts[0].path / "result.json").read_text())["status"] == "grader_error"
