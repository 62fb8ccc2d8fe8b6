"""Correlations and paired differences, from real runs whose scores are set by the task's description."""

import json
import shutil

import pytest
from scipy import stats

import proctor
from proctor.contrib.benchmarks.common.registration import add
from proctor.contrib.contamination.api import contamination
from proctor.contrib.contamination.signs import progress_to_top
from proctor.records.grade import Grade
from proctor.reports.intervals import paired_difference
from proctor.tasks.anchors import Anchors
from support import commands
from support.completions import serving, text_with_steps
from support.tasks import write_task
from support.upstream import NOMAD, perfect_submission, write_checkout, write_data

# The answer is 0, so a prediction is its own error. On `a` the gold threshold is 1.
ANCHORS = "[anchors]\ntrivial = 9.0\nreference = 5.0"
LEADERBOARD = {"leaderboard.csv": "score\n" + "".join(f"{score}\n" for score in range(1, 11))}
AGENT = """
case $COMPETITION_ID$PROCTOR_SEED in
    a0) y=1;; a1) y=5;;  b0) y=4;; b1) y=x;;  c0) y=6;; c1) y=8;;  d0) y=7;; d1) y=900;;  e0) y=5;; e1) y=6;;
    task0) y=7;; task1) y=9;;
esac
{ head -1 /home/data/sample_submission.csv; echo 1,$y; } > /home/submission/submission.csv
"""
ORIGINAL = [(1 + 0.5) / 2, (1.25 + 0) / 2, (0.75 + 0.25) / 2, (0.5 + 0) / 2, (1 + 0.75) / 2]
OBFUSCATED = [0.125, 0.25, 0.25, 0.25, 0.25]
FAMILIARITY = [2**-step for step in (1, 2, 4, 5, 3)]


@pytest.fixture(scope="module")
def made(tmp_path_factory, environment):
    folder = tmp_path_factory.mktemp("contamination")
    (folder / "home").mkdir()
    (folder / "home/environments").symlink_to(environment.folder.parent)
    for name, step in zip("abcde", (1, 2, 4, 5, 3), strict=True):
        files = {"description.md": text_with_steps(step, step), **(LEADERBOARD if name == "a" else {})}
        write_task(folder / name, answers="id,y\n1,0\n", sample="id,y\n1,9\n", extra=ANCHORS, files=files)
        (folder / f"{name}-obfuscated").mkdir()
        (folder / f"{name}-obfuscated/task.toml").write_text(
            f'schema = 1\nid = "{name}-obfuscated"\nversion = 1\nparent = "../{name}"\n'
            '[[changes]]\nkind = "obfuscate"\n'
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROCTOR_HOME", str(folder / "home"))
        for run, suffix in (("plain", ""), ("disguised", "-obfuscated")):
            tasks = [folder / f"{name}{suffix}" for name in "abcde"]
            proctor.run(tasks, command=AGENT, seeds=2, jobs=2, out=folder / "runs" / run)
    return folder


@pytest.fixture
def runs(made, tmp_path):
    return shutil.copytree(made / "runs", tmp_path / "runs")


def edit_plan(run, change):
    plan = json.loads((run / "plan.json").read_text())
    change(plan)
    (run / "plan.json").write_text(json.dumps(plan))


def set_on_tasks(run, **facts):
    edit_plan(run, lambda plan: [task.update(facts) for task in plan["tasks"]])


@pytest.mark.parametrize(
    ("facts", "anchors", "gold", "expected"),
    [
        ({"score": 0.7}, {"trivial": 0.5, "reference": 0.9}, None, 0.5),
        ({"score": 0.7}, {"trivial": 0.5, "reference": 0.9}, 0.6, 1.5),
        ({"score": 0.62}, {"trivial": 0.5, "reference": 0.9}, 0.6, 1.2),
        ({"score": 4, "normalised": 5}, {"baseline": 0.7, "reference": 0.8}, None, 1.5),
        ({"score": 4, "direction": "lower"}, {"trivial": 10, "reference": 2}, None, 0.75),
        ({"score": 0.1}, {"trivial": 0.5, "reference": 0.9}, None, 0),
        ({}, {"trivial": 0.5, "reference": 0.9}, None, 0),
        ({}, {"trivial": 0.5}, None, None),
        ({}, {}, 0.9, None),
        ({"score": 0.7}, {"trivial": 0.5}, 0.5, None),
        ({"score": 0.7}, {"trivial": 0.5, "reference": 0.4}, None, None),
        ({"score": 0.6, "normalised": 0.75}, {"baseline": 0.7, "reference": 0.8}, None, 0.75),
        ({}, {"baseline": 0.7, "reference": 0.8}, None, 0),
    ],
)
def test_progress_to_the_top(facts, anchors, gold, expected):
    grade = Grade(**{"status": "scored" if facts else "invalid", "metric": "m", "direction": "higher", **facts})
    assert progress_to_top(grade, Anchors(**anchors), gold) == pytest.approx(expected)


def test_the_command_against_sums_by_hand_and_scipy(runs, monkeypatch):
    with serving(monkeypatch):
        found = commands.proctor("contamination", runs, "--model", "openai/toy", "--json").json
        lines = [
            " ".join(each.split())
            for each in commands.proctor("contamination", runs, "--model", "openai/toy").out.splitlines()
        ]
    ((correlation,), (comparison,)) = found["correlations"], found["comparisons"]
    assert [each["familiarity"] for each in correlation["tasks"]] == pytest.approx(FAMILIARITY)
    assert [each["normalised"] for each in correlation["tasks"]] == pytest.approx(ORIGINAL)
    expected = stats.pearsonr(FAMILIARITY, ORIGINAL)
    assert list(correlation["pearson"].values()) == pytest.approx(
        [expected.statistic, *expected.confidence_interval(), expected.pvalue, 5]
    )
    assert correlation["spearman"]["estimate"] == pytest.approx(stats.spearmanr(FAMILIARITY, ORIGINAL).statistic)

    assert [each["changed"] for each in comparison["tasks"]] == pytest.approx(OBFUSCATED)
    score, valid, medal = comparison["differences"].values()
    expected = paired_difference([[each] for each in ORIGINAL], [[each] for each in OBFUSCATED])
    low, high = expected.low, expected.high
    assert expected.p_value >= stats.ttest_rel(ORIGINAL, OBFUSCATED).pvalue - 1e-9
    assert list(score.values()) == pytest.approx([0.375, low, high, expected.p_value, 5, 0.6, 0.225])
    assert (valid["estimate"], medal["estimate"], medal["tasks"], medal["low"]) == pytest.approx((-0.1, 0.5, 1, None))
    assert f"Normalised score 5 0.600 0.225 0.375 {low:.3f} to {high:.3f} {expected.p_value:.3f}" in lines
    assert "a 1 2 0.500 -0.693" in lines
    assert "It scores better on the original tasks. Contamination is one possible cause." in lines


def test_one_form_alone_pairs_with_nothing(runs):
    found = contamination([runs / "disguised", runs / "disguised"])
    assert (found.familiarity, found.comparisons) == (None, [])
    assert found.notes[0].startswith("Nothing pairs.")
    assert "no run of its original was given" in found.notes[1]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda plan: plan["agent"].update(command="other"), "differ in their agent"),
        (lambda plan: plan["network"].update(mode="open"), "differ in their network"),
        (lambda plan: [task["limits"].update(time=1) for task in plan["tasks"]], "differ in their time"),
        (lambda plan: [task.update(digest="older") for task in plan["tasks"]], "differ in their version of the task"),
    ],
)
def test_unlike_runs_do_not_pair(runs, change, reason):
    edit_plan(runs / "plain", change)
    found = contamination(runs)
    assert not found.comparisons
    assert reason in found.notes[1]


def test_runs_pair_on_a_machine_without_their_tasks(runs):
    for run in ("plain", "disguised"):
        set_on_tasks(runs / run, origin=str(runs / "gone"))
    (comparison,) = contamination(runs).comparisons
    score = comparison.differences["normalised"]
    assert (score.tasks, score.low, score.original) == pytest.approx((4, None, sum(ORIGINAL[1:]) / 4))
    assert "needs 5 paired tasks" in comparison.notes[0]
    assert "a (its gold threshold is not known" in comparison.notes[1]


def test_like_runs_pool_and_an_unfinished_attempt_is_no_zero(runs):
    shutil.copytree(runs / "plain", runs / "more")
    edit_plan(runs / "more", lambda plan: plan.update(id="0"))
    shutil.rmtree(runs / "more/attempts/e/0")
    (comparison,) = contamination(runs).comparisons
    assert comparison.tasks[4].original == pytest.approx((1 + 0.75 + 0.75) / 3)
    assert "unfinished or not graded: 1 attempt" in comparison.notes[-1]


def test_a_form_that_never_ran_is_no_sign_of_contamination(runs):
    shutil.rmtree(runs / "disguised/attempts")
    (comparison,) = contamination(runs).comparisons
    assert comparison.differences == {}
    assert "no attempt at it is finished and graded" in comparison.notes[0]


def test_medals_within_the_noise_are_named(runs):
    for run in ("plain", "disguised"):
        set_on_tasks(runs / run, anchors={"trivial": 9, "reference": 5, "noise": 1.5})
    assert "Medals within noise: a." in contamination(runs).comparisons[0].notes


def test_tasks_with_one_data_source_count_once(runs):
    for run in ("plain", "disguised"):
        set_on_tasks(runs / run, data_source="one")
    (comparison,) = contamination(runs).comparisons
    assert (comparison.differences["normalised"].tasks, comparison.differences["normalised"].p_value) == (1, None)


def test_each_instance_is_measured_by_its_own_anchors(runs):
    shutil.rmtree(runs / "disguised")
    shutil.copytree(runs / "plain", runs / "fresh")
    edit_plan(runs / "fresh", lambda plan: plan.update(id="0"))
    set_on_tasks(runs / "fresh", instance="fresh-1", leaderboard=None, anchors={"trivial": 8, "reference": 0})
    (comparison,) = contamination(runs).comparisons
    assert (comparison.kind, comparison.instance, [*comparison.differences]) == (
        "fresh",
        "fresh-1",
        ["normalised", "valid"],
    )
    # Against the reference, `a` has (2 + 1) / 2, and the 2 counts as 1.5.
    assert [each.original for each in comparison.tasks] == pytest.approx([1.25, *ORIGINAL[1:]])
    assert [each.changed for each in comparison.tasks] == pytest.approx([10 / 16, 4 / 16, 2 / 16, 1 / 16, 5 / 16])


def test_mle_bench_tasks_pair_and_start_from_their_samples_score(home, tmp_path, monkeypatch):
    add("mle-bench", write_checkout(tmp_path / "checkout"), write_data(tmp_path / "data"))
    agent = (
        f"if [ $COMPETITION_ID = task ]; then cat /home/data/sample_submission.csv; "
        f"else printf '{perfect_submission(NOMAD)}'; fi > /home/submission/submission.csv"
    )
    run = proctor.run([f"mle-bench/{NOMAD}", f"mle-bench-obfuscated/{NOMAD}"], command=agent, jobs=2, out="run")
    (tmp_path / "posts" / NOMAD).mkdir(parents=True)
    (tmp_path / "posts" / NOMAD / "1.txt").write_text(text_with_steps(1))
    with serving(monkeypatch):
        found = contamination(run, model="openai/toy", documents="posts")
    # The sample's error is 14 / 8, and gold is at 0.1.
    score = found.comparisons[0].differences["normalised"]
    assert (score.original, score.changed) == pytest.approx((1.75 / 1.65, 0))
    ((point,),) = [each.tasks for each in found.correlations]
    assert (point.task, point.familiarity) == (f"mle-bench/{NOMAD}", pytest.approx(0.25))
    assert found.correlations[0].notes == ["A correlation needs 5 tasks, and has 1."]
