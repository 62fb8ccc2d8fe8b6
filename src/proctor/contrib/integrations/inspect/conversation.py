"""One try's events as Inspect's messages and events.

A model event holds only the messages that were new in its request. With all of them, a log that is read
would grow with the square of the conversation.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from inspect_ai.event import Event, InfoEvent, ModelEvent, ToolEvent
from inspect_ai.model import (
    ChatCompletionChoice,
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    Content,
    ContentReasoning,
    ContentText,
    GenerateConfig,
    ModelOutput,
    ModelUsage,
    StopReason,
)
from inspect_ai.tool import ToolCall

from proctor.contrib.integrations.inspect.texts import Cleaner
from proctor.records.calls import CallEvent, NewItems
from proctor.records.event_types import ModelReplyEvent, ModelRequestEvent, ObservedEvent
from proctor.records.events import LogEntry
from proctor.records.messages import CONVERSATION_FIELDS, SHAPE_ERRORS, Part, parts_of_item, parts_of_reply
from proctor.records.tokens import Json
from proctor.records.turns import Turn

_NOTED = {
    "model_probe",
    "model_refused",
    "model_retry",
    "network_request",
    "network_refused",
    "research",
    "validated",
    "clipped",
}
"""The kinds that are exported as notes. A later kind might reveal the answers, so each is listed."""
_CUT_SHORT: dict[str, StopReason] = {
    **dict.fromkeys(("length", "MAX_TOKENS", "max_tokens", "max_output_tokens"), "max_tokens"),
    **dict.fromkeys(("content_filter", "refusal"), "content_filter"),
}


class Conversation:
    def __init__(self, clean: Cleaner, start: datetime) -> None:
        """`start` is the attempt's, from which Inspect counts an event's working time."""
        self.messages: list[ChatMessage] = []
        self.events: list[Event] = []
        self.usage: dict[str, ModelUsage] = {}
        self.output = ModelOutput()
        self._clean, self._start = clean, start
        self._new_items = NewItems()
        self._unanswered: dict[int, ModelEvent] = {}
        self._open: dict[str, ToolEvent] = {}
        self._results: set[int] = set()
        self._command: str | None = None

    def take(self, entry: LogEntry, turns: list[Turn]) -> None:
        """Adds an event and its turns. Raises one of `SHAPE_ERRORS` for an event that the host cannot have written."""
        event, time = entry.event, entry.time
        if isinstance(event, ModelRequestEvent):
            self._request(event, turns, time)
        elif isinstance(event, ModelReplyEvent):
            self._reply(event, time)
        elif entry.kind in _NOTED:
            self.note(entry.kind, entry.details(), time)
        else:
            facts = {"exit_code": event.exit_code} if isinstance(event, ObservedEvent) else {}
            for turn in turns:
                if turn.role == "call":
                    self.command(str(turn.tool), turn.text, time)
                else:
                    self.show(turn.text, time, facts)

    def finish(self) -> None:
        """Counts each call that got no reply by its request's estimate, as the attempt's cost does."""
        for called in self._unanswered.values():
            self._count(called)

    def note(self, source: str, data: object, time: datetime) -> None:
        self.events.append(InfoEvent(source=source, data=self._clean.value(data), **self.at(time)))

    def command(self, tool: str, command: str, time: datetime) -> None:
        """Adds a command that no model gave."""
        self._command = f"command-{len(self.messages)}-{time.timestamp():.3f}"
        call = ToolCall(self._command, tool, {"command": self._clean.text(command)})
        self.messages.append(ChatMessageAssistant(content="", tool_calls=[call]))
        self._begin(call, time)

    def show(self, output: str, time: datetime, facts: Json | None = None) -> None:
        """Adds output of the last command. A terminal also shows text before the first, and in several parts."""
        text, last = self._clean.text(output), self.messages[-1] if self.messages else None
        if self._command is None:
            self.note("terminal", text, time)
        elif isinstance(last, ChatMessageTool) and last.tool_call_id == self._command:
            last.content = self._open[self._command].result = last.text + text
        else:
            called = self._open[self._command]
            called.metadata = self._clean.value(facts) or None
            self.messages.append(self._answer(called, text, time))

    def at(self, time: datetime) -> dict[str, Any]:
        return {"timestamp": time, "working_start": max(0.0, (time - self._start).total_seconds())}

    def _request(self, event: ModelRequestEvent, turns: list[Turn], time: datetime) -> None:
        new: list[ChatMessage] = []
        for result in self._new_results(event):
            text, key = self._clean.text(result.text), hash((result.id, result.text))
            if called := self._take_open(self._clean.text(str(result.id))):
                new.append(self._answer(called, text, time))
            elif key not in self._results:  # an agent sends one again when it moves a mark for the provider's cache
                new.append(ChatMessageTool(content=text, tool_call_id=self._clean.text(str(result.id))))
            self._results.add(key)
        for turn in turns:
            if turn.role in ("system", "user"):
                kind = ChatMessageSystem if turn.role == "system" else ChatMessageUser
                new.append(kind(content=self._clean.text(turn.text)))
        model = self._clean.text(event.model)
        called_model = ModelEvent(
            model=model,
            input=new,
            tools=[],
            tool_choice="auto",
            config=GenerateConfig(),
            output=ModelOutput(model=model, usage=_usage(event)),
            error="No reply was recorded.",
            metadata={"call": event.call, "api": self._clean.text(event.api), "estimated": True},
            **self.at(time),
        )
        self._unanswered[event.call] = called_model
        self.messages += new
        self.events.append(called_model)

    def _take_open(self, name: str) -> ToolEvent | None:
        """Takes the tool call that a result answers. Gemini's result may name only the function."""
        named = (key for key, called in self._open.items() if called.function == name)
        return self._open.pop(name if name in self._open else next(named, name), None)

    def _new_results(self, event: ModelRequestEvent) -> Iterator[Part]:
        """Yields the request's new tool results. Turns name no call, and leave out an empty result."""
        for field in CONVERSATION_FIELDS:
            with suppress(*SHAPE_ERRORS):
                for item, _ in self._new_items.of(event.call, field, event.request.get(field)):
                    with suppress(*SHAPE_ERRORS):
                        yield from (part for part in parts_of_item(item, "user") if part.role == "result")

    def _reply(self, event: ModelReplyEvent, time: datetime) -> None:
        usage, called = _usage(event), self._unanswered.pop(event.call)
        choices: list[ChatCompletionChoice] = []
        if event.status == 200 and event.reply is not None:
            choices.append(_choice_of(event.reply, called.model, f"call-{event.call}", self._clean))
            if event.refusal:
                choices[0].stop_reason = "content_filter"
        seconds = (time - called.timestamp).total_seconds()
        called.output = ModelOutput(model=called.model, choices=choices, usage=usage, time=seconds)
        called.completed, called.working_time = time, seconds
        called.metadata = {**(called.metadata or {}), "estimated": event.estimated}
        failure = event.error or (None if choices else f"The reply had status {event.status}.")
        called.error = self._clean.message(str(failure)) if failure else None
        self._count(called)
        for choice in choices:
            self.output = called.output
            self.messages.append(choice.message)
            for call in choice.message.tool_calls or []:
                self._begin(call, time)

    def _begin(self, call: ToolCall, time: datetime) -> None:
        self._open[call.id] = ToolEvent(id=call.id, function=call.function, arguments=call.arguments, **self.at(time))
        self.events.append(self._open[call.id])

    def _answer(self, called: ToolEvent, text: str, time: datetime) -> ChatMessageTool:
        message = ChatMessageTool(content=text, tool_call_id=called.id, function=called.function)
        called.result, called.message_id = text, message.id
        called.completed, called.working_time = time, (time - called.timestamp).total_seconds()
        return message

    def _count(self, called: ModelEvent) -> None:
        add_usage(self.usage, {called.model: called.output.usage or ModelUsage()})


def add_usage(total: dict[str, ModelUsage], more: dict[str, ModelUsage]) -> None:
    for model, usage in more.items():
        total[model] = total[model] + usage if model in total else usage


def _usage(event: CallEvent) -> ModelUsage:
    """Converts tokens and cost. Inspect's input tokens leave out the cached ones, which Proctor's include."""
    tokens = event.tokens
    if tokens is None:
        raise ValueError("the event has no tokens")
    return ModelUsage(
        input_tokens=max(0, tokens.input - tokens.cached - tokens.cache_written),
        input_tokens_cache_read=tokens.cached or None,
        input_tokens_cache_write=tokens.cache_written or None,
        output_tokens=tokens.output,
        total_tokens=tokens.input + tokens.output,
        total_cost=event.cost,
    )


def _choice_of(reply: Json, model: str, name: str, clean: Cleaner) -> ChatCompletionChoice:
    """Converts a reply. A tool call without an id gets one that starts with `name`."""
    content: list[Content] = []
    calls: list[ToolCall] = []
    for part in parts_of_reply(reply):
        if part.role == "call":
            given = part.id or f"{name}-{len(calls)}"
            arguments = {"input": part.text} if part.arguments is None else part.arguments
            calls.append(ToolCall(clean.text(given), clean.text(str(part.tool)), clean.value(arguments)))
        elif part.is_reasoning:
            content.append(ContentReasoning(reasoning=clean.text(part.text)))
        else:
            content.append(ContentText(text=clean.text(part.text)))
    message = ChatMessageAssistant(content=content or "", tool_calls=calls or None, model=model, source="generate")
    return ChatCompletionChoice(message=message, stop_reason=_cut_short(reply) or ("tool_calls" if calls else "stop"))


def _cut_short(reply: Json) -> StopReason | None:
    with suppress(*SHAPE_ERRORS):
        reason = reply.get("stop_reason") or (reply.get("incomplete_details") or {}).get("reason")
        first = {} if reason else (reply.get("choices") or reply["candidates"])[0]
        return _CUT_SHORT.get(reason or first.get("finish_reason") or first["finishReason"])
    return None
