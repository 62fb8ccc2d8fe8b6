"""Readers for the file formats in which sources come."""

import csv
import json
import lzma
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proctor_kit.forecasting import Series

# Everything that a pickled frame of numbers and strings refers to; pandas 3 gives its classes shorter names.
_FRAME_GLOBALS = {
    ("builtins", "slice"),
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.numeric", "_frombuffer"),
    ("pandas", "DataFrame"),
    ("pandas", "Index"),
    ("pandas", "RangeIndex"),
    ("pandas._libs.internals", "_unpickle_block"),
    ("pandas.core.frame", "DataFrame"),
    ("pandas.core.indexes.base", "Index"),
    ("pandas.core.indexes.base", "_new_Index"),
    ("pandas.core.indexes.range", "RangeIndex"),
    ("pandas.core.internals.managers", "BlockManager"),
}


class _FrameUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # The frames were pickled under numpy 1, whose module names numpy 2 deprecates.
        current = module.replace("numpy.core.", "numpy._core.")
        if (current, name) not in _FRAME_GLOBALS:
            raise pickle.UnpicklingError(f"{module}.{name} is not part of a plain data frame")
        return super().find_class(current, name)


def read_r_frame(path: Path) -> pd.DataFrame:
    """Read an R data set stored as an xz-compressed pickle of a frame, with R's row names as the index.

    A pickle that names anything but the parts of a plain frame raises `pickle.UnpicklingError`.
    Row names often follow the target; as the index, they stay out of every file that the kit writes.
    """
    with lzma.open(path) as file:
        frame = _FrameUnpickler(file).load()
    if not isinstance(frame, pd.DataFrame):
        raise pickle.UnpicklingError(f"{path.name} holds a {type(frame).__name__}, not a data frame")
    return frame.set_index("rownames") if "rownames" in frame.columns else frame


def read_ts(path: Path) -> tuple[list[NDArray[np.float64]], list[str]]:
    """Read a labelled `.ts` file of the UCR, UEA or TSER archives: its cases, and their labels as written.

    Each case has the shape (channels, length); lengths may differ between cases. `?` becomes NaN.
    """
    stripped = (line.strip() for line in path.read_text(encoding="utf-8").splitlines())
    lines = [line for line in stripped if line and not line.startswith(("#", "%"))]
    tags = {tuple(line.lower().split()[:2]) for line in lines if line.startswith("@")}
    if ("@timestamps", "true") in tags:
        raise ValueError(f"{path.name} has time stamps, which read_ts does not support")
    if not tags & {("@classlabel", "true"), ("@targetlabel", "true")}:
        raise ValueError(f"{path.name} declares neither `@classLabel true` nor `@targetLabel true`")

    cases, labels = [], []
    for line in lines:
        if not line.startswith("@"):
            *channels, label = line.split(":")
            values = [channel.replace("?", "nan").split(",") for channel in channels]
            cases.append(np.array(values, dtype=np.float64))
            labels.append(label.strip())
    return cases, labels


def read_competition_series(path: Path, *, period: str) -> list[Series]:
    """Read the series of one period (`yearly`, `quarterly`, `monthly`, `other`) of M1, M3 or Tourism.

    The file is JSON with the fields of the R packages Mcomp and Tcomp. The split is the competition's own,
    and each series has the attribute `category`, in lower case.
    """
    records = json.loads(path.read_text(encoding="utf-8")).values()
    periods = sorted({record["period"][0].lower() for record in records})
    if period not in periods:
        raise ValueError(f"{path.name} has no {period!r} series: choose from {periods}")
    return [
        Series(record["x"], record["xx"], {"category": record["type"][0].lower()})
        for record in records
        if record["period"][0].lower() == period
    ]


def read_orange_tab(path: Path) -> pd.DataFrame:
    """Read an Orange `.tab` file as strings, without its two rows of column types and its empty rows."""
    table = pd.read_csv(path, sep="\t", skiprows=[1, 2], dtype=str, na_filter=False, quoting=csv.QUOTE_NONE)
    return table[table.ne("").any(axis=1)].reset_index(drop=True)
