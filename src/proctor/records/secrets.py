"""An agent's secrets: the plan names them, and only the driver's memory and the sandbox hold their values."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from proctor.core.credentials import find_credentials, is_credential_variable
from proctor.core.errors import ProctorError
from proctor.core.masking import SHORTEST_SECRET, Masker
from proctor.core.text import first_few
from proctor.records.plan import Plan, PlannedAgent

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_REFERENCE = re.compile(rf"\{{\{{secret:({_NAME})\}}\}}")
_OF_THE_GATEWAY = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")

PLACEHOLDER = "proctor-secret-not-available"


@dataclass(frozen=True)
class AgentSettings:
    """The agent's commands and variables, with a reference such as `{{secret:NAME}}` in place of each secret."""

    command: str
    resume: str | None
    env: dict[str, str]
    secrets: list[str]
    found: dict[str, str] = field(repr=False)
    """The values of those secrets that occurred in a command or a variable, and were not named with --secret."""

    @property
    def warnings(self) -> list[str]:
        if not self.found:
            return []
        return [
            f"What looks like a credential is passed to the agent as a secret, and not stored: "
            f"{first_few(sorted(self.found))}. To resume, set each variable and name it with --secret."
        ]


def named_secrets(names: Iterable[str], keys: Collection[str]) -> dict[str, str]:
    """Returns the host's value of each variable that --secret names, which is empty if it is not set.

    `keys` are the variables that hold the keys and credentials of the run's models. They are refused.
    """
    withheld = [*keys, *_OF_THE_GATEWAY] if keys else []
    return {name: os.environ.get(_checked_name(name, withheld), "") for name in names}


def stored_agent(agent: PlannedAgent) -> PlannedAgent:
    """A plan's agent, without the credentials that format 1 stored in its variables and commands."""
    settings = _stored_settings(agent.command, agent.resume, tuple(agent.env.items()), tuple(agent.secrets))
    return agent.model_copy(update={name: getattr(settings, name) for name in ("command", "resume", "env", "secrets")})


@lru_cache(maxsize=1024)  # several conditions ask for it, and the search for credentials is slow
def _stored_settings(
    command: str, resume: str | None, env: tuple[tuple[str, str], ...], names: tuple[str, ...]
) -> AgentSettings:
    return separate_secrets(command, resume, dict(env), dict.fromkeys(names, ""))


def masker_for(plans: Iterable[Plan]) -> Masker:
    """Masks what is published of stored runs."""
    return Masker(value for plan in plans for value in _stored_values(plan.agent).values())


def secrets_for_resume(plan: Plan, named: Collection[str]) -> dict[str, str]:
    """The values for resuming a run. No variable of the host reaches an agent unless a user has named it."""
    if unnamed := [name for name in plan.unnamed_secrets if name not in named]:
        raise ProctorError(
            f"The run did not store {first_few(unnamed)}, which looked like a credential. Export it with the value "
            f"that it had, and add --secret {unnamed[0]}."
        )
    if others := [name for name in named if name not in plan.agent.secrets]:
        raise ProctorError(f"The run has no secret {_checked_name(others[0], ())}. Leave it out of --secret.")
    return _stored_values(plan.agent) | read_secrets(plan.agent.secrets, {})


def _stored_values(agent: PlannedAgent) -> dict[str, str]:
    """The credentials that a plan of format 1 shows."""
    return separate_secrets(agent.command, agent.resume, agent.env, {}).found


def separate_secrets(
    command: str, resume: str | None, env: Mapping[str, str], named: Mapping[str, str], declared: Collection[str] = ()
) -> AgentSettings:
    """Takes the secrets out of an agent's settings: those `named`, those `declared`, and whatever looks like one."""
    declared = [name for name in declared if len(env.get(name, "")) >= SHORTEST_SECRET]
    env = {name: value for name, value in env.items() if name not in named}
    found = {name: value for name, value in env.items() if name in declared or is_credential_variable(name, value)}

    def without_secrets(text: str) -> str:
        for name, value in {**named, **found}.items():
            if len(value) >= SHORTEST_SECRET:
                text = text.replace(value, _reference(name))
        data = text.encode(errors="surrogatepass")
        for value in dict.fromkeys(data[start:end].decode() for start, end in find_credentials(data)):
            if value in text:  # it may overlap one that is gone
                found[name := f"PROCTOR_SECRET_{len(found) + 1}"] = value
                text = text.replace(value, _reference(name))
        return text

    plain = {name: without_secrets(value) for name, value in env.items() if name not in found}
    command, resume = without_secrets(command), resume and without_secrets(resume)
    return AgentSettings(command, resume, plain, sorted({*named, *found}), found)


def _reference(name: str) -> str:
    return "{{secret:" + name + "}}"


def read_secrets(names: Iterable[str], known: Mapping[str, str]) -> dict[str, str]:
    """The value of each secret: the one in `known`, or else the host's variable. Raises if one is not set."""
    values = {name: known.get(name, os.environ.get(name, "")) for name in names}
    if missing := [name for name, value in values.items() if not value.strip() and name not in known]:
        raise ProctorError(f"The agent's secret {first_few(missing)} is not set. Export that variable, and try again.")
    return values


def require_maskable(names: Iterable[str]) -> None:
    for name, value in read_secrets(names, {}).items():
        if len(value.strip()) < SHORTEST_SECRET:
            raise ProctorError(
                f"{name} has fewer than {SHORTEST_SECRET} characters, so masking it would also mask ordinary text. "
                f"If it is no secret, pass it with --env {name}=VALUE."
            )


def with_secrets(text: str, values: Mapping[str, str]) -> str:
    """Puts the secrets back in place of their references."""
    return _REFERENCE.sub(lambda match: values.get(match[1], match[0]), text)


def _checked_name(name: str, withheld: Collection[str]) -> str:
    if not re.fullmatch(_NAME, name) or any(find_credentials(name.encode())):  # it may be the value: never show it
        raise ProctorError("--secret takes the name of a variable, not its value. Export it, and write --secret NAME.")
    if name == "PROCTOR_INSTANCE":
        raise ProctorError("PROCTOR_INSTANCE would give the agent the answers. Leave it out of --secret.")
    if name in withheld or (withheld and re.fullmatch(r"PROCTOR_MODEL_\w+_API_KEY", name)):
        raise ProctorError(f"The gateway holds {name}, and the agent needs no key. Leave it out of --secret.")
    return name
