"""The bubblewrap sandbox: Linux namespaces, with no daemon and no image."""

import os
import platform
import resource
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import psutil

from proctor.core.errors import ProctorError, explain
from proctor.sandbox.advice import (
    ENDED_FROM_OUTSIDE,
    bubblewrap_failure,
    diagnose_limits,
    diagnose_tools,
    failed_start,
    fault,
    install_command,
)
from proctor.sandbox.bundle import program_text
from proctor.sandbox.cgroups import Cgroup, usable_parents
from proctor.sandbox.cores import pin
from proctor.sandbox.counters import CpuTally, process_fields, unlinked_bytes
from proctor.sandbox.filesystem import (
    AGENT_ENVIRONMENT,
    ENVIRONMENT,
    SYSTEM_PATH,
    chown_tree,
    clear_mount_points,
    etc_files,
    prepare_scratch,
    spare_user,
    system_arguments,
    text_files,
)
from proctor.sandbox.gpus import DRIVER, device_files, driver_libraries
from proctor.sandbox.limits import SUPERVISED, Enforcement, Limit
from proctor.sandbox.monitors import HostMemoryKills, Monitor, disk_monitor, memory_exceeds
from proctor.sandbox.protocol import Diagnostic, Job, Outcome, Sandbox
from proctor.sandbox.pythons import base_python
from proctor.sandbox.seccomp import system_call_filter
from proctor.sandbox.supervisor import supervise

_INIT = program_text("first_process.py", "init.py")
_AGENT_ID = 1000
_START_TIMEOUT, _END_TIMEOUT = 60, 30
_CREDENTIALS = struct.Struct("iII")


class Bubblewrap(Sandbox):
    """Runs each job in its own namespaces, with the host's system programs mounted read-only."""

    name = "bubblewrap"
    isolates = True

    def check(self) -> None:
        _working_program()

    def diagnose(self) -> list[Diagnostic]:
        (start,) = super().diagnose()
        if start.status == "ok" and not system_call_filter(platform.machine()):
            start = Diagnostic(
                "sandbox", "warning", f"{start.detail}, but with no system call filter on this processor"
            )
        return [start, diagnose_limits(self.enforcement()), diagnose_tools()] if sys.platform == "linux" else [start]

    def enforcement(self) -> dict[Limit, Enforcement]:
        cgroups = usable_parents()
        return {
            **SUPERVISED,
            "memory": "cgroup" if "memory" in cgroups else "watchdog",
            "processes": "cgroup" if "processes" in cgroups else "rlimit",
            "cores": "affinity",
        }

    def run(self, job: Job) -> Outcome:
        parents = dict(usable_parents())
        if not (job.take_cpu_meter or job.counts_cpu_time):
            parents.pop("time", None)  # joining a cgroup is slow
        cgroup = Cgroup(parents)
        with ExitStack() as stack:
            stack.callback(cgroup.remove)
            control, inner = (stack.enter_context(end) for end in socket.socketpair())
            control.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            try:
                bubblewrap, output, first = _start(job, inner, stack)
                inner.close()
                # Joining a cgroup waits for the kernel about as long as the sandbox takes to start, so they overlap.
                if first:
                    with suppress(ProcessLookupError):  # the output of the failed start says more
                        cgroup.add(first)
                pid, listeners = _receive_ports(job, control, bubblewrap, output, stack)
                root = os.open(f"/proc/{pid}/root", os.O_PATH)  # before the first process forbids tracing
                stack.callback(os.close, root)
                process = _FirstProcess(bubblewrap, pid, control, cgroup, root)
                stack.callback(process.end_all)
                if pid != first:
                    cgroup.add(pid)
                cgroup.set_limits(job.limits)
                _set_process_limits(pid, job)
                pin(pid, job.cores)
                if job.take_cpu_meter:
                    job.take_cpu_meter(process.cpu_seconds)
                control.sendall(b"!")
            except (OSError, psutil.Error) as error:
                raise failed_start(explain(error) if isinstance(error, OSError) else str(error)) from None
            control.setblocking(False)
            return supervise(
                job,
                process,
                output=output,
                listeners=dict(zip(listeners, job.ports.values(), strict=True)),
                monitors=process.monitors(job),
                end_all=process.end_all,
            )


class _FirstProcess:
    """The host's end of init.py. A job can reach neither that nor bubblewrap, so their deaths are the host's fault."""

    def __init__(
        self, bubblewrap: subprocess.Popen[bytes], pid: int, control: socket.socket, cgroup: Cgroup, root: int
    ) -> None:
        self._bubblewrap, self._process, self._control = bubblewrap, psutil.Process(pid), control
        self._cgroup, self._tally = cgroup, CpuTally()
        self._root, self._proc = f"/proc/self/fd/{root}", f"/proc/self/fd/{root}/proc"
        self._kills = None if "memory" in usable_parents() else HostMemoryKills()
        self._received, self._cpu_seconds = b"", 0.0
        self._reports: dict[str, str] = {}

    def fileno(self) -> int:
        return self._control.fileno()

    def poll(self) -> int | None:
        try:
            block = self._control.recv(2**16)
            is_alive = bool(block)
            self._received += block
            self._reports = dict(line.partition(" ")[::2] for line in self._received.decode().split("\n")[:-1])
        except BlockingIOError:
            is_alive = True
        except ConnectionError:
            is_alive = False
        if "fault" in self._reports or not is_alive or self._bubblewrap.poll() is not None:
            raise fault(self._reports.get("fault", ENDED_FROM_OUTSIDE))
        exit_code = int(self._reports["exit"]) if "exit" in self._reports else None
        if self._kills:
            self._kills.check(exit_code)
        return exit_code

    def cpu_seconds(self) -> float:
        if self._bubblewrap.returncode is None:  # after that, there is nothing left to read
            self._cpu_seconds = self._cgroup.cpu_seconds() or self._tally.read(self._proc)
        return self._cpu_seconds

    def monitors(self, job: Job) -> list[Monitor]:
        cgroups, device = usable_parents(), job.scratch.stat().st_dev

        def threads() -> int:
            return sum(int(fields[17]) for fields in process_fields(self._proc, "stat").values())

        def memory_and_processes() -> Limit | None:
            if "processes" in self._reports or ("processes" not in cgroups and threads() >= job.limits.processes):
                return "processes"
            if "memory" not in cgroups and memory_exceeds(self._root, job.limits.memory, device):
                return "memory"
            return self._cgroup.reached()

        return [Monitor(memory_and_processes), disk_monitor(job, lambda: unlinked_bytes(self._proc, device))]

    def end_all(self) -> None:
        """Kills the first process, which exits only after all the others."""
        deadline = time.monotonic() + _END_TIMEOUT
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        self._bubblewrap.wait()  # this waits for the first process too, unless bubblewrap was killed
        with suppress(psutil.NoSuchProcess):
            while self._process.is_running() and self._process.status() != "zombie" and time.monotonic() < deadline:
                time.sleep(0.01)


@cache
def _working_program() -> str:
    """Returns the path of `bwrap`, once a trial sandbox has started."""
    if sys.platform != "linux":
        raise ProctorError("The bubblewrap sandbox needs Linux. Elsewhere, install and start Docker.")
    program = shutil.which("bwrap")
    if not program:
        raise ProctorError(f"The sandbox needs bubblewrap. Install it: {install_command('bubblewrap')}")
    command = [program, *_namespaces(), *system_arguments(), "--proc", "/proc", "--dev", "/dev", "/bin/true"]
    trial = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if trial.returncode:
        raise ProctorError(bubblewrap_failure(program, trial.stderr))
    return program


def _namespaces(host_network: bool = False) -> list[str]:
    arguments = ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    arguments += ["--hostname", "sandbox", "--new-session", "--die-with-parent"]
    if not host_network:
        arguments.append("--unshare-net")
    if os.geteuid() == 0:
        # In a user namespace the agent would still be root to the host's files and devices, and free of
        # the process limit. So the first process keeps just enough power to make it another user.
        return [*arguments, "--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    return [*arguments, "--unshare-user", "--uid", str(_AGENT_ID), "--gid", str(_AGENT_ID)]


def _start(job: Job, inner: socket.socket, stack: ExitStack) -> tuple[subprocess.Popen[bytes], int, int | None]:
    """Returns bubblewrap, the job's output, and the host's pid of the sandbox's first process, if it has one."""
    program = _working_program()
    user = spare_user() if os.geteuid() == 0 else 0
    prepare_scratch(job.scratch, job.workdir)
    output, output_end = os.pipe()
    stack.callback(os.close, output)
    info_read, info_write = os.pipe()
    info = stack.enter_context(os.fdopen(info_read, "rb"))
    with ExitStack() as passed:
        passed.callback(os.close, output_end)
        passed.callback(os.close, info_write)
        if user:
            os.fchown(output_end, user, user)  # or the job could not open /dev/stdout
            chown_tree(job.scratch, user)
        handles = [inner.fileno(), info_write]

        def as_handle(content: bytes) -> str:
            # Not memfd_create, which conda's and uv's builds of Python lack, as they do pidfd_open.
            file = passed.enter_context(tempfile.TemporaryFile(dir=job.scratch))
            file.write(content)
            file.seek(0)
            handles.append(file.fileno())
            return str(file.fileno())

        arguments = [*_namespaces(job.host_network), "--as-pid-1", "--info-fd", str(info_write), *_mounts(job, user)]
        arguments += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]
        if calls_filter := system_call_filter(platform.machine()):
            arguments += ["--seccomp", as_handle(calls_filter)]
        # Through a file, so that the host's paths show in no command line.
        options = ["--args", as_handle(b"".join(os.fsencode(argument) + b"\0" for argument in arguments))]
        first = [str(base_python()), "-I", "-S", "-c", _INIT, str(inner.fileno())]
        first += [
            as_handle("\0".join(f"{name}={value}" for name, value in _variables(job).items()).encode()),
            str(user),
            str(0 if "processes" in usable_parents() else job.limits.processes),
        ]
        process = subprocess.Popen(
            [program, *options, *first, ",".join(map(str, job.ports)), job.workdir, *map(str.encode, job.command)],
            stdin=subprocess.DEVNULL,
            stdout=output_end,
            stderr=output_end,
            env={},
            pass_fds=handles,
            umask=0o022,
            start_new_session=True,  # Ctrl-C is for the harness, which then ends the job itself
        )
    stack.callback(process.wait)
    stack.callback(process.kill)
    line = next((line for line in info if b'"child-pid"' in line), b"")
    return process, output, int(line.partition(b":")[2].strip(b" ,\n")) if line else None


def _mounts(job: Job, user: int) -> list[str]:
    texts = text_files(job.scratch, {**etc_files(user or _AGENT_ID), **job.texts})
    driver = {f"{DRIVER}/{file.name}": file for file in driver_libraries(job.gpus)}
    mounts = {ENVIRONMENT: job.environment.folder, **job.mounts, **texts, **driver}
    pythons: tuple[Path, ...] = ()
    if job.agent_environment:
        mounts[AGENT_ENVIRONMENT] = job.agent_environment.folder
        pythons = (job.agent_environment.python.path,)
    clear_mount_points(job.scratch, mounts, pythons)
    arguments = ["--bind", str(job.home), "/home", "--bind", str(job.scratch / "tmp"), "/tmp"]
    arguments += [*system_arguments(job.hidden, pythons), "--proc", "/proc", "--dev", "/dev"]
    arguments += ["--tmpfs", "/dev/shm"]
    for target, source in mounts.items():
        arguments += ["--dir", str(Path(target).parent), "--ro-bind", str(source), target]
    for device in device_files(job.gpus):
        arguments += ["--dev-bind-try", device, device]
    if job.gpus:  # the driver's library looks its devices up here
        arguments += ["--ro-bind-try", "/sys", "/sys"]
    if job.host_network:
        arguments += ["--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]
    return arguments


def _variables(job: Job) -> dict[str, str]:
    variables = job.all_variables(f"{ENVIRONMENT}/bin:{SYSTEM_PATH}", AGENT_ENVIRONMENT)
    if driver_libraries(job.gpus):
        variables["LD_LIBRARY_PATH"] = ":".join(filter(None, [variables.get("LD_LIBRARY_PATH"), DRIVER]))
    return variables


def _receive_ports(
    job: Job, control: socket.socket, process: subprocess.Popen[bytes], output: int, stack: ExitStack
) -> tuple[int, list[socket.socket]]:
    """Waits for the first process to report. Returns its pid on the host, and the ports it opened."""
    control.settimeout(_START_TIMEOUT)
    room = socket.CMSG_SPACE(_CREDENTIALS.size) + socket.CMSG_SPACE(4 * len(job.ports))
    message = b""
    with suppress(TimeoutError, ConnectionError):
        message, extras, _, _ = control.recvmsg(1, room, socket.MSG_CMSG_CLOEXEC)
    if not message:
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        os.set_blocking(output, False)
        with suppress(BlockingIOError):
            message = os.read(output, 2**16)
        raise failed_start(message.decode(errors="replace"))
    by_kind = {kind: data for _, kind, data in extras}
    handles = memoryview(by_kind.get(socket.SCM_RIGHTS, b"")).cast("i")
    listeners = [stack.enter_context(socket.socket(fileno=handle)) for handle in handles]
    return _CREDENTIALS.unpack(by_kind[socket.SCM_CREDENTIALS])[0], listeners


def _set_process_limits(pid: int, job: Job) -> None:
    limits = {resource.RLIMIT_FSIZE: job.limits.disk, resource.RLIMIT_CORE: 0}
    if "processes" not in usable_parents():
        limits[resource.RLIMIT_NPROC] = job.limits.processes
    for kind, value in limits.items():
        ceiling = resource.getrlimit(kind)[1]
        allowed = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        resource.prlimit(pid, kind, (allowed, allowed))
    # If the whole machine runs out of memory, the kernel should pick the job and not the harness.
    Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
