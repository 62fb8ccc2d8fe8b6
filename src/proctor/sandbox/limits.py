"""The resource limits of a job."""

from typing import Literal

from pydantic import Field, field_validator

from proctor.core.schemas import Bytes, Seconds, Settings
from proctor.core.units import format_duration, format_size

Limit = Literal["time", "memory", "processes", "disk", "log", "cores"]

Enforcement = Literal["cgroup", "rlimit", "affinity", "watchdog", "none"]
"""How a limit is enforced. The kernel enforces the first three exactly; the watchdog measures, then ends the job."""

SUPERVISED: dict[Limit, Enforcement] = {
    "time": "watchdog",
    "memory": "none",
    "processes": "none",
    "disk": "watchdog",
    "log": "watchdog",
    "cores": "none",
}
"""What every built-in sandbox enforces, before it adds its own."""

WALL_FACTOR = 10
"""Where a limit counts processor time, the wall clock may run this many times as long."""


class Limits(Settings):
    """What one job may use. Time is in seconds, and sizes are in bytes."""

    time: Seconds = 3600.0
    """How long it may run."""
    memory: Bytes = 8 * 2**30
    """The memory of all its processes together."""
    processes: int = Field(default=1024, ge=8, le=2**22)
    """Processes and threads alive at once."""
    disk: Bytes = 10 * 2**30
    """The space that its files in `/home` and `/tmp` may take."""
    log: Bytes = 64 * 2**20
    """Standard output and error together."""
    cores: int | None = Field(default=None, ge=1, le=2**16)
    """CPU cores. By default, an equal share of the machine's."""

    @field_validator("memory", "disk", "log")
    @classmethod
    def _has_a_unit(cls, size: int) -> int:
        if size < 1024:
            raise ValueError(f"{size} bytes is too little; give a unit, as in {size}GB or {size}MB")
        return size

    @field_validator("memory")
    @classmethod
    def _holds_a_sandbox(cls, size: int) -> int:
        if size < 16 * 2**20:
            raise ValueError(f"no sandbox starts in {format_size(size)}; give 16MB or more")
        return size

    def describe(self, limit: Limit) -> str:
        """Returns the value of `limit` as a person would write it, such as "8 GB"."""
        if limit == "time":
            return format_duration(self.time)
        if limit == "cores":
            return str(self.cores or "share of the machine")
        return f"{self.processes:,}" if limit == "processes" else format_size(getattr(self, limit))
