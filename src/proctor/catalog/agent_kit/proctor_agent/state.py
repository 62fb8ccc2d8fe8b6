"""What an agent must remember if it is killed. It is kept with the run, as logs/state.json."""

import json
import os
from pathlib import Path

from proctor_agent.transport import Json


def load_state() -> Json:
    """What was last saved; empty in a fresh attempt."""
    state: Json = json.loads(_file().read_bytes()) if _file().exists() else {}
    return state


def save_state(state: Json) -> None:
    """A kill at any moment leaves either the old state or the new."""
    partial = _file().with_suffix(".partial")
    partial.parent.mkdir(exist_ok=True)
    with partial.open("w", encoding="ascii") as file:
        file.write(json.dumps(state, indent=1))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(_file())


def _file() -> Path:
    return Path(os.environ["LOGS_DIR"], "state.json")
