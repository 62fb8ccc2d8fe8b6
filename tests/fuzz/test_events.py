"""Whatever an event log holds, each reader gives an answer or a refusal, and `verify` sees any change."""

import hashlib
import json
import shutil
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import note
from hypothesis import strategies as st

import proctor
from proctor.audits.judge.artifacts import actions_of
from proctor.core.schemas import json_bytes
from proctor.records.calls import pack_stream
from proctor.records.events import EVENTS, EventLog, read_milestones
from proctor.records.turns import turns_of
from proctor.replay.recording import read_recording
from proctor.reports.summary import summarise
from proctor.verification.integrity import examine
from proctor.viewer.run_index import RunIndex
from proctor.viewer.transcripts import TranscriptView
from support.events import RawEvent, read_events
from support.forging import reseal
from support.fuzzing import altered, damaged, fuzz
from support.provider import Provider, Reply
from support.tasks import HAND_IN_SAMPLE, write_task

DEEP = "\0deep"
ODD = [None, True, -1, 0, 1, 2**63, 10**400, 0.5, -1e308, 1e308, float("nan"), float("inf"), "", "x", "\ud800", "\0"]
ODD += [[], [[]], [1], ["x"], {}, {"x": 1}, "../../x", "/", "0001-01-01T00:00:00+23:00", "2026-01-01T00:00:00", DEEP]
ODD += ["started", "ended", "collected", "snapshot", "fault", "graded", "model_request", "model_reply", "interacted"]
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=3,
)
PIECES = [b"\n", b"\r", b'"', b"\\", b"{", b"}", b"[", b",", b"\0", b"\xff", b"-", b"e999", b"\\ud800", b"\xef\xbb\xbf"]
OTHER_EVENTS = [
    {"event": "commanded", "command": "ls /home/data"},
    {"event": "observed", "output": "train.csv", "exit_code": 0},
    {"event": "interacted", "typed": "ls\r", "shown": "train.csv"},
    {"event": "network_request", "host": "example.org", "port": 443, "allowed": False},
    {"event": "research", "tool": "search", "call": 1, "arguments": {"query": "tides"}},
    {"event": "fault", "ended": "infrastructure", "detail": "The disk is full."},
]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, environment):
    """A real run, in which a model gives three commands."""
    folder = tmp_path_factory.mktemp("recorded")
    (folder / "environments").symlink_to(environment.folder.parent)
    commands = ["echo 'print(1)' > /home/code/a.py; python /home/code/a.py", f"{HAND_IN_SAMPLE}; sleep 1", "ls"]
    script = [Reply("Next.", [("shell", {"command": each})]) for each in commands]
    with (
        Provider([*script, Reply(calls=[("end", {"summary": "The MAE is 2.5."})])]) as provider,
        patch.dict("os.environ", provider.env | {"PROCTOR_HOME": str(folder)}),
    ):
        task = write_task(folder / "toy")
        return proctor.run(task, agent="react", model="openai/scripted", price="1,1", out=folder / "run").path


@pytest.fixture
def attempt(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "run") / "attempts/toy/0"


def write_chained(attempt, events, previous, depth=100):
    """As one would who knows the format, so that the readers get past the chain."""
    log = b""
    for event in events:
        if "log" in event:
            event = event | {"log": hashlib.sha256(log).hexdigest()}
        event = {key: value for key, value in event.items() if key != "previous"} | {"previous": previous}
        line = json.dumps(event, separators=(",", ":")).replace(json.dumps(DEEP), "[" * depth + "]" * depth).encode()
        previous, log = hashlib.sha256(line).hexdigest(), log + line + b"\n"
    (attempt / EVENTS).write_bytes(log)
    reseal(attempt / "result.json", lambda result: result.update(events_digest=previous))


def read_in_every_way(attempt):
    """Returns the faults that `verify` finds before it grades again."""
    folder = attempt.parents[2]
    run = proctor.read_run(folder)
    faults = examine(folder).faults
    (audit,) = proctor.audit(folder, jobs=1)
    assert not any("could not finish" in each.model_dump_json() for each in audit.findings), audit.findings
    shutil.rmtree(attempt / "audits")
    (attempt / "additions.json").unlink()
    list(turns_of(attempt))
    actions_of(attempt)
    with suppress(proctor.ProctorError):
        proctor.read_calls(attempt)
    with suppress(proctor.ProctorError):
        read_recording(run.attempts[0])
    with suppress(proctor.ProctorError):
        read_milestones(attempt / EVENTS)

    result = (attempt / "result.json").rename(folder.parent / "result.json")  # now all that is known is in the log
    run = proctor.read_run(folder)
    result.rename(attempt / "result.json")
    (report := summarise([run])).model_dump_json()
    (placed,) = RunIndex([run], report, {}).attempts_at("toy")
    json.loads(json_bytes(TranscriptView(placed, str, str).batch(0, is_growing=False)), parse_constant=pytest.fail)
    return faults


@pytest.mark.slow
def test_damaged_bytes_are_read_without_harm_and_fail_verification(attempt):
    original = (attempt / EVENTS).read_bytes()
    assert not read_in_every_way(attempt)

    def damaged_logs(_, chance):
        (attempt / EVENTS).write_bytes(log := damaged(chance, original, PIECES))
        assert bool(read_in_every_way(attempt)) == (log != original)

    fuzz(damaged_logs, st.none(), share=0.2)


@pytest.mark.slow
def test_forged_events_are_read_without_harm(attempt):
    original = list(read_events(attempt / EVENTS))

    def forged_logs(value, chance):
        events = list(original)
        for other in chance.sample(OTHER_EVENTS, 3):
            events.insert(1, {"schema": 1, **other, "time": events[0]["time"]})
        changed = chance.sample(range(len(events)), chance.choice([1, 3, 6, len(events)]))
        for at in changed:
            events[at] = altered(chance, events[at], chance.choice([value, *ODD]))
        note([events[at] for at in changed])
        if chance.random() < 0.2:
            events.insert(chance.randrange(len(events)), events.pop(chance.randrange(len(events))))
        write_chained(attempt, events, original[0]["previous"], depth=chance.choice([100, 300, 800, 5000]))
        read_in_every_way(attempt)

    fuzz(forged_logs, VALUES, share=0.8)


def logged(folder, *events):
    with EventLog(folder / EVENTS, "") as log:
        for kind, facts in events:
            log.add(RawEvent(kind, facts))
    return folder


def request(call, *steps):
    charge = {"tokens": {}, "cost": 0, "api": "chat", "model": "x"}
    return "model_request", {"call": call, "request": {"messages": {"list": list(steps)}}, **charge}


def doubling(calls):
    """Each request holds the one before it twice."""
    twice = ([{"call": call, "field": "messages", "start": 0, "count": 2**call}] * 2 for call in range(calls))
    return [request(0, {"new": "a"}), *(request(call, *steps) for call, steps in enumerate(twice, 1))]


@pytest.mark.parametrize(
    ("events", "reason"),
    [
        ([("model_reply", {"call": 1})], "damaged"),
        ([("model_request", {"call": 1, "request": 7})], "damaged"),
        ([request(2, {"call": 1, "field": "messages", "start": 0, "count": 1})], "damaged"),
        ([request(1), ("model_reply", {"call": 1, "stream": pack_stream(b"data: {}")[:8]})], "damaged"),
        (doubling(60), "more than can be held in memory"),
    ],
)
def test_damaged_calls_are_refused(tmp_path, monkeypatch, events, reason):
    monkeypatch.setattr("proctor.records.calls._MOST_ITEMS_IN_ALL", 1000)
    with pytest.raises(proctor.ProctorError, match=reason):
        proctor.read_calls(logged(tmp_path, *events))


def test_requests_that_double_are_followed_in_bounded_memory(tmp_path):
    last = request(41, {"new": {"role": "user", "content": "Go on."}})
    assert [turn.text for turn in turns_of(logged(tmp_path, *doubling(40), last))][-1] == "Go on."


def test_a_damaged_event_costs_the_judge_only_that_action(tmp_path):
    events = [("interacted", {"typed": []}), ("commanded", {}), ("commanded", {"command": "ls"})]
    assert actions_of(logged(tmp_path, *events)) == ["$ ls"]


def test_a_damaged_ending_is_not_graded(tmp_path):
    with pytest.raises(proctor.ProctorError, match="its `ended` event lacks `ended`"):
        read_milestones(logged(tmp_path, ("ended", {}), ("collected", {"files": {}, "left_out": {}})) / EVENTS)


def test_an_endless_count_of_tokens_costs_the_viewer_only_that_figure(tmp_path):
    reply = {"call": 1, "reply": {"choices": [{"message": {"content": "Done."}}]}, "cost": 0}
    logged(tmp_path, ("model_reply", reply | {"tokens": {"input": float("inf"), "output": 1}}))
    placed = SimpleNamespace(run=SimpleNamespace(path=tmp_path), attempt=SimpleNamespace(path=tmp_path), inside=str)
    (row,) = TranscriptView(placed, str, str).batch(0, is_growing=False)["rows"]
    assert (row["text"], "charge" in row) == ("Done.", False)
