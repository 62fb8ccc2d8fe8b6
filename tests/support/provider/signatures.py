"""The opaque values that providers issue. Each proves itself, so that it holds on another mock after a resume."""

import base64
import hashlib
import json

from support.provider.exchange import blocks

THINKING = ("thinking", "redacted_thinking")


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def seal(*facts):
    return base64.b64encode(json.dumps([digest(facts), *facts]).encode()).decode()


def unseal(text):
    """The facts in a sealed value. None if no mock issued it. Google's SDK sends base64 in its URL-safe form."""
    try:
        proof, *facts = json.loads(base64.urlsafe_b64decode(text + "=="))
    except (ValueError, TypeError):
        return None
    return facts if proof == digest(facts) else None


def prefix_digest(messages):
    """Identifies the messages before a Claude turn. Thinking and cache marks may come and go."""
    said = [(message["role"], block) for message in messages for block in blocks(message.get("content"))]
    return digest([(role, _essence(block)) for role, block in said if block.get("type") not in THINKING])


def _essence(block):
    inner = block.get("content") if block.get("type") == "tool_result" else None
    return block.get("text"), block.get("id"), block.get("input"), [_essence(part) for part in blocks(inner)]
