"""Running attempts on this machine, several at a time."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")


def run_locally(work: Callable[[T], None], pending: Sequence[T], jobs: int, stop: threading.Event) -> None:
    """Works through `pending` in order. On Ctrl-C it sets `stop`, lets the workers wind up, and raises."""
    queue = iter(pending)

    def worker() -> None:
        while not stop.is_set() and (item := next(queue, None)) is not None:
            work(item)

    with ThreadPoolExecutor(jobs, thread_name_prefix="attempt") as pool:
        try:
            workers = [pool.submit(worker) for _ in range(min(jobs, len(pending)))]
            # With a timeout, so that a signal which reaches another thread is still acted on.
            while (state := wait(workers, timeout=0.2, return_when="FIRST_EXCEPTION")).not_done:
                for finished in state.done:
                    finished.result()
            for finished in workers:
                finished.result()
        finally:
            stop.set()
