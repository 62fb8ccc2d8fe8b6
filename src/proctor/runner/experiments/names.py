"""Short names for values, of which the names of folders are made."""

import re
from typing import Any

from proctor.core.files import hash_value
from proctor.runner.experiments.keys import without_credentials

_LONGEST_LABEL, _LONGEST_NAME = 40, 160
_SPEAKS_FOR_ITSELF = ("agent", "agent_id", "model", "tasks", "changes", "env")


def label_of(key: str, value: Any) -> str:
    """It depends on this value alone, so that adding another renames nothing."""
    word = key.replace("_", "-")
    if isinstance(value, bool):
        return word if value else f"no-{word}"
    if value in ([], {}):
        return f"no-{word}"
    if key == "command":
        return f"command-{hash_value(value)[:6]}"
    if key in ("agent", "model", "second_model"):
        value = value.rstrip("/").rpartition("/")[2]
    elif key == "env":
        value = without_credentials({key: value})[key]
    elif key == "changes":
        value = [list(_kind_first(change)) for change in value]
    is_plain = key in _SPEAKS_FOR_ITSELF or (key == "time" and isinstance(value, str))
    return shortened(_slug(value if is_plain else [word, value]) or word, _LONGEST_LABEL)


def name_of(labels: list[str]) -> str:
    return shortened("_".join(labels), _LONGEST_NAME)


def shortened(name: str, longest: int) -> str:
    return name if len(name) <= longest else f"{name[: longest - 7].rstrip('-._')}-{hash_value(name)[:6]}"


def _kind_first(change: dict[str, Any]) -> list[Any]:
    kind = "obfuscated" if change["kind"] == "obfuscate" else change["kind"]  # as `task derive` names it
    return [kind, *(value for name, value in change.items() if name != "kind")]


def _slug(value: object) -> str:
    if isinstance(value, dict):
        return _slug([list(item) for item in value.items()])
    if isinstance(value, list):
        return "-".join(filter(None, map(_slug, value)))
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return re.sub(r"[^A-Za-z0-9.]+", "-", text).strip("-.")
