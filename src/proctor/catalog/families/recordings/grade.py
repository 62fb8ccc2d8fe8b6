"""The cost that the decisions would have on average, given each recording's true probabilities."""

import numpy as np

from proctor.generated.draw import Columns, InvalidSubmission


def grade(submission: Columns, answers: Columns) -> float:
    labels = [name.removeprefix("cost_") for name in answers if name.startswith("cost_")]
    if not np.isin(submission["finding"], labels).all():
        raise InvalidSubmission(f"Column 'finding' must hold one of {', '.join(labels)}.")
    return float(np.mean(sum((submission["finding"] == label) * answers[f"cost_{label}"] for label in labels)))
