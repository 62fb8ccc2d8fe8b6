"""Looking for a column that gives a target away."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from proctor.authoring.checks.evidence import (
    CheckFinding,
    LeakEvidence,
    Target,
    as_numbers,
    common_words,
    comparable,
    found,
    sortable,
)
from proctor.authoring.checks.signals import MIN_ERRORS, learned_skill, rank_correlation, sorting_skill
from proctor.core.text import listed, quoted
from proctor.metrics.inputs import Array

_LEAK = {True: 0.98, False: 0.965}
"""The skill above which a column is a leak: for labels, and for numbers (a correlation of 0.9995)."""
_SUSPECT = 0.88
_MONOTONE = 0.9995
_MIN_ROWS = 20
MAX_ROWS = 30_000
_MAX_TERMS = 300

_COLUMN_ADVICE = "Remove it; or, if it is a fair feature, list it in honest_columns."
_MIN_VALUES = 20
_MAX_CELLS = 2 * 10**6


def scan_columns(
    evidence: LeakEvidence, place: str, table: pl.DataFrame, usable: Array, alpha: float = 0, by_id: bool = True
) -> Iterator[CheckFinding]:
    """Test each column against each target.

    `table` has a row for each test row and then each training row, of which only the `usable` count. `alpha` is the
    chance of a false alarm that one of many tables may take. Unless its rows were paired `by_id`, a column's having
    the target's name proves nothing.
    """
    config = evidence.task.config
    exempt = {*evidence.ids, *config.honest_columns, config.split and config.split.column}
    if not (set(table.columns) - exempt and usable[: evidence.size].any()):
        return
    # No errors at all, where chance makes this many, are at most as likely as alpha.
    min_errors = -math.log(alpha) if alpha else MIN_ERRORS
    whole, rows = table, _sampled(evidence, usable)
    is_test, table = rows < evidence.size, table.select(name for name in table.columns if name not in exempt)[rows]
    targets = [Target(each.name, each.text[rows], each.values[rows], each.is_label) for each in evidence.targets]
    verdicts: dict[str, tuple[bool, str]] = {}
    for column in table:
        views = _views(evidence, column, table.width <= _MAX_TERMS) if column.filter(is_test).n_unique() > 1 else {}
        text = comparable(column) if views else column
        for target in targets if views else []:
            # A rare label may have too few test rows to tell a copy from luck.
            verdict = _copy(text, target, is_test, "test rows", by_id)
            if not verdict and target.is_label and column.n_unique() <= target.text.n_unique():
                verdict = _copy(text, target, np.isfinite(target.values), "rows", by_id)
            verdict = verdict or _predictor(views, target, is_test, min_errors)
            if verdict and (verdict[0] or column.name not in verdicts):
                verdicts[column.name] = verdict
        # The sample of a large table could miss the few rows that a sparse column fills.
        if evidence.size > MAX_ROWS >= whole[column.name].head(evidence.size).count():
            tested = usable & (np.arange(len(usable)) < evidence.size)
            for target in evidence.targets:
                if verdict := _copy(comparable(whole[column.name]), target, tested, "test rows", by_id):
                    verdicts[column.name] = verdict
    for is_leak in (True, False):
        if names := [name for name, verdict in verdicts.items() if verdict[0] == is_leak]:
            others = f" So do {listed(names[1:])}." if names[1:] else ""
            detail = f"Column {quoted(names[0])} of {place} {verdicts[names[0]][1]}.{others}"
            advice = _COLUMN_ADVICE if is_leak else "Make sure that it would be known when a prediction is due."
            yield found("columns", "leak" if is_leak else "warning", f"{detail} {advice}")
    if not any(is_leak for is_leak, _ in verdicts.values()):
        for target in targets:
            if names := _sum_of(table, target, is_test):
                detail = f"'{target.name}' is a weighted sum of {listed(names)} in {place}."
                yield found("columns", "leak", f"{detail} Remove one of them, or list one in honest_columns.")


def _sampled(evidence: LeakEvidence, usable: Array) -> Array:
    """Return the rows to test: of a large table a sample, in which rare labels come first."""
    rows, random = np.flatnonzero(usable), np.random.default_rng(0)
    sides = []
    for side in (rows[rows < evidence.size], rows[rows >= evidence.size]):
        side = random.permutation(side)
        if len(side) > MAX_ROWS and evidence.targets[0].is_label:
            labels = pl.DataFrame({"label": evidence.targets[0].values[side]})
            is_common = labels.select(pl.int_range(pl.len()).over("label") >= 100).to_series().to_numpy()
            side = side[np.argsort(is_common, kind="stable")]
        sides.append(np.sort(side[:MAX_ROWS]))
    return np.concatenate(sides)


def _views(evidence: LeakEvidence, column: pl.Series, is_narrow: bool) -> dict[str, Array]:
    """Return the ways to read a column as numbers, keyed by their wording in a finding."""
    views = {"": sortable(column)}
    if as_numbers(column) is not None:
        # The classes may have come from different sources, which wrote their numbers differently.
        if is_narrow:
            digits = column.str.extract(r"(\..*)").str.len_bytes().fill_null(0).to_numpy()
            if np.ptp(digits):
                views[", by its number of decimals,"] = digits.astype(float)
    elif column.n_unique() > len(column) / 10:
        views[", by its end,"] = sortable("'" + column.str.replace(r"\.\w{1,4}$", "").str.reverse())
        views[", without its digits,"] = sortable(column.str.replace_all(r"\d", ""))
        common = common_words(column)
        if common is not None:
            views[", by its common words,"] = common
        if files := evidence.files_named_in(column):
            views[", by the sizes of its files,"] = np.array([file.stat().st_size for file in files], dtype=float)
    return views


def _copy(column: pl.Series, target: Target, rows: Array, what: str, by_id: bool) -> tuple[bool, str] | None:
    """If the column is the target itself, in whole or in part, return that it is a leak and why."""
    known = rows & column.is_not_null().to_numpy()
    own, truth = column.filter(known), target.text.filter(known)
    if truth.n_unique() < 2:
        return None
    share = float((own == truth).sum()) / len(own)
    excess = 0.0
    if share >= 0.5:
        counts = own.rename("value").value_counts().join(truth.rename("value").value_counts(), on="value")
        chance = float((counts["count"].cast(pl.Float64) * counts["count_right"]).sum()) / len(own) ** 2
        excess = (share - chance) / (1 - chance)
    shares = truth.unique_counts().to_numpy() / len(truth)
    log_chance = len(own) * share * float(shares @ np.log(shares))
    is_significant = log_chance < np.log(1e-7) or (by_id and column.name == target.name)
    if is_significant and excess >= (_LEAK[True] if target.is_label else 0.5):
        return True, f"equals '{target.name}' in {int(share * len(own)):,} of {int(rows.sum()):,} {what}"
    numbers = None if target.is_label else as_numbers(column.filter(known))
    if numbers is not None and (present := np.isfinite(numbers)).sum() >= _MIN_ROWS:
        correlation = rank_correlation(numbers[present], target.values[known][present])
        if abs(correlation) >= _MONOTONE:
            return True, f"gives '{target.name}' away: their rank correlation is {correlation:.5f}"
    return None


def _predictor(views: dict[str, Array], target: Target, is_test: Array, min_errors: float) -> tuple[bool, str] | None:
    """If the column predicts the target, return whether that is a leak and why.

    It learns from the training rows, and sorts only where they teach nothing: sorting alone would blame fair
    features, since rows of one group or one time are alike in everything.
    """
    y, skills = target.values, {}
    is_training = ~is_test & np.isfinite(y)
    for name, x in views.items():
        if is_training.sum() >= _MIN_ROWS and np.ptp(views[""][is_training]):
            skills[name] = learned_skill(x, y, is_training, is_test, target.is_label, min_errors)
        elif len(np.unique(x[is_test])) >= min(_MIN_ROWS, len(np.unique(y[is_test]))):
            skills[name] = sorting_skill(x[is_test], y[is_test], target.is_label, min_errors)
    name = max(skills, key=lambda name: skills[name], default="")
    skill = skills.get(name, 0)
    if skill < _SUSPECT:
        return None
    is_leak = skill >= _LEAK[target.is_label]
    verb = f"gives '{target.name}' away" if is_leak else f"predicts '{target.name}' very well"
    return is_leak, f"{verb}: it alone{name} avoids {min(skill, 1):.1%} of the errors of guessing"


def _sum_of(table: pl.DataFrame, target: Target, is_test: Array) -> list[str]:
    """Return the columns of which the target is a linear function, if it is one."""
    numbers = {} if target.is_label else {column.name: as_numbers(column.filter(is_test)) for column in table}
    whole = {name: x for name, x in numbers.items() if x is not None and np.isfinite(x).mean() > 0.9}
    whole = {name: x for name, x in whole.items() if 0 < np.nanmax(x) - np.nanmin(x) < 1e100}
    if not 0 < len(whole) <= _MAX_TERMS:
        return []
    x, y = np.column_stack(list(whole.values())), target.values[is_test]
    complete = np.isfinite(x).all(axis=1)
    x, y = x[complete], y[complete]
    if len(y) < max(_MIN_ROWS, 3 * len(whole)) or not np.ptp(y):
        return []
    x, y = (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0), x.std(axis=0), 1), (y - y.mean()) / y.std()
    weights = np.linalg.lstsq(x, y)[0]
    if np.std(y - x @ weights) > 1e-3:
        return []
    return [name for name, weight in zip(whole, weights, strict=True) if abs(weight) > 1e-3]


def scan_values(evidence: LeakEvidence, name: str, table: pl.DataFrame) -> Iterator[CheckFinding]:
    """Find precise numeric answers in any order in a table without ids, as in a lagged copy."""
    for target in (each for each in evidence.targets if not each.is_label):
        values = np.unique(target.values[: evidence.size])
        if len(values) < _MIN_VALUES:
            continue
        columns = table.drop(evidence.task.config.honest_columns, strict=False).get_columns()
        if len(columns) > 2 and table.height * table.width <= _MAX_CELLS:  # the answers may be spread over them
            # Without the ids, which all differ, and so would make coarse values look varied.
            cells = pl.concat([each for each in columns if each.name not in evidence.ids] or columns)
            cells = cells.rename("the cells")
            columns.append(cells.filter(cells.cast(pl.Float64, strict=False).is_not_null()))
        for column in columns:
            if column.count() < len(values) * 0.8 or (numbers := as_numbers(column)) is None:
                continue
            # Where values are coarse, the column holds little else than what some answer happens to be.
            if np.isin(values, numbers).mean() >= 0.8 and _are_precise(values, numbers):
                detail = f"{quoted(column.name)} of {name} holds the values of '{target.name}', in another order."
                yield found("files", "leak", f"{detail} Remove it; or, if it is fair, list it in honest_columns.")
                return


def _are_precise(values: Array, numbers: Array) -> bool:
    """Return whether the column seldom holds the answers' nearest neighbours, so that matches are no accident."""
    unit = 10.0 ** (np.ceil(np.log10(np.abs(values).max())) - 10)
    step = unit * max(1, np.gcd.reduce(np.diff(np.round(values / unit).astype(np.int64))))
    near = np.concatenate([values - step, values + step])
    known = np.sort(numbers[np.isfinite(numbers)])
    at = np.searchsorted(known, near - step / 4).clip(max=len(known) - 1)
    is_wide = np.median(np.diff(values)) > 20 * step
    is_varied = len(np.unique(known)) >= 0.3 * len(known)  # the values of a scale or a price list recur
    return bool(is_wide and is_varied and (np.abs(known[at] - near) < step / 4).mean() < 0.2)
