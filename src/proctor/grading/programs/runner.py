"""Running submitted programs: a trusted script, in a sandbox of its own, asks the host for a sandbox for each.

The script connects to a port. The host answers with a folder of two FIFOs, starts the program in a sandbox
that sees that folder, and ends it when the script hangs up. So calls pass straight from one sandbox to the other.
Where sandboxes cannot share a FIFO, both connect to a second port, and the host passes the bytes along.
"""

import itertools
import json
import os
import shutil
import socket
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from proctor.core.files import is_by_product, open_to_others, read_tail, remove_tree
from proctor.core.scratch import scratch
from proctor.core.text import printable
from proctor.core.untrusted import copy_plain_files
from proctor.grading.programs.connections import Control, PipeRelay
from proctor.records.grade import GraderError
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.protocol import Job, Outcome, Sandbox
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.kinds import GradingRequest
from proctor.tasks.scripts import KIT, REPEATABLE, ScriptError, read_verdict, run_script, script_job
from proctor.tasks.task import Task, TaskData

_PORT, _RELAY_PORT = 5804, 5805
_RELAY = f"localhost:{_RELAY_PORT}"
_AT_ONCE = 8
_OUTPUT_KEPT = 2000


@dataclass(frozen=True)
class ProgramRunner:
    """Runs the kit's grading scripts for one task, and the submitted programs that they ask for."""

    task: Task
    data: TaskData
    sandbox: Sandbox
    should_stop: Callable[[], bool] = lambda: False

    @classmethod
    def of(cls, request: GradingRequest) -> Self:
        """Returns the runner for a request, once its sandbox is known to work."""
        sandbox = choose_sandbox(request.sandbox)
        sandbox.check()
        return cls(request.task, request.data, sandbox, request.should_stop)

    def run(self, caller: str, code: Path, answers: Path | None, **request: object) -> tuple[Any, str]:
        """Returns the verdict of the kit's `caller`, which alone sees `answers`, and the program's last output."""
        task, program = self.task, self.task.config.program
        with scratch() as work:
            job = script_job(task, [caller], self.sandbox, work / "job", program.grader_limits)
            (work / "job/home/request.json").write_text(json.dumps({"program": program.model_dump(), **request}))
            launcher = _Launcher(self, code, work)
            channel = {"PROCTOR_PIPES": "/home/pipes"} if self.sandbox.shares_pipes else {"PROCTOR_RELAY": _RELAY}
            job = replace(
                job,
                mounts={"/home/pipes": work / "pipes", **({"/home/answers": answers} if answers else {})},
                variables={**job.variables, "PROCTOR_LAUNCHER": f"localhost:{_PORT}", **channel},
                ports={_PORT: launcher.accept, _RELAY_PORT: launcher.relay.take_grader},
                should_stop=self.should_stop,
            )
            try:
                run_script(self.sandbox, job, task.part("grade.py" if task.has_own_grader else "task.toml"))
                return read_verdict(work / "job"), launcher.output
            except ScriptError as error:
                raise GraderError(str(error)) from None
            except ValueError:
                raise GraderError("The task's grader ended without a verdict. It must return, not exit.") from None
            finally:
                launcher.finish()


class _Launcher:
    """Starts a program, in a sandbox of its own, for each connection from the grader."""

    def __init__(self, runner: ProgramRunner, code: Path, work: Path) -> None:
        self.runner, self.code, self.work = runner, code, work
        self.relay, self.output = PipeRelay(), ""
        self._numbers, self._finished = itertools.count(), False
        self._threads: list[threading.Thread] = []
        self._faults: list[Exception] = []
        (work / "pipes").mkdir()
        copy_plain_files(KIT, work / "kit", skip=lambda path: is_by_product(path) or path == "proctor_kit")
        for name in ("pipes", "kit"):
            open_to_others(work / name)

    def accept(self, control: socket.socket) -> None:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if len(self._threads) >= 2 * _AT_ONCE:  # some may only be clearing up
            self._faults.append(GraderError(f"The task's grade.py may run {_AT_ONCE} programs at once. End each."))
            control.close()
            return
        self._threads.append(threading.Thread(target=self._serve, args=(control, str(next(self._numbers)))))
        self._threads[-1].start()

    def finish(self) -> None:
        """Waits until no program is left. Raises any fault of the host, which overrides the grader's verdict."""
        self._finished = True
        for thread in self._threads:
            thread.join()
        self.relay.close()
        if self._faults:
            raise self._faults[0]

    def _serve(self, connection: socket.socket, number: str) -> None:
        folder = self.work / "programs" / number
        try:
            with closing(Control(connection)) as control:
                pipes = _make_pipes(self.work / "pipes" / number)
                control.send(number)
                outcome = self._run(control, pipes, folder)
                how = outcome.describe(self.runner.task.config.program.limits)
                control.send({"how": how, "at_limit": bool(outcome.limit)})
        except Exception as error:
            self._faults.append(error)
        finally:
            remove_tree(folder)

    def _run(self, control: Control, pipes: Path, folder: Path) -> Outcome:
        task = self.runner.task
        shutil.copytree(self.code, folder / "job/home/code")
        is_direct = self.runner.sandbox.shares_pipes
        channel = ["/home/pipe/calls", "/home/pipe/replies"] if is_direct else [_RELAY]
        job = Job(
            command=["python", "-B", "-u", "/home/kit/call_program.py", *channel],
            ports={} if is_direct else {_RELAY_PORT: partial(self.relay.take_program, folder.name)},
            scratch=folder / "job",
            log=folder / "log",
            environment=ensure_environment(task.config.environment, self.runner.sandbox.python()),
            limits=task.config.program.limits,
            mounts={"/home/kit": self.work / "kit", "/home/pipe": pipes, "/home/data": self.runner.data.public},
            variables={**REPEATABLE, "DATA_DIR": "/home/data", "CODE_DIR": "/home/code"},
            workdir="/home/code",
            hidden=task.secret_paths,
            should_stop=lambda: self._finished or control.has_hung_up,
            take_cpu_meter=control.take_meter,
        )
        outcome = self.runner.sandbox.run(job)
        self.output = printable(read_tail(job.log, _OUTPUT_KEPT)).strip()
        return outcome


def _make_pipes(folder: Path) -> Path:
    # The two sandboxes may be two users'. Nobody else can reach a scratch folder.
    folder.mkdir()
    folder.chmod(0o755)
    for name in ("calls", "replies"):
        os.mkfifo(folder / name)
        (folder / name).chmod(0o666)
    return folder
