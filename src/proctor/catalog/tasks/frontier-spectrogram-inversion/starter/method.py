"""Your method."""

from transform import Floats


def invert(magnitudes: Floats, frame: int, hop: int) -> Floats:
    """Return segments of shape (2000, 1024) whose spectrograms are as near as possible to `magnitudes`.

    magnitudes: float32, of shape (2000, 1024 // hop, frame // 2 + 1).
    """
    raise NotImplementedError
