"""Proctor as users install it, away from the checkout."""

import json
import subprocess
import sys

import pytest
from uv import find_uv_bin

from support.paths import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(source, tmp_path, empty_home):
    if source == "wheel":
        subprocess.run([find_uv_bin(), "build", "--quiet", "--out-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    subprocess.run(["venv/bin/pip", "install", "--quiet", package], check=True)
    run = json.loads(subprocess.check_output(["venv/bin/proctor", "run", "quick", "--agent", "automl", "--json"]))
    assert [attempt["beats_trivial"] for attempt in run["attempts"]] == [True] * 6
