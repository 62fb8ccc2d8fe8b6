"""What the writers share: ids, pieces of text, and the framing of events."""

import base64
import json
import struct
import zlib

from support.provider.signatures import digest


def halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def thought(request, reply):
    return f"Step {request.tag}: weigh it — then act.\n" if reply.thinking is None else reply.thinking


def calls_of(request, reply):
    """Yields each call's id, name and arguments as text."""
    for index, (name, arguments) in enumerate(reply.calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        yield _call_id(request, index), name, text[:-1] if reply.malformed else text


def _call_id(request, index):
    if request.service is None:
        return f"call_{request.tag}_{index}"
    unique = digest([request.tag, index, len(request.history)])
    if request.service == "mistral":
        return unique[:9]
    if "kimi" in request.model.name:
        return f"functions.call{unique}:{index}"
    return f"{'toolu' if request.model.claude > (0, 0) else 'call'}_{unique}"


def event_bytes(event):
    if event == "[DONE]":
        return b"data: [DONE]\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def aws_frame(event):
    """One message of Amazon's binary event stream."""
    if event.get("type") == "error":
        headers = {":exception-type": "modelStreamErrorException", ":message-type": "exception"}
        payload = {"message": event["error"]["message"]}
    else:
        headers = {":event-type": "chunk", ":message-type": "event"}
        payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode(), "p": "abcdefgh"}
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in (headers | {":content-type": "application/json"}).items()
    )
    body = json.dumps(payload).encode()
    frame = struct.pack(">II", len(head) + len(body) + 16, len(head))
    frame += struct.pack(">I", zlib.crc32(frame)) + head + body
    return frame + struct.pack(">I", zlib.crc32(frame))


def framed(request, events):
    """A stream's content type and its pieces."""
    if request.action == "invoke-with-response-stream":
        return "application/vnd.amazon.eventstream", [aws_frame(event) for event in events]
    if request.protocol == "gemini" and "alt=sse" not in request.query:
        return "application/json", [half.encode() for half in halves(json.dumps(events))]
    if request.protocol == "gemini":
        return "text/event-stream", [f"data: {json.dumps(event)}\r\n\r\n".encode() for event in events]
    comments = [b": OPENROUTER PROCESSING\n\n"] * (request.service == "openrouter")
    return "text/event-stream", comments + [event_bytes(event) for event in events]


def failed(protocol, whole, events):
    """OpenRouter's `finish_reason: "error"`, OpenAI's failed response, and an error in place of a message."""
    if protocol in ("chat", "completions"):
        return json.loads(json.dumps([whole, events]).replace('"finish_reason": "stop"', '"finish_reason": "error"'))
    if protocol == "responses":
        whole = {**whole, "status": "failed", "error": {"code": "server_error", "message": "The model failed."}}
        return whole, [*events[:-1], {**events[-1], "type": "response.failed", "response": whole}]
    if protocol == "gemini":
        error = {"error": {"code": 503, "message": "The model is overloaded.", "status": "UNAVAILABLE"}}
        return error, [*events[:-1], error]
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    return error, [*events[:-2], error]
