"""Sandboxes that another package adds."""

import importlib.util
import json
import shutil
from pathlib import Path

import pytest

from proctor.sandbox.registry import isolating_sandbox
from support.commands import console_log, proctor

MODULE = """
    from dataclasses import replace
    from proctor.core.errors import ProctorError
    from proctor.sandbox.bubblewrap import Bubblewrap
    from proctor.sandbox.unconfined import Unconfined

    class Marked(Bubblewrap):
        def run(self, job):
            return super().run(replace(job, variables={**job.variables, "MARK": "marked"}))

    class Broken(Bubblewrap):
        def check(self):
            raise ProctorError("Install the runtime.")

    class Exposed(Unconfined):
        pass

    class Opened(Bubblewrap):
        def __init__(self):
            self.isolates = False
"""


@pytest.fixture(autouse=True)
def installed(install):
    names = {name.lower(): f"more_sandboxes:{name}" for name in ("Marked", "Broken", "Exposed", "Opened")}
    install("more-sandboxes", {"proctor.sandboxes": names}, {"more_sandboxes": MODULE})


def test_a_run_uses_it_and_records_its_name(home, task, tmp_path):
    done = proctor("run", task, "--command", "echo $MARK", "--sandbox", "marked", "--out", "run", "--json")
    assert console_log(done.json["attempts"][0]) == "marked\n"
    assert json.loads((tmp_path / "run/plan.json").read_text())["sandbox"] == "marked"
    assert proctor("report", "run", "--json", env={"PYTHONPATH": ""}).json["groups"][0]["ranked"] is True


def test_doctor_tries_it():
    done = proctor("doctor", "--json", env={"PROCTOR_SANDBOX": "marked"})
    assert done.json["passed"]
    assert {"name": "sandbox", "status": "ok", "detail": "marked starts"} in done.json["checks"]


def test_nothing_takes_the_place_of_one_that_does_not_work(home, task, tmp_path):
    done = proctor("run", task, "--command", "true", "--sandbox", "broken", "--out", "run")
    assert (done.status, "Install the runtime." in done.err, (tmp_path / "run").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("chosen", "recorded", "expected"),
    [
        ("marked", "none", "marked"),
        (None, "marked", "bubblewrap"),
        ("exposed", "none", "bubblewrap"),
        ("opened", "none", "bubblewrap"),
    ],
)
def test_a_replay_uses_one_only_if_the_user_names_it_and_it_isolates(chosen, recorded, expected):
    assert isolating_sandbox(chosen, recorded, needs_images=False).name == expected


def test_a_run_in_one_that_does_not_isolate_is_never_ranked(home, task):
    done = proctor("run", task, "--command", "true", "--sandbox", "exposed", "--out", "run")
    assert "Without a sandbox" in done.err
    assert proctor("report", "run", "--json", env={"PYTHONPATH": ""}).json["groups"][0]["ranked"] is False


def test_verify_says_that_it_was_a_plugin_without_loading_it(home, task):
    proctor("run", task, "--command", "true", "--sandbox", "marked", "--out", "run")
    done = proctor("verify", "run", "--task", task, "--replay", env={"PYTHONPATH": ""})
    assert (done.status, "'marked', which is not built in" in done.out) == (0, True)


def test_a_run_does_not_resume_once_its_sandbox_has_stopped_isolating(home, task, tmp_path):
    proctor("run", task, "--command", "true", "--sandbox", "marked", "--out", "run")
    shutil.rmtree(tmp_path / "run/attempts/toy/0")
    assert proctor("resume", "run").status == 0
    shutil.rmtree(tmp_path / "run/attempts/toy/0")
    module = Path(importlib.util.find_spec("more_sandboxes").origin)
    module.write_text(module.read_text() + "Marked.isolates = False\n")
    assert "The isolation of the sandbox 'marked' has changed" in proctor("resume", "run").err
