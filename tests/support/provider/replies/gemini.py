"""Gemini's own API, after google-genai's types and pydantic-ai's recordings."""

from support.provider.exchange import either
from support.provider.replies.plain import vector
from support.provider.replies.wire import calls_of, halves, thought
from support.provider.signatures import seal


def gemini(request, reply):
    if "embed" in request.action.lower():
        return _embeddings(request, reply), []
    parts = [] if reply.refuses or reply.malformed else _parts(request, reply)
    endings = {"PROHIBITED_CONTENT": reply.refuses, "MALFORMED_FUNCTION_CALL": reply.malformed}
    finish = next((name for name, holds in (endings | {"MAX_TOKENS": reply.truncated}).items() if holds), "STOP")
    thoughts = reply.output // 2
    usage = {
        "promptTokenCount": reply.input,
        "candidatesTokenCount": reply.output - thoughts,
        "totalTokenCount": reply.input + reply.output,
        "thoughtsTokenCount": thoughts,
        **({"cachedContentTokenCount": reply.cached} if reply.cached else {}),
    }

    def response(parts, usage, **ending):
        content = {"content": {"parts": parts, "role": "model"}} if parts else {}
        metered = {"usageMetadata": usage} if reply.usage else {}
        candidates = [{**content, **ending, "index": 0}]
        return {"candidates": candidates, **metered, "modelVersion": request.name, "responseId": f"r{request.tag}"}

    pieces = [piece for part in parts for piece in _pieces(part)]
    so_far = {"promptTokenCount": reply.input, "totalTokenCount": reply.input}
    events = [*(response([piece], so_far) for piece in pieces[:-1]), response(pieces[-1:], usage, finishReason=finish)]
    return response(parts, usage, finishReason=finish), events


def _parts(request, reply):
    parts = [{"text": reply.text}] * bool(reply.text)
    calls = [
        {"functionCall": {"name": name, "args": arguments, "id": id}}
        for (id, name, _), (_, arguments) in zip(calls_of(request, reply), reply.calls, strict=True)
    ]
    if request.model.gemini >= (3, 0) and (calls or parts):
        (calls or parts)[0]["thoughtSignature"] = seal("gemini", request.tag)
    config = either(either(request.body, "generationConfig") or {}, "thinkingConfig") or {}
    shown = [{"text": thought(request, reply), "thought": True}] * bool(either(config, "includeThoughts"))
    return shown + parts + calls


def _pieces(part):
    if "text" not in part or part.get("thought"):
        return [part]
    rest = {name: value for name, value in part.items() if name != "text"}
    return [{"text": half} for half in halves(part["text"])] + [{"text": "", **rest}] * bool(rest)


def _embeddings(request, reply):
    metered = {"usageMetadata": {"promptTokenCount": reply.input}} if reply.usage else {}
    if request.action == "embedContent":
        return {"embedding": {"values": vector(request.body["content"])}, **metered}
    return {"embeddings": [{"values": vector(one["content"])} for one in request.body["requests"]], **metered}
