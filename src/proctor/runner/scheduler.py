"""Dividing machines among attempts: what each gets, how many run at once, and which goes next."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from proctor.core.config import RunConfig
from proctor.core.text import counted, first_few
from proctor.core.units import format_size
from proctor.records.plan import Hardware, Plan, ResourceRequest, this_hardware
from proctor.sandbox.gpus import find_gpus
from proctor.sandbox.limits import Enforcement, Limit, Limits
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.task import Task

T = TypeVar("T")

_USABLE_MEMORY = 0.9
"""The share of a machine's memory that attempts may use. The rest is for the system and the harness."""


@dataclass(frozen=True)
class Machine:
    """The cores and bytes of memory that attempts may use on one machine, and how it enforces limits."""

    hardware: Hardware
    cores: int
    memory: int
    enforcement: dict[Limit, Enforcement]

    @property
    def room(self) -> ResourceRequest:
        return ResourceRequest(cores=self.cores, memory=int(self.memory * _USABLE_MEMORY))

    def holds(self, needs: ResourceRequest, gpus: int, *, shares_cores: bool) -> int:
        """Returns how many attempts of one size fit on the machine at once; at least one, even if it is too large."""
        counts = [self.room.memory // needs.memory]
        counts += [] if shares_cores else [self.cores // needs.cores]
        counts += [len(self.hardware.gpus) // gpus] if gpus else []
        return max(1, min(counts))


@dataclass(frozen=True)
class Packing:
    """The limits and the reserved resources of each task, and how many attempts run at once."""

    machine: Machine
    """The smallest machine that attempts can run on."""
    limits: dict[str, Limits]
    needs: dict[str, ResourceRequest]
    jobs: int
    shares_cores: bool
    warnings: list[str]


def this_machine(sandbox: Sandbox, *, with_gpus: bool) -> Machine:
    hardware = this_hardware(find_gpus() if with_gpus else ())
    return Machine(hardware, hardware.cores, sandbox.memory(), sandbox.enforcement())


def pack(
    tasks: Sequence[Task],
    limits: Mapping[str, Limits],
    options: RunConfig,
    attempts: int,
    machines: Sequence[Machine],
    *,
    is_local: bool = True,
) -> Packing:
    """Decides each task's cores and memory: what the task or the user asks for, or else an equal share per job."""
    machines = _large_enough(machines, limits.values(), options)
    least = min(machines, key=lambda each: (each.cores, each.memory))
    machine = Machine(least.hardware, least.cores, min(each.memory for each in machines), least.enforcement)
    stated_cores = min(given.cores or 0 for given in limits.values())
    default_jobs = 1
    if options.cores or not is_local:  # one for each machine, unless it has been said how to divide one
        default_jobs = sum(_side_by_side(other, stated_cores, options.gpus) or 1 for other in machines)
    per_machine = math.ceil(min(attempts, options.jobs or default_jobs) / len(machines))
    if not is_local:  # jobs that do not fit wait for more nodes, and must not shrink the others' share
        per_machine = min(per_machine, _side_by_side(machine, stated_cores, options.gpus) or per_machine)
    fitted, warnings = _fit(tasks, limits, options, machine, per_machine, "This machine" if is_local else "A node")
    needs = {}
    for task in tasks:
        given = fitted[task.id]
        is_set_aside = options.jobs is None or options.memory is not None or "memory" in task.limits.model_fields_set
        memory = min(given.memory, machine.room.memory // (1 if is_set_aside else per_machine))
        needs[task.id] = ResourceRequest(cores=given.cores or max(1, machine.cores // per_machine), memory=memory)
    shares_cores = per_machine > machine.cores and not any(given.cores for given in fitted.values())
    if shares_cores:
        warnings.append(
            f"{counted(per_machine, 'attempt')} at once share {counted(machine.cores, 'core')}, so they slow each "
            "other down, and a score that depends on time depends on its neighbours. "
            "Lower --jobs to give each its own."
        )
    if len({(other.hardware.processor, *set(other.hardware.gpus)) for other in machines}) > 1:
        warnings.append("The nodes have different processors or GPUs, so a score may depend on the node.")
    most = most_at_once(needs.values(), options.gpus, machines, shares_cores=shares_cores)
    jobs = min(attempts, options.jobs or min(most, default_jobs))
    return Packing(machine, fitted, needs, jobs, shares_cores, warnings)


def most_at_once(
    needs: Collection[ResourceRequest], gpus: int, machines: Sequence[Machine], *, shares_cores: bool
) -> int:
    return sum(max(machine.holds(each, gpus, shares_cores=shares_cores) for each in needs) for machine in machines)


def shortfalls(plan: Plan, jobs: int, machines: Sequence[Machine]) -> Iterator[str]:
    """Yields a warning wherever the present machines give less than the plan asks."""
    planned, cores = max(each.cores for each in plan.needs.values()), max(each.cores for each in machines)
    if planned > cores:
        yield f"Attempts were planned with {counted(planned, 'core')}, and now get {cores}. `verify` will say so."
    if (most := most_at_once(plan.needs.values(), plan.gpus, machines, shares_cores=plan.shares_cores)) < jobs:
        least = min(plan.needs.values(), key=lambda each: (each.cores, each.memory))
        yield (
            f"There is room for {counted(most, 'attempt')} at once, not {jobs}: each has "
            f"{counted(least.cores, 'core')} and {format_size(least.memory)} of memory set aside. The others wait."
        )


def _large_enough(machines: Sequence[Machine], limits: Collection[Limits], options: RunConfig) -> list[Machine]:
    """Returns the machines that meet the limits, or come nearest. A small node must not lower the limits of all."""
    cores = min(max(each.cores or 1 for each in limits), max(machine.cores for machine in machines))
    machines = [machine for machine in machines if machine.cores >= cores]
    asked = 0 if options.memory is None else max(each.memory for each in limits)
    return [machine for machine in machines if machine.memory >= asked] or machines


def _side_by_side(machine: Machine, cores: int, gpus: int) -> int | None:
    """Returns how many attempts with these cores and GPUs fit on a machine. None if they state neither."""
    counts = [machine.cores // cores] if cores else []
    counts += [len(machine.hardware.gpus) // gpus] if gpus else []
    return max(1, min(counts)) if counts else None


def _fit(
    tasks: Sequence[Task], limits: Mapping[str, Limits], options: RunConfig, machine: Machine, jobs: int, whose: str
) -> tuple[dict[str, Limits], list[str]]:
    """Lowers the limits that the machine cannot keep, and warns of it.

    Otherwise the kernel would end an agent that is within its limit, and the agent would be blamed.
    """
    fitted, warnings = dict(limits), []

    def lower(names: list[str], limit: str, value: int, has: str, gets: str) -> None:
        fitted.update({name: fitted[name].model_copy(update={limit: value}) for name in names})
        if names:
            warnings.append(f"{whose} has {has}, so an attempt at {first_few(names)} gets {gets}.")

    too_many = [task.id for task in tasks if (limits[task.id].cores or 0) > machine.cores]
    lower(too_many, "cores", machine.cores, counted(machine.cores, "core"), "no more, though more were asked for")
    memory = f"{format_size(machine.memory)} of memory"
    if options.memory is None:
        share = machine.room.memory // jobs
        share -= share % (2**30 if share >= 4 * 2**30 else 2**20)  # so that similar machines give equal limits
        # An upstream protocol gives an attempt a whole machine. Other limits are bounds that few attempts come near.
        over = [t.id for t in tasks if limits[t.id].memory > (share if t.config.upstream else machine.memory)]
        lower(over, "memory", share, memory, f"{format_size(share)}, less than its task allows")
    elif any(each.memory > machine.memory for each in limits.values()):
        warnings.append(f"{whose} has {memory}, less than --memory, so it may end an agent that is within its limit.")
    return fitted, warnings


class Queue(Generic[T]):
    """The attempts that wait for their turn. The first that fits goes next, so a small one can pass a large one.

    Without `room`, all fit; one that needs more than `room` gets the whole of it. `admits` says from the number that
    are running whether another may start, and must allow the first.
    """

    def __init__(
        self,
        waiting: Sequence[tuple[T, ResourceRequest]],
        room: ResourceRequest | None,
        *,
        shares_cores: bool,
        admits: Callable[[int], bool] = lambda running: True,
    ) -> None:
        self._cores, self._memory = (room.cores, room.memory) if room else (0, 0)
        self._by_size: dict[tuple[int, int], deque[tuple[int, T]]] = defaultdict(deque)
        for place, (item, needs) in enumerate(waiting):
            cores = 0 if shares_cores else min(needs.cores, self._cores)
            self._by_size[cores, min(needs.memory, self._memory)].append((place, item))
        self._admits, self._running = admits, 0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self) -> Iterator[T]:
        """Yields the next item that fits, and reserves its resources until the block ends. Call it once per item."""
        with self._changed:
            self._changed.wait_for(lambda: self._admits(self._running) and self._fitting())
            cores, memory = min(self._fitting(), key=lambda size: self._by_size[size][0][0])
            _, item = self._by_size[cores, memory].popleft()
            self._cores, self._memory, self._running = self._cores - cores, self._memory - memory, self._running + 1
        try:
            yield item
        finally:
            with self._changed:
                self._cores, self._memory, self._running = self._cores + cores, self._memory + memory, self._running - 1
                self._changed.notify_all()

    def _fitting(self) -> list[tuple[int, int]]:
        sizes = (size for size, items in self._by_size.items() if items)
        return [(cores, memory) for cores, memory in sizes if cores <= self._cores and memory <= self._memory]
