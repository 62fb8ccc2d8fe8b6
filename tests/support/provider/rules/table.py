"""The form of a rule, and the check of a request against all of them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from support.provider.errors import Error
from support.provider.exchange import Request

OPENAI = ("openai", "azure")
CLAUDE = ("anthropic", "azure", "bedrock", "vertex")
GOOGLE = ("gemini", "vertex")
RULES = []


@dataclass(frozen=True)
class Rule:
    name: str
    text: str
    source: str
    apis: tuple
    services: tuple
    """None among them is the mock with no service."""
    signed: bool
    """Whether it checks a value that only a mock can have issued, so that a real request cannot pass."""
    check: Callable
    """Yields the errors in a request: each an Error, or the message of a 400."""


@dataclass
class Violation:
    rule: Rule = field(repr=False)
    error: Error
    request: Request = field(repr=False)


def rule(apis, services, source, *, signed=False):
    """Registers a check. Its docstring says the rule for the manual."""

    def register(check):
        RULES.append(Rule(check.__name__, check.__doc__, source, tuple(apis.split()), services, signed, check))
        return check

    return register


def first_violation(request, *, signed=True):
    if request.action == "count-tokens":  # Bedrock's, which wraps the request
        return None
    for one in RULES:
        if request.protocol in one.apis and request.service in one.services and (signed or not one.signed):
            try:
                error = next(one.check(request), None)
            except (KeyError, TypeError, AttributeError, IndexError) as fault:
                error = f"The request does not have the form that this API takes: {fault!r}"
            if error:
                return Violation(one, error if isinstance(error, Error) else Error(error), request)
    return None
