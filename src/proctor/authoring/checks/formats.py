"""Detecting a file's format from its first bytes, since a name can mislead, and reading it as text."""

import re
from pathlib import Path

from proctor.core.encoding import decode
from proctor.core.units import format_size

HEAD_SIZE = 8192
MAX_TEXT_SIZE = 2**26

_SIGNATURES = {
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "tar": rb".{257}ustar(\0|  \0)",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "git pack": rb"PACK\0\0\0[\x02\x03]|# v[23] git bundle\n",
    "git index": rb"DIRC\0\0\0[\x02-\x04]",
    # These only say where in a pack an object is stored.
    "git lookup": rb"\xfftOc\0|(RIDX|BITM|MTME)\0|(CGPH|MIDX)[\x01\x02]",
    "zlib": rb"\x78[\x01\x9c\xda]|\x78\x5e(?=.{0,64}[\x00-\x08])",
    "sqlite": rb"SQLite format 3\0",
    "xls": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1\x15",
    "arrow": rb"ARROW1\0",
    "npy": rb"\x93NUMPY",
    "pdf": rb"%PDF-",
    "pickle": rb"\x80[\x02-\x05]",
    "encrypted": rb"-----BEGIN (PGP MESSAGE|AGE ENCRYPTED)|age-encryption\.org/|\$ANSIBLE_VAULT|Salted__|U2FsdGVkX1",
    "media": (
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|RIFF.{4}(WAVE|WEBP|AVI )|FORM.{4}AIF[FC]"
        rb"|fLaC[\0\x80]|OggS\0|ID3[\x02-\x04]|\xff[\xf1-\xf3\xf9-\xfb]|.{4}ftyp|\x1aE\xdf\xa3|P[4-6]\n(#|\d+ \d+\s)"
        rb"|\0\0\0\x0cjP  |\0\0\x01\0.\0|.{128}DICM|.{344}n\+1\0|NIST_1A\n"
    ),
}
_PATTERNS = {name: re.compile(pattern, re.DOTALL) for name, pattern in _SIGNATURES.items()}
_WIDE_TEXT = (b"\xff\xfe", b"\xfe\xff")
_CONTROL = re.compile(rb"[\x00-\x06\x0e-\x19]")


def head_of_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_SIZE)


def format_of(path: Path, name: str) -> str:
    """Return a key of the signatures above, "text" or "unknown"."""
    head = head_of_file(path)
    for kind, pattern in _PATTERNS.items():
        if pattern.match(head):
            return kind
    if name.lower().endswith((".pkl", ".pickle", ".joblib")):  # the oldest pickles are plain ASCII
        return "pickle"
    if head.startswith(_WIDE_TEXT):
        return "text"
    return "unknown" if b"\0" in head or len(_CONTROL.findall(head)) > len(head) / 100 else "text"


def is_media(content: bytes) -> bool:
    return bool(_PATTERNS["media"].match(content))


def as_text(content: bytes) -> str:
    return decode(content).text.removeprefix("\ufeff")


def text_in(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_SIZE:
        raise ValueError(f"it is no plain table, and is larger than {format_size(MAX_TEXT_SIZE)}")
    return as_text(path.read_bytes())
