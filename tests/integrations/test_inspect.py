"""Importing inspect-ai takes seconds, so these tests share one module, and import it only when they run."""

import json
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import proctor
from proctor.contrib.integrations.inspect.export import export_logs
from proctor.core.files import hash_folder
from proctor.records.event_types import CommandedEvent, FaultEvent, InteractedEvent, ObservedEvent
from proctor.records.events import EventLog
from support import commands
from support.formats import ranked_task
from support.made_up import BOARD, model, scored, write_run
from support.provider import Provider, Reply
from support.transcripts import add_conversation, shell

# Seed by seed it speaks each API. It answers two calls in reverse order, and one with nothing.
AGENT = r"""
cat /home/instructions.txt > /home/logs/told.txt
python - <<'PY'
import json, os, urllib.request
seed = int(os.environ["PROCTOR_SEED"])
def post(path, **body):
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    return json.load(urllib.request.urlopen(request))
said = [{"role": "user", "content": "Begin."}]
if seed == 0:
    said.insert(0, {"role": "system", "content": "Be brief."})
    reply = post("/chat/completions", messages=said)["choices"][0]["message"]
    one, two = (call["id"] for call in reply["tool_calls"])
    said += [reply, *({"role": "tool", "tool_call_id": i, "content": t} for i, t in ((two, "2"), (one, "")))]
    post("/chat/completions", messages=said)
elif seed == 1:
    reply = post("/responses", instructions="Be brief.", input=said)["output"]
    one, two = (item["call_id"] for item in reply if "call_id" in item)
    said += [*reply, *({"type": "function_call_output", "call_id": i, "output": t} for i, t in ((two, "2"), (one, "")))]
    post("/responses", instructions="Be brief.", input=said)
else:
    reply = post("/messages", system="Be brief.", messages=said, max_tokens=9)["content"]
    one, two = (block["id"] for block in reply if "id" in block)
    results = [{"type": "tool_result", "tool_use_id": i, "content": t} for i, t in ((two, "2"), (one, ""))]
    said += [{"role": "assistant", "content": reply}, {"role": "user", "content": results}]
    post("/messages", system="Be brief.", messages=said, max_tokens=9)
open("/home/submission/submission.csv", "w").write(f"id,y\n1,{(1, 5, 'x')[seed]}\n")
print("handed in")
PY
"""
CALLS = [("shell", {"command": "true"}), ("shell", {"command": "echo 2"})]


@pytest.fixture(scope="module")
def real(tmp_path_factory, environment):
    """A folder with `runs` (each API against the scripted provider, and a plain command) and their `logs`."""
    folder = tmp_path_factory.mktemp("inspect")
    (folder / "home").mkdir()
    (folder / "home/environments").symlink_to(environment.folder.parent)
    task, runs = ranked_task(folder / "toy"), folder / "runs"

    def script(request):
        return Reply("Done.", cached=400) if len(request.text) > 250 else Reply("Looking.", CALLS)

    with pytest.MonkeyPatch.context() as patch, Provider(script) as provider:
        for name, value in {"PROCTOR_HOME": str(folder / "home"), **provider.env}.items():
            patch.setenv(name, value)
        proctor.run(task, command=AGENT, model="openai/scripted", price="1,10", seeds=2, out=runs / "openai")
        proctor.run(task, command=AGENT, model="anthropic/scripted", price="1,10", first_seed=2, out=runs / "anthropic")
        proctor.run(task, command="echo '<script>hacked=1</script>'; exit 7", out=runs / "plain")
        before = hash_folder(runs)
        export_logs(runs, folder / "logs")
        assert hash_folder(runs) == before
    return folder


def logs_in(folder):
    from inspect_ai.log import read_eval_log

    return [read_eval_log(path, resolve_attachments=True) for path in sorted(Path(folder).glob("*.eval"))]


def exported(path):
    done = export_logs(path, Path("logs"))
    return logs_in(done.folder), done.warnings


def figures(log):
    return {score.name: {name: each.value for name, each in score.metrics.items()} for score in log.results.scores}


def values(sample):
    return {name: score.value for name, score in sample.scores.items()}


def events_of(run, task="a", seed=0):
    return EventLog(run / f"attempts/{task}/{seed}/events.jsonl", "0")


def test_each_api_gives_the_same_conversation(real):
    logs = {log.eval.model: log for log in logs_in(real / "logs")}
    samples = [*logs["openai/scripted"].samples, *logs["anthropic/scripted"].samples]
    assert [(each.id, each.epoch, each.metadata["seed"]) for each in samples] == [
        ("toy", 1, 0),
        ("toy", 2, 1),
        ("toy", 1, 2),
    ]
    for sample in samples:
        assert [(each.role, each.text) for each in sample.messages] == [
            *[("system", "Be brief."), ("user", "Begin."), ("assistant", "Looking.")],
            *[("tool", "2"), ("tool", ""), ("assistant", "Done.")],
        ]
        calls = sample.messages[2].tool_calls
        assert [(call.function, call.arguments) for call in calls] == CALLS
        assert [each.tool_call_id for each in sample.messages[3:5]] == [calls[1].id, calls[0].id]
        assert [each.result for each in sample.events if each.event == "tool"] == ["", "2"]
        assert [len(each.input) for each in sample.events if each.event == "model"] == [2, 2]
        assert [each.data for each in sample.events if each.event == "info"] == [{"output": "handed in\n"}]
        (usage,) = sample.model_usage.values()
        assert (usage.input_tokens, usage.input_tokens_cache_read, usage.output_tokens) == (1600, 400, 200)
        assert usage.total_cost == pytest.approx(sample.metadata["cost"])
        assert sample.output.completion == "Done."
    assert samples[0].input == (real / "runs/openai/attempts/toy/0/logs/told.txt").read_text()
    assert [(values(each).get("score"), values(each)["medal"]) for each in samples] == [
        (1, "gold"),
        (5, "none"),
        (None, "none"),
    ]
    assert "'x'" in samples[2].scores["valid"].explanation
    assert logs["openai/scripted"].eval.task == "command with openai:scripted at 127.0.0.1"
    assert logs["openai/scripted"].stats.model_usage["openai/scripted"].total_tokens == 4400

    (plain,) = logs["none/none"].samples
    assert [each.text for each in plain.messages] == [plain.input, "", "<script>hacked=1</script>\n"]
    assert plain.error.message.startswith("Agent error")
    assert str(real) not in "".join(log.model_dump_json() for log in logs.values())


def test_the_metrics_are_the_reports_and_unlike_runs_stay_apart(tmp_path):
    from inspect_ai.log import read_eval_log_sample_summaries

    runs, tasks = tmp_path / "runs", {"x/a": BOARD}
    write_run(runs / "one", {"x/a": [10, None], "b": [5, "unrun"]}, agent="same", tasks=tasks)
    write_run(runs / "two", {"x/a": [8], "b": [2]}, agent="same", tasks=tasks)
    write_run(runs / "open", {"x/a": [1], "b": [1]}, agent="same", tasks=tasks, network={"mode": "open"})
    (pooled, other), warnings = exported(runs)
    assert (pooled.eval.task, pooled.eval.config.epochs) == ("same, network none", 3)
    assert (pooled.results.headline.scorer, pooled.results.completed_samples) == ("anchored", 5)
    by_hand = {"anchored": (1 + 0.8 + 0.5 + 0.2) / 6, "valid": 4 / 6, "any_medal": 2 / 3}
    assert {name: figures(pooled)[name]["mean"] for name in by_hand} == pytest.approx(by_hand)
    assert "stderr" not in figures(other)["valid"]
    group = next(each for each in proctor.report(runs).groups if each.label == pooled.eval.task)
    assert {name: (each["mean"], each["stderr"]) for name, each in figures(pooled).items()} == {
        name: (group.rate(name).mean, group.rate(name).sem) for name in figures(pooled)
    }
    assert any("1 attempt without a result" in warning for warning in warnings)

    summaries = read_eval_log_sample_summaries(pooled.location)
    means = {name: fmean(each.scores[name].value for each in summaries if name in each.scores) for name in by_hand}
    assert means == pytest.approx(by_hand)
    assert [each.error for each in summaries if each.error] == ["Not run: It has not run."]
    assert figures(other)[other.results.headline.scorer]["mean"] == pytest.approx(0.1)


def test_failures_stay_in_and_apart(tmp_path):
    results = [
        scored(None, ended="time", limit="time", detail="Out of time."),
        scored(4, ended="steps"),
        scored(None, ended="memory", limit="memory"),
        {"status": "grader_error", "problems": ["KeyError: the answer is 31337"]},
        *[3, 3, 3, "unrun"],
    ]
    run = write_run(tmp_path / "runs/run", {"a": results}, models={**model("m"), "steps": 9})
    (run / "attempts/a/4/result.json").write_text("{")
    with events_of(run, seed=5) as events:
        add_conversation(events, [shell("ls", "kept")])
    log_file = run / "attempts/a/5/events.jsonl"
    log_file.write_text("torn\n" + log_file.read_text())
    (run / "attempts/a/6/events.jsonl").symlink_to(log_file)
    (run / "attempts/a/7/tries/1").mkdir(parents=True)
    with EventLog(run / "attempts/a/7/tries/1/events.jsonl", "0") as events:
        events.add(CommandedEvent(step=1, command="pwd"))
        events.add(ObservedEvent(step=1, output=f"{run}/x", exit_code=0))
    with events_of(run, seed=7) as events:
        events.add(InteractedEvent(typed="ls\r", shown="a "))
        events.add(InteractedEvent(typed="", shown="b"))
        events.add(FaultEvent(ended="infrastructure", detail="No space in /srv/elsewhere/scratch."))
    (tmp_path / "runs/lost/attempts").mkdir(parents=True)

    (log,), warnings = exported(tmp_path / "runs")
    assert [each.limit and (each.limit.type, each.limit.limit) for each in log.samples[:4]] == [
        *[("time", 3600), ("turn", 9), ("custom", 8 * 2**30), None]
    ]
    causes = [each.error and each.error.message.partition(":")[0] for each in log.samples]
    assert causes == [None, None, None, "Grader fault", *["Damaged record"] * 3, "Infrastructure fault"]
    assert [values(each)["valid"] for each in log.samples] == [0, 1, 0, 0, 0, 1, 1, 0]
    assert ["kept" in each.model_dump_json() for each in log.samples[5:7]] == [True, False]
    commanded = log.samples[7].messages[1:]
    assert [(each.function, each.text) for each in commanded[1::2]] == [("shell", "…/run/x"), ("terminal", "a b")]
    assert [each.tool_calls[0].arguments["command"] for each in commanded[::2]] == ["pwd", "ls"]
    assert not [secret for secret in ("31337", str(tmp_path), "/srv/elsewhere") if secret in log.model_dump_json()]
    assert "A run was left out" in warnings[0]
    assert any("a seed 4, a seed 5, a seed 6" in warning for warning in warnings)


def test_nothing_that_the_reference_agent_did_goes_out(real, tmp_path):
    run = shutil.copytree(real / "runs/anthropic", tmp_path / "run")
    plan = proctor.read_run(run).plan
    plan.model_copy(update={"agent": plan.agent.model_copy(update={"gets_solutions": True})}).write(run / "plan.json")
    (log,), warnings = exported(run)
    assert not [word for word in ("urllib", "Looking.", "handed in", "'x'") if word in log.model_dump_json()]
    assert "unranked" in log.eval.tags
    assert any("may hold the solutions" in warning for warning in warnings)


def test_the_public_writer_gives_the_same_log(real, monkeypatch):
    monkeypatch.delattr("inspect_ai.log._recorders.create_recorder_for_format")
    (log,), _ = exported(real / "runs/openai")
    (streamed,) = (each for each in logs_in(real / "logs") if each.eval.model == log.eval.model)
    assert (log.results, log.stats, log.reductions) == (streamed.results, streamed.stats, streamed.reductions)
    assert [[each.text for each in sample.messages] for sample in log.samples] == [
        [each.text for each in sample.messages] for sample in streamed.samples
    ]


def test_memory_is_that_of_one_attempt(tmp_path):
    def peak(seeds):
        run = write_run(tmp_path / f"run{seeds}", {"a": [1] * seeds})
        for seed in range(seeds):
            with events_of(run, seed=seed) as events:
                for step in range(10):
                    events.add(CommandedEvent(command="cat"))
                    events.add(ObservedEvent(output=f"{seed} {step}" * 30_000))
        tracemalloc.start()
        try:
            export_logs(run, tmp_path / f"logs{seeds}")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    import proctor.contrib.integrations.inspect.logs  # noqa: F401 - its import is not what is measured

    assert peak(12) < 1.5 * peak(3)


KEYS = "role content type text id tool_calls function name arguments choices message output call_id input"
WORDS = "tool user assistant tool_use tool_result function_call function_call_output thinking \ud800 attachment://x"
ANY = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5),
)


@settings(max_examples=15, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(ANY, max_size=4))
def test_no_shape_of_request_or_reply_costs_the_attempt(tmp_path_factory, items):
    deep = '{"a":' * 300 + "NaN" + "}" * 300
    items = [*items, {"type": "function_call", "name": "\ud800", "arguments": deep}]
    run = write_run(tmp_path_factory.mktemp("odd") / "run", {"a": [1]})
    both = {"time": "2026-01-01T00:00:00Z", "call": 1, "tokens": {"output": 3}, "api": "chat", "model": "m"}
    reply = {"output": items, "choices": [*items, {"message": {"content": items, "tool_calls": items}}]}
    lines = [
        {**both, "event": "model_request", "request": {"messages": {"value": items}}},
        {**both, "event": "model_reply", "status": 200, "reply": reply},
    ]
    (run / "attempts/a/0/events.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    ((sample,),) = (log.samples for log in logs_in(export_logs(run, run.parent / "logs").folder))
    assert (sample.error, sample.model_usage["m"].output_tokens) == (None, 3)
    assert "nested too deeply" in str(sample.messages[-1].tool_calls[-1].arguments)


def test_wrong_use_writes_nothing(tmp_path, monkeypatch):
    run = write_run(tmp_path / "runs/run", {"a": [1]})
    with pytest.raises(proctor.ProctorError, match="inside the run"):
        export_logs(run.parent, run / "logs")
    done = commands.proctor("export", run, "--format", "inspect", "--out", "logs", "--one-report")
    assert (done.status, "--one-report is for" in done.err) == (2, True)
    monkeypatch.setitem(sys.modules, "inspect_ai", None)
    with pytest.raises(proctor.ProctorError, match=r"ml-proctor\[inspect\]"):
        export_logs(run, Path("logs"))
    assert not [*tmp_path.rglob("logs")]


def test_the_command_that_shows_the_logs_can_be_pasted(tmp_path):
    done = commands.proctor(
        "export", write_run(tmp_path / "run", {"a": [1]}), "--format", "inspect", "--out", "my logs"
    )
    assert done.out.splitlines()[-1] == "To see them: inspect view --log-dir 'my logs'"


def inspect(*arguments):
    command = [Path(sys.executable).with_name("inspect"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout


@pytest.mark.slow
def test_without_a_network_a_long_conversation_is_dumped_in_linear_size(tmp_path):
    sizes = []
    for turns in (200, 400):
        run = write_run(tmp_path / f"run{turns}", {"a": [1]})
        with events_of(run) as events:
            add_conversation(events, [shell(f"echo {turn}", f"{turn} " * 50) for turn in range(turns)])
        offline = ("bwrap", "--unshare-net", "--dev-bind", "/", "/")
        done = commands.proctor("export", run, "--format", "inspect", "--out", f"{turns}", "--json", prefix=offline)
        dump = inspect("log", "dump", *done.json["logs"])
        assert len(json.loads(dump)["samples"][0]["messages"]) == 2 * turns + 2
        sizes.append(len(dump))
    assert sizes[1] < 2.1 * sizes[0]


@pytest.mark.slow
def test_inspects_viewer_shows_the_transcript(real, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Needs Chromium: apt-get install chromium")
    from playwright.sync_api import expect, sync_playwright

    (log,) = (real / "logs").glob("*openai*")
    inspect("view", "bundle", "--log-dir", real / "logs", "--output-dir", "site")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Ranged, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            errors = []
            page.on("pageerror", errors.append)
            for tab, text in (("transcript", "Model Call: openai/scripted"), ("messages", "Be brief.")):
                page.goto(f"http://127.0.0.1:{server.server_port}/#/logs/{log.name}/samples/sample/toy/1/{tab}")
                expect(page.get_by_text(text).locator("visible=true").first).to_be_visible(timeout=60_000)
            assert not errors
    finally:
        server.shutdown()
        server.server_close()


class Ranged(SimpleHTTPRequestHandler):
    """The viewer reads a log in parts."""

    def do_GET(self):
        if not (wanted := self.headers["Range"]):
            return super().do_GET()
        data = Path(self.translate_path(self.path)).read_bytes()
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        part = data[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return self.wfile.write(part)


DOCENT = """
import json, sys
from docent.loaders.load_inspect import load_inspect_log, runs_from_file
from inspect_ai.log import read_eval_log
with open(sys.argv[1], "rb") as file:
    runs = [*runs_from_file(file, "eval")[1], *load_inspect_log(read_eval_log(sys.argv[1]))]
print(json.dumps([[run.metadata["scores"], [m.role for m in run.transcripts[0].messages]] for run in runs]))
"""


@pytest.mark.slow
def test_docents_loaders_read_it(real):
    if not (python := os.environ.get("DOCENT_PYTHON")):
        pytest.skip("needs DOCENT_PYTHON, the absolute path of a Python that has docent-python")
    (log,) = (real / "logs").glob("*openai*")
    offline = ("bwrap", "--unshare-net", "--dev-bind", "/", "/")
    runs = json.loads(subprocess.run([*offline, python, "-c", DOCENT, log], capture_output=True, check=True).stdout)
    assert [(scores["score"], scores["medal"]) for scores, _ in runs] == [(1, "gold"), (5, "none")] * 2
    assert [roles for _, roles in runs] == [["system", "user", "assistant", "tool", "tool", "assistant"]] * 4
