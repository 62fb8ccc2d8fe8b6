"""Windows of sensor recordings, and the teacher's forecasts for a secret sample of them."""

import json
import shutil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from teacher import Teacher

from proctor_kit.private_random import private_generator
from proctor_kit.sensors import draw_starts, join_groups, split_sensors, standard_windows

LENGTH = 256
WINDOWS = 100_000
GRADED_WINDOWS, DEVELOPMENT_WINDOWS, EXAMPLES = 3600, 1000, 2000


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
        for name, groups in pool.items():
            values, lengths = join_groups(groups)
            starts = draw_starts(values, lengths, LENGTH, WINDOWS, rng)
            scored = rng.choice(WINDOWS, count, replace=False)
            scored = scored[np.argsort(starts[scored])]
            truth = forecast(standard_windows(values, starts[scored], LENGTH))
            np.savez(folder / f"{name}.npz", values=values, lengths=lengths, starts=starts, scored=scored, truth=truth)

    examples = np.concatenate(
        [
            standard_windows(values, draw_starts(values, lengths, LENGTH, EXAMPLES, rng), LENGTH)
            for values, lengths in map(join_groups, development.values())
        ]
    )
    np.savez(public / "examples.npz", windows=examples, forecasts=forecast(examples))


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
