"""Compiles estimator.c, which needs AVX-512 with BF16, into libestimator.so."""

import subprocess
from pathlib import Path

FOLDER = Path(__file__).parent
FLAGS = ["-O3", "-march=native", "-fno-math-errno", "-ffp-contract=fast", "-fno-strict-aliasing", "-shared", "-fPIC"]


def build() -> None:
    """Replace the library atomically."""
    fresh = FOLDER / "libestimator.tmp.so"
    subprocess.run(["cc", *FLAGS, FOLDER / "estimator.c", "-o", fresh, "-lm"], check=True)
    fresh.replace(FOLDER / "libestimator.so")


if __name__ == "__main__":
    build()
