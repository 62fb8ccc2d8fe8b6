"""Deciding, for every API alike, how each message of a conversation goes to the model.

A model gets its own turns back as its provider sent them. Anthropic also ties a thinking block to all that came
before it, so each reply records what was changed to get it, and later requests make the same changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from proctor_agent.commands import clip
from proctor_agent.replies import RECEIVED, Call, Message, as_written, call_id, is_well_formed, plain_message, read_turn
from proctor_agent.transport import Json

# The forms of an assistant's turn, best first: the provider's own; only its text and calls; told in a user's message.
ORIGINAL, PLAIN, RETOLD = range(3)

_NO_IMAGE = "[The image is not shown: the provider refused it. If you cannot see images, work from numbers instead.]"


@dataclass
class Changes:
    """What had to be changed in a request before the provider answered it."""

    notes: list[str] = field(default_factory=list)
    """Errors that were shown to the model, after the last message."""
    form: int = ORIGINAL
    """The best form that any earlier turn may take."""
    without_images: bool = False
    """Whether the images since the model's last reply are left out."""


def first_changes(messages: Sequence[Message], model: str) -> Changes:
    """The changes to start with. A server that twice in a row refused its turns, or images, is not offered a third."""
    forms, blind, shown = [ORIGINAL] * 2, [False] * 2, False
    for message in messages:
        if changes := _changes(message, model):
            forms.append(changes.form)
            if shown:
                blind.append(changes.without_images)
        shown = not changes and (shown or has_image(message))
    return Changes(form=min(forms[-2:]), without_images=all(blind[-2:]))


def prepare(messages: Sequence[Message], model: str, changes: Changes) -> list[Message]:
    """The messages to send. An assistant's message that goes back unchanged has the provider's own under `turn`."""
    prepared: list[Message] = []
    retold: dict[str, str] = {}
    renamed: dict[str, str] = {}
    for position, (message, applied) in enumerate(zip(messages, _applied(messages, model, changes), strict=True)):
        if message["role"] == "assistant":
            own = _changes(message, model)
            prepared += _notes(own.notes if own else [])
            written = _assistant(messages, position, applied.form if own else max(applied.form, PLAIN))
            prepared.append(written)
            retold = {call.id: call.name for call in calls_of(message) if written["role"] == "user"}
            renamed = {old.id: new.id for old, new in zip(calls_of(message), calls_of(written), strict=False)}
            continue
        if applied.without_images and has_image(message):
            parts = [_text(_NO_IMAGE) if part["type"] == "image_url" else part for part in message["content"]]
            message = message | {"content": "\n".join(part.get("text", "") for part in parts)}
        if message["role"] == "tool" and (id := message["tool_call_id"]) in retold:
            message = {"role": "user", "content": [_text(f"The result of {retold[id]}:"), *parts_of(message)]}
        elif message["role"] == "tool":
            message = message | {"tool_call_id": renamed.get(id, id)}
        prepared.append(message)
    return prepared + _notes(changes.notes)


def calls_of(message: Message) -> list[Call]:
    calls = message.get("tool_calls") or []
    return [Call(call["id"], call["function"]["name"], as_written(call["function"]["arguments"])) for call in calls]


def parts_of(message: Message) -> list[Json]:
    """A message's content as a list of parts, without blank text."""
    content = message.get("content") or ""
    parts = [_text(content)] if isinstance(content, str) else content
    return [part for part in parts if part["type"] != "text" or part["text"].strip()]


def text_of(message: Message) -> str:
    return "\n\n".join(part["text"] for part in parts_of(message) if part["type"] == "text")


def has_image(message: Message) -> bool:
    return any(part["type"] == "image_url" for part in parts_of(message))


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _notes(notes: list[str]) -> list[Message]:
    return [{"role": "user", "content": note} for note in notes]


def _changes(message: Message, model: str) -> Changes | None:
    """The changes that led to a reply; None if the message is not a reply of this model."""
    received = message.get(RECEIVED) or {}
    return Changes(**received["changes"]) if received.get("model") == model else None


def _applied(messages: Sequence[Message], model: str, changes: Changes) -> list[Changes]:
    """For each message, the changes of the replies that came after it."""
    applied = []
    for message in reversed(messages):
        applied.append(changes)
        if earlier := _changes(message, model):
            changes = replace(earlier, form=max(earlier.form, changes.form))
    return applied[::-1]


def _assistant(messages: Sequence[Message], position: int, form: int) -> Message:
    message = messages[position]
    calls, received = calls_of(message), message.get(RECEIVED)
    if received and received["refused"]:
        return _retold("it was a refusal", "", [])  # Anthropic goes on refusing while the turn is in the conversation
    if received and read_turn(received["api"], received["turn"]) != (message.get("content"), calls):
        received = None  # the program has edited the message, and means what it wrote
    results = takewhile(lambda later: later["role"] == "tool", messages[position + 1 :])
    if received and received["left_out"]:
        return _retold(received["left_out"], text_of(message), calls)
    if not all(map(is_well_formed, calls)):
        return _retold("a tool call was malformed", text_of(message), calls)
    if {call.id for call in calls} - {result["tool_call_id"] for result in results}:
        return _retold("a tool call has no result", text_of(message), calls)
    if form == RETOLD:
        return _retold("the provider does not take it in its first form", text_of(message), calls)
    if received and form == ORIGINAL:
        return message | {"turn": received["turn"]}
    if RECEIVED not in message:
        return message
    # Each provider has its own rules for ids.
    calls = [Call(call_id(position, number), call.name, call.arguments or "{}") for number, call in enumerate(calls)]
    return plain_message(text_of(message), calls)


def _retold(reason: str, text: str, calls: list[Call]) -> Message:
    lines = [f"[Your reply at this point is left out of the conversation, because {reason}.]"]
    if text:
        lines.append(f"It said: {text}")
    for call in calls:
        lines.append(f"It called: {call.name} {call.arguments if is_well_formed(call) else clip(call.arguments, 2000)}")
    return {"role": "user", "content": "\n".join(lines)}
