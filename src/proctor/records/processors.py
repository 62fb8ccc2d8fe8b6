"""The processor that ran an attempt: its model, its vector extensions and a short measure of its speed."""

import platform
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from pydantic import Field

from proctor.core.schemas import Model

_EXTENSIONS = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_tile", "asimd", "i8mm", "sve", "sve2")
_MODEL_KEYS = ("cpu family", "model", "CPU implementer", "CPU part")
_SIDE, _PRODUCTS = 64, 8
"""Matrices so small stay in the core's own cache, and OpenBLAS multiplies them on the calling thread."""
_MEASURING_TIME = 0.02


class Processor(Model):
    """The processor of the machine that ran an attempt."""

    name: str
    """Its model name, or else the machine's architecture."""
    model: str = ""
    """The maker's numbers for it, such as `26/2`. A virtual machine may give several generations one name."""
    extensions: list[str] = []
    """Those of its vector extensions that change the speed of numerical code the most."""
    speed: float | None = Field(default=None, gt=0, le=1e9)
    """The GFLOP/s of one core on small single-precision matrix products, in processor time."""

    def __str__(self) -> str:
        """Returns all that identifies it, and so not its speed, which varies a little from one measure to the next."""
        details = " ".join(filter(None, [self.model, *self.extensions]))
        return f"{self.name} ({details})" if details else self.name


def identify_processor(cpuinfo: Path = Path("/proc/cpuinfo")) -> Processor:
    """Returns this machine's first processor, without its speed."""
    facts: dict[str, str] = {}
    with suppress(OSError):
        for key, _, value in (line.partition(":") for line in cpuinfo.read_text(errors="replace").splitlines()):
            facts.setdefault(key.strip(), value.strip())
    flags = (facts.get("flags") or facts.get("Features", "")).split()
    return Processor(
        name=facts.get("model name") or platform.machine(),
        model="/".join(facts[key] for key in _MODEL_KEYS if key in facts),
        extensions=[each for each in _EXTENSIONS if each in flags],
    )


@cache
def this_processor() -> Processor:
    """Returns this machine's processor with its speed, which each process measures once."""
    return identify_processor().model_copy(update={"speed": _measure_speed()})


def _measure_speed() -> float | None:
    """Returns the speed in one of the best of many short rounds, which other processes have disturbed least."""
    import numpy as np

    factors = np.ones((_PRODUCTS, _SIDE, _SIDE), np.float32)
    products, rounds = np.empty_like(factors), []
    end = time.thread_time() + _MEASURING_TIME
    while (start := time.thread_time()) < end:
        np.matmul(factors, factors, out=products)
        rounds.append(time.thread_time() - start)
    # Not the very best, which may be a fault of the clock. A clock that is too coarse gives no speed.
    seconds = sorted(rounds)[len(rounds) // 10] if rounds else 0
    return float(f"{2 * _PRODUCTS * _SIDE**3 / seconds / 1e9:.3g}") if seconds > 0 else None
