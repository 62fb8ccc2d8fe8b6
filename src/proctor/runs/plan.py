"""plan.json: what a run was asked to do, resolved, and written before its first attempt."""

import os
import platform
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import psutil

from proctor.base.records import Model, Record
from proctor.metrics.registry import Direction
from proctor.sandbox.limits import Enforcement, Limit, Limits
from proctor.tasks.config import Anchors, LeaderboardKind


class PlannedAgent(Model):
    name: str
    command: str
    env: dict[str, str]
    digest: str
    """Of its files, which the run folder keeps under `agent`."""
    gets_solutions: bool


class PlannedTask(Model):
    id: str
    version: int
    origin: str
    """Its catalogue id, or its folder."""
    digest: str
    data_digest: str
    instance: str = "standard"
    environment: str
    limits: Limits
    metric: str
    direction: Direction
    anchors: Anchors
    leaderboard: LeaderboardKind | None
    problem_type: str | None
    modality: str | None
    domain: str | None
    skills: list[str]
    complexity: str | None


class PlannedEnvironment(Model):
    digest: str
    python: str
    packages: dict[str, str]


class Hardware(Model):
    system: str
    processor: str
    cores: int
    memory: int


class Plan(Record):
    id: str
    created: datetime
    proctor_version: str
    agent: PlannedAgent
    tasks: list[PlannedTask]
    seeds: int
    jobs: int
    threads: int
    """That each attempt is told to use."""
    sandbox: str
    network: str
    enforcement: dict[Limit, Enforcement]
    environments: dict[str, PlannedEnvironment]
    hardware: Hardware

    def attempts(self) -> Iterator[tuple[PlannedTask, int]]:
        """Seed by seed, so that a run which is cut short has whole seeds."""
        return ((task, seed) for seed in range(self.seeds) for task in self.tasks)

    @property
    def unranked_because(self) -> list[str]:
        reasons = {
            "the agent was given the solutions": self.agent.gets_solutions,
            "it ran without a sandbox": self.sandbox == "none",
        }
        return [reason for reason, holds in reasons.items() if holds]


def this_hardware() -> Hardware:
    cpus = Path("/proc/cpuinfo")
    lines = cpus.read_text().splitlines() if cpus.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return Hardware(
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        processor=next(names, platform.machine()),
        cores=len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1,
        memory=psutil.virtual_memory().total,
    )
