"""The nodes of a Ray cluster: which can run attempts, what each offers, and asking the autoscaler for more."""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import ray
from ray.exceptions import RayError

from proctor.contrib.ray.worker import WorkerSettings
from proctor.core.errors import ProctorError, explain
from proctor.core.progress import activity
from proctor.core.text import counted, last_lines
from proctor.gateway.faults import patience
from proctor.gateway.network.addresses import Address, own_addresses, resolve
from proctor.runner.scheduler import Machine, this_machine

NODE_LABEL = "ray.io/node-id"

_CACHE_SECONDS = 1
_PROBE_SECONDS = 180
AUTOSCALER_DELAY = 12
"""Seconds within which an autoscaler acts on demand. It looks every five."""


@contextmanager
def demanding(cores: float, gpus: float) -> Iterator[None]:
    """Queues an empty task, for which an autoscaler starts a node. It names no memory, as many nodes declare none."""
    queued = ray.remote(num_cpus=cores, num_gpus=gpus, max_retries=0)(lambda: None).remote()
    try:
        yield
    finally:
        ray.cancel(queued)


class NodeWait:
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


@dataclass(frozen=True)
class Capacity:
    """The resources that `ray start` declared for a node, or that an attempt needs."""

    name: str
    cores: float
    memory: float
    gpus: float

    def covers(self, wanted: "Capacity") -> bool:
        return self.cores >= wanted.cores and self.memory >= wanted.memory and self.gpus >= wanted.gpus


class Nodes:
    """The cluster's nodes, which may come and go at any time. The driver's threads share it."""

    def __init__(self) -> None:
        self.unfit: dict[str, str] = {}
        """Why each of the nodes that cannot run attempts cannot, by its id."""
        self._addresses = frozenset(own_addresses())
        self._awaited: list[Any] = []
        """Each new node's answer about its addresses. Ray lists only one, and listens on them all."""
        self._alive: dict[str, Capacity] = {}
        self._looked = -float(_CACHE_SECONDS)
        self._lock = threading.Lock()

    def alive(self) -> dict[str, Capacity]:
        with self._lock:
            if time.monotonic() > self._looked + _CACHE_SECONDS:
                listed = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
                for node in (node for node in listed if node["NodeID"] not in self._alive):
                    with suppress(OSError):
                        self._addresses |= set(resolve(node["NodeManagerAddress"]))
                    self._awaited.append(_ask(node["NodeID"], own_addresses))
                self._alive = {
                    node["NodeID"]: Capacity(
                        f"{short_id(node['NodeID'])} ({node['NodeManagerAddress']})",
                        *(node["Resources"].get(kind, 0) for kind in ("CPU", "memory", "GPU")),
                    )
                    for node in listed
                }
                self._looked = time.monotonic()
            return self._alive

    def addresses(self, wait: float = 0) -> frozenset[Address]:
        """Returns the addresses of every node that has been seen, as far as they answer within `wait` seconds."""
        self.alive()
        with self._lock:
            if self._awaited:
                answered, self._awaited = ray.wait(self._awaited, num_returns=len(self._awaited), timeout=wait)
                for answer in answered:
                    with suppress(RayError):  # it is gone, or has no Proctor
                        self._addresses |= ray.get(answer)
            return self._addresses

    def eligible(self, wanted: Capacity, avoided: Collection[str]) -> list[str]:
        left_out = {*self.unfit, *avoided}
        return [node for node, capacity in self.alive().items() if capacity.covers(wanted) and node not in left_out]

    def survey(self, settings: WorkerSettings, gpus: int, cores: int) -> tuple[list[Machine], list[str]]:
        """Returns the machines that can run attempts, and a warning for each other. Raises if there is none."""
        self._scale_up(gpus, cores)
        capacities = {
            node: capacity for node, capacity in self.alive().items() if capacity.covers(Capacity("", 1, 0, gpus))
        }
        if not capacities:
            raise ProctorError(
                f"No node of the cluster has {_size(1, gpus)}, and no autoscaler started one. "
                "Add one with `ray start --address`, or look at `ray status`."
            )
        asked = {node: _ask(node, _probe, settings, gpus) for node in self.alive()}
        self.addresses(wait=_PROBE_SECONDS)
        machines = []
        for node, answer in asked.items():
            try:
                found = ray.get(answer, timeout=_PROBE_SECONDS)
            except RayError as error:
                found = f"Install the driver's Proctor in the Python that runs Ray there. {last_lines(str(error), 1)}"
            if isinstance(found, str):
                self.unfit[node] = found
            elif node in capacities:
                machines.append(_limited_to(found, capacities[node]))
        warnings = [
            f"Node {capacities[node].name} is left out. {why}" for node, why in self.unfit.items() if node in capacities
        ]
        if not machines:
            raise ProctorError("\n".join(["No node of the cluster can run attempts.", *warnings]))
        return machines, warnings

    def _scale_up(self, gpus: int, cores: int) -> None:
        """Has an autoscaler start a node of this size, or else one with fewer cores, unless one is running."""
        sizes = {cores: min(AUTOSCALER_DELAY, patience()), 1: patience()}
        for count, seconds in sizes.items():
            wanted = Capacity("", count, 0, gpus)
            if not self.eligible(wanted, ()):
                waiting = f"Waiting for the cluster to start a node with {_size(int(wanted.cores), gpus)}"
                with activity(waiting), demanding(wanted.cores, gpus):
                    wait = NodeWait(seconds)
                    while not (self.eligible(wanted, ()) or wait.is_over()):
                        time.sleep(0.2)


def _size(cores: int, gpus: int) -> str:
    parts = [counted(cores, "core")] * (cores > 1) + ["a GPU" if gpus == 1 else f"{gpus} GPUs"] * (gpus > 0)
    return " and ".join(parts) or "a core"


def short_id(node: str) -> str:
    return node[:8]


def _ask(node: str, function: Callable[..., object], *arguments: object) -> Any:
    """Calls a function on a node. It claims no core, so a busy node answers too."""
    return ray.remote(num_cpus=0, max_retries=0, label_selector={NODE_LABEL: node})(function).remote(*arguments)


def _probe(settings: WorkerSettings, gpus: int) -> Machine | str:
    """Runs on a node, and returns what it offers, or why it cannot run attempts."""
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # Ray may hide them all from work that asks for none
    try:
        machine = this_machine(settings.checked_sandbox(), with_gpus=bool(gpus))
        if len(machine.hardware.gpus) < gpus:
            raise ProctorError("`nvidia-smi` does not list its GPUs. Fix the driver.")
    except (ProctorError, OSError) as error:
        return explain(error)
    return machine


def _limited_to(machine: Machine, capacity: Capacity) -> Machine:
    hardware = machine.hardware.model_copy(update={"gpus": machine.hardware.gpus[: int(capacity.gpus)]})
    cores, memory = min(machine.cores, int(capacity.cores)), min(machine.memory, int(capacity.memory))
    return replace(machine, hardware=hardware, cores=cores, memory=memory)
