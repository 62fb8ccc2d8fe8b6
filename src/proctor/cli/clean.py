"""The command `clean`."""

from typing import Annotated

import typer

from proctor.cli.common import Json, handling, print_json, tell


def clean(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TASKS]...", help="Whose data to remove; by default, every task's."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also remove downloads, environments and weights.")] = False,
    replies: Annotated[
        bool, typer.Option("--replies", help="Also remove models' cached replies, which would be paid for again.")
    ] = False,
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Also remove what unfinished runs would be resumed from.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Remove prepared data from the cache. Runs are kept, and so is what they need to be resumed."""
    with handling(as_json):
        from proctor.core.text import counted, first_few
        from proctor.core.units import format_size
        from proctor.tasks import cache_cleanup
        from proctor.tasks.catalog import load_tasks

        ids = [task.id for task in load_tasks(names)] if names else None
        done = cache_cleanup.clean(ids, everything=everything, replies=replies, unfinished=unfinished)
        freed = sum(done.removed.values())
        if as_json:
            print_json({"removed": list(map(str, done.removed)), "bytes": freed, "kept": list(map(str, done.kept))})
        else:
            print(f"Removed {counted(len(done.removed), 'folder')}, freeing {format_size(freed)}.")
        if done.kept:
            runs = f" ({first_few(done.unfinished_runs)})" if done.unfinished_runs else ""
            tell(
                f"Kept {counted(len(done.kept), 'folder')} for unfinished runs{runs}. Resume them, or add --unfinished."
            )
        if done.kept_replies:
            tell("Kept the models' cached replies, which were paid for. --replies removes them.")
