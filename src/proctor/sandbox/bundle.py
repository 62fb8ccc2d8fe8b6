"""Joining modules into one program, which a sandbox is given as text because it cannot see Proctor's package."""

from pathlib import Path

_FUTURE = "from __future__ import annotations\n"


def program_text(*modules: str) -> str:
    """Returns these files of this package as one script. They import each other only under TYPE_CHECKING."""
    texts = ((Path(__file__).parent / module).read_text() for module in modules)
    return _FUTURE + "".join(text.partition(_FUTURE)[2] for text in texts)
