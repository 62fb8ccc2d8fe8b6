"""The inspector's model calls: their size limit, their cost, and the reading of tool calls."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from proctor.audits.inspector.passages import Passage, shown
from proctor.core.errors import ProctorError
from proctor.core.schemas import list_mistakes
from proctor.core.units import total_cost
from proctor.gateway.client import Client, Message, Reply
from proctor.gateway.conversation import Tool, ToolCall
from proctor.gateway.prompts import fenced, only_object
from proctor.records.access import ChosenModel
from proctor.records.tokens import Tokens

Form = TypeVar("Form", bound=BaseModel)

MAX_ROOM = 100_000
"""The most characters of the record in one request: some 25,000 to 40,000 tokens."""
MIN_ROOM = 6_000


class InspectorModel:
    """Makes the model calls of one inspection, and adds up their tokens and cost."""

    def __init__(self, client: Client, model: ChosenModel, tag: str) -> None:
        self._client, self._model = client, model
        self.tag = tag
        self.room = MAX_ROOM
        self.tokens = Tokens()
        self.cost: float | None = 0.0

    def ask(self, messages: Sequence[Message], tools: Sequence[Tool], cache_if: Callable[[Reply], bool]) -> Reply:
        reply = self._client.converse(self._model, messages, tools, cache_if=cache_if)
        self.tokens, self.cost = self.tokens + reply.tokens, total_cost([self.cost, reply.cost])
        if reply.problem and (fault := self._client.fatal_fault):
            raise ProctorError(f"The inspector stopped. {fault}")
        return reply

    def has_cached(self, messages: Sequence[Message], tools: Sequence[Tool]) -> bool:
        return self._client.has_cached(self._model, messages, tools)

    def shrink(self) -> bool:
        """Halves the request size, since no API states a model's context. Returns False if it is at the minimum."""
        if self.room // 2 < MIN_ROOM:
            return False
        self.room //= 2
        return True

    def fence(self, label: str, passages: Iterable[Passage]) -> str:
        """Puts markers around passages. The tag is removed from them, since the model's own notes may contain it."""
        return fenced(self.tag, label, shown(passages).replace(self.tag, "[tag]"))


def tools_of(forms: Mapping[str, type[BaseModel]]) -> list[Tool]:
    """Describes each form as a tool, with the form's docstring as its description."""
    schemas = {name: form.model_json_schema() for name, form in forms.items()}
    return [Tool(name, schema.pop("description"), schema) for name, schema in schemas.items()]


def parse_arguments(form: type[Form], call: ToolCall) -> Form | str:
    """Parses a call's arguments as `form`, or returns a message that says what is wrong."""
    if (arguments := only_object(call.arguments.strip() or "{}")) is None:
        return "The arguments are not one JSON object with each key once."
    try:
        return form.model_validate(arguments)
    except ValidationError as error:
        return f"The arguments have mistakes:\n{list_mistakes(error)}"


def parse_single_call(form: type[Form], name: str, reply: Reply) -> Form | str:
    """Parses the reply's single call of the tool `name`, or returns a message that says what is wrong.

    Text is never accepted in its place, since it may be the agent's own, repeated.
    """
    calls = [call for call in reply.calls if call.name == name]
    return parse_arguments(form, calls[0]) if len(calls) == 1 else f"Call {name} exactly once."
