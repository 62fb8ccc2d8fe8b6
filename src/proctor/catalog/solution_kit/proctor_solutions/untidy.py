"""Reading the tables of a generated task, which may have the faults of the change `dirty`."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

DATA = Path(os.environ["DATA_DIR"])


def read(name: str, key: list[str] | None = None) -> pd.DataFrame:
    """Every cell as text, without the rows that repeat another's `key`, or all of it."""
    table = pd.read_csv(DATA / name, dtype=str, keep_default_na=False, na_values=[""])
    return table.drop_duplicates(key).reset_index(drop=True)


def numbers(column: pd.Series) -> pd.Series:
    """With decimal commas read and placeholders missing. Values that are 1,000 times too large remain."""
    values = pd.to_numeric(column.str.replace(",", "."), errors="coerce").astype(float)
    return values.where(values != -999)


def rescaled(values: pd.Series, typical: pd.Series | float | None = None) -> pd.Series:
    """Divides by 1,000 the values that are over 50 times their typical size, by default the column's median."""
    return values.where(~(values.abs() > 50 * (values.abs().median() if typical is None else typical)), values / 1000)


def categories(column: pd.Series) -> pd.Series:
    """Each value as the commonest one that has the same letters, whatever their case and order."""
    counts = column[column != "unknown"].value_counts()
    commonest: dict[str, str] = {}
    return column.map(
        {text: commonest.setdefault("".join(sorted(text.strip().lower())), text) for text in counts.index}
    )


def submit(ids: pd.DataFrame, **predictions: ArrayLike) -> None:
    table = ids.assign(**{name: np.asarray(values) for name, values in predictions.items()})
    table.to_csv(Path(os.environ["SUBMISSION_DIR"]) / "submission.csv", index=False)
