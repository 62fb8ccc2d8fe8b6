"""Where Proctor keeps things."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
CATALOG = PACKAGE / "catalog"
RECEIVED = "received"
"""The folder in PROCTOR_HOME where a cluster node stores the files sent to it."""


def proctor_home() -> Path:
    """Returns the folder of downloads, prepared data and environments. It may not exist yet."""
    if chosen := os.environ.get("PROCTOR_HOME"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_data_path

    return user_data_path("proctor", appauthor=False).resolve()
