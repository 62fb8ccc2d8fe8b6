"""A run that was stored in format 2 opens, whole, in this release.

The fixture is never made again or edited. It has the tasks of format 1's, and a secret. Its budget was spent after
the first attempt, and was raised by `resume`. The run was then audited.
"""

import shutil
from pathlib import Path

import pytest

import proctor

DIGEST = "bab16e9607dc886de3c2694592628b611855b4314a6a26ed3664c7d15d9611f6"


@pytest.fixture(autouse=True)
def stored(tmp_path, home):
    fixtures = Path(__file__).parent / "fixtures"
    for name in ("format-1/toy", "format-1/scaling", "format-2/run"):
        shutil.copytree(fixtures / name, tmp_path / Path(name).name)


def test_the_run_is_read_whole():
    run = proctor.read_run("run")
    assert (run.plan.schema_version, run.plan.agent.secrets) == (2, ["PASSWORD"])
    assert [(each.score, each.cost) for each in run.attempts] == [(1, 0.003), (0, 0.003)]
    assert all(each.audit for each in run.attempts)
    assert [call.asked_for for call in proctor.read_calls(run.attempts[0])] == [None]
    (group,) = proctor.report(run).groups
    assert (group.ranked, group.valid.mean) == (True, 1)


def test_the_run_verifies_with_the_digest_that_it_had():
    assert proctor.verify("run", digest=DIGEST, tasks=["toy", "scaling"]).verdict == "verified"
