"""Runs mypy (strict) over the scripts in the catalogue.

Their names clash (every task has a prepare.py) and their folders' names are no module names. So a
copy is checked, in which each task is a package. An agent imports its own modules by their bare
names, and is checked by itself.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CATALOG = ROOT / "src/proctor/catalog"


def mypy(cache: str, *arguments: str | Path) -> int:
    command = [sys.executable, "-m", "mypy", "--cache-dir", f".mypy_cache/{cache}", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, check=False).returncode


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        for script in CATALOG.glob("tasks/**/*.py"):
            copy = Path(folder, str(script.relative_to(CATALOG)).replace("-", "_"))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(script, copy)
        for package in (path for path in Path(folder).rglob("*") if path.is_dir()):
            (package / "__init__.py").touch()
        statuses = [mypy("tasks", Path(folder, "tasks"), *CATALOG.glob("kit/**/*.py"))]
    statuses.append(mypy("agents", *CATALOG.glob("agent_kit/**/*.py")))
    for agent in sorted([*CATALOG.glob("agents/*"), *CATALOG.glob("remotes/*")]):
        if scripts := sorted(agent.glob("*.py")):
            statuses.append(mypy("agents", *scripts))
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main())
