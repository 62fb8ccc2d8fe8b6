"""Reading the training cut-offs that a user gives."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime

from proctor.core.errors import ProctorError, did_you_mean
from proctor.records.folder import Run

Cutoff = str | date | Mapping[str, str | date] | Sequence[str] | None
"""One date for all models, dates by model, or a list of `[MODEL=]DATE`."""


def cutoffs_of(given: Cutoff, runs: Iterable[Run]) -> dict[str | None, date]:
    """By model as a report names it; that of None is for any other."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, date):
        pairs = [("", given)]
    else:
        pairs = [each.rpartition("=")[::2] for each in ([given] if isinstance(given, str) else given or [])]
    used = {str(run.plan.models.model): run.plan.models.model for run in runs if run.plan.models}
    cutoffs: dict[str | None, date] = {}
    for name, day in pairs:
        models = [label for label, model in used.items() if name in (label, model.id, model.name)]
        if name and not models:
            known = f"They used {', '.join(used)}." if used else "They used none: give the date alone."
            raise ProctorError(f"None of these runs used the model '{name}'.{did_you_mean(name, used)} {known}")
        cutoffs.update(dict.fromkeys(models, _date(day)) if name else {None: _date(day)})
    return cutoffs


def _date(given: str | date) -> date:
    if isinstance(given, date):
        return given.date() if isinstance(given, datetime) else given
    try:
        return date.fromisoformat(given.strip())
    except ValueError:
        raise ProctorError(f"{given!r} is no date. Write --training-cutoff 2024-06-30, or MODEL=2024-06-30.") from None
