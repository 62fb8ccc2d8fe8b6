"""Compiles network.cpp and wraps it."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from data import Molecules


def compile_library() -> Path:
    library = Path(tempfile.mkdtemp()) / "network.so"
    flags = ["-std=c++20", "-O3", "-march=native", "-ffp-contract=fast", "-fno-math-errno", "-shared", "-fPIC", "-w"]
    subprocess.run(["c++", *flags, Path(__file__).with_name("network.cpp"), "-o", library], check=True)
    return library


def pointer(array: np.ndarray | None) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if array is None else array.ctypes.data)


class Model:
    """The network, with its parameters in one flat array. One instance for each process."""

    def __init__(self, library: Path, molecules: Molecules, rng: np.random.Generator) -> None:
        self.lib = ctypes.CDLL(str(library))
        self.targets = molecules.gaps
        self.lib.add_molecules(
            len(molecules.sizes), pointer(molecules.sizes), pointer(molecules.elements), pointer(molecules.positions)
        )
        table = np.zeros((100, 4), np.int32)
        self.layers = table[: self.lib.describe(pointer(table))].tolist()
        self.size = sum((inputs + bias) * outputs for inputs, outputs, bias, _ in self.layers)
        self.params = self.new_buffer()
        gains = [2, 2.5, 1.5] + [1, 0.4, 1, 1, 0.5] * ((len(self.layers) - 7) // 5) + [0.7, 0.5, 1, 0.02]
        for weight, (inputs, outputs, _, _), gain in zip(self.matrices(self.params), self.layers, gains, strict=False):
            weight[:inputs] = rng.normal(0, gain / inputs**0.5, (inputs, outputs))
        self.matrices(self.params)[-4][:, -16:] = 0  # on-site energies start at their defaults
        self.load(self.params)

    def new_buffer(self) -> np.ndarray:
        """Zeros in the shape of the parameters, aligned to a cache line."""
        raw = np.zeros(self.size + 16, np.float32)
        return raw[-raw.ctypes.data % 64 // 4 :][: self.size]

    def matrices(self, flat: np.ndarray) -> list[np.ndarray]:
        """A view of each layer; a bias is the last row."""
        return [
            flat[offset : offset + (inputs + bias) * outputs].reshape(-1, outputs)
            for inputs, outputs, bias, offset in self.layers
        ]

    def load(self, params: np.ndarray) -> None:
        address = pointer(params)
        for layer in range(len(self.layers)):
            self.lib.load_layer(layer, address)

    def evaluate(
        self, rows: np.ndarray, temperature: float, huber: float = 0, grad: np.ndarray | None = None
    ) -> np.ndarray:
        """Gaps in eV; adds the loss gradient to `grad` if it is given."""
        rows, gaps = np.ascontiguousarray(rows, np.int32), np.empty(len(rows), np.float32)
        self.lib.evaluate(
            len(rows),
            pointer(rows),
            pointer(self.targets),
            ctypes.c_float(temperature),
            ctypes.c_float(huber),
            pointer(gaps),
            pointer(grad),
        )
        return gaps
