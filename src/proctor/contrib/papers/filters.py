"""Deciding which cards could become a task."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from proctor.contrib.papers.card import Card, Compute
from proctor.contrib.papers.dates import span
from proctor.core.text import first_few

Finding = tuple[Literal["fails", "unknown"], str]


@dataclass(frozen=True)
class Filters:
    """A limit that is None is not applied, and a card that meets one exactly passes."""

    max_gpus: int | None = None
    max_gpu_hours: float | None = None
    max_gpu_memory_gb: float | None = None
    after: str | None = None
    """A normalised date. A paper must be later than the whole period that it names."""
    min_citations: int | None = None
    min_stars: int | None = None
    needs_code: bool = True
    needs_data: bool = True
    drops_unknown: bool = False


@dataclass(frozen=True)
class FilterVerdict:
    kept: bool
    reasons: list[str]
    """A message for each filter that the card fails."""
    unknown: list[str]
    """Each filter that the card cannot answer."""


def verdict_on(card: Card, filters: Filters) -> FilterVerdict:
    findings = [*_assets(card, filters), *_compute(card.compute, filters), *_date_and_popularity(card, filters)]
    reasons, unknown = ([text for kind, text in findings if kind == wanted] for wanted in ("fails", "unknown"))
    return FilterVerdict(not reasons and not (unknown and filters.drops_unknown), reasons, unknown)


def _assets(card: Card, filters: Filters) -> Iterator[Finding]:
    if card.has_experiments is None:
        yield "unknown", "whether it has experiments"
    elif not card.has_experiments:
        yield "fails", "no experiments"
    if filters.needs_code and not card.code_links:
        yield "fails", "no link to its code"
    elif filters.needs_code and card.code_is_public is False:
        yield "fails", "its code is not public"
    public = {each.public for each in card.data_sets}
    if filters.needs_data and public == {False}:
        yield "fails", f"no public data ({first_few([each.name for each in card.data_sets])})"
    elif filters.needs_data and True not in public:
        yield "unknown", "whether its data is public"


def _compute(compute: Compute, filters: Filters) -> Iterator[Finding]:
    gpus, memory, gpu_hours = compute.gpus, compute.gpu_memory_gb, compute.gpu_hours
    if gpus == 0:
        memory = gpu_hours = 0
    elif gpu_hours is None and compute.hours is not None:
        if gpus is not None:
            gpu_hours = gpus * compute.hours
        elif compute.gpu and filters.max_gpu_hours is not None and compute.hours > filters.max_gpu_hours:
            gpu_hours = compute.hours  # over the limit even on one
    for value, limit, name, unit in (
        (gpus, filters.max_gpus, "the number of GPUs", "GPUs"),
        (gpu_hours, filters.max_gpu_hours, "GPU-hours", "GPU-hours"),
        (memory, filters.max_gpu_memory_gb, "GPU memory", "GB of GPU memory"),
    ):
        if limit is not None and value is None:
            yield "unknown", name
        elif limit is not None and value is not None and value > limit:
            yield "fails", f"{value:g} {unit}, over {limit:g}"


def _date_and_popularity(card: Card, filters: Filters) -> Iterator[Finding]:
    if filters.after and not card.date:
        yield "unknown", "its date"
    elif filters.after and card.date:
        (first, last), cutoff = span(card.date), span(filters.after)[1]
        if last <= cutoff:
            yield "fails", f"dated {card.date}, not after {filters.after}"
        elif first <= cutoff:
            yield "unknown", f"whether its date, {card.date}, is after {filters.after}"
    for name, value, least in (
        ("citations", card.citations, filters.min_citations),
        ("stars", card.stars, filters.min_stars),
    ):
        if least and value is None:
            yield "unknown", name
        elif least and value is not None and value < least:
            yield "fails", f"{name}: {value:,}, under {least:,}"
