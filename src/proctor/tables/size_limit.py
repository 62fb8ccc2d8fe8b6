"""How large a table may be. It is held in memory, and a small file can unpack to any size."""

import os

from proctor.core.units import format_size
from proctor.tables.errors import TableError

MAX_SIZE = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2

_CELL_SIZE = 16
"""The bytes that polars takes for a text cell, even an empty one."""


def require_room_for(rows: int, columns: int) -> None:
    if rows * columns * _CELL_SIZE > MAX_SIZE:
        raise TableError(
            f"Its {rows:,} rows of {columns:,} cells would take over {format_size(MAX_SIZE)}, "
            "half of this machine's memory. Remove some, or use a larger machine."
        )
