"""A new task, before it is written."""

from dataclasses import dataclass, field

import polars as pl

from proctor.tasks.config import Score, Split, Submission


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    problem_type: str
    """One of the flag's words."""
    modality: str
    submission: Submission
    score: Score
    split: Split | None
    """None for a forecast, which is always cut in time."""
    train: pl.DataFrame
    test: pl.DataFrame | None
    answers: pl.DataFrame
    sample: pl.DataFrame
    aim: str
    """For the description: what is to be predicted."""
    form: str
    """For the description: what each prediction must be."""
    parting: str
    """For the description: how the test rows were chosen."""
    meanings: dict[str, str] = field(default_factory=dict)
    """For the description: of the columns that are not plain features."""
    sources: dict[str, str] = field(default_factory=dict)
    """The file's names for the columns that were renamed."""
