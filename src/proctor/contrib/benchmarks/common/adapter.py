"""What an adapter finds in a checkout. Adding a benchmark is a module with a `read_checkout`, named in ADAPTERS."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from proctor.core.errors import ProctorError, did_you_mean

ADAPTERS = {
    "mle-bench": "proctor.contrib.benchmarks.mle_bench.checkout",
    "timeseriesgym": "proctor.contrib.benchmarks.timeseriesgym.checkout",
    "researchgym": "proctor.contrib.benchmarks.researchgym.checkout",
}


@dataclass(frozen=True)
class FoundTask:
    name: str
    keys: dict[str, Any]
    """Of task.toml, but for its id and what all tasks of a checkout share in [upstream]."""
    description: Path
    modules: list[Path]
    """Those that its grader and preparer can import."""
    obfuscated_description: Path | None = None
    leaderboard: Path | None = None
    """Ranked, best first. It may turn out to be a pointer or a dummy."""
    files: list[Path] = field(default_factory=list)
    """Others to keep in the task's folder."""
    fill: Callable[[Path], None] | None = None
    """Writes whatever else belongs in the task's folder, which it is given."""


@dataclass(frozen=True)
class CheckoutContents:
    tasks: list[FoundTask]
    suites: dict[str, list[str]]
    default_data_dir: Path
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why, by the name of each task that cannot be registered at all."""
    stand_ins: dict[str, Path] = field(default_factory=dict)
    """Modules of ours to put beside theirs, by file name."""


class Adapter(Protocol):
    def read_checkout(self, checkout: Path) -> CheckoutContents:
        """Reads their files as data. Raises ProctorError if the folder is no checkout of this benchmark."""


def adapter_for(benchmark: str) -> Adapter:
    if benchmark not in ADAPTERS:
        raise ProctorError(
            f"There is no upstream benchmark '{benchmark}'.{did_you_mean(benchmark, ADAPTERS)} "
            f"Choose from: {', '.join(ADAPTERS)}."
        )
    return cast(Adapter, import_module(ADAPTERS[benchmark]))
