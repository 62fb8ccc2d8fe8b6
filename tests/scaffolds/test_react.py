"""The react scaffold."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from scaffolds.episodes import PROVIDERS, TRAIN, call, console, results, state

from support import commands
from support.provider import Reply, chat

END = call("end")
SOLVE = call("python", code=TRAIN)
on_both = pytest.mark.parametrize("provider", PROVIDERS)


@on_both
def test_it_trains_a_model_with_its_tools(episode, provider):
    script = [
        Reply(
            "Let me look.", [("read_file", {"path": "/home/data/train.csv", "first_line": 2, "lines": 1})], input=1234
        ),
        call("write_file", path="src/train.py", content=TRAIN.replace("polyfit", "polyfat")),
        Reply(calls=[("search_files", {"pattern": "poly(fat|fot)"}), ("shell", {"command": "python src/train.py"})]),
        call("replace", path="src/train.py", old="np.poly", new="x"),
        call("replace", path="src/train.py", old="polyfat", new="polyfit"),
        Reply("That should do.", output=77),
        call("python", code="import src.train"),
        END,
    ]
    made = episode("react", script, provider)
    made.assert_solved_and_metered(made.run())
    assert made.models() == ["big"] * len(script)
    read, _, found, failed, ambiguous, _, trained = results(made.requests[-1])
    assert read.startswith("2\t5,10,5\n[The file goes on at line 3.]")
    assert re.search(r"\[Left: \d min \d+ s, 59 model calls\.\]$", read)
    assert found.startswith("./src/train.py:3:line = np.polyfat")
    assert "AttributeError" in failed
    assert "[Exit code 1" in failed
    assert "`old` occurs 3 times" in ambiguous
    assert "Validation score: 0.0" in trained
    assert "You called no tool" in made.requests[6].text
    assert "lighthouse keepers" in made.requests[0].text
    assert "web_search" not in made.requests[0].text


@on_both
def test_a_killed_attempt_answers_its_open_call_and_pays_for_no_turn_twice(episode, provider):
    marker = commands.unique_seconds()
    script = [
        Reply(calls=[("write_file", {"path": "train.py", "content": TRAIN}), ("start_job", {"command": "sleep 600"})]),
        Reply(calls=[("shell", {"command": "echo answered"}), ("shell", {"command": f"sleep {marker}"})]),
        Reply(calls=[("check_job", {"job": 1}), ("start_job", {"command": "python train.py"})]),
        call("check_job", job=2, wait_seconds=60),
        END,
    ]
    made = episode("react", script, provider)
    made.kill_when(lambda: commands.processes_with(marker))
    commands.wait_until(lambda: not commands.processes_with(marker))
    attempt = made.resume()
    made.assert_solved_and_metered(attempt)
    assert (attempt.tries, len(made.requests)) == (2, len(script))
    resumed = made.requests[2]
    assert [result.split()[0] for result in results(resumed)] == ["Wrote", "Started", "answered", "Interrupted:"]
    assert f"sleep {marker}" in resumed.text
    assert "You were interrupted" in resumed.text
    assert results(made.requests[3])[4].startswith("Job 1 was stopped before it ended")


@on_both
def test_each_hand_off_keeps_the_task_and_all_notes(episode, provider):
    too_long = {
        "openai": "This model's maximum context length is 8192 tokens. However, your messages resulted in 8545 tokens.",
        "anthropic": "prompt is too long: 200082 tokens > 200000 maximum",
    }[provider]
    script = [
        Reply(calls=[("shell", {"command": "echo first-finding"})], input=50_000),
        Reply("Note: alpha."),
        call("shell", command="seq 2000"),
        Reply(too_long, status=400),
        Reply(too_long, status=400),
        Reply("Note: beta."),
        SOLVE,
        END,
    ]
    made = episode("react", script, provider)
    attempt = made.run(CONTEXT_LIMIT=40_000)
    assert (attempt.ended, attempt.status, len(made.requests)) == ("finished", "scored", len(script))
    _, first_note, after_first, _, whole, halved, after_second, _ = made.requests
    assert "first-finding" in first_note.text
    assert "tools" not in first_note.body
    assert "Note: alpha." in after_first.text
    assert "first-finding" not in after_first.text
    assert len(halved.text) < len(whole.text) - 4000
    assert all(part in after_second.text for part in ("lighthouse keepers", "RULES", "Note: alpha.", "Note: beta."))
    assert results(after_second) == []
    assert state(attempt)["notes"] == ["Note: alpha.", "Note: beta."]


def test_jobs_run_beside_the_conversation_and_commands_time_out(episode):
    marker, seen = commands.unique_seconds(), {}
    replies = [
        call("start_job", command=f"echo begun; touch begun; sleep {marker}; echo over"),
        call("start_job", command="until [ -e begun ]; do sleep 0.01; done; echo trained; exit 3"),
        call("check_job", job=2, wait_seconds=60),
        call("check_job", job=1, wait_seconds=0.2),
        call("cancel_job", job=1),
        call("check_job", job=9),
        call("shell", command="echo started; sleep 600"),
        SOLVE,
        END,
    ]

    def script(request):
        seen[request.number] = bool(commands.processes_with(marker))
        return replies[request.number]

    made = episode("react", script)
    assert made.run(COMMAND_TIMEOUT=1).ended == "finished"
    _, _, ended, running, cancelled, unknown, slow, *_ = results(made.requests[-1])
    assert ended.startswith("Job 2 ended with exit code 3. The end of its output:\ntrained")
    assert running.startswith("Job 1 is running. The end of its output:\nbegun")
    assert cancelled.startswith("Job 1 was stopped")
    assert (seen[4], seen[7]) == (True, False)
    assert "there is no job 9" in unknown
    assert slow.startswith("started\n[Out of time")
    described = {tool["function"]["name"]: tool["function"]["description"] for tool in made.requests[0].body["tools"]}
    assert all("killed after 1 seconds" in described[name] for name in ("shell", "python", "search_files"))


def test_python_finds_modules_in_the_working_folder_and_on_the_agents_path(episode):
    setup = "mkdir /tmp/more; echo 'A = 20' > /tmp/more/far.py; echo 'B = 22' > near.py"
    code = "import os; os.chdir('/'); import far, near; print(far.A + near.B)"
    made = episode("react", [call("shell", command=setup), call("python", code=code), END])
    made.run(PYTHONPATH="/tmp/more")
    assert results(made.requests[-1])[1].startswith("42\n")


@on_both
def test_broken_calls_and_replies_get_an_error_and_the_episode_goes_on(episode, provider):
    broken = {
        "no tool 'multi tool.use'": ("multi tool.use", {}),
        "shell was not run: its arguments are not valid JSON": ("shell", '{"command": "ls'),
        "'command' is missing": ("shell", {}),
        "no argument 'cmd'": ("shell", {"cmd": "ls"}),
        "'job' must be of type integer": ("check_job", {"job": "one"}),
        "shell failed: embedded null byte": ("shell", {"command": "ls\0"}),
        "/nowhere is not a file": ("read_file", {"path": "/nowhere"}),
    }
    made = episode(
        "react", [Reply(calls=list(broken.values())), Reply(""), Reply("Cut.", cut=True), SOLVE, END], provider
    )
    attempt = made.run()
    assert (attempt.ended, attempt.status) == ("finished", "scored")
    assert results(made.requests[1]) == []
    told = made.requests[1].text.split("because a tool call was malformed")[1]
    for expected, result in zip(broken, re.split(r"The result of [\w .]+:.*?(?=Error)", told)[1:], strict=True):
        assert result.startswith("Error: ")
        assert expected in result


def test_end_without_a_valid_submission_is_questioned_once(episode):
    made = episode("react", [END])
    attempt = made.run()
    assert (attempt.ended, attempt.status, len(made.requests)) == ("finished", "missing", 2)
    assert "Not ended, because you have no valid submission: There is no file" in results(made.requests[1])[0]


def test_a_model_that_only_talks_is_urged_on_until_the_money_ends(episode):
    made = episode("react", [Reply("All done!", input=100_000, output=5000)])
    assert (made.run(budget=0.9).ended, len(made.requests)) == ("budget", 4)
    assert made.requests[-1].text.count("You called no tool") == 3
    assert "$0.15, 57 model calls" in made.requests[-1].text


def test_a_call_that_reached_the_limit_on_length_is_not_run(episode, monkeypatch):
    def out_of_room(request, reply):
        whole, events = chat(request, reply)
        if request.number == 0:
            whole["choices"][0]["finish_reason"] = "length"
        return whole, events

    monkeypatch.setattr("support.provider.chat", out_of_room)
    made = episode("react", [Reply(calls=[("shell", {"command": "echo whole"}), *SOLVE.calls]), END])
    assert made.run().status == "missing"
    whole, cut = results(made.requests[1])
    assert whole.startswith("whole")
    assert "this call was not run" in cut


@pytest.fixture
def exa(monkeypatch):
    """It finds one page, whose title is the query."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["query"]
            page = {"url": "https://web.test/a", "title": query, "publishedDate": "2020-01-02", "text": "Use a ruler."}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"results": [page]}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("EXA_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("EXA_API_KEY", "exa-key-0123456789")
        yield
        server.shutdown()


@pytest.mark.usefixtures("exa")
def test_it_is_offered_the_research_tools_that_are_on(episode):
    made = episode("react", [call("web_search", query="fitting lines"), call("web_search", query=" "), SOLVE, END])
    made.assert_solved_and_metered(made.run(tools=["web_search"]))
    found, refused, _ = results(made.requests[-1])
    assert all(part in found for part in ("fitting lines", "https://web.test/a", "Use a ruler."))
    assert refused.startswith("Error: web_search failed: web_search answered 400")
    assert "paper_search" not in made.requests[0].text


@pytest.mark.parametrize(
    "words",
    [
        "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj",  # llama.cpp
        "failed to process inputs: this model is missing data required for image input",  # Ollama
    ],
    ids=["llama.cpp", "ollama"],
)
def test_a_local_server_that_fails_on_an_image_is_at_once_sent_a_note_in_its_place(episode, monkeypatch, words):
    monkeypatch.setenv("PROCTOR_PATIENCE", "2")
    plot = call("python", code="from PIL import Image\nImage.new('L', (9, 9)).save('a.png')")
    replies = iter([plot, call("view_image", path="a.png"), SOLVE, END])
    blind = Reply(words, status=500, general=False)
    made = episode("react", lambda request: blind if "data:image/" in request.text else next(replies))
    attempt = made.run()
    assert (attempt.ended, attempt.status) == ("finished", "scored")
    assert "The image is not shown" in made.requests[-1].text
    assert sum("data:image/" in request.text for request in made.requests) == 1


def test_a_task_that_never_fits_the_context_ends_it(episode):
    made = episode("react", [call("shell", command="seq 1000"), Reply("context_length_exceeded", status=400)])
    attempt = made.run()
    assert attempt.ended == "agent_error"
    assert len(made.requests) < 8
    assert "The prompt is too long for the model" in console(attempt)
