"""The host against an agent that is broken: one that says what the real one never would."""

import shutil

import pytest

from proctor import Gym
from proctor.env import session
from support.events import read_events
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

BROKEN_AGENT = """
import socket, sys
host = socket.create_connection(("localhost", 5803))
host.sendall(b'{"instructions": "Hello"}\\n')
host.recv(1000)
host.sendall(%s)
host.recv(1000)
sys.exit(1)
"""


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (r"b'no JSON\n'", "malformed"),
        (r"""b'{"exit_code": "0"}\n'""", "malformed"),
        (r"""b'{"score": 1.0}\n'""", "malformed"),
        (r"b'[' * 50000 + b'\n'", "malformed"),
        (r"b' ' * 200000", "too long"),
        (r"""(b'{"output": "' + b'AAAA' * 9000 + b'"}\n') * 2""", "not clipped"),
        (r"""b'{"instructions": "Again"}\n'""", "out of turn"),
    ],
)
def test_a_bad_message_ends_the_attempt_which_is_still_graded(home, task, tmp_path, monkeypatch, reply, reason):
    agent = shutil.copytree(session.CATALOG / "remotes/gym", tmp_path / "catalog/remotes/gym")
    (agent / "steps.py").write_text(f"import os; os.system({HAND_IN_SAMPLE!r})" + BROKEN_AGENT % reply)
    monkeypatch.setattr(session, "CATALOG", tmp_path / "catalog")
    with Gym(task, time=60) as gym:
        gym.reset()
        seen = gym.step("true")
        attempt = gym.finish()
    assert (seen.done, seen.exit_code, seen.timed_out) == (True, None, False)
    assert (attempt.ended, attempt.score) == ("agent_error", SAMPLE_SCORE)
    (event,) = (event for event in read_events(attempt.path / "events.jsonl") if event["event"] == "disconnected")
    assert reason in event["reason"]
