"""Embeddings and plain completions, after the types of OpenAI's SDK."""

import base64
import struct

from support.provider.replies.wire import halves
from support.provider.signatures import digest


def vector(value):
    return [byte / 256 for byte in bytes.fromhex(digest(value))]


def embeddings(request, reply):
    given = request.body["input"]
    vectors = [vector(one) for one in ([given] if isinstance(given, str) or isinstance(given[0], int) else given)]
    if request.body.get("encoding_format") == "base64":
        vectors = [base64.b64encode(struct.pack(f"<{len(one)}f", *one)).decode() for one in vectors]
    data = [{"object": "embedding", "index": index, "embedding": one} for index, one in enumerate(vectors)]
    metered = {"usage": {"prompt_tokens": reply.input, "total_tokens": reply.input}} if reply.usage else {}
    return {"object": "list", "data": data, "model": request.name, **metered}, []


def completions(request, reply):
    head = {"id": f"cmpl-{request.tag}", "object": "text_completion", "created": 1, "model": request.name}

    def said(text, finish):
        return {**head, "choices": [{"index": 0, "text": text, "logprobs": None, "finish_reason": finish}]}

    finish = "content_filter" if reply.refuses else "length" if reply.truncated else "stop"
    whole, events = said(reply.text, finish), [*(said(half, None) for half in halves(reply.text)), said("", finish)]
    if reply.usage:
        counts = {"prompt_tokens": reply.input, "completion_tokens": reply.output}
        whole["usage"] = {**counts, "total_tokens": reply.input + reply.output}
        if (request.body.get("stream_options") or {}).get("include_usage"):
            events.append({**head, "choices": [], "usage": whole["usage"]})
    return whole, [*events, "[DONE]"]
