"""What the first processes of a bubblewrap sandbox and of a container share. It runs there, on Python 3.8 or later.

Only the first process can tell the host's faults from the command's own. It sees whether the command was started,
and the kernel tells it whether a signal came from outside the sandbox.
"""

from __future__ import annotations

# The public `signal` and `socket` modules would add much to the time that a sandbox takes to start.
import _signal  # type: ignore[import-not-found]
import _socket
import os
import resource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_ENDING_SIGNALS = {
    _signal.SIGHUP: "SIGHUP",
    _signal.SIGINT: "SIGINT",
    _signal.SIGQUIT: "SIGQUIT",
    _signal.SIGTERM: "SIGTERM",
}
_SENT_BY_KILL = 0
_MAX_OPEN_FILES = 2**20


class HostFaultError(Exception):
    """The job cannot go on, for a reason that is not its own. The message completes "The sandbox ..."."""


class Step:
    """Names a part of starting the command, for the message if it fails."""

    def __init__(self, doing: str) -> None:
        self._doing = doing

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and not isinstance(error, HostFaultError):
            # Not the error's own text, which could quote the value of a variable.
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise HostFaultError(f"could not {self._doing}: {reason}")


def hold_signals() -> None:
    """Keeps the signals that end a program waiting, for `check_signals`. One that is ignored, as by nohup, stays so."""
    heeded = [number for number in _ENDING_SIGNALS if _signal.getsignal(number) != _signal.SIG_IGN]
    _signal.pthread_sigmask(_signal.SIG_BLOCK, heeded)


def check_signals() -> None:
    """Raises HostFaultError if one came from outside. Such a sender has no pid in the sandbox, and shows as 0."""
    for _ in _ENDING_SIGNALS:
        if not (info := _signal.sigtimedwait(_ENDING_SIGNALS, 0)):
            return
        if info.si_code == _SENT_BY_KILL and info.si_pid == 0:
            raise HostFaultError(f"got {_ENDING_SIGNALS[info.si_signo]} from outside")


def allow_open_files() -> None:
    """Raises the soft limit, which is 1,024 in a login shell and from Docker 29 on: too few for a data loader."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _MAX_OPEN_FILES), hard))


def listen(port: int) -> _socket.socket:
    listener = _socket.socket()
    listener.bind(("127.0.0.1", port))
    listener.listen(1024)
    listener.setblocking(False)
    return listener


def start_command(
    command: list[bytes], variables: dict[bytes, bytes], workdir: str, confine: Callable[[], None]
) -> int:
    """Starts the command and returns its pid, or raises HostFaultError. The new process first calls `confine`."""
    failures, failure = os.pipe()  # closed by a successful exec, so the command itself can never write to it
    with Step("start a process"):
        child = os.fork()
    if not child:
        try:
            with Step("confine the command"):
                confine()
                _reset_signals()
            with Step(f"enter {workdir}"):
                os.chdir(workdir)
            with Step(f"start {os.fsdecode(command[0])}"):
                os.execvpe(command[0], command, variables)
        except HostFaultError as error:
            os.write(failure, str(error).encode(errors="replace"))
        finally:
            os._exit(127)
    os.close(failure)
    said = os.read(failures, 4096)
    os.close(failures)
    if said:
        raise HostFaultError(said.decode(errors="replace"))
    return child


def _reset_signals() -> None:
    # Once a user's queue of signals is full, the kernel drops their senders, and each seems to come from outside.
    if (most := resource.getrlimit(resource.RLIMIT_SIGPENDING)[0]) != resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_SIGPENDING, (most // 16, most // 16))
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these; a shell expects not to
        _signal.signal(number, _signal.SIG_DFL)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, [])


def child_alarm() -> int:
    """Returns a file that becomes readable when a child ends. Reaping is left to the caller, since handlers nest."""
    woken, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    _signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    return woken


def exit_code_of(command: int) -> int | None:
    """Returns the command's status if it has ended, as a shell would give it. Reaps orphans on the way."""
    for _ in range(1024):  # a fork bomb must not keep this process from its other work
        process, status = os.waitpid(-1, os.WNOHANG)
        if process == command:
            return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
        if not process:
            break
    return None


def end_the_rest() -> None:
    """Kills every other process in the sandbox."""
    assert os.getpid() == 1
    try:
        os.kill(-1, _signal.SIGKILL)
    except OSError:  # there is none
        return
