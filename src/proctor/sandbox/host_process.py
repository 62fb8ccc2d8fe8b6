"""Running a job's command as a supervised child process of the harness."""

import os
import signal
import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from proctor.sandbox.advice import ENDED_FROM_OUTSIDE, fault
from proctor.sandbox.counters import CpuTally
from proctor.sandbox.monitors import HostMemoryKills, disk_monitor
from proctor.sandbox.protocol import Accept, Job, Outcome
from proctor.sandbox.supervisor import supervise


def run_process(
    job: Job,
    command: Sequence[str],
    *,
    workdir: Path,
    variables: Mapping[str, str],
    listeners: Mapping[socket.socket, Accept],
) -> Outcome:
    """Runs a command on the host, and ends it with its descendants. Any isolation is up to the command itself.

    It writes the job's log, obeys `should_stop`, and enforces the time, disk and log limits by watchdog.

    Args:
        job: The job that the command carries out.
        command: The host's command, such as a container runtime with the job's command as its last arguments.
        workdir: The host folder to start it in.
        variables: All its environment variables. It inherits none.
        listeners: Listening sockets that the job can reach, each with its handler from `job.ports`.

    Returns:
        How the job ended.

    Raises:
        InfrastructureError: If the command cannot be started, or is ended from outside.
    """
    with ExitStack() as stack:
        process = _Command(stack)
        if job.take_cpu_meter:
            job.take_cpu_meter(process.cpu_seconds)
        return supervise(
            job,
            process,
            output=process.start(command, workdir, variables),
            listeners=listeners,
            monitors=[disk_monitor(job)],
            end_all=process.end_all,
        )


class _Command:
    """A command, and beside it a `cat` in a session of its own, which only a signal from outside the job will end."""

    _process: subprocess.Popen[bytes]

    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._cpu, self._kills = stack, CpuTally(), HostMemoryKills()
        self._ended, self._ender = (stack.enter_context(end) for end in socket.socketpair())

    def start(self, command: Sequence[str], workdir: Path, variables: Mapping[str, str]) -> int:
        """Starts the command, and returns the file descriptor of its output."""
        try:
            witness = subprocess.Popen(["cat"], env={"PATH": os.defpath}, stdin=subprocess.PIPE, start_new_session=True)
            self._witness = self._stack.enter_context(witness)
            self._stack.callback(witness.kill)
            self._process = subprocess.Popen(
                command,
                cwd=workdir,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise fault(f"could not start {error.filename or command[0]}: {error.strerror}") from None
        assert self._process.stdout
        self._stack.enter_context(self._process.stdout)
        waiter = threading.Thread(target=self._wait, daemon=True)
        waiter.start()
        self._stack.callback(waiter.join)
        self._stack.callback(self.end_all)
        return self._process.stdout.fileno()

    def _wait(self) -> None:
        self._process.wait()
        self.end_all()
        self._ender.send(b"!")

    def fileno(self) -> int:
        return self._ended.fileno()

    def poll(self) -> int | None:
        if self._witness.poll() is not None:
            raise fault(ENDED_FROM_OUTSIDE)
        status = self._process.returncode
        exit_code = 128 - status if status is not None and status < 0 else status
        self._kills.check(exit_code)
        return exit_code

    def cpu_seconds(self) -> float:
        times = {}
        for process in _tree(self._process):
            with suppress(psutil.Error):
                used = process.cpu_times()
                times[process.pid] = (used.user + used.system, used.children_user + used.children_system)
        return self._cpu.add(times)

    def end_all(self) -> None:
        """Ends the process group and all descendants. A daemon that has left both survives."""
        tree = _tree(self._process)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        for process in tree:
            with suppress(psutil.Error):
                process.kill()
        self._process.wait()


def _tree(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    if process.returncode is None:  # after that, the pid could be another's
        with suppress(psutil.Error):
            top = psutil.Process(process.pid)
            return [top, *top.children(recursive=True)]
    return []
