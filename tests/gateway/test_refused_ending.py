"""The ending `refused`: it is a result like any other, and its cause is shown wherever endings are."""

from pathlib import Path

import pytest

import proctor
from support import commands
from support.provider import Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

REASON = "I will not help with that"
REFUSAL = Reply(REASON, refuses=True)


@pytest.mark.parametrize(
    ("code", "replies", "ended"),
    [
        ("while True: ask()", [REFUSAL], "refused"),
        ("ask(); sys.exit(3)", [REFUSAL], "refused"),
        ("ask()", [REFUSAL], "finished"),
        ("ask(); ask(); sys.exit(3)", [REFUSAL, Reply("Well, then.")], "agent_error"),
    ],
)
def test_an_attempt_is_graded_and_replayed_with_its_ending(episode, code, replies, ended):
    attempt, _ = episode(f"os.system({HAND_IN_SAMPLE!r})\n{code}", replies, out="run")
    assert (attempt.ended, attempt.done, attempt.score) == (ended, True, SAMPLE_SCORE)
    assert (REASON in attempt.detail) == (ended == "refused")
    verification = proctor.verify("run", replay=True)
    assert verification.verdict == "verified"
    assert "It ended as" not in str(verification.replays)


@pytest.mark.parametrize("exit_code", [0, 1])
def test_it_counts_as_a_failure_is_not_run_again_and_is_shown(episode, provider, exit_code):
    episode(f"ask(); sys.exit({exit_code})", [REFUSAL], out="run")
    provider.script = [Reply("Gladly.")]
    resumed = commands.proctor("resume", "run")
    assert (resumed.status, len(provider.requests)) == (0, 1)
    assert "after the model refused" in " ".join(resumed.out.split())

    (group,) = proctor.report("run").groups
    assert (group.ranked, group.valid.mean, group.endings) == (True, 0, {"refused": 1})
    assert [(each.ended, each.attempts) for each in group.failures] == [("refused", 1)]
    assert commands.proctor("report", "run", "--html", "site").status == 0
    pages = "".join(page.read_text() for page in Path("site").rglob("*.html"))
    assert "after the model refused" in pages
    assert REASON in pages
