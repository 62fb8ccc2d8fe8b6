"""The one CSV dialect of prepared data."""

from pathlib import Path

import pandas as pd


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 with a header, no index and LF line ends, whatever the platform."""
    table.to_csv(path, index=False, encoding="utf-8", lineterminator="\n")
