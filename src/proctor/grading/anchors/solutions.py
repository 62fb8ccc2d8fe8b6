"""Running a table task's solutions as an agent would be run. A task that has none gets `automl`."""

from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.core.files import is_by_product, read_tail
from proctor.core.home import CATALOG
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import last_lines
from proctor.core.untrusted import copy_plain_files
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.protocol import Job, Sandbox
from proctor.tasks.scripts import REPEATABLE
from proctor.tasks.starter import write_solutions, write_starter
from proctor.tasks.task import Task, TaskData

_SOLUTIONS = ("baseline", "reference")

_FOLDERS = {"DATA_DIR": "data", "SUBMISSION_DIR": "submission", "CODE_DIR": "code", "LOGS_DIR": "logs"}


class SolutionError(ProctorError):
    """One of a task's own solutions failed."""


def solution_names(task: Task) -> list[str]:
    return [name for name in _SOLUTIONS if not task.solutions or (task.solutions / f"{name}.py").is_file()]


def run_solution(task: Task, data: TaskData, name: str, sandbox: Sandbox, out: Path) -> Path:
    """Runs a solution and returns its submission, in the new folder `out`. As the baseline, `automl` fits one model."""
    with scratch() as work, activity(f"Measuring the {name} of {task.id}"):
        home = make_home(task, work)
        if task.solutions:
            write_solutions(task, home / "solutions")
            run_like_agent(task, data, sandbox, home, f"/home/solutions/{name}.py", str(task.solutions / f"{name}.py"))
        else:
            copy_plain_files(CATALOG / "agents" / "automl", home / "solutions", skip=is_by_product)
            variables = {"AUTOML_MODELS": "1"} if name == "baseline" else {}
            run_like_agent(task, data, sandbox, home, "/home/solutions/main.py", "automl", **variables)
        copy_plain_files(home / "submission", out)
    return out / "submission.csv"


def make_home(task: Task, work: Path) -> Path:
    """Returns a home like an agent's, with the starter, made in the empty folder `work`."""
    home = work / "job" / "home"
    for folder in ("submission", "code", "logs"):
        (home / folder).mkdir(parents=True)
    write_starter(task, home / "code")
    return home


def run_like_agent(
    task: Task, data: TaskData, sandbox: Sandbox, home: Path, script: str, what: str, **variables: str
) -> None:
    """Runs a script in a `make_home`, under the task's limits. If it fails, SolutionError names `what`."""
    variables |= {variable: f"/home/{folder}" for variable, folder in _FOLDERS.items()}
    job = Job(
        command=["python", script],
        scratch=home.parent,
        log=home.parents[1] / "log",
        environment=ensure_environment(task.config.environment, sandbox.python()),
        limits=task.limits,
        mounts={"/home/data": data.public},
        variables={**variables, **REPEATABLE, "PROCTOR_SEED": "0", "TIME_LIMIT_SECS": f"{task.limits.time:.0f}"},
        workdir="/home/code",
        hidden=task.secret_paths,
    )
    outcome = sandbox.run(job)
    if outcome.exit_code != 0 or outcome.limit:
        said = last_lines(read_tail(job.log))
        raise SolutionError(f"{what} {outcome.describe(task.limits)}. Its last output:\n{said}")
