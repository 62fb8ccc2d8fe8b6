"""What the real services refuse. Importing a module of rules adds them to `RULES`, in the order of checking."""

from support.provider.rules import chat, gemini, messages, openai, responses  # noqa: F401
from support.provider.rules.table import RULES, Violation, first_violation

__all__ = ["RULES", "Violation", "first_violation"]
