"""Reduce each metric to something learnable, classes or a number, and predictions back to columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from metrics import log_loss, pinball, point_error
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef
from task import Array, Predictions, Task, UnsupportedTaskError, as_numbers

LABEL_METRICS = {
    "accuracy": accuracy_score,
    "macro_f1": lambda truth, predicted: f1_score(truth, predicted, average="macro"),
    "mcc": matthews_corrcoef,
}
PROBABILITY_METRICS = {"roc_auc", "log_loss"}


@dataclass(frozen=True)
class Goal(ABC):
    """One thing to learn. `rows` are always the held-out training rows that `held_out` predicts."""

    columns: list[str]
    y: Array

    @abstractmethod
    def loss(self, rows: Array, held_out: Array) -> float: ...

    @abstractmethod
    def calibration(self, rows: Array, held_out: Array) -> Callable[[Array], Array]:
        """A map from one model's raw output to predictions that can be averaged with other models'."""

    @abstractmethod
    def answer(self, predicted: Array, rows: Array, held_out: Array) -> Predictions: ...


@dataclass(frozen=True)
class Classes(Goal):
    """`y` indexes `labels`; predictions have a column for each label."""

    labels: list[str]
    metric: str

    def loss(self, rows: Array, held_out: Array) -> float:
        # Smooth, so it ranks models more steadily than accuracy and its kin do.
        return log_loss(self.y[rows], held_out)

    def calibration(self, rows: Array, held_out: Array) -> Callable[[Array], Array]:
        def scaled(scores: Array, sharpness: float) -> Array:
            return np.asarray(softmax(np.exp(sharpness) * scores, axis=1))

        best = minimize_scalar(lambda value: self.loss(rows, scaled(held_out, value)), bounds=(-3, 3))
        return lambda scores: scaled(scores, best.x)

    def answer(self, predicted: Array, rows: Array, held_out: Array) -> Predictions:
        if len(self.columns) > 1:
            return dict(zip(self.columns, predicted.T, strict=True))
        if self.metric in PROBABILITY_METRICS:
            return {self.columns[0]: predicted[:, -1]}
        # Metrics that weigh all classes alike reward leaning towards the rare ones.
        score = LABEL_METRICS.get(self.metric, accuracy_score)
        counts = np.bincount(self.y, minlength=len(self.labels)) + 1
        leans = [counts**-power for power in (0.0, 0.25, 0.5, 0.75, 1.0)]
        lean = max(leans, key=lambda lean: score(self.y[rows], (held_out * lean).argmax(axis=1)))
        return {self.columns[0]: np.array(self.labels)[(predicted * lean).argmax(axis=1)]}


@dataclass(frozen=True)
class Number(Goal):
    """The mean of `y`, or a quantile of it; `restore` undoes the transform that made `y`."""

    quantile: float | None = None
    restore: Callable[[Array], Array] = np.asarray

    def loss(self, rows: Array, held_out: Array) -> float:
        if self.quantile is None:
            return point_error("rmse", self.y[rows], held_out)
        return pinball(self.y[rows], held_out, self.quantile)

    def calibration(self, rows: Array, held_out: Array) -> Callable[[Array], Array]:
        shift = 0.0 if self.quantile is None else np.quantile(self.y[rows] - held_out, self.quantile)
        return lambda values: values + shift

    def answer(self, predicted: Array, rows: Array, held_out: Array) -> Predictions:
        return {self.columns[0]: self.restore(predicted)}


def find_goals(task: Task, train: pd.DataFrame) -> list[Goal]:
    truth = train[task.answers]
    if task.metric == "concordance" and len(task.answers) == 2:
        return [Number(task.targets, _excess_events(truth))]
    if task.quantiles:
        y = _numbers(truth.iloc[:, 0])
        return [Number([name], y, level) for name, level in zip(task.targets, task.quantiles, strict=True)]
    if len(task.answers) == 1 and len(task.targets) > 1:
        return [Classes(task.targets, _codes(truth.iloc[:, 0], task.targets), task.targets, task.metric)]
    if len(task.answers) != len(task.targets):
        raise UnsupportedTaskError(f"it is not clear how {task.answers} give {task.targets}")
    if task.metric == "log_loss" and len(task.targets) > 1:
        flags = np.column_stack([_flags(truth[name]) for name in truth])
        if (flags.sum(axis=1) == 1).all():
            return [Classes(task.targets, flags.argmax(axis=1), task.targets, task.metric)]
    return [_goal(task, name, truth[answer]) for name, answer in zip(task.targets, task.answers, strict=True)]


def _goal(task: Task, name: str, truth: pd.Series) -> Goal:
    if task.metric == "quadratic_kappa":
        labels = _labels(task, truth)
        y = _codes(truth, labels)
        return Number([name], y.astype(float), restore=lambda scores: np.array(labels)[_grades(scores, y)])
    if _is_classification(task, truth):
        labels = _labels(task, truth)
        if task.metric in PROBABILITY_METRICS and len(labels) > 2:
            raise UnsupportedTaskError(f"one probability cannot describe the {len(labels)} classes of {name}")
        return Classes([name], _codes(truth, labels), labels, task.metric)
    y = _numbers(truth)
    match task.metric:
        case "rmsle":
            return Number([name], np.log1p(y.clip(0)), restore=lambda values: np.expm1(values).clip(0))
        case "mape" | "smape" if y.min() > 0:
            return Number([name], np.log(y), 0.5, restore=np.exp)
        case "mae" | "mase" | "mape" | "smape":
            return Number([name], y, 0.5)
        case "spearman":
            return Number([name], rankdata(y) / len(y))
        case _:
            return Number([name], y)


def _is_classification(task: Task, truth: pd.Series) -> bool:
    if task.metric in LABEL_METRICS or task.metric in PROBABILITY_METRICS:
        return True
    if task.metric in ("rmse", "mae", "rmsle", "mape", "smape", "mase", "pearson", "spearman"):
        return False
    return task.problem_type == "classification" or bool(task.labels) or as_numbers(truth) is None


def _labels(task: Task, truth: pd.Series) -> list[str]:
    """In order, so that the positive class or the highest grade is the last."""
    if task.labels:
        return task.labels
    distinct = truth.drop_duplicates()
    numbers = as_numbers(distinct)
    return sorted(distinct) if numbers is None else list(distinct[numbers.drop_duplicates().sort_values().index])


def _codes(truth: pd.Series, labels: list[str]) -> Array:
    places = {_spelling(label): place for place, label in enumerate(labels)} | {
        label: place for place, label in enumerate(labels)
    }
    codes = {value: places.get(value, places.get(_spelling(value))) for value in truth.unique()}
    if unknown := [value for value, code in codes.items() if code is None]:
        raise UnsupportedTaskError(f"{truth.name} holds {unknown[0]!r}, which is not one of {labels}")
    return np.asarray(truth.map(codes), dtype=int)


def _spelling(label: str) -> str:
    """One spelling for `1`, `1.0` and `True`."""
    label = label.strip().lower().removesuffix(".0")
    return {"true": "1", "false": "0"}.get(label, label)


def _flags(truth: pd.Series) -> Array:
    return _codes(truth, ["0", "1"])


def _numbers(truth: pd.Series) -> Array:
    numbers = as_numbers(truth)
    if numbers is None or numbers.isna().all():
        raise UnsupportedTaskError(f"{truth.name} in train.csv is not numeric")
    return np.asarray(numbers.fillna(numbers.median()))


def _grades(scores: Array, known: Array) -> Array:
    """Cut the scores so that each grade is as common as in training: kappa punishes timid predictions."""
    return np.asarray(np.quantile(known, (rankdata(scores) - 0.5) / len(scores), method="nearest"))


def _excess_events(truth: pd.DataFrame) -> Array:
    """Observed less expected events (martingale residuals): a risk that takes censoring into account."""
    times, events = _numbers(truth.iloc[:, 0]), _flags(truth.iloc[:, 1])
    _, moment = np.unique(times, return_inverse=True)
    at_risk = np.bincount(moment)[::-1].cumsum()[::-1]
    return np.asarray(events - (np.bincount(moment, events) / at_risk).cumsum()[moment])
