"""Typed events: what is written for each, and how the reader copes with logs that are torn, forged or growing."""

import ast
import dataclasses
import hashlib
import inspect
import json
from pathlib import Path

import pytest

from proctor.records import event_types as kinds
from proctor.records.events import EVENTS, EventLog, LogReader, read_entries, read_lines
from proctor.records.tokens import Tokens

STORED_LOGS = sorted((Path(__file__).parents[1] / "fixtures").rglob(EVENTS))
PLAN = "0" * 64


@pytest.fixture
def log(tmp_path):
    with EventLog(tmp_path / EVENTS, PLAN) as events:
        for command in ("pwd", "ls", "id"):
            events.add(kinds.CommandedEvent(command=command))
    return tmp_path / EVENTS


def written(folder, event):
    """The line's text between `time` and `previous`."""
    with EventLog(folder / EVENTS, PLAN) as events:
        events.add(event)
    return without_envelope((folder / EVENTS).read_text().splitlines()[-1])


def without_envelope(line):
    return line.partition('+00:00",')[2].rpartition(',"previous":')[0]


@pytest.mark.parametrize("path", STORED_LOGS, ids=lambda path: "/".join(path.parts[-7:]))
def test_stored_logs_are_read_whole(path):
    lines = list(read_lines(path))
    assert len(lines) == path.read_bytes().count(b"\n")
    assert all(line.is_chained and not line.is_damaged for line in lines)
    assert [line.entry.event.kind for line in lines] == [json.loads(line.data)["event"] for line in lines]


def test_events_are_written_as_the_stored_ones_were(tmp_path):
    lines = [line for path in STORED_LOGS if "format-2" in path.parts for line in read_lines(path)]
    assert len(lines) > 10
    for line in lines:
        assert written(tmp_path, line.entry.event) == without_envelope(line.data.decode())


@pytest.mark.parametrize(
    ("event", "text"),
    [
        (kinds.FaultEvent(ended="interrupted", detail="x"), '"ended":"interrupted","detail":"x"'),
        (kinds.NetworkRefusedEvent(reason="malformed"), '"reason":"malformed"'),
        (kinds.ResearchProbeEvent(tool="web_search"), '"tool":"web_search","error":null,"cost":0'),
        (
            kinds.ResearchEvent(tool="web_search", call=1, status=200, query="q", blocked=True, results=[]),
            '"tool":"web_search","call":1,"status":200,"error":null,"query":"q","blocked":true,"results":[]',
        ),
    ],
)
def test_only_optional_fields_are_left_out(tmp_path, event, text):
    assert written(tmp_path, event) == text


@pytest.mark.parametrize(
    "event",
    [
        kinds.CollectedEvent(files={"code/\udcff": "0"}, left_out={"\udcfe": "a link \udcfe"}),
        kinds.ModelReplyEvent(call=1, error="\ud800", tokens=Tokens(input=3), reply={"\ud800": [2**70]}),
        kinds.ModelRequestEvent(call=1, request={"a": json.loads("[" * 300 + "]" * 300)}),
        kinds.CommandedEvent(command="x" * 3 * 2**20, timeout=float("inf")),
    ],
    ids=lambda event: event.kind,
)
def test_whatever_an_agent_sends_is_read_back(tmp_path, event):
    written(tmp_path, event)
    (entry,) = read_entries(tmp_path / EVENTS)
    assert (entry.event, entry.is_valid) == (event, True)


def test_every_kind_and_field_is_described():
    described = set()
    for node in ast.parse(inspect.getsource(kinds)).body:
        if isinstance(node, ast.ClassDef):
            pairs = zip(node.body, node.body[1:], strict=False)
            fields = [one for one, after in pairs if isinstance(one, ast.AnnAssign) and isinstance(after, ast.Expr)]
            described |= {(node.name, each.target.id) for each in fields}
    for kind in kinds.EVENT_TYPES.values():
        assert kind.__doc__.endswith(".")
        for field in dataclasses.fields(kind):
            assert any((base.__name__, field.name) in described for base in kind.__mro__), (kind, field.name)


def test_an_unknown_kind_is_kept(tmp_path):
    (tmp_path / EVENTS).write_text('{"schema":1,"event":"later","time":"2030-01-01T00:00:00Z","size":3}\n')
    (entry,) = read_entries(tmp_path / EVENTS)
    assert (entry.kind, entry.event, entry.details(), entry.is_valid) == (
        "later",
        kinds.UnknownEvent(),
        {"size": 3},
        True,
    )


def test_a_mistyped_field_is_damage_and_hides_no_other(log):
    log.write_text(log.read_text().replace('"step":0', '"step":[]', 1).replace('"ls"', "7"))
    lines = list(read_lines(log))
    assert [line.is_damaged for line in lines] == [True, True, False]
    assert [line.entry.event for line in lines[:2]] == [kinds.CommandedEvent(command="pwd"), kinds.UnknownEvent()]


def test_a_changed_line_breaks_the_chain_at_the_next(log):
    log.write_text(log.read_text().replace('"ls"', '"rm"'))
    assert [line.is_chained for line in read_lines(log)] == [True, True, False]


def test_a_torn_last_line_is_no_damage_and_the_chain_goes_through_it(log):
    log.write_bytes(log.read_bytes()[:-30])
    last = list(read_lines(log))[-1]
    assert (last.entry, last.is_complete, last.is_damaged) == (None, False, False)
    written(log.parent, kinds.AliveEvent())
    *_, torn, added = log.read_bytes().splitlines()
    assert json.loads(added)["previous"] == hashlib.sha256(torn).hexdigest()


def test_a_growing_log_gives_each_line_once(log):
    data, reader, found = log.read_bytes(), LogReader(), []
    for size in range(len(data) + 1):
        log.write_bytes(data[:size])
        with log.open("rb") as file:
            found += reader.lines(file, may_grow=True)
    assert [(line.number, line.entry.event.command, line.is_chained) for line in found] == [
        (1, "pwd", True),
        (2, "ls", True),
        (3, "id", True),
    ]


def test_a_line_over_the_limit_is_hashed_but_not_kept(log):
    written(log.parent, kinds.ObservedEvent(output="x" * 2**23))
    written(log.parent, kinds.AliveEvent())
    *_, long, last = read_lines(log, max_line=1000)
    assert (long.entry, long.kind, long.is_chained, last.is_chained) == (None, "observed", True, True)
    assert len(long.data) <= 3 * 2**20
