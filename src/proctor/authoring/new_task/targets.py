"""From the target columns to a problem type, a metric and the form of a submission."""

from dataclasses import dataclass, field

import polars as pl

from proctor.authoring.new_task.labels import as_flags, spelled_alike, spread_tags
from proctor.authoring.new_task.request import NewTaskRequest
from proctor.core.errors import ProctorError
from proctor.core.text import counted, listed, quoted
from proctor.tables.saved.names import free_name
from proctor.tables.saved.reader import SavedTable
from proctor.tables.saved.settings import AmbiguityError, Choice

_USUAL_NAMES = ("target", "label", "y", "class")
_OF_NUMBERS = ("rmse", "mae", "rmsle", "mape", "smape", "pinball", "pearson", "spearman")
_OF_CLASSES = ("accuracy", "macro_f1", "mcc", "quadratic_kappa", "roc_auc", "log_loss")
_METRICS = {
    "binary": _OF_CLASSES,
    "multi-class": _OF_CLASSES,
    "multi-label": ("roc_auc", "macro_f1", "accuracy"),
    "regression": _OF_NUMBERS,
    "survival": ("concordance",),
    "forecasting": ("mase", *_OF_NUMBERS),
}
_MOST_NUMBERED_CLASSES = 10
_IMBALANCE = 10


@dataclass(frozen=True)
class Targets:
    problem_type: str
    metric: str
    truth: pl.DataFrame
    """The columns of the answers, for every row."""
    columns: list[str]
    """Of a submission."""
    aim: str
    form: str
    labels: list[str] | None = None
    meanings: dict[str, str] = field(default_factory=dict)

    def constant(self, known: pl.DataFrame) -> dict[str, str]:
        """A prediction for the sample, from the training rows' truth."""
        if self.problem_type == "survival":
            return {self.columns[0]: "0"}
        if len(self.columns) > known.width:
            return dict.fromkeys(self.columns, repr(1 / len(self.columns)))
        if self.labels and known.width == 1:
            return {self.columns[0]: known.to_series().mode().sort()[0]}
        if self.metric in ("accuracy", "macro_f1"):
            return dict.fromkeys(self.columns, "0")
        return known.select(pl.all().cast(pl.Float64).mean().round_sig_figs(4).cast(pl.String)).row(0, named=True)


def name_targets(table: SavedTable, request: NewTaskRequest, notes: list[str]) -> tuple[str, ...]:
    if request.target:
        return request.target
    free = [name for name in table.frame.columns if name not in request.roles]
    usual = [name for name in free if name.lower() in _USUAL_NAMES]
    if len(usual) == 1:
        notes.append(f"Took {quoted(usual[0])} as the target, by its name. --target names another.")
        return (usual[0],)
    choices = (Choice(table.kinds[name], "target", name) for name in reversed(free))
    raise AmbiguityError("It is not clear which column is to be predicted.", *choices)


def choose_metric(problem_type: str, request: NewTaskRequest, default: str, truth: pl.DataFrame) -> str:
    metric = request.metric or default
    if metric not in _METRICS[problem_type]:
        raise ProctorError(
            f"--metric: {metric} cannot score this {problem_type} task. "
            f"Choose from {', '.join(_METRICS[problem_type])}, or pass another --problem-type."
        )
    if metric == "pinball" and truth.width > 1:
        raise ProctorError("--metric: pinball takes one target. Choose another.")
    for cells in truth if metric in ("rmsle", "mape") else []:
        numbers = cells.cast(pl.Float64)
        if count := int((numbers < 0 if metric == "rmsle" else numbers == 0).sum()):
            values = counted(count, "negative value" if metric == "rmsle" else "zero")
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


def read_targets(table: SavedTable, request: NewTaskRequest, notes: list[str]) -> Targets:
    """Every row of the table has its targets."""
    names = list(request.target)
    problem_type = _problem_type(table, request, notes)
    if problem_type == "regression":
        for name in names:
            require_numbers(table, name, problem_type)
        truth = table.frame.select(names)
        metric = choose_metric(problem_type, request, "rmse", truth)
        form = "a number, not below 0" if metric == "rmsle" else "a number"
        return Targets(problem_type, metric, truth, names, f"Predict {_coded(names)}.", form)
    if problem_type == "survival":
        return _survival(table, request, notes)
    if problem_type == "multi-label":
        return _multi_label(table, request, notes)
    if len(names) > 1:
        raise ProctorError(f"A {problem_type} task has one target. Name one, or pass --problem-type multi-label.")
    return _classes(spelled_alike(table, names[0], notes), request, notes)


def _problem_type(table: SavedTable, request: NewTaskRequest, notes: list[str]) -> str:
    truth = table.frame.select(request.target)
    for cells in truth:
        if (cells == cells[0]).all():
            raise ProctorError(f"{quoted(cells.name)} is {quoted(cells[0])} in every row. Choose another --target.")
        if table.kinds[cells.name] == "date":
            raise ProctorError(f"{quoted(cells.name)} holds dates. Turn them into numbers of days, and predict those.")
    if request.problem_type:
        return request.problem_type
    if request.metric == "concordance":
        return "survival"
    if request.metric in _OF_NUMBERS:
        return "regression"
    are_numbers = all(table.kinds[name] == "number" for name in truth.columns)
    if truth.width > 1:
        if all(each.n_unique() < 20 and spelled_alike(table, each.name, []).n_unique() == 2 for each in truth):
            return "multi-label"
        if are_numbers:
            return "regression"
        raise ProctorError("Several targets must all hold numbers, or all hold yes or no. Make a task for each.")
    if request.metric or request.positive or not are_numbers:
        return "classification"
    numbers = truth.to_series().cast(pl.Float64).unique()
    if len(numbers) == 2:
        return "classification"
    if len(numbers) <= min(_MOST_NUMBERED_CLASSES, truth.height / 5) and (numbers == numbers.floor()).all():
        notes.append(
            f"Took the {len(numbers)} numbers as classes. If they are amounts, pass --problem-type regression."
        )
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
    default = "roc_auc" if problem_type == "binary" else "macro_f1" if is_uneven else "accuracy"
    metric = choose_metric(problem_type, request, default, cells.to_frame())
    if rare := [label for label in labels if counts[label] == 1]:
        notes.append(f"Only one row has each of the classes {listed(rare)}. Are they slips? --missing drops one.")
    if metric == "quadratic_kappa" and numbers.has_nulls() and problem_type != "binary":
        raise ProctorError(
            f"--metric: quadratic_kappa needs ordered classes. Write those of {quoted(name)} as numbers."
        )
    aim = f"Predict the class `{name}`."
    if metric not in ("roc_auc", "log_loss"):
        form = f"one of {_coded(labels.to_list())}"
        return Targets(problem_type, metric, cells.to_frame(), [name], aim, form, labels.to_list())
    if problem_type == "multi-class":
        if len(odd := labels.filter(labels.str.contains(r"^(\*|\^.*\$)$|[\r\n]"))):
            raise ProctorError(
                f"--metric: {metric} needs a column for each class, and none can be called {quoted(odd[0])}."
            )
        form = f"the probability that `{name}` is that class. Each row's add up to 1"
        return Targets(problem_type, metric, cells.to_frame(), labels.to_list(), aim, form)
    flags, meaning = as_flags(cells, request.positive, notes)
    aim, form = f"Predict how likely `{name}` is to be 1.", "the probability of 1"
    return Targets(problem_type, metric, flags.to_frame(), [name], aim, form, meanings={name: meaning})


def _multi_label(table: SavedTable, request: NewTaskRequest, notes: list[str]) -> Targets:
    if len(request.target) == 1:
        truth = spread_tags(table.frame[request.target[0]], table.frame.columns, notes)
        meanings = dict.fromkeys(truth.columns, f"1 if `{request.target[0]}` has this label, else 0")
    else:
        found = {name: as_flags(spelled_alike(table, name, notes), request.positive, notes) for name in request.target}
        truth = pl.DataFrame({name: flags for name, (flags, _) in found.items()})
        meanings = {name: meaning for name, (_, meaning) in found.items()}
    metric = choose_metric("multi-label", request, "roc_auc", truth)
    aim = f"Predict which of the labels {_coded(truth.columns)} apply. A row can have any number of them."
    form = "the probability of 1" if metric == "roc_auc" else "1 or 0"
    return Targets(
        "multi-label", metric, truth, truth.columns, aim, form, ["0", "1"] if metric == "accuracy" else None, meanings
    )


def _survival(table: SavedTable, request: NewTaskRequest, notes: list[str]) -> Targets:
    if len(request.target) != 2:
        raise ProctorError("A survival task has two targets. Pass --target TIME --target EVENT.")
    time, event = request.target
    require_numbers(table, time, "survival")
    flags, meaning = as_flags(spelled_alike(table, event, notes), request.positive, notes)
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


def _coded(names: list[str]) -> str:
    shown = ", ".join(f"`{name}`" for name in names[:50])
    return shown + (f" and {len(names) - 50:,} more, which `task.json` lists" if len(names) > 50 else "")
