"""The tables of the built-in tasks. Each function takes tasks and yields rows, the headings first."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from proctor.core.text import ARROWS
from proctor.grading.programs.ranking import advantage, lead_noise
from proctor.metrics.metric import Direction
from proctor.tasks.anchors import Measured, SubtaskAnchors
from proctor.tasks.task import Task

AUTOML = json.loads((Path(__file__).parents[2] / "benchmarks/automl.json").read_text())
SKILLS = (
    "missing-data",
    "weak-supervision",
    "joining",
    "cleaning",
    "hyperparameter-search",
    "model-selection",
    "research-repository",
    "method-implementation",
    "language-migration",
    "framework-migration",
    "engineering-practice",
    "benchmark-protocol",
)


def spread(scores: Measured) -> str:
    return f"{scores.mean:.4g} ± {scores.sd:.2g}"


def gap_over_noise(anchors: SubtaskAnchors, direction: Direction) -> float:
    """The reference's lead over the best baseline, in units of the margin that counts as an improvement."""
    best = anchors.best_baseline(direction)
    assert best
    assert anchors.reference
    baseline = anchors.baselines[best]
    return advantage(anchors.reference.mean, baseline.mean, direction) / lead_noise(anchors.reference, baseline)


def research(tasks: list[Task]) -> Iterator[list[str]]:
    yield ["Task", "Primary sub-task", "Metric", "Best baseline", "Its score", "Reference", "Sub-tasks", "Gap / noise"]
    for task in tasks:
        primary = next(each for each in task.subtasks if each.primary)
        anchors = task.subtask_anchors[primary.id]
        best = anchors.best_baseline(task.direction)
        assert best
        assert anchors.reference
        gaps = [gap_over_noise(task.subtask_anchors[each.id], each.direction) for each in task.subtasks]
        yield [
            f"`{task.id}`",
            f"`{primary.id}`",
            f"`{task.metric}` {ARROWS[task.direction]}",
            f"`{best}`",
            spread(anchors.baselines[best]),
            spread(anchors.reference),
            str(len(gaps)),
            f"{min(gaps):.1f}, {statistics.median(gaps):.1f}",
        ]


def anchors(tasks: list[Task]) -> Iterator[list[str]]:
    scores = ["Trivial", "Baseline", "Reference", "`automl`"]
    yield ["Task", "Problem", "Domain", "Complexity", "Metric", *scores, "Noise", "Medals"]
    for task in tasks:
        config, found, board = task.config, task.anchors, task.leaderboard
        medals = f"{len(board.scores)}, {task.leaderboard_kind}{' †' * bool(task.medals_within_noise)}" if board else ""
        yield [
            f"`{task.id}`",
            *(str(cell) for cell in (config.problem_type, config.domain, config.complexity)),
            f"`{task.metric}` {ARROWS[task.direction]}",
            *("" if score is None else f"{score:.4g}" for score in (found.trivial, found.baseline, found.reference)),
            f"{AUTOML[task.id]['score']:.4g}" if task.id in AUTOML else "",
            "" if found.noise is None else f"{found.noise:.2g}",
            medals,
        ]


def skills(tasks: list[Task]) -> Iterator[list[str]]:
    yield ["Skill", "Task", "What is asked", "Submission"]
    for skill in SKILLS:
        for task in (task for task in tasks if skill in task.config.skills):
            yield [f"`{skill}`", f"`{task.id}`", task.title, task.config.submission.kind]


def credits(tasks: list[Task]) -> Iterator[list[str]]:
    yield ["Source", "Credit", "Licence"]
    sources = {source.name: source for task in reversed(tasks) for source in task.config.sources if not source.path}
    yield from ([name, source.credit, source.licence] for name, source in sorted(sources.items()))


def leaderboards(tasks: list[Task]) -> Iterator[list[str]]:
    yield ["Tasks", "Leaderboard"]
    boards: dict[str, list[str]] = {}
    for task in tasks:
        if task.config.leaderboard:
            boards.setdefault(task.config.leaderboard.credit, []).append(f"`{task.id}`")
    yield from ([", ".join(names), credit] for credit, names in boards.items())
