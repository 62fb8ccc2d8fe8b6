"""What all commands share: options, output, and the turning of errors into exit statuses."""

import json
import logging
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import Annotated, NoReturn, TextIO

import typer

from proctor.core.errors import InfrastructureError, ProctorError, explain
from proctor.core.text import one_line, printable

JUDGED_BAD, WRONG_USE, OUR_FAULT, INTERRUPTED = 1, 2, 3, 130

TASKS_HELP = "Task ids, task folders, suites, or text files of ids."

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else on standard output.")]
SandboxName = Annotated[
    str | None,
    typer.Option("--sandbox", metavar="NAME", help="bubblewrap, docker, a plugin's, or none to run without isolation."),
]


class _LogHandler(logging.Handler):
    """Writes to whatever standard error is at the time, so that a live display stays below the log."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(self.format(record))


def _start_logging(wanted: bool) -> None:
    logger = logging.getLogger("proctor")
    if wanted and logger.level != logging.DEBUG:
        handler = _LogHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.DEBUG)


Verbose = Annotated[
    bool, typer.Option("--verbose", callback=_start_logging, is_eager=True, help="Log each step to standard error.")
]

_json_stream: ContextVar[TextIO] = ContextVar("json_stream")


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2), file=_json_stream.get(sys.stdout), flush=True)


def tell(message: str) -> None:
    """Prints a message to standard error, where a program that reads the output does not get it."""
    print(printable(message), file=sys.stderr, flush=True)


def say(text: str, indent: int = 0) -> None:
    """Prints a text as one line, so that untrusted words cannot pass for a line of Proctor's own."""
    print(" " * indent + one_line(text))


def say_lines(lines: Iterable[str], indent: int = 0) -> None:
    for line in lines:
        say(line, indent)


@contextmanager
def handling(as_json: bool) -> Iterator[None]:
    """Shows progress, and ends every failure with one message. PROCTOR_DEBUG=1 adds the traceback."""
    from proctor.cli.display import Display
    from proctor.core.progress import listening

    def fail(message: str, status: int) -> NoReturn:
        if os.environ.get("PROCTOR_DEBUG"):
            sys.excepthook(*sys.exc_info())
        tell(message if status == INTERRUPTED else f"Error: {message}")
        if as_json:
            print_json({"error": message, **({"run": str(display.run)} if display.run else {})})
        raise typer.Exit(status)

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _json_stream.set(sys.stdout)
    display = Display()
    try:
        # A library may print, as Ray does of a lost node.
        with closing(display), listening(display), redirect_stdout(sys.stderr if as_json else sys.stdout):
            yield
        sys.stdout.flush()
    except (typer.Exit, SystemExit, BrokenPipeError):
        raise
    except KeyboardInterrupt:
        fail(f"Stopped. {resume_hint(display.run)}" if display.run else "Stopped.", INTERRUPTED)
    except (ProctorError, OSError) as error:
        fail(explain(error), OUR_FAULT if isinstance(error, InfrastructureError) else WRONG_USE)
    except BaseException as error:  # a panic in polars is no Exception
        fail(f"{explain(error)} PROCTOR_DEBUG=1 shows the traceback.", OUR_FAULT)


def shown_path(path: os.PathLike[str]) -> str:
    """Returns a path as it would be typed in a shell, relative to the working directory if it is inside that."""
    import shlex

    relative = os.path.relpath(path)
    return shlex.quote(os.fspath(path) if relative.startswith("..") else relative)


def resume_hint(run: os.PathLike[str]) -> str:
    return f"Finished attempts are kept. Continue with: proctor resume {shown_path(run)}"
