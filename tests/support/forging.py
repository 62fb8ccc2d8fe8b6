"""Changing a stored run: carelessly, or as someone would who has read how it is sealed."""

import hashlib
import json


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def blamed(found):
    return [fault.path for fault in found.faults]


def reseal(file, change):
    """`change` alters the record's dictionary. The seal is made as the manual defines it."""
    record = json.loads(file.read_text())
    del record["seal"]
    change(record)
    body = json.dumps(record, indent=2).removesuffix("\n}")
    file.write_text(f'{body},\n  "seal": "{sha256(body.encode())}"\n}}\n')


def rechain(attempt, change=lambda event: None):
    """Writes an attempt's log anew from the plan, with `change` made to each event, and ties the result to it."""
    run = next(folder for folder in attempt.parents if folder.name == "attempts").parent
    head, log = sha256((run / "plan.json").read_bytes()), b""
    for event in map(json.loads, (attempt / "events.jsonl").read_bytes().splitlines()):
        change(event)
        event |= {"log": sha256(log)} if event["event"] == "graded" else {}
        del event["previous"]
        line = json.dumps(event | {"previous": head}, separators=(",", ":")).encode()
        head, log = sha256(line), log + line + b"\n"
    (attempt / "events.jsonl").write_bytes(log)
    reseal(attempt / "result.json", lambda result: result.update(events_digest=head))


def forge_grade(attempt, **facts):
    """Leaves the run consistent with itself."""
    rechain(attempt, lambda event: event.update(facts if event["event"] == "graded" else {}))
    reseal(attempt / "result.json", lambda result: result.update(facts))


def forge_plan(run, change):
    """For a run without earlier tries."""
    reseal(run / "plan.json", change)
    for result in run.glob("attempts/**/result.json"):
        rechain(result.parent)
