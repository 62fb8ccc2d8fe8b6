"""Relaying one reply from the provider to the agent, and keeping what is needed to record it."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from aiohttp import web

from proctor.gateway.faults import SILENCE, NoAnswerError, ProviderFailure, status_in
from proctor.gateway.llm.apis import error_body, wire_of
from proctor.gateway.llm.apis.wire import Wire, object_at
from proctor.gateway.llm.refusals import is_correctable, refusal_in_error
from proctor.gateway.llm.streams import StreamAccumulator, error_event, parse_reply, split_events
from proctor.gateway.llm.usage import Usage, estimated_usage
from proctor.gateway.types import ProviderRequest, ProviderResponse, Transport, check_reply_size
from proctor.records.tokens import Api, Json, Tokens

_PASSED_BACK = ("content-type", "request-id", "x-request-id", "openai-model")
_SHORTEST_SECRET = 16
_HELD_BACK = 5
"""Seconds for which a stream is held until its first output, so that an early failure can be retried unseen."""
_NOTHING = Usage(Tokens())
_FELL_SILENT = "The provider took the request, and fell silent."


def refusal(api: Api, status: int, message: str) -> web.Response:
    # The providers' SDKs obey this header, and would otherwise repeat what cannot work.
    headers = {} if status in (429, 502) else {"x-should-retry": "false"}
    return web.json_response(error_body(api, status, message), status=status, headers=headers)


@dataclass
class ReplyRelay:
    """Relays one request's reply. It reads on after the agent hangs up, since the provider still charges."""

    request: ProviderRequest
    request_size: int
    hides_usage: bool = False
    """Whether the gateway asked for a stream's usage, which the agent does not expect."""
    status: int | None = None
    """The provider's HTTP status; None until it has responded."""
    error: str | None = None
    reply: Json | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    stream: bytearray = field(default_factory=bytearray)
    passed_on: web.StreamResponse | None = None
    """The stream to the agent, once part of it is sent. After that, a retry cannot be hidden from the agent."""
    sent: float = 0.0
    heard: float = 0.0
    """When the request went out, and when the reply last grew, by the monotonic clock."""
    _accumulator: StreamAccumulator | None = None
    _bill: Usage | None = None
    _is_cut: bool = False

    @property
    def wire(self) -> Wire:
        return wire_of(self.request)

    @property
    def refused(self) -> str | None:
        """The provider's reason, if the model or a filter refused the last try, whether in a reply or in an error."""
        if self.error is None:
            return self.wire.refusal_in(self.reply or {})
        return refusal_in_error(self._stated_error)

    @property
    def is_models_own_error(self) -> bool:
        """Whether the last try's error is a refusal or a mistake of the model's. No retry or probe is of use then."""
        if not (failure := self.failure):
            return False
        return failure.cause == "bad_tool_call" or is_correctable(self._stated_error) or self.refused is not None

    @property
    def _stated_error(self) -> Json:
        streamed = self._accumulator.stated_error if self._accumulator else None
        return streamed if isinstance(streamed, dict) else object_at(self.reply or {}, "error")

    @property
    def failure(self) -> ProviderFailure | None:
        """How the last try failed; None if the provider answered."""
        if self.error is None:
            return None
        if self.error == _FELL_SILENT:
            return SILENCE
        status = status_in(self.error) if self.status == 200 else self.status or 0
        return ProviderFailure(status, self.error, self.headers, self._is_cut)

    def usage(self) -> Usage:
        """Returns the usage to charge for the last try.

        A refused call is free, and so is a failure with no output and no count. Any other is charged, by estimate if
        the provider's count is incomplete.
        """
        if self._bill or self.status not in (None, 200):
            return self._bill or _NOTHING
        reported, accumulator = self.wire.usage(self.reply or {}), self._accumulator
        if reported and (not accumulator or accumulator.complete):
            return reported
        if accumulator:
            is_free = self.error and not (accumulator.output_size or reported)
            return _NOTHING if is_free else estimated_usage(self.request_size, accumulator.output_size, reported)
        if self.reply is None:
            return estimated_usage(self.request_size, 0)
        return _NOTHING if self.error else estimated_usage(self.request_size, self.wire.output_size(self.reply))

    async def try_once(self, http: web.BaseRequest | None, transport: Transport) -> web.StreamResponse:
        """Sends the request once, and returns the response for the agent. A stream is sent to `http` at once."""
        self.status = self.error = self.reply = self._accumulator = self._bill = None
        self.headers, self.stream, self._is_cut = {}, bytearray(), False
        self.sent = self.heard = time.monotonic()
        try:
            async with transport.send(self.request) as incoming:
                self.status, self.headers = incoming.status, incoming.headers
                if incoming.status == 200 and "text/event-stream" in incoming.headers.get("content-type", ""):
                    return await self._pass_stream(http, incoming)
                return await self._read_whole(incoming)
        except ConnectionError as error:
            self.status = self.status or 502
            self._bill = error.usage if isinstance(error, NoAnswerError) else None
            self._is_cut = self.status == 200 and not self._bill
            cause = self._without_key(str(error).encode(errors="replace")).decode()
            self.error = f"No whole answer came from the provider ({cause}). Send the request again."
            return refusal(self.request.api, 502, self.error)

    def give_up_on_silence(self) -> None:
        """Marks the provider as stalled. Only what it did send is charged."""
        self.error = _FELL_SILENT
        if not self._accumulator:
            self._bill = _NOTHING

    def mark_paid(self) -> None:
        """Notes that the last try has been charged, so that the call's own record does not charge it again."""
        self._bill = _NOTHING

    async def _read_whole(self, incoming: ProviderResponse) -> web.Response:
        data = bytearray()
        async for chunk in incoming.chunks:
            data += chunk
            check_reply_size(data)
            if chunk.strip():  # OpenRouter sends blanks while it waits
                self.heard = time.monotonic()
        body = self._without_key(bytes(data))
        self.reply = parse_reply(body)
        if self.status == 200 and self.reply is None:
            raise NoAnswerError("it is not JSON")
        if self.status == 200 and self.reply and self.reply.get("error") and not self.reply.get("usage"):
            # OpenRouter sends its status early, and then has only the body to fail in.
            code = self.reply["error"].get("code") if isinstance(self.reply["error"], dict) else None
            self.status = code if isinstance(code, int) and 400 <= code < 600 else 502
        if self.status == 200:
            self.error = self.wire.failure_in(self.reply or {})
        else:
            self.error = body[:1000].decode(errors="replace")
        return web.Response(body=body, status=self.status or 0, headers=_headers(incoming))

    async def _pass_stream(self, http: web.BaseRequest | None, incoming: ProviderResponse) -> web.StreamResponse:
        accumulator = self._accumulator = StreamAccumulator(self.request.api)
        response, held = web.StreamResponse(headers=_headers(incoming)), bytearray()
        began, cause = time.monotonic(), ConnectionError("it ended early")

        async def pass_on() -> None:
            if http and held:
                self.passed_on = response
                with suppress(ConnectionError):
                    await response.prepare(http)
                    await response.write(bytes(held))
            held.clear()

        try:
            async for events in split_events(incoming.chunks):
                held += b"".join(self._note(accumulator, self._without_key(event)) for event in events)
                check_reply_size(self.stream)
                is_due = accumulator.output_size or accumulator.complete or time.monotonic() > began + _HELD_BACK
                if is_due and not accumulator.error:
                    await pass_on()
        except ConnectionError as error:
            cause = error
        self.error = accumulator.error
        if not accumulator.complete and not accumulator.error:
            self._is_cut = not isinstance(cause, NoAnswerError)
            self.error = f"The provider's stream was cut short ({cause}). Send the request again."
        if self.error and not accumulator.states_error:
            held += error_event(self.request.api, self.error)
        if self.error and self.passed_on is None:
            return web.Response(body=bytes(held), headers=_headers(incoming))
        await pass_on()
        return response

    def _note(self, accumulator: StreamAccumulator, event: bytes) -> bytes:
        """Adds an event to the reply, and returns what the agent should see of it."""
        self.stream += event
        data = accumulator.add(event)
        self.reply = accumulator.reply
        if data and data.get("type") != "ping":
            self.heard = time.monotonic()
        is_usage = self.hides_usage and data and data.get("usage") and not (data.get("choices") or data.get("error"))
        # An SDK would take a stream that ends in the usual way for an answer.
        return b"" if is_usage or (accumulator.error and not accumulator.states_error) else event

    def _without_key(self, data: bytes) -> bytes:
        """Masks the key, which some servers quote. A short key may be a common word, so it is left."""
        endpoint = self.request.endpoint
        shortest = _SHORTEST_SECRET if self.status == 200 else _SHORTEST_SECRET // 2
        secrets = [each for each in endpoint.secrets if len(each) >= shortest]
        if self.status != 200:  # some proxies take their key as a part of the address
            secrets += [part for part in urlsplit(endpoint.base_url).path.split("/") if len(part) >= _SHORTEST_SECRET]
        for secret in secrets:
            data = data.replace(secret.encode(), b"[key]")
        return data


def _headers(incoming: ProviderResponse) -> dict[str, str]:
    return {name: incoming.headers[name] for name in _PASSED_BACK if name in incoming.headers}
