"""Restores the logs, lists features of the order of every two steps, and adds the best to a model one at a time."""

from itertools import groupby, pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from proctor_solutions.untidy import numbers, read, rescaled, submit

Floats = NDArray[np.floating]
Whole = NDArray[np.int64]


def parsed(texts: pd.Series) -> tuple[Whole, Whole]:
    """The step and the worker of each line, or -1, without the lines that were sent twice."""
    logs = [text.split() for text in texts]
    repeats = [any(a == b for a, b in pairwise(log)) for log in logs]
    single = [[line for line, _ in groupby(log)] for log in logs]
    by_worker = (sorted(log, key=lambda line: line[0]) for log in single[:500])
    if any(repeats) and not any(a == b for log in by_worker for a, b in pairwise(log)):  # no step truly repeats
        logs = single
    steps: dict[str, int] = {}
    step, worker = np.full((2, len(logs), max(map(len, logs))), -1)
    for row, log in enumerate(logs):
        step[row, : len(log)] = [steps.setdefault(line[2:], len(steps)) for line in log]
        worker[row, : len(log)] = [ord(line[0]) - ord("a") for line in log]
    return step, worker


def pairs(step: Whole, worker: Whole, lag: int, same: bool) -> Floats:
    """For each job, how often each step is followed by each: among one worker's lines, or by another worker's."""
    if same:
        order = np.argsort(worker, axis=1, kind="stable")
        step, worker = np.take_along_axis(step, order, 1), np.take_along_axis(worker, order, 1)
    counts = np.zeros((len(step), step.max() + 1, step.max() + 1), np.float32)
    job, line = np.nonzero(
        ((worker[:, :-lag] == worker[:, lag:]) == same) & (step[:, :-lag] >= 0) & (step[:, lag:] >= 0)
    )
    np.add.at(counts, (job, step[job, line], step[job, line + lag]), 1)
    return counts


def put_in_order(step: Whole, worker: Whole, host: Whole) -> None:
    """Turns round the logs of the few hosts whose workflow runs against the others'."""
    moves = pairs(step, worker, 1, True)
    flows = np.stack([moves[host == each].mean(0) for each in range(host.max() + 1)])
    flows = (flows - flows.transpose(0, 2, 1)).reshape(len(flows), -1)
    for row in np.flatnonzero((flows @ np.median(flows, axis=0) < 0)[host]):
        length = (step[row] >= 0).sum()
        step[row, :length], worker[row, :length] = step[row, :length][::-1].copy(), worker[row, :length][::-1].copy()


def with_old_names(step: Whole, worker: Whole, is_new: NDArray[np.bool_]) -> Whole:
    """Matches the steps that only one release has, by what comes before and after them."""
    moves = pairs(step, worker, 1, True)
    old, new = np.sqrt(moves[~is_new].mean(0)), np.sqrt(moves[is_new].mean(0))
    gone, added = np.flatnonzero(new.sum(0) == 0), np.flatnonzero(old.sum(0) == 0)
    kept = np.setdiff1d(np.arange(len(old)), [*gone, *added])
    old, new = np.hstack([old[:, kept], old.T[:, kept]]), np.hstack([new[:, kept], new.T[:, kept]])
    names = np.append(np.arange(len(old)), -1)
    names[added] = gone[linear_sum_assignment(((new[added, None] - old[gone]) ** 2).sum(-1))[1]]
    return np.asarray(np.unique(names, return_inverse=True)[1][step] - 1)


def features(step: Whole, worker: Whole) -> Floats:
    a, b = np.triu_indices(step.max() + 1, 1)
    is_step = step[:, :, None] == np.arange(step.max() + 1)
    line = np.arange(1, step.shape[1] + 1, dtype=np.int8)[:, None]

    def later(position: NDArray[np.integer]) -> NDArray[np.integer]:
        last = (is_step * position).max(axis=1)
        return np.asarray(np.sign(last[:, a] - last[:, b]))

    def net(lag: int, same: bool) -> Floats:
        counts = pairs(step, worker, lag, same)
        return counts[:, a, b] - counts[:, b, a]

    held = np.sum([later(line * (worker == each)[:, :, None]) for each in range(worker.max() + 1)], axis=0)
    so_far = is_step.cumsum(axis=1, dtype=np.int8)
    leads = (so_far[:, :, one] - so_far[:, :, other] for one, other in zip(a, b, strict=True))
    depth = np.column_stack([lead.max(1) + lead.min(1) - lead[:, -1] for lead in leads])
    races = np.cumsum([net(lag, False) for lag in range(1, 5)], axis=0)
    return np.hstack([later(line), later(line[::-1]), held, depth, net(1, True), net(2, True), *races], dtype="f4")


def chosen(base: Floats, candidates: Floats, y: Floats) -> Floats:
    """Adds to `base` the candidate that best explains what is left, while that is more than chance would."""
    candidates = (candidates - candidates.mean(0)) / (candidates.std(0) + 1e-6)
    known = candidates[: len(y)]
    for _ in range(30):
        left = y - LogisticRegression().fit(base[: len(y)], y).predict_proba(base[: len(y)])[:, 1]
        evidence = np.abs(left.astype("f4") @ known) / np.linalg.norm(left)
        if evidence.max() < 3.8:
            break
        base = np.column_stack([base, candidates[:, evidence.argmax()]])
    return base


def main() -> None:
    train, test, hosts = read("train.csv", ["id"]), read("test.csv"), read("hosts.csv")
    rows, y = pd.concat([train, test], ignore_index=True), train.failed.to_numpy(float)
    step, worker = parsed(rows.log)
    put_in_order(step, worker, pd.factorize(rows.host)[0])
    step = with_old_names(step, worker, (rows.release == test.release[0]).to_numpy())
    size, alert = np.log(rescaled(numbers(rows.input_mb))), rows.alert.astype(float)
    is_revised = np.corrcoef(alert[: len(y)], y)[0, 1] > 0.45
    x = np.column_stack([(size - size.mean()).fillna(0), alert * (not is_revised)])
    x = chosen(x, features(step, worker), y)
    first, second = np.triu_indices(x.shape[1], 1)
    x = chosen(x, x[:, first].clip(-2, 2) * x[:, second].clip(-2, 2), y)
    log_odds = LogisticRegression().fit(x[: len(y)], y).decision_function(x[len(y) :])
    rate = numbers(hosts.failures).sum() / numbers(hosts.jobs).sum()
    submit(test[["id"]], failed=expit(log_odds + logit(rate) - logit(y.mean())))


if __name__ == "__main__":
    main()
