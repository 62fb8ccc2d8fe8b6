"""Keeping a program to its time. It is charged processor time, so that a busy machine cannot make it fail."""

import time
from collections.abc import Callable
from dataclasses import dataclass

WALL_FACTOR, LEAST_WALL_TIME = 10, 5.0
"""A program that only waits uses no processor, so the wall clock has a loose limit too."""
_INTERVAL = 0.05


@dataclass
class Allowance:
    """What a program may use in one sub-task."""

    call_time: float
    time: float
    reply_size: int
    used: float = 0.0
    """Seconds of processor time, in all its sandboxes, during calls and between them."""
    waited: float = 0.0
    """Seconds that the grader has waited for it."""


class OutOfTimeError(Exception):
    def __init__(self, limit: float, *, is_for_one_call: bool, is_wall_time: bool) -> None:
        self._limit, self._is_for_one_call, self._is_wall_time = limit, is_for_one_call, is_wall_time

    def describe(self, doing: str) -> str:
        why = f" It kept the grader waiting for {_wall_limit(self._limit):g} s." if self._is_wall_time else ""
        if self._is_for_one_call:
            return f"The program took over {self._limit:g} s for one call, {doing}.{why}"
        return f"The program's {self._limit:g} s in all ran out during {doing}.{why}"


class Stopwatch:
    """Times each call in a `with`, which gives the time of the first `look`. Raises OutOfTimeError at a limit.

    Reading the processor time costs as much as a small call, so it is read only at intervals. A call is charged from
    its first look on, and the total is exact.
    """

    def __init__(self, cpu_seconds: Callable[[], float], allowance: Allowance) -> None:
        self._cpu_seconds, self._allowance = cpu_seconds, allowance
        self._interval = min(_INTERVAL, allowance.call_time / 4)
        self._reading = cpu_seconds()  # starting Python is not the program's
        self._read_at = self._started = time.monotonic()
        self._first_reading: float | None = None

    def __enter__(self) -> float:
        self._started, self._first_reading = time.monotonic(), None
        return self._started + self._interval

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        now = time.monotonic()
        try:
            if kind is None and (self._first_reading is not None or now > self._read_at + self._interval):
                self.look()
        finally:
            self._allowance.waited += now - self._started

    def read(self) -> None:
        """Charges what the program has used since the last reading."""
        reading = max(self._reading, self._cpu_seconds())
        self._allowance.used += reading - self._reading
        self._reading, self._read_at = reading, time.monotonic()

    def look(self) -> float:
        """Checks the limits during a call, and returns the time of the next look."""
        allowance, waited = self._allowance, time.monotonic() - self._started
        self.read()
        if self._first_reading is None:
            self._first_reading = self._reading
        for limit, used, wall_time, is_for_one_call in (
            (allowance.time, allowance.used, allowance.waited + waited, False),
            (allowance.call_time, self._reading - self._first_reading, waited, True),
        ):
            if used > limit or wall_time > _wall_limit(limit):
                raise OutOfTimeError(limit, is_for_one_call=is_for_one_call, is_wall_time=used <= limit)
        return self._read_at + self._interval


def _wall_limit(limit: float) -> float:
    return max(WALL_FACTOR * limit, LEAST_WALL_TIME)
