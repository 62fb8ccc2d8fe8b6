"""Sandboxes that another package adds."""

import json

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
"""


@pytest.fixture(autouse=True)
def installed(install):
    names = {name.lower(): f"more_sandboxes:{name}" for name in ("Marked", "Broken", "Exposed")}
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
    [("marked", "none", "marked"), (None, "marked", "bubblewrap"), ("exposed", "none", "bubblewrap")],
)
def test_a_replay_uses_one_only_if_the_user_names_it_and_it_isolates(chosen, recorded, expected):
    assert isolating_sandbox(chosen, recorded, needs_images=False).name == expected
