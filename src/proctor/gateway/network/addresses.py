"""Normalising hosts and addresses, matching them against --allow, and telling which are public."""

import re
import socket
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Self
from urllib.parse import unquote

Address = IPv4Address | IPv6Address

_NAME = re.compile(r"(?=.{1,253}\Z)([a-z0-9_-]{1,63}\.)*(?![0-9]+\Z)[a-z0-9_-]{1,63}")
_AUTHORITY = re.compile(r"(\[[^\]]*:[^\]]*\]|[^:\[\]]+)(?::([0-9]{1,5}))?")
_LOOPBACK = ("127.0.0.1", "::1")

_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_ISATAP_MARKS = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")
# Some or all releases of Python call these global.
_NOT_PUBLIC = (
    ip_network("168.63.129.16/32"),  # Azure's services for a machine's own use
    ip_network("192.0.0.0/24"),
    ip_network("192.88.99.0/24"),
    ip_network("2001::/23"),  # Teredo, and 6to4 below, wrap any IPv4 address
    ip_network("2002::/16"),
    ip_network("3fff::/20"),
)


def as_address(host: str) -> Address | None:
    """The address that a host spells, in any form that a resolver takes (`0x7f.1`, `::ffff:7f00:1`)."""
    with suppress(ValueError):
        address = ip_address(host)
        return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
    if re.fullmatch(r"[0-9a-fx.]+", host):
        with suppress(OSError):
            return IPv4Address(socket.inet_aton(host))
    return None


def normal_host(host: str) -> str:
    """Returns a host in lower-case ASCII, without escapes, brackets or a final dot. Raises ValueError if invalid."""
    host = unquote(host).removeprefix("[").removesuffix("]").encode("idna").decode().lower().removesuffix(".")
    if "%" not in host and (address := as_address(host)) is not None:
        return str(address)
    if not _NAME.fullmatch(host):
        raise ValueError("not a host")
    return host


def split_authority(authority: str) -> tuple[str, int | None]:
    """Splits `host[:port]` into the normalised host and the port. Raises ValueError if it is invalid."""
    if not (match := _AUTHORITY.fullmatch(authority)):
        raise ValueError("not a host with an optional port")
    port = int(match[2]) if match[2] else None
    if port is not None and not 0 < port < 2**16:
        raise ValueError("not a port")
    return normal_host(match[1]), port


def join_authority(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


@dataclass(frozen=True)
class Allowed:
    """One entry of --allow."""

    host: str
    port: int | None
    """The allowed port; None allows every port."""
    below: bool
    """Whether the entry means the subdomains of `host`, and not `host` itself."""

    @classmethod
    def parse(cls, entry: str) -> Self:
        """Parses an entry. Raises ValueError if it is invalid."""
        below, rest = entry.startswith("*."), entry.removeprefix("*.")
        host, port = split_authority(f"[{rest}]" if rest.count(":") > 1 and "[" not in rest else rest)
        if below and as_address(host) is not None:
            raise ValueError("an address has no names under it")
        return cls(host, port, below)

    def __str__(self) -> str:
        return ("*." if self.below else "") + join_authority(self.host, self.port)

    def covers(self, host: str, port: int) -> bool:
        return self.port in (None, port) and (host.endswith(f".{self.host}") if self.below else host == self.host)

    def lists(self, address: Address, port: int) -> bool:
        """Returns whether the entry names this address.

        A host name does not count, since its owner can point it anywhere; `localhost` has no owner.
        """
        return self.covers(str(address), port) or (str(address) in _LOOPBACK and self.covers("localhost", port))


def is_public(address: Address, own: Collection[Address] = ()) -> bool:
    """Returns whether an address is on the internet and not among `own`, also when it is wrapped in IPv6."""
    if address in own:
        return False
    if isinstance(address, IPv6Address):
        inner = IPv4Address(address.packed[12:])
        if address.ipv4_mapped is not None or address in _NAT64:
            return is_public(inner, own)
        if address not in _UNICAST or (address.packed[8:12] in _ISATAP_MARKS and not is_public(inner, own)):
            return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _NOT_PUBLIC)


def is_among(address: Address, machines: Collection[Address]) -> bool:
    """Returns whether an address leads to this machine or one of `machines`, also when it is wrapped in IPv6."""
    if isinstance(address, IPv6Address) and (address.ipv4_mapped is not None or address in _NAT64):
        address = IPv4Address(address.packed[12:])
    return address in machines or address.is_loopback or address.is_unspecified


def own_addresses() -> set[Address]:
    import psutil

    return {
        ip_address(entry.address.partition("%")[0])
        for entries in psutil.net_if_addrs().values()
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    }


def resolve(host: str) -> list[Address]:
    """Looks up a normalised host's addresses, best first. It blocks, and raises OSError if there are none."""
    if (address := as_address(host)) is not None:
        return [address]
    found = (as_address(str(info[4][0])) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    return [address for address in dict.fromkeys(found) if address is not None]
