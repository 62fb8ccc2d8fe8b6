"""Leaderboards, and Kaggle's rules for medals."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Literal, Self

import numpy as np

from proctor.core.errors import ProctorError
from proctor.core.schemas import Model
from proctor.core.text import SHOWN, counted, first_few, quoted
from proctor.metrics.metric import Direction, Scale, is_better
from proctor.tables.errors import TableError
from proctor.tasks.anchors import Anchors
from proctor.tasks.leaderboard_rows import LeaderboardRow, row_texts, summary_rows
from proctor.tasks.leaderboard_scale import anchor_mistake, range_mistake, rank_mistake, unit_mistake

Medal = Literal["gold", "silver", "bronze"]

_MAX_SIZE, _MAX_ROWS = 2**28, 10**6
_FEWEST_DECIMALS, _MOST_DECIMALS = 5, 17
_SCORES_KEPT = 101
_PERCENT = ("%", "\N{FULLWIDTH PERCENT SIGN}")
_RANK_COLUMNS = ("rank", "ranking", "place", "position", "rang", "platz", "место", "排名", "順位")
_GIVE_NUMBERS = "Give it a `score` column of numbers, or remove it."


class LeaderboardError(ProctorError):
    def __init__(self, path: Path, mistake: str) -> None:
        super().__init__(f"The leaderboard {path} is broken. {mistake}")


class Standings(Model):
    """What a run keeps of a leaderboard, so that it can be reported without its task."""

    entries: int
    scores: list[float]
    """The scores, best first. A long leaderboard keeps those at evenly spaced ranks."""
    gold: float
    silver: float
    bronze: float
    median: float


def medal_positions(teams: int) -> dict[Medal, int]:
    """Returns the last position that wins each medal."""
    if teams < 100:
        gold, silver, bronze = teams // 10, teams // 5, teams * 2 // 5
    elif teams < 250:
        gold, silver, bronze = 10, teams // 5, teams * 2 // 5
    elif teams < 1000:
        gold, silver, bronze = 10 + teams // 500, 50, 100
    else:
        gold, silver, bronze = 10 + teams // 500, teams // 20, teams // 10
    return {"gold": max(1, gold), "silver": max(1, silver), "bronze": max(1, bronze)}


@dataclass(frozen=True)
class Leaderboard:
    scores: tuple[float, ...]
    """Best first."""
    direction: Direction
    decimals: int = _MOST_DECIMALS
    """A score is rounded to this many before it is placed, or it could never tie with a rounded entry."""
    exact: bool = False
    """Whether even the last bit of a float decides, which is so only for an upstream task."""
    states_unit: bool = False
    """Whether its scores were written with % signs."""
    summaries: tuple[float, ...] = ()
    """The scores of the summary rows that were left out, such as a total."""
    notes: tuple[str, ...] = ()
    """How rows that look like summaries were counted."""

    @classmethod
    def of(cls, scores: Sequence[float], direction: Direction) -> Self:
        """Makes a leaderboard from scores in any order."""
        return cls(tuple(sorted(scores, reverse=direction == "higher")), direction, _decimals(scores))

    def mistake(self, metric: str, scale: Scale | None, anchors: Anchors) -> str | None:
        """Returns why its scores cannot be those of the task's metric, or None."""
        if scale and (mistake := range_mistake(self.scores, scale, metric)):
            return mistake
        if self.states_unit and self.direction == "lower":  # of an error, only the unit was in doubt
            return None
        mistake = unit_mistake(self.scores, scale, metric, anchors) if scale else None
        return mistake or anchor_mistake(self.scores, scale, self.direction, anchors)

    @property
    def thresholds(self) -> dict[Medal, float]:
        return {medal: self.scores[at - 1] for medal, at in medal_positions(len(self.scores)).items()}

    @property
    def median(self) -> float:
        return statistics.median(self.scores)

    @property
    def standings(self) -> Standings:
        entries = len(self.scores)
        ranks = np.linspace(0, entries - 1, min(entries, _SCORES_KEPT)).round()
        scores = [self.scores[int(rank)] for rank in ranks]
        thresholds = {str(medal): score for medal, score in self.thresholds.items()}
        return Standings(entries=entries, scores=scores, median=self.median, **thresholds)

    def medal(self, score: float) -> Medal | None:
        """Returns the best medal whose threshold the score beats or equals."""
        score = round(score, self.decimals)
        won = (medal for medal, bar in self.thresholds.items() if not self._beats(bar, score))
        return next(won, None)

    def above_median(self, score: float) -> bool:
        return self._beats(round(score, self.decimals), self.median)

    def percentile(self, score: float) -> float:
        """Returns the percentage of entries that the score beats. A tie counts half."""
        score = round(score, self.decimals)
        beaten = sum(self._beats(score, entry) for entry in self.scores)
        ahead = sum(self._beats(entry, score) for entry in self.scores)
        return 50 * (len(self.scores) + beaten - ahead) / len(self.scores)

    def _beats(self, score: float, other: float) -> bool:
        if self.exact:
            return score > other if self.direction == "higher" else score < other
        return is_better(score, other, self.direction)


def read_leaderboard(
    path: Path, metric: str, scale: Scale | None, direction: Direction, anchors: Anchors
) -> Leaderboard:
    """Reads a task's own leaderboard, without its summary rows. `scale` is None for a metric of the task's own.

    Raises:
        LeaderboardError: The file cannot be read, or its scores cannot be those of the metric.
    """
    rows = _read_rows(path)
    summaries = summary_rows(rows, direction)
    left_out = {row.number for row in summaries}
    entries = [row for row in rows if row.number not in left_out]
    scores = _finite_scores(path, entries)
    with_sign = sum(row.written.endswith(_PERCENT) for row in entries)
    unit = scale.unit if scale else None
    if 0 < with_sign < len(entries):
        raise LeaderboardError(path, "Only some of its scores have a % sign. Write them all on one scale.")
    if with_sign and not unit:
        raise LeaderboardError(
            path, f"Its scores have % signs, and {metric} is not known as a percentage. Write them as it is scored."
        )
    if with_sign and unit == "fraction":
        scores = [float(Decimal(repr(score)) / 100) for score in scores]
    notes = [
        f"The leaderboard's {_named(row)} summarises the others, and is not counted as an entry." for row in summaries
    ]
    notes += [
        f"The leaderboard's {_named(row)} does not summarise the others, and counts as an entry."
        for row in entries
        if row.kind and row.rank is None
    ]
    board = replace(
        Leaderboard.of(scores, direction),
        summaries=tuple(row.score for row in summaries),
        notes=tuple(notes[:SHOWN]),
        states_unit=with_sign > 0,
    )
    ranked = [(row.rank, row.score) for row in entries if row.rank is not None]
    if mistake := board.mistake(metric, scale, anchors) or rank_mistake(ranked, direction):
        raise LeaderboardError(path, mistake)
    return board


def read_upstream_leaderboard(path: Path, direction: Direction) -> Leaderboard:
    """Reads a leaderboard as its benchmark does: every row is an entry, and their order is that of the ranks."""
    scores = _finite_scores(path, _read_rows(path))
    return Leaderboard(tuple(scores), direction, _decimals(scores), exact=True)


def _read_rows(path: Path) -> list[LeaderboardRow]:
    # These import polars, which would take a tenth of the time of a report that has no use for it.
    from proctor.tables.cells import numbers
    from proctor.tables.reader import read_table

    try:
        table = read_table(path, ["score"], max_size=_MAX_SIZE, max_rows=_MAX_ROWS, keep_others=True)
        written = table.frame["score"].fill_null("").str.strip_chars()
        bare = written.str.replace(rf"\s*[{''.join(_PERCENT)}]$", "")
        table.frame = table.frame.with_columns(bare.str.replace("\N{MINUS SIGN}", "-"))
        scores = numbers(table, "score").fill_null(math.nan)
    except TableError as error:
        raise LeaderboardError(path, f"{error} {_GIVE_NUMBERS}") from None
    others = table.frame.drop("score").to_dict(as_series=False)
    ranks = next((cells for name, cells in others.items() if name.strip().casefold() in _RANK_COLUMNS), None)
    rows = []
    named = row_texts(list(others.values()), len(scores))
    for at, (score, cell, texts) in enumerate(zip(scores, written, named, strict=True)):
        rank = re.fullmatch(r"\W*(\d{1,9})(?:\.0*|st|nd|rd|th)?\W*", ranks[at] or "") if ranks else None
        label = texts[0] if texts else ""
        rows.append(LeaderboardRow(at + 1, score, cell, label, int(rank[1]) if rank else None, len(texts) > 1))
    return rows


def _finite_scores(path: Path, rows: list[LeaderboardRow]) -> list[float]:
    if bad := [f"row {row.number} has {quoted(row.written)}" for row in rows if not math.isfinite(row.score)]:
        raise LeaderboardError(
            path, f"{counted(len(bad), 'score')} not a finite number: {first_few(bad)}. {_GIVE_NUMBERS}"
        )
    if not rows:
        raise LeaderboardError(path, "It has only summaries, and no entries. Add them, or remove the file.")
    return [row.score for row in rows]


def _named(row: LeaderboardRow) -> str:
    return f"row {row.number} ({quoted(row.label)})" if row.label else f"row {row.number}"


def _decimals(scores: Sequence[float]) -> int:
    # Three significant digits at least, or on a board of tiny scores a far worse one would tie.
    smallest = min((abs(score) for score in scores if score), default=1)
    fewest = max(_FEWEST_DECIMALS, 2 - math.floor(math.log10(smallest)))
    return next(
        (n for n in range(fewest, _MOST_DECIMALS) if all(round(score, n) == score for score in scores)),
        max(fewest, _MOST_DECIMALS),
    )


WITHIN_NOISE = "within noise"


def medals_within_noise(standings: Standings | None, anchors: Anchors) -> bool | None:
    """Whether two medals' thresholds are closer than the noise of a score. None if either is not known."""
    if not standings or anchors.noise is None:
        return None
    return min(abs(standings.gold - standings.silver), abs(standings.silver - standings.bronze)) < anchors.noise
