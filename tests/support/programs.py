"""Small program tasks for tests, and loading a task's own modules."""

import importlib.util
import sys
import textwrap

from proctor.core.home import CATALOG
from proctor.tasks.scripts import KIT

GRADER = """
import numpy as np
from proctor_program import expect_array

def grade(trial):
    x, y = np.loadtxt(trial.data / f"{trial.subtask}.csv", delimiter=",", unpack=True)
    with trial.start() as program:
        predicted = expect_array(program.call("predict", trial.subtask, x), "predictions", shape=x.shape)
    return {"mae": abs(predicted - y).mean() + trial.seed / 10, "rows": len(x)}
"""

SUBTASKS = '[[subtasks]]\nid = "double"\nprimary = true\n[[subtasks]]\nid = "triple"\n'

DATA = {
    "private/double.csv": "1,2\n3,6\n",
    "private/triple.csv": "1,3\n3,9\n",
    "public/dev/double.csv": "10,20\n30,60\n",
    "public/dev/triple.csv": "10,30\n30,90\n",
}

STARTER = {
    "starter/method.py": "def predict(name, x):\n    raise NotImplementedError\n",
    "starter/baselines/same.py": "def predict(name, x):\n    return x\n",
    "starter/baselines/zero.py": "def predict(name, x):\n    return 0 * x\n",
    "solutions/reference/method.py": "def predict(name, x):\n    return x * (1.5 if name == 'double' else 2)\n",
}

EXACT = "def predict(name, x):\n    return x * {'double': 2, 'triple': 3}[name]\n"


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
    return folder


def write_program_task(folder, *, program="", extra=SUBTASKS, metric="mae", files=None):
    """The answers are twice and three times 1 and 3. Each seed adds a tenth to the error. None leaves a file out."""
    config = (
        f'schema = 1\nid = "{folder.name}"\nversion = 1\ntitle = "A toy"\n[submission]\nkind = "program"\n'
        f'[score]\nmetric = "{metric}"\n[program]\n{program}\n{extra}\n'
    )
    given = {"task.toml": config, "description.md": "Write predict.\n", "grade.py": GRADER, **DATA, **STARTER}
    return write_files(folder, given | (files or {}))


def write_program(folder, method, **others):
    return write_files(folder, {"method.py": method, **others})


def load_module(path):
    """A task's module. Its neighbours are forgotten afterwards, since every task has a `grade` and a `prepare`."""
    root = next((folder for folder in path.parents if folder.name == "starter"), path.parent)
    before, search_path = set(sys.modules), list(sys.path)
    sys.path[:0] = [str(root), str(KIT)]
    spec = importlib.util.spec_from_file_location(path.stem, path)
    sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path[:] = search_path
        for name in set(sys.modules) - before:
            if str(getattr(sys.modules[name], "__file__", None)).startswith((str(root), str(CATALOG / "tasks"))):
                del sys.modules[name]
    return module
