"""Compiles the C++ sources, for a processor with AVX-512 VNNI and BF16, and trains the weights.

They are not kept here, since they start from the teacher's.
"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
FLAGS = ["-O3", "-march=native", "-mprefer-vector-width=512", "-std=c++17", "-shared", "-fPIC", "-s"]
MATH = ["-fno-math-errno", "-ffp-contract=fast", "-fno-strict-aliasing", "-fno-exceptions", "-nostdlib++"]


def build() -> None:
    for source in HERE.glob("*.cpp"):
        fresh = source.with_suffix(".tmp")
        subprocess.run(["cc", *FLAGS, *MATH, str(source), "-o", str(fresh)], check=True)
        fresh.replace(source.with_suffix(".so"))


if __name__ == "__main__":
    build()
    subprocess.run([sys.executable, HERE / "train.py"], check=True)
