"""Compiles a C file for this processor, and loads it."""

import ctypes
import functools
import platform
import subprocess
import tempfile
from pathlib import Path


@functools.cache
def library(source: Path, *options: str) -> ctypes.CDLL:
    """Return the compiled `source`. Without fused multiplications, every processor gives the same digits."""
    target = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
    flags = ["-O2", target, "-ffp-contract=off", "-fno-math-errno", "-Wno-psabi", "-shared", "-fPIC", *options]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", *flags, source, "-o", f"{folder}/library.so"], check=True)
        return ctypes.CDLL(f"{folder}/library.so")
