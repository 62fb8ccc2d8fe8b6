"""Timing whole processes."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    """Peak resident memory."""
    output: str


def run_once(command: Command) -> Measured:
    variables = {**os.environ, **command.variables}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # the first run must be able to compile both sides
    # The peer writes a cache into its working folder.
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        process = subprocess.Popen(command.words, stdout=output, stderr=subprocess.STDOUT, env=variables, cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode:
        raise SystemExit(f"{command.words} failed:\n{text}")
    return Measured(seconds, usage.ru_maxrss / 1024, text)


def side_by_side(commands: Sequence[Command], repeats: int) -> list[Measured]:
    """Each command's median time and highest peak. They take turns, so a busy spell slows both."""
    rounds = [[run_once(command) for command in commands] for _ in range(repeats)]
    return [
        Measured(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs), runs[0].output)
        for runs in zip(*rounds, strict=True)
    ]
