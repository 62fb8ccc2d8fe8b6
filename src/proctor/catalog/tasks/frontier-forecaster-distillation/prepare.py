"""Windows of sensor recordings, and the teacher's forecasts for a secret sample of them."""

import json
import shutil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from teacher import Teacher

from proctor_kit.private_random import private_generator
from proctor_kit.sensors import Group, draw_starts, join_groups, split_sensors, standard_windows

WINDOWS = {128: 36_000, 256: 18_000, 384: 12_000}
"""By their length, how many each collection gives."""
GRADED_WINDOWS, DEVELOPMENT_WINDOWS, EXAMPLES = 1600, 200, 600


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    rng = private_generator(raw, seed)
    np.savez(public / "teacher.npz", allow_pickle=False, **read_safetensors(raw / "model.safetensors"))
    shutil.copyfile(Path(__file__).with_name("teacher.py"), public / "teacher.py")
    teacher = Teacher(public / "teacher.npz", np.float64)

    def forecast(windows: NDArray[np.float32]) -> NDArray[np.float32]:
        # Rounded far above double precision's error, which varies with the processor. Adding 0 turns -0 into 0.
        return (teacher.forecast(windows).round(4) + 0).astype(np.float32)

    (public / "dev").mkdir()
    development, graded = split_sensors(raw, rng)
    for pool, folder, count in ((development, public / "dev", DEVELOPMENT_WINDOWS), (graded, private, GRADED_WINDOWS)):
        values, lengths = join_groups([group for groups in pool.values() for group in groups])
        sizes = [sum(map(len, groups)) for groups in pool.values()]
        np.savez(folder / "recordings.npz", values=values, lengths=lengths, collections=np.repeat(list(pool), sizes))
        for length, each in WINDOWS.items():
            drawn = draw_from_each(pool, length, each, rng)
            order = rng.permutation(drawn.size)
            # A row for each collection, in the order of its recordings, which is how grade.py cuts its parts.
            scored = np.argsort(order).reshape(drawn.shape)[:, :count]
            scored = np.take_along_axis(scored, np.argsort(drawn[:, :count]), axis=1).ravel()
            starts = drawn.ravel()[order]
            windows = standard_windows(values, starts[scored], length)
            np.savez(folder / f"window-{length}.npz", starts=starts, scored=scored, truth=forecast(windows))
            if pool is development:
                windows = standard_windows(values, draw_from_each(pool, length, EXAMPLES, rng).ravel(), length)
                np.savez(public / f"examples-{length}.npz", windows=windows, forecasts=forecast(windows))


def draw_from_each(
    pool: dict[str, list[Group]], length: int, count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Draw a row of starts for each collection, counted through all the pool's recordings."""
    rows, offset = [], 0
    for values, lengths in map(join_groups, pool.values()):
        rows.append(offset + draw_starts(values, lengths, length, count, rng))
        offset += len(values)
    return np.array(rows)


def read_safetensors(path: Path) -> dict[str, NDArray[np.float32]]:
    """Read a file whose tensors are all float32: the length of a JSON header, that header, and their bytes."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    del header["__metadata__"]
    body = memoryview(content)[start:]
    return {
        name: np.frombuffer(body[slice(*tensor["data_offsets"])], dtype="<f4").reshape(tensor["shape"])
        for name, tensor in header.items()
    }
