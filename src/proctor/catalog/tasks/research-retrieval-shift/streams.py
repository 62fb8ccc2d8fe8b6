"""Drawing one stream of queries, and hiding all that would tell its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

GALLERY_SIZE = 1000


@dataclass(frozen=True)
class Shift:
    """What one sub-task's streams are drawn from."""

    gallery: Floats
    embed_queries: Callable[[Ints], Floats]
    """Corrupts the other halves of those gallery items afresh, and embeds them."""
    length: int
    skew: float = 0.0
    """The item of popularity rank r is asked for in proportion to (r + 10) ** -skew."""


def draw_stream(shift: Shift, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
    """`gallery`, `queries`, and for each query the gallery's row, `answers`, and the item in that row, `items`."""
    count, size = shift.gallery.shape
    popularity = (rng.permutation(count) + 10.0) ** -shift.skew
    # Independent draws: that an item has been asked for does not rule it out, so elimination gains nothing.
    answers = rng.choice(count, size=shift.length, p=popularity / popularity.sum())
    order, rotation = rng.permutation(count), _rotation(size, rng)
    gallery, queries = shift.gallery[order] @ rotation, shift.embed_queries(order[answers]) @ rotation
    # Half precision halves the files, and its rounding is far below any corruption.
    embeddings = {"gallery": gallery.astype(np.float16), "queries": queries.astype(np.float16)}
    return embeddings | {"answers": answers, "items": order[answers]}


def _rotation(size: int, rng: np.random.Generator) -> Floats:
    """Uniform over orthogonal matrices, which QR gives only once the signs are fixed."""
    orthogonal, triangular = np.linalg.qr(rng.normal(size=(size, size)))
    rotation: Floats = orthogonal * np.sign(np.diag(triangular))
    return rotation
