"""Deriving the problem type, the metric, the labels and the form of a submission from the target columns."""

from dataclasses import dataclass, field, replace

import polars as pl

from proctor.authoring.new_task.request import NewTaskRequest
from proctor.core.errors import ProctorError
from proctor.core.text import counted, first_few, listed, quoted
from proctor.metrics.registry import METRICS
from proctor.tables.cells import normalize_cells
from proctor.tables.saved.options import AmbiguityError, Choice, free_name
from proctor.tables.saved.reader import SavedTable

_USUAL_NAMES = ("target", "label", "y", "class")
_MAX_NUMBERED_CLASSES = 10
_IMBALANCE = 10
_YES = ("1", "true", "yes", "y", "t", "positive", "pos", "ja", "oui", "sí", "si")
_NO = ("0", "-1", "false", "no", "n", "f", "negative", "neg", "nein", "non")
_MAX_LABELS = 200


@dataclass(frozen=True)
class Targets:
    problem_type: str
    metric: str
    truth: pl.DataFrame
    """The columns of the answers, for every row."""
    columns: list[str]
    """The target columns of a submission."""
    aim: str
    form: str
    labels: list[str] | None = None
    meanings: dict[str, str] = field(default_factory=dict)

    def constant(self, known: pl.DataFrame) -> dict[str, str]:
        """Return a constant prediction for the sample submission, from the training rows' answers."""
        if self.problem_type == "survival":
            return {self.columns[0]: "0"}
        if len(self.columns) > known.width:
            return dict.fromkeys(self.columns, repr(1 / len(self.columns)))
        if self.labels and known.width == 1:
            return {self.columns[0]: known.to_series().mode().sort()[0]}
        if METRICS.get(self.metric).predicted == "label":
            return dict.fromkeys(self.columns, "0")
        return known.select(pl.all().cast(pl.Float64).mean().round_sig_figs(4).cast(pl.String)).row(0, named=True)


def name_targets(table: SavedTable, request: NewTaskRequest) -> tuple[str, ...]:
    if request.target:
        return request.target
    free = [name for name in table.frame.columns if name not in request.roles]
    usual = [name for name in free if name.lower() in _USUAL_NAMES]
    if len(usual) == 1:
        table.note(f"Took {quoted(usual[0])} as the target, by its name. --target names another.")
        return (usual[0],)
    choices = (Choice(table.kinds[name], "target", name) for name in reversed(free))
    raise AmbiguityError("It is not clear which column is to be predicted.", *choices)


def choose_metric(problem_type: str, request: NewTaskRequest, default: str, truth: pl.DataFrame) -> str:
    metric = request.metric or default
    facts = METRICS.get(metric)
    if problem_type not in facts.problem_types:
        fitting = [name for name, each in METRICS.all().items() if problem_type in each.problem_types]
        raise ProctorError(
            f"--metric: {metric} cannot score this {problem_type} task. "
            f"Choose from {', '.join(fitting)}, or pass another --problem-type."
        )
    if (facts.takes_quantiles or facts.one_target) and truth.width > 1 and not facts.is_survival:
        raise ProctorError(f"--metric: {metric} takes one target. Choose another.")
    for cells in truth:
        negatives = int((cells.cast(pl.Float64) < 0).sum()) if facts.truth == "non_negative" else 0
        zeros = int((cells.cast(pl.Float64) == 0).sum()) if facts.relative_to_truth else 0
        if negatives or zeros:
            values = counted(negatives, "negative value") if negatives else counted(zeros, "zero")
            raise ProctorError(f"--metric: {metric} has no value for the {values} in {quoted(cells.name)}. Try mae.")
    return metric


def require_numbers(table: SavedTable, name: str, problem_type: str) -> None:
    if table.kinds[name] != "number":
        cells = table.frame[name].drop_nulls()
        odd = cells.filter(cells.cast(pl.Float64, strict=False).is_null()).unique(maintain_order=True)
        raise ProctorError(
            f"For {problem_type} the target must hold numbers, but {quoted(name)} holds "
            f"{listed((odd if len(odd) else cells).head(3).to_list())}. Pass --number {quoted(name)} to count "
            "what is no number as missing, or another --problem-type."
        )


def read_targets(table: SavedTable, request: NewTaskRequest) -> Targets:
    """Work out what is predicted and how it is scored. No row of the table may lack a target."""
    names = list(request.target)
    problem_type = _problem_type(table, request)
    if problem_type == "regression":
        for name in names:
            require_numbers(table, name, problem_type)
        truth = table.frame.select(names)
        metric = choose_metric(problem_type, request, "rmse", truth)
        form = "a number, not below 0" if METRICS.get(metric).predicted == "non_negative" else "a number"
        return Targets(problem_type, metric, truth, names, f"Predict {_as_code(names)}.", form)
    if problem_type == "survival":
        return _survival(table, request)
    if problem_type == "multi-label":
        return _multi_label(table, request)
    if len(names) > 1:
        raise ProctorError(f"A {problem_type} task has one target. Name one, or pass --problem-type multi-label.")
    return _classes(normalized_labels(table, names[0]), request, table.notes)


def _problem_type(table: SavedTable, request: NewTaskRequest) -> str:
    truth = table.frame.select(request.target)
    for cells in truth:
        if (cells == cells[0]).all():
            raise ProctorError(f"{quoted(cells.name)} is {quoted(cells[0])} in every row. Choose another --target.")
        if table.kinds[cells.name] == "date":
            raise ProctorError(f"{quoted(cells.name)} holds dates. Turn them into numbers of days, and predict those.")
    if request.problem_type:
        return request.problem_type
    if request.metric and METRICS.get(request.metric).is_survival:
        return "survival"
    if request.metric and "regression" in METRICS.get(request.metric).problem_types:
        return "regression"
    are_numbers = all(table.kinds[name] == "number" for name in truth.columns)
    if truth.width > 1:
        silent = replace(table, notes=[])
        if all(each.n_unique() < 20 and normalized_labels(silent, each.name).n_unique() == 2 for each in truth):
            return "multi-label"
        if are_numbers:
            return "regression"
        raise ProctorError("Several targets must all hold numbers, or all hold yes or no. Make a task for each.")
    if request.metric or request.positive or not are_numbers:
        return "classification"
    numbers = truth.to_series().cast(pl.Float64).unique()
    if len(numbers) == 2:
        return "classification"
    if len(numbers) <= min(_MAX_NUMBERED_CLASSES, truth.height / 5) and (numbers == numbers.floor()).all():
        table.note(f"Took the {len(numbers)} numbers as classes. If they are amounts, pass --problem-type regression.")
        return "classification"
    return "regression"


def _classes(cells: pl.Series, request: NewTaskRequest, notes: list[str]) -> Targets:
    name = cells.name
    counts = dict(cells.rename("label").value_counts().rows())
    labels = pl.Series(list(counts), dtype=pl.String).sort()
    numbers = labels.cast(pl.Float64, strict=False)
    labels = labels if numbers.has_nulls() else labels.gather(numbers.arg_sort())
    if len(labels) < 2:
        raise ProctorError(f"{quoted(name)} has only one class. Choose another --target.")
    if len(labels) > max(2, len(cells) / 2):
        raise ProctorError(
            f"{quoted(name)} has {len(labels):,} classes in {len(cells):,} rows, too many to learn. Choose another "
            f"--target; or, if it is meant to hold numbers, pass --number {quoted(name)} --problem-type regression."
        )
    problem_type = "binary" if len(labels) == 2 else "multi-class"
    if problem_type != "binary" and (request.problem_type == "binary" or request.positive):
        raise ProctorError(
            f"{quoted(name)} has {len(labels)} classes, not two: {listed(labels.to_list())}. "
            "Fix them, pass --missing WORD for one that is no class, or make a multi-class task."
        )
    is_uneven = max(counts.values()) > _IMBALANCE * min(counts.values())
    default = "macro_f1" if is_uneven else "accuracy"
    metric = choose_metric(problem_type, request, "roc_auc" if problem_type == "binary" else default, cells.to_frame())
    if rare := [label for label in labels if counts[label] == 1]:
        notes.append(f"Only one row has each of the classes {listed(rare)}. Are they typos? --missing drops one.")
    if METRICS.get(metric).truth == "ordinal" and numbers.has_nulls() and problem_type != "binary":
        raise ProctorError(f"--metric: {metric} needs ordered classes. Write those of {quoted(name)} as numbers.")
    aim = f"Predict the class `{name}`."
    if not METRICS.get(metric).has_column_per_class:
        form = f"one of {_as_code(labels.to_list())}"
        return Targets(problem_type, metric, cells.to_frame(), [name], aim, form, labels.to_list())
    if problem_type == "multi-class":
        odd = labels.filter(labels.str.contains(r"^(\*|\^.*\$)$|[\r\n]"))
        if len(odd):
            raise ProctorError(
                f"--metric: {metric} needs a column for each class, and none can be called {quoted(odd[0])}."
            )
        form = f"the probability that `{name}` is that class. Each row's add up to 1"
        return Targets(problem_type, metric, cells.to_frame(), labels.to_list(), aim, form)
    flags, meaning = _as_flags(cells, request, notes)
    aim, form = f"Predict how likely `{name}` is to be 1.", "the probability of 1"
    return Targets(problem_type, metric, flags.to_frame(), [name], aim, form, meanings={name: meaning})


def _multi_label(table: SavedTable, request: NewTaskRequest) -> Targets:
    if len(request.target) == 1:
        truth = _spread_tags(table.frame[request.target[0]], table.frame.columns, table.notes)
        meanings = dict.fromkeys(truth.columns, f"1 if `{request.target[0]}` has this label, else 0")
    else:
        found = {name: _as_flags(normalized_labels(table, name), request, table.notes) for name in request.target}
        truth = pl.DataFrame({name: flags for name, (flags, _) in found.items()})
        meanings = {name: meaning for name, (_, meaning) in found.items()}
    metric = choose_metric("multi-label", request, "roc_auc", truth)
    aim = f"Predict which of the labels {_as_code(truth.columns)} apply. A row can have any number of them."
    facts = METRICS.get(metric)
    form = "the probability of 1" if facts.has_column_per_class else "1 or 0"
    labels = ["0", "1"] if facts.predicted == "label" and not facts.multi_target_domain else None
    return Targets("multi-label", metric, truth, truth.columns, aim, form, labels, meanings)


def _survival(table: SavedTable, request: NewTaskRequest) -> Targets:
    if len(request.target) != 2:
        raise ProctorError("A survival task has two targets. Pass --target TIME --target EVENT.")
    time, event = request.target
    require_numbers(table, time, "survival")
    flags, meaning = _as_flags(normalized_labels(table, event), request, table.notes)
    truth = pl.DataFrame([table.frame[time], flags])
    return Targets(
        "survival",
        choose_metric("survival", request, "concordance", truth),
        truth,
        [free_name("risk", table.frame.columns)],
        f"Predict each row's risk of the event `{event}`.",
        "a number that is higher where the event comes sooner",
        meanings={time: "the time of the event, or of the end of watching", event: f"whether it was seen: {meaning}"},
    )


def _as_code(names: list[str]) -> str:
    shown = ", ".join(f"`{name}`" for name in names[:50])
    return shown + (f" and {len(names) - 50:,} more, which `task.json` lists" if len(names) > 50 else "")


def plain_number(cells: pl.Expr) -> pl.Expr:
    """Normalize numbers: 7.0 becomes 7, and .50 becomes 0.5."""
    return normalize_cells(cells).str.replace(r"^(-?)\.", "${1}0.")


def normalized_labels(table: SavedTable, name: str) -> pl.Series:
    """Return a column of labels or names, with one spelling for each."""
    cells = table.frame[name]
    counts = cells.rename("cell").value_counts().sort("count", "cell", descending=[True, False])
    if name in table.verbatim:
        return cells.str.strip_chars()
    if table.kinds[name] == "number":
        counts = counts.with_columns(label=plain_number(pl.col("cell")))
    else:
        folded = pl.col("cell").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
        # Single letters are often told apart by their case, as in a and A.
        key = pl.when(pl.col("cell").str.len_chars() > 1).then(folded.str.strip_suffix(".")).otherwise("cell")
        counts = counts.with_columns(label=pl.col("cell").first().over(key))
        if merged := counts.filter(pl.col("cell") != pl.col("label")).select("cell", "label").rows():
            pairs = first_few([f"{quoted(cell)} as {quoted(label)}" for cell, label in merged])
            table.note(f"Read {pairs} in {quoted(name)}. --text keeps them apart.")
    return cells if counts["cell"].equals(counts["label"]) else cells.replace_strict(counts["cell"], counts["label"])


def _as_flags(cells: pl.Series, request: NewTaskRequest, notes: list[str]) -> tuple[pl.Series, str]:
    """Encode two classes as 1 and 0, and say what each means."""
    labels = cells.rename("label").value_counts().sort("count", "label")["label"].to_list()
    if len(labels) != 2:
        raise ProctorError(f"{quoted(cells.name)} must hold two values, such as 1 and 0. It has {listed(labels)}.")
    numbers, positive = pl.Series(labels).cast(pl.Float64, strict=False), request.positive
    if positive is not None:
        found = [label for label in labels if label.casefold() == positive.casefold()]
        if not found:
            raise ProctorError(f"--positive: {quoted(cells.name)} has no {quoted(positive)}. It has {listed(labels)}.")
        one = positive if positive in found else found[0]
    elif any(label.lower() in _YES for label in labels) and any(label.lower() in _NO for label in labels):
        one = next(label for label in labels if label.lower() in _YES)
    elif not numbers.has_nulls():
        one = labels[numbers.arg_max() or 0]
    else:
        one = labels[0]  # the rarer
    (zero,) = (label for label in labels if label != one)
    if (one, zero) == ("1", "0"):
        return cells, "1 or 0"
    notes.append(
        f"Wrote {quoted(one)} as 1 and {quoted(zero)} as 0 in {quoted(cells.name)}. --positive turns that round."
    )
    return (cells == one).cast(pl.Int8).cast(pl.String), f"1 for `{one}`, 0 for `{zero}`"


def _spread_tags(cells: pl.Series, taken: list[str], notes: list[str]) -> pl.DataFrame:
    """Turn lists such as `red|round` into a column of 1 and 0 for each label."""
    separator = next((mark for mark in "|;," if cells.str.contains(mark, literal=True).any()), " ")
    tags = cells.str.split(separator).list.eval(pl.element().str.strip_chars(" []'\"*^$"))
    counts = dict(tags.list.unique().explode().rename("tag").value_counts().sort("tag").rows())
    kept = [tag for tag, count in counts.items() if tag and 5 <= count <= len(cells) - 5]
    if not 2 <= len(kept) <= _MAX_LABELS:
        raise ProctorError(
            f"A multi-label task needs 2 to {_MAX_LABELS} labels with 5 rows each, and {quoted(cells.name)} has "
            f"{len(kept):,}. Write lists such as red|round, or name a --target for each label."
        )
    if others := [tag for tag in counts if tag and tag not in kept]:
        notes.append(f"Left out the labels that fewer than 5 rows have, or lack: {listed(others)}.")
    columns: dict[str, pl.Series] = {}
    for tag in kept:
        columns[free_name(tag, [*taken, *columns])] = tags.list.contains(tag).cast(pl.Int8).cast(pl.String)
    return pl.DataFrame(columns)
