"""Each metric's id, direction, domain and scale."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from proctor.metrics import classification, regression, survival
from proctor.metrics.inputs import Inputs

Direction = Literal["higher", "lower"]
"""Which scores are better."""

Domain = Literal["number", "non_negative", "probability", "score", "binary", "label", "ordinal"]
"""What a column may hold. A score is any number, or true or false."""


@dataclass(frozen=True)
class Scale:
    """The scores that a metric can take."""

    least: float
    most: float
    unit: Literal["fraction", "percent"] | None = None
    """None if a score is never written as a percentage."""

    def best(self, direction: Direction) -> float:
        return self.most if direction == "higher" else self.least


SHARE = Scale(0, 1, "fraction")
_CORRELATION = Scale(-1, 1, "fraction")
_ERROR = Scale(0, math.inf)


@dataclass(frozen=True)
class Metric:
    compute: Callable[[Inputs], float]
    direction: Direction
    predicted: Domain
    truth: Domain
    scale: Scale
    one_target: bool = False


METRICS = {
    "rmse": Metric(regression.rmse, "lower", "number", "number", _ERROR),
    "mae": Metric(regression.mae, "lower", "number", "number", _ERROR),
    "rmsle": Metric(regression.rmsle, "lower", "non_negative", "non_negative", _ERROR),
    "mape": Metric(regression.mape, "lower", "number", "number", Scale(0, math.inf, "fraction")),
    "smape": Metric(regression.smape, "lower", "number", "number", Scale(0, 200, "percent")),
    "mase": Metric(regression.mase, "lower", "number", "number", _ERROR, one_target=True),
    "pinball": Metric(regression.pinball, "lower", "number", "number", _ERROR),
    "pearson": Metric(regression.pearson, "higher", "number", "number", _CORRELATION),
    "spearman": Metric(regression.spearman, "higher", "number", "number", _CORRELATION),
    "accuracy": Metric(classification.accuracy, "higher", "label", "label", SHARE),
    "macro_f1": Metric(classification.macro_f1, "higher", "label", "label", SHARE),
    "mcc": Metric(classification.mcc, "higher", "label", "label", _CORRELATION, one_target=True),
    "quadratic_kappa": Metric(
        classification.quadratic_kappa, "higher", "ordinal", "ordinal", _CORRELATION, one_target=True
    ),
    "roc_auc": Metric(classification.roc_auc, "higher", "score", "binary", SHARE),
    "log_loss": Metric(classification.log_loss, "lower", "probability", "binary", _ERROR),
    "concordance": Metric(survival.concordance, "higher", "number", "score", SHARE, one_target=True),
}


def is_better(score: float, other: float, direction: Direction) -> bool:
    """Strictly, and by more than the rounding of a sum, which differs between machines."""
    gain = score - other if direction == "higher" else other - score
    return gain > 1e-12 * max(abs(score), abs(other))
