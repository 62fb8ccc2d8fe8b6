"""Anthropic's messages, after the types and the event sequence of its SDK."""

import json

from support.provider.replies.wire import calls_of, halves, thought
from support.provider.signatures import digest, prefix_digest, seal


def messages(request, reply):
    head = {"id": f"msg_{request.tag}", "type": "message", "role": "assistant", "model": request.name}
    usage = {
        "input_tokens": reply.input - reply.cached - reply.cache_written,
        "cache_read_input_tokens": reply.cached,
        "cache_creation_input_tokens": reply.cache_written,
    }
    reason = "max_tokens" if reply.truncated else "tool_use" if reply.calls else "end_turn"
    stop = {"stop_reason": reason, "stop_sequence": None}
    if reply.refuses:
        details = {"type": "refusal", "category": "frontier_llm", "explanation": reply.text or None}
        stop |= {"stop_reason": "refusal", "stop_details": details}

    def metered(**counts):
        return {"usage": counts} if reply.usage else {}

    content = [] if reply.refuses else _content(request, reply)
    start = {**head, "content": [], "stop_reason": None, **metered(**usage, output_tokens=1)}
    events = [{"type": "message_start", "message": start}]
    for index, block in enumerate(content):
        empty, deltas = _deltas(block)
        events.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [
        {"type": "message_delta", "delta": stop, **metered(output_tokens=reply.output)},
        {"type": "message_stop"},
    ]
    return {**head, "content": content, **stop, **metered(**usage, output_tokens=reply.output)}, events


def _content(request, reply):
    content = [{"type": "text", "text": reply.text}] * bool(reply.text)
    for (id, name, _), (_, arguments) in zip(calls_of(request, reply), reply.calls, strict=True):
        content.append({"type": "tool_use", "id": id, "name": name, "input": {} if reply.malformed else arguments})
        if request.service == "anthropic":
            content[-1]["caller"] = {"type": "direct"}
    if not (request.service and request.model.claude_thinks(request.body.get("thinking"))):
        return content
    # A thinking block comes before each of the others. As on the newest models, the later ones show no text.
    signed, prefix = [], prefix_digest(request.history)
    for block in content:
        text = "" if signed else thought(request, reply)
        signature = seal(digest(text), prefix, len(signed), len(content), request.tag)
        signed += [{"type": "thinking", "thinking": text, "signature": signature}, block]
    return signed


def _deltas(block):
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(block["text"])]
    if block["type"] == "tool_use":
        text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": half} for half in halves(text)]
    deltas = [{"type": "thinking_delta", "thinking": half} for half in halves(block["thinking"])]
    return {"thinking": "", "signature": ""}, [*deltas, {"type": "signature_delta", "signature": block["signature"]}]
