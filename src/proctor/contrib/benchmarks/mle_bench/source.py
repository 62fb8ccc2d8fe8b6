"""MLE-bench as a source of tasks."""

import csv
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proctor.contrib.benchmarks.common.benchmark import LIMITS, FoundTask, RegisteredTasks, required_file
from proctor.contrib.benchmarks.common.checkouts import NoLeaderboardError, ranked_scores
from proctor.contrib.benchmarks.common.paths import OBFUSCATED
from proctor.contrib.benchmarks.competitions.benchmark import (
    CompetitionBenchmark,
    GraderConfig,
    missing_grader,
    read_config,
)
from proctor.contrib.benchmarks.competitions.dates import competition_date
from proctor.contrib.benchmarks.mle_bench.facts import (
    FACTS,
    KNOWN_ISSUES,
    LEAKS,
    METRIC_NAMES,
    PREPARED_WITH_TENSORFLOW,
)
from proctor.core.schemas import Model, read_text
from proctor.tasks.names import InnerPath
from proctor.tasks.upstream import Upstream

if TYPE_CHECKING:
    from proctor.contrib.benchmarks.parity.synthetic import Synthetic

_CHECKSUMMED = (".csv", ".json", ".jsonl", ".parquet", ".bson")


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


class MleBench(CompetitionBenchmark):
    title, repository, package = "MLE-bench", "openai/mle-bench", "mlebench"
    lite_suite = "low"
    leaks = LEAKS
    needs_network = ("freesound-audio-tagging-2019",)  # its preparer fetches the test labels
    # A Parquet file names the library that wrote it, with its version.
    unrepeatable = {"icecube-neutrinos-in-deep-ice": ("train_meta.parquet", "test_meta.parquet")}

    def read_competition(self, checkout: Path, folder: Path, splits: dict[str, list[str]]) -> FoundTask:
        name, facts, config = folder.name, FACTS.get(folder.name), read_config(folder, _Config)
        description, leaderboard = required_file(checkout / config.description), folder / "leaderboard.csv"
        upstream: dict[str, Any] = {
            "grader": config.grader.grade_fn,
            "preparer": config.preparer,
            "answers": config.dataset.answers,
            "sample": config.dataset.sample_submission,
            "gold": config.dataset.gold_submission,
            "category": _category(checkout, name) or self.known_properties(name).get("category"),
            "leak": LEAKS.get(name),
            "cells": facts and facts.cells,
        }
        if name in PREPARED_WITH_TENSORFLOW:
            upstream["cannot_prepare"] = "Its preparer needs TensorFlow, which the 'upstream' environment lacks."
        direction = facts.direction if facts else "higher"
        if not facts:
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
            "complexity": next((level for level in ("low", "medium", "high") if name in splits.get(level, ())), None),
            "submission": {"kind": "table", "id": facts and facts.id, "targets": (facts and facts.targets) or None},
            "score": {"metric": METRIC_NAMES.get(name, config.grader.name), "direction": direction},
            "limits": LIMITS,
            "blocked_urls": ["kaggle.com"],  # whose training data holds the answers
            "upstream": upstream,
        }
        obfuscated, modules = folder / "description_obfuscated.md", list(folder.rglob("*.py"))
        return FoundTask(name, keys, description, modules, obfuscated if obfuscated.is_file() else None, leaderboard)

    def own_preparation(self, upstream: Upstream) -> str:
        return f"mlebench prepare -c {upstream.name} --data-dir {shlex.quote(upstream.data_dir)}"

    def checksummed(self, folder: Path) -> Iterator[Path]:
        return (path for path in folder.iterdir() if path.name.endswith(_CHECKSUMMED))

    def known_issue(self, name: str) -> str | None:
        return KNOWN_ISSUES.get(name)

    def known_properties(self, name: str) -> dict[str, object]:
        facts = FACTS.get(name)
        if not facts:
            return {}
        known: dict[str, object] = {"date": facts.date, "problem_type": facts.problem_type, "modality": facts.modality}
        known["category"] = f"{facts.modality} {facts.problem_type}"  # MLE-bench's own need Git LFS
        if facts.complexity:
            known["complexity"] = facts.complexity
        return known

    def known_split(self, split: str) -> list[str]:
        return [name for name, facts in FACTS.items() if facts.complexity and split in (facts.complexity, "split75")]

    def synthesize(self, name: str, code: Path) -> "Synthetic | None":
        from proctor.contrib.benchmarks.mle_bench.synthetic import synthesize

        return synthesize(name, code)


def _category(checkout: Path, name: str) -> str | None:
    """Returns MLE-bench's own category for a competition. Without Git LFS there is none."""
    file = checkout / "experiments/competition_categories.csv"
    rows = csv.DictReader(read_text(file).splitlines()) if file.is_file() else ()
    return next((row.get("category") for row in rows if row.get("competition_id") == name), None)


SOURCE = MleBench("mle-bench")
OBFUSCATED_SOURCE = RegisteredTasks(SOURCE.name + OBFUSCATED)
