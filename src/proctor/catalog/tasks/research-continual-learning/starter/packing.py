"""Numbers at a few bits each, for a state that must be small."""

from typing import NamedTuple

import numpy as np
from arrays import Bytes, Floats

FEATURES = 32
ROW = 64
"""The bytes that one array can hold for each class."""


class Field(NamedTuple):
    """`size` values, each rounded to one of 2**bits levels that are spread evenly from `low` to `high`."""

    size: int
    bits: int
    low: float
    high: float


COUNT = Field(1, 8, -0.5, 255.5)
"""A whole number, which stops at 255."""


def pack(fields: list[Field], *values: Floats | float) -> Bytes:
    """Round an array for each field, and join all their bits."""
    bits = []
    for field, array in zip(fields, values, strict=True):
        shares = (np.ravel(array) - field.low) / (field.high - field.low)
        levels = np.clip(shares * 2**field.bits, 0, 2**field.bits - 1).astype(np.int64)
        bits.append(levels[:, None] >> np.arange(field.bits) & 1)
    return np.packbits(np.concatenate(bits, axis=None))


def unpack(fields: list[Field], packed: Bytes) -> list[Floats]:
    """A flat array for each field."""
    pieces = np.split(np.unpackbits(packed), np.cumsum([field.size * field.bits for field in fields]))
    values = []
    for field, bits in zip(fields, pieces, strict=False):
        levels = bits.reshape(-1, field.bits) @ 2 ** np.arange(field.bits)
        values.append(field.low + (levels + 0.5) / 2**field.bits * (field.high - field.low))
    return values
