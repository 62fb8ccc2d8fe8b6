"""A run of a built-in task's earlier version, which an earlier release stored."""

import shutil
from pathlib import Path

import pytest

import proctor
from support import commands
from support.forging import forge_plan

pytestmark = pytest.mark.usefixtures("catalog_home")

TASK = "meat-spectra"


@pytest.fixture
def run(tmp_path):
    earlier = shutil.copytree(proctor.load_task(TASK).folder, tmp_path / TASK)
    config = earlier / "task.toml"
    config.write_text(config.read_text().replace("version = 2", "version = 1"))
    run = proctor.run(earlier, agent="sample", out=tmp_path / "run").path

    def as_built_in(plan):
        plan["tasks"][0]["origin"], plan["proctor_version"] = TASK, "0.4.0"

    forge_plan(run, as_built_in)
    return run


def test_it_is_intact_and_says_what_could_verify_or_resume_it(run, tmp_path):
    assert commands.proctor("report", run).status == 0
    found = proctor.verify(run)
    assert (found.verdict, found.faults) == ("intact", [])
    assert "version 2, and the run's was 1. Use Proctor '0.4.0', or" in found.attempts[0].detail
    assert proctor.verify(run, tasks=tmp_path / TASK).verdict == "verified"

    Path(run, "attempts", TASK, "0/result.json").unlink()
    with pytest.raises(proctor.ProctorError, match=r"began on version 1\. Resume it with Proctor 0\.4\.0"):
        proctor.resume(run)
