"""Reads the molecules and writes the submission."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path("/home/data")
SUBMISSION = Path("/home/submission/submission.csv")
ELEMENTS = {symbol: index for index, symbol in enumerate("HCNOF")}


@dataclass
class Molecules:
    """Training molecules followed by test molecules, with their atoms concatenated."""

    sizes: np.ndarray
    elements: np.ndarray
    positions: np.ndarray
    gaps: np.ndarray  # eV; training molecules only
    test_ids: np.ndarray


def load_molecules() -> Molecules:
    train, test = pd.read_csv(DATA / "train.csv"), pd.read_csv(DATA / "test.csv")
    both = pd.concat([train, test])
    return Molecules(
        sizes=np.array([len(row.split()) for row in both.elements], np.int32),
        elements=np.array([ELEMENTS[symbol] for row in both.elements for symbol in row.split()], np.int32),
        positions=np.fromstring(" ".join(both.positions), np.float32, sep=" "),
        gaps=train.gap.to_numpy(np.float32) / 1000,
        test_ids=test.id.to_numpy(),
    )


def write_submission(ids: np.ndarray, gaps: np.ndarray) -> None:
    """Atomically replaces the submission; `gaps` are in eV."""
    temporary = SUBMISSION.with_suffix(".tmp")
    pd.DataFrame({"id": ids, "gap": gaps * 1000}).to_csv(temporary, index=False, float_format="%.1f")
    temporary.replace(SUBMISSION)
