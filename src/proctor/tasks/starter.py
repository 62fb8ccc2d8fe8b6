"""The code that an agent starts from: the task's starter, and what the harness adds for developing on."""

import ast
import shutil
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.core.files import files_in, hash_file, is_by_product, may_hold_credentials
from proctor.core.home import CATALOG
from proctor.core.untrusted import copy_plain_files
from proctor.tasks.public_spec import description_with_results
from proctor.tasks.scripts import KIT, REPEATABLE
from proctor.tasks.task import Task

GRADE_SCRIPT, RESULTS = "grade.sh", "task_description.md"

_GRADE_SCRIPT = f"""\
#!/bin/sh
# Scores this folder on the development data. `./grade.sh --help` has the options.
cd "$(dirname "$0")" || exit
export {" ".join(f"{name}={value}" for name, value in REPEATABLE.items())}
exec python "$CODE_DIR/../grader/call_development.py" "$@"
"""


def write_starter(task: Task, code: Path) -> None:
    # Its own history could hold what was withheld, and settings that run commands.
    copy_plain_files(task.part("starter"), code, skip=is_by_product)
    if task.config.program.development:
        (code / RESULTS).write_text(description_with_results(task), encoding="utf-8")
        (code / GRADE_SCRIPT).write_text(_GRADE_SCRIPT)
        (code / GRADE_SCRIPT).chmod(0o755)


def write_solutions(task: Task, folder: Path) -> None:
    """Copies a task's solutions, for the reference agent or for measuring anchors."""
    assert task.solutions
    # Every table task gets the built-in solutions' library: on a cluster's node, a built-in task is just a folder.
    if not task.grades_folder:
        copy_plain_files(CATALOG / "solution_kit", folder, skip=is_by_product)
    copy_plain_files(task.solutions, folder, skip=is_by_product)


def write_development_grader(task: Task, folder: Path) -> None:
    """Writes the grader that grade.sh runs."""
    copy_plain_files(KIT, folder, skip=is_by_product)
    for module in shown_modules(task):
        shutil.copyfile(module, folder / module.name)


def shown_modules(task: Task) -> list[Path]:
    """Returns grade.py and the task's modules that it imports, if the agent gets them. Others may hold secrets."""
    shown = [task.part("grade.py")] if task.config.program.development else []
    for module in shown:
        for name in _imports(module):
            if name == "prepare":
                raise ProctorError(f"{module} imports prepare.py, which no agent may see. Move what they share.")
            if (file := task.part(f"{name}.py")) in task.modules and file not in shown:
                shown.append(file)
    return shown


def is_untouched(task: Task, hashes: dict[str, str]) -> bool:
    """Returns whether these file hashes are the starter's, apart from grade.sh and the results table."""
    starter = task.part("starter")
    given = {path.relative_to(starter).as_posix(): hash_file(path) for path in files_in(starter)}
    given = {path: digest for path, digest in given.items() if not any(map(may_hold_credentials, path.split("/")))}
    added = (GRADE_SCRIPT, RESULTS) if task.config.program.development else ()
    return all(given.get(path) == hashes.get(path) for path in {*given, *hashes} if path not in added)


def _imports(module: Path) -> list[str]:
    try:
        tree = ast.parse(module.read_bytes())
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ProctorError(f"{module} is not valid Python: {error}. Fix it.") from None
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.append(node.module)
    return names
