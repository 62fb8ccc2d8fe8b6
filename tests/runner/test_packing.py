"""How many attempts run at once, and on which cores."""

import os
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import proctor
from proctor.core.config import RunConfig
from proctor.core.threads import in_threads
from proctor.records.plan import ResourceRequest
from proctor.records.usage import last_start
from proctor.runner.preflight import limits_for
from proctor.runner.scheduler import Queue, pack
from proctor.sandbox.cores import reserve_cores
from support import commands
from support.machines import machine
from support.tasks import write_task

GB = 2**30
CORES = sorted(os.sched_getaffinity(0))
LARGE = machine(cores=16, gigabytes=100, gpus=4)
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")


def packed(folder, limits="", machines=(LARGE,), **options):
    task, options = proctor.load_task(write_task(folder / "toy", extra=f"[limits]\n{limits}")), RunConfig(**options)
    return pack(
        [task],
        {"toy": limits_for(task, options)},
        options,
        options.seeds,
        machines,
        is_local=options.executor == "local",
    )


@pytest.mark.parametrize(
    ("limits", "options", "jobs", "cores", "gigabytes"),
    [
        ("", {}, 1, 16, 8),
        ("", {"jobs": 3}, 3, 5, 8),
        ("", {"jobs": 15}, 15, 1, 6),  # nine tenths of 100 GB, shared out
        ("", {"jobs": 8, "seeds": 2}, 2, 8, 8),
        ("", {"cores": 4}, 4, 4, 8),
        ("", {"cores": 1}, 11, 1, 8),  # 8 GB each in 90
        ("", {"cores": 1, "gpus": 2}, 2, 1, 8),
        ("cores = 6", {}, 1, 6, 8),
        ("memory = '40GB'", {"jobs": 4}, 4, 4, 40),
        ("cores = 64", {}, 1, 16, 8),
        ("", {"executor": "ray"}, 1, 16, 8),
        ("", {"executor": "ray", "gpus": 1}, 4, 4, 8),
        ("cores = 6", {"executor": "ray"}, 2, 6, 8),
        ("", {"executor": "ray", "gpus": 2, "jobs": 40}, 40, 8, 8),  # the others wait for the autoscaler's nodes
    ],
)
def test_what_is_stated_is_set_aside_and_the_rest_shared(tmp_path, limits, options, jobs, cores, gigabytes):
    packing = packed(tmp_path, limits, **{"seeds": 100, **options})
    assert (packing.jobs, packing.needs["toy"]) == (jobs, ResourceRequest(cores=cores, memory=gigabytes * GB))
    assert not packing.shares_cores
    assert len(packing.warnings) == (limits == "cores = 64")


def test_attempts_are_alike_on_unlike_nodes(tmp_path):
    nodes = [LARGE, machine(cores=4, gigabytes=100, processor="older")]
    whole = packed(tmp_path, machines=nodes, executor="ray", seeds=9)
    assert (whole.jobs, whole.needs["toy"].cores, "different processors" in whole.warnings[0]) == (2, 4, True)
    large = packed(tmp_path, machines=nodes, executor="ray", seeds=9, cores=8)
    assert (large.jobs, large.needs["toy"].cores, large.warnings) == (2, 8, [])


@given(st.lists(st.tuples(st.integers(1, 10), st.integers(1, 10)), min_size=1, max_size=20), st.integers(1, 6))
def test_the_queue_gives_out_each_once_and_never_more_than_there_is(sizes, jobs):
    waiting = [(at, ResourceRequest(cores=cores, memory=memory)) for at, (cores, memory) in enumerate(sizes)]
    queue, running = Queue(waiting, ResourceRequest(cores=8, memory=8), shares_cores=False), set()

    def work(_):
        with queue.turn() as at:
            running.add(at)
            time.sleep(0.0005)
            now = [sizes[each] for each in set(running)]
            assert len(now) == 1 or max(map(sum, zip(*now, strict=True))) <= 8
            running.remove(at)
        return at

    assert sorted(in_threads(work, sizes, jobs, threading.Event())) == list(range(len(sizes)))


def test_a_small_attempt_passes_a_large_one_that_does_not_fit():
    waiting = [
        (name, ResourceRequest(cores=cores, memory=1)) for name, cores in [("a", 3), ("b", 3), ("c", 1), ("d", 1)]
    ]
    queue = Queue(waiting, ResourceRequest(cores=4, memory=9), shares_cores=False)
    with queue.turn() as first, queue.turn() as second:
        assert (first, second) == ("a", "c")
    with queue.turn() as third:
        assert third == "b"


def test_no_core_is_lent_twice_while_another_is_free():
    with reserve_cores(1) as first, reserve_cores(len(CORES) - 1) as rest, reserve_cores(len(CORES) + 5) as every:
        assert sorted(first + rest) == every == CORES


@needs_two_cores
def test_neighbours_have_cores_of_their_own(home, task):
    look = "grep Cpus_allowed_list /proc/self/status; sleep 2"
    run = proctor.run(task, command=look, cores=1, memory="200MB", seeds=2)
    seen = [int((each.path / "logs/console.log").read_text().split()[1]) for each in run.attempts]
    assert (run.plan.jobs, len(set(seen))) == (2, 2)
    assert [last_start(each.path).cores for each in run.attempts] == [[core] for core in seen]


def test_attempts_that_do_not_fit_together_take_turns(home, task):
    options = ["--seeds", 2, "--jobs", 2, "--cores", len(CORES), "--json"]
    done = commands.proctor("run", task, "--command", "date +%s.%N; sleep 0.3; date +%s.%N", *options)
    first, second = (list(map(float, commands.console_log(each).split())) for each in done.json["attempts"])
    assert first[1] < second[0]
    assert "room for 1 attempt at once, not 2" in done.err


@pytest.mark.skipif(len(CORES) > 8, reason="needs more attempts than cores")
def test_sharing_cores_is_warned_of_and_on_record(home, task):
    run = proctor.run(task, command="true", seeds=len(CORES) + 1, jobs=len(CORES) + 1)
    assert "slow each other down" in run.plan.warnings[0]
    assert [each.kind for each in proctor.verify(run).departures] == ["cores"]


@needs_two_cores
def test_resuming_with_fewer_cores_is_warned_of_and_on_record(home, task):
    run = proctor.run(task, command="nproc", out="run")
    for file in (run.attempts[0].path / name for name in ("result.json", "events.jsonl")):
        file.unlink()
    (run.attempts[0].path / "logs/console.log").unlink()
    done = commands.proctor("resume", "run", "--json", prefix=("taskset", "--cpu-list", str(CORES[0])))
    assert ("now get 1" in done.err, commands.console_log(done.json["attempts"][0])) == (True, "1\n")
    assert "Fewer cores" in proctor.verify(run).departures[0].message
