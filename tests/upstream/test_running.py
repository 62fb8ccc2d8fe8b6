"""Runs on upstream tasks: what the agent sees, and what is recorded and reported."""

import json
import os
import shutil
from pathlib import Path

import pytest

import proctor
from proctor.contrib.benchmarks.common.registration import add
from proctor.contrib.benchmarks.mle_bench.facts import LEAKS
from support import commands
from support.tasks import HAND_IN_SAMPLE, hand_in
from support.upstream import NOMAD, PIZZA, SHIP, TAXI, perfect_submission, write_checkout, write_data


@pytest.fixture(autouse=True)
def checkout(home, tmp_path):
    add("mle-bench", write_checkout(tmp_path / "checkout"), write_data(tmp_path / "data"))
    return tmp_path / "checkout"


def printed(attempt):
    return (attempt.path / "logs/console.log").read_text()


def states():
    return {path: (path.stat().st_mode, path.stat().st_ctime_ns) for path in Path("data").rglob("*")}


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_the_agent_gets_their_public_folder_and_our_briefing(home, sandbox):
    (images := Path("data", PIZZA, "prepared/public/images")).mkdir()
    (images / "a.txt").write_text("a picture\n")
    before = states()
    look = "echo $COMPETITION_ID; cd /home/data; ls; cat images/a.txt description.md; cp task.json /home/logs"
    run = proctor.run(f"mle-bench/{PIZZA}", command=f"{look}; {HAND_IN_SAMPLE}", sandbox=sandbox, out="run")
    (attempt,) = run.attempts
    names = ["description.md", "images", "sampleSubmission.csv", "sample_submission.csv", "task.json", "test.csv"]
    assert printed(attempt).splitlines() == [PIZZA, *names, "train.csv", "a picture", f"# All about {PIZZA}"]
    told = json.loads((attempt.path / "logs/task.json").read_text())
    assert [told[key] for key in ("id", "id_columns", "direction")] == [PIZZA, ["request_id"], "higher"]
    assert (attempt.score, attempt.path) == (0.5, Path("run/attempts/mle-bench", PIZZA, "0").resolve())
    assert states() == before
    assert not [path for path in (home / "prepared").rglob("*.csv") if path.lstat().st_size and not path.is_symlink()]


def test_the_data_is_read_only_the_answers_are_out_of_sight_and_validation_works(checkout, home, tmp_path):
    places = ["/home/data/../private", tmp_path / "data", checkout, home / "upstream"]
    look = "; ".join(f"test -e {place} && echo sees {place}" for place in places)
    write = "for f in new train.csv task.json; do touch /home/data/$f 2>/dev/null && echo wrote $f; done"
    command = f"{look}; {write}; {HAND_IN_SAMPLE}; /home/validate_submission.sh"
    (attempt,) = proctor.run(f"mle-bench/{SHIP}", command=command).attempts
    assert printed(attempt) == '{"result": "Submission is valid."}\n'


@pytest.mark.parametrize("target", ["../private", "../private/test.csv", ".."])
def test_a_link_to_the_answers_is_refused(target):
    Path("data", SHIP, "prepared/public/extra").symlink_to(target)
    with pytest.raises(proctor.ProctorError, match="leads to the answers"):
        proctor.prepare(f"mle-bench/{SHIP}")


def test_data_that_the_sandboxs_user_could_not_read_is_named(monkeypatch):
    Path("data", SHIP, "prepared/public/train.csv").chmod(0o600)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(proctor.ProctorError, match="chmod -R o"):
        proctor.prepare(f"mle-bench/{SHIP}", sandbox="none")


def test_a_sample_that_lies_beside_the_answers_is_not_shown(checkout):
    config, prepared = checkout / "mlebench/competitions" / SHIP / "config.yaml", Path("data", SHIP, "prepared")
    config.write_text(config.read_text().replace("public/sample", "private/sample"))
    (prepared / "public/sample_submission.csv").rename(prepared / "private/sample_submission.csv")
    add("mle-bench", checkout, Path("data"))
    command = f"ls /home/data; cat /home/instructions.txt; {hand_in(perfect_submission(SHIP))}"
    run = proctor.run(f"mle-bench/{SHIP}", command=command)
    assert "sample_submission.csv" not in printed(run.attempts[0])
    assert run.attempts[0].medal == "gold"
    assert run.plan.tasks[0].upstream.modified
    assert any("was modified" in warning for warning in run.plan.warnings)


def test_a_report_gives_medals_with_and_without_leaks_and_none_from_a_pointer():
    command = f"{HAND_IN_SAMPLE}; [ $COMPETITION_ID != {PIZZA} ] || {hand_in(perfect_submission(PIZZA))}"
    proctor.run("mle-bench/split75", command=command, out="run")
    nomad, pizza, taxi = json.loads(Path("run/plan.json").read_text())["tasks"]
    assert (len(nomad["upstream"]["commit"]), nomad["upstream"]["modified"]) == (40, False)
    assert (pizza["upstream"]["leak"], taxi["leaderboard"]) == (LEAKS[PIZZA], None)
    (group,) = commands.proctor("report", "run", "--json").json["groups"]
    assert group["any_medal"].items() >= {"mean": 0.5, "sem": None, "tasks": 2}.items()
    assert group["any_medal_without_leaks"].items() >= {"mean": 0, "sem": None, "tasks": 1}.items()
    shown = commands.proctor("report", "run").out
    for said in ("Any medal, without leaks", "1 gold, known leak", f"No medals on mle-bench/{TAXI}"):
        assert said in shown


def test_obfuscated_descriptions_name_no_task_and_are_never_pooled():
    command = f"echo $COMPETITION_ID; cat /home/instructions.txt /home/data/*.md /home/data/*.json; {HAND_IN_SAMPLE}"
    plain, hidden = (proctor.run(f"{name}/dev", command=command) for name in ("mle-bench", "mle-bench-obfuscated"))
    assert "Predict the missing column" in printed(hidden.attempts[0])
    assert "titanic" not in printed(hidden.attempts[0])
    assert plain.attempts[0].score == hidden.attempts[0].score == 0.25
    assert len(proctor.report(plain, hidden).groups) == 2


def test_only_a_registered_task_with_its_own_code_is_used(checkout):
    task = proctor.load_task(f"mle-bench/{SHIP}")
    with pytest.raises(proctor.ProctorError, match="is not registered"):
        proctor.prepare(shutil.copytree(task.folder, "copy"))
    (checkout / "mlebench/utils.py").write_text("")
    add("mle-bench", checkout, Path("data"))
    with pytest.raises(proctor.ProctorError, match="added again with other code"):
        proctor.grade(task, Path("data", SHIP, "prepared/private/test.csv"))


def test_resume_and_clean(home, tmp_path):
    (agent := tmp_path / "agent").mkdir()
    lines = ["schema = 1", 'name = "steady"', f'command = "{HAND_IN_SAMPLE}"', 'resume = "true"']
    (agent / "agent.toml").write_text("\n".join(lines))
    (attempt,) = proctor.run(f"mle-bench/{NOMAD}", agent=agent, out="run").attempts
    assert list((home / "unfinished").iterdir()) == []
    before = states()
    assert (
        len(commands.proctor("clean", f"mle-bench/{NOMAD}", "--json").json["removed"]) == 2
    )  # and its mark of soundness
    (attempt.path / "result.json").unlink()
    assert proctor.resume("run").attempts[0].score == 1.75
    assert len(commands.proctor("clean", "--json").json["removed"]) == 1
    assert states() == before
    (attempt.path / "result.json").unlink()
    answers = Path("data", NOMAD, "prepared/private/test.csv")
    answers.write_text(answers.read_text().replace("4.0", "5.0"))
    with pytest.raises(proctor.ProctorError, match="The data of task"):
        proctor.resume("run")
