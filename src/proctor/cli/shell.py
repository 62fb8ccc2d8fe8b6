"""The command `shell`."""

import sys
from typing import Annotated, Any

import typer

from proctor.cli import flags
from proctor.cli.common import OUR_FAULT, Json, handling, print_json, shown_path, tell
from proctor.core.config import INTERACTIVE_OPTIONS, RunConfig
from proctor.core.errors import ProctorError
from proctor.core.progress import Listener, listening
from proctor.core.text import printable

_HOW_TO_LEAVE = "What you do here is recorded. Leave the shell (exit, or Ctrl-D) to be graded.\n"


@flags.run_options([name for name in INTERACTIVE_OPTIONS if name != "env"])
def shell(
    name: Annotated[str, typer.Argument(metavar="TASK", help="A task id or a task folder.")],
    *,
    as_json: Json = False,
    **given: Any,
) -> None:
    """Take a task yourself, in a shell.

    An agent's rules and limits apply. What you do is recorded, and graded when you leave it.
    Commands may also be piped in.
    """
    with handling(as_json):
        from proctor.cli.formatters import describe_attempt
        from proctor.cli.results import print_run
        from proctor.env.session import InteractiveSession, warm_caches
        from proctor.env.terminal import run_terminal
        from proctor.tasks.catalog import load_task

        if sys.stdin is None:
            raise ProctorError("Standard input is closed. Run this in a terminal, or pipe commands in.")
        task = load_task(name)
        options = RunConfig.among(given)
        warm_caches(task, "human", options)
        screen = sys.stderr if as_json else sys.stdout
        with listening(_PlainListener()):
            session = InteractiveSession(task, "human", options)
            try:
                how_to_leave = _HOW_TO_LEAVE if sys.stdin.isatty() else ""
                print(printable(f"\n{session.instructions}\n{how_to_leave}"), file=screen, flush=True)
                run = run_terminal(session, sys.stdin.fileno(), screen.fileno())
            finally:
                session.interrupt()
        (attempt,) = run.attempts
        tell(f"{attempt.task}: {describe_attempt(attempt)}")
        if as_json:
            print_json({"run": str(run.path), "attempts": [attempt.model_dump(mode="json")]})
        else:
            print_run(run)
        if not attempt.done:
            raise typer.Exit(OUR_FAULT)


class _PlainListener(Listener):
    """Replaces the progress display, which would draw over the shell."""

    def hear(self, news: object) -> None:
        from proctor.runner.driver import RunStarted

        if isinstance(news, RunStarted):
            tell(f"Recording into {shown_path(news.run)}")
            for warning in news.plan.warnings:
                tell(f"Warning: {warning}")
