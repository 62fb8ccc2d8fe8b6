"""Using a second core for numpy's work, which lets go of the interpreter's lock."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def on_both(function: Callable[[T], R], first: T, second: T) -> tuple[R, R]:
    with ThreadPoolExecutor(1) as pool:
        of_first = pool.submit(function, first)
        of_second = function(second)
        return of_first.result(), of_second
