"""Compiles each layout's estimator, for a processor with AVX-512 VNNI. train.py makes the weights."""

import subprocess
from pathlib import Path

from model import HERE, SETTINGS

BUILT = HERE / "built"
FLAGS = "-std=c++20 -O3 -march=native -ffp-contract=fast -fno-math-errno -fno-strict-aliasing "
FLAGS += "-fno-vectorize -fno-slp-vectorize -fno-exceptions -nostdlib++"


def build(source: str, target: Path, macros: dict[str, int]) -> Path:
    """Compile a shared library."""
    defines = [f"-D{name}={value}" for name, value in macros.items()]
    subprocess.run(["c++", *FLAGS.split(), *defines, "-shared", "-fPIC", HERE / source, "-o", target], check=True)
    return target


if __name__ == "__main__":
    for layout, macros in SETTINGS.items():
        build("model.cpp", BUILT / f"{layout}.so", macros)
