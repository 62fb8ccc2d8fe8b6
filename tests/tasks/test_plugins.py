"""A benchmark and a kind of task that another package adds."""

import json
import shutil
from pathlib import Path

import pytest
from pydantic import TypeAdapter

import proctor
from proctor.tasks.names import TaskId, is_task_id
from proctor.verification.integrity import check_integrity
from support import commands, sums_plugin
from support.tasks import write_task

ANSWER_SIX = "echo 6 > /home/submission/answer.txt; /home/validate_submission.sh"


@pytest.fixture(autouse=True)
def installed(install):
    entry_points = {"proctor.task_sources": {"sums": "sums:SUMS"}, "proctor.task_kinds": {"number": "sums:NUMBER"}}
    install("sums", entry_points, {"sums": Path(sums_plugin.__file__).read_text()})


def test_its_tasks_are_listed_and_others_are_built_on_demand():
    assert "sums/upto/3" in [task["id"] for task in commands.proctor("tasks", "--json").json]
    Path("six.txt").write_text("6")
    assert proctor.grade("sums/upto/100", "six.txt").score == 5044
    with pytest.raises(proctor.ProctorError, match="Unknown task"):
        proctor.load_task("sums/../upto/3")


def test_a_run_is_resumed_verified_regraded_and_reported(home):
    run = proctor.run("sums/small", command=ANSWER_SIX)
    assert [(each.task, each.score, each.exit_code) for each in run.attempts] == [
        ("sums/upto/3", 0, 0),
        ("sums/upto/4", 4, 0),
    ]
    (run.attempts[1].path / "result.json").unlink()
    assert [each.score for each in proctor.resume(run.path).attempts] == [0, 4]
    assert commands.proctor("verify", run.path, "--json").json["verdict"] == "verified"
    assert [(each.score, each.added) for each in proctor.regrade(run.path)] == [(0, False), (4, False)]
    assert "sums/upto/4" in commands.proctor("report", run.path).out
    assert len(proctor.audit(run.path)) == 2
    assert commands.proctor("report", run.path, "--html", "site").status == 0


def test_a_run_is_read_without_the_package_and_names_no_module_to_import(home):
    run = proctor.run("sums/upto/3", command=ANSWER_SIX)
    Path("sums.py").write_text("open('imported', 'w')")
    without = {"PYTHONPATH": ""}
    assert "sums/upto/3" in commands.proctor("report", run.path, env=without).out
    assert "Install the package" in json.dumps(commands.proctor("verify", run.path, "--json", env=without).json)
    assert not Path("imported").exists()


def test_an_agent_that_names_its_kinds_is_not_started_on_another(home):
    Path("agent").mkdir()
    Path("agent/agent.toml").write_text(f'schema = 1\nname = "a"\ncommand = "{ANSWER_SIX}"\nsubmits = ["table"]\n')
    (attempt,) = proctor.run("sums/upto/3", agent="./agent").attempts
    assert attempt.status == "missing"


def test_a_folder_cannot_take_the_id_of_its_task():
    config = write_task(Path("toy")) / "task.toml"
    config.write_text(config.read_text().replace('"toy"', '"sums/upto/3"'))
    with pytest.raises(proctor.ProctorError, match="have a slash"):
        proctor.load_task("toy")


def test_verify_names_a_stray_file_and_an_unplanned_seed_of_a_task_that_ends_in_a_number(home):
    run = proctor.run("sums/upto/3", command=ANSWER_SIX)
    (run.path / "attempts/sums/upto/3/notes.txt").write_text("Mine.")
    shutil.copytree(run.attempts[0].path, run.path / "attempts/sums/upto/3/7")
    faults = {fault.path: fault.problem for fault in check_integrity(run.path).faults}
    assert faults.keys() == {"attempts/sums/upto/3/notes.txt", "attempts/sums/upto/3/7"}
    assert faults["attempts/sums/upto/3/7"] == "is an attempt that the plan does not have"


def test_an_export_keeps_the_whole_id_so_that_it_can_be_graded_again(home):
    run = proctor.run("sums/upto/3", command=ANSWER_SIX)
    assert commands.proctor("export", run.path, "--out", "group").status == 0
    assert json.loads(Path("group/submission.jsonl").read_text())["competition_id"] == "sums/upto/3"
    graded = commands.proctor("grade", "--submission", "group/submission.jsonl", "--output-dir", "graded", "--json")
    assert [entry["score"] for entry in graded.json["competition_reports"]] == [0]


def test_no_attempt_is_stored_inside_another(install, home):
    module = Path(sums_plugin.__file__).read_text().replace('"upto"', '"0"').replace('"sums-1"', '"more-1"')
    install("more", {"proctor.task_sources": {"toy": "more:SUMS"}}, {"more": module.replace("sums/", "toy/")})
    with pytest.raises(proctor.ProctorError, match="at 'toy/0/3' would be stored inside one at 'toy'"):
        proctor.run([write_task(Path("toy")), "toy/0/3"], command="true")
    assert not Path("runs").exists()


def test_an_id_that_no_folder_could_be_named_after_is_unknown():
    assert is_task_id(f"{'a' * 100}/{'b' * 100}")
    assert not is_task_id("/".join(["a" * 100] * 3))
    with pytest.raises(ValueError, match="201"):
        TypeAdapter(TaskId).validate_python("/".join(["a" * 100] * 3))
