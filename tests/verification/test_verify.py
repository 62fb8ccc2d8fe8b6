"""Grading a run again: to verify it, and under a later task."""

import shutil
from pathlib import Path

import pytest

import proctor
from proctor.records.grade import Grade, SubtaskGrade
from proctor.records.regrades import as_regraded
from proctor.tasks.anchors import Anchors, MeasuredAnchors
from proctor.tasks.cache_cleanup import clean
from proctor.verification.agreement import Scores, compare
from proctor.verification.integrity import check_integrity
from support import commands
from support.forging import blamed, contents, forge_grade, forge_plan, rechain, reseal
from support.programs import EXACT, write_program_task
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE, write_task

pytestmark = pytest.mark.usefixtures("home")

FIRST = "attempts/toy/0"
PREPARE = """
def prepare(raw, public, private, seed):
    (public / "sample_submission.csv").write_text("id,y\\n1,0\\n")
    (private / "answers.csv").write_text(f"id,y\\n1,{seed}\\n")
"""


@pytest.fixture
def run(task):
    return proctor.run(task, agent="sample", seeds=2, out="run").path


def reason(found):
    assert (found.verdict, found.faults) == ("intact", [])
    return found.attempts[0].detail


def fix(task, version=2):
    """The sample's mean error becomes (1 + 2 + 3 + 8) / 4 = 3.5."""
    (task / "private/answers.csv").write_text("id,y\n1,1\n2,2\n3,3\n4,8\n")
    config = (task / "task.toml").read_text().replace("version = 1", f"version = {version}")
    (task / "task.toml").write_text(config.replace("trivial = 1.0", "trivial = 4.0"))


def test_an_untouched_run_verifies_as_a_folder_and_as_an_archive_and_is_not_written_to(run):
    moved = run.rename("moved")
    before = {path: path.stat().st_ctime_ns for path in (moved, *moved.rglob("*"))}
    found = proctor.verify(moved)
    assert (found.verdict, [(each.regraded, each.regraded_score) for each in found.attempts]) == (
        "verified",
        [("same", SAMPLE_SCORE)] * 2,
    )
    assert {path: path.stat().st_ctime_ns for path in (moved, *moved.rglob("*"))} == before
    archive = shutil.make_archive("packed", "zip", ".", "moved")
    assert proctor.verify(archive, digest=f"sha256:{found.digest.upper()}").verdict == "verified"
    other = proctor.verify(archive, digest="0" * 64)
    assert (other.verdict, other.intact, other.digest) == ("failed", True, found.digest)
    with pytest.raises(proctor.ProctorError, match="64 hex digits"):
        proctor.verify(archive, digest=found.digest[:8])


def test_the_command(run, task):
    task.rename("elsewhere")
    done = commands.proctor("verify", "run")
    assert done.status == 0
    assert "run: intact, not regraded." in done.out
    assert f"Digest: {check_integrity(run).digest}" in done.out
    (run / "attempts/toy/1/code/\x1b[2J\nrun: verified").touch()
    done = commands.proctor("verify", "run")
    assert (done.status, "\x1b" in done.out, "\nrun: verified" in done.out) == (1, False, False)
    assert "attempts/toy/1/code/" in done.out


@pytest.mark.slow
def test_the_command_as_json_and_with_a_replay(run):
    done = commands.proctor("verify", shutil.make_archive("packed", "gztar", run), "--replay", "--json")
    assert (done.status, [each["reproduced"] for each in done.json["replays"]]) == (0, [True, True])
    shutil.rmtree(run / "attempts/toy/1")
    done = commands.proctor("verify", "run", "--replay", "--json")
    assert (done.status, done.json["verdict"], done.json["faults"][0]["path"]) == (1, "failed", "attempts/toy/1")
    assert done.json["replays"] == []


@pytest.mark.slow
def test_a_replay_that_is_not_reproduced_exits_with_1(task):
    random = "$(od -An -N4 -tu4 /dev/urandom | tr -d ' ')"
    proctor.run(
        task, command=f'printf "id,y\\n1,{random}\\n2,2\\n3,3\\n4,4\\n" > $SUBMISSION_DIR/submission.csv', out="r"
    )
    done = commands.proctor("verify", "r", "--replay", "--json")
    assert (done.status, done.json["verdict"], done.json["replays"][0]["reproduced"]) == (1, "verified", False)


@pytest.mark.parametrize(
    "facts", [{"score": 2.4999}, {"medal": "gold"}, {"beats_trivial": True}, {"trust": "unverified"}]
)
def test_a_forgery_that_is_consistent_with_itself_is_caught_by_grading(run, facts):
    forge_grade(run / FIRST, **facts)
    assert check_integrity(run).intact
    found = proctor.verify(run)
    assert (found.verdict, blamed(found)) == ("failed", [f"{FIRST}/result.json"])
    assert f"is stored as {str(*facts.values()).lower()}" in found.faults[0].problem


def test_a_forged_snapshot_and_a_forged_anchor(run):
    forge_plan(run, lambda plan: plan["tasks"][0]["anchors"].update(trivial=9.0))
    rechain(run / FIRST, lambda event: event.update({"snapshots": [0.5]} if event["event"] == "graded" else {}))
    reseal(run / FIRST / "result.json", lambda result: result["snapshots"][0].update(score=0.5))
    anchor, snapshot = map(str, proctor.verify(run).faults)
    assert anchor == "plan.json misstates the anchors of 'toy'."
    assert "the score of snapshot 1 is stored as 0.5, and grading again gives 2.5" in snapshot


def test_only_the_planned_task_with_the_planned_data_is_used(run, task):
    copy = shutil.copytree(task, "copy")
    (task / "private/answers.csv").write_text("id,y\n1,0\n2,0\n3,0\n4,0\n")
    assert "data here is not the same" in reason(proctor.verify(run))
    fix(task)
    assert "is version 2, and the run's was 1" in reason(proctor.verify(run))
    shutil.rmtree(task)
    assert "--task" in reason(proctor.verify(run))
    assert proctor.verify(run, tasks=copy).verdict == "verified"
    with pytest.raises(proctor.ProctorError, match="which this run does not have"):
        proctor.verify(run, tasks=write_task(Path("other")))


def test_a_plan_cannot_have_a_task_loaded_that_came_with_it(run, task, tmp_path):
    for origin in ("toy", "./toy", "/proc/self/cwd/toy", f"{run}/../toy"):
        forge_plan(run, lambda plan, origin=origin: plan["tasks"][0].update(origin=origin))
        assert "--task" in reason(proctor.verify(run))
    inside = shutil.copytree(task, run / "__MACOSX/toy")
    forge_plan(run, lambda plan: plan["tasks"][0].update(origin=str(inside)))
    assert "not loaded unasked" in reason(proctor.verify(run))
    forge_plan(run, lambda plan: plan["tasks"][0].update(origin=str(task)))
    (task / "starter").symlink_to(tmp_path)
    assert "holds a link" in reason(proctor.verify(run))
    (task / "starter").unlink()
    (task / "prepare.py").write_text(PREPARE)
    for side in ("public", "private"):
        shutil.rmtree(task / side)
    (task / "task.toml").write_text((task / "task.toml").read_text() + "[prepare]\nnetwork = true\n")
    assert "fetches files" in reason(proctor.verify(run))


def test_a_program_is_graded_in_a_sandbox_whatever_the_plan_says(tmp_path):
    task = write_program_task(tmp_path / "toy", extra="[[subtasks]]\nid = 'double'\nprimary = true")
    probe = f"import os\nassert not os.path.exists({str(task)!r}) and not os.path.exists('.DS_Store')\n{EXACT}"
    run = proctor.run(task, command=f"cat > method.py <<'END'\n{probe}\nEND", out="run")
    assert run.attempts[0].score == 0
    forge_plan(run.path, lambda plan: plan.update(sandbox="none"))
    (run.path / FIRST / "code/.DS_Store").touch()
    found = proctor.verify(run)
    assert (found.verdict, "sandbox" in [each.kind for each in found.departures]) == ("verified", True)
    assert [each.added for each in proctor.regrade(run)] == [False]


@pytest.mark.slow
def test_a_program_that_scores_otherwise_each_time(tmp_path):
    task = write_program_task(tmp_path / "toy", extra="[[subtasks]]\nid = 'double'\nprimary = true")
    count = "import time\ndef predict(name, x):\n    return 2 * x + 10 + time.time() % 1e6 / 1e4\n"
    run = proctor.run(task, command=f"cat > method.py <<'END'\n{count}\nEND", out="run")
    (attempt,) = proctor.verify(run).attempts
    assert attempt.regraded == "within_noise"
    assert attempt.regraded_score > attempt.score
    forge_grade(run.path / FIRST, score=1.0)
    assert proctor.verify(run).attempts[0].regraded == "different"


@pytest.mark.slow
def test_the_reference_agents_code_is_not_there_to_grade(tmp_path):
    found = proctor.verify(proctor.run(write_program_task(tmp_path / "toy"), agent="reference"))
    assert "the task's solution" in reason(found)
    assert "solutions" in [each.kind for each in found.departures]


@pytest.mark.slow
def test_a_fresh_instance_needs_its_secret(tmp_path):
    task = write_task(tmp_path / "toy", answers=None, files={"prepare.py": PREPARE})
    run = proctor.run(task, command=HAND_IN_SAMPLE, instance="correct horse")
    assert "fresh instance" in reason(proctor.verify(run))
    assert "another secret" in reason(proctor.verify(run, instance="wrong horse"))
    assert proctor.verify(run, instance="correct horse").verdict == "verified"


def test_a_gap_on_a_fresh_instance_is_verified_only_if_the_anchors_here_confirm_it(tmp_path, monkeypatch):
    task = write_task(tmp_path / "toy", answers=None, files={"prepare.py": PREPARE}, extra="[anchors]\nceiling = 0")

    def measure_baseline_as(share):
        """The sample's error is the seed, so it closes 1 - 1 / share of the gap."""
        clean(None)
        monkeypatch.setattr(
            "proctor.grading.anchors.measure.measure",
            lambda task, sandbox: MeasuredAnchors(anchors=Anchors(baseline=share * task.seed)),
        )

    measure_baseline_as(2)
    run = proctor.run(task, command=HAND_IN_SAMPLE, instance="correct horse").path
    forged = shutil.copytree(run, tmp_path / "forged")
    forge_grade(forged / FIRST, gap_closed=0.9)
    assert blamed(proctor.verify(forged, instance="correct horse")) == [f"{FIRST}/result.json"]
    forge_plan(forged, lambda plan: plan["tasks"][0]["anchors"].update(baseline=1e12))
    assert "stored as 0.9, and grading again gives 0.5" in reason(proctor.verify(forged, instance="correct horse"))
    measure_baseline_as(2.001)
    assert proctor.verify(run, instance="correct horse").verdict == "verified"
    forge_plan(run, lambda plan: plan["tasks"][0]["anchors"].pop("ceiling"))
    assert "has a gap" in reason(proctor.verify(run, instance="correct horse"))


def test_a_score_within_the_noise_does_not_cover_a_subtasks_forged_gap():
    def graded(score, gap):
        found = scores(score, noise=0.1)
        subtask = found.grade.subtasks[0].model_copy(update={"baseline": 2.0, "gap_closed": gap})
        return Scores(found.grade.model_copy(update={"subtasks": [subtask]}), [])

    fresh = graded(1.0, 0.5)
    for gap, agreement in ((0.475, "within_noise"), (0.9, "different")):
        assert compare(graded(1.05, gap), fresh, lambda: fresh, has_same_anchors=True)[0] == agreement


def scores(score, noise=None):
    common = {"metric": "mae", "direction": "lower", "status": "scored", "score": score}
    return Scores(Grade(**common, subtasks=[SubtaskGrade(id="a", primary=True, noise=noise, **common)]), [])


@pytest.mark.parametrize(
    ("stored", "gradings", "agreement"),
    [
        (scores(1 + 1e-12), [scores(1.0)], "same"),
        (scores(1.05), [scores(1.0, noise=0.1)], "within_noise"),
        (scores(1.05, noise=9.0), [scores(1.0)] * 3, "different"),
        # The mean is 2 and the deviation 1, and SciPy's t.ppf(0.995, 2) * sqrt(4 / 3) is 11.46.
        (scores(13.4), [scores(1.0), scores(2.0), scores(3.0)], "within_noise"),
        (scores(13.6), [scores(1.0), scores(2.0), scores(3.0)], "different"),
    ],
)
def test_how_far_a_programs_score_may_be_off(stored, gradings, agreement):
    fresh = iter(gradings)
    assert compare(stored, next(fresh), lambda: next(fresh), has_same_anchors=True)[0] == agreement


def test_each_departure_is_listed(task):
    run = proctor.run(task, agent="sample", time="90s", first_seed=3, out="run").path

    def depart(plan):
        plan.update(sandbox="none", image="mine:1", weights=[{"name": "w", "origin": "w", "digest": ""}])
        plan["network"].update(mode="allowlist", allow=["example.org"], tools=["papers"])
        plan["enforcement"].update(memory="none")
        plan["agent"].update(remote=True, gets_solutions=True)
        plan["tasks"][0].update(hinted=True, environment="other")
        plan["models"] = {"model": {"provider": "openai", "name": "m", "server": "localhost"}, "translated": True}

    assert [each.message for each in proctor.verify(run).departures if each.kind == "limits"] == [
        "The time limit was 90s, not the task's 1h: toy."
    ]
    forge_plan(run, depart)
    assert [each.kind for each in proctor.verify(run).departures] == [
        *("network", "tools", "sandbox", "enforcement", "environment", "model", "translation", "hints", "weights"),
        *("solutions", "remote", "seeds", "limits", "environment"),
    ]


def test_regrading_adds_a_grade_once_and_keeps_the_result(run, task):
    assert [each.added for each in proctor.regrade(run)] == [False, False]
    before, digest, old = contents(run), check_integrity(run).digest, shutil.copytree(task, "old")
    fix(task)
    done = commands.proctor("regrade", "run")
    assert (done.status, done.out.splitlines()[2].split()) == (0, ["toy", "0", "1", "2.5", "2", "3.5", "added"])
    after = contents(run)
    assert before.items() <= after.items()
    assert f"{FIRST}/grades/1.json" in after
    assert [(each.old_score, each.score, each.added) for each in proctor.regrade(run)] == [(2.5, 3.5, False)] * 2
    assert contents(run) == after
    assert proctor.verify(run, tasks=old, digest=digest).verdict == "verified"
    assert "2 of those grades could be checked" in " ".join(proctor.verify(run).notes)

    stored = proctor.read_run(run)
    later = as_regraded(stored)
    assert [(each.plan.tasks[0].version, each.plan.tasks[0].anchors.trivial) for each in (stored, later)] == [
        (1, 1),
        (2, 4),
    ]
    assert [
        (each.task_version, each.score, each.beats_trivial, each.snapshots[-1].score)
        for each in (stored.attempts[0], later.attempts[0])
    ] == [(1, 2.5, False, 2.5), (2, 3.5, True, 3.5)]


def test_a_regrading_that_was_stopped_is_not_pooled_and_a_forged_one_is_caught(run, task):
    fix(task)
    proctor.regrade(run)
    shutil.rmtree(run / FIRST / "grades")
    (run / FIRST / "additions.json").unlink()
    with pytest.raises(proctor.ProctorError, match="Only some attempts"):
        as_regraded(proctor.read_run(run))
    assert [each.added for each in proctor.regrade(run)] == [True, False]
    reseal(run / FIRST / "grades/1.json", lambda later: later["grade"].update(score=0.1))
    reseal(run / FIRST / "additions.json", lambda ledger: ledger["additions"][0].update(sha256=None))
    assert blamed(proctor.verify(run)) == [f"{FIRST}/grades/1.json"]


def test_what_is_not_regraded(run, task):
    fix(task)
    (run / "attempts/toy/1/result.json").unlink()
    assert [(each.added, each.detail) for each in proctor.regrade(run)] == [(True, ""), (False, "It is not done.")]
    shutil.rmtree(task)
    assert "--task" in proctor.regrade(run)[0].detail
    with pytest.raises(proctor.ProctorError, match="Unpack it"):
        proctor.regrade(shutil.make_archive("packed", "zip", run))
    (run / FIRST / "submission/submission.csv").write_text("id,y\n1,1\n2,2\n3,3\n4,8\n")
    with pytest.raises(proctor.ProctorError, match=r"not intact.*submission\.csv"):
        proctor.regrade(run)


def test_a_plan_cannot_count_its_best_task_twice(run):
    forge_plan(run, lambda plan: plan.update(tasks=plan["tasks"] * 2))
    assert "names the task 'toy' more than once" in str(proctor.verify(run).faults[0])


def test_medal_thresholds_follow_a_regrading_and_cannot_be_forged():
    task = write_task(Path("toy"), files={"leaderboard.csv": "score\n1\n2\n3\n"})
    run = proctor.run(task, agent="sample", out="run").path
    forged = shutil.copytree(run, Path("forged"))
    forge_plan(forged, lambda plan: plan["tasks"][0]["standings"].update(bronze=9.0))
    assert list(map(str, proctor.verify(forged).faults)) == ["plan.json misstates the standings of 'toy'."]
    (task / "leaderboard.csv").write_text("score\n4\n5\n6\n")
    proctor.regrade(run)
    assert as_regraded(proctor.read_run(run)).plan.tasks[0].standings.gold == 4
    assert proctor.verify(run).faults == []


def test_a_plan_cannot_name_another_submission_than_its_task_does(run):
    forge_plan(run, lambda plan: plan["tasks"][0].update(submission="code"))
    assert list(map(str, proctor.verify(run).faults)) == ["plan.json misstates the submission of 'toy'."]


def test_a_registered_task_is_found_though_it_is_not_listed(run, task, monkeypatch):
    """As an upstream benchmark's obfuscated tasks are."""
    monkeypatch.setattr("proctor.records.local_tasks.task_folder", {"toy": task}.get)
    monkeypatch.setattr("proctor.tasks.catalog.task_folder", {"toy": task}.get)
    forge_plan(run, lambda plan: plan["tasks"][0].update(origin="toy"))
    assert proctor.verify(run).verdict == "verified"
