"""OpenAI's responses, after the types and the event sequence of its SDK."""

from support.provider.replies.wire import calls_of, halves, thought
from support.provider.signatures import seal

CALLS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}


def responses(request, reply):
    items = _items(request, reply)
    head = {"id": f"resp_{request.tag}", "object": "response", "created_at": 1, "model": request.name}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    whole = {**head, "status": "completed", "output": items}
    if reply.truncated:
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if reply.usage:
        whole["usage"] = {
            "input_tokens": reply.input,
            "input_tokens_details": {"cached_tokens": reply.cached},
            "output_tokens": reply.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input + reply.output,
        }
        if request.service:
            whole["usage"]["input_tokens_details"]["cache_write_tokens"] = reply.cache_written
        if request.service == "openrouter" and reply.cost is not None:
            whole["usage"]["cost"] = reply.cost
    events = [{"type": "response.created", "response": {**head, "status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        events += _events(item, {"output_index": index, "item_id": item["id"]})
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def _items(request, reply):
    items = []
    if reply.text or reply.refuses:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        if reply.refuses:
            part = {"type": "refusal", "refusal": reply.text or "I can't help with that."}
        items.append({"type": "message", "id": f"msg_{request.tag}", "role": "assistant", "content": [part]})
        if request.model.gpt >= (5, 4):
            items[0]["phase"] = "commentary" if reply.calls else "final_answer"
    for id, name, arguments in calls_of(request, reply):
        if request.definitions.get(name, {}).get("type") == "custom":
            items.append(
                {"type": "custom_tool_call", "id": f"ctc_{id}", "call_id": id, "name": name, "input": arguments}
            )
        else:
            items.append(
                {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": arguments}
            )
    items = [{**item, "status": "completed"} for item in items]
    if reply.truncated and items:
        items[-1]["status"] = "incomplete"
    return _reasoning(request, reply) + items if items or reply.truncated else []


def _reasoning(request, reply):
    body, text = request.body, thought(request, reply)
    item = {"id": f"rs_{request.tag}", "type": "reasoning", "summary": []}
    if request.service in ("deepseek", "groq", "vllm", "ollama") and request.effort != "none":
        return [{**item, "content": [{"type": "reasoning_text", "text": text}]}]
    if not request.model.gpt_reasons(request.effort):
        return []
    if (body.get("reasoning") or {}).get("summary"):
        item["summary"] = [{"type": "summary_text", "text": text}]
    if "reasoning.encrypted_content" in (body.get("include") or []) or body.get("store") is False:
        item["encrypted_content"] = seal(item["id"])
    return [item]


def _events(item, at):
    if item["type"] == "reasoning":
        yield {
            "type": "response.output_item.added",
            **at,
            "item": {"id": item["id"], "type": "reasoning", "summary": []},
        }
        for part in item["summary"]:
            inner = {**at, "summary_index": 0}
            yield {"type": "response.reasoning_summary_part.added", **inner, "part": {**part, "text": ""}}
            yield {"type": "response.reasoning_summary_text.delta", **inner, "delta": part["text"]}
    elif item["type"] == "message":
        yield {"type": "response.output_item.added", **at, "item": {**item, "content": [], "status": "in_progress"}}
        (part,), at = item["content"], {**at, "content_index": 0}
        name = "text" if part["type"] == "output_text" else "refusal"
        yield {"type": "response.content_part.added", **at, "part": {**part, name: ""}}
        yield from ({"type": f"response.{part['type']}.delta", **at, "delta": half} for half in halves(part[name]))
    else:
        name, kind = CALLS[item["type"]]
        yield {"type": "response.output_item.added", **at, "item": {**item, name: "", "status": "in_progress"}}
        yield from ({"type": f"{kind}.delta", **at, "delta": half} for half in halves(item[name]))
        yield {"type": f"{kind}.done", **at, name: item[name]}
    yield {"type": "response.output_item.done", **at, "item": item}
