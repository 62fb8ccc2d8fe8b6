"""Reading a checkout of MLE-bench."""

import csv
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from proctor.contrib.benchmarks.common.benchmark import CheckoutContents, FoundTask
from proctor.contrib.benchmarks.common.checkouts import NoLeaderboardError, ranked_scores
from proctor.contrib.benchmarks.common.competitions import (
    LIMITS,
    CompetitionLayout,
    GraderConfig,
    missing_grader,
    read_config,
)
from proctor.contrib.benchmarks.common.dates import competition_date
from proctor.contrib.benchmarks.mle_bench.facts import FACTS, LEAKS, METRIC_NAMES, PREPARED_WITH_TENSORFLOW
from proctor.core.errors import ProctorError
from proctor.core.schemas import Model, read_text
from proctor.tasks.names import InnerPath

_COMPLEXITIES = ("low", "medium", "high")


class _Dataset(Model):
    answers: InnerPath
    sample_submission: InnerPath
    gold_submission: InnerPath | None = None


class _Config(Model):
    name: str
    description: InnerPath
    dataset: _Dataset
    grader: GraderConfig
    preparer: str


def read_checkout(checkout: Path) -> CheckoutContents:
    layout = CompetitionLayout(checkout, "mlebench")
    files, suites, shared = layout.configs("MLE-bench", "openai/mle-bench"), layout.splits(), layout.shared_modules
    categories = _categories(checkout / "experiments/competition_categories.csv")
    tasks, unreadable = [], {}
    for file in files:
        name = file.parent.name
        complexity = next((level for level in _COMPLEXITIES if name in suites.get(level, ())), None)
        try:
            config = read_config(file, _Config)
            tasks.append(_task(checkout, file.parent, config, shared, complexity, categories.get(name)))
        except ProctorError as error:
            unreadable[name] = str(error)
    return CheckoutContents(tasks, suites, user_cache_path() / "mle-bench" / "data", unreadable)


def _categories(file: Path) -> dict[str, str]:
    """Theirs. Without Git LFS there are none."""
    rows = csv.DictReader(read_text(file).splitlines()) if file.is_file() else ()
    return {row["competition_id"]: row["category"] for row in rows if row.get("competition_id") and row.get("category")}


def _task(
    checkout: Path, folder: Path, config: _Config, shared: list[Path], complexity: str | None, category: str | None
) -> FoundTask:
    name, facts = folder.name, FACTS.get(folder.name)
    description, leaderboard = checkout / config.description, folder / "leaderboard.csv"
    if not description.is_file():
        raise ProctorError(f"{description} is missing. Restore it.")
    upstream: dict[str, Any] = {
        "grader": config.grader.grade_fn,
        "preparer": config.preparer,
        "answers": config.dataset.answers,
        "sample": config.dataset.sample_submission,
        "gold": config.dataset.gold_submission,
        "category": category or (facts and facts.category),
        "leak": LEAKS.get(name),
        "cells": facts and facts.cells,
    }
    if name in PREPARED_WITH_TENSORFLOW:
        upstream["cannot_prepare"] = "Its preparer needs TensorFlow, which the 'upstream' environment lacks."
    direction = facts.direction if facts else None
    if not direction:
        try:
            scores = ranked_scores(leaderboard, checkout, None)
            direction = "lower" if scores[0] < scores[-1] else "higher"
        except NoLeaderboardError as error:
            upstream["obstacle"] = f"Only its leaderboard can tell whether a higher score is better. {error}"
    if missing := missing_grader(checkout, config.grader):
        upstream["obstacle"] = missing
    keys = {
        "title": config.name,
        "date": competition_date(name, description),
        "problem_type": facts and facts.problem_type,
        "modality": facts and facts.modality,
        "complexity": complexity,
        "submission": {"kind": "table", "id": facts and facts.id, "targets": (facts and facts.targets) or None},
        "score": {"metric": METRIC_NAMES.get(name, config.grader.name), "direction": direction or "higher"},
        "limits": LIMITS,
        "blocked_urls": ["kaggle.com"],  # whose training data holds the answers
        "upstream": upstream,
    }
    obfuscated = folder / "description_obfuscated.md"
    return FoundTask(
        name,
        keys,
        description,
        modules=[*shared, *sorted(folder.rglob("*.py"))],
        obfuscated_description=obfuscated if obfuscated.is_file() else None,
        leaderboard=leaderboard,
        files=[file for file in [folder / "checksums.yaml"] if file.is_file()],
    )
