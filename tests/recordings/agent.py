"""An agent that sends recorded requests, and then has the kit continue from each recorded reply."""

import hashlib
import json
import os
import urllib.error
import urllib.request
from pathlib import Path

from proctor_agent import Model, ModelError

ROOT = os.environ["OPENAI_BASE_URL"].removesuffix("/v1")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(path, body, headers):
    request = urllib.request.Request(ROOT + path, json.dumps(body).encode(), headers)
    try:
        answer = OPENER.open(request)
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read()


def select(job, step):
    """Tells the provider which recording to answer with. Being answered, it also ends any run of refusals."""
    body = {"model": "any", "messages": [{"role": "user", "content": f"SELECT-RECORDING {job['number']} {step}"}]}
    status, text = post(job["select"], body | {"max_tokens": 16}, {})
    assert status == 200, text


def shell(command: str) -> str:
    """Runs a command."""


def continue_with_kit(job):
    os.environ["PROCTOR_API"] = job["kit"]
    model, messages = Model(), [{"role": "user", "content": "Begin."}]
    select(job, "kit-first")
    reply = model.ask("", messages, [shell])
    results = [{"role": "tool", "tool_call_id": call.id, "content": "Done."} for call in reply.calls]
    select(job, "kit-second")
    model.ask("", [*messages, reply.message, *(results or [{"role": "user", "content": "Go on."}])], [shell])
    return {"calls": [call.name for call in reply.calls], "refusal": reply.refusal, "tokens": reply.tokens}


for line in Path(__file__).with_name("jobs.jsonl").open():
    job = json.loads(line)
    select(job, "recorded")
    status, reply = post(job["path"], job["body"], job["headers"])
    seen = {"number": job["number"], "status": status, "digest": hashlib.sha256(reply).hexdigest()}
    if status != 200:
        seen["error"] = reply[:1000].decode(errors="replace")
    if job["kit"]:
        try:
            seen["kit"] = continue_with_kit(job)
        except ModelError as error:
            seen["kit"] = {"error": str(error)[:300]}
    print("SEEN", json.dumps(seen), flush=True)
