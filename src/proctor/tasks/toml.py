"""Writing a task.toml."""

from collections.abc import Mapping
from typing import Any

import tomli_w

# A task's digest covers the bytes of its task.toml, and experiments write their variants again. So the layout is
# fixed: each list on one line, and tabs escaped. No string holds a raw line break, so this cannot change a value.
_LAYOUT = {"[\n": "[", ",\n]": "]", ",\n": ", ", "\t": "\\t"}


def toml_text(keys: Mapping[str, object]) -> str:
    """Return the keys as TOML, leaving out those whose value is None."""
    text = tomli_w.dumps(_without_none(keys), indent=0)
    for old, new in _LAYOUT.items():
        text = text.replace(old, new)
    return text


def _without_none(keys: Mapping[str, Any]) -> dict[str, Any]:
    present = {name: value for name, value in keys.items() if value is not None}
    return {name: _without_none(value) if isinstance(value, dict) else value for name, value in present.items()}
