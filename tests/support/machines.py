"""Machines larger than the one that runs the tests, for planning only."""

from proctor.records.plan import Hardware
from proctor.runner.scheduler import Machine


def machine(*, cores, gigabytes, gpus=0, processor="any"):
    memory = gigabytes * 2**30
    hardware = Hardware(system="Linux", processor=processor, cores=cores, memory=memory, gpus=["A"] * gpus)
    return Machine(hardware, cores, memory, {})
