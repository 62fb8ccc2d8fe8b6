"""Running stored agents again, in a real sandbox, with their provider shut down."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scaffolds.episodes import TRAIN, call, line_task

import proctor
from proctor.core.files import files_in, hash_file, hash_folder
from proctor.records.folder import read_run
from proctor.replay.differences import first_difference
from proctor.replay.runner import replay_run
from support.paths import SHARED_HOME
from support.programs import EXACT, write_files, write_program_task
from support.provider import Provider, Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE, hand_in

pytestmark = pytest.mark.usefixtures("catalog_home")

MODEL = {"model": "openai/big", "price": "2,10", "time": 120}
RANDOM = "od -An -N8 -tu8 /dev/urandom | tr -d ' '"
HAND_IN_RANDOM = f'printf "id,y\\n1,0.$({RANDOM})\\n2,0\\n3,0\\n4,0\\n" > /home/submission/submission.csv'
ASK = """
import json, os, sys, urllib.error, urllib.request

def post(path, body):
    try:
        reply = urllib.request.urlopen(os.environ["PROCTOR_GATEWAY"] + path, json.dumps(body).encode())
    except urllib.error.HTTPError as error:
        reply = error
    text = reply.read().decode()
    return [reply.status, text if text.startswith(("data:", "event:", ":")) else json.loads(text)]

def ask(text="Hello", path="/v1/chat/completions", **body):
    words = {"input": text} if "responses" in path else {"messages": [{"role": "user", "content": text}]}
    return post(path, {"model": "any", "max_tokens": 100, **words, **body})

def hand_in(seen):
    open("/home/submission/submission.csv", "w").write(json.dumps(seen, sort_keys=True))
"""


def record(task, script, out="run", **options):
    """The provider, its address and its key are gone afterwards."""
    with Provider(script) as provider, pytest.MonkeyPatch.context() as patch:
        for name, value in provider.env.items():
            patch.setenv(name, value)
        return proctor.run(task, out=out, **MODEL | options)


def asking(folder, code):
    config = 'schema = 1\nname = "asker"\ncommand = "python -S /home/agent/main.py"\n'
    return write_files(folder / "asker", {"agent.toml": config, "main.py": ASK + code})


def replay(path="run", **options):
    (one,) = replay_run(read_run(path), **{"secret": None, "jobs": 1} | options)
    return one


def edit_plan(run, change):
    plan = json.loads((run / "plan.json").read_text())
    change(plan)
    (run / "plan.json").write_text(json.dumps(plan))


def edit_events(run, change):
    (log,) = run.glob("attempts/*/*/events.jsonl")
    events = change([json.loads(line) for line in log.read_text().splitlines()])
    log.write_text("".join(json.dumps(event) + "\n" for event in events))


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "EXA_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def originals(tmp_path_factory, environment):
    folder = tmp_path_factory.mktemp("replayed")
    script = [
        call("shell", command="ls -l /home/instructions.txt; mktemp"),
        call("python", code="1 / 0"),
        call("python", code=TRAIN),
        call("end"),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROCTOR_HOME", str(SHARED_HOME))
        record(line_task(folder / "line"), script, folder / "react", agent="react", budget=1, steps=60)
        proctor.run(folder / "line", command=HAND_IN_SAMPLE, out=folder / "plain")
    return folder


@pytest.fixture
def react(originals, tmp_path):
    return shutil.copytree(originals / "react", tmp_path / "run")


@pytest.fixture
def plain(originals, tmp_path):
    return shutil.copytree(originals / "plain", tmp_path / "run")


def test_a_react_episode_is_reproduced_and_its_run_is_untouched(react):
    before = {file: (hash_file(file), file.stat().st_mtime_ns) for file in files_in(react)}
    replayed = replay()
    assert replayed.detail == "Reproduced byte for byte. Every request is as recorded (4 calls)."
    assert (replayed.reproduced, replayed.match, replayed.score) == (True, "bytes", pytest.approx(0, abs=1e-9))
    assert before == {file: (hash_file(file), file.stat().st_mtime_ns) for file in files_in(react)}


def test_what_macos_packs_beside_the_agents_files_does_not_stop_a_replay(react):
    (react / "agent/._agent.toml").write_bytes(b"\0\5\x16\7")
    assert proctor.verify(react, replay=True).replays[0].match == "bytes"


def test_an_episode_that_reads_random_bytes_parts_at_the_next_call(task):
    script = [call("shell", command="echo hi"), call("shell", command=f"{HAND_IN_RANDOM}; {RANDOM}"), call("end")]
    record(task, script, agent="react", model="anthropic/big")
    replayed = replay()
    assert (replayed.reproduced, replayed.parting.call) == (False, 3)
    assert replayed.parting.place == "messages[4].content[0].content"
    assert replayed.parting.recorded.split()[0] != replayed.parting.replayed.split()[0]
    assert f"part at call 3, in {replayed.parting.place}: recorded {replayed.parting.recorded!r}" in replayed.detail


def test_an_edited_submission_is_not_reproduced_even_with_its_record_mended(plain):
    (file,) = plain.glob("attempts/*/*/submission/submission.csv")
    old = hash_file(file)
    file.write_text("id,y\n1,1\n2,2\n3,3\n4,4\n")
    assert (replay().reproduced, "changed after the agent handed it in" in replay().detail) == (False, True)
    edit_events(plain, lambda events: json.loads(json.dumps(events).replace(old, hash_file(file))))
    result = file.parents[1] / "result.json"
    result.write_text(json.dumps(json.loads(result.read_text()) | {"score": 0}))
    replayed = replay()
    assert (replayed.reproduced, replayed.score) == (False, SAMPLE_SCORE)
    assert "graded 2.5 where the record says 0. The agent has no model." in replayed.detail


def test_other_bytes_with_the_same_score_are_reproduced_in_score_only(task):
    proctor.run(task, command=HAND_IN_RANDOM.replace("1,0.", "1,0.000000000000"), out="run")
    replayed = replay()
    assert (replayed.reproduced, replayed.match) == (True, "score")


@pytest.mark.slow
def test_a_programs_code_is_compared(tmp_path):
    task = write_program_task(tmp_path / "toy")
    proctor.run(task, command=f"cat > method.py <<'END'\n{EXACT}END\n{RANDOM} > notes.txt", out="run")
    assert replay().detail.startswith("Reproduced in its score only: the bytes of 'code/notes.txt' differ.")


def test_every_kind_of_reply_comes_back_as_it_came(task, tmp_path):
    code = """
paths = ["/v1/chat/completions", "/v1/responses", "/v1/messages"]
seen = [ask(path=path, stream=stream, model="second" if "messages" in path else "any")
        for path in paths for stream in (False, True)]
seen += [ask("bad"), ask("cut", stream=True), ask("cut"), ask("busy"), ask(plugins=["web"]), ask(path=paths[2])]
assert [status for status, _ in seen] == [200] * 6 + [400, 200, 200, 200, 400, 400]
hand_in([seen, post("/status", {})[1]["cost"], post("/v1/models", {})])
"""
    script = [Reply("Hi", calls=[("look", {"at": "é"})])] * 6 + [Reply("Too long", status=400)]
    script += [Reply("Half of it", cut=True)] * 2 + [Reply(status=503, headers={"retry-after-ms": "1"}), Reply("Now")]
    run = record(task, script, agent=asking(tmp_path, code), second_model="anthropic/small", second_price="1,1")
    assert run.attempts[0].ended == "finished"
    assert replay().detail == "Reproduced byte for byte. Every request is as recorded (10 calls)."


@pytest.mark.slow
def test_translated_calls_need_no_translator(task, tmp_path, monkeypatch):
    code = "hand_in([ask(path=p, stream=s) for p in ('/v1/responses', '/v1/messages') for s in (False, True)])"
    record(task, [Reply("Hi")], agent=asking(tmp_path, code), translate=True)
    monkeypatch.delattr("proctor.gateway.llm.conversion.translation.Translator")
    assert replay().detail == "Reproduced byte for byte. Every request is as recorded (4 calls)."


@pytest.mark.parametrize("limit", [{"steps": 3}, {"budget": 0.008}], ids=str)
def test_a_limit_stops_the_agent_at_the_same_call(task, tmp_path, limit):
    """A call costs $0.003, so the third is the last."""
    code = "for turn in range(1, 100):\n    assert ask()[0] == 200\n    hand_in(turn)"
    (attempt,) = record(task, [Reply("Hi")], agent=asking(tmp_path, code), **limit).attempts
    assert (attempt.path / "submission/submission.csv").read_text() == "3"
    assert replay().detail == "Reproduced byte for byte. Every request is as recorded (3 calls)."


def test_more_or_fewer_calls_than_were_recorded_are_named(task, tmp_path):
    record(
        task,
        [Reply("Hi")],
        agent=asking(tmp_path, "hand_in([ask() for _ in range(int(os.environ['N']))])"),
        env={"N": "2"},
    )
    for wanted, words in (("3", "asked for more than the 2 recorded calls"), ("1", "made only 1 of 2 recorded calls")):
        edit_plan(tmp_path / "run", lambda plan, wanted=wanted: plan["agent"]["env"].update(N=wanted))
        replayed = replay()
        assert (replayed.reproduced, words in replayed.detail) == (False, True), replayed.detail


def test_calls_in_parallel_each_get_their_own_reply(task, tmp_path):
    code = """
import random
from concurrent.futures import ThreadPoolExecutor
hand_in(dict(ThreadPoolExecutor(4).map(lambda n: (n, ask(str(n))), random.sample(range(8), 8))))
"""
    record(task, lambda request: Reply(request.text), agent=asking(tmp_path, code))
    assert replay().detail == "Reproduced byte for byte. Every request is as recorded (8 calls)."


@pytest.mark.slow
def test_the_clock_goes_on_by_the_time_that_the_provider_took(task, tmp_path):
    """Without that, the agent would have time to spoil its submission."""
    code = "import time\nask()\nhand_in(post('/status', {})[1]['seconds_left'] < 3)\ntime.sleep(4)\nhand_in('late')"
    (attempt,) = record(task, [Reply("Hi", delay=5)], agent=asking(tmp_path, code), time=8).attempts
    assert (attempt.ended, (attempt.path / "submission/submission.csv").read_text()) == ("time", "true")
    assert replay().detail == "Reproduced byte for byte. Every request is as recorded (1 call)."


@pytest.mark.slow
def test_a_call_that_the_clock_cut_off_ends_the_replay(task, tmp_path, monkeypatch):
    monkeypatch.setattr("proctor.runner.services._GRACE", 0.1)
    record(task, [Reply("Hi", delay=60)], agent=asking(tmp_path, "hand_in(1)\nask()\nhand_in(2)"), time=3)
    assert replay().detail == "Reproduced byte for byte. Every request is as recorded (1 call)."


@pytest.fixture
def site():
    """It answers anything as Exa does a search."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked += 1
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            page = {"url": "https://web.test/a", "title": "Trees", "publishedDate": "2020-01-01", "text": "On trees."}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"results": [page]}).encode())

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.host = 0, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_searches_are_answered_from_the_record(task, tmp_path, site, monkeypatch):
    monkeypatch.setenv("EXA_BASE_URL", f"http://{site.host}")
    monkeypatch.setenv("EXA_API_KEY", "made-up-key")
    code = """
(found,) = post("/tools/web_search", {"query": "trees"})[1]["results"]
ask(found.pop("text"))
hand_in([found, post("/tools/web_search", {}), post("/tools/paper_search", {"query": "trees"})])
"""
    record(task, [Reply("Hi")], agent=asking(tmp_path, code), tools=["web_search"])
    replayed = replay()
    assert (replayed.match, replayed.parting, site.asked) == ("bytes", None, 1)


def test_a_replay_has_no_network_whatever_the_plan_says(task, site):
    command = f"curl -sf http://{site.host}/ && " + hand_in("id,y\n1,1\n2,2\n3,3\n4,4\n")
    assert proctor.run(task, command=command, network="allowlist", allow=[site.host], out="run").attempts[0].score == 0
    replayed = replay()
    assert (replayed.reproduced, replayed.score, site.asked) == (None, None, 1)
    assert "The attempt used the network" in replayed.detail


def test_a_replay_has_a_sandbox_whatever_is_asked_for(plain, monkeypatch):
    monkeypatch.setenv("PROCTOR_SANDBOX", "none")
    command = f"test -e {plain}/plan.json || {HAND_IN_SAMPLE}"
    edit_plan(plain, lambda plan: (plan.update(sandbox="none"), plan["agent"].update(command=command)))
    assert replay(sandbox="none").match == "bytes"


def with_pins(text):
    def change(plan, run):
        (run / "agent/requirements.txt").write_text(text)
        plan["agent"] |= {"install": {}, "digest": hash_folder(run / "agent")}

    return change


def with_task_inside(plan, run):
    plan["tasks"][0]["origin"] = str(shutil.copytree(plan["tasks"][0]["origin"], run / "line"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda plan, run: plan["agent"].update(remote=True), "A person or a program"),
        (lambda plan, run: plan.update(imported={"benchmark": "mle-bench", "reports": []}), "imported"),
        (lambda plan, run: plan["tasks"][0].update(origin=str(run.parent / "gone")), "which is not here"),
        (lambda plan, run: plan["tasks"][0].update(data_digest="0"), "not the data that it ran on"),
        (lambda plan, run: plan["tasks"][0].update(instance="fresh-0"), "--instance"),
        (with_task_inside, "come with the run"),
        (lambda plan, run: (run / "agent/new.py").touch(), "not the one that the plan names"),
        (lambda plan, run: plan["agent"].update(gets_solutions=True), "only the agent 'reference'"),
        (lambda plan, run: plan.update(weights=[{"name": "w", "origin": str(run), "digest": "0"}]), "not staged"),
        (lambda plan, run: plan.update(gpus=1000), "too few"),
        (with_pins("# a comment \\\n--index-url http://127.0.0.1:1/\nsix==1.0\n"), "where this machine downloads"),
        (with_pins("six @ https://127.0.0.1:1/six.whl\n"), "where this machine downloads"),
        (lambda plan, run: plan["agent"].update(name="../out", install={}), "no plain name"),
        (lambda plan, run: next(run.glob("attempts/*/*/result.json")).unlink(), "not done"),
    ],
)
def test_what_cannot_or_must_not_be_replayed_says_why(plain, change, words):
    edit_plan(plain, lambda plan: change(plan, plain))
    replayed = replay()
    assert (replayed.reproduced, words in replayed.detail) == (None, True), replayed.detail


def test_a_task_that_lies_elsewhere_can_be_named(plain, originals):
    edit_plan(plain, lambda plan: plan["tasks"][0].update(origin=str(plain / "gone")))
    assert replay(tasks=[originals / "line"]).match == "bytes"


@pytest.mark.slow
def test_staged_weights_are_found_by_their_content(task, tmp_path):
    weights = write_files(tmp_path / "tiny", {"table.csv": "id,y\n1,1\n2,2\n3,3\n4,4\n"})
    proctor.run(
        task, command="cp /home/weights/tiny/* /home/submission/submission.csv", weights=[str(weights)], out="run"
    )
    shutil.rmtree(weights)
    assert (replay().match, replay().score) == ("bytes", 0)


@pytest.mark.slow
def test_the_reference_agent_on_a_program_is_compared_by_score(tmp_path):
    proctor.run(write_program_task(tmp_path / "toy"), agent="reference", out="run")
    assert replay().detail.startswith("Reproduced in its score only: its code is withheld")


def doubling(events):
    def request(number):
        steps = [{"call": number - 1, "field": "messages", "start": 0, "count": 2**number}] * 2
        packed = {"messages": {"list": steps if number else [{"new": "a"}]}}
        return {"event": "model_request", "time": events[0]["time"], "call": number, "request": packed}

    return [*map(request, range(60)), *events]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda events: [events[0] | {"continued": True}, *events[1:]], "cannot be repeated"),
        (lambda events: events[:3], "damaged"),
        (lambda events: [event for event in events if event["event"] != "model_request"], "damaged"),
        (doubling, "more than can be held in memory"),
    ],
)
def test_a_record_that_cannot_be_played_says_why(react, change, words):
    edit_events(react, change)
    replayed = replay()
    assert (replayed.reproduced, words in replayed.detail) == (None, True), replayed.detail


def test_a_try_that_began_afresh_has_its_whole_budget(task, tmp_path):
    agent = asking(tmp_path, "ask()\nask()\nhand_in(post('/status', {})[1]['dollars_left'])")
    with Provider([Reply("Hi"), Reply(status=402), Reply("Hi")]) as provider, pytest.MonkeyPatch.context() as patch:
        for name, value in provider.env.items():
            patch.setenv(name, value)
        with pytest.raises(proctor.ProctorError, match="out of credit"):
            proctor.run(task, agent=agent, out="run", budget=1, **MODEL)
        (attempt,) = proctor.resume("run").attempts
    assert (attempt.path / "submission/submission.csv").read_text() == "0.994"
    replayed = replay()
    assert (replayed.match, "Only its last try of 2" in replayed.detail) == ("bytes", True)


@pytest.mark.parametrize(
    ("old", "new", "differ"),
    [
        ("Left: 1 min 59 s, $1.00.", "Left: 2 min 0 s, $1.00.", False),
        ("[Exit code 0 after 0.4 s]", "[Exit code 0 after 12.0 s]", False),
        ("real\t0m1.204s", "real\t1m0.003s", False),
        ("9/9 [00:01<00:00, 8.1it/s]", "9/9 [00:02<00:00, 4.0it/s]", False),
        ('File "/tmp/tmpa_9xk2pq/snippet.py"', 'File "/tmp/tmp00zzr1bc/snippet.py"', False),
        (
            "2026-01-02 03:04:05,678 INFO <A at 0x7f00aa11bb22>",
            "2027-11-12 13:14:15,000 INFO <A at 0x7fcc00000000>",
            False,
        ),
        ('{"seconds_left": 10.5}', '{"seconds_left": 9.1}', False),
        ("Left: 1 min 59 s, $1.00.", "Left: 1 min 59 s, $0.99.", True),
        ("RMSE 0.51 after 3 s", "RMSE 0.52 after 3 s", True),
        ("12 samples, 3 models", "13 samples, 3 models", True),
        ("Exit code 0 after 1 s", "Exit code 1 after 1 s", True),
    ],
)
def test_only_times_durations_and_temporary_names_are_passed_over(old, new, differ):
    assert bool(first_difference({"input": [old]}, {"input": [new]})) == differ


values = st.recursive(
    st.none() | st.integers() | st.text("abc"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("xy"), inner, max_size=3),
)


@given(values, values)
def test_any_other_difference_is_found(old, new):
    assert (first_difference(old, new) is None) == (old == new)
    assert first_difference(old, json.loads(json.dumps(old))) is None
