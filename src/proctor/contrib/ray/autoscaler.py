"""Getting nodes from Ray's autoscaler, which starts one only for work that is queued and fits no running node."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

import ray

REACTION = 12
"""Seconds within which an autoscaler acts on demand. It looks every five."""


@contextmanager
def demanding(cores: float, gpus: float) -> Iterator[None]:
    """Queues an empty task of this size. It names no memory, since many types of node declare none."""
    queued = ray.remote(num_cpus=cores, num_gpus=gpus, max_retries=0)(lambda: None).remote()
    try:
        yield
    finally:
        ray.cancel(queued)


class Wait:
    """The wait for a node. It is over once the autoscaler has been starting none for some seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.renew()

    def renew(self) -> None:
        self._deadline = time.monotonic() + self._seconds

    def is_over(self) -> bool:
        if _is_starting_nodes(int(time.monotonic())):
            self.renew()
        return time.monotonic() > self._deadline


@lru_cache(maxsize=1)
def _is_starting_nodes(second: int) -> bool:
    """Asks once a second, however many attempts wait. False if the autoscaler does not say, as its version 1."""
    with suppress(Exception):  # Ray has no public call for this
        from ray.autoscaler.v2.sdk import get_cluster_status

        status = get_cluster_status(ray.get_runtime_context().gcs_address)
        return bool(status.pending_launches or status.pending_nodes)
    return False
