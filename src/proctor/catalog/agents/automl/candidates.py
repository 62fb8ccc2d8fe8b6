"""Pair each kind of column with the features and models that suit it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import learners
import numpy as np
import pandas as pd
from learners import Learner, Matrix
from scipy import sparse
from signals import fill_gaps, image_features, series_features
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tables import Columns
from task import Task

MAX_KERNEL_ROWS = 6000  # a kernel model's memory grows with the square of the rows
MAX_CATEGORIES = 250


@dataclass(frozen=True)
class Candidate:
    name: str
    x: Matrix
    learner: Callable[[], Learner]  # makes a fresh one for each goal


def find_candidates(task: Task, columns: Columns, known: int) -> Iterator[Candidate]:
    """Cheap ones first; features are computed only when their turn comes."""
    small = known <= MAX_KERNEL_ROWS
    trees = partial(learners.BoostedTrees, task.seed, task.deadline)
    yield Candidate("constant", None, lambda: learners.constant)

    table = _table(columns, known)
    encoded = [] if table.empty else [_one_hot(table)]
    if encoded:
        yield Candidate("linear model", encoded[0], lambda: learners.linear)
    if columns.texts:
        # Scaled down, or a few table columns would drown out the words.
        blocks = [*map(_tf_idf, columns.texts.values()), *(0.3 * block for block in encoded)]
        yield Candidate("linear model on words", sparse.hstack(blocks, "csr"), lambda: learners.linear_svm)
    if columns.images:
        edges = np.hstack([image_features(task.folder, paths) for paths in columns.images.values()])
        if small:
            yield Candidate("kernel ridge on edges", edges, lambda: learners.kernel_ridge)
        else:
            yield Candidate("ridge on edges", edges, lambda: learners.ridge)
            yield Candidate("boosted trees on edges", pd.DataFrame(edges), trees)
    if columns.series is not None:
        series = fill_gaps(columns.series)
        yield Candidate("ridge on raw series", series / (series.std() or 1), lambda: learners.ridge)
        shapes = StandardScaler().fit_transform(series_features(series, task.seed))
        yield Candidate("ridge on convolutions", shapes, lambda: learners.ridge)
        if not small or task.modality is None:  # a guess that these columns are a series may be wrong
            yield Candidate("boosted trees on raw series", pd.DataFrame(series), trees)
    if encoded:
        yield Candidate("boosted trees", table, trees)
        if small:
            yield Candidate("kernel ridge", encoded[0].toarray(), lambda: learners.kernel_ridge)


def _table(columns: Columns, known: int) -> pd.DataFrame:
    """Columns are numbered, because LightGBM refuses some characters in names."""
    parts = [column for column in columns.numbers.values() if column[:known].nunique(dropna=False) > 1]
    for column in columns.categories.values():
        counts = column[:known].value_counts()
        common = counts.index[counts > 1][:MAX_CATEGORIES]
        codes = pd.Series(common.get_indexer(column) + 1, dtype="category")
        # Trees memorise a column of many rare values, so they get only how common each value is.
        parts.append(codes if len(counts) <= MAX_CATEGORIES else column.map(counts).astype(float))
        if len(counts) > MAX_CATEGORIES and counts[common].sum() > known / 2:
            parts.append(codes)
    return pd.DataFrame(dict(enumerate(parts)))


def _one_hot(table: pd.DataFrame) -> Matrix:
    numbers, categories = table.select_dtypes("number"), table.select_dtypes("category")
    standard = ((numbers - numbers.mean()) / numbers.std()).clip(-5, 5).fillna(0)
    blocks = [sparse.csr_matrix(part.to_numpy(float)) for part in (standard, numbers.isna())]
    if not categories.empty:
        blocks.append(OneHotEncoder().fit_transform(categories))
    return sparse.hstack(blocks, "csr")


def _tf_idf(texts: pd.Series) -> Matrix:
    if texts.str.count(" ").mean() < 1:  # codes, sequences, or a script without spaces
        hasher = HashingVectorizer(analyzer="char", ngram_range=(2, 5), alternate_sign=False, norm=None)
    else:
        # Word pairs help in short texts; in long ones they mostly cost time.
        longest = 2 if texts.str.len().mean() < 500 else 1
        hasher = HashingVectorizer(ngram_range=(1, longest), alternate_sign=False, norm=None)
    counts = hasher.transform(texts)
    used = counts.getnnz(axis=0) > 1
    used[0] = True  # a model needs at least one column
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, used])
