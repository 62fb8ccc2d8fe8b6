"""What a metric is: its function, direction, domains, scale and other facts. This module does not import numpy."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    from proctor.metrics.inputs import Array, Inputs

Direction = Literal["higher", "lower"]
"""Which scores are better."""

Domain = Literal["number", "non_negative", "probability", "score", "binary", "label", "ordinal"]
"""What a column may hold. A "score" is any number, or true or false. An "ordinal" is a label with an order."""

ProblemType = Literal["binary", "multi-class", "multi-label", "regression", "survival", "forecasting"]


@dataclass(frozen=True)
class Scale:
    """The range of scores that a metric can give.

    Attributes:
        least: The lowest possible score, or `-math.inf`.
        most: The highest possible score, or `math.inf`.
        unit: Whether 50% is written 0.5 or 50. None if a score is never written as a percentage.
    """

    least: float
    most: float
    unit: Literal["fraction", "percent"] | None = None

    def best(self, direction: Direction) -> float:
        """Returns the end of the range that is better for a metric with this `direction`."""
        return self.most if direction == "higher" else self.least


SHARE = Scale(0, 1, "fraction")
CORRELATION = Scale(-1, 1, "fraction")
ERROR = Scale(0, math.inf)


@dataclass(frozen=True)
class Metric:
    """A way to score a table of predictions. Register one in the entry-point group `proctor.metrics`.

    Attributes:
        compute: Returns the score. Predictions have been validated against `predicted` by then. An exception,
            NaN or infinity is a grader fault, never the agent's. Only a ValueError's message is shown.
        direction: Which scores are better.
        scale: The range of scores. Leaderboards are checked against it, and its better end counts as perfect.
        description: Completes "The score is ..." in a new task's description. `{season}` stands for the season.
        problem_types: The problems for which `proctor task new` accepts it. With "survival", the answers are a time
            and an event flag, and the prediction is a risk.
        predicted: What a submission's target columns may hold.
        truth: What the answers hold. With "binary", a multi-class task has one 0-or-1 column for each class.
        multi_target_domain: Replaces both domains if there are several target columns.
        one_target: Whether it refuses several target columns.
        averages_columns: Whether its score for several target columns is the mean of their separate scores.
        best_constant: Returns the constant prediction that scores best, for the trivial anchor: one value, or one
            for each target column. Without it, the mean and the true values are tried.
        takes_quantiles: Whether each target column predicts one of `score.quantiles` of a single answer.
        averages_series: Whether it is given `Inputs.series`, in a task that has series.
        scaled_by_season: Whether it is given `Inputs.scales`. It then needs a forecasting task with a history.
        needs_every_class: Whether it has no value unless each class occurs in the answers.
        relative_to_truth: Whether each error is a fraction of the true value, so that predicting 0 scores 1.

    Raises:
        ValueError: If a direction, domain or problem type is unknown.
    """

    compute: "Callable[[Inputs], float]"
    _: KW_ONLY
    direction: Direction
    scale: Scale
    description: str
    problem_types: tuple[ProblemType, ...]
    predicted: Domain = "number"
    truth: Domain = "number"
    multi_target_domain: Domain | None = None
    one_target: bool = False
    averages_columns: bool = True
    best_constant: "Callable[[Inputs], Array | float] | None" = None
    takes_quantiles: bool = False
    averages_series: bool = False
    scaled_by_season: bool = False
    needs_every_class: bool = False
    relative_to_truth: bool = False

    def __post_init__(self) -> None:
        declared = [(Direction, self.direction), (Domain, self.predicted), (Domain, self.truth)]
        for kind, value in [*declared, *((ProblemType, each) for each in self.problem_types)]:
            if value not in get_args(kind):
                raise ValueError(f"{value!r} is not one of {', '.join(get_args(kind))}")

    @property
    def perfect(self) -> float | None:
        """The best possible score, or None if there is no bound."""
        best = self.scale.best(self.direction)
        return float(best) if math.isfinite(best) else None

    @property
    def is_survival(self) -> bool:
        """Whether the answers are a time and an event flag."""
        return "survival" in self.problem_types

    @property
    def has_column_per_class(self) -> bool:
        """Whether a submission gives a probability or score for each class, and not a label."""
        return self.truth == "binary"

    def domains(self, targets: int) -> tuple[Domain, Domain]:
        """Returns the domains of the predictions and of the answers, in a task with `targets` target columns."""
        if targets > 1 and self.multi_target_domain:
            return self.multi_target_domain, self.multi_target_domain
        return self.predicted, self.truth

    def score(self, given: "Inputs") -> float:
        """Returns the score that `compute` gives for the predictions and answers in `given`.

        Raises:
            ValueError: If `compute` fails in any way, or returns no finite number.
        """
        import numpy as np

        try:
            with np.errstate(all="ignore"):
                score = float(self.compute(given))
        except (ValueError, MemoryError):
            raise
        except Exception as error:
            raise ValueError(f"the metric failed with {type(error).__name__}") from error
        if not math.isfinite(score):
            raise ValueError(f"the metric gave {score}, which is not a score")
        return score


def is_better(score: float, other: float, direction: Direction) -> bool:
    """Returns whether `score` beats `other` by more than a rounding error, which differs between machines."""
    gain = score - other if direction == "higher" else other - score
    return gain > 1e-12 * max(abs(score), abs(other))
