"""The scripts of benchmarks/frontier: holding a model's attempt, grading its curve, and the admission test."""

import json
import math
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from scipy import stats

import proctor
from proctor.records.result import Result
from proctor.tasks.catalog import load_task
from proctor.tasks.gaps import Gap
from support.paths import ROOT
from support.programs import GRADER, write_files, write_program_task
from support.tasks import HAND_IN_SAMPLE, SAMPLE, SAMPLE_SCORE, csv_text, write_task

SCRIPTS = ROOT / "benchmarks/frontier"


@contextmanager
def serving(task, out, *options):
    command = [sys.executable, SCRIPTS / "serve.py", task, out, "--cores", "1", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.terminate()


def call(client, *arguments, text=""):
    done = subprocess.run([sys.executable, client, *arguments], input=text, capture_output=True, text=True, check=False)
    return done.stdout, done.returncode


@pytest.fixture
def short_temporary(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("t")))


@pytest.mark.usefixtures("home", "short_temporary")
def test_two_attempts_run_side_by_side_and_outlive_their_clients(task, tmp_path):
    with serving(task, tmp_path / "a") as (server, client), serving(task, tmp_path / "b") as (_, other):
        assert "Your task: A toy" in call(client, "instructions")[0]
        assert call(client, "run", "cd /tmp; (sleep 0.2; echo done > note) &")[1] == 0
        said, status = call(client, "run", text="until [ -s note ]; do sleep 0.1; done\ncat note; exit 3")
        assert (said.splitlines()[0], status) == ("done", 3)
        assert call(other, "run", "test", "-e", "/tmp/note")[1] == 1
        assert call(client, "run", "-t", "0.2", "sleep 60")[1] == 124
        assert "timeout is wrong" in call(client, "run", "-t", "soon", "true")[0]

        with subprocess.Popen([sys.executable, client, "run", "sleep 2; echo late$((1 + 1))"]) as impatient:
            while "late$" not in next((tmp_path / "a").rglob("events.jsonl")).read_text():
                time.sleep(0.02)
            impatient.kill()
        assert "late2" in call(client, "run", HAND_IN_SAMPLE)[0]
        assert call(client, "finish") == ("The attempt is finished.\n", 0)
        assert server.wait(60) == 0
        assert call(client, "run", "true") == ("The attempt is over.\n", 1)
        call(other, "finish")
    assert proctor.read_run(tmp_path / "a/run/1").attempts[0].score == SAMPLE_SCORE


@pytest.mark.usefixtures("home", "short_temporary")
def test_an_attempt_that_is_left_alone_ends_at_its_limit_and_has_a_curve(task, tmp_path, load):
    with serving(task, tmp_path / "a", "--time", "6s", "--minutes", "0.08", "0.1") as (server, client):
        call(client, "run", HAND_IN_SAMPLE)
        assert server.wait(60) == 0
    curve = load("curve").measure_curve(load("curve").BlindAttempt(tmp_path / "a", None), "a script")
    assert curve.ended == "time"
    assert [(point.seconds, point.score) for point in curve.points] == [(4.8, SAMPLE_SCORE), (6, SAMPLE_SCORE)]
    assert "The removable error fell by 0.0%, less than a tenth." in curve.admission.reasons
    assert curve.admission.reasons[-2:] == ["The test needs the minutes 15 and 45.", "The test needs 2 cores."]


@pytest.mark.usefixtures("home", "short_temporary")
def test_an_attempt_can_be_ended_after_one_command_or_once_it_is_solved(tmp_path):
    task = write_task(tmp_path / "toy", extra="[anchors]\nbaseline = 4.0\nceiling = 0.0")
    with serving(task, tmp_path / "a", "--commands", "1") as (server, client):
        assert call(client, "run", "echo only") == ("only\n[The attempt is over.]\n", 1)
        assert server.wait(60) == 0
    exact = "printf 'id,y\\n1,1\\n2,2\\n3,3\\n4,4\\n' > /home/submission/submission.csv"
    with serving(task, tmp_path / "b", "--until", "0.9", "--time", "60s") as (server, client):
        assert call(client, "run", f"{HAND_IN_SAMPLE}; sleep 2")[1] == 0
        call(client, "run", exact)
        assert server.wait(60) == 0
    (attempt,) = proctor.read_run(tmp_path / "b/run/1").attempts
    assert (attempt.ended, attempt.gap_closed) == ("finished", 1)


def test_only_what_is_graded_is_copied_and_only_when_it_has_changed(tmp_path, load):
    files = {"code/method.py": "x", "code/.git/HEAD": "", "logs/log": "", "submission/submission.csv": ""}
    home = write_files(tmp_path / "home", files)
    (home / "code/link").symlink_to(home / "logs/log")
    task = load_task(write_program_task(tmp_path / "program"))
    load("states").Copier(task, "", home, tmp_path, [5, 15]).run(time.monotonic() - 900, threading.Event())
    states = json.loads((tmp_path / "states.json").read_text())["states"]
    assert [state["due"] for state in states] == [120, 240, 285, 300, 720, 840, 885, 900]
    copied = [path.relative_to(tmp_path).as_posix() for path in (tmp_path / "states").rglob("*.*")]
    assert copied == ["states/120/code/method.py"]


def attempt_with(task, out, copies, last):
    """A real run that hands in `last`, said to have taken 45 minutes, and the files that were copied at each second."""
    with proctor.Gym(task, out=out / "run", cores=2) as gym:
        gym.reset()
        for path, text in last.items():
            gym.step(f"cat > /home/{path} <<'END'\n{text}END")
    file = next(out.rglob("result.json"))
    Result.read(file).model_copy(update={"seconds": 2699.0}).write(file)
    states = [{"due": due, "path": str(write_files(out / str(due), files))} for due, files in copies.items()]
    (out / "states.json").write_text(json.dumps({"minutes": [5, 15, 30, 45], "states": states}))
    return out


@pytest.mark.usefixtures("home")
def test_a_tables_curve_passes_over_broken_copies_and_setbacks_and_has_paired_noise(tmp_path, load):
    ids, errors = range(2000), np.random.default_rng(0).exponential(size=2000)
    zeros = csv_text({"id": ids, "y": [0] * 2000})
    task = write_task(tmp_path / "toy", answers=zeros, sample=zeros, extra="[anchors]\nbaseline = 4.0\nceiling = 0.0")

    def table(values, cut=None):
        return {"submission/submission.csv": csv_text({"id": ids, "y": values.tolist()})[:cut]}

    copies = {285: table(errors), 300: table(errors / 9, 900), 900: table(3 * errors), 1800: table(0.9 * errors)}
    out = attempt_with(task, tmp_path / "out", copies, table(0.8 * errors))
    curve = load("curve").measure_curve(load("curve").BlindAttempt(out, None), "a script")
    assert [point.seconds for point in curve.points] == [285, 900, 1800, 2699]
    assert [point.score for point in curve.points] == pytest.approx(errors.mean() * np.array([1, 3, 0.9, 0.8]))
    assert curve.admission.passed
    assert curve.admission.fall == pytest.approx(0.2)
    assert curve.admission.noise == pytest.approx(stats.sem(0.2 * errors) / errors.mean(), rel=0.15)
    assert curve.admission.gap_noise == pytest.approx(stats.sem(0.2 * errors) / 4, rel=0.15)

    write_files(tmp_path / "curves", {"toy/first.json": curve.model_dump_json()})
    _, _, row, _, note = load("frontier_curves").curves([load_task(task)], tmp_path / "curves").splitlines()
    assert row.startswith(
        f"| `toy` | `mae` | 4 | {errors.mean():.3g} ({1 - errors.mean() / 4:.2f}) | {3 * errors.mean():.3g} ("
    )
    assert "| 20% ± 0.4% |" in row or "| 20% ± 0.5% |" in row
    assert note.startswith("Conditions: a script; time 1h; cores 2; ")


@pytest.mark.usefixtures("home")
def test_the_manual_has_solving_times_only_for_a_tasks_present_version(tmp_path, load):
    task = write_task(tmp_path / "toy", extra="[anchors]\nbaseline = 10.0\nceiling = 0.0")
    sample = {"submission/submission.csv": SAMPLE}
    out = attempt_with(task, tmp_path / "out", dict.fromkeys((300, 900, 1800), sample), sample)
    curve = load("curve").measure_curve(load("curve").BlindAttempt(out, None), "a script")
    assert (curve.reached["0.5"] > 0, curve.reached["0.9"]) == (True, None)

    def row_of(**changes):
        write_files(tmp_path / "curves", {"toy/first.json": curve.model_copy(update=changes).model_dump_json()})
        return load("frontier_curves").solving_times([load_task(task)], tmp_path / "curves").splitlines()[2]

    assert row_of(reached={"0.5": 90, "0.9": None}) == "| `toy` | 1.5 | never | 0.75 at 45.0 |"
    assert row_of(version=2) == "| `toy` | not tried |  |  |"


@pytest.mark.usefixtures("home")
def test_a_programs_curve_has_the_noise_of_its_parts_and_gives_a_record(tmp_path, load):
    grader = GRADER.replace('"rows": len(x)', '"parts": abs(predicted - y)')
    subtask = '[[subtasks]]\nid = "double"\nprimary = true'
    task = write_program_task(tmp_path / "toy", program="seeds = 1", extra=subtask, files={"grade.py": grader})
    early, late = ({"code/method.py": f"def predict(name, x):\n    return x * {by}\n"} for by in (1, 1.5))
    broken = {"code/method.py": "def predict(na"}
    out = attempt_with(task, tmp_path / "out", {300: early, 900: broken, 1800: early}, late)
    blind = load("curve").BlindAttempt(out, None)
    curve = load("curve").measure_curve(blind, "a script")
    assert [(point.seconds, point.score) for point in curve.points] == [(300, 2), (300, 2), (1800, 2), (2699, 1)]
    # The errors go from 1 and 3 to 0.5 and 1.5, so the differences have a standard error of 0.5.
    assert (curve.admission.fall, curve.admission.noise) == pytest.approx((0.5, 0.25))
    assert "The fall of 50.0% is under 5 times its noise of 25.0%." in curve.admission.reasons
    load("curve").copy_record(blind, tmp_path / "solutions/record")
    assert (tmp_path / "solutions/record/method.py").read_text() == late["code/method.py"]
    assert [path.name for path in (tmp_path / "solutions/record").rglob("*.*")] == ["method.py"]


@pytest.mark.usefixtures("home")
def test_a_program_whose_score_varies_between_gradings_has_that_as_noise(tmp_path, load):
    grader = GRADER.replace('"rows": len(x)', '"parts": [1, 1]')
    subtask = '[[subtasks]]\nid = "double"\nprimary = true'
    task = write_program_task(tmp_path / "toy", program="seeds = 1", extra=subtask, files={"grade.py": grader})
    early = {"code/method.py": "def predict(name, x):\n    return x\n"}
    varying = "def predict(name, x):\n    return 2 * x + random.SystemRandom().uniform(0.1, 1)\n"
    late = {"code/method.py": f"import random\n{varying}"}
    out = attempt_with(task, tmp_path / "out", dict.fromkeys((300, 900, 1800), early), late)
    admission = load("curve").measure_curve(load("curve").BlindAttempt(out, None), "a script").admission
    assert 0 < admission.noise < 0.3  # three values from 0.1 to 1 deviate by 0.52 at most, and the early error is 2


def change(admission, early, late, *, noise=1e-4, direction="lower", ceiling=None, gap=(2, 0)):
    """Two differences that are `noise` to either side of their mean have that standard error."""
    pairs = [admission.Replicates([early - noise, early + noise], [late, late], 1 / math.sqrt(2))] if early else []
    return admission.Change("t", direction, early, late, ceiling, Gap(*gap, "record"), pairs if noise else [])


@pytest.mark.parametrize(
    ("early", "late", "facts", "reason"),
    [
        (1.0, 0.89, {}, None),
        (1.0, 0.91, {}, "less than a tenth"),
        (1.0, 0.94, {"ceiling": 0.5}, None),
        (0.90, 0.92, {"ceiling": 1.0, "direction": "higher"}, None),
        (0.90, 0.92, {"direction": "higher"}, "has no ceiling"),
        (0.1, 0.08, {"noise": 0.0039}, None),
        (0.1, 0.08, {"noise": 0.0041}, "times its noise"),
        (1.0, 0.5, {"noise": 0.021}, "gap_closed is not under"),
        (1.0, 0.5, {"ceiling": 0.5}, "reached the ceiling"),
        (1.0, 0.5, {"noise": 0}, "is not known"),
        (None, 0.5, {}, "no score"),
    ],
)
def test_each_condition_of_the_admission_test(load, early, late, facts, reason):
    verdict = load("admission").admit([change(load("admission"), early, late, **facts)])
    assert verdict.passed == (reason is None)
    assert [reason in each for each in verdict.reasons] == ([True] if reason else [])


def test_a_subtask_that_is_first_scored_late_adds_no_fall(load):
    admission = load("admission")
    verdict = admission.admit([change(admission, 1.0, 0.85), change(admission, None, 0.1)])
    assert (verdict.passed, verdict.fall) == (False, pytest.approx(0.075))


@pytest.mark.parametrize("late", [0.5, 0.3])
def test_a_subtask_that_ends_at_its_ceiling_does_not_carry_others_that_stand_still(load, late):
    admission = load("admission")
    verdict = admission.admit([change(admission, 0.6, late, ceiling=0.5), change(admission, 1.0, 1.0)])
    assert (verdict.passed, verdict.fall) == (False, 0)


@pytest.mark.usefixtures("home")
def test_each_subtask_starts_from_its_best_early_score_at_the_minutes_of_the_test(tmp_path, load):
    """By minute 15 `double` is as good as it gets, while `triple` is broken. Nothing improves after that."""
    task = write_program_task(tmp_path / "toy", program="seeds = 2")
    factors = ({"double": 1, "triple": 1}, {"double": 1.5}, {"double": 1.5, "triple": 1})
    first, partial, last = ({"code/method.py": f"def predict(name, x):\n    return x * {by}[name]\n"} for by in factors)
    out = attempt_with(task, tmp_path / "out", {300: first, 600: first, 900: partial, 1800: partial}, last)
    states = json.loads((out / "states.json").read_text())
    for minutes in ([5, 15, 45], [5, 10, 15, 45]):
        (out / "states.json").write_text(json.dumps(states | {"minutes": minutes}))
        assert load("curve").measure_curve(load("curve").BlindAttempt(out, None), "a script").admission.fall == 0
