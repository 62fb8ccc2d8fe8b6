"""The inspector's calls to its model: what they may hold, and what they cost."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from proctor.audits.inspector.passages import Passage, shown
from proctor.core.costs import total_cost
from proctor.core.errors import ProctorError
from proctor.core.schemas import list_mistakes
from proctor.gateway.client import Client, Message, Reply
from proctor.gateway.conversation import Tool, ToolCall
from proctor.gateway.prompts import fenced, only_object
from proctor.records.access import ChosenModel
from proctor.records.tokens import Tokens

Form = TypeVar("Form", bound=BaseModel)

MAX_ROOM = 100_000
"""Characters of the record in one question: some 25,000 to 40,000 tokens."""
MIN_ROOM = 6_000


class Asker:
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
        """No API tells the size of a model's context, so it is found by halving. False at the least room."""
        if self.room // 2 < MIN_ROOM:
            return False
        self.room //= 2
        return True

    def fence(self, label: str, passages: Iterable[Passage]) -> str:
        """The model's own notes come back in a fence too, and it does know the tag."""
        return fenced(self.tag, label, shown(passages).replace(self.tag, "[tag]"))


def tools_of(forms: Mapping[str, type[BaseModel]]) -> list[Tool]:
    schemas = {name: form.model_json_schema() for name, form in forms.items()}
    return [Tool(name, schema.pop("description"), schema) for name, schema in schemas.items()]


def filled(form: type[Form], call: ToolCall) -> Form | str:
    """A call's arguments, or what is wrong with them."""
    if (arguments := only_object(call.arguments.strip() or "{}")) is None:
        return "The arguments are not one JSON object with each key once."
    try:
        return form.model_validate(arguments)
    except ValidationError as error:
        return f"The arguments have mistakes:\n{list_mistakes(error)}"


def handed_in(form: type[Form], name: str, reply: Reply) -> Form | str:
    """Only a call counts, and only one. Text never does, since it may be the agent's, repeated."""
    calls = [call for call in reply.calls if call.name == name]
    return filled(form, calls[0]) if len(calls) == 1 else f"Call {name} exactly once."
