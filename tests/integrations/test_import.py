import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

import proctor
from proctor.contrib.integrations.mlebench.importer import import_reports
from proctor.core.errors import ProctorError
from proctor.sandbox.environments import ensure_environment
from support import commands
from support.formats import OUTCOMES, entry, ranked_task, real_checkout, write_report
from support.upstream import NOMAD, PIZZA, SHIP, write_checkout


def group_of(reports, out="run", **options):
    (group,) = proctor.report(import_reports(reports, Path(out), **options)).groups
    return group


@pytest.fixture
def reports(tmp_path):
    """By the order of their paths, a is gold, valid, silver; and b is bronze, missing."""
    return [
        write_report(tmp_path / "2_run-group_aide/x_grading_report.json", entry("a", "silver"), entry("b", "missing")),
        write_report(
            tmp_path / "1_run-group_aide/x_grading_report.json",
            *(entry("a", "gold"), entry("b", "bronze"), entry("a", "valid")),
        ),
    ]


def test_whole_seeds_worked_by_hand(reports):
    group = group_of(reports)
    assert (group.agent, group.seeds, group.cost) == ("aide", 2, None)
    assert (group.any_medal.mean, group.any_medal.sem) == pytest.approx((0.5, 0.5))
    assert (group.gold.mean, group.silver.mean, group.made.mean) == (0.25, 0, 0.75)
    assert "Left out 1 result past the last whole seed" in " ".join(group.warnings)
    assert (group.tasks[0].task, group.tasks[0].direction, group.tasks[0].score.mean) == ("mle-bench/a", "lower", 4)


def test_padding_and_fewer_seeds(reports):
    padded = group_of(reports, pad_missing=True)
    assert (padded.seeds, padded.any_medal.mean, padded.unfinished) == (3, 0.5, 0)
    assert group_of(reports, "first", seeds=1).any_medal.mean == 1
    assert group_of([*reports, reports[0].parent], "twice", pad_missing=True).seeds == 3


def test_a_split_is_a_file_or_a_registered_suite(tmp_path):
    report = [write_report(tmp_path / "r.json", entry(NOMAD, "gold"), entry(SHIP, "gold"))]
    with pytest.raises(ProctorError, match="upstream add mle-bench"):
        group_of(report, split="dev")
    assert commands.proctor("upstream", "add", "mle-bench", write_checkout(tmp_path / "checkout")).status == 0
    with pytest.raises(ProctorError, match=f"no entry for {PIZZA}. Add --pad-missing"):
        group_of(report, split="low")
    assert group_of(report, split="low", pad_missing=True).gold.mean == 0.5
    assert group_of(report, "by-file", split="checkout/experiments/splits/dev.txt").gold.tasks == 1


def test_an_import_is_never_ranked_or_pooled(home, reports, tmp_path):
    proctor.run(ranked_task(tmp_path / "a"), agent="sample", out="ours")
    for out, report in (("one", reports[0]), ("two", reports[1]), ("same", reports[1])):
        assert commands.proctor("import", report, "--out", out, "--agent", "sample").status == 0
    groups = proctor.report("ours", "one", "two", "same").groups
    assert [(each.ranked, each.imported, each.seeds) for each in groups] == [(True, False, 1), *[(False, True, 1)] * 2]
    shown = commands.proctor("report", "one").out
    assert "imported and self-reported" in shown
    assert "Not ranked" in shown
    assert commands.proctor("resume", "one").status == 0
    for command in (["export", "one", "--out", "group"], ["judge", "one"], ["import", reports[0], "--out", "one"]):
        assert commands.proctor(*command).status == 2


def test_timeseriesgyms_texts_and_dummy_leaderboards(tmp_path):
    flat = {f"{name}_threshold": 999.0 for name in ("gold", "silver", "bronze", "median")}
    entries = [entry("real", "bronze", score="4.0"), entry("dummy", "gold", score="{'passed': '1/2'}", **flat)]
    group = group_of([write_report(tmp_path / "r.json", *entries)], benchmark="timeseriesgym")
    assert (group.valid.mean, group.gold.mean, group.bronze.mean, group.bronze.tasks) == (1, 0, 1, 1)
    assert [(task.valid, task.score and task.score.mean) for task in group.tasks] == [(1, None), (1, 4)]


def test_entries_that_contradict_themselves_are_named(tmp_path):
    odd = [entry("a", "gold", silver_medal=True), entry("b", "valid", score=float("nan"))]
    group = group_of([write_report(tmp_path / "r.json", *odd)])
    assert (group.any_medal.mean, group.valid.mean) == (0.5, 1)
    assert group.warnings[-2].endswith("without a score: mle-bench/a.")
    assert group.warnings[-1].endswith("is no number: mle-bench/b.")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ('{"competition_reports": [', "not valid JSON"),
        ("", "is empty"),
        ('{"runs": {}}', "not a grading report"),
        ('{"competition_reports": []}', "no entries"),
        ('[{"competition_id": "a"}]', "gold_medal: missing"),
        (json.dumps([entry("a", "gold", gold_medal="false")]), "neither true nor false"),
        (json.dumps([entry("../../a", "gold")]), "for a competition's id"),
    ],
)
def test_a_bad_report_leaves_no_run(tmp_path, content, message):
    (tmp_path / "r.json").write_text(content)
    with pytest.raises(ProctorError, match=message):
        group_of([tmp_path / "r.json"])
    assert not (tmp_path / "run").exists()


def test_proctors_own_entries_keep_their_faults_and_their_lack_of_a_leaderboard(tmp_path):
    no_bars = {f"{name}_threshold": None for name in ("gold", "silver", "bronze", "median")}
    entries = [
        entry("a", "valid", **no_bars, proctor={"status": "scored"}),
        entry("b", "invalid", proctor={"status": "grader_error"}),
    ]
    run = import_reports([write_report(tmp_path / "r.json", *entries)], Path("run"))
    assert [(each.status, each.leaderboard) for each in run.attempts] == [
        ("scored", None),
        ("grader_error", "competition"),
    ]


def test_an_obfuscated_run_comes_back_obfuscated(tmp_path):
    plain, hidden = "mle-bench/a", "mle-bench-obfuscated/a"
    Path("split.txt").write_text("a\n")
    alone = write_report(tmp_path / "alone.json", entry("a", "gold", proctor={"task": hidden}))
    assert [each.task for each in group_of([alone], split="split.txt").tasks] == [hidden]
    both = write_report(tmp_path / "both.json", entry(plain, "valid"), entry(hidden, "gold"))
    assert {each.task for each in group_of([both], "both").tasks} == {plain, hidden}


def assert_their_aggregation_agrees(group, reports, *options):
    script = real_checkout() / "experiments/aggregate_grading_reports.py"
    command = [sys.executable, script, "--grading-reports", *reports, *options]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    theirs = json.loads(said[said.index("{") :])
    assert theirs["num_seeds_averaged"] == group.seeds
    names = {"made": "submission_exists", "valid": "valid_submissions", "above_median": "above_median"}
    names |= {"any_medal": "any_medal", **{medal: f"{medal}_medal" for medal in ("gold", "silver", "bronze")}}
    for ours, name in names.items():
        rate, figure = getattr(group, ours), theirs["metrics"][f"{name}_percentage"]
        assert (100 * rate.mean, 100 * rate.sem) == pytest.approx((figure["mean"], figure["standard_error"]))


@pytest.mark.upstream
@pytest.mark.parametrize(("split", "pad"), [("split75", False), ("split75", True), ("low", False)])
def test_rates_are_those_of_their_aggregation(tmp_path, split, pad):
    splits, chance = real_checkout() / "experiments/splits", random.Random(0)
    names = (splits / "split75.txt").read_text().split()
    drawn = [entry(name, chance.choice(OUTCOMES)) for name in names for _ in range(chance.randint(3, 6))]
    chance.shuffle(drawn)
    reports = [write_report(tmp_path / f"{name}.json", *drawn[at::3]) for at, name in enumerate(("9", "10", "B"))]
    group = group_of(reports, split=str(splits / f"{split}.txt"), pad_missing=pad)
    assert_their_aggregation_agrees(group, reports, "--split", split, *["--pad-missing"] * pad)


@pytest.mark.upstream
def test_their_scripts_read_an_export(home, tmp_path):
    agent = 'printf "id,y\\n1,$((PROCTOR_SEED * 2 + ${#COMPETITION_ID}))\\n" > /home/submission/submission.csv'
    run = proctor.run([ranked_task(tmp_path / name) for name in ("a", "bb")], command=agent, seeds=3, out="run")
    (tmp_path / "split.txt").write_text("a\nbb\n")
    for out, *options in (["each"], ["one", "--one-report"]):
        reports = commands.proctor("export", "run", "--out", out, *options, "--json").json["reports"]
        assert_their_aggregation_agrees(proctor.report(run).groups[0], reports, "--split", tmp_path / "split.txt")

    script = real_checkout() / "experiments/make_submission.py"
    command = [ensure_environment("upstream").folder / "bin/python", "-B", script, "--rel-log-path", "logs/console.log"]
    command += ["--metadata", tmp_path / "each/metadata.json", "--output", "theirs.jsonl"]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": str(real_checkout())}, capture_output=True, check=True)
    assert (tmp_path / "theirs.jsonl").read_text() == (tmp_path / "each/submission.jsonl").read_text()
