"""`--sandbox none`: the job runs as the user, with everything that the user can reach."""

import os
import re
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from proctor.sandbox.advice import ENDED_FROM_OUTSIDE, fault
from proctor.sandbox.counters import CpuTally
from proctor.sandbox.filesystem import restore_workdir
from proctor.sandbox.gpus import driver_libraries
from proctor.sandbox.hosted import Hosted
from proctor.sandbox.limits import Enforcement, Limit
from proctor.sandbox.monitors import HostMemoryKills, disk_gauge
from proctor.sandbox.protocol import Job, Outcome
from proctor.sandbox.supervisor import supervise


class Unconfined(Hosted):
    """There is no /home of its own here, so such paths and ports are rewritten in all that the job is told."""

    name = "none"

    def check(self) -> None:
        """It needs nothing."""

    def enforcement(self) -> dict[Limit, Enforcement]:
        return {
            "time": "watchdog",
            "memory": "none",
            "processes": "none",
            "disk": "watchdog",
            "log": "watchdog",
            "cores": "none",
        }

    def run(self, job: Job) -> Outcome:
        for folder in (job.home, job.scratch / "tmp"):
            folder.mkdir(exist_ok=True)
        with ExitStack() as stack:
            listeners = {port: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for port in job.ports}
            restore_workdir(job.scratch, job.workdir)
            names = {path.name for path in job.home.iterdir()}
            names |= {path.split("/")[2] for path in (*job.mounts, *job.texts)}
            places = {f"/home/{name}": str(job.home / name) for name in names}
            places |= {f"localhost:{port}": f"localhost:{at.getsockname()[1]}" for port, at in listeners.items()}
            pattern = "|".join(rf"(?<![\w.]){re.escape(place)}(?![\w-])" for place in places) or "(?!)"

            def here(text: str) -> str:
                return re.sub(pattern, lambda found: places[found[0]], text)

            for path, source in job.mounts.items():
                link = job.home / path.removeprefix("/home/")
                link.parent.mkdir(exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(source)
            for path, text in job.texts.items():
                file = job.home / path.removeprefix("/home/")
                file.unlink(missing_ok=True)
                file.write_text(here(text), encoding="utf-8")
                file.chmod(0o555 if text.startswith("#!") else 0o444)
            path = f"{job.environment.folder / 'bin'}:{os.environ.get('PATH', os.defpath)}"
            driver = driver_libraries(job.gpus)
            variables = {
                **job.all_variables(path, str(job.agent_environment and job.agent_environment.folder)),
                "HOME": str(job.home),
                "TMPDIR": str(job.scratch / "tmp"),
                "PYTHONDONTWRITEBYTECODE": "1",  # nothing here is read-only
                **({"LD_LIBRARY_PATH": str(driver[0].parent)} if driver else {}),
                **{name: here(value) for name, value in job.variables.items()},
            }
            workdir = job.home / job.workdir.removeprefix("/home").lstrip("/")
            process = _Command(stack)
            if job.take_cpu_meter:
                job.take_cpu_meter(process.cpu_seconds)
            return supervise(
                job,
                process,
                output=process.start([here(word) for word in job.command], workdir, variables),
                listeners={listeners[port]: accept for port, accept in job.ports.items()},
                gauges=[disk_gauge(job)],
                end_all=process.end_all,
            )


class _Command:
    """A command, and beside it a `cat` in a session of its own, which only a signal from outside the job will end."""

    _process: subprocess.Popen[bytes]

    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._cpu, self._kills = stack, CpuTally(), HostMemoryKills()
        self._ended, self._ender = (stack.enter_context(end) for end in socket.socketpair())

    def start(self, command: list[str], workdir: Path, variables: dict[str, str]) -> int:
        """Returns the file of its output."""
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
