"""A task as an environment that a program steps through."""

import logging
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from proctor.core.config import INTERACTIVE_OPTIONS, RunConfig
from proctor.core.errors import ProctorError, os_errors_explained
from proctor.core.units import parse_duration
from proctor.env.connection import BadMessage
from proctor.env.session import InteractiveSession, warm_caches
from proctor.records.event_types import CommandedEvent, ObservedEvent
from proctor.records.result import Attempt
from proctor.tasks.catalog import TaskName, load_task

_log = logging.getLogger(__name__)

_LONGEST_COMMAND = 2**20
_MOST_OUTPUT = 2**15 + 100
"""Both ends of a long output, and the line between them."""


@dataclass(frozen=True)
class Observation:
    """The outcome of one command in a `Gym`. It never holds a score."""

    output: str
    """Standard output and error together. Of more than 32 KB, the first and the last 16 KB."""
    exit_code: int | None
    """The command's exit status. None if its timeout, or the end of the attempt, cut it short."""
    timed_out: bool
    """Whether the command was ended at its own timeout."""
    seconds_left: float
    """What is left of the attempt's time limit."""
    done: bool
    """Whether the attempt is over, so that only `finish` is left."""


_OVER = Observation(output="", exit_code=None, timed_out=False, seconds_left=0.0, done=True)


class Gym:
    """Takes a task one shell command at a time, under the rules and limits of any other attempt.

    Use it in a `with` block, so that the last attempt is finished.

    These options mean what they do in `proctor.run`: `sandbox`, `base_image`, `image`, `environment`, `gpus`, `time`,
    `cores`, `memory`, `disk`, `processes`, `log_size`, `instance`, `env`, `secrets`, `network`, `allow` and `weights`.

    Args:
        task: A task's id or folder.
        out: A folder for the runs. Each `reset` makes a run of its own: `out/1`, `out/2` and so on. By default, each
            is a new folder in ./runs.
        **others: Any further option of `proctor.run` that applies to one attempt without a model.

    Raises:
        ProctorError: The task is unknown or not valid, or an option is wrong.
        TypeError: A keyword is not one of these options.
    """

    @os_errors_explained()
    def __init__(
        self,
        task: TaskName,
        *,
        out: str | os.PathLike[str] | None = None,
        sandbox: str | None = None,
        base_image: str | None = None,
        image: str | None = None,
        environment: str | None = None,
        gpus: int = 0,
        time: str | float | None = None,
        cores: int | None = None,
        memory: str | int | None = None,
        disk: str | int | None = None,
        processes: int | None = None,
        log_size: str | int | None = None,
        instance: str | None = None,
        env: Mapping[str, str] | None = None,
        secrets: Sequence[str] = (),
        network: str = "none",
        allow: Sequence[str] = (),
        weights: Sequence[str] = (),
        **others: Any,
    ) -> None:
        for name in others.keys() - set(INTERACTIVE_OPTIONS):
            raise TypeError(f"Gym() got an unexpected keyword argument {name!r}")
        self._task = load_task(task)
        self._out = None if out is None else Path(out).resolve()
        self._options = RunConfig.among({**locals(), **others, "out": None})
        self._runs: list[Path] = []
        self._session: InteractiveSession | None = None
        self._steps = 0
        self._done = False
        self._lock = threading.RLock()

    @property
    def runs(self) -> list[Path]:
        """The run folder of each attempt that has ended, as `report` takes them."""
        return list(self._runs)

    @os_errors_explained()
    def reset(self, seed: int = 0) -> str:
        """Starts a new attempt. One that is under way is finished first.

        Args:
            seed: The attempt's seed, from 0 up.

        Returns:
            The instructions that any agent would get.

        Raises:
            ProctorError: The seed or an option is not valid, or this machine cannot run the task.
        """
        if isinstance(seed, bool) or not isinstance(seed, int) or seed < 0:
            raise ProctorError(f"The seed is {seed!r}. Give a whole number from 0 up.")
        with self._lock:
            self.close()
            if not self._runs:
                warm_caches(self._task, "gym", self._options)
            out = _next_folder(self._out) if self._out else None
            try:
                session = InteractiveSession(self._task, "gym", replace(self._options, out=out, first_seed=seed))
            except BaseException:
                if out:
                    with suppress(OSError):  # it stays if there is a run in it
                        out.rmdir()
                raise
            _log.info("Began an attempt at %s with seed %d", self._task.id, seed)
            self._session, self._steps, self._done = session, 0, False
            self._if_forgotten = weakref.finalize(self, session.stop.set)
            return session.instructions

    @os_errors_explained()
    def step(self, command: str, *, timeout: str | float | None = None) -> Observation:
        """Runs a shell command. The working folder, exported variables and background jobs carry over to the next.

        Args:
            command: The command, of 1 MB at most.
            timeout: The longest that it may run, in seconds or as text such as `"90s"`. By default, the time left.

        Returns:
            Its output and exit status. A command that fails does not raise.

        Raises:
            ProctorError: No attempt is under way, or the command or the timeout is not valid.
        """
        with self._lock:
            session = self._current("step")
            _check_command(command)
            try:
                seconds = None if timeout is None else parse_duration(timeout)
            except ValueError as error:
                raise ProctorError(f"The timeout is wrong: {error}.") from None
            if self._done:
                return _OVER
            self._steps += 1
            try:
                observation = _take_step(session, self._steps, command, seconds)
            except BaseException:
                self._interrupt(session)  # or the next step would get this one's reply
                raise
            self._done = observation.done
            return observation

    @os_errors_explained()
    def finish(self) -> Attempt:
        """Ends the attempt, unless a limit has, and grades what is in /home/submission.

        Returns:
            The attempt, with its grade.

        Raises:
            ProctorError: No attempt is under way.
        """
        with self._lock:
            session = self._current("finish")
            session.link.send(finish=True)
            return self._wait_for_grade(session)

    def close(self) -> None:
        """Finishes the attempt that is under way, if there is one."""
        with self._lock:
            if self._session:
                self.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        with self._lock:
            if not self._session or kind is None:
                self.close()
            elif issubclass(kind, Exception):
                # The caller is the agent, and it has crashed: `agent_error`, and graded as ever.
                self._session.link.hang_up()
                self._wait_for_grade(self._session)
            else:
                self._interrupt(self._session)

    def _current(self, wanted: str) -> InteractiveSession:
        if not self._session:
            state = "The last attempt is over" if self._runs else "No attempt has begun"
            raise ProctorError(f"{state}, so there is none to {wanted}. Call reset() to start one.")
        return self._session

    def _interrupt(self, session: InteractiveSession) -> None:
        session.stop.set()
        self._wait_for_grade(session)

    def _wait_for_grade(self, session: InteractiveSession) -> Attempt:
        self._session = None
        self._if_forgotten.detach()
        run = session.wait()
        self._runs.append(run.path)
        return run.attempts[0]


def _take_step(session: InteractiveSession, number: int, command: str, timeout: float | None) -> Observation:
    session.record(CommandedEvent(step=number, command=command, timeout=timeout))
    session.link.send(command=command, timeout=timeout)
    output, exit_code, done = bytearray(), None, True
    with session.guarding():
        while (message := session.link.receive()) and message.output is not None:
            if len(output) + len(message.output) > _MOST_OUTPUT:
                raise BadMessage("a command's output was not clipped")
            output += message.output
        if message:
            if "exit_code" not in message.model_fields_set:
                raise BadMessage("a message came out of turn")
            exit_code, done = message.exit_code, False
    observation = Observation(
        output=output.decode(errors="replace"),
        exit_code=exit_code,
        timed_out=exit_code is None and not done,
        seconds_left=0.0 if done else round(session.seconds_left, 3),
        done=done,
    )
    session.record(ObservedEvent(step=number, **vars(observation)))
    return observation


def _check_command(command: object) -> None:
    if not isinstance(command, str):
        raise ProctorError(f"The command is of type {type(command).__name__}. Give one string, as a shell reads it.")
    try:
        data = command.encode()
    except UnicodeEncodeError:
        data = b"\0"
    if b"\0" in data:
        raise ProctorError("The command holds a NUL or a lone surrogate, which no shell takes. Write it as an escape.")
    if len(data) > _LONGEST_COMMAND:
        raise ProctorError("The command is over 1 MB. Split it into several steps.")


def _next_folder(out: Path) -> Path:
    """Makes the next numbered folder in `out`, atomically, so that several gyms can share one `out`."""
    out.mkdir(parents=True, exist_ok=True)
    number = 1
    while True:
        with suppress(FileExistsError):
            (out / str(number)).mkdir()
            return out / str(number)
        number += 1
