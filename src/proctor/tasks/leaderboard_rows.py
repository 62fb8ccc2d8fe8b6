"""Telling a leaderboard's entries from the rows that summarise them, such as a total or a mean.

Teams and methods are called "Mean", "Max" and "Soma" too, so a summary must hold the figure that it claims to, unless
its name is unmistakable. Leaving out a good entry makes medals easier, and so does counting a bad summary. So in
doubt, a good score stays and a bad one goes.
"""

import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from proctor.metrics.metric import Direction, is_better

_UNMISTAKABLE = (
    "total totals subtotal grandtotal totale totaal totalt totais totales totaux gesamt gesamtsumme gesamtergebnis "
    "insgesamt zwischensumme soustotal totalgénéral totalgeneral totalgeral celkem yhteensä összesen σύνολο итого "
    "общийитог всего всього 合計 合计 总计 總計 総計 小計 小计 합계 총계 المجموع"
)
_WORDS = {
    "total": f"{_UNMISTAKABLE} sum somme somma soma suma summa summe razem toplam ialt jumlah tổng итог сумма разом कुल",
    "mean": "mean average avg overall all moyenne mittel mittelwert durchschnitt media média promedio gemiddelde "
    "medel medelvärde gennemsnit gjennomsnitt keskiarvo średnia průměr átlag ortalama среднее середнє "
    "平均 平均值 平均値 평균 المتوسط औसत",
    "median": "median médiane mediana mediaan mediaani medián medyan медиана медіана 中位数 中位數 中央値 중앙값",
    "extreme": "min max minimum maximum mínimo máximo minimo massimo best worst минимум максимум "
    "最小 最大 最小值 最大值",
    "spread": "sd std stdev stddev standarddeviation standardabweichung écarttype 标准差 標準偏差",
    "count": "count n totalentries totalteams anzahl количество",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_STATISTICS: dict[str, tuple[Callable[[list[float]], float], ...]] = {
    "total": (math.fsum, statistics.fmean),  # a pivot table calls its mean a total too
    "mean": (statistics.fmean,),
    "median": (statistics.median,),
    "extreme": (min, max),
    "spread": (statistics.stdev, statistics.pstdev),
    "count": (len,),
}
_MOST_SUSPECTS = 50
"""How many possible summaries are examined, starting from the ends. Each costs a pass over the leaderboard."""


@dataclass(frozen=True)
class LeaderboardRow:
    number: int
    """Counted from 1, below the header."""
    score: float
    """NaN if the cell holds no number."""
    written: str
    """The score's cell."""
    label: str = ""
    """The text in its other cells that names it."""
    rank: int | None = None
    has_details: bool = False
    """Whether it has further text, as an entry with a track or a method has."""

    @property
    def kind(self) -> str | None:
        """The summary that its whole label names, if any."""
        return _KINDS.get(_name(self.label))


def row_texts(columns: Sequence[Sequence[str | None]], height: int) -> Iterator[list[str]]:
    """Yields the texts of each row, the one that names it first.

    That is a summary's name that no other row has, or else the text from the most varied column.
    """
    texts = [[cell.strip() if cell and any(map(str.isalpha, cell)) else "" for cell in column] for column in columns]
    counted = sorted(((column, Counter(column)) for column in texts), key=lambda each: -len(each[1]))
    for at in range(height):
        own = [(column[at], counts[column[at]]) for column, counts in counted if column[at]]
        if len(own) > 1:
            own.sort(key=lambda each: each[1] > 1 or _name(each[0]) not in _KINDS)
        yield [text for text, _ in own]


def summary_rows(rows: Sequence[LeaderboardRow], direction: Direction) -> list[LeaderboardRow]:
    """Returns the rows that summarise others, and so are not entries."""
    if len(rows) < 2 or all(row.kind == "total" for row in rows):
        return []
    scores = sorted(row.score for row in rows if not row.kind and math.isfinite(row.score)) or [math.nan]
    best, median = scores[-1 if direction == "higher" else 0], statistics.median(scores)
    left_out = {
        row.number
        for row in rows
        if row.kind == "total"
        and _name(row.label) in _UNMISTAKABLE.split()
        and ((row.rank is None and not row.has_details) or not is_better(row.score, median, direction))
    }
    has_labels = sum(bool(row.label) for row in rows) > len(rows) / 2
    suspects = [
        row
        for row in rows
        if row.number not in left_out
        and (_hinted_kinds(row) or (has_labels and not row.label and row.rank is None))
        and not _may_share_the_lead(row, rows, best)
    ]
    suspects = sorted(suspects, key=lambda row: min(row.number - 1, len(rows) - row.number))[:_MOST_SUSPECTS]
    named = left_out | {row.number for row in suspects}
    plain = [row for row in rows if row.number not in named]
    for row in sorted(suspects, key=lambda row: row.number):
        others = [other for other in rows if other.number not in left_out and other is not row]
        if _is_named_summary(row, plain, others):
            left_out.add(row.number)
    # In any language, a summary at either end shows by its arithmetic.
    for end in (-1, -1, 0):
        kept = [row for row in rows if row.number not in left_out]
        rest = [row for row in kept if row is not kept[end]]
        if kept and _is_unnamed_summary(kept[end], rest):
            left_out.add(kept[end].number)
    return [row for row in rows if row.number in left_out]


def _may_share_the_lead(row: LeaderboardRow, rows: Sequence[LeaderboardRow], best: float) -> bool:
    """Returns whether a row ties with the best entry, as a maximum would too, with no other summary beside it."""
    beside = rows[max(0, row.number - 2) : row.number + 1]
    is_tied = math.isfinite(row.score - best) and abs(row.score - best) < _precision(row.score, [best]) / 2
    return is_tied and not any(other.kind and other.score != row.score for other in beside)


def _name(label: str) -> str:
    return "".join(_words(label))


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"\(.*\)", "", label).casefold()) if not re.search(r"\w\d", label) else []


def _hinted_kinds(row: LeaderboardRow) -> set[str]:
    """Returns the kinds of summary that a row's label names, even in one word of "Mean of all teams"."""
    kinds = {_KINDS[word] for word in _words(row.label) if word in _KINDS}
    return {row.kind} if row.kind else kinds & {"total", "mean", "median"}


def _is_named_summary(row: LeaderboardRow, plain: list[LeaderboardRow], others: list[LeaderboardRow]) -> bool:
    """Returns whether a row holds the figure that its label claims. `plain` are the rows that are surely entries."""
    is_at_end = not plain or not plain[0].number < row.number < plain[-1].number
    if row.rank is not None and not is_at_end and row.kind != "total":  # it is ranked among the entries
        return False
    is_likely = is_at_end and (row.kind is not None or not row.label)
    for scores in _summarised(row, plain, others):
        margin = _precision(row.score, scores)
        # Elsewhere, or under a longer name, a real entry must be unlikely to hit the figure by chance.
        if is_likely or (row.kind != "extreme" and 50 * margin < max(row.score, *scores) - min(scores)):
            kinds = _hinted_kinds(row) or {"total", "median"}
            if any(abs(compute(scores) - row.score) < margin for kind in kinds for compute in _STATISTICS[kind]):
                return True
    return False


def _summarised(
    row: LeaderboardRow, plain: list[LeaderboardRow], others: list[LeaderboardRow]
) -> Iterator[list[float]]:
    """Yields each set of scores that the row could summarise."""
    above = [other for other in others if other.number < row.number]
    group = [other for at, other in enumerate(reversed(above), 1) if other.number == row.number - at]
    for rows in (plain, others, above, group):
        scores = [each.score for each in rows if math.isfinite(each.score)]
        if len(scores) > 1 and math.isfinite(row.score):
            yield scores


def _is_unnamed_summary(row: LeaderboardRow, others: list[LeaderboardRow]) -> bool:
    scores = [other.score for other in others]
    if len(scores) < 3 or not all(map(math.isfinite, [row.score, *scores])):
        return False
    margin, spread = _precision(row.score, scores) / 2, max(scores) - min(scores)
    is_total = abs(math.fsum(scores) - row.score) <= margin and abs(row.score) > 2 * max(map(abs, scores))
    # Among entries that are in order, a middling score at the end is already out of place.
    is_in_order = len(scores) > 3 and sorted(scores) in (scores, scores[::-1])
    is_rare = (50 if is_in_order else 2000) * margin < spread
    return is_total or (is_rare and abs(statistics.fmean(scores) - row.score) <= margin)


def _precision(score: float, others: list[float]) -> float:
    """Returns the size of the score's last digit. A spreadsheet drops trailing zeros, so the others count too."""
    last_digit, *of_others = (10.0 ** int(Decimal(repr(each)).as_tuple().exponent) for each in (score, *others[:100]))
    return max(min(last_digit, max(min(of_others), abs(score) / 100)), 1e-12 * abs(score))
