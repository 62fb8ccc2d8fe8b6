"""Writing the cards of many papers. One that fails never stops the rest."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from proctor.authoring.document_text import MAX_FILE, SUFFIXES, read_document
from proctor.contrib.papers.card import Card, find_files
from proctor.contrib.papers.extraction import PART_SIZE, ask_about
from proctor.contrib.papers.grounding import card_from
from proctor.contrib.papers.lookup import LookUp
from proctor.contrib.papers.metadata import Metadata
from proctor.contrib.papers.text_search import slug
from proctor.core.errors import ProctorError, explain
from proctor.core.files import hash_file
from proctor.core.progress import activity
from proctor.core.text import counted, printable
from proctor.core.units import format_size, total_cost
from proctor.gateway.llm.client import Client, Reply, result_of
from proctor.records.access import ChosenModel


@dataclass(frozen=True)
class CardResult:
    paper: Path
    status: Literal["pending", "written", "updated", "unchanged", "duplicate", "failed"]
    file: Path | None = None
    card: Card | None = None
    problem: str | None = None
    cost: float | None = 0.0


@dataclass(frozen=True)
class CardBatch:
    outcomes: list[CardResult]
    warnings: list[str]

    @property
    def cost(self) -> float | None:
        return total_cost(each.cost for each in self.outcomes)


def write_cards(
    given: Sequence[Path],
    model: ChosenModel,
    out: Path,
    *,
    budget: float | None = None,
    metadata: Path | None = None,
    look_up: bool = False,
    jobs: int = 4,
    part_size: int = PART_SIZE,
) -> CardBatch:
    """Writes a card for each paper. One that has a card in `out` is not read again, so manual corrections stay."""
    papers = find_files(given, SUFFIXES, "paper")
    table, services = Metadata(metadata) if metadata else None, LookUp() if look_up else None
    client = Client([model], budget)
    if out.exists() and not out.is_dir():
        raise ProctorError(f"{out} is a file. Give --out a folder for the cards.")
    out.mkdir(parents=True, exist_ok=True)

    def work(job: CardResult) -> CardResult:
        if job.status != "pending" or not job.file:
            return job
        replies: list[Reply] = []
        try:
            if client.fatal_fault:
                raise ProctorError(client.fatal_fault)
            card = job.card or _new_card(client, model, job.paper, part_size, replies)
            card = table.applied_to(card, job.paper) if table else card
            card = services.applied_to(card) if services else card
            if card != job.card:
                card.write(job.file)
        except CancelledError:
            raise
        except Exception as error:
            return CardResult(job.paper, "failed", problem=explain(error), cost=total_cost(r.cost for r in replies))
        if job.card:
            return CardResult(job.paper, "unchanged" if card == job.card else "updated", job.file, card)
        return CardResult(job.paper, "written", job.file, card, cost=total_cost(reply.cost for reply in replies))

    # The client is left first: on Ctrl-C that ends the calls which the pool would wait for.
    with activity(f"Reading {counted(len(papers), 'paper')}"), ThreadPoolExecutor(jobs) as pool, client:
        try:
            outcomes = [result_of(future) for future in [pool.submit(work, job) for job in _plan(papers, out)]]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            if services:
                services.stop.set()
    if client.fatal_fault:
        raise ProctorError(f"{client.fatal_fault} The cards written so far are kept, and the same command goes on.")
    return CardBatch(outcomes, [warning for each in (table, services) if each for warning in each.warnings])


def _plan(papers: Sequence[Path], out: Path) -> Iterator[CardResult]:
    """Picks each paper's card file. Papers are identified by their content, since many are called paper.pdf."""
    taken = set(out.glob("*.json"))
    earlier: dict[str, tuple[Path, Card]] = {}
    broken: dict[Path, str] = {}
    for file in sorted(taken):
        try:
            card = Card.read(file)
            earlier.setdefault(card.sha256, (file, card))
        except (ProctorError, OSError) as error:
            broken[file] = explain(error)
    files: dict[str, Path] = {}
    for paper in papers:
        sha256 = None
        with suppress(OSError):
            sha256 = hash_file(paper) if paper.is_file() and paper.stat().st_size <= MAX_FILE else None
        if not sha256:
            problem = f"It is not a plain file of up to {format_size(MAX_FILE)} that you may read. Check it."
            yield CardResult(paper, "failed", problem=problem)
        elif sha256 in files:
            yield CardResult(paper, "duplicate", files[sha256])
        elif sha256 in earlier:
            files[sha256] = earlier[sha256][0]
            yield CardResult(paper, "pending", *earlier[sha256])
        else:
            name = slug(paper.stem) or "paper"
            file = out / f"{name}.json"
            if file in taken and file not in broken:
                file = out / f"{name}-{sha256[:12]}.json"
            if file in taken:
                problem = broken.get(file, f"Other cards in {out} have its name. Rename the paper.")
                yield CardResult(paper, "failed", problem=problem)
                continue
            files[sha256] = file
            taken.add(file)
            yield CardResult(paper, "pending", file)


def _new_card(client: Client, model: ChosenModel, paper: Path, part_size: int, replies: list[Reply]) -> Card:
    sha256, document = hash_file(paper), read_document(paper)
    answers = ask_about(client, model, document.text, part_size, replies)
    card = card_from(answers, document.text, fallback_title=printable(paper.stem))
    parts_note = [f"Read in {len(answers)} parts."] if len(answers) > 1 else []
    notes = [*document.notes, *parts_note, *card.notes]
    facts = {"paper": printable(paper.name), "sha256": sha256, "model": str(model), "notes": notes}
    return card.model_copy(update=facts)
