"""`react` against a provider that fails midway in each way, and then recovers."""

from contextlib import suppress
from dataclasses import replace

import pytest
from scaffolds.episodes import TRAIN, call, line_task

import proctor
from support.provider import Provider, Reply

STEPS = [call("write_file", path="train.py", content=TRAIN), call("shell", command="python train.py"), call("end")]
FAILURES = [
    Reply("You have reached your specified API usage limits.", status=400),
    Reply("Key limit exceeded", status=403),
    Reply(status=400, body=[{"error": {"code": 400, "message": "API key not valid."}}]),
    Reply(status=503),
    Reply(fails=True),
    Reply(body={"id": "1"}),
    Reply(delay=600),
]


def test_after_resume_every_attempt_is_scored_with_the_right_cost(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "0.3")
    waiting, failure = [replace(each, general=True) for each in FAILURES], None

    def script(request):
        """Each attempt meets one failure at its second call, which lasts until the attempt is started again."""
        nonlocal failure
        step = sum(message["role"] == "assistant" for message in request.body["messages"])
        if step == 0 or "You were interrupted" in request.text:
            failure = None
        elif step == 1 and not failure:
            failure = waiting.pop(0)
        return failure or STEPS[step]

    with Provider(script) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        options = {"model": "openai/toy", "price": "2,10", "budget": 0.009, "steps": 3, "jobs": 1, "time": 120}
        task = line_task(tmp_path / "line")
        with pytest.raises(proctor.ProctorError, match="usage limits"):
            proctor.run(task, agent="react", seeds=len(FAILURES), out="run", **options)
        for _ in range(3):  # two more faults of the account stop the run, and the last round takes up the outages
            assert all(attempt.ended == "finished" for attempt in proctor.read_run("run").attempts if attempt.done)
            with suppress(proctor.ProctorError):
                proctor.resume("run")
        attempts = proctor.resume("run").attempts

    assert [(each.ended, each.tries, each.steps) for each in attempts] == [("finished", 2, 3)] * len(FAILURES)
    assert [each.score for each in attempts] == pytest.approx([0] * len(FAILURES), abs=1e-9)
    # Three answers each. Of the failures, only the replies with `finish_reason: "error"` count their tokens.
    counted = sum(reply.fails for reply in provider.billed)
    costs = [each.cost for each in attempts]
    assert costs[:4] + costs[5:] == pytest.approx([0.009] * 6)
    assert costs[4] == pytest.approx(0.009 + 0.003 * (counted + 1))  # and so does the one minimal request
    assert proctor.verify("run", tasks=[task]).verdict == "verified"
