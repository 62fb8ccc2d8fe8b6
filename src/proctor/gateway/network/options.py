"""What a run lets its agent reach: the network mode and the research tools."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import get_args

from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.http import HttpRequest
from proctor.core.text import counted, first_few, quoted
from proctor.gateway.network.addresses import Allowed
from proctor.gateway.network.blocklist import Blocklist
from proctor.records.access import Mode, Network, Tool

_DEFAULT_CUTOFF = date(2024, 12, 31)
"""The cut-off date that ResearchGym uses."""


@dataclass(frozen=True)
class Service:
    """The service behind a research tool. Its key is read from the environment at each use, and never stored."""

    name: str
    prefix: str
    default_url: str
    needs_key: bool

    @property
    def key(self) -> str:
        return os.environ.get(f"{self.prefix}_API_KEY", "").strip()

    @property
    def base_url(self) -> str:
        return (os.environ.get(f"{self.prefix}_BASE_URL", "").strip() or self.default_url).rstrip("/")

    def request(self, path: str, body: object = None) -> HttpRequest:
        """Builds a request with the host's key. It must not follow a redirect, since the key would follow too."""
        return HttpRequest(self.base_url + path, {"x-api-key": self.key} if self.key else {}, body)


SERVICES: dict[Tool, Service] = {
    "web_search": Service("Exa", "EXA", "https://api.exa.ai", needs_key=True),
    "papers": Service("Semantic Scholar", "SEMANTIC_SCHOLAR", "https://api.semanticscholar.org", needs_key=False),
}


def choose_network(mode: str, allow: Sequence[str], tools: Sequence[str], cutoff: str | date | None) -> Network:
    """Validates the network options, and normalises their spelling and order."""
    _check_choice("network mode", mode, get_args(Mode))
    for flag, values in (("allow", allow), ("tools", tools)):
        if isinstance(values, str):
            raise ProctorError(f"`{flag}` takes a list. Write [{values!r}].")
    for tool in tools:
        _check_choice("tool", tool, get_args(Tool))
    if mode == "allowlist" and not allow:
        raise ProctorError("--network allowlist has no host to allow. Add --allow HOST for each.")
    if mode == "none" and allow:
        raise ProctorError("--allow has no effect without a network. Add --network allowlist.")
    if cutoff is not None and not tools:
        raise ProctorError("--cutoff holds only for the research tools. Add --tool web_search or --tool papers.")
    return Network.model_validate(
        {
            "mode": mode,
            "allow": sorted({_entry(entry) for entry in allow}),
            "tools": sorted(set(tools)),
            "cutoff": _day(cutoff) if tools else None,
        }
    )


def check_keys(network: Network) -> None:
    """Raises ProctorError if the environment lacks a valid key or address for one of the tools."""
    for tool in network.tools:
        service = SERVICES[tool]
        if service.needs_key and not service.key:
            raise ProctorError(f"--tool {tool} needs a key for {service.name}. Set {service.prefix}_API_KEY.")
        if not (service.key.isascii() and service.key.isprintable()):
            raise ProctorError(f"{service.prefix}_API_KEY holds a character that no key has. Copy the key again.")
        if not re.fullmatch(r"https?://[^\s/]\S*", service.base_url):
            raise ProctorError(f"{service.prefix}_BASE_URL is not a URL such as {service.default_url}. Fix it.")


def exposure(network: Network, task_id: str, wheels: Sequence[str], blocked: Sequence[str]) -> list[str]:
    """Returns warnings of what the agent may reach despite the task's blocklist. Never show them to the agent."""
    blocklist = Blocklist(blocked)
    reachable = [entry for entry in network.allow if Allowed.parse(entry).host not in blocklist.whole_hosts]
    if network.mode == "none" or (network.mode == "allowlist" and not reachable):
        return []
    sentences = []
    if wheels:
        way = "The open network reaches package indexes"
        if network.mode == "allowlist":
            way = f"Any allowed host ({first_few(reachable)}) may be a package index or a mirror of one"
        sentences.append(
            f"The answers of '{task_id}' are public in {first_few(sorted(set(wheels)))}. {way}, and one file "
            "cannot be blocked inside HTTPS, so the agent may be able to download them."
        )
    if blocklist.hostless:
        sentences.append(
            f"'{task_id}' blocks {counted(blocklist.hostless, 'URL pattern')} without a host. "
            "Such a pattern holds for plain HTTP and the research tools, but not inside HTTPS."
        )
    if network.cutoff:
        sentences.append(f"The cut-off of {network.cutoff} holds for the research tools, but not for the network.")
    return sentences


def _check_choice(what: str, given: str, known: Sequence[str]) -> None:
    if given not in known:
        hint = did_you_mean(str(given), known)
        raise ProctorError(f"Unknown {what} {quoted(given)}.{hint} Choose from {', '.join(known)}.")


def _entry(entry: str) -> str:
    try:
        return str(Allowed.parse(entry.strip()))
    except ValueError:
        raise ProctorError(
            f"--allow {quoted(entry, 80)} is not a host. Give one name or address, with no scheme or path, "
            "such as example.org, *.example.org, example.org:8443 or 192.0.2.7."
        ) from None


def _day(cutoff: str | date | None) -> date:
    if cutoff is None:
        return _DEFAULT_CUTOFF
    if isinstance(cutoff, date):
        return cutoff.date() if isinstance(cutoff, datetime) else cutoff
    try:
        return date.fromisoformat(str(cutoff))
    except ValueError:
        raise ProctorError(f"--cutoff {quoted(cutoff)} is not a date. Write it as {_DEFAULT_CUTOFF}.") from None
