"""Putting a scripted conversation into a real attempt's record, just as the gateway would have written it."""

import json
from collections import deque

from proctor.core.files import files_in, hash_file
from proctor.records.calls import Packer
from proctor.records.event_types import ModelReplyEvent, ModelRequestEvent
from proctor.records.events import EVENTS, EventLog
from proctor.records.result import Result
from proctor.records.tokens import Tokens
from support.events import RawEvent, read_events

CONTEXT = 40
"""Messages that each request repeats."""


def shell(command, output=""):
    return "shell", {"command": command}, output


def python(code, output=""):
    return "python", {"code": code}, output


def write(path, content):
    return "write_file", {"path": path, "content": content}, "Written."


def end(summary):
    return "end", {"summary": summary}, ""


def add_conversation(events, steps):
    """A step is a tool call with its result; or a reply without one; or an event, as a dictionary."""
    packer, messages = Packer(), deque([{"role": "user", "content": "Begin."}], maxlen=CONTEXT)
    charge = {"tokens": Tokens(), "cost": 0}
    for call, step in enumerate([*steps, ""] if isinstance(steps, list) else steps, 1):
        if isinstance(step, dict):
            events.add(RawEvent(step["event"], {key: value for key, value in step.items() if key != "event"}))
            continue
        request = packer.pack(call, {"model": "scripted", "messages": list(messages)})
        events.add(ModelRequestEvent(call=call, api="chat", model="openai/scripted", request=request, **charge))
        said, shown = {"role": "assistant", "content": step}, {"role": "user", "content": f"Go on ({call})."}
        if not isinstance(step, str):
            tool, arguments, output = step
            function = {"name": tool, "arguments": json.dumps(arguments)}
            said = {"role": "assistant", "tool_calls": [{"id": f"c{call}", "type": "function", "function": function}]}
            shown = {"role": "tool", "tool_call_id": f"c{call}", "content": output}
        events.add(ModelReplyEvent(call=call, status=200, steps=1, reply={"choices": [{"message": said}]}, **charge))
        messages += [said, shown]


def rewrite(attempt, steps, files=None, **result):
    """`files` are written into the attempt as if they had been collected, and `result` changes its grade."""
    for name, text in (files or {}).items():
        (attempt / name).parent.mkdir(parents=True, exist_ok=True)
        (attempt / name).write_text(text)
    started, *rest = read_events(attempt / EVENTS)
    (attempt / EVENTS).unlink()
    with EventLog(attempt / EVENTS, started["previous"]) as events:
        for event in (started, *rest):
            if event["event"] == "collected":
                kept = (file for top in ("code", "logs", "submission") for file in files_in(attempt / top))
                event["files"] = {file.relative_to(attempt).as_posix(): hash_file(file) for file in kept}
            fields = {key: event[key] for key in event.keys() - {"event", "time", "previous"}}
            events.add(RawEvent(event["event"], fields))
            if event is started:
                add_conversation(events, steps)
    file = attempt / "result.json"
    Result.read(file).model_copy(update={**result, "events_digest": events.head}).write(file)
