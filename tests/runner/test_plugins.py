"""What a plan records of other packages' plugins, and what follows from it."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import proctor
from proctor.core import registry
from proctor.core.registry import Plugin
from proctor.records.plugins import plugin_changes
from support import sums_plugin
from support.provider import Provider
from support.tasks import HAND_IN_SAMPLE, write_task

pytestmark = pytest.mark.usefixtures("home")

SOURCE = """
from proctor.metrics.registry import METRICS
from proctor.runner.executor import LocalExecutor
from proctor.sandbox.bubblewrap import Bubblewrap

ERROR = METRICS.get("mae")
closed = []

class Box(Bubblewrap):
    pass

class Flaky(LocalExecutor):
    def run_attempt(self, context, ready, seed):
        if seed == 1:
            raise OSError("the queue is down")
        return super().run_attempt(context, ready, seed)

    def close(self):
        closed.append(True)
"""
ENTRIES = {
    "proctor.metrics": {"my_error": "mine:ERROR"},
    "proctor.sandboxes": {"box": "mine:Box"},
    "proctor.executors": {"flaky": "mine:Flaky"},
}


@pytest.fixture
def use_version(install):
    def use(version, more=""):
        for folder in Path(sys.path[0]).glob("my_package-*.dist-info"):
            shutil.rmtree(folder)
        registry._installed.cache_clear()
        registry._load.cache_clear()
        if version:
            install("my-package", ENTRIES, {"mine": SOURCE + more}, version=version)

    use("1.0")
    return use


@pytest.fixture(params=["sandbox", "metric"])
def start(request, tmp_path, use_version):
    """Starts a run that uses one plugin: of the whole run, or of its task."""
    task = write_task(tmp_path / "toy", metric="my_error" if request.param == "metric" else "mae")
    sandbox = "box" if request.param == "sandbox" else None
    return lambda **options: proctor.run(task, command=HAND_IN_SAMPLE, sandbox=sandbox, **options)


def test_a_plan_without_plugins_stores_nothing_of_them(task):
    stored = json.loads((proctor.run(task, command="true").path / "plan.json").read_text())
    assert {"plugins", "options"}.isdisjoint([*stored, *stored["tasks"][0]])


def test_two_versions_are_not_pooled_and_are_reported_without_the_package(start, use_version):
    old = start(out="old")
    (plugin,) = [*old.plan.plugins, *old.plan.tasks[0].plugins]
    assert (plugin.distribution, plugin.version) == ("my-package", "1.0")
    use_version("2.0")
    start(out="new")
    assert plugin_changes([plugin])[0].endswith("was from my-package 1.0, and is now from my-package 2.0.")
    use_version(None)
    labels = {group.runs[0].name: group.label for group in proctor.report("old", "new").groups}
    assert labels["old"].endswith("plugin my-package 1.0")
    assert labels["new"].endswith("plugin my-package 2.0")
    (difference,) = proctor.compare("new", "old").differences
    assert any("plugin my-package 2.0 against my-package 1.0" in warning for warning in difference.warnings)


def test_another_version_is_refused_on_merge_and_resume(start, use_version):
    first = start(seeds=2, shard="1/2", out="one")
    use_version("2.0")
    start(seeds=2, shard="2/2", out="two")
    with pytest.raises(proctor.ProctorError, match=r"Shards 1 and 2 differ in .*plugin"):
        proctor.merge(["one", "two"], out="whole")
    (first.attempts[0].path / "result.json").unlink()
    with pytest.raises(proctor.ProctorError, match=r"from my-package 1\.0, and is now from my-package 2\.0"):
        proctor.resume("one")
    use_version("1.0")
    assert proctor.resume("one").complete


def test_an_executor_is_recorded_but_is_no_condition_and_its_error_costs_one_attempt(task, use_version):
    run = proctor.run(task, command=HAND_IN_SAMPLE, seeds=3, executor="flaky", out="run")
    assert run.plan.plugins == [Plugin("proctor.executors", "flaky", "my-package", "1.0")]
    assert [each.ended for each in run.attempts] == ["finished", "infrastructure", "finished"]
    assert "the queue is down" in run.attempts[1].detail
    assert sys.modules["mine"].closed == [True]
    use_version(None)
    assert proctor.resume("run", executor="local").complete
    (group,) = proctor.report("run", proctor.run(task, command=HAND_IN_SAMPLE, first_seed=3)).groups
    assert group.seeds == 4


def test_verify_names_the_new_version_when_a_grade_differs(tmp_path, use_version):
    run = proctor.run(write_task(tmp_path / "toy", metric="my_error"), command=HAND_IN_SAMPLE)
    use_version("2.0", "import dataclasses; ERROR = dataclasses.replace(ERROR, compute=lambda inputs: 123.0)")
    (attempt,) = proctor.verify(run).attempts
    assert attempt.regraded == "different"
    assert "'my_error' was from my-package 1.0, and is now from my-package 2.0" in attempt.detail


def test_a_provider_a_source_and_a_kind_are_recorded(install, monkeypatch):
    entries = {
        "proctor.providers": {"acme": "sums:ACME"},
        "proctor.task_sources": {"sums": "sums:SUMS"},
        "proctor.task_kinds": {"number": "sums:NUMBER"},
    }
    acme = "from proctor.gateway.llm.providers import PassThroughProvider\nACME = PassThroughProvider({!r})"
    with Provider([]) as server:
        source = Path(sums_plugin.__file__).read_text() + acme.format(server.env["OPENAI_BASE_URL"])
        install("sums", entries, {"sums": source}, version="3.1")
        monkeypatch.setenv("ACME_API_KEY", "unused")
        plan = proctor.read_run(proctor.run("sums/upto/3", command="true", model="acme/m").path).plan
    assert plan.plugins == [Plugin("proctor.providers", "acme", "sums", "3.1")]
    assert plan.tasks[0].plugins == [
        Plugin("proctor.task_kinds", "number", "sums", "3.1"),
        Plugin("proctor.task_sources", "sums", "sums", "3.1"),
    ]
