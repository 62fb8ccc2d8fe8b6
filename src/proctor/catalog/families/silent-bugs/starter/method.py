"""The entry point."""

import json
from pathlib import Path
from typing import Any

SETTINGS = json.loads(Path(__file__).with_name("settings.json").read_text())


def predict(readings: dict[str, Any]) -> Any:
    """Returns the energy use of every row, in the order given."""
    from pipeline import run

    return run(readings, SETTINGS)
