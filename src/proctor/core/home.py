"""Where Proctor keeps things."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
CATALOG = PACKAGE / "catalog"
RECEIVED = "received"
"""In PROCTOR_HOME: what a cluster's node has been sent."""


def proctor_home() -> Path:
    """The folder of downloads, prepared data and environments. It may not exist yet."""
    if chosen := os.environ.get("PROCTOR_HOME"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_data_path

    return user_data_path("proctor", appauthor=False).resolve()
