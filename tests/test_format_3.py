"""A run that was stored in format 3 opens, whole, in this release.

The fixture is never made again or edited. It has the tasks of format 1's. Its agent spoke chat to a scripted model
that takes tools only in responses, and asked two extra models. The model refused the second task.
"""

import shutil
from pathlib import Path

import pytest

import proctor

TASKS = ["toy", "scaling"]
DIGEST = "aa7d2a42ed26e105d3fb5ea5316485713bc1cdb25acaf4e21afe11c1168daa4f"


@pytest.fixture(autouse=True)
def stored(tmp_path, home):
    fixtures = Path(__file__).parent / "fixtures"
    for name in ("format-1/toy", "format-1/scaling", "format-3/run"):
        shutil.copytree(fixtures / name, tmp_path / Path(name).name)


def test_the_run_is_read_whole():
    run = proctor.read_run("run")
    models = run.plan.models
    assert (run.plan.schema_version, models.bridged, models.reasoning_effort) == (3, True, "high")
    assert list(models.extra_models) == ["critic", "embed"]
    solved, refused = run.attempts
    assert [(each.ended, each.score) for each in run.attempts] == [("finished", 1), ("refused", None)]
    # Two replies at $2 and $10 a million tokens, one at $1 and $1, and ten tokens that were embedded at $1.
    assert (solved.cost, refused.cost) == pytest.approx((2 * 0.003 + 0.0011 + 0.00001, 0.003))
    asked = [call.model for call in proctor.read_calls(solved)]
    assert asked == [*["openai/gpt-6.2-astra"] * 2, "groq/small", "openai/text-embedding-3-small"]
    (group,) = proctor.report(run).groups
    assert (group.ranked, group.valid.mean) == (True, 0.5)


def test_the_run_verifies_with_the_digest_that_it_had_and_replays():
    verification = proctor.verify("run", digest=DIGEST, tasks=TASKS, replay=True)
    assert verification.verdict == "verified"
    assert [each.reproduced for each in verification.replays] == [True, True]
