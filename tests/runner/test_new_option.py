"""A new condition takes three edits: its declaration, the signature of `run`, and the place that uses it."""

import json
import subprocess
import sys

import pytest

import proctor

SCRIPT = """
import json
import shutil
from importlib.machinery import SourceFileLoader
from pathlib import Path

EDITS = {
    "proctor.core.config": ("    seeds: int =", '    effort: str = _option("condition", "LEVEL", "Help.", "low")\\n'),
    "proctor.api.runs": ("    seeds: int = 1,", '    effort: str = "low",\\n'),
    "proctor.runner.job": ('            "PROCTOR_SEED":', '            "EFFORT": plan.option("effort"),\\n'),
}

def get_code(loader, name, unedited=SourceFileLoader.get_code):
    if name not in EDITS:
        return unedited(loader, name)
    place, line = EDITS[name]
    return compile(loader.get_source(name).replace(place, line + place, 1), loader.path, "exec")

SourceFileLoader.get_code = get_code

import typer

import proctor
from proctor.cli.app import build_app

def run(out, **options):
    return proctor.run("toy", command="echo $EFFORT", out=out, **options)

def printed(attempt):
    return (attempt.path / "logs/console.log").read_text().strip()

def refusal(action):
    try:
        action()
    except proctor.ProctorError as error:
        return str(error)

low, high = run("low"), run("high", effort="high")
seen = {"printed": [printed(each.attempts[0]) for each in (low, high)]}
seen["labels"] = sorted(group.label for group in proctor.report(low, high).groups)
seen["warnings"] = proctor.compare(high, low).differences[0].warnings
departures = [proctor.verify(each).departures for each in (low, high)]
seen["departures"] = [[each.message for each in found if each.kind == "effort"] for found in departures]

run("one", seeds=2, shard="1/2"), run("two", seeds=2, shard="2/2", effort="high")
seen["merge"] = refusal(lambda: proctor.merge(["one", "two"], out="whole"))
shutil.rmtree("two/attempts")
seen["resumed"] = printed(proctor.resume("two").attempts[0])

with proctor.Gym("toy", effort="high") as gym:
    gym.reset()
    seen["gym"] = gym.step("echo $EFFORT").output.strip()

commands = typer.main.get_command(build_app())
parameters = [commands.get_command(None, name).params for name in ("run", "shell")]
seen["flags"] = [any("--effort" in each.opts for each in own) for own in parameters]

Path("grid.toml").write_text(Path("grid.toml").read_text() + 'effort = ["low", "high"]')
seen["cells"] = {cell.name: cell.left.attempts for cell in proctor.experiment("grid.toml", dry_run=True).cells}
print(json.dumps(seen))
"""


@pytest.mark.usefixtures("home")
def test_a_declared_condition_is_planned_pooled_compared_merged_and_varied(task, tmp_path):
    (tmp_path / "grid.toml").write_text("schema = 1\ntasks = ['toy']\ncommand = 'true'\n")
    assert proctor.experiment(tmp_path / "grid.toml").complete
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert (seen["printed"], seen["resumed"], seen["gym"]) == (["low", "high"], "high", "high")
    assert seen["labels"] == ["command", "command, effort high"]
    assert any("effort high against none" in warning for warning in seen["warnings"])
    assert seen["departures"] == [[], ["The run was made with --effort high."]]
    assert seen["merge"].endswith("Give every shard the same --effort.")
    assert seen["flags"] == [True, True]
    # The cell that ran before the option existed is the one with its default, and a plan stores no default.
    assert seen["cells"] == {"command": 0, "command_effort-high": 1}
    assert "options" not in json.loads((tmp_path / "low/plan.json").read_text())

    # This process lacks the option, as an earlier release would.
    assert len(proctor.report(tmp_path / "low", tmp_path / "high").groups) == 2
    (tmp_path / "high/attempts/toy/0/result.json").unlink()
    with pytest.raises(proctor.ProctorError, match="has the option 'effort'"):
        proctor.resume(tmp_path / "high")
