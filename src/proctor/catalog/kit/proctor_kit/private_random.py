"""Random numbers that an agent cannot draw again."""

import hashlib
from pathlib import Path

import numpy as np


def private_generator(raw: Path, seed: int) -> np.random.Generator:
    """Return a generator that depends on `seed` and on every byte of the sources in `raw`.

    The standard instance's seed is known to be 0, so it alone cannot hide added noise or the choice of scored rows.
    """
    digest = hashlib.sha256(str(seed).encode())
    for path in sorted(raw.iterdir()):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return np.random.default_rng(int.from_bytes(digest.digest()))
