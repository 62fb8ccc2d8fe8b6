"""The kinds of event in events.jsonl, one class for each.

A class's fields are in the order in which they are stored. Making an event checks nothing, so that recording never
fails on what an agent or a provider sent. `parse_event` checks the fields of a stored one.
"""

import dataclasses
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, ClassVar, dataclass_transform

from pydantic import Field, TypeAdapter, ValidationError

from proctor.records.grade import Grade
from proctor.records.result import Ended
from proctor.records.tokens import Json, Tokens

Dollars = Annotated[float, Field(ge=0, le=1e12)]
Duration = Annotated[float, Field(le=1e12, allow_inf_nan=False)]
_OPTIONAL = {"optional": True}
"""Marks a field that is left out of the stored line when it is None."""

EVENT_TYPES: dict[str, type["Event"]] = {}
"""Every kind of event that this release writes, by the name that is stored in `event`."""


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
@dataclass
class Event:
    """Something that happened in a try. The log adds `schema`, `event`, `time` and `previous` to its fields."""

    kind: ClassVar[str] = ""

    def __init_subclass__(cls, kind: str = "") -> None:
        """Makes each subclass a dataclass with keyword-only fields, and registers its kind."""
        dataclass(kw_only=True)(cls)
        if kind:
            cls.kind, EVENT_TYPES[kind] = kind, cls

    def stored_fields(self) -> Json:
        """Returns the fields as they are written to the log."""
        stored = {}
        for each in dataclasses.fields(self):
            value = getattr(self, each.name)
            if value is not None or not each.metadata:
                stored[each.name] = value.model_dump() if isinstance(value, Tokens) else value
        return stored


class UnknownEvent(Event):
    """Stands for an event of a later release, or for one that lacks a valid value in a required field."""


class StartedEvent(Event, kind="started"):
    """The agent is about to start. It is the first event of a try."""

    task: str
    """The task's id."""
    seed: int
    """The attempt's seed."""
    number: int
    """Which try of the attempt this is, from 1."""
    continued: bool = False
    """Whether the agent goes on in the workspace of the previous try."""
    cores: list[int] = field(default_factory=list)
    """The CPU cores that the try may use."""
    node: str | None = None
    """The cluster node that it runs on, if any."""
    enforcement: dict[str, str] = field(default_factory=dict)
    """How each limit is enforced; `none` if it is not."""
    starter: dict[str, str] | None = None
    """The SHA-256 of each file of starter code, by path; null if the try is continued."""
    processor: Json | None = field(default=None, metadata=_OPTIONAL)
    """The machine's processor: its `name`, `model`, vector `extensions` and `speed` in GFLOP/s."""


class AliveEvent(Event, kind="alive"):
    """A heartbeat, every 15 s. It shows how much time a try had used if its driver is killed."""


class ModelRequestEvent(Event, kind="model_request"):
    """A model call is about to be sent. Its estimates count until a `model_reply` replaces them."""

    call: int
    """The call's number in the try, from 1."""
    api: str = ""
    """The API that the agent used, such as `chat`."""
    model: str = ""
    """The model that the request went to."""
    asked_for: str | None = None
    """The model that the agent's request named."""
    rerouted: bool = False
    """Whether the run does not have the model that was named, so that another answered."""
    translated: bool = False
    """Whether the request was translated to another API."""
    bridged: bool | None = field(default=None, metadata=_OPTIONAL)
    """True if it is a chat request that was sent through the responses API."""
    tokens: Tokens | None = None
    """The estimated tokens."""
    cost: Dollars | None = None
    """The estimated cost in dollars; null if the price is not known."""
    waited: float = 0.0
    """Seconds that the call waited for the run's funds."""
    request: Json
    """The request's body, with what earlier requests held replaced by references. `read_calls` restores it."""


class ModelReplyEvent(Event, kind="model_reply"):
    """A model call is over, and has been charged."""

    call: int
    """The number of its `model_request`."""
    status: int | None = None
    """The provider's HTTP status; 499 if the try ended before it answered."""
    error: str | None = None
    """What went wrong, if anything did."""
    tokens: Tokens | None = None
    """The tokens that were charged."""
    cost: Dollars | None = None
    """The cost in dollars; null if the price is not known."""
    estimated: bool = True
    """Whether the tokens were estimated from sizes, because the provider gave no count."""
    steps: int = 0
    """How many steps it counts for: 1, or 0 if it is excused."""
    excused: bool = False
    """Whether it failed through no fault of the agent's, and so is not taken from the agent's budget."""
    seconds: float | None = None
    """How long the call took."""
    reply: Json | None = None
    """The whole reply, even if it was streamed."""
    stream: str | None = None
    """A streamed reply as it arrived, compressed with zlib and encoded in base64."""
    vectors: str | None = field(default=None, metadata=_OPTIONAL)
    """A reply of embeddings, packed like `stream`; `reply` then leaves the vectors out. A try keeps 256 MB of them."""
    refusal: str | None = field(default=None, metadata=_OPTIONAL)
    """The provider's reason, if the model or a filter refused."""
    original: Json | None = field(default=None, metadata=_OPTIONAL)
    """For a bridged or translated call: the provider's own `reply`, with its `model` and `api`, the turn's `position`,
    a checksum of the `history` before it, and whether it was `masked`."""


class ModelRetryEvent(Event, kind="model_retry"):
    """The provider failed, and the host sends the request again. The run's funds pay for the failure."""

    call: int
    """The number of its `model_request`."""
    status: int | None = None
    """The provider's HTTP status, if it answered."""
    error: str = ""
    """The first 200 characters of the failure."""
    pause: float = 0.0
    """Seconds before the request is sent again."""
    tokens: Tokens | None = None
    """The tokens of the failed request."""
    cost: Dollars | None = None
    """Their cost in dollars; null if the price is not known."""


class ModelProbeEvent(Event, kind="model_probe"):
    """The host sent a minimal request of its own, to learn whether the provider is at fault."""

    api: str = ""
    """The API that was probed."""
    model: str = ""
    """The model that was probed."""
    status: int | None = None
    """The provider's HTTP status, if it answered."""
    error: str | None = None
    """How the probe failed, if it did."""
    tokens: Tokens | None = None
    """The probe's tokens."""
    cost: Dollars | None = None
    """Their cost in dollars, paid from the run's funds; null if the price is not known."""


class ModelRefusedEvent(Event, kind="model_refused"):
    """The host refused a model request, and did not send it. The first 1,000 of a try are recorded."""

    api: str = ""
    """The API that the agent used."""
    status: int | None = None
    """The HTTP status that the agent got."""
    reason: str
    """Why it was refused."""


class _NetworkEvent(Event):
    method: str | None = field(default=None, metadata=_OPTIONAL)
    """The HTTP method; `CONNECT` for a tunnel."""
    url: str | None = field(default=None, metadata=_OPTIONAL)
    """The URL, or the host and port of a tunnel."""
    host: str | None = field(default=None, metadata=_OPTIONAL)
    """The host that was asked for."""
    port: int | None = field(default=None, metadata=_OPTIONAL)
    """The port that was asked for."""
    address: str | None = field(default=None, metadata=_OPTIONAL)
    """The IP address that the host's name resolved to."""
    tls_name: str | None = field(default=None, metadata=_OPTIONAL)
    """The server name in a tunnel's TLS handshake."""


class NetworkRequestEvent(_NetworkEvent, kind="network_request"):
    """The proxy passed a request on."""

    status: int | None = None
    """The HTTP status that the agent got."""
    sent: int = 0
    """Bytes sent to the server."""
    received: int = 0
    """Bytes received from the server."""
    seconds: float = 0.0
    """How long the request took."""
    error: str | None = None
    """What went wrong, if anything did."""


class NetworkRefusedEvent(_NetworkEvent, kind="network_refused"):
    """The proxy refused a request."""

    reason: str
    """Why, such as `not_listed`, `blocked` or `not_public`."""
    last_recorded: bool | None = field(default=None, metadata=_OPTIONAL)
    """True on the last refusal that the try records."""


class ResearchEvent(Event, kind="research"):
    """The agent called a research tool."""

    tool: str
    """The tool's name."""
    call: int
    """The call's number among those of this tool, from 1."""
    status: int | None = None
    """The HTTP status that the agent got; null if it abandoned the call."""
    error: str | None = None
    """What the agent was told went wrong."""
    query: str | None = field(default=None, metadata=_OPTIONAL)
    """What it searched for."""
    paper_id: str | None = field(default=None, metadata=_OPTIONAL)
    """The paper whose citations it asked for."""
    blocked: bool | None = field(default=None, metadata=_OPTIONAL)
    """True if the call named a blocked source, and so got no results."""
    service_cost: Dollars | None = field(default=None, metadata=_OPTIONAL)
    """What the service charged, in dollars. It is taken from the agent's budget."""
    withheld: dict[str, int] | None = field(default=None, metadata=_OPTIONAL)
    """How many results were withheld, by reason."""
    results: list[Json] | None = field(default=None, metadata=_OPTIONAL)
    """The results that the agent got."""


class ResearchProbeEvent(Event, kind="research_probe"):
    """The host made a search of its own, to learn whether a research service is at fault."""

    tool: str
    """The tool's name."""
    error: str | None = None
    """How the probe failed, if it did."""
    cost: Dollars = 0
    """Its cost in dollars, paid from the run's funds."""


class CommandedEvent(Event, kind="commanded"):
    """A program on the host gave a command through a `Gym`."""

    step: int = 0
    """The command's number."""
    command: str
    """The shell command."""
    timeout: float | None = None
    """Its own time limit in seconds, if it has one."""


class ObservedEvent(Event, kind="observed"):
    """A `Gym` command is over."""

    step: int = 0
    """The number of its `commanded` event."""
    output: str
    """Standard output and error together."""
    exit_code: int | None = None
    """Its exit status; null if it was cut short."""
    timed_out: bool = False
    """Whether it was ended at its own time limit."""
    seconds_left: float = 0.0
    """The time that the attempt had left."""
    done: bool = False
    """Whether the attempt is over."""


class InteractedEvent(Event, kind="interacted"):
    """A person used the terminal of `proctor shell`. There is one for each typed line, and otherwise one a second."""

    typed: str
    """The keys that were typed."""
    shown: str
    """What the terminal showed."""


class ClippedEvent(Event, kind="clipped"):
    """The terminal's record reached its limit. The rest of that side is not in the events."""

    side: str = ""
    """`typed` or `shown`."""
    bytes: int = 0
    """The limit that was reached."""


class DisconnectedEvent(Event, kind="disconnected"):
    """The host closed an interactive session, because the sandbox broke the protocol."""

    reason: str
    """What was wrong with the sandbox's message."""


class ValidatedEvent(Event, kind="validated"):
    """The agent had a submission validated. The first 1,000 of a try are recorded."""

    call: int = 0
    """The validation's number in the try, from 1."""
    status: str
    """`valid`, `invalid`, `missing` or `grader_error`."""
    problems: list[str] = field(default_factory=list)
    """What the agent was told is wrong."""


class SnapshotEvent(Event, kind="snapshot"):
    """The host copied the submission, which had changed."""

    path: str
    """Where the copy is stored, relative to the try's folder."""
    sha256: str
    """The hash of the copy."""
    seconds: Duration
    """The time that the attempt had used."""
    cost: Dollars | None
    """The dollars that it had spent; null if a price is not known."""


class EndedEvent(Event, kind="ended"):
    """The agent has stopped."""

    ended: Ended
    """How it ended, as in result.json."""
    detail: str = ""
    """How it ended, in words."""
    limit: str | None = None
    """The limit that stopped it, if one did."""
    exit_code: int | None = None
    """The agent's exit status."""
    seconds: Duration
    """How long the agent ran."""
    outage_seconds: Annotated[Duration, Field(ge=0)] = 0.0
    """How much of that went to outages and to waiting for the run's funds."""
    earlier_charge: Dollars | None = None
    """Dollars that the tries which this one continues had taken from the budget. Format 1 did not store it."""


class CollectedEvent(Event, kind="collected"):
    """The host copied the agent's submission, code and logs out of the sandbox."""

    files: dict[str, str]
    """The SHA-256 of each file, by path."""
    left_out: dict[str, str]
    """Why each of the first 100 files that were not copied was left out, by path."""


class GradedEvent(Event, kind="graded"):
    """The submission was graded. It is the last event of a finished attempt."""

    grade: Json
    """Every field of the `Grade`. They are stored at the top level of the event, with no key `grade`."""
    snapshots: list[float | None]
    """The score of each snapshot."""
    used: Json
    """The attempt's `seconds`, `cost`, `steps` and `tokens`."""
    files: dict[str, str]
    """The SHA-256 of each snapshot and of each file of the earlier tries, by path."""
    log: str
    """The SHA-256 of all of the log before this event."""
    agent: dict[str, str]
    """The SHA-256 of each of the agent's own files, by path."""
    snapshot_gaps: list[float | None] | None = field(default=None, metadata=_OPTIONAL)
    """The `gap_closed` of each snapshot. Earlier formats did not store it."""

    def stored_fields(self) -> Json:
        stored = super().stored_fields()
        return {**stored.pop("grade"), **stored}


class FaultEvent(Event, kind="fault"):
    """The try could not be completed, through no fault of the agent's. `resume` takes it up again."""

    ended: Ended
    """`interrupted` or `infrastructure`."""
    detail: str = ""
    """The cause, in words."""
    node: str | None = field(default=None, metadata=_OPTIONAL)
    """The cluster node that failed or was lost."""
    unsettled: Dollars | None = field(default=None, metadata=_OPTIONAL)
    """Dollars that the calls under way on a lost node may have cost."""


def parse_event(kind: str, stored: Json) -> tuple[Event, bool]:
    """Returns the typed event, and whether all its fields were valid.

    An invalid field gets its default, so that it does not hide the others. If it has none, the event is unknown.
    """
    if kind not in EVENT_TYPES:
        return UnknownEvent(), True
    if kind == GradedEvent.kind:
        stored = stored | {"grade": {name: value for name, value in stored.items() if name in Grade.model_fields}}
    adapter = _adapter(kind)
    try:
        return adapter.validate_python(stored), True
    except ValidationError as error:
        invalid = {name for mistake in error.errors() for name in mistake["loc"][:1]}
    try:
        return adapter.validate_python({name: value for name, value in stored.items() if name not in invalid}), False
    except ValidationError:
        return UnknownEvent(), False


@cache
def _adapter(kind: str) -> TypeAdapter[Event]:
    return TypeAdapter(EVENT_TYPES[kind])
