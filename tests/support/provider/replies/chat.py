"""Chat completions, with the fields that each service adds in pydantic-ai's recordings."""

from support.provider.replies.wire import calls_of, halves, thought
from support.provider.signatures import digest, seal

GOOGLE = ("gemini", "vertex")


def chat(request, reply):
    service = request.service
    head = {"id": f"chatcmpl-{request.tag}", "created": 1, "model": request.name}
    message, finish = _message(request, reply), _finish(request, reply)
    ending = {"finish_reason": finish}
    if service == "openrouter":
        ending["native_finish_reason"] = "refusal" if reply.refuses else finish
    whole = {**head, "object": "chat.completion", "choices": [{"index": 0, "message": message, **ending}]}
    head = {**head, "object": "chat.completion.chunk"}
    deltas = _deltas(service, message)
    events = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append({**head, "choices": [{"index": 0, "delta": {}, **ending}]})
    if reply.usage:
        whole["usage"] = usage = _usage(service, reply)
        if service in ("mistral", "deepseek", "together"):
            events[-1]["usage"] = usage
        elif service == "openrouter" or (request.body.get("stream_options") or {}).get("include_usage"):
            events.append({**head, "choices": [], "usage": usage})
        elif service == "groq":
            events[-1]["x_groq"] = {"id": f"req_{request.tag}", "usage": usage}
    return whole, [*events, "[DONE]"]


def _finish(request, reply):
    if reply.refuses:
        return "stop" if request.service in (None, "openai") else "content_filter"
    if reply.truncated:
        return "length"
    if request.service in GOOGLE and reply.malformed:
        return "function_call_filter: MALFORMED_FUNCTION_CALL"
    return "tool_calls" if reply.calls else "stop"


def _message(request, reply):
    service = request.service
    if reply.refuses:
        said = {"refusal": reply.text or "I can't help with that."} if service in (None, "openai") else {}
        return {"role": "assistant", "content": None, **said}
    calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for id, name, arguments in calls_of(request, reply)
        if not (service in GOOGLE and reply.malformed)
    ]
    if service in ("openrouter", "deepseek", "ollama", "mistral"):
        calls = [{**call, "index": index} for index, call in enumerate(calls)]
    if service == "mistral":
        calls = [{name: value for name, value in call.items() if name != "type"} for call in calls]
    if service in GOOGLE and calls and request.model.gemini >= (3, 0):
        calls[0]["extra_content"] = {"google": {"thought_signature": seal("gemini", calls[0]["id"])}}
    empty = "" if service in ("deepseek", "ollama", "mistral") else None
    message = {"role": "assistant", "content": reply.text or empty, **_reasoning(request, reply)}
    if service in ("openai", "azure"):
        message |= {"refusal": None, "annotations": []}
    if service in (*GOOGLE, "groq") and not reply.text:
        del message["content"]
    if calls:
        return message | {"tool_calls": calls}
    return message | {"mistral": {"tool_calls": None}, "vllm": {"tool_calls": []}}.get(service, {})


def _reasoning(request, reply):
    service, text = request.service, thought(request, reply)
    if request.effort == "none" or (request.body.get("thinking") or {}).get("type") == "disabled":
        return {}
    if service == "deepseek":
        return {"reasoning_content": "" if reply.thinking is None and request.number % 2 else text}
    if service in ("groq", "together", "vllm", "ollama"):
        return {"reasoning": text}
    if service == "mistral":
        chunk = {"type": "thinking", "thinking": [{"type": "text", "text": text}]}
        return {"content": [chunk, *[{"type": "text", "text": reply.text}] * bool(reply.text)]}
    if service != "openrouter":
        return {}
    if request.model.claude > (0, 0):
        detail = {"type": "reasoning.text", "text": text, "signature": seal(digest(text), request.tag)}
        detail["format"] = "anthropic-claude-v1"
    else:
        form = "google-gemini-v1" if request.model.gemini > (0, 0) else "openai-responses-v1"
        detail = {"type": "reasoning.encrypted", "data": seal(request.tag), "id": f"rs_{request.tag}", "format": form}
    return {"refusal": None, "reasoning": detail.get("text"), "reasoning_details": [{**detail, "index": 0}]}


def _deltas(service, message):
    yield {"role": "assistant"}
    for name in ("reasoning_content", "reasoning", "refusal"):
        if message.get(name) is not None:
            yield from ({name: half} for half in halves(message[name]) or [""])
    for detail in message.get("reasoning_details", []):
        if "text" in detail:
            head = {name: detail[name] for name in ("type", "format", "index")}
            yield from ({"reasoning_details": [{**head, "text": half}]} for half in halves(detail["text"]))
            yield {"reasoning_details": [{**head, "signature": detail["signature"]}]}
        else:
            yield {"reasoning_details": [detail]}
    content = message.get("content") or ""
    if isinstance(content, list):
        chunk, *rest = content
        for half in halves(chunk["thinking"][0]["text"]):
            yield {"content": [{**chunk, "thinking": [{"type": "text", "text": half}]}]}
        content = "".join(part["text"] for part in rest)
    yield from ({"content": half} for half in halves(content))
    for index, call in enumerate(message.get("tool_calls") or []):
        if service in (*GOOGLE, "mistral", "groq", "ollama"):
            yield {"tool_calls": [{"index": index, **call}]}
            continue
        yield {"tool_calls": [{"index": index, **call, "function": {**call["function"], "arguments": ""}}]}
        for half in halves(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": half}}]}


def _usage(service, reply):
    usage = {
        "prompt_tokens": reply.input,
        "completion_tokens": reply.output,
        "total_tokens": reply.input + reply.output,
        "prompt_tokens_details": {"cached_tokens": reply.cached},
    }
    if service == "gemini":  # thinking is only in the total
        usage["completion_tokens"] -= reply.output // 2
    if service == "deepseek":
        usage |= {"prompt_cache_hit_tokens": reply.cached, "prompt_cache_miss_tokens": reply.input - reply.cached}
    if service == "openrouter":
        usage["prompt_tokens_details"]["cache_write_tokens"] = reply.cache_written
        usage |= {"cost": reply.cost, "is_byok": False} if reply.cost is not None else {}
    return usage
