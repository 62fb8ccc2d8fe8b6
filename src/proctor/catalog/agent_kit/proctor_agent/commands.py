"""Running a command that may hang, or print without end."""

import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_PIPE_SIZE = 2**20
"""The most that a pipe holds, so one read empties it."""


@dataclass(frozen=True)
class Finished:
    output: str
    """Standard output and error together, clipped."""
    exit_code: int | None
    """None if it ran out of time."""
    seconds: float

    def __str__(self) -> str:
        ending = "Out of time, and killed" if self.exit_code is None else f"Exit code {self.exit_code}"
        return f"{self.output.rstrip()}\n[{ending} after {self.seconds:.1f} s]".lstrip("\n")


def clip(text: str, limit: int) -> str:
    """Keeps `limit` characters of a text: its start and its end."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[... the middle is left out ...]\n{text[len(text) - (limit + 1) // 2 :]}"


def run_command(
    command: str | Sequence[str | Path],
    *,
    timeout: float,
    limit: int = 16_000,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Finished:
    """Runs a shell line, or a list of arguments. At the timeout its whole process group is killed."""
    started, output = time.monotonic(), bytearray()
    keep = 4 * limit + 4  # bytes at each end: more than `limit` characters, however they are encoded
    with subprocess.Popen(
        [shutil.which("bash") or "sh", "-c", command] if isinstance(command, str) else command,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdout
        pipes = [process.stdout.fileno()]
        while True:
            # Its exit ends the wait, not the pipe's: a child left in the background may hold that open.
            code = process.poll()
            if select.select(pipes, [], [], 0.01 if code is None else 0)[0]:
                block = os.read(pipes[0], _PIPE_SIZE)
                output += block
                del output[keep:-keep]
                if not block:
                    pipes.clear()
            if code is not None:
                break
            if time.monotonic() - started > timeout:
                os.killpg(process.pid, signal.SIGKILL)
                break
    return Finished(clip(output.decode(errors="replace"), limit), code, time.monotonic() - started)
