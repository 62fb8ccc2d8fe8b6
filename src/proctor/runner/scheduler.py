"""What each attempt takes of a machine, and so how many run at once."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from proctor.core.config import RunConfig
from proctor.core.text import counted, first_few
from proctor.core.units import format_size
from proctor.records.plan import Hardware, Plan, ResourceRequest, this_hardware
from proctor.sandbox.gpus import find_gpus
from proctor.sandbox.limits import Enforcement, Limit, Limits
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.task import Task

_USABLE_MEMORY = 0.9
"""The rest is for the system and the harness."""


@dataclass(frozen=True)
class Machine:
    """What one machine offers to attempts."""

    hardware: Hardware
    cores: int
    memory: int
    enforcement: dict[Limit, Enforcement]

    @property
    def room(self) -> ResourceRequest:
        return ResourceRequest(cores=self.cores, memory=int(self.memory * _USABLE_MEMORY))

    def holds(self, needs: ResourceRequest, gpus: int, *, shares_cores: bool) -> int:
        """How many such attempts fit at once. One always does, with what there is."""
        counts = [self.room.memory // needs.memory]
        counts += [] if shares_cores else [self.cores // needs.cores]
        counts += [len(self.hardware.gpus) // gpus] if gpus else []
        return max(1, min(counts))


@dataclass(frozen=True)
class Packing:
    machine: Machine
    """The least of those that attempts can run on."""
    limits: dict[str, Limits]
    needs: dict[str, ResourceRequest]
    jobs: int
    shares_cores: bool
    warnings: list[str]


def this_machine(sandbox: Sandbox, *, with_gpus: bool) -> Machine:
    hardware = this_hardware(find_gpus() if with_gpus else ())
    return Machine(hardware, hardware.cores, sandbox.memory(), sandbox.enforcement())


def pack(
    tasks: Sequence[Task], limits: Mapping[str, Limits], options: RunConfig, attempts: int, machines: Sequence[Machine]
) -> Packing:
    """What a task or the user states is set aside for an attempt. The rest is shared out among the jobs."""
    machines = _large_enough(machines, limits.values(), options)
    least = min(machines, key=lambda each: (each.cores, each.memory))
    machine = Machine(least.hardware, least.cores, min(each.memory for each in machines), least.enforcement)
    each = math.ceil(min(attempts, options.jobs or _jobs_unasked(limits.values(), options, machines)) / len(machines))
    if options.executor != "local":  # jobs that do not fit wait for more nodes, and must not shrink the others' share
        stated = min(given.cores or 0 for given in limits.values())
        each = min(each, _side_by_side(machine, stated, options.gpus) or each)
    fitted, warnings = _fit(tasks, limits, options, machine, each)
    needs = {}
    for task in tasks:
        given = fitted[task.id]
        is_set_aside = options.jobs is None or options.memory is not None or "memory" in task.limits.model_fields_set
        memory = min(given.memory, machine.room.memory // (1 if is_set_aside else each))
        needs[task.id] = ResourceRequest(cores=given.cores or max(1, machine.cores // each), memory=memory)
    shares_cores = each > machine.cores and not any(given.cores for given in fitted.values())
    if shares_cores:
        warnings.append(
            f"{counted(each, 'attempt')} at once share {counted(machine.cores, 'core')}, so they slow each other down, "
            "and a score that depends on time depends on its neighbours. Lower --jobs to give each its own."
        )
    if len({(other.hardware.processor, *set(other.hardware.gpus)) for other in machines}) > 1:
        warnings.append("The nodes have unlike processors or GPUs, so a score may depend on the node.")
    most = most_at_once(needs.values(), options.gpus, machines, shares_cores=shares_cores)
    jobs = min(attempts, options.jobs or min(most, _jobs_unasked(limits.values(), options, machines)))
    return Packing(machine, fitted, needs, jobs, shares_cores, warnings)


def most_at_once(
    needs: Collection[ResourceRequest], gpus: int, machines: Sequence[Machine], *, shares_cores: bool
) -> int:
    return sum(max(machine.holds(each, gpus, shares_cores=shares_cores) for each in needs) for machine in machines)


def shortfalls(plan: Plan, jobs: int, machines: Sequence[Machine]) -> Iterator[str]:
    """Where the machines of this moment give less than was asked."""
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
    """A small node must not lower the limits of all. If none is large enough, those that come nearest count."""
    cores = min(max(each.cores or 1 for each in limits), max(machine.cores for machine in machines))
    machines = [machine for machine in machines if machine.cores >= cores]
    asked = 0 if options.memory is None else max(each.memory for each in limits)
    return [machine for machine in machines if machine.memory >= asked] or machines


def _jobs_unasked(limits: Collection[Limits], options: RunConfig, machines: Sequence[Machine]) -> int:
    """One for each machine, unless it has been said how to divide one."""
    if not (options.cores or options.executor != "local"):
        return 1
    cores = min(each.cores or 0 for each in limits)
    return sum(_side_by_side(machine, cores, options.gpus) or 1 for machine in machines)


def _side_by_side(machine: Machine, cores: int, gpus: int) -> int | None:
    """How many attempts that state these cores and GPUs fit on a machine. None if they state neither."""
    counts = [machine.cores // cores] if cores else []
    counts += [len(machine.hardware.gpus) // gpus] if gpus else []
    return max(1, min(counts)) if counts else None


def _fit(
    tasks: Sequence[Task], limits: Mapping[str, Limits], options: RunConfig, machine: Machine, jobs: int
) -> tuple[dict[str, Limits], list[str]]:
    """Lowers the limits that the machine cannot keep, and warns of it.

    Otherwise the kernel would end an agent that is within its limit, and the agent would be blamed.
    """
    fitted, warnings = dict(limits), []
    whose = "This machine" if options.executor == "local" else "A node"

    def lower(names: list[str], limit: str, value: int, has: str, gets: str) -> None:
        fitted.update({name: fitted[name].model_copy(update={limit: value}) for name in names})
        if names:
            warnings.append(f"{whose} has {has}, so an attempt at {first_few(names)} gets {gets}.")

    too_many = [task.id for task in tasks if (limits[task.id].cores or 0) > machine.cores]
    lower(too_many, "cores", machine.cores, counted(machine.cores, "core"), "no more, though more were asked for")
    memory = f"{format_size(machine.memory)} of memory"
    if options.memory is None:
        share = machine.room.memory // jobs
        share -= share % (2**30 if share >= 4 * 2**30 else 2**20)  # so that like machines give like limits
        # An upstream protocol gives an attempt a whole machine. Other limits are bounds that few attempts come near.
        over = [t.id for t in tasks if limits[t.id].memory > (share if t.config.upstream else machine.memory)]
        lower(over, "memory", share, memory, f"{format_size(share)}, less than its task allows")
    elif any(each.memory > machine.memory for each in limits.values()):
        warnings.append(f"{whose} has {memory}, less than --memory, so it may end an agent that is within its limit.")
    return fitted, warnings
