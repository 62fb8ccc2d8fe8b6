"""Live spans of attempts and model calls, in OpenTelemetry's GenAI semantic conventions."""

import json
import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from proctor.core.errors import ProctorError
from proctor.gateway.llm.apis import wire_of
from proctor.gateway.llm.request_policy import snake_case
from proctor.gateway.types import FinishedCall
from proctor.records.messages import CONVERSATION_FIELDS, SYSTEM_FIELDS
from proctor.records.tokens import Json
from proctor.version import __version__

if TYPE_CHECKING:
    from opentelemetry.context import Context

_CLOSING_SECONDS = 5
_CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_SETTINGS = {
    "max_tokens": ("max_completion_tokens", "max_output_tokens", "max_tokens"),
    **{name: (name,) for name in ("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty")},
}
_OPERATIONS = {"completions": "text_completion", "gemini": "generate_content"}

_log = logging.getLogger("proctor.telemetry")


class Telemetry:
    """The observer that sends spans, from its own thread. A slow or missing collector only loses spans."""

    def __init__(self) -> None:
        try:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import Resource
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor
        except ImportError as error:
            raise ProctorError("--otel needs OpenTelemetry. Run: pip install 'ml-proctor[otel]'") from error
        _check_destination()
        self._with_content = os.environ.get(_CONTENT_VARIABLE, "").lower() in ("true", "span_only", "span_and_event")
        resource = Resource.create({"service.version": __version__})
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "proctor"}))
        # A span with content holds a whole conversation, so fewer of them may wait, or travel together.
        small = self._with_content and not any(name.startswith("OTEL_BSP_MAX_") for name in os.environ)
        sizes: Json = {"max_queue_size": 256, "max_export_batch_size": 4} if small else {}
        try:
            # Not the global provider, which belongs to the program that imports Proctor.
            self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
            self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), **sizes))
        except (ValueError, RuntimeError) as error:
            raise ProctorError(f"OpenTelemetry refuses its settings: {error}. Fix the OTEL_* variables.") from error
        self._tracer = self._provider.get_tracer("proctor", __version__)
        self._last_error = _LastError()
        logging.getLogger("opentelemetry").addHandler(self._last_error)

    @contextmanager
    def attempt(
        self, run_id: str, agent: str, task: str, seed: int, mask: Callable[[str], str] = str
    ) -> Iterator[Callable[[FinishedCall], None]]:
        """Opens one trace for a try, and yields a function that adds a span for each finished call."""
        from opentelemetry import trace
        from opentelemetry.context import Context

        # On every span: the calls arrive long before their parent, and Langfuse filters spans by their own attributes.
        shared: Json = {
            "gen_ai.agent.name": agent,
            "session.id": run_id,
            "proctor.task": task,
            "proctor.seed": seed,
            "langfuse.trace.name": f"{agent} on {task}, seed {seed}",
        }
        attributes = {"gen_ai.operation.name": "invoke_agent", **shared}
        span = self._tracer.start_span(f"invoke_agent {agent}", Context(), attributes=attributes)
        parent = trace.set_span_in_context(span, Context())

        def watch(exchange: FinishedCall) -> None:
            try:
                self._add_call(exchange, parent, shared, mask)
            except Exception as error:
                self._last_error.text = repr(error)

        try:
            yield watch
        except BaseException as error:
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(trace.StatusCode.ERROR)
            raise
        finally:
            span.end()

    def close(self) -> None:
        """Flushes the buffered spans, for a few seconds at most, and warns once if anything went wrong."""
        closing = threading.Thread(target=self._provider.shutdown, name="telemetry", daemon=True)
        closing.start()
        closing.join(_CLOSING_SECONDS)
        if closing.is_alive():
            self._last_error.text = self._last_error.text or "The collector does not answer."
        else:
            logging.getLogger("opentelemetry").removeHandler(self._last_error)
        if self._last_error.text:
            _log.warning(
                "Some spans may be lost; check OTEL_EXPORTER_OTLP_*. The last fault: %s", self._last_error.text
            )

    def _add_call(self, exchange: FinishedCall, parent: "Context", shared: Json, mask: Callable[[str], str]) -> None:
        from opentelemetry.trace import SpanKind, StatusCode

        endpoint = exchange.request.endpoint
        content = _call_content(exchange) if self._with_content else {}
        attributes = shared | _call_facts(exchange) | {name: mask(text) for name, text in content.items()}
        name = f"{attributes['gen_ai.operation.name']} {endpoint.name}"
        span = self._tracer.start_span(
            name, parent, SpanKind.CLIENT, attributes, start_time=int(exchange.started * 1e9)
        )
        if exchange.error or exchange.status >= 400:
            span.set_attribute("error.type", str(exchange.status) if exchange.status >= 400 else "_OTHER")
            # A provider's error may quote the prompt.
            message = mask(exchange.error) if self._with_content and exchange.error else None
            for secret in filter(None, endpoint.secrets):
                message = message and message.replace(secret, "***")
            span.set_status(StatusCode.ERROR, message)
        span.end(int(exchange.ended * 1e9))


class _LastError(logging.Handler):
    """Keeps the SDK's last warning, and keeps the rest, which come with every retry, off the terminal."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.text = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.text = record.getMessage()[:300]


def _check_destination() -> None:
    def setting(name: str) -> str:
        return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")

    if not setting("ENDPOINT").lower().startswith(("http://", "https://")):
        raise ProctorError("--otel needs a collector. Set OTEL_EXPORTER_OTLP_ENDPOINT to its http:// or https:// URL.")
    if setting("PROTOCOL") not in ("", "http/protobuf"):
        raise ProctorError(
            f"Proctor sends spans as http/protobuf, not {setting('PROTOCOL')}. "
            "Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, and name the collector's HTTP endpoint."
        )


def _call_facts(exchange: FinishedCall) -> Json:
    request, reply, tokens = exchange.request, exchange.reply or {}, exchange.tokens
    server = urlsplit(request.endpoint.base_url)
    facts: Json = {
        "gen_ai.operation.name": "embeddings" if wire_of(request).embeds else _OPERATIONS.get(request.api, "chat"),
        "gen_ai.provider.name": request.endpoint.provider,
        "gen_ai.request.model": request.endpoint.name,
        "gen_ai.response.id": reply.get("id") or reply.get("responseId"),
        "gen_ai.response.model": reply.get("model") or reply.get("modelVersion"),
        "gen_ai.usage.input_tokens": tokens.input,
        "gen_ai.usage.cache_read.input_tokens": tokens.cached,
        "gen_ai.usage.cache_creation.input_tokens": tokens.cache_written,
        "gen_ai.usage.output_tokens": tokens.output,
        "gen_ai.usage.cost": exchange.cost,  # not in the conventions, but where Langfuse looks
        "server.address": server.hostname,
        "server.port": server.port or (443 if server.scheme == "https" else 80),
        "proctor.api": request.api,
    }
    config = request.body.get("generationConfig") or request.body.get("generation_config")
    settings = {snake_case(key): value for key, value in config.items()} if isinstance(config, dict) else request.body
    for name, keys in _SETTINGS.items():
        values = (settings.get(key) for key in keys)
        # The agent wrote these, and OTLP cannot carry an integer past 64 bits.
        numbers = (value for value in values if isinstance(value, int | float) and abs(value) < 2**63)
        facts[f"gen_ai.request.{name}"] = next(numbers, None)
    facts = {name: value for name, value in facts.items() if isinstance(value, str | int | float)}
    reasons = [reason for _, reason in _answers(reply) if isinstance(reason, str)]
    return facts | ({"gen_ai.response.finish_reasons": reasons} if reasons else {})


def _answers(reply: Json) -> list[tuple[list[Any], object]]:
    """Returns the messages and the finish reason of each answer in a reply."""
    if "choices" in reply:
        return [
            ([choice.get("message") or {"content": choice.get("text")}], choice.get("finish_reason"))
            for choice in _objects(reply["choices"])
        ]
    if "candidates" in reply:
        return [([each.get("content")], each.get("finishReason")) for each in _objects(reply["candidates"])]
    if "output" in reply:
        return [(_objects(reply["output"]), reply.get("status"))]
    return [([reply], reply.get("stop_reason"))] if "content" in reply else []


def _call_content(exchange: FinishedCall) -> Json:
    body = exchange.request.body
    given = next((body[name] for name in CONVERSATION_FIELDS if name in body), None)
    items = given if isinstance(given, list) else [given]
    messages = _objects([{"role": "user", "content": each} if isinstance(each, str) else each for each in items])
    system = next((body[name] for name in SYSTEM_FIELDS if body.get(name)), None)
    answers = [
        {
            "role": "assistant",
            "parts": [part for each in _objects(output) for part in _parts(each)],
            "finish_reason": why,
        }
        for output, why in _answers(exchange.reply or {})
    ]
    content = {
        "gen_ai.system_instructions": _parts(system if isinstance(system, dict) else {"content": system}),
        "gen_ai.input.messages": [{"role": _role(message), "parts": _parts(message)} for message in messages],
        "gen_ai.output.messages": answers,
    }
    return {name: json.dumps(value) for name, value in content.items() if value}


def _role(message: Json) -> object:
    if "parts" in message or isinstance(message.get("content"), dict):  # Gemini's
        return "assistant" if message.get("role") == "model" else "user"
    return message.get("role") or ("tool" if "output" in message else "assistant")


def _parts(message: Json) -> list[Json]:
    """Converts a message of any API to the conventions' parts."""
    content = message.get("content")
    if isinstance(content, dict):  # one of Gemini's requests for an embedding
        return _parts(content)
    if "parts" in message:
        return [_part(block) for block in _objects(message["parts"])]
    if message.get("role") == "tool":
        return [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": content}]
    if message.get("type", "message") != "message":
        return [_part(message)]
    blocks = [{"text": content}] if isinstance(content, str) else _objects(content)
    return [_part(block) for block in (*blocks, *_objects(message.get("tool_calls")))]


def _part(block: Json) -> Json:
    match block:
        case {"text": text, "thought": True}:
            return {"type": "reasoning", "content": text}
        case {"functionCall": dict(call)} | {"function_call": dict(call)}:
            return {"type": "tool_call", "id": call.get("id"), "name": call.get("name"), "arguments": call.get("args")}
        case {"functionResponse": dict(result)} | {"function_response": dict(result)}:
            return {"type": "tool_call_response", "id": result.get("id"), "response": result.get("response")}
        case {"text": text}:
            return {"type": "text", "content": text}
        case {"thinking": text}:
            return {"type": "reasoning", "content": text}
        case {"tool_use_id": call}:
            return {"type": "tool_call_response", "id": call, "response": block.get("content")}
        case {"call_id": call, "output": output}:
            return {"type": "tool_call_response", "id": call, "response": output}
        case (
            {"id": call, "function": {"name": name, "arguments": arguments}}
            | {"call_id": call, "name": name, "arguments": arguments}
            | {"call_id": call, "name": name, "input": arguments}
            | {"id": call, "name": name, "input": arguments}
        ):
            return {"type": "tool_call", "id": call, "name": name, "arguments": arguments}
    # Images, files and encrypted reasoning are large, and are in the attempt's record.
    return {"type": str(block.get("type") or next(iter(block), None))}


def _objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
