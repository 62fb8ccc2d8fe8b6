"""What every registered executor must do. An installed plugin's is tested too: choose it with `-k NAME`."""

import pytest

import proctor
from proctor.runner.executor import EXECUTORS
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE


@pytest.fixture(params=EXECUTORS.names())
def executor(request, home, tmp_path_factory, monkeypatch):
    if request.param != "ray":
        yield request.param
        return
    from support.cluster import Cluster

    with Cluster(tmp_path_factory.mktemp("ray")) as cluster:
        cluster.add()
        for name, value in cluster.env.items():
            monkeypatch.setenv(name, value)
        yield request.param


def test_each_attempt_is_run_once_graded_and_stored_and_an_agents_failure_is_a_result(executor, task):
    command = f'echo "seed $PROCTOR_SEED"; [ "$PROCTOR_SEED" = 0 ] || exit 7; {HAND_IN_SAMPLE}'
    run = proctor.run(task, command=command, seeds=2, jobs=2, executor=executor)
    assert [(each.done, each.ended, each.score, each.tries) for each in run.attempts] == [
        (True, "finished", SAMPLE_SCORE, 1),
        (True, "agent_error", None, 1),
    ]
    assert [(each.path / "logs/console.log").read_text() for each in run.attempts] == ["seed 0\n", "seed 1\n"]
    assert (run.plan.executor, proctor.read_run(run.path).attempts) == (executor, run.attempts)
    assert proctor.verify(run).verdict == "verified"
