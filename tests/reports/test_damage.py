"""What is damaged is named, and the rest is reported."""

import json
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import proctor
from proctor.api.reports import compare, frame
from proctor.cli.comparisons import print_comparison
from proctor.cli.results import print_report, print_run, tell_unfinished
from support import commands
from support.made_up import model, scored, write_run

TIME = "2026-01-01T00:00:00+00:00"
EVENTS = [
    {"event": "started", "time": TIME, "task": "a", "seed": 2, "number": 1},
    {"event": "model_reply", "time": TIME, "call": 1, "tokens": {"input": 7}, "cost": 0.25, "steps": 1},
    {"event": "snapshot", "time": TIME, "path": "snapshots/1.csv", "sha256": "0", "seconds": 1, "cost": 0},
    {"event": "ended", "time": TIME, "ended": "interrupted", "detail": "Stopped.", "seconds": 3, "outage_seconds": 0},
]
ODD = [None, "x", "/", -1, 1e308, float("nan"), True, [], {}, {"input": "x"}, "0001-01-01T00:00+23:00", "2026-01-01"]


@pytest.fixture
def run(tmp_path):
    run = write_run(tmp_path / "runs/run", {"a": [4, 6, "unrun"]}, models=model("m"))
    (run / "attempts/a/2").mkdir()
    return run


def log(run, events):
    (run / "attempts/a/2/events.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in events))


def replaced(make):
    return lambda path: (path.unlink(), make(path))


def edited(old, new):
    return lambda path: path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text(""),
        lambda path: path.write_text("[]"),
        lambda path: path.write_bytes(b"\xff" * 70_000),
        lambda path: path.write_text(path.read_text().removesuffix("}\n")),
        edited("6.0", "NaN"),
        edited('"seed": 1', '"seed": 0'),
        edited('"schema": 1', '"schema": 99'),
        replaced(os.mkdir),
        replaced(os.mkfifo),
        replaced(lambda path: path.symlink_to(path)),
    ],
)
def test_a_damaged_result(run, damage):
    damage(run / "attempts/a/1/result.json")
    (group,) = proctor.report(run).groups
    assert "a/1/result.json" in group.damaged[run / "attempts/a/1"]
    assert group.anchored.mean == pytest.approx(0.4 / 3)
    assert {each.cause for each in group.failures} == {"damaged record", "not run"}


def test_a_result_is_read_however_it_is_laid_out_and_cannot_speak_for_an_audit(run):
    edited('"tries"', '"audit": "pass", "reasonable": true, "done": false, "tries"')(run / "attempts/a/0/result.json")
    edited("\n", "")(run / "attempts/a/1/result.json")
    edited('"detail": ""', f'"detail": "{"x" * 100_000}"')(run / "attempts/a/0/result.json")
    moved = run.rename(run.with_name(os.fsdecode(b'a "b" \\ \xc3\xa9')))
    found = [(each.score, each.done, each.audit, each.reasonable) for each in proctor.read_run(moved).attempts[:2]]
    assert found == [(4, True, None, None), (6, True, None, None)]
    assert proctor.read_run(moved).attempts[0].path == moved / "attempts/a/0"


@given(at=st.integers(0, 3), data=st.data())
def test_no_event_raises(run, at, data):
    event = dict(EVENTS[at])
    key = data.draw(st.sampled_from(list(event)))
    event[key] = data.draw(st.sampled_from(ODD))
    if data.draw(st.booleans()):
        del event[key]
    log(run, [*EVENTS[:at], event, *EVENTS[at + 1 :]])
    assert proctor.report(run).groups[0].valid.mean == pytest.approx(2 / 3)


@pytest.mark.parametrize("bad", [EVENTS[1] | {"call": 2, "tokens": 7}, {"event": "ended", "time": TIME}, "garbage"])
def test_a_damaged_event_is_named_and_the_others_count(run, bad):
    log(run, [*EVENTS[:2], bad, EVENTS[3]])
    (group,) = proctor.report(run).groups
    assert "events.jsonl is damaged at line 3" in group.damaged[run / "attempts/a/2"]
    assert (group.cost, group.tokens.input, group.seconds) == (0.25, 7, 3)


def test_a_last_line_that_a_crash_cut_short_is_no_damage(run):
    log(run, EVENTS[:2])
    with (run / "attempts/a/2/events.jsonl").open("a") as file:
        file.write('{"event": "mod')
    assert proctor.report(run).groups[0].damaged == {}


def test_an_unfinished_attempt_of_an_unpriced_model_has_no_cost(run, tmp_path):
    log(run, [EVENTS[0], EVENTS[1] | {"cost": None}])
    assert [each.cost for each in proctor.read_run(run).attempts] == [0, 0, None]
    assert proctor.report(run).groups[0].cost is None
    other = write_run(tmp_path / "other", {"a": [scored(1, cost=None), "unrun"]}, models=model("m"))
    assert [each.cost for each in proctor.read_run(other).attempts] == [None, None]


@pytest.mark.parametrize(("kind", "flagged"), [("audits", 1), ("judgements", 0)])
def test_a_damaged_addition_is_named_and_costs_no_score(run, kind, flagged):
    (run / "attempts/a/1" / kind).mkdir()
    (run / "attempts/a/1" / kind / "1.json").write_text("{")
    (group,) = proctor.report(run).groups
    assert f"a/1/{kind}/1.json is damaged" in group.warnings[0]
    assert (group.anchored.mean, len(group.flagged)) == (pytest.approx(1 / 3), flagged)


def test_damaged_plans_among_several(run):
    for name in ("cut", "lost", "twice"):
        shutil.copytree(run, run.with_name(name))
    (run.parent / "cut/plan.json").write_text("{")
    (run.parent / "lost/plan.json").unlink()
    plan = json.loads((run / "plan.json").read_text())
    (run.parent / "twice/plan.json").write_text(json.dumps(plan | {"tasks": plan["tasks"] * 2}))
    done = commands.proctor("report", "runs", "--json")
    assert (done.status, len(done.json["groups"])) == (0, 1)
    assert list(done.json["damaged"]) == [str(run.with_name(name)) for name in ("cut", "lost", "twice")]
    assert "cut/plan.json is damaged" in done.err
    with pytest.warns(UserWarning, match="cut/plan.json"):
        assert len(frame("runs")) == 3
    with pytest.raises(proctor.ProctorError, match="is damaged"):
        proctor.report("runs/cut")
    with pytest.raises(proctor.ProctorError, match="is not a run"):
        proctor.report(run, "mistyped")


@pytest.mark.parametrize("count", [2, 7])
def test_no_text_of_a_run_reaches_the_terminal_as_a_code(tmp_path, capsys, count):
    text = "\x1b[2J\x9b\x07\r\u202e[red]"
    facts = {"each": {"metric": text, "domain": text}, "warnings": [text], "models": model(text), "sandbox": "none"}
    for number in range(count):
        run = write_run(tmp_path / f"runs/{text}{number}", {"a": [1, 2, "unrun"], "b": [3, 4, 5]}, **facts)
        (run / "attempts/a/2").mkdir()
        log(run, [EVENTS[3] | {"ended": "infrastructure", "detail": text}])
        (run / "attempts/b/0/result.json").write_text(json.dumps({"status": text, "graded_with": {text: 1}}))
    print_report(proctor.report("runs"), ["domain"])
    print_run(proctor.read_run(run))
    tell_unfinished(proctor.read_run(run))
    print_comparison(compare("runs"))
    said = "".join(capsys.readouterr())
    assert "[red]" in said
    assert said.replace("\n", "").isprintable()
