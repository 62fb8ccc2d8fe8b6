"""The nodes of a Ray cluster: which of them can run attempts, and what each offers."""

import os
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.exceptions import RayError

from proctor.contrib.ray.autoscaler import REACTION, Wait, demanding
from proctor.contrib.ray.worker import WorkerSettings
from proctor.core.errors import ProctorError, explain
from proctor.core.progress import activity
from proctor.core.text import counted, last_lines
from proctor.gateway.addresses import Address, own_addresses, resolve
from proctor.gateway.faults import patience
from proctor.runner.scheduler import Machine, this_machine

NODE_LABEL = "ray.io/node-id"

_FRESH_FOR = 1
_PROBE_SECONDS = 180


@dataclass(frozen=True)
class Offer:
    """As `ray start` declared it."""

    name: str
    cores: float
    memory: float
    gpus: float

    def covers(self, wanted: "Offer") -> bool:
        return self.cores >= wanted.cores and self.memory >= wanted.memory and self.gpus >= wanted.gpus


class Nodes:
    """Is shared by the driver's threads. Nodes may come and go at any time."""

    def __init__(self) -> None:
        self.unfit: dict[str, str] = {}
        """Why, by id."""
        self._addresses = frozenset(own_addresses())
        self._awaited: list[Any] = []
        """Each new node's answer about its addresses. Ray lists only one, and listens on them all."""
        self._alive: dict[str, Offer] = {}
        self._looked = -float(_FRESH_FOR)
        self._lock = threading.Lock()

    def alive(self) -> dict[str, Offer]:
        with self._lock:
            if time.monotonic() > self._looked + _FRESH_FOR:
                listed = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
                for node in (node for node in listed if node["NodeID"] not in self._alive):
                    with suppress(OSError):
                        self._addresses |= set(resolve(node["NodeManagerAddress"]))
                    self._awaited.append(_ask(node["NodeID"], own_addresses))
                self._alive = {
                    node["NodeID"]: Offer(
                        f"{short(node['NodeID'])} ({node['NodeManagerAddress']})",
                        *(node["Resources"].get(kind, 0) for kind in ("CPU", "memory", "GPU")),
                    )
                    for node in listed
                }
                self._looked = time.monotonic()
            return self._alive

    def addresses(self, wait: float = 0) -> frozenset[Address]:
        """Of every node that has been seen, as far as they have answered within `wait` seconds."""
        self.alive()
        with self._lock:
            if self._awaited:
                answered, self._awaited = ray.wait(self._awaited, num_returns=len(self._awaited), timeout=wait)
                for answer in answered:
                    with suppress(RayError):  # it is gone, or has no Proctor
                        self._addresses |= ray.get(answer)
            return self._addresses

    def able(self, wanted: Offer, avoided: Collection[str]) -> list[str]:
        left_out = {*self.unfit, *avoided}
        return [node for node, offer in self.alive().items() if offer.covers(wanted) and node not in left_out]

    def survey(self, setting: WorkerSettings, gpus: int, cores: int) -> tuple[list[Machine], list[str]]:
        """The machines that can run attempts, and a warning for each other. Raises ProctorError if there is none."""
        self._scale_up(gpus, cores)
        offers = {node: offer for node, offer in self.alive().items() if offer.covers(Offer("", 1, 0, gpus))}
        if not offers:
            raise ProctorError(
                f"No node of the cluster has {_size(1, gpus)}, and no autoscaler started one. "
                "Add one with `ray start --address`, or look at `ray status`."
            )
        asked = {node: _ask(node, _probe, setting, gpus) for node in self.alive()}
        self.addresses(wait=_PROBE_SECONDS)
        machines = []
        for node, answer in asked.items():
            try:
                found = ray.get(answer, timeout=_PROBE_SECONDS)
            except RayError as error:
                found = f"Install the driver's Proctor in the Python that runs Ray there. {last_lines(str(error), 1)}"
            if isinstance(found, str):
                self.unfit[node] = found
            elif node in offers:
                machines.append(_as_offered(found, offers[node]))
        warnings = [
            f"Node {offers[node].name} is left out. {why}" for node, why in self.unfit.items() if node in offers
        ]
        if not machines:
            raise ProctorError("\n".join(["No node of the cluster can run attempts.", *warnings]))
        return machines, warnings

    def _scale_up(self, gpus: int, cores: int) -> None:
        """Has an autoscaler start a node of this size, or else one with fewer cores, unless one is running."""
        sizes = {cores: min(REACTION, patience()), 1: patience()}
        for wanted, seconds in ((Offer("", count, 0, gpus), seconds) for count, seconds in sizes.items()):
            if not self.able(wanted, ()):
                waiting = f"Waiting for the cluster to start a node with {_size(int(wanted.cores), gpus)}"
                with activity(waiting), demanding(wanted.cores, gpus):
                    wait = Wait(seconds)
                    while not (self.able(wanted, ()) or wait.is_over()):
                        time.sleep(0.2)


def _size(cores: int, gpus: int) -> str:
    parts = [counted(cores, "core")] * (cores > 1) + ["a GPU" if gpus == 1 else f"{gpus} GPUs"] * (gpus > 0)
    return " and ".join(parts) or "a core"


def short(node: str) -> str:
    return node[:8]


def _ask(node: str, function: Callable[..., object], *arguments: object) -> Any:
    """It claims no core, so a busy node answers too."""
    return ray.remote(num_cpus=0, max_retries=0, label_selector={NODE_LABEL: node})(function).remote(*arguments)


def _probe(setting: WorkerSettings, gpus: int) -> Machine | str:
    """Runs on a node. Text says why it is unfit."""
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # Ray may hide them all from work that asks for none
    try:
        machine = this_machine(setting.meet(), with_gpus=bool(gpus))
        if len(machine.hardware.gpus) < gpus:
            raise ProctorError("`nvidia-smi` does not list its GPUs. Fix the driver.")
    except (ProctorError, OSError) as error:
        return explain(error)
    return machine


def _as_offered(machine: Machine, offer: Offer) -> Machine:
    hardware = machine.hardware.model_copy(update={"gpus": machine.hardware.gpus[: int(offer.gpus)]})
    cores, memory = min(machine.cores, int(offer.cores)), min(machine.memory, int(offer.memory))
    return replace(machine, hardware=hardware, cores=cores, memory=memory)
