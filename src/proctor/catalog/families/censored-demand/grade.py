"""The expected cost of ordering too much or too little, given each day's true log-normal demand."""

from statistics import NormalDist

import numpy as np

from proctor.generated.draw import Columns

below = np.vectorize(NormalDist().cdf)


def grade(submission: Columns, answers: Columns) -> float:
    order, median, spread = np.maximum(submission["order"], 0), answers["y"], answers["spread"]
    mean, z = median * np.exp(spread**2 / 2), np.log(np.maximum(order, 1e-12) / median) / spread
    unmet = mean * below(spread - z) - order * below(-z)
    return float(np.mean(answers["short"] * unmet + answers["spare"] * (order - mean + unmet)))
