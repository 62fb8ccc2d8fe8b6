"""Submitted cells that each hold a list of numbers."""

import re

import numpy as np
from numpy.typing import NDArray

from proctor_kit.errors import InvalidSubmission

_LARGEST = 1e100


def read_numbers(cell: str, *, count: int, row: object) -> NDArray[np.float64]:
    """Read `count` finite numbers, with spaces, commas or brackets between them, or raise `InvalidSubmission`."""
    try:
        numbers = np.array(re.findall(r"[^\s,\[\]()]+", cell), dtype=np.float64)
    except ValueError:
        raise InvalidSubmission(f"The row with id {row} must hold only numbers, with spaces between them.") from None
    if len(numbers) != count:
        raise InvalidSubmission(f"The row with id {row} must hold {count} numbers, but holds {len(numbers)}.")
    if not (np.abs(numbers) <= _LARGEST).all():
        raise InvalidSubmission(f"The row with id {row} holds NaN, infinity or a number past ±1e100.")
    return numbers
