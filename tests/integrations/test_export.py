import json
import re
import shutil
from pathlib import Path

import pytest

import proctor
from support import commands
from support.formats import THEIR_KEYS, ranked_task
from support.made_up import scored, write_run

# The error that the agent makes, by task and seed.
AGENT = """
echo 'print(1)' > /home/code/train.py; echo said
case $COMPETITION_ID$PROCTOR_SEED in a0) y=1;; a1) y=5;; b0) y=x;; b1) exit;; esac
printf "id,y\\n1,$y\\n" > /home/submission/submission.csv
"""
RATES = ("made", "valid", "above_median", "bronze", "silver", "gold", "any_medal")


@pytest.fixture
def run(home, tmp_path):
    return proctor.run([ranked_task(tmp_path / name) for name in "ab"], command=AGENT, seeds=2, out="run")


def entries(path):
    return json.loads(Path(path).read_text())["competition_reports"]


def test_a_run_group_and_the_way_back(run, tmp_path):
    done = commands.proctor("export", "run", "--out", "group", "--json")
    group = tmp_path / "group"
    assert (done.status, done.json["warnings"]) == (0, [])
    metadata = json.loads((group / "metadata.json").read_text())
    assert re.fullmatch(r"[-\dT]+-UTC_run-group_command", metadata["run_group"])
    assert [name.split("_")[0] for name in metadata["runs"]] == ["a", "b", "a", "b"]
    assert list(metadata["runs"].values()) == [{"success": True}] * 4
    first, *_, last = (group / name for name in metadata["runs"])
    assert {path.name for path in last.iterdir()} == {"run.log", "submission", "logs", "code"}
    lines = [json.loads(line) for line in (group / "submission.jsonl").read_text().splitlines()]
    assert lines[0] == {
        "competition_id": "a",
        "submission_path": str(first / "submission/submission.csv"),
        "logs_path": str(first / "logs/console.log"),
        "code_path": str(first / "code/train.py"),
    }
    assert lines[3]["submission_path"] is None

    seeds = [entries(path) for path in done.json["reports"]]
    facts = ("score", "gold_medal", "above_median", "submission_exists", "valid_submission", "bronze_threshold")
    assert [[tuple(each[key] for key in facts) for each in seed] for seed in seeds] == [
        [(1, True, True, True, True, 4), (None, False, False, True, False, 4)],
        [(5, False, True, True, True, 4), (None, False, False, False, False, 4)],
    ]

    regraded = commands.proctor("grade", "--submission", group / "submission.jsonl", "--output-dir", "again", "--json")
    same = [key for key in THEIR_KEYS if key != "created_at"]
    for again, exported in zip(regraded.json["competition_reports"], seeds[0] + seeds[1], strict=True):
        assert [again[key] for key in same] == [exported[key] for key in same]

    assert commands.proctor("import", group, "--out", "back").status == 0
    ours, imported = proctor.report("run", "back").groups
    assert [getattr(imported, name) for name in RATES] == [getattr(ours, name) for name in RATES]

    (whole,) = commands.proctor("export", "run", "--out", "one", "--one-report", "--json").json["reports"]
    assert [each["score"] for each in entries(whole)] == [1, None, 5, None]
    for taken in ("group", "run/inside", "group/metadata.json"):
        assert commands.proctor("export", "run", "--out", taken).status == 2


def test_a_run_that_is_unfinished_or_without_its_tasks(run, tmp_path):
    (run.attempts[1].path / "result.json").unlink()
    shutil.rmtree(tmp_path / "a")
    (tmp_path / "secret").write_text("of the user's")
    (run.attempts[0].path / "code/link").symlink_to(tmp_path / "secret")
    done = commands.proctor("export", "run", "--out", "group", "--json")
    first, second = (entries(path)[0] for path in done.json["reports"])
    assert (first["gold_medal"], first["gold_threshold"]) == (True, None)
    assert (second["submission_exists"], second["submission_path"]) == (False, "None")
    assert [warning.split()[1] for warning in done.json["warnings"]] == ["run", "attempt", "thresholds"]
    assert not list((tmp_path / "group").rglob("link"))


def test_a_credential_in_a_stored_run_is_not_exported(tmp_path):
    secret = "hf_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL3o"
    run = write_run(tmp_path / "run", {"a": [scored(None, detail=f"It printed {secret}.", problems=["None."])]})
    plan = json.loads((run / "plan.json").read_text())
    plan["agent"]["env"] = {"HF_TOKEN": secret}
    (run / "plan.json").write_text(json.dumps(plan))
    for name in ("logs/console.log", "code/train.py", "submission/submission.csv"):
        (file := run / "attempts/a/0" / name).parent.mkdir()
        file.write_text(f"before {secret} after\n")
    commands.proctor("export", "run", "--out", "group")
    texts = [path.read_text() for path in (tmp_path / "group").rglob("*") if path.is_file()]
    assert sum(text.startswith("before ") for text in texts) == 3
    assert not any(secret in text for text in texts)


def test_the_reference_agents_code_and_logs_stay_behind(home, tmp_path):
    solution = (
        "import pathlib, sys\n"
        "mark = 'the-withheld-' + 'method'\n"
        "print(mark)\n"
        "for name in ('code/train.py', 'logs/agent.log', 'submission/notes.txt'):\n"
        "    pathlib.Path('/home', name).write_text(mark)\n"
        "pathlib.Path('/home/submission/submission.csv').write_text('id,y\\n1,0\\n')\n"
    )
    task = ranked_task(tmp_path / "a", **{"solutions/reference.py": solution})
    (attempt,) = proctor.run(task, agent="reference", out="run").attempts
    assert "the-withheld-method" in (attempt.path / "logs/console.log").read_text()
    done = commands.proctor("export", "run", "--out", "group")
    files = [path for path in (tmp_path / "group").rglob("*") if path.is_file()]
    assert "submission.csv" in [path.name for path in files]
    assert not [path for path in files if "withheld-" in path.read_text()]
    assert "not ranked" in done.err
    assert "code and logs were left out" in done.err
