"""The files of a skeleton that are written from its card. What an agent will see is kept free of the method."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, filterfalse

from proctor.contrib.papers.card import Card, CardScore, Method
from proctor.contrib.papers.text_search import SearchableText, bare_link, folded, github_repository, slug
from proctor.core.schemas import schema_number
from proctor.core.text import one_line, printable
from proctor.gateway.network.blocklist import Blocklist
from proctor.metrics.metric import Direction
from proctor.metrics.registry import BUILTIN_METRICS
from proctor.tasks.config import TaskConfig
from proctor.tasks.toml import toml_text

_TODO = "TODO"
_DISTINCTIVE = 3
"""A title of fewer words is also an ordinary phrase."""
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")

GRADER = '''\
"""Scores a program on one sub-task and seed. It holds the answers, and the program runs in another sandbox."""

from proctor_program import Trial


def grade(trial: Trial) -> float:
    # Read the data of trial.subtask from trial.data, the task's private folder. Then:
    #     with trial.start() as program:
    #         predictions = program.call("predict", inputs)
    # Check what came back with proctor_program.expect_array, and return the metric.
    raise NotImplementedError("This task is a skeleton: its grade.py has not been written. Write grade(trial) there.")
'''


@dataclass(frozen=True)
class _Subtask:
    id: str
    title: str
    metric: str
    direction: Direction | None
    result: CardScore | None


class SkeletonDraft:
    def __init__(self, card: Card, method: Method) -> None:
        self._card, self._method = card, method
        self.terms, self._blocked = _give_away_terms(card), _blocked_urls(card)
        self._blocklist = Blocklist(self._blocked)
        self._title = self._safe(card.topic) or "Improve on the baselines"
        self.subtasks = self._subtasks()
        """The sub-tasks, with the primary one first."""

    def gives_away(self, text: str) -> bool:
        return any(map(SearchableText(text).has, self.terms)) or self._blocklist.linked_in(text)

    @property
    def undirected(self) -> list[str]:
        return list(dict.fromkeys(each.metric for each in self.subtasks if not each.direction))

    def config(self, task_id: str, module: str) -> str:
        card, primary = self._card, self.subtasks[0]
        cited = [", ".join(card.authors[:3]) + " et al." * (len(card.authors) > 3), card.title, card.date]
        name = self._method.name or card.title
        identity = _keys(schema=schema_number(TaskConfig), id=task_id, version=1, title=self._title)
        sections = [
            identity + _keys(skills=["research"], blocked_urls=self._blocked),
            "[submission]\n" + _keys(kind="program"),
            "[score]\n" + _metric_keys(primary),
            "[program]\n" + _keys(module=module, defines=[]),
            "[withheld]\n"
            + _keys(name=name, paper=", ".join(filter(None, cited)), terms=[t for t in self.terms if t != name]),
        ]
        for each in self.subtasks:
            text = "[[subtasks]]\n" + _keys(id=each.id, title=each.title)
            if each is primary:
                text += _keys(primary=True)
            elif (each.metric, each.direction) != (primary.metric, primary.direction):
                text += _metric_keys(each)
            if each.result and each.result.method is not None:
                text += f"# The paper reports {each.result.method:g} for its method.\n"
            sections.append(text)
        return "\n".join(sections)

    def description(self, module: str) -> str:
        card = self._card
        data = [
            f"- {name}" + "".join(f", <{link}>" for link in each.links if self._safe(link))
            for each in card.data_sets
            if (name := self._safe(each.name))
        ]
        metrics = dict.fromkeys(
            f"- `{each.metric}`: " + (f"{each.direction} is better." if each.direction else f"{_TODO}: define it.")
            for each in self.subtasks
        )
        background = _without_sentences(card.problem, self.gives_away)
        sections = {
            "Background": background or f"{_TODO}: the problem, and where others fall short.",
            "Goal": "Write a method of your own that beats the baselines, above all on the primary sub-task.",
            "Interface": f"{_TODO}: what `{module}` must define, with its arguments and results.",
            "Data": "\n".join([*data, *[""] * bool(data), f"{_TODO}: what is in `/home/data`."]),
            "Metrics": "\n".join(metrics),
            "Baselines": self._baselines(),
        }
        return f"# {self._title}\n" + "".join(f"\n## {heading}\n\n{text}\n" for heading, text in sections.items())

    def hint(self) -> str:
        """Writes the hint without the method's name, from which an agent would recall the paper."""
        for prose in (self._method.idea, self._method.summary):
            if text := _without_sentences(prose, lambda each: SearchableText(each).has(self._method.name or "")):
                return f"{text}\n"
        return f"{_TODO}: the method's idea, in two sentences.\n"

    def _subtasks(self) -> list[_Subtask]:
        subtasks: list[_Subtask] = []
        for result in sorted(self._card.results, key=lambda result: not result.primary)[:1000]:
            title = ", ".join(filter(None, map(self._safe, (result.data_set, result.setting, result.metric))))
            name = first = slug(title) or "main"
            taken, numbers = {each.id for each in subtasks}, count(2)
            while name in taken:
                name = f"{first}-{next(numbers)}"
            subtasks.append(_Subtask(name, title, *self._metric(result.metric), result))
        metric = self._card.metrics[0].name if self._card.metrics else ""
        return subtasks or [_Subtask("main", "", *self._metric(metric), None)]

    def _metric(self, name: str) -> tuple[str, Direction | None]:
        metric = slug(self._safe(name)).replace("-", "_") or "score"
        stated = next((each.direction for each in self._card.metrics if folded(each.name) == folded(name)), None)
        return metric, BUILTIN_METRICS[metric].direction if metric in BUILTIN_METRICS else stated

    def _baselines(self) -> str:
        scored = {each.id: each.result.baselines for each in self.subtasks if each.result and each.result.baselines}
        names = list(dict.fromkeys(name for scores in scored.values() for name in scores if self._safe(name)))
        others = [name for name in map(self._safe, self._card.baselines) if name and name not in names]
        if not names:
            return "\n".join(f"- {name}" for name in others) or f"{_TODO}: list them."
        rows = [
            ["Sub-task", *map(self._safe, names)],
            ["---"] * (len(names) + 1),
            *([f"`{id}`", *(f"{s[name]:g}" if name in s else "" for name in names)] for id, s in scored.items()),
        ]
        table = "\n".join(f"| {' | '.join(cell.replace('|', '/') for cell in row)} |" for row in rows)
        rest = f"\n\nOthers: {', '.join(others)}." if others else ""
        return f"These scores are as published, and were not measured by this task's grader.\n\n{table}{rest}"

    def _safe(self, text: str) -> str:
        """Returns the text on one line, or nothing if it gives the method away."""
        return "" if self.gives_away(text) else one_line(text)


def _give_away_terms(card: Card) -> list[str]:
    """Returns the method's names and terms, and those by which its paper or its code could be found."""
    own = [card.method.name, *card.method.terms] if card.method else []
    title = card.title if len(card.title.split()) >= _DISTINCTIVE else None
    repositories = ["/".join(found) for link in card.code_links if (found := github_repository(link))]
    terms = (term.strip() for term in (*own, title, card.arxiv, card.doi, *repositories) if term)
    return list(dict.fromkeys(term for term in terms if len(term) > 1))


def _blocked_urls(card: Card) -> list[str]:
    """Returns URLs and patterns to block. Most mirrors keep the paper's id, its title or its repository's name."""
    urls = [bare for link in (*card.links, *card.code_links) if (bare := bare_link(link))]
    if card.arxiv:
        urls += [f"arxiv.org/*{card.arxiv}*", f"*{card.arxiv}*"]
    if card.doi:
        urls += [f"doi.org/{card.doi}", f"*{card.doi}*"]
    if len(title := slug(card.title, 200).split("-")) >= _DISTINCTIVE:
        urls.append(f"*{'*'.join(title)}*")
    for owner, name in filter(None, map(github_repository, card.code_links)):
        forks = [f"{host}/*/{name}" for host in ("github.com", "raw.githubusercontent.com")]
        urls += [*forks, f"{owner}.github.io/{name}", f"*{owner}/{name}*"]
    return list(dict.fromkeys(urls))


def _without_sentences(prose: str, is_unwanted: Callable[[str], bool]) -> str:
    paragraphs = (_SENTENCE_END.split(one_line(each)) for each in re.split(r"\n\s*\n", prose))
    return "\n\n".join(filter(None, (" ".join(filterfalse(is_unwanted, each)) for each in paragraphs)))


def _metric_keys(subtask: _Subtask) -> str:
    guess = "" if subtask.direction else f"# {_TODO}: the card does not say which way is better.\n"
    return _keys(metric=subtask.metric) + guess + _keys(direction=subtask.direction or "higher")


def _keys(**keys: object) -> str:
    return printable(toml_text(keys))
