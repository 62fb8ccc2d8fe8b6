"""A leaderboard of the user's own: its scale, its summary rows, and the score that a medal must beat."""

import json
import random
import statistics
from pathlib import Path

import pytest

import proctor
from proctor.core.errors import ProctorError
from proctor.grading.medal_checks import scored_table
from proctor.grading.ranking import scored
from proctor.metrics.metric import is_better
from proctor.tasks.catalog import load_origin, load_task, task_ids
from proctor.tasks.task import TaskData
from support.programs import write_program, write_program_task
from support.tasks import write_task

LABELS = {"answers": "id,y\n1,0\n2,1\n3,0\n4,1\n"}
RELATIVE_ERROR = "def grade(submission, answers):\n    return (submission.y / answers.y - 1).abs().mean()\n"


def board(*scores):
    return "team,score\n" + "".join(f"team {at},{score}\n" for at, score in enumerate(scores))


def task_with(text, metric="mae", anchors="", files=None, **settings):
    """Unless `answers` says otherwise they are 1 to 4, so the best constant has a mae of 1."""
    extra = f"[anchors]\n{anchors}" if anchors else ""
    files = {"leaderboard.csv": text, **(files or {})}
    return load_task(write_task(Path("toy"), metric=metric, extra=extra, files=files, **settings))


def placed(task, score):
    return scored_table(task, TaskData(task.folder / "public", task.folder / "private"), score, [], None)


@pytest.mark.parametrize(
    ("metric", "scores", "anchors", "cause"),
    [
        ("mape", (8.1, 9.5, 12, 30), "", "mape is a fraction.*divide them by 100"),
        ("mape", (0.5, 0.7, 0.9), "trivial = 0.04", "worse than.*divide them by 100"),
        ("mape", (0.5, 0.7, 0.9), "trivial = 0.8\nreference = 0.006", "divide them by 100"),
        ("smape", (0.12, 0.15, 0.2), "trivial = 18", "in percent.*multiply them by 100"),
        ("smape", (150, 250), "", "never above 200"),
        ("accuracy", (91.2, 88, 75), "", "never above 1.*divide them by 100"),
        ("accuracy", (0.9, 85, 0.8), "", "score 85"),
        ("roc_auc", (0.1, 0.2, 0.3), "trivial = 0.5", "other direction"),
        ("accuracy", (0.05, 0.1, 0.2), "trivial = 0.1\nbaseline = 0.8", "other direction"),
        ("pearson", (-0.8, -0.7), "trivial = 0", "negated"),
        ("rmse", (-0.5, -0.7), "", "never below 0.*negated"),
        ("mae", (510, 720), "trivial = 1", "far worse.*same unit"),
        ("mae", ("5%", "7%"), "", "% signs"),
        ("accuracy", ("90%", 0.8), "", "Only some"),
        ("accuracy", ("190%", "80%"), "", "never above 1"),
    ],
)
def test_another_scale_is_refused_with_its_cause(metric, scores, anchors, cause):
    with pytest.raises(ProctorError, match=f"leaderboard.csv is broken.*{cause}"):
        task_with(board(*scores), metric, anchors)


def test_ranks_show_the_wrong_direction():
    with pytest.raises(ProctorError, match="other direction"):
        task_with("Rank,team,score\n2,b,0.8\n1,a,0.9\n3,c,0.7\n")
    assert task_with("Rank,team,score\n2,b,0.8\n3,a,0.9\n1,c,0.7\n").leaderboard.scores == (0.7, 0.8, 0.9)


@pytest.mark.parametrize(
    ("metric", "text", "anchors", "scores"),
    [
        ("mape", board("8.1%", "12 %"), "", (0.081, 0.12)),
        ("mape", board("150%", "200%"), "trivial = 0.5", (1.5, 2)),
        ("accuracy", "team;score\na;91,2 %\nb;88,0 %\n", "trivial = 0.5", (0.912, 0.88)),
        ("smape", board("0.5%", "1.5%"), "trivial = 60", (0.5, 1.5)),
        ("smape", board(0.5, 1.5), "trivial = 60\nreference = 0.7", (0.5, 1.5)),
        ("mae", board(1.02, 1.3), "trivial = 1", (1.02, 1.3)),
        ("mcc", board(0.4, "\N{MINUS SIGN}0.1"), "trivial = 0", (0.4, -0.1)),
    ],
)
def test_percent_signs_and_weak_or_strong_entries_are_read(metric, text, anchors, scores):
    assert task_with(text, metric, anchors).leaderboard.scores == scores


@pytest.mark.parametrize(
    ("metric", "scores", "cause", "settings"),
    [
        ("smape", (0.12, 0.15), "multiply them by 100", {}),
        ("mape", (0.5, 0.7), "divide them by 100", {"answers": "id,y\n1,100\n2,101\n3,102\n4,103\n"}),
        ("mape", (0.6, 0.8, 0.9, 1.1), "divide them by 100", {}),
        ("mape", (0.3, 0.6, 0.8), "0.6 as 60%", {}),
        ("accuracy", (0.1, 0.15), "other direction", LABELS),
    ],
)
def test_without_anchors_the_data_shows_the_scale(metric, scores, cause, settings):
    grade = placed(task_with(board(*scores), metric, **settings), 0.1)
    assert (grade.status, grade.medal) == ("grader_error", None)
    assert cause in grade.problems[0]


@pytest.mark.parametrize(("scores", "cause"), [((8, 12), "divide them by 100"), ((-0.1, -0.2), "negated")])
def test_so_it_does_for_a_metric_of_ones_own(home, scores, cause):
    task = task_with(board(*scores), "mine", score='direction = "lower"', files={"grade.py": RELATIVE_ERROR})
    assert cause in placed(task, 0.1).problems[0]


@pytest.mark.parametrize("anchors", ["trivial = 1", ""])
def test_a_medal_must_beat_the_best_constant(anchors):
    task = task_with(board(3, 4, 5), anchors=anchors)
    assert [placed(task, score).medal for score in (0.99, 1, 2.5)] == ["gold", None, None]
    grade = placed(task, 2.5)
    assert (grade.above_median, grade.percentile) == (False, 0)
    assert grade.notes == [
        "No medal, and no place on the leaderboard: the score does not beat 1, which takes no learning."
    ]


@pytest.mark.parametrize(("factor", "medal", "percentile"), [(0, None, 0), (0.5, "gold", 100)])
def test_a_programs_medal_must_beat_the_weakest_baseline(home, factor, medal, percentile):
    """The answers are 2 and 6, so zeros have a mae of 4, and half the inputs one of 3."""
    baselines = {"same": {"seeds": [2.0]}, "zero": {"seeds": [4.0]}}
    anchors = json.dumps({"schema": 1, "subtasks": {"double": {"baselines": baselines}}})
    task = write_program_task(Path("toy"), files={"leaderboard.csv": board(5, 6, 7), "anchors.json": anchors})
    grade = proctor.grade(task, write_program(Path("code"), f"def predict(name, x):\n    return {factor} * x\n"))
    assert (grade.status, grade.medal, grade.percentile) == ("scored", medal, percentile)
    assert any("4, that of the weakest baseline, 'zero'" in note for note in grade.notes) == (medal is None)


def test_the_sample_wins_no_medal():
    task = task_with(board(3, 4, 5), anchors="trivial = 1")
    assert proctor.grade(task, task.folder / "public/sample_submission.csv").medal is None


def test_no_built_in_medal_depends_on_these_rules():
    tasks = [task for task in map(load_origin, task_ids()) if task.leaderboard]
    assert len(tasks) >= 14
    for task in tasks:
        assert is_better(task.leaderboard.thresholds["bronze"], task.anchors.trivial, task.direction)
        assert is_better(task.leaderboard.median, task.anchors.trivial, task.direction)
        assert not task.caveats
        assert scored(task, task.anchors.trivial).percentile == task.leaderboard.percentile(task.anchors.trivial)


ENTRIES = "team,score\nant,0.412\nbee,0.455\ncat,0.517\ndog,0.630\neel,0.986\n"
"""Their sum is 3, their mean 0.6 and their median 0.517."""


@pytest.mark.parametrize(
    "rows",
    [
        "Total,3",
        "TOTAL:,99",
        "Grand Total,0.6",
        "Total (5 teams),",
        "Итого,3.000",
        "合計,3",
        "Total entries,5",
        "Mean,0.6",
        "Moyenne,0.600",
        "Mean of all teams,0.600",
        "Median,0.517",
        "Mittelwert,0.60\nMedian,0.517\nSumme,3\nMin,0.412\nMax,0.986\nStd. dev.,0.231\nCount,5",
        ",3",
        ",0.6",
        "Samtals,3",
        "Meðaltal,0.600",
    ],
)
@pytest.mark.parametrize("is_first", [False, True])
def test_a_summary_row_is_no_entry(rows, is_first):
    task = task_with(ENTRIES.replace("score\n", f"score\n{rows}\n") if is_first else f"{ENTRIES}{rows}\n")
    assert task.leaderboard.scores == (0.412, 0.455, 0.517, 0.63, 0.986)
    assert "is not counted as an entry" in placed(task, 0.5).notes[0]


@pytest.mark.parametrize("last", ["3", "0.600"])
def test_arithmetic_shows_a_summary_among_rows_without_names(last):
    text = f"rank,score\n1,0.412\n2,0.455\n3,0.517\n4,0.630\n5,0.986\n,{last}\n"
    assert task_with(text).leaderboard.scores == (0.412, 0.455, 0.517, 0.63, 0.986)


def test_subtotals_are_no_entries():
    text = "team,score\na,0.412\nb,0.455\nOld total,0.867\nc,0.517\nd,0.63\nNew total,1.147\nTotal,2.014\n"
    assert task_with(text).leaderboard.scores == (0.412, 0.455, 0.517, 0.63)


@pytest.mark.parametrize("name", ["Mean", "Average", "Median", "Max", "Total Recall", "Moving average", "sum41"])
def test_a_method_with_such_a_name_is_an_entry(name):
    assert task_with(f"{ENTRIES}{name},1.2\n").leaderboard.scores[-1] == 1.2
    assert task_with(f"{ENTRIES}{name},1.2\nMean,0.7\nTotal,4.2\n").leaderboard.scores[-2:] == (0.986, 1.2)


@pytest.mark.parametrize("summary", ["Total,3", "TOTAL (5 teams),3", "Total,3.5", "Suma,3", "Samtals,3", "Mean,0.6"])
@pytest.mark.parametrize(("column", "cells"), [("rank", "123456"), ("track", "xxxxxx"), ("track", "xxyyzx")])
def test_a_summary_may_be_numbered_or_have_other_text(summary, column, cells):
    lines = zip([column, *cells], [*ENTRIES.splitlines(), summary], strict=True)
    task = task_with("".join(f"{cell},{line}\n" for cell, line in lines))
    assert task.leaderboard.scores == (0.412, 0.455, 0.517, 0.63, 0.986)


@pytest.mark.parametrize(
    ("text", "metric", "entries"),
    [
        ("team,score\nSuma,0.5\nSoma,0.9\nc,2\nd,3\ne,4\n", "mae", 5),
        ("team,score\nMax,0.5\nb,0.5\nc,2\nd,3\n", "mae", 4),
        ("team,score\nMax,0.9\nb,0.9\nc,0.7\nd,0.6\nTotal,3.1\n", "accuracy", 4),
        ("team,score\nb,0.9\nc,0.7\nd,0.6\nBest,0.9\n", "accuracy", 4),
        ("rank,team,score\n1,Total,0.1\n2,a,0.2\n3,Mean,0.3\n4,b,0.4\n5,c,0.5\n,Total,1.5\n", "mae", 5),
        ("split,team,score\nTotal,a,0.1\nTotal,b,0.25\nMen,c,0.3\nMen,d,0.4\n", "mae", 4),
        ("team,pooling,score\na,mean,0.91\nb,mean,0.91\nc,mean,0.91\nd,max,0.8\ne,max,0.8\n", "accuracy", 5),
    ],
)
def test_an_entry_is_not_lost_for_its_name(text, metric, entries):
    assert len(task_with(text, metric).leaderboard.scores) == entries


def test_a_doubtful_row_is_named():
    assert "('Mean') does not summarise the others, and counts" in task_with(f"{ENTRIES}Mean,1.2\n").caveats[0]


def test_random_leaderboards_lose_their_summaries_and_nothing_else():
    chance = random.Random(0)
    for _ in range(100):
        digits = chance.randint(2, 5)
        scores = [round(chance.uniform(0.2, 1), digits) for _ in range(chance.randint(3, 40))]
        summaries = {"Total": sum(scores), "Average": statistics.fmean(scores), "Median": statistics.median(scores)}
        chosen = chance.sample(sorted(summaries), chance.randint(0, 3))
        text = board(*scores) + "".join(f"{name},{summaries[name]:.{digits}f}\n" for name in chosen)
        assert task_with(text).leaderboard.scores == tuple(sorted(scores))
