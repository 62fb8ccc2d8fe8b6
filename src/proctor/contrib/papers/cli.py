"""The commands `task cards`, `task filter` and `task skeleton`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import JUDGED_BAD, Json, handling, print_json, say, shown_path, tell
from proctor.cli.formatters import cost_in_words
from proctor.core.errors import ProctorError, explain
from proctor.core.text import counted
from proctor.core.units import parse_size

if TYPE_CHECKING:
    from proctor.contrib.papers.batch import CardBatch
    from proctor.contrib.papers.skeleton import Skeleton


def cards(
    papers: Annotated[list[Path], typer.Argument(metavar="PAPERS...", help="Markdown, text or PDF files, or folders.")],
    model: Annotated[str, typer.Option(metavar="PROVIDER/NAME", help="Such as openai/NAME or anthropic/NAME.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the cards.")],
    budget: Annotated[float | None, typer.Option(metavar="USD", help="Dollars for all papers together.")] = None,
    price: flags.Price = None,
    metadata: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table: paper, and any of citations, stars, date and code.")
    ] = None,
    look_up: Annotated[
        bool, typer.Option("--look-up", help="Ask Semantic Scholar for citations and GitHub for stars.")
    ] = False,
    part_size: Annotated[
        int | None, typer.Option(metavar="N", min=2000, help="Characters of a paper in one call; 120000 by default.")
    ] = None,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="Papers to read at once.")] = 4,
    as_json: Json = False,
) -> None:
    """Have a model write a task card for each paper."""
    with handling(as_json):
        from proctor.contrib.papers.batch import write_cards
        from proctor.contrib.papers.extraction import PART_SIZE
        from proctor.gateway.llm.models import choose_model

        chosen, size = choose_model(model, price), part_size or PART_SIZE
        batch = write_cards(
            papers, chosen, out, budget=budget, metadata=metadata, look_up=look_up, jobs=jobs, part_size=size
        )
        for warning in batch.warnings:
            tell(f"Warning: {warning}")
        if as_json:
            listed = [
                {
                    "paper": str(each.paper),
                    "status": each.status,
                    "card": each.file and str(each.file),
                    "title": each.card and each.card.title,
                    "notes": each.card.notes if each.card else [],
                    "problem": each.problem,
                    "cost": each.cost,
                }
                for each in batch.outcomes
            ]
            print_json({"out": str(out.resolve()), "cost": batch.cost, "papers": listed, "warnings": batch.warnings})
        else:
            _print_batch(batch, out)
        if any(each.status == "failed" for each in batch.outcomes):
            raise typer.Exit(JUDGED_BAD)


def _print_batch(batch: "CardBatch", out: Path) -> None:
    for each in batch.outcomes:
        say(f"{each.paper}: {each.status}" + (f", {shown_path(each.file)}" if each.file else f". {each.problem}"))
        for note in each.card.notes if each.card and each.status == "written" else ():
            say(note, indent=2)
    counts = ", ".join(f"{n} {status}" for status, n in Counter(each.status for each in batch.outcomes).items())
    print(f"{counted(len(batch.outcomes), 'paper')}: {counts}; {cost_in_words(batch.cost)}.")
    if any(each.card for each in batch.outcomes):
        print(f"Next: proctor task filter {shown_path(out)}")


def filter_cards(
    given: Annotated[list[Path], typer.Argument(metavar="CARDS...", help="Task cards, or folders of them.")],
    max_gpus: Annotated[int | None, typer.Option(metavar="N", min=0, help="GPUs at once.")] = None,
    max_gpu_hours: Annotated[float | None, typer.Option(metavar="N", min=0, help="Of one experiment.")] = None,
    max_gpu_memory: Annotated[str | None, typer.Option(metavar="80GB", help="Of each GPU.")] = None,
    after: Annotated[str | None, typer.Option(metavar="DATE", help="A day, a month (2025-03) or a year.")] = None,
    min_citations: Annotated[int | None, typer.Option(metavar="N", min=0, help="Of the paper.")] = None,
    min_stars: Annotated[int | None, typer.Option(metavar="N", min=0, help="Of its repository.")] = None,
    allow_no_code: Annotated[bool, typer.Option("--allow-no-code", help="Do not ask for public code.")] = False,
    allow_no_data: Annotated[bool, typer.Option("--allow-no-data", help="Do not ask for public data.")] = False,
    drop_unknown: Annotated[
        bool, typer.Option("--drop-unknown", help="Drop a card that cannot answer a filter. By default it is kept.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Say which cards could become a task, and why the others could not."""
    with handling(as_json):
        from proctor.contrib.papers.card import Card, find_files
        from proctor.contrib.papers.filters import Filters, verdict_on

        if max_gpu_hours is not None and not max_gpu_hours >= 0:
            raise ProctorError(f"--max-gpu-hours must be a number, not {max_gpu_hours}.")
        filters = Filters(
            max_gpus=max_gpus,
            max_gpu_hours=max_gpu_hours,
            max_gpu_memory_gb=None if max_gpu_memory is None else _gigabytes(max_gpu_memory),
            after=None if after is None else _date(after),
            min_citations=min_citations,
            min_stars=min_stars,
            needs_code=not allow_no_code,
            needs_data=not allow_no_data,
            drops_unknown=drop_unknown,
        )
        judged, unreadable = [], {}
        for file in find_files(given, [".json"], "card"):
            try:
                card = Card.read(file)
                judged.append((file, card, verdict_on(card, filters)))
            except (ProctorError, OSError) as error:
                unreadable[str(file)] = explain(error)
                tell(f"Error: {explain(error)}")
        kept = [verdict for _, _, verdict in judged if verdict.kept]
        if as_json:
            listed = [{"card": str(file), "title": card.title, **asdict(verdict)} for file, card, verdict in judged]
            print_json({"cards": listed, "kept": len(kept), "unreadable": unreadable})
        else:
            for file, _, verdict in judged:
                reasons = list(verdict.reasons)
                if verdict.unknown:
                    reasons.append(f"unknown: {', '.join(verdict.unknown)}")
                line = f"{'kept' if verdict.kept else 'dropped'} {file}"
                say(f"{line}: {'; '.join(reasons)}" if reasons else line)
            print(f"Kept {len(kept)} of {counted(len(judged), 'card')}.")
            if unsure := sum(bool(verdict.unknown) for verdict in kept):
                print(f"{unsure} of those left a filter unanswered; --drop-unknown drops such cards.")
        if unreadable:
            raise typer.Exit(JUDGED_BAD)


def _gigabytes(text: str) -> float:
    try:
        # Nobody means 80 bytes.
        return parse_size(text if text.strip()[-1:].isalpha() else f"{text}GB") / 2**30
    except ValueError:
        raise ProctorError(f"--max-gpu-memory: {text!r} is not a size; write one such as 80GB.") from None


def _date(text: str) -> str:
    from proctor.contrib.papers.dates import plain_date

    try:
        return plain_date(text)
    except ValueError as error:
        raise ProctorError(f"--after: {error}.") from None


def skeleton(
    card: Annotated[Path, typer.Argument(metavar="CARD", help="A task card.")],
    repository: Annotated[Path, typer.Option(metavar="DIR", help="The paper's code, on this machine.")],
    withhold: Annotated[list[Path], typer.Option(metavar="PATH...", help="The method's files or folders in it.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The task's folder, which must not exist.")],
    # An option takes one value, so the further ones of `--withhold A B C` arrive as arguments.
    more: Annotated[list[Path] | None, typer.Argument(metavar="PATH", hidden=True)] = None,
    task_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="The task's id; by default the folder's name.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a research task's skeleton from a card and its paper's repository, for you to finish."""
    with handling(as_json):
        from proctor.contrib.papers.card import Card
        from proctor.contrib.papers.skeleton import write_skeleton

        if not card.is_file():
            raise ProctorError(f"There is no file {card}. Name one card, before --withhold.")
        made = write_skeleton(Card.read(card), repository, [*withhold, *(more or ())], out, task_id)
        if as_json:
            facts = asdict(made)
            print_json({"path": str(facts.pop("folder")), **facts})
        else:
            _print_skeleton(made)


def _print_skeleton(made: "Skeleton") -> None:
    folder = shown_path(made.folder)
    say(f"Wrote {folder}: {counted(len(made.subtasks), 'sub-task')}, {counted(len(made.withheld), 'file')} withheld.")
    for path, why in made.left_out.items():
        say(f"Left out {path}: {why}.", indent=2)
    fixes = {
        "Reword or remove what still gives the method away:": made.mentions,
        "Fix what still uses a withheld file:": made.references,
    }
    steps = [(step, places) for step, places in fixes.items() if places]
    steps += [(step, []) for step in made.to_do]
    steps.append((f"Run `proctor task measure {folder}`, then `proctor task check {folder}`.", []))
    print("\nLeft to do:")
    for number, (step, places) in enumerate(steps, 1):
        print(f"{number:3}. ", end="")
        say(step)
        for place in places:
            say(place, indent=7)
