import json

import pytest

import proctor
from support.provider import Provider

CLIENT = """
import http.client, json, os, socket, sys, time
from concurrent.futures import ThreadPoolExecutor

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}

def send(path, data=None, **headers):
    connection = http.client.HTTPConnection("localhost", 5801)
    connection.request("GET" if data is None else "POST", path, data, {"authorization": "Bearer dummy", **headers})
    return connection.getresponse()

def ask(api="chat", text="Hello", **fields):
    prompt = {"input" if api == "responses" else "messages": [{"role": "user", "content": text}]}
    reply = send(PATHS[api], json.dumps({"model": "any", **prompt, **fields}))
    return reply.status, reply.read().decode()

def show(value):
    print(json.dumps(value))
"""


@pytest.fixture
def provider(monkeypatch):
    """Set its `script`. The host's variables name it."""
    with Provider([]) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def client(tmp_path):
    """Makes an agent of some Python that can use `ask`, `send` and `show`."""

    def write(code, extra=""):
        folder = tmp_path / "client"
        folder.mkdir(exist_ok=True)
        (folder / "main.py").write_text(CLIENT + code)
        (folder / "agent.toml").write_text(
            f"schema = 1\nname = 'client'\ncommand = 'python /home/agent/main.py'\n{extra}"
        )
        return folder

    return write


@pytest.fixture
def episode(home, task, provider, client):
    """Runs such an agent in a real sandbox. Returns the attempt, and what the agent showed."""

    def run(code, replies, **options):
        provider.script = replies
        options = {"model": "openai/toy", "price": "2,10", "time": 60, **options}
        (attempt,) = proctor.run(task, agent=client(code), **options).attempts
        log = (attempt.path / "logs/console.log").read_text()
        assert "Traceback" not in log, log
        return attempt, [json.loads(line) for line in log.splitlines()]

    return run
