"""Runs mypy (strict) over the scripts in the catalogue, or over the task folders that are named.

Their names clash (every task has a prepare.py) and their folders' names are no module names. So a copy
is checked, in which each task is a package and imports its own modules by their full names. A solution
lies over a copy of the starter, as when it runs. An agent is checked by itself.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CATALOG = ROOT / "src/proctor/catalog"
UNTYPED = {
    # The task is to tidy these two.
    CATALOG / "tasks/heartbeat-refactoring/starter/heartbeat.py",
    CATALOG / "tasks/heartbeat-refactoring/starter/utils.py",
    # It imports torch, which is not installed.
    CATALOG / "tasks/speaker-network-to-numpy/starter/network.py",
    # It imports a module that each draw writes.
    CATALOG / "families/silent-bugs/starter/method.py",
}


def mypy(cache: str, *arguments: str | Path) -> int:
    command = [sys.executable, "-m", "mypy", "--cache-dir", f".mypy_cache/{cache}", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, check=False).returncode


def copy_as_package(folders: list[Path], root: Path, package: str, pattern: str = "**/*.py") -> None:
    """Later folders lie over earlier ones."""
    scripts = {script.relative_to(folder): script for folder in folders for script in folder.glob(pattern)}
    own = "|".join({path.parts[0].removesuffix(".py") for path in scripts})
    for path, script in scripts.items():
        if script in UNTYPED:
            continue
        text = re.sub(rf"(?m)^(\s*)from ({own})\b", rf"\1from {package}.\2", script.read_text())
        text = re.sub(rf"(?m)^(\s*)import ({own})$", rf"\1from {package} import \2", text)
        copy = root.joinpath(*package.split("."), path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text)


def check_tasks(tasks: list[Path]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for task in tasks:
            name, starter, solutions = f"tasks.{task.name.replace('-', '_')}", task / "starter", task / "solutions"
            copy_as_package([task], root, f"{name}.trusted", "*.py")
            copy_as_package([starter], root, f"{name}.starter")
            copy_as_package([solutions], root, f"{name}.solutions", "*.py")
            for overlay in solutions.glob("[!_]*/"):
                copy_as_package([starter, overlay], root, f"{name}.{overlay.name}")
        for package in [path for path in root.rglob("*") if path.is_dir()]:
            (package / "__init__.py").touch()
        return mypy("tasks", root / "tasks", *CATALOG.glob("kit/**/*.py"))


def main() -> int:
    if sys.argv[1:]:
        return check_tasks([Path(name).resolve() for name in sys.argv[1:]])
    candidates = ROOT.glob("benchmarks/frontier/candidates/*/")
    statuses = [check_tasks(sorted([*CATALOG.glob("tasks/*/"), *CATALOG.glob("families/*/"), *candidates]))]
    statuses.append(mypy("agents", *CATALOG.glob("agent_kit/**/*.py")))
    statuses.append(mypy("agents", *CATALOG.glob("upstream_kit/*.py")))
    for agent in sorted([*CATALOG.glob("agents/*"), *CATALOG.glob("remotes/*")]):
        if scripts := sorted(agent.glob("*.py")):
            statuses.append(mypy("agents", *scripts))
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main())
