"""Tasks that forecast many series, in the long `unique_id,ds,y` layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from proctor_kit.tables import write_csv


@dataclass(frozen=True)
class Series:
    """One evenly spaced series, cut where the forecast starts."""

    history: Sequence[float]
    """The values that the agent sees, oldest first; NaN marks a gap."""
    future: Sequence[float]
    """The values to forecast, which follow the history at once."""
    attributes: Mapping[str, object] = field(default_factory=dict)
    """Facts about the whole series, such as its category."""


def write_forecasting(
    series: Sequence[Series], public: Path, private: Path, *, seed: int, attributes: Sequence[str] = ()
) -> None:
    """Write `train.csv` and `sample_submission.csv` to `public`, and `answers.csv` to `private`.

    The series are shuffled and named `S1`, `S2`, ... (padded with zeros to one width), and `ds` counts from 1
    in each. The sample predicts the median of all histories. Attributes can identify a series, so only those
    named in `attributes` are published, in `series.csv`.
    """
    if not series:
        raise ValueError("there are no series to write")
    for position, one in enumerate(series):
        if not (np.isfinite(one.history).any() and len(one.future) and np.isfinite(one.future).all()):
            raise ValueError(f"series {position} needs an observed history and a future without gaps")

    order = np.random.default_rng(seed).permutation(len(series))
    width = len(str(len(series)))
    named = {f"S{number:0{width}}": series[position] for number, position in enumerate(order, start=1)}
    train = pd.concat(_rows(name, one.history, first=1) for name, one in named.items())
    answers = pd.concat(_rows(name, one.future, first=len(one.history) + 1) for name, one in named.items())

    write_csv(train, public / "train.csv")
    write_csv(answers.assign(y=train["y"].median()), public / "sample_submission.csv")
    write_csv(answers, private / "answers.csv")
    if attributes:
        columns = {key: [one.attributes[key] for one in named.values()] for key in attributes}
        write_csv(pd.DataFrame({"unique_id": list(named), **columns}), public / "series.csv")


def _rows(name: str, values: Sequence[float], *, first: int) -> pd.DataFrame:
    steps = range(first, first + len(values))
    return pd.DataFrame({"unique_id": name, "ds": steps, "y": np.asarray(values, dtype=float)})
