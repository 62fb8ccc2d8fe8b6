"""Where registered benchmarks are stored in PROCTOR_HOME.

upstream/<benchmark>/registration.json
upstream/<benchmark>/code/                   a copy of their modules, as they were at the recorded commit
upstream/<benchmark>/tasks/<prefix>/<name>/  the task <prefix>/<name>
upstream/<benchmark>/suites/<prefix>/<name>.txt

The prefix is the benchmark's name, with OBFUSCATED after it for their obfuscated descriptions.
"""

import os
from pathlib import Path

from proctor.core.home import proctor_home
from proctor.tasks.names import is_plain_name

OBFUSCATED = "-obfuscated"
REGISTRATION, CODE = "registration.json", "code"


def benchmark_folder(benchmark: str) -> Path:
    return proctor_home() / "upstream" / benchmark


def code_beside(task: Path) -> Path:
    """Returns the copy of the benchmark's modules for a task's folder, which a cluster's node may have received."""
    return task.parents[2] / CODE


def registered() -> list[str]:
    found = (file.parent.name for file in benchmark_folder("").glob(f"*/{REGISTRATION}"))
    return sorted(filter(is_plain_name, found))


def task_folder(task_id: str) -> Path | None:
    folder = _place("tasks", task_id)
    return folder if folder and os.path.isfile(folder / "task.toml") else None


def suite_file(name: str) -> Path | None:
    file = _place("suites", f"{name}.txt")
    return file if file and os.path.isfile(file) else None


def _place(kind: str, name: str) -> Path | None:
    parts = name.split("/")
    if len(parts) != 2 or not all(map(is_plain_name, parts)):
        return None
    return benchmark_folder(parts[0].removesuffix(OBFUSCATED)) / kind / name
