"""The command `shell`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from proctor.base.errors import ProctorError
from proctor.base.progress import Listener, listening
from proctor.base.text import printable
from proctor.cli.common import OUR_FAULT, Json, SandboxName, handling, print_json, shown_path, tell

_HOW_TO_LEAVE = "This session is recorded. Leave the shell (exit, or Ctrl-D) to be graded.\n"


def shell(
    name: Annotated[str, typer.Argument(metavar="TASK", help="A task id or a task folder.")],
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The run folder; by default a new one in ./runs.")
    ] = None,
    time: Annotated[str | None, typer.Option(metavar="90s", help="Time limit.")] = None,
    memory: Annotated[str | None, typer.Option(metavar="4GB", help="Memory limit.")] = None,
    disk: Annotated[str | None, typer.Option(metavar="10GB", help="Disk limit.")] = None,
    processes: Annotated[int | None, typer.Option(metavar="N", help="Limit on processes and threads.")] = None,
    log_size: Annotated[str | None, typer.Option(metavar="64MB", help="Limit on printed output.")] = None,
    network: Annotated[str, typer.Option(metavar="MODE", help="none, allowlist or open.")] = "none",
    allow: Annotated[list[str] | None, typer.Option(metavar="HOST", help="A host that you may reach.")] = None,
    weights: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="Pretrained weights: a folder or a Hugging Face id.")
    ] = None,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Take a task yourself, in a shell under an agent's rules and limits.

    The session is recorded, and graded when you leave it. Commands may also be piped in.
    """
    with handling(as_json):
        from proctor.cli.results import print_run
        from proctor.cli.wording import describe_attempt
        from proctor.runs.options import Options
        from proctor.runs.remote import RemoteAttempt, get_ready
        from proctor.runs.remote_terminal import attend
        from proctor.tasks.catalog import load_task

        if sys.stdin is None:
            raise ProctorError("Standard input is closed. Run this in a terminal, or pipe commands in.")
        task = load_task(name)
        options = Options(
            out=out,
            sandbox=sandbox,
            time=time,
            memory=memory,
            disk=disk,
            processes=processes,
            log_size=log_size,
            network=network,
            allow=allow or [],
            weights=weights or [],
        )
        get_ready(task, options)
        screen = sys.stderr if as_json else sys.stdout
        with listening(_Undrawn()):
            remote = RemoteAttempt(task, "human", options)
            try:
                how_to_leave = _HOW_TO_LEAVE if sys.stdin.isatty() else ""
                print(printable(f"\n{remote.instructions}\n{how_to_leave}"), file=screen, flush=True)
                run = attend(remote, sys.stdin.fileno(), screen.fileno())
            finally:
                remote.interrupt()
        (attempt,) = run.attempts
        tell(f"{attempt.task}: {describe_attempt(attempt)}")
        if as_json:
            print_json({"run": str(run.path), "attempts": [attempt.model_dump(mode="json")]})
        else:
            print_run(run)
        if not attempt.done:
            raise typer.Exit(OUR_FAULT)


class _Undrawn(Listener):
    """Stands in for the progress display, which would draw over the shell."""

    def hear(self, news: object) -> None:
        from proctor.runs.driver import Began

        if isinstance(news, Began):
            tell(f"Recording into {shown_path(news.run)}")
            for warning in news.plan.warnings:
                tell(f"Warning: {warning}")
