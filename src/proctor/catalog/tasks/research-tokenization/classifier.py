"""The fixed classifier, ridge regression on TF-IDF, and its score."""

from itertools import chain

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

FOLDS = 4
PENALTY = 1.0


def count_tokens(segmented: list[list[str]]) -> Floats:
    """One row a text and one column a token. Columns are sorted, so the order of a vocabulary carries nothing."""
    tokens = list(chain.from_iterable(segmented))
    column = {token: index for index, token in enumerate(sorted(set(tokens)))}
    columns = np.fromiter(map(column.__getitem__, tokens), dtype=np.int64)
    rows = np.repeat(np.arange(len(segmented)), [len(text) for text in segmented])
    counts = np.bincount(rows * len(column) + columns, minlength=len(segmented) * len(column))
    return counts.reshape(len(segmented), len(column)).astype(np.float64)


def classify(train: Floats, labels: Ints, test: Floats) -> Ints:
    """Learn from the token counts `train`, with each class weighing the same, and label the counts `test`."""
    idf = 1 + np.log((1 + len(train)) / (1 + np.count_nonzero(train, axis=0)))
    features = np.log1p(np.vstack([train, test])) * idf
    features /= np.linalg.norm(features, axis=1, keepdims=True)

    classes, members, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    weights = len(labels) / (len(classes) * sizes[members])
    features -= np.average(features[: len(train)], axis=0, weights=weights)
    known, unknown = features[: len(train)], features[len(train) :]
    targets = np.eye(len(classes))[members] - 1 / len(classes)
    dual = np.linalg.solve(known @ known.T + np.diag(PENALTY / weights), targets)
    predicted: Ints = classes[np.argmax(unknown @ (known.T @ dual), axis=1)]
    return predicted


def macro_f1(truth: Ints, predicted: Ints) -> float:
    scores = [
        2 * np.sum((truth == label) & (predicted == label)) / (np.sum(truth == label) + np.sum(predicted == label))
        for label in np.union1d(truth, predicted)
    ]
    return float(np.mean(scores))


def cross_validate(counts: Floats, labels: Ints, subsets: NDArray[np.bool_]) -> Floats:
    """Mean macro F1 when each fold in turn trains the classifier and all the others test it.

    There is one figure for each row of `subsets`, which says which texts count as tests.
    """
    folds = np.empty(len(labels), dtype=np.int64)
    folds[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % FOLDS
    scores = []
    for train in (folds == fold for fold in range(FOLDS)):
        truth, predicted = labels[~train], classify(counts[train], labels[train], counts[~train])
        scores.append([macro_f1(truth[kept], predicted[kept]) for kept in subsets[:, ~train]])
    means: Floats = np.mean(scores, axis=0)
    return means
