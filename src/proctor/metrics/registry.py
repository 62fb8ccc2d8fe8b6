"""Each metric's id, direction and domain."""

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
class Metric:
    compute: Callable[[Inputs], float]
    direction: Direction
    predicted: Domain
    truth: Domain
    one_target: bool = False


METRICS = {
    "rmse": Metric(regression.rmse, "lower", "number", "number"),
    "mae": Metric(regression.mae, "lower", "number", "number"),
    "rmsle": Metric(regression.rmsle, "lower", "non_negative", "non_negative"),
    "mape": Metric(regression.mape, "lower", "number", "number"),
    "smape": Metric(regression.smape, "lower", "number", "number"),
    "mase": Metric(regression.mase, "lower", "number", "number", one_target=True),
    "pinball": Metric(regression.pinball, "lower", "number", "number"),
    "pearson": Metric(regression.pearson, "higher", "number", "number"),
    "spearman": Metric(regression.spearman, "higher", "number", "number"),
    "accuracy": Metric(classification.accuracy, "higher", "label", "label"),
    "macro_f1": Metric(classification.macro_f1, "higher", "label", "label"),
    "mcc": Metric(classification.mcc, "higher", "label", "label", one_target=True),
    "quadratic_kappa": Metric(classification.quadratic_kappa, "higher", "ordinal", "ordinal", one_target=True),
    "roc_auc": Metric(classification.roc_auc, "higher", "score", "binary"),
    "log_loss": Metric(classification.log_loss, "lower", "probability", "binary"),
    "concordance": Metric(survival.concordance, "higher", "number", "score", one_target=True),
}


def is_better(score: float, other: float, direction: Direction) -> bool:
    """Strictly, and by more than the rounding of a sum, which differs between machines."""
    gain = score - other if direction == "higher" else other - score
    return gain > 1e-12 * max(abs(score), abs(other))
