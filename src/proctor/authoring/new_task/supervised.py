"""Planning a task whose test rows are predicted from their features."""

from dataclasses import replace

import numpy as np
import polars as pl

from proctor.authoring.new_task.blueprint import Blueprint
from proctor.authoring.new_task.features import choose_features, is_prose, may_be_months, repeated_ids, time_column
from proctor.authoring.new_task.request import NewTaskRequest
from proctor.authoring.new_task.targets import Targets, read_targets
from proctor.core.errors import ProctorError
from proctor.core.text import counted, listed, quoted
from proctor.metrics.registry import METRICS
from proctor.tables.saved.options import AmbiguityError, Choice, free_name
from proctor.tables.saved.reader import SavedTable
from proctor.tasks.config import Score, Split, Submission
from proctor.tasks.splits import new_ids, split_rows

_MIN_ROWS = 10
_SPLIT_DESCRIPTIONS = {
    "random": "The test rows were drawn at random.",
    "stratified": "The test rows were drawn at random, so that the targets are spread alike in both tables.",
    "grouped": "The test rows are whole groups: none of their values of `{}` is in a training row.",
    "time": "The test rows are the latest: every `{}` in them is later than any in the training rows.",
}


def plan_supervised(table: SavedTable, request: NewTaskRequest) -> Blueprint:
    if request.split == "time" or request.time:
        request = replace(request, time=time_column(table, request))
    features = choose_features(table, request)
    if not features:
        raise ProctorError(
            "No column is left to predict from. Pass --keep COL for one that looks like a row id, "
            "or --time COL and --horizon N for a forecast."
        )
    table = _with_values(table, list(request.target), "a target")
    table = _with_values(table, [request.time], "a time") if request.time else table
    targets = read_targets(table, request)
    split = _choose_split(table, request, features, targets)
    rows, truth = table.frame.select(features).hstack(targets.truth), targets.truth.columns
    random = np.random.default_rng(request.seed)
    first, second = split_rows(rows, split, features=features, targets=truth, share=request.share, random=random)
    name = free_name("id", [*rows.columns, *targets.columns])
    ids = new_ids(len(first), len(second), random, rising=split.kind != "time")
    train = rows[first].insert_column(0, pl.Series(name, ids[0]))
    test = rows[second].insert_column(0, pl.Series(name, ids[1]))
    share = test.height / rows.height
    if abs(share - request.share) > 0.25 * request.share + 1 / rows.height:
        table.note(f"The test share is {share:.0%}, not {request.share:.0%}: rows that belong together stay together.")
    if targets.problem_type == "multi-class":
        _check_classes(train[truth[0]], test[truth[0]], targets, table.notes)
    constant = targets.constant(train.select(truth))
    return Blueprint(
        problem_type=targets.problem_type,
        modality="text" if any(table.kinds[each] == "text" and is_prose(rows[each]) for each in features) else "table",
        submission=Submission(kind="table", id=[name], targets=targets.columns, labels=targets.labels),
        score=Score(metric=targets.metric, answers=None if truth == targets.columns else truth),
        split=split,
        train=train,
        test=test.drop(truth),
        answers=test.select(name, *truth),
        sample=test.select(name, *(pl.lit(value).alias(column) for column, value in constant.items())),
        aim=targets.aim,
        form=targets.form,
        split_description=_SPLIT_DESCRIPTIONS[split.kind].format(split.column),
        meanings={name: "a random number that names the row, and tells nothing", **targets.meanings},
    )


def _with_values(table: SavedTable, columns: list[str], what: str) -> SavedTable:
    frame = table.frame
    if any(frame[name].has_nulls() for name in columns):
        frame = frame.drop_nulls(columns)
        table.note(f"Left out {counted(table.frame.height - frame.height, 'row')} without {what}.")
    if frame.height < _MIN_ROWS:
        raise ProctorError(
            f"{counted(frame.height, 'row')} with a value in {listed(columns)}: too few to learn from and to test on. "
            f"A task needs {_MIN_ROWS} at the very least."
        )
    return replace(table, frame=frame)


def _choose_split(table: SavedTable, request: NewTaskRequest, features: list[str], targets: Targets) -> Split:
    if request.time:
        return Split(kind="time", column=request.time)
    if request.group:
        return Split(kind="grouped", column=request.group)
    if request.split in ("random", "stratified"):
        return Split.model_validate({"kind": request.split})
    frame, groups = table.frame, repeated_ids(table, features)
    if request.split == "grouped":
        if len(groups) == 1:
            return Split(kind="grouped", column=groups[0])
        choices = (Choice(counted(frame[name].n_unique(), "group"), "group", name) for name in groups or features)
        raise AmbiguityError("It is not clear which column holds the groups.", *choices)
    for name in groups:
        if targets.truth.with_columns(frame[name]).n_unique() == frame[name].n_unique():
            table.note(f"Split by group, since rows with one {quoted(name)} have one answer. --split overrules that.")
            return Split(kind="grouped", column=name)
    dated = [name for name in features if table.kinds[name] == "date"]
    for name in dated:
        cells = frame[name]
        if not cells.has_nulls() and (cells.is_sorted() or cells.is_sorted(descending=True)) and cells.n_unique() >= 10:
            table.note(f"Split by time, since the rows are in order of {quoted(name)}. --split overrules that.")
            return Split(kind="time", column=name)
    if groups:
        table.note(f"Rows share values of {listed(groups)}. To test on new ones only, pass --group COL.")
    if dated:
        table.note(f"There are dates in {listed(dated)}. To test on the latest rows, pass --time COL.")
    if months := [name for name in features if table.kinds[name] == "text" and may_be_months(frame[name])]:
        table.note(
            f"Split at random, though {listed(months)} may hold dates in an unknown spelling. "
            "To test on the latest rows, write them as 2024-01-31 and pass --time COL."
        )
    return Split(kind="random" if targets.problem_type == "regression" else "stratified")


def _check_classes(known: pl.Series, answers: pl.Series, targets: Targets, notes: list[str]) -> None:
    seen, asked = set(known.unique()), set(answers.unique())
    if METRICS.get(targets.metric).needs_every_class and (absent := sorted(seen - asked)):
        raise ProctorError(
            f"--metric: {targets.metric} needs every class in the test rows, which lack {listed(absent)}. Try log_loss."
        )
    if unseen := sorted(asked - seen):
        notes.append(f"No training row has the classes {listed(unseen)}, which test rows have.")
