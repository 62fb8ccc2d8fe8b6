"""Reading JSON that another program wrote, and that a person may have saved again."""

import json
from pathlib import Path
from typing import Any

from proctor.core.errors import ProctorError
from proctor.core.read_limits import read_limited
from proctor.core.text import quoted

_MAX_SIZE = 2**27


def read_foreign_text(path: Path) -> str:
    """Reads a text file in any of JSON's encodings. Bytes that are not UTF-8 are escaped, as in a path."""
    if not path.exists():
        raise ProctorError(f"There is no file {path}. Check the path.")
    if path.is_dir():
        raise ProctorError(f"{path} is a folder. Name the file in it.")
    data = read_limited(path, _MAX_SIZE)
    if data.startswith(b"version https://git-lfs"):
        raise ProctorError(f"{path} is a Git LFS pointer, not the file. Run `git lfs pull` in its repository.")
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, errors="surrogateescape" if encoding.startswith("utf-8") else "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str) -> Any:
    """Parses JSON, or raises ValueError. A key with two different values is an error."""
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise ValueError(f"the key {quoted(key)} has two values")
        found[key] = value
    return found
