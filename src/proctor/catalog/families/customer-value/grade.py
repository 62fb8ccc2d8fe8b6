"""The cost that the plans would have on average. A customer's spend has a gamma distribution of a whole `shape`."""

import numpy as np

from proctor.generated.draw import Columns, InvalidSubmission


def grade(submission: Columns, answers: Columns) -> float:
    plan, expected, shape = submission["spend"], answers["expected"], int(answers["shape"][0])
    if ((plan < 0) | (plan > 1e9)).any():
        raise InvalidSubmission("Column 'spend' must hold amounts from 0 to 1,000,000,000.")
    scaled = shape * plan / expected
    term, chance_above = np.exp(-scaled), np.zeros(len(plan))
    for count in range(1, shape + 1):
        chance_above += term
        term = term * scaled / count
    shortfall = expected * (chance_above + term) - plan * chance_above
    return float(np.mean(answers["cost_under"] * shortfall + answers["cost_over"] * (shortfall + plan - expected)))
