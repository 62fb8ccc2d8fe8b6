"""Compiles the solver into libsolver.so."""

import subprocess
from pathlib import Path

HERE = Path(__file__).parent
FLAGS = ["-std=c++20", "-O3", "-march=native", "-mprefer-vector-width=512", "-ffp-contract=fast", "-shared", "-fPIC"]


def main() -> None:
    fresh = HERE / "libsolver.tmp.so"
    subprocess.run(["cc", "-x", "c++", *FLAGS, str(HERE / "solver.cpp"), "-o", str(fresh)], check=True)
    fresh.replace(HERE / "libsolver.so")


if __name__ == "__main__":
    main()
