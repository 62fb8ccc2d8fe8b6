"""A report's figures, against sums by hand."""

import datetime

import pytest
from scipy import stats

import proctor
from proctor.api.reports import frame
from proctor.cli.results import print_report
from proctor.records.additions import add_record
from proctor.records.regrades import GRADES, LaterGrade
from support import commands
from support.made_up import BOARD, lines_of, model, scored, write_run


def group_of(*runs, **options):
    (group,) = proctor.report(*runs, **options).groups
    return group


@pytest.fixture
def snapshots(tmp_path):
    attempts = [
        scored(4, (10, 1, 8), (30, 2, 4), seconds=40, cost=3),
        scored(None, (5, 0.5, None), (20, 1, 6), seconds=50, cost=4),  # it removed its submission
    ]
    return group_of(write_run(tmp_path / "run", {"a": attempts}, each=BOARD, models=model("m")))


def test_curves(snapshots):
    curves = {(each.measure, each.against): dict(zip(each.x, each.y, strict=True)) for each in snapshots.curves}
    assert curves["anchored", "seconds"] == pytest.approx({0: 0, 5: 0, 10: 0.4, 20: 0.7, 30: 0.5, 40: 0.5, 50: 0.2})
    assert curves["anchored", "cost"] == pytest.approx({0: 0, 0.5: 0, 1: 0.7, 2: 0.5, 3: 0.5, 4: 0.2})
    assert list(curves["any_medal", "seconds"].values()) == [0, 0, 0.5, 0.5, 0, 0, 0]
    assert list(curves["valid", "seconds"].values()) == [0, 0, 0.5, 1, 1, 1, 0.5]


def test_shortfall(snapshots, tmp_path):
    assert (snapshots.shortfall.attempts, snapshots.shortfall.worse) == (2, 2)
    assert snapshots.shortfall.anchored.mean == pytest.approx((0.4 + 0.6) / 2)
    errors = {"direction": "lower", "anchors": {"trivial": 10, "reference": 2}}
    attempts = [scored(6, (1, 0, 4), (2, 0, 9)), scored(4, (1, 0, 6)), scored(None)]
    lower = group_of(write_run(tmp_path / "lower", {"a": attempts}, each=errors))
    assert (lower.shortfall.attempts, lower.shortfall.worse) == (2, 1)
    assert lower.shortfall.anchored.mean == pytest.approx(0.25 / 3)
    assert lower.anchored.mean == pytest.approx((0.5 + 0.75) / 3)
    assert {curve.against for curve in lower.curves} == {"seconds"}


def test_a_long_curve_is_thinned_and_ends_at_the_mean(tmp_path):
    attempts = [scored(seed % 10, (seed + 0.004, 0, seed % 10), seconds=seed) for seed in range(70)]
    curve = group_of(write_run(tmp_path / "run", {"a": attempts})).curves[-1]
    assert (len(curve.x), curve.x[-1], curve.y[-1]) == (60, 69, pytest.approx(0.45))


def test_best_of_k_and_the_ends_of_the_anchored_score(tmp_path):
    group = group_of(write_run(tmp_path / "run", {"a": [2, 12, None], "b": [-5, 5, 5]}, each=BOARD))
    assert group.best_of_k["anchored"] == pytest.approx({"1": 0.4, "2": (2.6 / 3 + 0.5) / 2, "3": 0.85})
    assert group.pass_at_k == pytest.approx({"1": 1 / 6, "2": 1 / 3, "3": 1 / 2})
    assert group.anchored.sem == pytest.approx(stats.sem([0.1, 0.85, 0.25]))


def test_wild_scores_give_finite_figures(tmp_path):
    results = {name: [1.7e308, -1.7e308, 1.7e308] for name in "abcde"} | {"f": [1, 2, 3]}
    assert group_of(write_run(tmp_path / "run", results)).anchored.high < 1e102


def test_breakdowns(tmp_path, capsys):
    tasks = {
        "a": {"complexity": "high", "skills": ["x", "y"], "date": "2020-01-01"},
        "b": {"complexity": "low", "skills": ["y"], "date": "2024-06-30"},
        "c": {"complexity": "low", "date": "2024-07-01"},
    }
    results = {"a": [1, 3], "b": [4, None], "c": [6, 8], "d": [9, 9]}
    run = write_run(tmp_path / "run", results, tasks=tasks, models=model("m"))
    report = proctor.report(run, training_cutoff={"m": "2024-06-30"})
    by = {
        name: [(value, round(rates["anchored"].mean, 9)) for value, rates in kinds.items()]
        for name, kinds in report.groups[0].by.items()
    }
    assert by == {
        "complexity": [("low", 0.45), ("high", 0.2)],
        "skill": [("x", 0.2), ("y", 0.2)],
        "year": [("2020", 0.2), ("2024", 0.45)],
        "training_cutoff": [("before", 0.2), ("after", 0.7)],
    }
    print_report(report, ["complexity", "domain"])
    lines = lines_of(capsys.readouterr().out)
    assert "low 0.450 ± 0.050 2 tasks" in lines
    assert "None of the tasks to which anchored applies states its domain." in lines
    for cutoff in (datetime.date(2019, 1, 1), "2019-01-01", ["2030-01-01", "openai/m=2019-01-01"]):
        assert list(group_of(run, training_cutoff=cutoff).by["training_cutoff"]) == ["after"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"measure": "any-medals"}, "Did you mean 'any_medal'"),
        ({"training_cutoff": "June"}, "is no date"),
        ({"training_cutoff": "other=2024-01-01"}, "They used openai/m"),
        ({"formats": "csv"}, "Add --export"),
        ({"attempt_pages": False}, "Add --html"),
    ],
)
def test_wrong_options(tmp_path, options, said):
    with pytest.raises(proctor.ProctorError, match=said):
        proctor.report(write_run(tmp_path / "run", {"a": [1]}, models=model("m")), **options)


def test_failure_causes_and_totals(tmp_path):
    used = {"tokens": {"input": 10, "cached": 4, "output": 2}, "cost": 0.5, "steps": 3}
    late = scored(None, ended="time", **used)
    attempts = [late, late, {"status": "invalid"}, {"status": "grader_error"}, "unrun", scored(5, ended="time")]
    group = group_of(write_run(tmp_path / "run", {"a": attempts}))
    assert {each.cause: each.attempts for each in group.failures} == {
        "no submission when time ran out": 2,
        "invalid submission": 1,
        "grader fault": 1,
        "not run": 1,
    }
    assert (group.made.mean, group.valid.mean) == pytest.approx((3 / 6, 1 / 6))
    assert (group.cost, group.steps, group.tokens.input, group.tokens.cached) == (1, 6, 20, 8)


def test_subtasks(tmp_path):
    def graded(main, side):
        facts = {"metric": "m", "direction": "higher", "baseline": 5, "reference": 10}
        subtasks = [
            {"id": name, "primary": name == "main", "status": "scored" if score else "invalid", "score": score, **facts}
            | {"normalised": (score or 0) / 10, "improved": (score or 0) > 5, "gap_closed": score and (score - 5) / 5}
            for name, score in (("main", main), ("side", side))
        ]
        return scored(main, subtasks=subtasks, normalised=main / 10, improved=main > 5, completion=1 if side else 0.5)

    research = {"subtasks": ["main", "side"], "anchors": {"baseline": 5, "reference": 10}}
    group = group_of(write_run(tmp_path / "run", {"a": [graded(9, 6), graded(3, None), "unrun"]}, each=research))
    assert (group.headline, group.gap_closed.mean) == ("gap_closed", pytest.approx((0.8 + 0.2) / 2 / 3))
    assert (group.normalised.mean, group.completion.mean, group.improved.mean) == pytest.approx((0.4, 0.5, 1 / 3))
    assert group.best_of_k["normalised"] == pytest.approx({"1": 0.4, "2": 0.7, "3": 0.9})
    found = [(e.id, e.score.mean, e.completed, e.improved, e.normalised.mean) for e in group.tasks[0].subtasks]
    assert found == [("main", 6, 2, 1, pytest.approx(0.4)), ("side", 6, 1, 1, pytest.approx(0.2))]


def test_the_frontier(tmp_path):
    places = {"cheap": (1, 3), "twin": (1, 3), "worse": (1, 2), "dear": (5, 8), "dearer": (6, 8), "unpriced": (None, 9)}
    for name, (cost, score) in places.items():
        write_run(tmp_path / "runs" / name, {"a": [scored(score, cost=cost)]})
    write_run(tmp_path / "runs/unconfined", {"a": [scored(10, cost=0)]}, sandbox="none")
    write_run(tmp_path / "runs/elsewhere", {"b": [scored(10, cost=0)]})
    assert {group.label: group.on_frontier for group in proctor.report(tmp_path / "runs").groups} == {
        **dict.fromkeys(("cheap", "twin", "dear", "elsewhere"), True),
        **dict.fromkeys(("worse", "dearer"), False),
        **dict.fromkeys(("unpriced", "unconfined")),
    }


def test_labels_name_only_what_differs(tmp_path):
    variants = {
        "one/a": {"models": model("m"), "each": {"limits": {"time": 60}}},
        "one/b": {"models": model("m"), "each": {"limits": {"time": 7200}, "hinted": True}},
        "one/c": {"models": model("n")},
        "one/d": {},
        "one/e": {"each": {"version": 2}},
        "two/e": {"each": {"version": 3}},
    }
    runs = [write_run(tmp_path / name, {"a": [1]}, agent="x", **facts) for name, facts in variants.items()]
    assert [group.label for group in proctor.report(*runs).groups] == [
        "x with openai/m, time 60s",
        "x with openai/m, time 2h, hint given",
        "x with openai/n",
        "x, in d",
        "x, in e, under one",
        "x, in e, under two",
    ]


def test_pooled_runs_keep_their_seeds_apart_and_all_their_warnings(tmp_path):
    write_run(tmp_path / "runs/1", {"a": [1], "b": [3]}, agent="x", warnings=["one"])
    write_run(tmp_path / "runs/2", {"b": [5, 9], "a": [3, 7]}, agent="x", first_seed=1, warnings=["two"])
    group = group_of(tmp_path / "runs")
    assert (group.seeds, group.warnings) == (3, ["one", "two"])
    assert group.anchored.sem == pytest.approx(stats.sem([0.2, 0.4, 0.8]))


def test_regraded(tmp_path):
    run = proctor.read_run(write_run(tmp_path / "run", {"a": [1]}))
    task = run.plan.tasks[0].model_copy(update={"version": 2, "digest": "later"})
    grade = {"status": "scored", "score": 7, "metric": "points", "direction": "higher"}
    later = LaterGrade(task="a", seed=0, created="2026-01-02", proctor_version="0", graded_under=task, grade=grade)
    add_record(run.attempts[0].path, GRADES, later)
    assert (group_of(run).anchored.mean, group_of(run.path, regraded=True).anchored.mean) == (0.1, 0.7)
    assert frame(run, regraded=True)["score"].to_list() == [7]


def test_an_experiment_of_30_is_a_short_leaderboard(tmp_path):
    for number in range(30):
        results = {name: [scored(number / 3, cost=abs(number - 20))] for name in "abcde"}
        write_run(
            tmp_path / f"runs/{number}", results, each={"complexity": "low"}, agent="x", models=model(f"m{number}")
        )
    lines = lines_of(commands.proctor("report", "runs").out)
    assert len(lines) < 45
    rows = [line for line in lines if "x with" in line]
    assert rows[0].startswith("1 x with openai/m29 0.967 ")
    assert [" * $" in row for row in rows] == [True] * 10 + [False] * 20


@pytest.mark.slow
def test_the_options_that_write_files(tmp_path):
    write_run(tmp_path / "run", {name: [1, 9] for name in "abcde"}, each=BOARD | {"complexity": "low"})
    options = ["--html", "site", "--no-attempt-pages", "--export", "out", "--format", "csv,md", "--format", "tex"]
    (group,) = commands.proctor("report", "run", *options, "--measure", "anchored", "--json").json["groups"]
    assert (group["headline"], list(group["by"])) == ("anchored", ["complexity"])
    assert {path.suffix for path in (tmp_path / "out").glob("[!.]*")} == {".csv", ".md", ".tex"}
    assert (tmp_path / "site/index.html").is_file()
