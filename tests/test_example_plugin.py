"""examples/plugin, installed with pip and used through the command line; and the code of docs/extending.md."""

import csv
import importlib
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

from proctor.plugins import Endpoint
from support.commands import proctor
from support.paths import ROOT

PARTS = {"metrics": "brier", "sandboxes": "seeded", "providers": "ollama_native", "task_sources": "odds"}
MODEL = "tiny:1b"
READY = {"message": {"content": "ready"}, "done": True, "prompt_eval_count": 1, "eval_count": 1}
SOLUTION = """
import csv, os, random
import numpy as np

print(np.random.rand(), hash("a"))
with open(os.environ["SUBMISSION_DIR"] + "/submission.csv", "w") as file:
    print("id,y", file=file)
    for row in csv.DictReader(open(os.environ["DATA_DIR"] + "/test.csv")):
        guess = 0.85 if float(row["a"]) * float(row["b"]) > 0 else 0.05
        print(row["id"], guess + random.random() / 10, sep=",", file=file)
"""


class MockOllama(BaseHTTPRequestHandler):
    """POST /api/chat, as docs/api.md of Ollama describes it. Its model runs SOLUTION, and then ends."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_check = "report_ready" in json.dumps(request)
        if not is_check:
            self.server.requests.append(request)
        try:
            self.check(request)
            status, reply = 200, READY if is_check else self.answer(request)
        except (AssertionError, KeyError) as error:
            status, reply = 400, {"error": repr(error)}
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def check(self, request):
        assert (self.path, request["model"], request["stream"]) == ("/api/chat", MODEL, False)
        assert set(request) <= {"model", "messages", "tools", "think", "format", "options", "stream", "keep_alive"}
        for message in request["messages"]:
            assert set(message) <= {"role", "content", "thinking", "images", "tool_calls", "tool_name"}
            assert message["role"] in ("system", "user", "assistant", "tool")
            assert isinstance(message["content"], str)
            assert all(isinstance(call["function"]["arguments"], dict) for call in message.get("tool_calls", []))

    def answer(self, request):
        has_run = request["messages"][-1]["role"] == "tool"
        solve = {"name": "shell", "arguments": {"command": shlex.join(["python", "-c", SOLUTION])}}
        call = {"name": "end", "arguments": {}} if has_run else solve
        assert call["name"] in [tool["function"]["name"] for tool in request["tools"]]
        message = {"role": "assistant", "content": "", "tool_calls": [{"function": call}]}
        counts = {"prompt_eval_count": 100, "eval_count": 10}
        return {"model": MODEL, "message": message, "done": True, "done_reason": "stop", **counts}

    def log_message(self, *arguments):
        pass


@pytest.fixture
def requests(monkeypatch):
    """The requests that reach the mock."""
    with ThreadingHTTPServer(("127.0.0.1", 0), MockOllama) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OLLAMA_NATIVE_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        yield server.requests
        server.shutdown()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*pip, ROOT / "examples/plugin"], check=True)
    return folder


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)


@pytest.fixture
def ollama(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    monkeypatch.delenv("OLLAMA_CONTEXT_LENGTH", raising=False)
    return importlib.import_module("proctor_example.provider").ollama


def column(path, name):
    with path.open() as file:
        return np.array([float(row[name]) for row in csv.DictReader(file)])


def test_the_four_parts_work_together_and_the_run_outlives_them(installed, home, requests, tmp_path, monkeypatch):
    listed = [each for each in proctor("plugins", "--json").json if each["distribution"] == "proctor-example"]
    assert {each["group"].removeprefix("proctor."): each["name"] for each in listed} == PARTS

    run = tmp_path / "run"
    model = ["--model", f"ollama_native/{MODEL}", "--price", "1000,2000", "--steps", 5]
    done = proctor("run", "odds/xor-0", "--agent", "react", *model, "--sandbox", "seeded", "--out", run)
    assert done.status == 0, done.err

    task, draws = home / "sources/odds-1/xor-0", random.Random(0)
    truth = column(task / "private/answers.csv", "y")
    same_sign = column(task / "public/test.csv", "a") * column(task / "public/test.csv", "b") > 0
    predicted = np.where(same_sign, 0.85, 0.05) + [draws.random() / 10 for _ in truth]
    result = json.loads((run / "attempts/odds/xor-0/0/result.json").read_text())
    assert result["score"] == pytest.approx(brier_score_loss(truth, predicted))
    assert result["score"] == pytest.approx(0.9 * 0.1, abs=0.04)  # what the true chances score, within sampling noise
    assert (len(truth), truth.sum()) == (400, 187)  # a name gives the same data on every machine
    assert (result["ended"], result["beats_trivial"], result["steps"]) == ("finished", True, 2)
    assert result["cost"] == pytest.approx(2 * (100 * 1000 + 10 * 2000) / 1e6)

    shown = requests[-1]["messages"][-1]
    assert shown["tool_name"] == "shell"
    assert shown["content"].startswith(f"{np.random.RandomState(0).rand()} ")

    verified = proctor("verify", run, "--replay", "--sandbox", "seeded", "--json").json
    assert verified["verdict"] == "verified"
    assert [(each["match"], each["parting"]) for each in verified["replays"]] == [("bytes", None)]
    assert "sandbox" in [each["kind"] for each in verified["departures"]]
    assert len(requests) == 2

    monkeypatch.delenv("PYTHONPATH")
    shutil.rmtree(home / "sources")
    assert f"{result['score']:.5g}" in proctor("report", run).out
    assert proctor("verify", run, "--json").json["verdict"] == "intact"


def test_the_four_parts_keep_the_contracts(installed, environment):
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", "-k", " or ".join(PARTS.values())]
    files = [f"tests/contracts/test_{part}.py" for part in ("metric", "sandbox", "provider", "task_source")]
    done = subprocess.run([*command, *files], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    for name in PARTS.values():
        assert re.search(rf"\[{name}\] PASSED", done.stdout), name


def test_the_provider_converts_options_and_parts(ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "8192")
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    chat = {"messages": [{"role": "developer", "content": parts}], "response_format": {"type": "json_object"}}
    chat |= {"max_completion_tokens": 7, "temperature": 0, "stop": "."}
    request = ollama.write_request(Endpoint("ollama_native", MODEL, "http://server", "key"), chat)
    assert (request.url, request.headers) == ("http://server/api/chat", {"Authorization": "Bearer key"})
    assert request.body == {
        "model": MODEL,
        "messages": [{"role": "system", "content": "a\nb"}],
        "options": {"num_predict": 7, "temperature": 0, "stop": ["."], "num_ctx": 8192},
        "format": "json",
        "stream": False,
    }


@pytest.mark.parametrize(
    ("chat", "problem"),
    [
        ({"messages": [], "tool_choice": "required"}, "cannot be made to call"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "only text"),
        ({"messages": [{"role": "tool", "tool_call_id": "x", "content": ""}]}, "no earlier call"),
    ],
)
def test_the_provider_refuses_what_it_cannot_convert(ollama, chat, problem):
    with pytest.raises(ValueError, match=problem):
        ollama.write_request(Endpoint("ollama_native", MODEL, "http://server", ""), chat)


def test_the_provider_tells_a_cut_answer_from_none(ollama):
    cut = ollama.read_reply({"message": {"content": "The"}, "done": True, "done_reason": "length"})
    assert cut["choices"][0]["finish_reason"] == "length"
    with pytest.raises(ValueError, match="out of memory"):
        ollama.read_reply({"error": "out of memory"})


def manual_blocks():
    return re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/extending.md").read_text(), re.MULTILINE | re.DOTALL)


def test_each_python_block_of_the_manual_executes():
    assert manual_blocks()
    for block in manual_blocks():
        exec(block, {"__name__": "acme"})


def test_the_manuals_benchmark_runs(home, install, tmp_path):
    (source,) = [block for block in manual_blocks() if "class Squares" in block]
    install("squares", {"proctor.task_sources": {"squares": "squares:squares"}}, {"squares": source})
    command = "proctor run squares/all --agent sample"
    assert command in (ROOT / "docs/extending.md").read_text()
    done = proctor(*command.split()[1:])
    assert done.status == 0, done.err
    results = [json.loads(path.read_text()) for path in tmp_path.glob("runs/*/attempts/squares/*/0/result.json")]
    # The sample is all 0, and the mean of the squares below n is (n - 1)(2n - 1) / 6.
    assert {each["task"]: each["score"] for each in results} == {"squares/10": 28.5, "squares/100": 3283.5}


def test_checking_a_sources_task_leaves_it_as_every_other_machine_has_it(installed, home):
    folder = home / "sources/odds-1/xor-0"
    assert proctor("prepare", "odds/xor-0").status == 0
    unmeasured, removed = re.subn(r"(?m)^anchors = .*$", "", (folder / "task.toml").read_text())
    assert removed == 1
    (folder / "task.toml").write_text(unmeasured)
    assert proctor("task", "check", "odds/xor-0").status == 0
    refused = proctor("task", "measure", "odds/xor-0")
    assert (refused.status, "have its source write them" in refused.err) == (2, True)
    assert not (folder / "anchors.json").exists()
