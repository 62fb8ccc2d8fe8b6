"""A trial attempt that tests the sandbox. `doctor` makes one, and so does each run before its agent starts."""

import socket
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from proctor.core.errors import InfrastructureError, ProctorError
from proctor.core.files import open_to_others, read_tail
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import counted, last_lines
from proctor.core.threads import usable_cores
from proctor.core.untrusted import copy_plain_files
from proctor.records.layout import FOLDERS, SUBMISSION
from proctor.runner.context import RunResources
from proctor.sandbox.bundle import program_text
from proctor.sandbox.cores import reserve_cores
from proctor.sandbox.environments import Environment, empty_environment, ensure_environment, find_environment
from proctor.sandbox.gpus import Gpu, GpuPool
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Job, Sandbox

_PORT = 5000
_LIMITS = Limits(time=600)
_HEADER, _ROW = "id,target\n", "1,2\n"
_BROKEN = (
    "PROCTOR_HOME must be on a disk that lets programs run, and `proctor clean --all` has a damaged environment "
    "built again."
)
_SCRIPT = """#!/bin/sh
set -e
python=$(command -v python || command -v python3 || echo /opt/conda/bin/python)
if [ -n "$AGENT_ENV" ]; then "$AGENT_ENV/bin/python" -I -S -c ''; fi
if [ -n "$TRY_CUDA" ]; then "$python" -I /home/cuda_probe.py; fi
: > "${TMPDIR:-/tmp}/trial"
cat /home/data/header.csv > /home/submission/submission.csv
"$python" -I -S -c '
import _socket, os
connection = _socket.socket()
connection.connect(("127.0.0.1", int(os.environ["HARNESS"].partition(":")[2])))
os.write(1, connection.recv(99))
' >> /home/submission/submission.csv
"""


def try_resources(resources: RunResources) -> None:
    """Makes a trial attempt in each environment that a run's agent will have, on all the GPUs that it may get."""
    for environment in dict.fromkeys(ready.environment for ready in resources.tasks.values()):
        try_attempt(
            resources.sandbox,
            environment,
            agent_environment=resources.agent_environment,
            image=resources.image,
            gpus=resources.gpus.all,
        )


def try_machine(sandbox: Sandbox, environment_name: str | None, image: str | None, gpus_each: int) -> str:
    """Makes `doctor`'s trial attempt, by default in an environment without packages, and says what it has proved."""
    gpus = GpuPool(gpus_each, 1).all
    if image:
        environment = find_environment("standard")  # the image takes its place
    elif environment_name:
        environment = ensure_environment(environment_name, sandbox.python())
    else:
        environment = empty_environment(sandbox.python())
    try_attempt(sandbox, environment, image=image, gpus=gpus)
    proved = "a trial attempt ran, and its submission was collected"
    if not gpus:
        return proved
    untried = "" if image or environment_name else "\nAdd --environment NAME to try its CUDA and torch on them too."
    return f"{proved}; CUDA starts on {counted(len(gpus), 'GPU')}{untried}"


def try_attempt(
    sandbox: Sandbox,
    environment: Environment,
    *,
    agent_environment: Environment | None = None,
    image: str | None = None,
    gpus: Sequence[Gpu] = (),
) -> None:
    """Runs a job that reads its data, asks the harness, uses its GPUs and hands in a file, and collects that file.

    Raises ProctorError, with the cause and the next step, if any of that fails.
    """
    with (
        activity("Trying the GPUs") if gpus else nullcontext(),
        scratch() as work,
        reserve_cores(usable_cores()) as cores,
    ):
        _lay_out(work)
        job = Job(
            command=["/bin/sh", "-c", "/home/trial.sh"],
            scratch=work / "job",
            log=work / "log",
            environment=environment,
            agent_environment=agent_environment,
            limits=_LIMITS,
            mounts={"/home/data": work / "data"},
            texts={"/home/trial.sh": _SCRIPT, "/home/cuda_probe.py": program_text("cuda_probe.py")},
            variables={"HARNESS": f"localhost:{_PORT}", "TRY_CUDA": "yes" if gpus else ""},
            workdir="/home/code",
            ports={_PORT: _answer},
            cores=cores,
            gpus=gpus,
            image=image,
            may_trap_signals=False,
        )
        failed = f"A trial attempt failed under --sandbox {sandbox.name}."
        try:
            outcome = sandbox.run(job)
        except InfrastructureError as error:
            raise ProctorError(f"{failed} {error}") from None
        if outcome.exit_code != 0 or outcome.limit:
            said = last_lines(read_tail(job.log))
            advice = "" if "cannot be used." in said else f" {_BROKEN}"
            raise ProctorError(f"{failed} It {outcome.describe(_LIMITS)}.{advice} It said:\n{said}")
        copy_plain_files(job.home / "submission", work / "attempt/submission")
        handed_in = work / "attempt" / SUBMISSION
        if not handed_in.is_file() or handed_in.read_text(errors="replace") != _HEADER + _ROW:
            raise ProctorError(
                f"{failed} What it handed in did not arrive. The sandbox must share this machine's files: use no "
                "remote Docker, and point PROCTOR_HOME at a folder that it shares."
            )


def _lay_out(work: Path) -> None:
    for folder in ("data", "attempt", *(f"job/home/{name}" for name in FOLDERS)):
        (work / folder).mkdir(parents=True)
    (work / "data/header.csv").write_text(_HEADER)
    open_to_others(work / "data")


def _answer(connection: socket.socket) -> None:
    with connection, suppress(ConnectionError):
        connection.sendall(_ROW.encode())
