"""A task's blocked URLs. Where spellings differ, matching errs on the side of blocking."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self
from urllib.parse import unquote

from proctor.gateway.network.addresses import as_address, normal_host

_PARTS = re.compile(r"(?:[a-z*][a-z0-9+.*-]*://|//)?([^/?#]*)([^?#]*)\??([^#]*)", re.IGNORECASE)
_DOMAIN_END = re.compile(r"\.[a-z]{2,}(?=\*|\Z)")
_WORD = re.compile(r"""[^\s<>()\[\]{}"'`,;|]+""")
_MAX_DECODINGS = 4


@dataclass(frozen=True)
class _Url:
    """A URL without its scheme, user, port, `www.` or fragment."""

    host: str
    path: str
    query: str

    @classmethod
    def readings(cls, url: str) -> list[Self]:
        """Returns each way in which a server may read a URL, the usual one first. They differ on `..` with escapes."""
        parts = _PARTS.match(url.strip())
        assert parts, "every part is optional"
        authority, path, query = parts.groups()
        paths = (_flattened(_decoded(path)), _flattened(_decoded(_flattened(path))), _decoded(path))
        return [cls(_host_of(authority), reading or "/", _decoded(query)) for reading in dict.fromkeys(paths)]

    def __str__(self) -> str:
        return self.host + self.path + (f"?{self.query}" if self.query else "")


def _decoded(text: str) -> str:
    for _ in range(_MAX_DECODINGS):
        text = unquote(text)
    return text.casefold().replace("\\", "/")


def _flattened(path: str) -> str:
    flat = posixpath.normpath("/" + path.lstrip("/"))
    return flat + "/" if path.endswith(("/", "/.", "/..")) and flat != "/" else flat


def _host_of(authority: str) -> str:
    host = re.sub(r":([0-9]*|\*)\Z", "", authority.rpartition("@")[2])
    try:
        host = normal_host(host)
    except ValueError:
        host = _decoded(host).rstrip(".")
    return host.removeprefix("www.")


def _with_parents(host: str) -> Iterator[str]:
    """Yields the host and each of its parent domains."""
    yield host
    if as_address(host) is None:
        while host := host.partition(".")[2]:
            yield host


class _Prefix:
    def __init__(self, url: _Url) -> None:
        self.url = url

    def blocks(self, url: _Url) -> bool:
        given = url.query.split("&")
        return (
            self.closes(url.host)
            and (url.path + "/").startswith(self.url.path)
            and all(any(one.startswith(wanted) for one in given) for wanted in self.url.query.split("&"))
        )

    def closes(self, host: str) -> bool:
        return self.url.host in _with_parents(host)


class _Pattern:
    def __init__(self, url: _Url) -> None:
        self.glob = str(url).removesuffix("/")
        # In `*mirror.org*1234*` the second star stands for a path.
        domains = [url.host[: end.end()] for end in _DOMAIN_END.finditer(url.host)]
        self.names_host = bool(domains) or "*" not in url.host
        self._hosts = [host for host in (url.host, *domains) if host.strip("*")]

    def blocks(self, url: _Url) -> bool:
        rest = str(url).removeprefix(url.host)
        texts = [host + rest for host in _spellings(url.host)]
        return any(fnmatchcase(text, glob) for text in texts for glob in (self.glob, f"{self.glob}[/?&]*"))

    def closes(self, host: str) -> bool:
        return any(fnmatchcase(text, glob) for text in _spellings(host) for glob in self._hosts)


def _spellings(host: str) -> tuple[str, ...]:
    # A host's `www.` was taken off, and `*.example.org` must still match it.
    return (f"www.{host}", *_with_parents(host))


class Blocklist:
    """Matches URLs against entries: glob patterns if they have a `*`, and else prefixes. Subdomains match too."""

    def __init__(self, entries: Sequence[str]) -> None:
        urls = [_Url.readings(entry)[0] for entry in entries if entry.strip()]
        self._prefixes = [_Prefix(url) for url in urls if "*" not in str(url)]
        self._patterns = [_Pattern(url) for url in urls if "*" in str(url)]
        self._rules: list[_Prefix | _Pattern] = [*self._prefixes, *self._patterns]

    def blocks(self, url: str) -> bool:
        return any(rule.blocks(reading) for reading in _Url.readings(url) for rule in self._rules)

    def closes(self, authority: str) -> bool:
        """Whether a tunnel to this host could carry a blocked URL that names the host."""
        return self.blocks(authority) or any(rule.closes(_host_of(authority)) for rule in self._rules)

    def linked_in(self, text: str) -> bool:
        """Whether prose holds a blocked URL, or a dotted id that a pattern matches."""
        words = {word.rstrip(".:!?") for word in _WORD.findall(text)}
        return any(self.blocks(word) for word in words if "." in word)

    def named_by(self, title: str) -> bool:
        """Whether a title or a query holds a blocked URL, or matches a pattern as a whole."""
        return self.linked_in(title) or any(fnmatchcase(title.casefold(), rule.glob) for rule in self._patterns)

    @property
    def whole_hosts(self) -> list[str]:
        """The hosts on which every URL is blocked."""
        return sorted({rule.url.host for rule in self._prefixes if str(rule.url) == f"{rule.url.host}/"})

    @property
    def hostless(self) -> int:
        """How many patterns name no host, and so cannot be enforced inside a tunnel."""
        return sum(not rule.names_host for rule in self._patterns)
