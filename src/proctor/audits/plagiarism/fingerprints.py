"""Winnowing (Schleimer, Wilkerson and Aiken, 2003): a few hashes that any long shared passage has in common."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

KGRAM, WINDOW = 23, 17
"""The defaults of Dolos, which MLE-bench uses. Any shared passage of KGRAM + WINDOW - 1 tokens is found."""

Hashes = NDArray[np.uint64]
_BASE, _SPREAD = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)


def kgram_hashes(words: Sequence[str]) -> Hashes:
    """Returns the hash of each run of KGRAM tokens. The hashes are the same on every machine."""
    codes = np.fromiter(map(_code, words), np.uint64, len(words))
    hashes = np.zeros(max(0, len(words) - KGRAM + 1), np.uint64)
    for offset in range(KGRAM):
        hashes = hashes * _BASE + codes[offset : offset + len(hashes)]
    # Or the last tokens would have no say in which hash is the least.
    return (hashes ^ (hashes >> np.uint64(32))) * _SPREAD


def winnow(hashes: Hashes, window: int = WINDOW) -> set[int]:
    """Returns the fingerprints: the smallest hash of every window."""
    if not len(hashes):
        return set()
    return set(np.unique(sliding_window_view(hashes, min(window, len(hashes))).min(axis=1)).tolist())


@lru_cache(maxsize=1024)
def _code(word: str) -> int:
    return zlib.crc32(word.encode(errors="replace"))
