"""Tables as tidy data frames: one observation a row, with numbers unrounded and in columns of their own."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from proctor.core.errors import one_of
from proctor.core.text import one_line
from proctor.records.folder import Run
from proctor.reports.figures import Group, Report
from proctor.reports.measures import anchored, scale_of
from proctor.reports.milestones import LEVELS, first_reached
from proctor.reports.tables.export_tables import table_of
from proctor.reports.tables.model import CONDITION, Mean, Row, Value
from proctor.reports.tables.peers import conditions_in_words
from proctor.reports.tables.recipes import RECIPES

ATTEMPTS = "attempts"
FRAMES = (*RECIPES, ATTEMPTS)

_OF_A_GROUP = "group agent model task_set trust ranked seeds"
_OF_AN_ATTEMPT = (
    "run task version seed done ended status metric direction score beats_trivial medal above_median percentile "
    "anchored normalised completion improved reasonable audit seconds cost steps tokens_input tokens_cached "
    "tokens_cache_written tokens_output problem medal_within_noise family gap_closed seconds_to_50 cost_to_50 "
    "seconds_to_90 cost_to_90"
)
_CAVEATS = "unranked_because differing_conditions"
_TYPES = {
    pl.String: "group agent model task_set trust measure complexity category skill problem_type domain training_cutoff "
    "year family task subtask metric direction leaderboard cause status ended run verdict medal audit problem "
    + _CAVEATS,
    pl.Boolean: "ranked primary known_leak on_frontier done beats_trivial above_median reasonable "
    "medal_within_noise medals_within_noise known_issue",
    pl.Int64: "seeds rank tasks percentile_tasks anchored_tasks valid_tasks k flagged attempts improved completed "
    "version valid gold silver bronze failed steps tokens_input tokens_cached tokens_cache_written tokens_output "
    "scored reached worse seed within_noise",
}
_TYPE_OF = {field: kind for kind, fields in _TYPES.items() for field in fields.split()}


def frame_of(name: str, runs: Sequence[Run], report: Report) -> pl.DataFrame:
    """Returns an exported table, or `attempts`. A table that does not apply has its columns and no rows."""
    name = one_of(name, FRAMES, "table")
    if name == ATTEMPTS:
        return _frame(list(_attempts(runs, report)), _OF_AN_ATTEMPT.split()).cast({"improved": pl.Boolean})
    records = [record for section in table_of(name, report).sections for row in section.rows for record in _tidy(row)]
    conditions = dict.fromkeys(field for record in records for field in record if field.startswith(CONDITION))
    return _frame(records, [*conditions, *RECIPES[name].fields.split()])


def _frame(records: Sequence[Mapping[str, Value]], fields: Sequence[str]) -> pl.DataFrame:
    columns = []
    for field in [*_OF_A_GROUP.split(), *fields, *_CAVEATS.split()]:
        values = [record.get(field) for record in records]
        kind = pl.String if field.startswith(CONDITION) else _TYPE_OF.get(field, pl.Float64)
        if kind is pl.String:
            lines = {value: one_line(value) for value in set(values) if isinstance(value, str)}
            values = [None if value is None else lines[str(value)] for value in values]
        # Not strict, so that a forged count past 64 bits is null, and does not cost the whole table.
        columns.append(pl.Series(one_line(field), values, kind, strict=False))
    return pl.DataFrame(columns)


def _identity(group: Group) -> dict[str, Value]:
    return {
        **{field: getattr(group, "label" if field == "group" else field) for field in _OF_A_GROUP.split()},
        "unranked_because": "; ".join(group.unranked_because) or None,
        "differing_conditions": conditions_in_words(group.differing_conditions) or None,
    }


def _tidy(row: Row) -> Iterator[dict[str, Value]]:
    shared = _identity(row.group)
    for column, cell in row.cells.items():
        if not column.stands_for:
            shared |= {f"{column.field}_{part}".strip("_"): value for part, value in cell.fields().items()}
    stacked = {column: cell for column, cell in row.cells.items() if column.stands_for}
    if not stacked:
        yield shared
    for column, cell in stacked.items():
        if isinstance(cell, Mean) and cell.mean is not None:
            yield shared | dict(column.stands_for) | cell.fields()


def _attempts(runs: Sequence[Run], report: Report) -> Iterator[dict[str, Value]]:
    by_path = {run.path: run for run in runs}
    plain = [field for field in _OF_AN_ATTEMPT.split() if field not in ("run", "version", "anchored", "problem")]
    plain = [field for field in plain if not field.startswith(("tokens_", "seconds_to", "cost_to", "family"))]
    for group in report.groups:
        identity, own = _identity(group), {task.task for task in group.tasks}
        for run in (by_path[path] for path in group.runs):
            tasks = {task.id: (task, scale_of(task)) for task in run.plan.tasks if task.id in own}
            for attempt in (attempt for attempt in run.attempts if attempt.task in own):
                task, is_scaled = tasks[attempt.task]
                record = identity | {field: getattr(attempt, field) for field in plain}
                record |= {f"tokens_{kind}": count for kind, count in attempt.tokens}
                for level in LEVELS:
                    names = f"seconds_to_{level * 100:.0f}", f"cost_to_{level * 100:.0f}"
                    record |= dict(zip(names, first_reached(attempt, level) or (), strict=False))
                if group.imported:  # another harness's reports do not say
                    record |= {field: None for field in record if field.startswith(("seconds", "cost", "steps", "tok"))}
                yield record | {
                    "run": run.path.name,
                    "version": task.version,
                    "family": task.family,
                    "anchored": anchored([attempt.score], task)[0] if is_scaled else None,
                    "problem": "damaged record" if attempt.damage else next(iter(attempt.problems), None),
                }
