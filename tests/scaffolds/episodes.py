"""Running a scaffold in a real sandbox against the scripted provider."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

import proctor
from support import commands
from support.provider import Provider, Reply
from support.tasks import write_task

PROVIDERS = ["openai", "anthropic"]
PRICES = {"big": (2, 10), "small": (0.5, 1)}

TRAIN = """\
import numpy as np
train, test = (np.loadtxt(f"/home/data/{name}.csv", delimiter=",", skiprows=1) for name in ("train", "test"))
line = np.polyfit(train[:, 1], train[:, 2], 1)
with open("/home/submission/submission.csv", "w") as file:
    file.write("id,y\\n" + "".join(f"{id:.0f},{np.polyval(line, x)}\\n" for id, x in test))
print("Validation score:", np.abs(np.polyval(line, train[:, 1]) - train[:, 2]).mean().round(6))
"""


def line_task(folder, metric="mae"):
    """y = x / 2, and the answers are 1, 2, 3 and 4."""
    files = {
        "description.md": "Predict y from x, for the lighthouse keepers.\n",
        "public/train.csv": "id,x,y\n5,10,5\n6,12,6\n7,14,7\n",
        "public/test.csv": "id,x\n1,2\n2,4\n3,6\n4,8\n",
    }
    return write_task(folder, metric=metric, files=files)


def call(name, **arguments):
    return Reply(calls=[(name, arguments)])


class Episode:
    def __init__(self, agent, provider, task, script):
        self.agent, self.kind, self.task, self.provider = agent, provider, task, Provider(script)
        self.requests = self.provider.requests
        self.options = {"model": f"{provider}/big", "second_model": f"{provider}/small", "steps": 60, "time": 120}
        self.options |= {"price": "{},{}".format(*PRICES["big"]), "second_price": "{},{}".format(*PRICES["small"])}

    def __enter__(self):
        self.provider.__enter__()
        return self

    def __exit__(self, *exception):
        self.provider.__exit__()
        for request in self.requests:
            {"chat": check_chat, "messages": check_messages}[request.protocol](request.body)

    def run(self, **settings):
        """Settings in capitals are the agent's, and the others the run's."""
        env = {name: str(settings.pop(name)) for name in list(settings) if name.isupper()}
        (attempt,) = proctor.run(self.task, agent=self.agent, out="run", env=env, **self.options | settings).attempts
        return attempt

    def kill_when(self, condition, **env):
        """Starts the run as a command, and kills its driver with SIGKILL."""
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in self.options.items()]
        flags += ["--out=run", *(f"--env={name}={value}" for name, value in env.items())]
        with commands.start_proctor("run", self.task, "--agent", self.agent, *flags) as driver:
            try:
                commands.wait_until(lambda: condition() or driver.poll() is not None)
                assert driver.returncode is None, driver.communicate()
            finally:
                if driver.returncode is None:
                    os.killpg(driver.pid, signal.SIGKILL)

    def resume(self):
        (attempt,) = proctor.resume("run").attempts
        return attempt

    def models(self):
        return [request.body["model"] for request in self.requests]

    def assert_solved_and_metered(self, attempt):
        assert (attempt.ended, attempt.status) == ("finished", "scored"), console(attempt)
        assert attempt.score == pytest.approx(0, abs=1e-9)
        read, written = self.provider.total("input"), self.provider.total("output")
        assert (attempt.tokens.input, attempt.tokens.output, attempt.steps) == (read, written, len(self.requests))
        bills = zip(self.provider.billed, map(PRICES.get, self.models()), strict=True)
        dollars = sum(reply.input * price[0] + reply.output * price[1] for reply, price in bills) / 1e6
        assert attempt.cost == pytest.approx(dollars)


def console(attempt):
    return (Path(attempt.path) / "logs/console.log").read_text()


def state(attempt):
    return json.loads((Path(attempt.path) / "logs/state.json").read_text())


def results(request):
    """The tools' results in a request, in order."""
    if request.protocol == "chat":
        return [message["content"] for message in request.body["messages"] if message["role"] == "tool"]
    blocks = (block for message in request.body["messages"] for block in message["content"])
    return [block["content"] for block in blocks if block["type"] == "tool_result"]


def check_chat(body):
    assert not {"max_tokens", "temperature"} & set(body)
    assert body.get("tools") != []
    waiting = []
    for message in body["messages"]:
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
            continue
        assert not waiting
        assert message["content"] or message["tool_calls"]
        assert message.get("tool_calls") != []
        for each in message.get("tool_calls", []):
            assert re.fullmatch(r"[\w-]{1,64}", each["function"]["name"])
            assert isinstance(json.loads(each["function"]["arguments"]), dict)
            waiting.append(each["id"])
    assert not waiting


def check_messages(body):
    assert body["max_tokens"] > 0
    assert 1 <= json.dumps(body).count('"cache_control"') <= 4
    assert [message["role"] for message in body["messages"]] == ["user", "assistant"] * (len(body["messages"]) // 2) + [
        "user"
    ]
    waiting = []
    for message in body["messages"]:
        blocks = message["content"]
        assert blocks
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        answers = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
        assert answers == waiting == [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        uses = [block for block in blocks if block["type"] == "tool_use"]
        assert all(isinstance(use["input"], dict) and re.fullmatch(r"[\w-]{1,64}", use["name"]) for use in uses)
        assert body.get("tools") or not uses
        waiting = [use["id"] for use in uses]
