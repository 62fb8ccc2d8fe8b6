"""The grading report: totals, and one entry for each submission."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, ValidationError

from proctor.contrib.integrations.mlebench.json_files import parse_json, read_foreign_text
from proctor.core.errors import ProctorError
from proctor.core.files import write_atomically
from proctor.core.schemas import Model, list_mistakes
from proctor.core.text import quoted
from proctor.records.grade import Grade
from proctor.tasks.leaderboard import Leaderboard, Medal
from proctor.tasks.provenance import Trust

PATTERN = "*grading_report*.json"
MEDALS: tuple[Medal, ...] = ("gold", "silver", "bronze")
"""Best first."""
MIXED_TRUST = "The report's totals count only its most trusted results; `proctor.totals_by_trust` has each kind's."

_DECIMALS = 5


def _flag(value: object) -> bool:
    # MLE-bench's aggregation takes any text as true, "false" included, so text has no reading that both would share.
    if value not in (True, False, None):
        raise ValueError(f"{quoted(value)} is neither true nor false; write one of them, without quotes")
    return bool(value)


def _figure(value: Any) -> float | None:
    """Reads a score, which TimeSeriesGym writes as text. None if it is no finite number."""
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


Flag = Annotated[bool, BeforeValidator(_flag)]
Figure = Annotated[float | None, BeforeValidator(_figure)]


class ReportEntry(Model):
    """The keys without a default are those that MLE-bench's aggregation reads."""

    competition_id: str
    score: Figure = None
    gold_threshold: Figure = None
    silver_threshold: Figure = None
    bronze_threshold: Figure = None
    median_threshold: Figure = None
    any_medal: Flag = False
    gold_medal: Flag
    silver_medal: Flag
    bronze_medal: Flag
    above_median: Flag
    submission_exists: Flag
    valid_submission: Flag
    is_lower_better: bool | None = None
    created_at: Any = None
    submission_path: Any = None
    proctor: Any = None
    """What the format has no place for. Its readers ignore a key that they do not know."""

    @property
    def medals(self) -> list[Medal]:
        return [medal for medal in MEDALS if getattr(self, f"{medal}_medal")]

    @property
    def thresholds(self) -> list[float | None]:
        return [self.gold_threshold, self.silver_threshold, self.bronze_threshold, self.median_threshold]


def timestamp(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H-%M-%S-UTC")


def entry_of(
    competition: str,
    submission: Path | None,
    grade: Grade | None,
    board: Leaderboard | None,
    own: Mapping[str, object],
) -> ReportEntry:
    """Returns a submission's entry. Without a grade it is a failure, so that it stays in every denominator."""
    medal, score = (grade.medal, grade.score) if grade else (None, None)
    if grade and grade.rounded_score is not None:
        score = grade.rounded_score
    return ReportEntry.model_validate(
        {
            "competition_id": competition,
            "score": None if score is None else round(score, _DECIMALS),
            **{f"{name}_threshold": bar for name, bar in (board.thresholds if board else {}).items()},
            "median_threshold": board.median if board else None,
            "any_medal": medal is not None,
            **{f"{name}_medal": medal == name for name in MEDALS},
            "above_median": grade and grade.above_median,
            "submission_exists": grade.status != "missing" if grade else submission and os.path.exists(submission),
            "valid_submission": grade and grade.status == "scored",
            "is_lower_better": grade.direction == "lower" if grade else None,
            "created_at": datetime.now().isoformat(),
            "submission_path": str(submission),  # "None" without one, as MLE-bench has it
            "proctor": dict(own),
        }
    )


def totals(entries: Sequence[ReportEntry]) -> dict[str, int]:
    return {
        "total_runs": len(entries),
        "total_runs_with_submissions": sum(each.submission_exists for each in entries),
        "total_valid_submissions": sum(each.valid_submission for each in entries),
        "total_medals": sum(len(each.medals) for each in entries),
        **{f"total_{medal}_medals": sum(medal in each.medals for each in entries) for medal in MEDALS},
        "total_above_median": sum(each.above_median for each in entries),
    }


def document(entries: Sequence[ReportEntry], own: Mapping[str, object]) -> dict[str, object]:
    """Returns the whole report. Its totals count only the most trusted results, since trust levels are never pooled."""
    kinds: dict[str, list[ReportEntry]] = {trust: [] for trust in get_args(Trust)}
    for entry in entries:
        kinds[entry.proctor.get("trust") or "verified"].append(entry)  # an unknown task is a verified failure
    by_trust = {trust: totals(kind) for trust, kind in kinds.items() if kind}
    return {
        **next(iter(by_trust.values()), totals([])),
        "competition_reports": [dict(each) for each in entries],
        "proctor": dict(own) | ({"totals_by_trust": by_trust} if len(by_trust) > 1 else {}),
    }


def write_document(path: Path, content: Mapping[str, object]) -> None:
    write_atomically(path, json.dumps(content, indent=2).encode() + b"\n")


def read_report(path: Path) -> list[ReportEntry]:
    """Reads a report, a plain list of entries, or the single entry that `mlebench grade-sample` prints."""
    if not (text := read_foreign_text(path)).strip():
        raise ProctorError(f"{path} is empty. Make the report again, or leave it out.")
    try:
        whole = parse_json(text)
    except ValueError as error:
        raise ProctorError(
            f"{path} is not valid JSON: {error}. Fix it; or, if it lists submissions, "
            f"make a report first: proctor grade --submission {path} --output-dir DIR"
        ) from None
    if isinstance(whole, dict):
        whole = [whole] if "competition_id" in whole else whole.get("competition_reports")
    if not isinstance(whole, list):
        raise ProctorError(f"{path} is not a grading report: it has no list `competition_reports`. Check the path.")
    entries = []
    for number, each in enumerate(whole, 1):
        try:
            entries.append(ReportEntry.model_validate(each))
        except ValidationError as error:
            raise ProctorError(
                f"Entry {number} of {path} has mistakes. Fix these and try again:\n{list_mistakes(error)}"
            ) from None
    return entries
