"""Metrics of labels, probabilities and scores."""

import numpy as np

from proctor.core.threads import on_both
from proctor.metrics.constants import any_constant, column_means
from proctor.metrics.inputs import Array, Inputs
from proctor.metrics.metric import CORRELATION, ERROR, SHARE, Metric


def _accuracy(given: Inputs) -> float:
    """With several target columns, a row counts only if all are right."""
    return float((given.truth == given.predicted).all(axis=1).mean())


accuracy = Metric(
    _accuracy,
    direction="higher",
    scale=SHARE,
    description="the share of rows that are wholly right",
    problem_types=("binary", "multi-class", "multi-label"),
    predicted="label",
    truth="label",
    averages_columns=False,
)


def _macro_f1(given: Inputs) -> float:
    """Averages over the labels that are true or predicted; with several yes-or-no columns, over the columns."""
    if given.truth.shape[1] > 1:
        hits = (given.truth * given.predicted).sum(axis=0)
        cases = given.truth.sum(axis=0) + given.predicted.sum(axis=0)
        return float((2 * hits / np.maximum(cases, 1)).mean())
    true, predicted, hits = _label_counts(given)
    seen = true + predicted > 0
    return float((2 * hits[seen] / (true + predicted)[seen]).mean())


macro_f1 = Metric(
    _macro_f1,
    direction="higher",
    scale=SHARE,
    description="the mean of each label's F1 score",
    problem_types=("binary", "multi-class", "multi-label"),
    predicted="label",
    truth="label",
    multi_target_domain="binary",
    averages_columns=False,
    best_constant=lambda given: 1.0,
)


def _mcc(given: Inputs) -> float:
    """Returns Matthews' correlation, in Gorodkin's form for any number of classes."""
    true, predicted, hits = _label_counts(given)
    rows = true.sum()
    spread = (rows**2 - predicted @ predicted) * (rows**2 - true @ true)
    return float((hits.sum() * rows - true @ predicted) / np.sqrt(spread)) if spread else 0.0


mcc = Metric(
    _mcc,
    direction="higher",
    scale=CORRELATION,
    description="Matthews' correlation",
    problem_types=("binary", "multi-class"),
    predicted="label",
    truth="label",
    one_target=True,
)


def _quadratic_kappa(given: Inputs) -> float:
    truth, predicted = (side[:, 0].astype(np.float64) for side in (given.truth, given.predicted))
    by_chance = truth.var() + predicted.var() + (truth.mean() - predicted.mean()) ** 2
    return float(1 - np.square(truth - predicted).mean() / by_chance) if by_chance else 0.0


quadratic_kappa = Metric(
    _quadratic_kappa,
    direction="higher",
    scale=CORRELATION,
    description="Cohen's kappa with quadratic weights",
    problem_types=("binary", "multi-class"),
    predicted="ordinal",
    truth="ordinal",
    one_target=True,
)


def _roc_auc(given: Inputs) -> float:
    """With several target columns, returns the mean of their areas."""
    areas = []
    for truth, scores in zip(given.truth.T, given.predicted.T, strict=True):
        is_positive = truth == 1
        # Sorting values alone is several times faster than ranking them.
        positives, negatives = on_both(np.sort, scores.compress(is_positive), scores.compress(~is_positive))
        if not (len(positives) and len(negatives)):
            raise ValueError("the area under the ROC curve needs answers of both classes")
        below = np.searchsorted(negatives, positives)
        is_tied = negatives.take(below, mode="clip") == positives
        ties = np.searchsorted(negatives, positives[is_tied], "right") - below[is_tied]
        areas.append((int(below.sum()) + int(ties.sum()) / 2) / (len(positives) * len(negatives)))
    return float(np.mean(areas))


roc_auc = Metric(
    _roc_auc,
    direction="higher",
    scale=SHARE,
    description="the area under the ROC curve",
    problem_types=("binary", "multi-class", "multi-label"),
    predicted="score",
    truth="binary",
    best_constant=any_constant,
    needs_every_class=True,
)


def _log_loss(given: Inputs) -> float:
    """Probabilities are clipped as in scikit-learn. Columns are classes; a single one is the positive class."""
    if given.truth.shape[1] == 1:
        of_truth = np.where(given.truth == 1, given.predicted, 1 - given.predicted)
    elif (given.truth.sum(axis=1) == 1).all():
        of_truth = np.einsum("ij,ij->i", given.truth, given.predicted) / given.predicted.sum(axis=1)
    else:
        raise ValueError("log loss needs exactly one true class in each row")
    least = np.finfo(np.float64).eps
    return float(-np.log(np.clip(of_truth, least, 1 - least)).mean())


log_loss = Metric(
    _log_loss,
    direction="lower",
    scale=ERROR,
    description="the mean negative logarithm of the probability given to the truth",
    problem_types=("binary", "multi-class"),
    predicted="probability",
    truth="binary",
    averages_columns=False,
    best_constant=column_means,
)


def _label_counts(given: Inputs) -> tuple[Array, Array, Array]:
    """Counts how often each label is true, is predicted, and is both."""
    truth, predicted = given.truth[:, 0], given.predicted[:, 0]
    labels = int(max(truth.max(), predicted.max())) + 1

    def count(side: Array) -> Array:
        return np.bincount(side, minlength=labels).astype(np.float64)

    return count(truth), count(predicted), count(truth[truth == predicted])
