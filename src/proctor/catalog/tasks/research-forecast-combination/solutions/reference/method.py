"""FFORMA: boosted trees map a series' features to softmax weights, trained over all series at once.

Montero-Manso, Athanasopoulos, Hyndman and Talagala (2020), FFORMA: Feature-based forecast model averaging,
International Journal of Forecasting 36(1), 86-92.

Departures. The trees are LightGBM's, small and with random thresholds, where the authors grow deep ones in XGBoost.
They start from the stacking baseline's weights. The loss is MASE, not the M4 competition's OWA, and half of it is that
of the combined forecast. There are 22 features of the series in place of 42, from a classical decomposition in place
of STL. Added to them are its latest changes, and each method's share of the backtest loss and distance from the pool's
mean forecast. The pool is the task's.
"""

import lightgbm
import numpy as np
from baselines import stacking
from features import TINY, series_features
from objective import loss_derivatives, softmax
from scaling import Floats, method_losses, scaled_errors

ROUNDS = 60
START_FLOOR = 0.05
PARAMETERS = {
    "learning_rate": 0.3,
    "num_leaves": 16,
    "min_data_in_leaf": 40,
    "extra_trees": True,
    "lambda_l2": 1.0,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


class Combiner:
    def __init__(self, period: int) -> None:
        self.period = period

    def _features(self, history: Floats, forecasts: Floats, backtests: Floats) -> Floats:
        losses = method_losses(history, backtests, history[:, -backtests.shape[2] :], self.period)
        apart = scaled_errors(history, forecasts, forecasts.mean(axis=1), self.period).mean(axis=2)
        changes = history[:, self.period :] - history[:, : -self.period]
        changes /= np.abs(changes).mean(axis=1, keepdims=True)
        shares = losses / (losses.sum(axis=1, keepdims=True) + TINY)
        return np.hstack([series_features(history, self.period), shares, apart, changes[:, -4:]])

    def fit(self, history: Floats, forecasts: Floats, backtests: Floats, outcomes: Floats) -> None:
        errors = scaled_errors(history, forecasts, outcomes, self.period)
        stack = stacking.Combiner(self.period)
        stack.fit(history, forecasts, backtests, outcomes)
        self.start = np.log(stack.weights + START_FLOOR)
        parameters = PARAMETERS | {
            "num_class": errors.shape[1],
            "objective": lambda scores, _: loss_derivatives(errors, self.start + scores),
        }
        data = lightgbm.Dataset(self._features(history, forecasts, backtests))
        self.model = lightgbm.train(parameters, data, num_boost_round=ROUNDS)

    def weigh(self, history: Floats, forecasts: Floats, backtests: Floats) -> Floats:
        scores = self.model.predict(self._features(history, forecasts, backtests), raw_score=True)
        return softmax(self.start + np.asarray(scores))
