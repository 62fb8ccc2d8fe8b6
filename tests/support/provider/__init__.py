"""Scripted model providers on loopback, which refuse what the real services refuse. `RULES` names each source."""

from support.provider.exchange import KEY, READY, Reply, Request
from support.provider.replies.chat import chat
from support.provider.replies.gemini import gemini
from support.provider.replies.messages import messages
from support.provider.replies.plain import completions, embeddings
from support.provider.replies.responses import responses
from support.provider.replies.wire import event_bytes
from support.provider.rules import RULES, Violation, first_violation
from support.provider.server import Provider
from support.provider.services import FLAGSHIPS, SERVICES

__all__ = [
    "FLAGSHIPS",
    "KEY",
    "READY",
    "RULES",
    "SERVICES",
    "Provider",
    "Reply",
    "Request",
    "Violation",
    "chat",
    "completions",
    "embeddings",
    "event_bytes",
    "first_violation",
    "gemini",
    "messages",
    "responses",
]
