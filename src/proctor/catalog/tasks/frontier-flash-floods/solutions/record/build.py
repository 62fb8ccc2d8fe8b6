"""Compiles router.c into librouter.so."""

import subprocess
from pathlib import Path

HERE = Path(__file__).parent
FLAGS = ["-O3", "-march=native", "-mprefer-vector-width=512", "-ffp-contract=fast", "-fno-math-errno", "-Wno-psabi"]


def build() -> None:
    """Compile for this processor, which must have AVX-512."""
    subprocess.run(["cc", *FLAGS, "-shared", "-fPIC", HERE / "router.c", "-o", HERE / "router.tmp"], check=True)
    (HERE / "router.tmp").replace(HERE / "librouter.so")


if __name__ == "__main__":
    build()
