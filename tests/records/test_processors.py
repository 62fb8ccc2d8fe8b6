"""The processor and its speed: what is recorded, what pools, and what reports say."""

import json
import platform

import pytest

import proctor
from proctor.core.schemas import sealed
from proctor.records.processors import Processor, identify_processor, this_processor
from support import commands, made_up
from support.tasks import HAND_IN_SAMPLE

X86 = """\
processor\t: 0
cpu family\t: 6
model\t\t: 85
model name\t: Intel(R) Xeon(R) CPU @ 2.00GHz
flags\t\t: fpu sse2 avx avx2 avx512f avx512dq

processor\t: 1
model name\t: Another
"""
ARM = "processor\t: 0\nFeatures\t: fp asimd sve i8mm\nCPU implementer\t: 0x41\nCPU part\t: 0xd40\n"


@pytest.mark.parametrize(
    ("cpuinfo", "words"),
    [
        (X86, "Intel(R) Xeon(R) CPU @ 2.00GHz (6/85 avx2 avx512f)"),
        (ARM, f"{platform.machine()} (0x41/0xd40 asimd i8mm sve)"),
        (None, platform.machine()),
    ],
)
def test_a_processor_is_told_by_its_name_its_model_and_its_extensions(tmp_path, cpuinfo, words):
    if cpuinfo:
        (tmp_path / "cpuinfo").write_text(cpuinfo)
    assert str(identify_processor(tmp_path / "cpuinfo")) == words


def write(path, *machines, speed_matters=True):
    """A run with a seed for each of these names and speeds."""
    results = [made_up.scored(1, processor=name and {"name": name, "speed": speed}) for name, speed in machines]
    environment = {"digest": "d", "python": "3", "packages": {}, "speed_matters": speed_matters}
    return made_up.write_run(path, {"a": results}, agent="mine", environments={"standard": environment})


def test_noise_in_the_speed_neither_splits_runs_nor_shows_as_a_difference(tmp_path):
    runs = write(tmp_path / "one", ("Zen", 100)), write(tmp_path / "two", ("Zen", 110))
    (group,) = proctor.report(*runs).groups
    assert (group.conditions["processor"], group.conditions["speed"]) == ("Zen", "105 GFLOP/s")
    assert not any("speed" in warning for warning in group.warnings)
    assert proctor.compare(*runs).differences[0].warnings == []


def test_other_processors_keep_runs_apart_where_speed_matters(tmp_path):
    runs = write(tmp_path / "one", ("Zen", 100)), write(tmp_path / "two", ("Xeon", 50))
    groups = proctor.report(*runs).groups
    assert {group.label: group.differing_conditions for group in groups} == {
        "mine, processor Zen": {"processor": "Zen", "speed": "100 GFLOP/s"},
        "mine, processor Xeon": {"processor": "Xeon", "speed": "50 GFLOP/s"},
    }
    (warning,) = proctor.compare(*runs).differences[0].warnings
    assert "processor Zen against Xeon; speed 100 GFLOP/s against 50 GFLOP/s" in warning
    assert "processor Zen, speed 100 GFLOP/s" in commands.proctor("report", runs[0]).out


def test_elsewhere_they_pool_as_before_also_with_runs_that_recorded_none(tmp_path):
    machines = {"one": ("Zen", 100), "two": ("Xeon", 50), "old": (None, None)}
    runs = [write(tmp_path / name, machine, speed_matters=False) for name, machine in machines.items()]
    (group,) = proctor.report(*runs).groups
    assert (group.label, group.seeds, group.conditions["processor"]) == ("mine", 3, "Xeon and Zen")
    assert proctor.compare(runs[0], runs[2]).differences[0].warnings == []


@pytest.mark.parametrize(("other", "words"), [(("Xeon", 100), "2 processors: Xeon; Zen"), (("Zen", 60), "60 to 100")])
def test_one_run_on_unlike_machines_has_a_warning(tmp_path, other, words):
    (group,) = proctor.report(write(tmp_path / "run", ("Zen", 100), other)).groups
    assert any(words in warning for warning in group.warnings)


@pytest.mark.usefixtures("home")
def test_each_attempt_has_the_processor_that_ran_it_and_verify_checks_that(task, tmp_path, monkeypatch):
    shards = [proctor.run(task, command=HAND_IN_SAMPLE, seeds=2, shard="1/2", out="one").path]
    monkeypatch.setattr("proctor.runner.attempt.this_processor", lambda: Processor(name="Other", speed=1))
    shards.append(proctor.run(task, command=HAND_IN_SAMPLE, seeds=2, shard="2/2", out="two").path)
    run = proctor.merge(shards, out=tmp_path / "whole")
    assert [attempt.processor for attempt in run.attempts] == [this_processor(), Processor(name="Other", speed=1)]
    assert 0.1 < this_processor().speed < 10_000
    assert proctor.verify(run).verdict == "verified"

    file = run.attempts[1].path / "result.json"
    result = json.loads(file.read_text())
    del result["seal"], result["processor"]
    file.write_bytes(sealed(json.dumps(result, indent=2).encode().removesuffix(b"\n}")))
    assert [fault.problem for fault in proctor.verify(run).faults] == ["contradicts events.jsonl on 'processor'"]
