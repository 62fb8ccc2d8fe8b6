"""What a plan records of other packages' plugins, and what follows from it."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import proctor
from proctor.agents.agent import load_agent
from proctor.contrib.ray.connection import HeartbeatReply
from proctor.contrib.ray.worker import Worker
from proctor.core import registry
from proctor.core.registry import Plugin
from proctor.grading.medal_checks import checked_trivial
from proctor.records.conditions import run_conditions
from proctor.records.plugins import plugin_changes
from proctor.tasks.task import TaskData, plugins_of
from support import commands, sums_plugin
from support.provider import KEY, Provider
from support.tasks import ANSWERS, HAND_IN_SAMPLE, SAMPLE, write_task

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
        monkeypatch.setenv("ACME_API_KEY", KEY)
        plan = proctor.read_run(proctor.run("sums/upto/3", command="true", model="acme/m").path).plan
    assert plan.plugins == [Plugin("proctor.providers", "acme", "sums", "3.1")]
    assert plan.tasks[0].plugins == [
        Plugin("proctor.task_kinds", "number", "sums", "3.1"),
        Plugin("proctor.task_sources", "sums", "sums", "3.1"),
    ]


@pytest.mark.parametrize("models", [{"model": "acme/m"}, {"model": "openai/m", "second_model": "acme/m"}])
def test_the_key_of_a_plugins_provider_cannot_be_given_to_the_agent(models, task, install, monkeypatch):
    with Provider([]) as server:
        url = server.env["OPENAI_BASE_URL"]
        source = f"from proctor.plugins import PassThroughProvider\nACME = PassThroughProvider({url!r})"
        install("acme", {"proctor.providers": {"acme": "acme:ACME"}}, {"acme": source})
        monkeypatch.setenv("ACME_API_KEY", "a-long-key-for-the-gateway")
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        with pytest.raises(proctor.ProctorError, match="The gateway holds ACME_API_KEY"):
            proctor.run(task, command="true", secrets=["ACME_API_KEY"], **models)


def test_an_agent_is_the_same_whatever_kinds_of_task_a_run_has(task, install):
    entries = {"proctor.task_sources": {"sums": "sums:SUMS"}, "proctor.task_kinds": {"number": "sums:NUMBER"}}
    install("sums", entries, {"sums": Path(sums_plugin.__file__).read_text()})
    alone = proctor.run(task, command="true")
    mixed = proctor.run([task, "sums/upto/3"], command="true")
    assert run_conditions(alone.plan) == run_conditions(mixed.plan)


IN_TENTHS = "import dataclasses; M = ERROR; ERROR = dataclasses.replace(M, compute=lambda given: 10 * M.compute(given))"


def test_the_score_that_a_medal_must_beat_is_measured_again_under_another_version(tmp_path, use_version):
    folder = write_task(tmp_path / "toy", metric="my_error", files={"leaderboard.csv": "team,score\na,0.1\nb,0.6\n"})
    task, data = proctor.load_task(folder), TaskData(folder / "public", folder / "private")
    assert checked_trivial(task, data, None) == 1  # of the constant 2.5, against 1, 2, 3 and 4
    use_version("2.0", IN_TENTHS)
    assert checked_trivial(task, data, None) == 10


def test_the_anchors_of_a_fresh_instance_are_measured_again_under_another_version(tmp_path, use_version):
    script = f"""
def prepare(raw, public, private, seed):
    (private / "answers.csv").write_text({ANSWERS!r})
    (public / "sample_submission.csv").write_text({SAMPLE!r})
    (public / "drawn.txt").write_text(str(seed))
"""
    solution = "import shutil; shutil.copy('/home/data/sample_submission.csv', '/home/submission/submission.csv')"
    files = {"prepare.py": script, "solutions/baseline.py": solution}
    task = write_task(tmp_path / "toy", metric="my_error", answers=None, files=files, extra="[anchors]\ntrivial = 1.0")

    def trivial():
        return proctor.run(task, command="true", instance="a long secret of my own").plan.tasks[0].anchors.trivial

    assert trivial() == 1
    use_version("2.0", IN_TENTHS)
    assert trivial() == 10


def test_a_metric_of_a_sub_task_is_recorded(tmp_path, use_version):
    subtasks = '[[subtasks]]\nid = "a"\nprimary = true\n[[subtasks]]\nid = "b"\nmetric = "my_error"\n'
    config = 'schema = 1\nid = "toy"\nversion = 1\ntitle = "A toy"\nsubmission = { kind = "program" }\n'
    files = {"task.toml": f'{config}score = {{ metric = "mae" }}\n{subtasks}', "grade.py": ""}
    task = proctor.load_task(write_task(tmp_path / "toy", files=files))
    assert plugins_of(task) == [Plugin("proctor.metrics", "my_error", "my-package", "1.0")]


def test_further_seeds_of_an_experiment_need_the_same_version(tmp_path, use_version):
    write_task(tmp_path / "toy", metric="my_error")
    file, text = tmp_path / "trial.toml", 'schema = 1\ntasks = ["./toy"]\ncommand = "true"\nseeds = {}\n'
    file.write_text(text.format(1))
    proctor.experiment(file)
    use_version("2.0")
    file.write_text(text.format(2))
    with pytest.raises(proctor.ProctorError, match=r"from my-package 1\.0, and is now from my-package 2\.0"):
        proctor.experiment(file)


@pytest.mark.parametrize("source", ["import not_installed", "SOURCE = object()"])
def test_a_broken_source_of_tasks_is_named_and_hides_no_other(install, source):
    install("acme", {"proctor.task_sources": {"acme": "acme:SOURCE"}}, {"acme": source})
    listing = commands.proctor("tasks", "--json")
    assert listing.status == 0
    assert listing.json
    assert listing.err.count("Warning: The tasks of 'acme' are not listed.") == 1
    with pytest.raises(proctor.ProctorError, match="Did you mean 'quick'"):
        proctor.load_task("quik")
    assert "Unknown competition" in commands.proctor("grade-sample", __file__, "nothing").err


def test_a_broken_agent_format_is_named_and_hides_no_other(install):
    source = """
        from proctor.agents.agent import command_agent

        class Format:
            def read(self, folder, agent_id):
                return command_agent("true") if (folder / "mine").exists() else None

        FORMAT = Format()
    """
    install("acme", {"proctor.agent_formats": {"a": "nowhere:FORMAT", "b": "acme:FORMAT"}}, {"acme": source})
    Path("agent").mkdir()
    with pytest.raises(proctor.ProctorError, match=r"(?s)is not an agent.*'a' of acme 1\.0 cannot be loaded"):
        load_agent(Path("agent"))
    Path("agent/mine").touch()
    assert load_agent(Path("agent")).config.command == "true"


def test_a_node_with_another_version_is_left_out(start, use_version):
    plan = start().plan
    use_version("2.0")
    worker = Worker()
    worker._work(None, SimpleNamespace(plan=plan), "node")
    (message,) = worker.listen(HeartbeatReply())
    (done,) = message.arguments
    assert done.is_unfit
    assert "from my-package 1.0, and is now from my-package 2.0" in done.fault
