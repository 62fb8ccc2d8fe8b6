"""What every split promises, whatever the rows."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from proctor.tasks.config import Split
from proctor.tasks.splits import SplitError, split_rows

SHARES = st.sampled_from([0.1, 0.2, 0.5])


def split(columns, kind, share=0.2, seed=0):
    table = pl.DataFrame(columns).cast(pl.String)
    how = Split(kind=kind, column="x" if kind in ("grouped", "time") else None)
    features, random = table.drop("y").columns, np.random.default_rng(seed)
    return split_rows(table, how, features=features, targets=["y"], share=share, random=random)


@given(
    st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 2)), min_size=12, max_size=40),
    st.sampled_from(["random", "stratified", "grouped", "time"]),
    SHARES,
)
def test_rows_that_belong_together_stay_together(rows, kind, share):
    x, y = np.array(rows + rows[:5]).T
    assume(len(set(x)) >= len(x) / 2)
    try:
        train, test = split({"x": x, "y": y}, kind, share)
    except SplitError:
        assume(False)
    assert sorted([*train, *test]) == list(range(len(x)))
    assert not set(x[train]) & set(x[test])
    assert min(len(set(y[train])), len(set(y[test]))) > 1
    if kind == "time":
        assert [*x[train], *x[test]] == sorted(x)


@given(st.lists(st.integers(10, 80), min_size=2, max_size=5), SHARES, st.integers(0, 99))
def test_each_class_gives_its_share(counts, share, seed):
    y = np.repeat(np.arange(len(counts)), counts)
    _, test = split({"x": np.arange(len(y)), "y": y}, "stratified", share, seed)
    held = Counter(y[test])
    assert all(abs(held[label] - share * count) <= 1 for label, count in enumerate(counts))
    assert abs(len(test) - share * len(y)) <= 1


def test_a_file_that_holds_every_row_three_times_leaks_none():
    x = np.tile(np.arange(100), 3)
    train, test = split({"x": x, "y": x % 2}, "stratified")
    assert not set(x[train]) & set(x[test])


def test_a_rare_class_reaches_both_sides():
    y = np.array([1, 1] + [0] * 200)
    for seed in range(10):
        assert y[split({"x": np.arange(len(y)), "y": y}, "stratified", seed=seed)[1]].sum() == 1


def test_rows_that_are_alike_by_chance_are_drawn_one_by_one():
    a, b, y = np.random.default_rng(0).integers(0, 2, (3, 400))
    train, test = split({"a": a, "b": b, "y": y}, "random")
    assert len(test) == 80
    assert set((2 * a + b)[train]) == set((2 * a + b)[test]) == {0, 1, 2, 3}


def test_one_group_cannot_be_parted():
    with pytest.raises(SplitError, match="the same 'x'"):
        split({"x": [1] * 20, "y": range(20)}, "grouped")
