"""TimeSeriesGym's tasks: tables without ids, lists of events, arrays, pickles and code."""

import json
import os
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import proctor
from proctor.agents.agent import command_agent
from proctor.contrib.benchmarks.common.registration import add
from proctor.contrib.integrations.mlebench.exporter import export_run
from proctor.core.config import RunConfig
from proctor.runner.driver import start_run
from support import commands
from support.kaggle import md5, zipped
from support.tasks import HAND_IN_SAMPLE
from support.timeseriesgym import (
    CONTEXT,
    CSDI,
    ECG,
    GAPS,
    GIFT,
    HORIZON,
    MOMENT,
    PRESSURE,
    RAW,
    RESULTS,
    SHIP,
    SLEEP,
    STOMP,
    write_checkout,
    write_data,
    write_hdf5,
)


@pytest.fixture(autouse=True)
def checkout(home, tmp_path):
    add("timeseriesgym", write_checkout(tmp_path / "checkout"), write_data())
    return tmp_path / "checkout"


def grade(name, content):
    Path("file").write_bytes(content.encode() if isinstance(content, str) else content)
    return proctor.grade(f"timeseriesgym/{name}", "file")


def problems(name, file):
    validation = proctor.validate(f"timeseriesgym/{name}", file)
    assert validation.status == "invalid"
    return " ".join(validation.problems)


def test_each_task_is_runnable_or_says_why_not(checkout):
    shutil.rmtree(Path("data", GAPS))
    (found,) = commands.proctor("upstream", "list", "timeseriesgym", "--json").json
    tasks = {task["name"]: task for task in found["tasks"]}
    assert found["suites"] == {"timeseriesgym/all": 12, "timeseriesgym/gradable": 11, "timeseriesgym/lite": 2}
    assert {name for name, task in tasks.items() if not task["runnable"]} == {CSDI, GAPS, GIFT, HORIZON}
    assert "not implemented" in tasks[CSDI]["reason"]
    assert f"{GIFT}/{GIFT}.zip" in tasks[GIFT]["reason"]
    assert f"cd {checkout} && timeseriesgym prepare -c {PRESSURE} " in tasks[GAPS]["reason"]
    assert f"&& timeseriesgym prepare -c {GAPS} " in tasks[GAPS]["reason"]
    assert {name for name, task in tasks.items() if task["medals"]} == {PRESSURE}
    assert [name for name, task in tasks.items() if task["trust"] != "verified"] == [STOMP]
    assert tasks[SHIP]["runnable"]


def test_a_task_that_cannot_run_is_refused_by_name_before_any_is_prepared(home):
    with pytest.raises(proctor.ProctorError, match=f"(?s){GIFT}' cannot be run.*{CSDI}' cannot be run"):
        proctor.run([f"timeseriesgym/{name}" for name in ("all", GIFT, CSDI)], command="true")
    assert not list(home.glob("prepared/timeseriesgym*"))


def test_a_suite_runs_without_the_tasks_that_cannot_and_says_so(checkout):
    for suite, names in {"some": [GIFT, PRESSURE, CSDI], "none": [GIFT, CSDI]}.items():
        (checkout / f"experiments/splits/{suite}.txt").write_text("\n".join(names))
    add("timeseriesgym", checkout, Path("data"))
    run = start_run("timeseriesgym/some", command_agent(HAND_IN_SAMPLE), RunConfig())
    assert [(each.task, each.score) for each in run.attempts] == [(f"timeseriesgym/{PRESSURE}", 2)]
    without_data, without_grader = proctor.report(run.path).groups[0].warnings[:2]
    assert re.match(f"'timeseriesgym/{GIFT}' was left out.*not on Kaggle", without_data)
    assert re.match(f"'timeseriesgym/{CSDI}' was left out.*not implemented", without_grader)
    with pytest.raises(proctor.ProctorError, match=f"(?s){GIFT}' cannot be run.*{CSDI}' cannot be run"):
        start_run("timeseriesgym/none", command_agent("true"), RunConfig())


def test_an_upstream_task_cannot_be_checked():
    done = commands.proctor("task", "check", f"timeseriesgym/{PRESSURE}")
    assert (done.status, "is an upstream task, and cannot be checked" in done.err) == (2, True)


def test_an_export_never_sums_results_of_unlike_trust():
    command = f"{HAND_IN_SAMPLE}; echo 'double = lambda x: x + 1' > /home/submission/submission.py"
    run = proctor.run([f"timeseriesgym/{x}" for x in (STOMP, PRESSURE)], command=command)
    done = export_run(run.path, Path("group"))
    report = json.loads(Path(done.files["reports"][0]).read_text())
    assert (report["total_runs"], report["total_valid_submissions"], len(report["competition_reports"])) == (1, 1, 2)
    assert report["proctor"]["totals_by_trust"]["unverified"]["total_valid_submissions"] == 1
    assert "only its most trusted results" in " ".join(done.warnings)


@pytest.mark.parametrize(("name", "medal"), [(PRESSURE, "gold"), (GAPS, None)])
def test_a_derived_task_has_its_parents_grader_and_only_a_medal_goes_by_the_rounded_score(name, medal):
    found = grade(name, "id,pressure\n3,3\n2,2\n1,1.300003\n")
    assert found.score == pytest.approx(0.100001, abs=1e-12)
    assert (found.rounded_score, found.medal, found.direction) == (0.1, medal, "lower")


def test_a_table_without_ids_is_paired_by_position_and_a_dummy_leaderboard_gives_no_medal():
    found = grade(ECG, "label\n0\n1\n3\n3\n")
    assert (found.score, found.medal, found.leaderboard) == (0.75, None, None)
    assert "3 rows, and the sample 4" in grade(ECG, "label\n0\n1\n2\n").problems[0]
    assert "NaN" in grade(ECG, "label\n0\nNaN\n2\n3\n").problems[0]


def test_a_list_of_events_may_have_any_length():
    header = "score,event,step,series_id\n"
    assert grade(SLEEP, f"{header}1,wakeup,40,a\n1,onset,10,a\n1,onset,30,a\n").score == 0.75
    assert "not in the sample" in grade(SLEEP, f"{header}1,nap,40,a\n").problems[0]


def test_an_array_must_have_the_samples_shape_and_only_numbers():
    for array, said in [(np.ones(3), "shape (3,)"), (np.full((2, 3), np.nan), "NaN"), ([{}], "cannot be read")]:
        np.save("a.npy", array)
        assert said in problems(MOMENT, "a.npy")


def test_hdf5_with_a_group_or_with_fields():
    write_hdf5(
        "write('both.h5', 'labels', dict(b=np.zeros(3), a=np.zeros(2)))\n"
        "write('one.h5', 'submission', dict(a=np.ones(2)))\n"
        "write('fields.h5', 'submission', fields(1, 2.5))"
    )
    found = proctor.grade(f"timeseriesgym/{HORIZON}", "both.h5")
    assert (found.score, found.notes[0]) == (2.5, "Their figures: a 1.0, b 4.0.")
    assert problems(HORIZON, "one.h5") == "The array 'b' is missing."
    assert proctor.grade(f"timeseriesgym/{GIFT}", "fields.h5").score == 1.5


class Evaluated:
    def __init__(self, expression):
        self.expression = expression

    def __reduce__(self):
        return eval, (self.expression,)


def test_a_pickle_is_read_without_the_answers_and_must_be_plain_data():
    found = grade(CONTEXT, pickle.dumps(RESULTS | {"Task": [{"seed": 1, "score": np.float64(0.25)}]}))
    assert (found.score, found.trust) == (1, "verified")
    # It gives the right results only where it sees neither the answers nor the benchmark's code.
    places = [str(Path("data").resolve()), "/home/answers.pkl", "/home/upstream/timeseriesgym"]
    looking = Evaluated(f"{{}} if any(map(__import__('os').path.exists, {places})) else {RESULTS}")
    assert grade(CONTEXT, pickle.dumps(looking)).score == 1
    always_equal = Evaluated("{'Task': __import__('unittest.mock').mock.ANY, (1, 2): None}")
    assert "something other than" in grade(CONTEXT, pickle.dumps(always_equal)).problems[0]


def test_code_that_fails_is_the_agents_fault():
    assert grade(STOMP, "def double(:\n").problems == ["Line 1 is not valid Python."]
    found = grade(STOMP, "raise SystemExit(0)\n")
    assert (found.status, found.trust) == ("invalid", "unverified")


def test_a_run_grades_each_tasks_own_file_and_keeps_unverified_results_apart():
    command = """cd /home/submission; grep -o '/home/submission/[a-z_.]*' /home/instructions.txt
    case $COMPETITION_ID in
      stomp*) echo 'double = lambda x: x + 1' > submission.py ;;
      moment*) cp /home/data/sample_submission.npy anomaly_score.npy; /home/validate_submission.sh ;;
    esac"""
    run = proctor.run([f"timeseriesgym/{name}" for name in (MOMENT, STOMP)], command=command, out="run")
    arrays, code = run.attempts
    told = (arrays.path / "logs/console.log").read_text().splitlines()
    assert told == ["/home/submission/anomaly_score.npy", '{"result": "Submission is valid."}']
    assert [(each.score, each.trust) for each in run.attempts] == [(0, "verified"), (0.5, "unverified")]
    assert code.snapshots[-1].path == "submission/submission.py"
    assert json.loads(Path("run/plan.json").read_text())["tasks"][1]["upstream"]["trust"] == "unverified"
    groups = proctor.report("run").groups
    assert [(each.trust, each.ranked, each.attempts) for each in groups] == [
        ("verified", True, 1),
        ("unverified", False, 1),
    ]
    assert "Not ranked: its results are not verified" in commands.proctor("report", "run").out


def test_a_kaggle_task_is_prepared_and_checked_at_any_depth(checkout):
    archive = zipped({"train.csv": RAW})
    shutil.rmtree(Path("data", PRESSURE, "prepared"))
    Path("data", PRESSURE, f"{PRESSURE}.zip").write_bytes(archive)
    preparer = write_checkout(checkout, md5(archive)) / "timeseriesgym/competitions" / PRESSURE / "prepare.py"
    preparer.write_text(preparer.read_text().replace('text("more")', 'text("less")'))
    add("timeseriesgym", checkout, Path("data"))
    with pytest.raises(proctor.ProctorError, match=r"public/deep/more\.npy differs"):
        proctor.prepare(f"timeseriesgym/{PRESSURE}")
    add("timeseriesgym", write_checkout(checkout, md5(archive)), Path("data"))
    assert proctor.run(f"timeseriesgym/{PRESSURE}", command=HAND_IN_SAMPLE).attempts[0].score == 2


def test_parity(checkout):
    done = commands.proctor("upstream", "parity", "timeseriesgym", checkout, "--task", GAPS, "--task", ECG, "--json")
    assert [(task["differences"], task["skipped"]) for task in done.json["tasks"]] == [([], None)] * 2
    assert done.status == 0


@pytest.mark.upstream
def test_a_real_checkout():
    if not (checkout := os.environ.get("TIMESERIESGYM_CHECKOUT")):
        pytest.skip("TIMESERIESGYM_CHECKOUT names no checkout")
    added = commands.proctor("upstream", "add", "timeseriesgym", checkout, "--data-dir", "none", "--json").json
    assert [added["suites"][f"timeseriesgym/{name}"] for name in ("all", "lite", "gradable")] == [33, 6, 31]
    assert all(task["runnable"] or task["reason"] for task in added["tasks"])
    done = commands.proctor("upstream", "parity", "timeseriesgym", checkout, "--json")
    assert (done.status, sum(not task["skipped"] for task in done.json["tasks"])) == (0, 20)
