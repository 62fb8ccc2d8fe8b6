"""Models behind one call: fit some rows, and give raw scores for others."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import joblib
import lightgbm
import numpy as np
from goals import Classes, Goal, Number
from scipy.linalg import solve
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC
from task import Array

Matrix = Any  # dense or sparse; the training rows and then the sample's
Learner = Callable[[Matrix, Goal, Array, Array], Array]  # (x, goal, rows to fit, rows to predict)

PENALTIES = np.logspace(-3, 5, 17)


def constant(x: Matrix, goal: Goal, fit: Array, new: Array) -> Array:
    mean = _as_numbers(goal, fit).mean(axis=0)
    return np.array([np.log(mean + 1e-6) if isinstance(goal, Classes) else mean]).repeat(len(new), axis=0)


def linear(x: Matrix, goal: Goal, fit: Array, new: Array) -> Array:
    if isinstance(goal, Classes):
        return _classify(LogisticRegression(C=0.3, tol=1e-3, max_iter=300), x, goal, fit, new)
    return np.asarray(Ridge().fit(x[fit], goal.y[fit]).predict(x[new]))


def linear_svm(x: Matrix, goal: Goal, fit: Array, new: Array) -> Array:
    if isinstance(goal, Classes):
        return _classify(LinearSVC(tol=0.1, dual=True, random_state=0), x, goal, fit, new)
    return linear(x, goal, fit, new)


def ridge(x: Matrix, goal: Goal, fit: Array, new: Array) -> Array:
    return np.asarray(RidgeCV(PENALTIES).fit(x[fit].astype(float), _as_numbers(goal, fit)).predict(x[new]))


def kernel_ridge(x: Matrix, goal: Goal, fit: Array, new: Array) -> Array:
    known, y = x[fit].astype(float), _as_numbers(goal, fit)
    centred = y - y.mean(axis=0)
    gamma = 0.5 / (known.var(axis=0).sum() + 1e-12)
    kernel = rbf_kernel(known, gamma=gamma)
    # The penalty is chosen by leave-one-out on a few hundred rows, where that is cheap.
    few = slice(None, None, 1 + len(fit) // 500)
    values, vectors = np.linalg.eigh(kernel[few, few])
    penalty = RidgeCV(PENALTIES).fit(vectors * np.sqrt(values.clip(0)), centred[few]).alpha_
    kernel[np.diag_indices_from(kernel)] += penalty
    weights = solve(kernel, centred, assume_a="pos", overwrite_a=True)
    parts = np.array_split(new, 1 + len(new) // 5000)
    scores = np.concatenate([rbf_kernel(x[part], known, gamma=gamma) @ weights for part in parts])
    return np.asarray(scores + y.mean(axis=0))


@dataclass
class BoostedTrees:
    """Stops early on held-out rows, and reuses that number of rounds for the rows without a truth."""

    seed: int
    deadline: float
    rounds: list[int] = field(default_factory=list)

    def __call__(self, x: Matrix, goal: Goal, fit: Array, new: Array) -> Array:
        parameters = self._parameters(goal, len(fit))
        data = lightgbm.Dataset(x.iloc[fit], goal.y[fit])
        if new.max() < len(goal.y):
            held_out = data.create_valid(x.iloc[new], goal.y[new])
            stop = lightgbm.early_stopping(20, verbose=False)
            model = lightgbm.train(parameters, data, 600, [held_out], callbacks=[stop, self._watch_clock()])
            self.rounds.append(model.best_iteration or model.current_iteration())
        else:
            rounds = round(1.1 * sum(self.rounds) / len(self.rounds))
            model = lightgbm.train(parameters, data, rounds, callbacks=[self._watch_clock()])
        scores = np.asarray(model.predict(x.iloc[new], raw_score=True))
        return _per_class(scores) if isinstance(goal, Classes) else scores

    def _parameters(self, goal: Goal, rows: int) -> dict[str, Any]:
        objective: dict[str, Any] = {"objective": "regression"}
        if isinstance(goal, Classes) and len(goal.labels) > 2:
            objective = {"objective": "multiclass", "num_class": len(goal.labels)}
        elif isinstance(goal, Classes):
            objective = {"objective": "binary"}
        elif isinstance(goal, Number) and goal.quantile is not None:
            objective = {"objective": "quantile", "alpha": goal.quantile}
        return objective | {
            "learning_rate": 0.07,
            "num_leaves": int(np.clip(rows // 100, 8, 48)),
            "min_data_in_leaf": int(np.clip(rows // 50, 2, max(20, rows // 1000))),
            "feature_fraction": 0.7,
            "lambda_l2": 1.0,
            "cat_smooth": 50,
            "num_threads": 1 if rows < 20_000 else joblib.cpu_count(only_physical_cores=True),
            "force_col_wise": True,
            "deterministic": True,
            "seed": self.seed,
            "verbose": -1,
        }

    def _watch_clock(self) -> Callable[[Any], None]:
        """No one fit may take more than a third of the time that is left."""
        stop_at = time.monotonic() + (self.deadline - time.monotonic()) / 3

        def check(state: Any) -> None:
            if time.monotonic() > stop_at:
                raise lightgbm.callback.EarlyStopException(state.iteration, state.evaluation_result_list)

        return check


def _as_numbers(goal: Goal, rows: Array) -> Array:
    return np.asarray(np.eye(len(goal.labels))[goal.y[rows]] if isinstance(goal, Classes) else goal.y[rows])


def _classify(model: Any, x: Matrix, goal: Classes, fit: Array, new: Array) -> Array:
    if len(np.unique(goal.y[fit])) < 2:
        return constant(x, goal, fit, new)
    seen = _per_class(model.fit(x[fit], goal.y[fit]).decision_function(x[new]))
    # A class that these rows lack still needs its column.
    scores = np.full((len(new), len(goal.labels)), seen.min() - 1)
    scores[:, model.classes_] = seen
    return scores


def _per_class(scores: Array) -> Array:
    """Binary models give one score, that of the second class."""
    return np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores
