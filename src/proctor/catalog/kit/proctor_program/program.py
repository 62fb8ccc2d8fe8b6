"""The grader's side of the pipe: calling a program that may do anything."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

from proctor_program.pipe import Pipe
from proctor_program.stopwatch import Allowance, OutOfTimeError, Stopwatch
from proctor_program.wire import WireError, encode

_START_TIME = 600
_ENDING_TIME = 5
"""The harness takes up to 2 s to tell a program's own ending from a signal that came from outside."""


class ProgramError(Exception):
    """The program is at fault. It fails the sub-task, with this reason."""

    def __init__(self, reason: str, quote: str = "", raised: Sequence[str] = ()) -> None:
        super().__init__(reason)
        self.quote = quote
        """The program's own words, such as its exception's message."""
        self.raised = next(iter(raised), None)
        """The name of the exception's type, if it raised one."""
        self.raised_kinds = list(raised)
        """That, and the names of its base classes."""


@dataclass(frozen=True)
class Ending:
    how: str
    """Such as `exited with status 1`."""
    at_limit: bool = False


class Process(Protocol):
    """Where a program runs: a sandbox for a grading, a plain process for grade.sh."""

    pipe: Pipe

    def cpu_seconds(self) -> float:
        """Returns the processor time that it has used so far, with its threads and children."""

    def end(self, patience: float) -> Ending:
        """Gives it that long to end by itself, and returns once nothing of it is left."""


class Program:
    """A running program. Any fault of it raises ProgramError."""

    def __init__(self, process: Process, allowance: Allowance, module: str, seed: int) -> None:
        self._process, self._allowance = process, allowance
        self._ending: Ending | None = None
        try:
            # No submitted code has run yet, so this time and this failure are not the program's.
            process.pipe.deadline = time.monotonic() + _START_TIME
            process.pipe.receive(allowance.reply_size)
        except (EOFError, TimeoutError):
            how = process.end(_ENDING_TIME).how
            raise RuntimeError(f"The program's process {how} before it could load the code.") from None
        self._stopwatch = Stopwatch(process.cpu_seconds, allowance)
        process.pipe.overdue = self._stopwatch.look
        try:
            self._ask(f"import {module}", "load", module, seed)
        except ProgramError:
            self._end(0)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if self.is_running and (ending := self._end(0)).at_limit and kind is None:
            raise ProgramError(f"The program {ending.how}.")

    @property
    def is_running(self) -> bool:
        """It goes on after an exception, but not after a crash or a limit."""
        return self._ending is None

    def call(self, name: str, /, *arguments: object, **keywords: object) -> Any:
        """Calls a function of the task's module, or one such as `package.module:function`."""
        return self._ask(f"{name}()", "call", None, name, list(arguments), keywords)

    def create(self, name: str, /, *arguments: object, **keywords: object) -> "Instance":
        """Makes an object that stays in the program."""
        return Instance(self, name, self._ask(f"{name}()", "create", name, list(arguments), keywords))

    def describe(self, name: str) -> Any:
        """None if it is not defined; else its `kind` and `parameters`, as the program reports them."""
        return self._ask(f"looking up {name}", "describe", name)

    def _ask(self, doing: str, *request: object) -> Any:
        if self._ending:
            raise ProgramError(f"The program had ended before {doing}.")
        message, pipe = encode(list(request)), self._process.pipe
        try:
            with self._stopwatch as pipe.deadline:
                pipe.send(message)
                reply = pipe.receive(self._allowance.reply_size)
        except OutOfTimeError as error:
            self._end(0)
            raise ProgramError(error.describe(doing)) from None
        except EOFError:
            raise ProgramError(f"The program {self._end(_ENDING_TIME).how} during {doing}.") from None
        except WireError as error:
            self._end(0)
            raise ProgramError(f"The program answered {doing} with {error}.") from None
        match reply:
            case [str("returned"), value]:
                return value
        raise _failure(doing, reply)

    def _end(self, patience: float) -> Ending:
        if not self._ending:
            self._stopwatch.read()
            self._ending = self._process.end(patience)
        return self._ending


@dataclass(frozen=True)
class Instance:
    """An object inside a program."""

    _program: Program
    _name: str
    _number: object

    def call(self, name: str, /, *arguments: object, **keywords: object) -> Any:
        return self._program._ask(f"{self._name}.{name}()", "call", self._number, name, list(arguments), keywords)


def _failure(doing: str, reply: object) -> ProgramError:
    match reply:
        case [str("unsendable"), str(what)]:
            return ProgramError(f"The program answered {doing} with {what[:200]}.")
        case [str("raised"), str(kinds), str(place), str(message)]:
            where = f" ({place[:200]})" if place else ""
            names = kinds[:1000].split() or ["an exception"]
            return ProgramError(f"The program raised {names[0][:80]} during {doing}{where}.", message[:1000], names)
    return ProgramError(f"The program answered {doing} with bytes that are no reply.")
