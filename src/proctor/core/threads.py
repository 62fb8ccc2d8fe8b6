"""Running work in threads, where it releases the GIL."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_both(function: Callable[[T], R], first: T, second: T) -> tuple[R, R]:
    """Applies a function to two arguments in parallel."""
    with ThreadPoolExecutor(1) as pool:
        of_first = pool.submit(function, first)
        of_second = function(second)
        return of_first.result(), of_second


def in_threads(work: Callable[[T], R], items: Iterable[T], jobs: int, stop: threading.Event) -> list[R]:
    """Maps `work` over `items` in order, until `stop` is set. On Ctrl-C or an error it sets `stop` and raises."""
    queue, results = iter(list(enumerate(items))), {}

    def worker() -> None:
        while not stop.is_set() and (item := next(queue, None)):
            results[item[0]] = work(item[1])

    with ThreadPoolExecutor(jobs) as pool:
        try:
            workers = [pool.submit(worker) for _ in range(jobs)]
            # With a timeout, so that a signal which reaches another thread is still acted on.
            while (state := wait(workers, timeout=0.2, return_when="FIRST_EXCEPTION")).not_done:
                for finished in state.done:
                    finished.result()
            for finished in workers:
                finished.result()
        finally:
            stop.set()
    return [results[at] for at in sorted(results)]


@contextmanager
def repeating(work: Callable[[], object], seconds: float, name: str) -> Iterator[None]:
    """Calls `work` in a thread of that name after each pause. Leaving waits for a call that is under way."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            work()

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
