"""Building a card from a model's answers. A fact that can be checked is kept only if the paper contains it."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from proctor.contrib.papers.card import Card, CardMetric, CardScore, Compute, DataSet, Method
from proctor.contrib.papers.dates import as_far_as_given, earlier, plain_date
from proctor.contrib.papers.text_search import SearchableText, bare_link, folded, words
from proctor.core.text import first_few, one_line, printable, quoted
from proctor.metrics.metric import Direction
from proctor.records.tokens import Json

T = TypeVar("T")

_MAX_TEXT, _MAX_NAME, _MAX_ITEMS = 4000, 300, 100
_ARXIV = re.compile(r"(?<!\d)(\d\d)(0[1-9]|1[0-2])\.\d{4,5}(?!\d)")
_DOI = re.compile(r"10\.\d{4,9}/\S*\w")
_DIRECTIONS: dict[str, Direction] = {"higher": "higher", "lower": "lower"}
_HOURS = {"minute": 1 / 60, "hour": 1, "day": 24, "week": 168}
_COUNTING = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_SPELT = {word: n for n, word in enumerate(_COUNTING, 1)} | {"a": 1, "an": 1, "single": 1, "half": 0.5, "sixteen": 16}
# By the GB of their smallest versions. Papers name the model far more often than its memory.
_GPUS = {
    10: ("3080",),
    11: ("1080ti", "2080ti"),
    12: ("p100",),
    16: ("t4", "v100"),
    24: ("3090", "4090", "a10", "a10g", "a5000", "l4"),
    32: ("5090",),
    40: ("a100",),
    48: ("a40", "a6000", "l40", "l40s"),
    80: ("h100",),
    141: ("h200",),
}


def card_from(answers: Sequence[Json], text: str, fallback_title: str) -> Card:
    """Merges the answers for the paper's parts. Lists are joined; otherwise the first verified value is taken."""
    return _CardBuilder(answers, text).card(fallback_title)


class _CardBuilder:
    def __init__(self, answers: Sequence[Json], text: str) -> None:
        self._answers, self._paper = answers, SearchableText(text)
        self._not_found: dict[str, list[str]] = {}
        self._notes: list[str] = []

    def card(self, fallback_title: str) -> Card:
        answers = self._answers
        arxiv, doi = self._identifier("arxiv", _ARXIV), self._identifier("doi", _DOI)
        baselines = self._names("baselines", _items(answers, "baselines"))
        data_sets, metrics, results = self._data_sets(), self._metrics(), self._results()
        experiments = [flag for answer in answers if (flag := _flag(answer.get("has_experiments"))) is not None]
        method = self._method([*baselines, *(each.name for each in data_sets), *(each.name for each in metrics)])
        own = folded(method.name or "") if method else ""
        card = Card(
            title=_first(self._names("title", (answer.get("title") for answer in answers))) or fallback_title,
            authors=self._names("authors", _first(_items([answer], "authors") for answer in answers) or []),
            date=earlier(self._date(), arxiv and f"20{arxiv[:2]}-{arxiv[2:4]}"),
            arxiv=arxiv,
            doi=doi,
            links=self._links("links", _items(answers, "links")),
            topic=_prose(answers, "topic", _MAX_NAME),
            problem=_prose(answers, "problem"),
            has_experiments=any(experiments) if experiments else None,
            method=method,
            baselines=[name for name in baselines if folded(name) != own],
            data_sets=data_sets,
            metrics=metrics,
            results=results,
            compute=self._compute(),
            code_links=self._links("code_links", _items(answers, "code_links")),
        )
        left_out = [
            f"Left out of {key}, as not found in the paper: {first_few(list(dict.fromkeys(values)))}."
            for key, values in self._not_found.items()
        ]
        return card.model_copy(update={"notes": [*self._notes, *left_out]})

    def _accept(self, key: str, value: object, is_found: object) -> bool:
        if not is_found:
            self._not_found.setdefault(key, []).append(quoted(value, 80))
        return bool(is_found)

    def _names(self, key: str, given: Iterable[object]) -> list[str]:
        names = _distinct(filter(None, map(_line, given)), folded)
        return [name for name in names if self._accept(key, name, self._paper.has(name))]

    def _links(self, key: str, given: Iterable[object]) -> list[str]:
        kept = []
        for link in filter(None, map(_line, given)):
            bare = bare_link(link)
            if self._accept(key, link, bare and self._paper.has_link(bare)):
                kept.append(f"{'http' if link.lower().startswith('http://') else 'https'}://{bare}")
        return _distinct(kept, lambda link: link.partition("://")[2].casefold())

    def _identifier(self, key: str, form: re.Pattern[str]) -> str | None:
        """Reads an id from the first part alone, since later parts have only those of cited papers."""
        found = form.search(_line(self._answers[0].get(key)))
        return _first(self._names(key, [found[0]])) if found else None

    def _date(self) -> str | None:
        given = self._answers[0].get("date")
        value, quote = (given.get("value"), _line(given.get("quote"))) if isinstance(given, dict) else (given, "")
        with suppress(ValueError):
            plain = plain_date(str(value))
            if self._accept("date", plain, plain[:4] in quote and self._paper.has(quote)):
                return as_far_as_given(plain, quote)
        return None

    def _method(self, others: Sequence[str]) -> Method | None:
        given = _objects(answer.get("method") for answer in self._answers)
        name = _first(self._names("method", (each.get("name") for each in given)))
        # A baseline's or a data set's name is all over the starter, and rightly.
        taken = {*map(folded, others), folded(name or "")}
        terms = [term for term in self._names("terms", _items(given, "terms")) if folded(term) not in taken]
        method = Method(name=name, summary=_prose(given, "summary"), idea=_prose(given, "idea"), terms=terms)
        return method if name or method.summary else None

    def _data_sets(self) -> list[DataSet]:
        data_sets = []
        for name, given in self._named("data_sets"):
            flags = [flag for each in given if (flag := _flag(each.get("public"))) is not None]
            links = self._links("data_sets", _items(given, "links"))
            data_sets.append(DataSet(name=name, public=flags[0] if len(set(flags)) == 1 else None, links=links))
        return data_sets

    def _metrics(self) -> list[CardMetric]:
        return [
            CardMetric(name=name, direction=_first(_DIRECTIONS.get(_line(e.get("direction")).lower()) for e in given))
            for name, given in self._named("metrics")
        ]

    def _named(self, key: str) -> list[tuple[str, list[Json]]]:
        """Returns each name that the paper contains, with all that the answers say of it."""
        given = _objects({"name": item} if isinstance(item, str) else item for item in _items(self._answers, key))
        names = self._names(key, (each.get("name") for each in given))
        return [(name, [each for each in given if folded(_line(each.get("name"))) == folded(name)]) for name in names]

    def _results(self) -> list[CardScore]:
        results: list[CardScore] = []
        for given in _objects(_items(self._answers, "results")):
            names = {key: _line(given.get(key)) for key in ("table", "data_set", "setting", "metric")}
            data_set = names["data_set"]
            # Word by word, since a column's name is often spread over the caption and two rows of the header.
            is_found = self._paper.has(data_set) or all(map(self._paper.has, words(data_set)))
            if not (data_set and names["metric"] and self._accept("results", data_set, is_found)):
                continue
            scores = _first(_objects([given.get("baselines")])) or {}
            baselines = {
                _line(name): score
                for name, value in list(scores.items())[:_MAX_ITEMS]
                if self._names("results", [name]) and (score := self._score(value)) is not None
            }
            own = self._score(given.get("method"))
            if baselines or own is not None:
                is_primary = bool(_flag(given.get("primary"))) and not any(each.primary for each in results)
                results.append(CardScore(**names, primary=is_primary, baselines=baselines, method=own))
        return _distinct(results, lambda each: " ".join(words(f"{each.data_set} {each.setting} {each.metric}")))

    def _score(self, value: object) -> float | None:
        score = _number(value)
        return score if score is not None and self._accept("results", score, self._paper.has_number(score)) else None

    def _compute(self) -> Compute:
        given = _objects(answer.get("compute") for answer in self._answers)
        quotes = self._names("compute", _items(given, "quotes"))
        quoted_text = SearchableText(" ".join(quotes))
        spelt = {_SPELT.get(word) for word in words(" ".join(quotes))}

        def figure(part: Json, key: str) -> float | None:
            if (number := _number(part.get(key))) is None:
                return None
            if number:
                is_found = number > 0 and (quoted_text.has_number(number) or number in spelt)
            else:
                is_found = key == "gpus" and any(map(quoted_text.has, ("CPU", "CPUs", "core", "cores", "laptop")))
            return number if self._accept("compute", f"{key} {number:g}", is_found) else None

        gpus = next((int(n) for part in given if (n := figure(part, "gpus")) is not None), None)
        gpu = _first(self._names("compute", (part.get("gpu") for part in given)))
        memory = _first(figure(part, "gpu_memory_gb") for part in given)
        if memory is None and gpu and (memory := _memory_of(gpu)):
            self._notes.append(f"The paper gives no GPU memory; {memory:g} GB is that of the smallest {gpu}.")
        times: dict[bool, float] = {}
        for part in given:
            unit = folded(_line(part.get("unit"))).removesuffix("s")
            if (hours := _HOURS.get(unit.removeprefix("gpu"))) and (time := figure(part, "time")):
                times.setdefault(unit.startswith("gpu"), time * hours)
        return Compute(
            gpus=gpus, gpu=gpu, gpu_memory_gb=memory, hours=times.get(False), gpu_hours=times.get(True), quotes=quotes
        )


def _memory_of(gpu: str) -> float | None:
    names = words(re.sub(r"(?i)(?<=\d)\s*ti\b", "ti", re.sub(r"(?i)[rg]tx", " ", gpu)))
    return _first(float(size) for size, models in _GPUS.items() if set(models) & set(names))


def _first(values: Iterable[T | None]) -> T | None:
    return next(filter(None, values), None)


def _distinct(values: Iterable[T], key: Callable[[T], str]) -> list[T]:
    found: dict[str, T] = {}
    for value in values:
        found.setdefault(key(value), value)
    return list(found.values())


def _objects(values: Iterable[object]) -> list[Json]:
    return [value for value in values if isinstance(value, dict)]


def _items(objects: Sequence[Json], key: str) -> list[object]:
    """Joins the objects' lists under a key. A single value counts as a list of one."""
    values = (each.get(key) for each in objects)
    lists = (value if isinstance(value, list) else [value] for value in values)
    return [item for items in lists for item in items[:_MAX_ITEMS] if item is not None]


def _line(value: object) -> str:
    line = one_line(value)[:_MAX_NAME] if isinstance(value, str) else ""
    return "" if line.lower() in ("null", "none", "n/a", "unknown") else line


def _prose(objects: Sequence[Json], key: str, length: int = _MAX_TEXT) -> str:
    return _first(printable(each[key]).strip()[:length] for each in objects if _line(each.get(key))) or ""


def _flag(value: object) -> bool | None:
    return {"true": True, "yes": True, "false": False, "no": False}.get(str(value).lower())


def _number(value: object) -> float | None:
    """Reads a number, also from text such as `71.3%` or `71.3 ± 0.2`."""
    text = str(value).replace("\u2212", "-").strip() if isinstance(value, int | float | str) else ""
    found = re.match(r"-?(\d{1,3}(,\d{3})+|\d*)(\.\d+)?(?<=\d)([eE][-+]?\d+)?", text)
    number = float(found[0].replace(",", "")) if found else math.nan
    return number if math.isfinite(number) else None
