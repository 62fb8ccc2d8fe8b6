"""Bringing one answer from the provider to the agent, and keeping what is needed to record it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

from proctor.gateway.faults import blames_request, is_passing
from proctor.gateway.pricing import BYTES_PER_TOKEN, Usage, estimated_usage, output_limit, reported_usage
from proctor.gateway.streams import Assembly, error_body, error_event, split_events
from proctor.gateway.wire import Api, Incoming, Json, Outgoing, Tokens, Upstream

_PASSED_BACK = ("content-type", "request-id", "x-request-id", "openai-model")
_MAX_REPLY_SIZE = 2**28
_SHORTEST_SECRET = 16
_TOKENS_A_SECOND = 200
"""About the most that hosted models write."""


def refusal(api: Api, status: int, message: str) -> web.Response:
    # The providers' SDKs obey this header, and would otherwise repeat what cannot work.
    headers = {} if status in (429, 502) else {"x-should-retry": "false"}
    return web.json_response(error_body(api, status, message), status=status, headers=headers)


@dataclass
class Relay:
    """It goes on reading after the agent has hung up, since the provider charges all the same."""

    request: Outgoing
    request_size: int
    hides_usage: bool
    """Whether the gateway asked for a chat stream's usage, which the agent does not expect."""
    status: int | None = None
    """Of the provider's answer; None while there is none."""
    error: str | None = None
    reply: Json | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    has_failed: bool = False
    """Whether the provider is at fault, and another try could work."""
    stream: bytearray = field(default_factory=bytearray)
    _assembly: Assembly | None = None
    _unseen_output: int = 0

    def usage(self) -> Usage:
        """A refused call is free. Any other is charged, by estimate if the provider's count is not whole."""
        if self.status not in (None, 200) or (self._assembly and self._assembly.error and not self.reply):
            return Usage(Tokens())
        reported = reported_usage(self.request.api, self.reply)
        if reported and (not self._assembly or self._assembly.complete):
            return reported
        if self._assembly:
            return estimated_usage(self.request_size, self._assembly.output_size, reported)
        output = [self.reply.get(key, "") for key in ("choices", "output", "content")] if self.reply else []
        return estimated_usage(
            self.request_size, len(json.dumps(output)) if output else self._unseen_output * BYTES_PER_TOKEN
        )

    async def try_once(self, http: web.BaseRequest, upstream: Upstream) -> web.StreamResponse:
        """Gives the response for the agent. A stream has been sent to it already."""
        self.status = self.error = self.reply = None
        self.headers, self.has_failed = {}, False
        try:
            async with upstream.send(self.request) as incoming:
                self.status, self.headers = incoming.status, incoming.headers
                if incoming.status == 200 and "text/event-stream" in incoming.headers.get("content-type", ""):
                    return await self._pass_stream(http, incoming)
                return await self._read_whole(incoming)
        except ConnectionError as error:
            self.status, self.has_failed = self.status or 502, True
            self.error = f"No whole answer came from the provider ({error}). Send the request again."
            return refusal(self.request.api, 502, self.error)

    def abandon(self, seconds: float) -> None:
        """The provider may go on writing a reply that was not streamed, and charge for it."""
        self.error = "The attempt ended before the reply was complete."
        self._unseen_output = min(output_limit(self.request.body), int(seconds * _TOKENS_A_SECOND))

    async def _read_whole(self, incoming: Incoming) -> web.Response:
        data = bytearray()
        async for chunk in incoming.chunks:
            data += chunk
            _check_size(data)
        body = self._without_key(bytes(data))
        with suppress(ValueError, RecursionError):
            parsed = json.loads(body)
            self.reply = parsed if isinstance(parsed, dict) else None
        if self.status == 200 and self.reply is None:
            raise ConnectionError("it is not JSON")
        if self.status == 200 and self.reply and self.reply.get("error") and not self.reply.get("usage"):
            # OpenRouter sends its status early, and then has only the body to fail in.
            code = self.reply["error"].get("code") if isinstance(self.reply["error"], dict) else None
            self.status = code if isinstance(code, int) and 400 <= code < 600 else 502
        if self.status != 200:
            self.error = body[:1000].decode(errors="replace")
            self.has_failed = is_passing(self.status or 0) and not blames_request(self.error)
        return web.Response(body=body, status=self.status or 0, headers=_headers(incoming))

    async def _pass_stream(self, http: web.BaseRequest, incoming: Incoming) -> web.StreamResponse:
        assembly = self._assembly = Assembly(self.request.api)
        response = web.StreamResponse(headers=_headers(incoming))
        with suppress(ConnectionError):
            await response.prepare(http)

        async def write(data: bytes) -> None:
            if data and response.prepared:
                with suppress(ConnectionError):
                    await response.write(data)

        cause = "it ended early"
        try:
            async for events in split_events(incoming.chunks):
                passed = []
                for event in map(self._without_key, events):
                    self.stream += event
                    data = assembly.add(event)
                    if not (self.hides_usage and data and data.get("usage") and not data.get("choices")):
                        passed.append(event)
                self.reply = assembly.reply
                _check_size(self.stream)
                await write(b"".join(passed))
        except ConnectionError as error:
            cause = str(error)
        self.error = assembly.error
        if not assembly.complete and not assembly.error:
            self.error = f"The provider's stream was cut short ({cause}). Send the request again."
            await write(error_event(self.request.api, self.error))
        self.has_failed = self.error is not None and not blames_request(self.error)
        return response

    def _without_key(self, data: bytes) -> bytes:
        """Some servers quote the key in their errors. A short one may be a common word, which a reply must keep."""
        key = self.request.endpoint.key.encode()
        shortest = _SHORTEST_SECRET if self.status == 200 else _SHORTEST_SECRET // 2
        return data.replace(key, b"[key]") if len(key) >= shortest else data


def _headers(incoming: Incoming) -> dict[str, str]:
    return {name: incoming.headers[name] for name in _PASSED_BACK if name in incoming.headers}


def _check_size(data: bytearray) -> None:
    if len(data) > _MAX_REPLY_SIZE:
        raise ConnectionError("the reply is over 256 MB")
