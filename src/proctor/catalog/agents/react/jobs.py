"""Background jobs. Each leaves its output and exit code in files, which outlast an interruption."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from proctor_agent import status

FOLDER = Path(os.environ["LOGS_DIR"], "jobs")
TAIL = 6000
"""Bytes of a job's output that a check shows."""

_started: dict[int, subprocess.Popen[bytes]] = {}


def start_job(command: str) -> str:
    """Start a shell command in the background, with no time limit of its own, and go on working meanwhile."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    job = max([*_started, len(list(FOLDER.glob("*.log")))]) + 1
    with (FOLDER / f"{job}.log").open("wb") as log:
        _started[job] = subprocess.Popen(
            ["sh", "-c", '"$0" -c "$1"; echo $? > "$2"', shutil.which("bash") or "sh", command, FOLDER / f"{job}.exit"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    return f"Started job {job}. Its output goes to {log.name}."


def check_job(job: int, wait_seconds: float = 0) -> str:
    """Show a job's state and latest output, after waiting up to wait_seconds for it to end.

    Waiting costs no money, and stops after four fifths of the time left.
    """
    log, ending = FOLDER / f"{job}.log", FOLDER / f"{job}.exit"
    if not log.exists():
        raise ValueError(f"there is no job {job}.")
    if process := _started.get(job):
        with suppress(subprocess.TimeoutExpired):
            # A wait to the very end would leave no time to hand in what the job has made.
            process.wait(max(0, min(wait_seconds, 0.8 * status().seconds_left)))
    if process and process.returncode is None:
        state = "is running"
    elif ending.exists():
        state = f"ended with exit code {ending.read_text().strip()}"
    else:
        state = "was stopped before it ended"
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - TAIL, 0))
        return f"Job {job} {state}. The end of its output:\n{file.read(TAIL).decode(errors='replace')}"


def cancel_job(job: int) -> str:
    """Kill a job and the processes that it started."""
    if process := _started.get(job):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return check_job(job)
