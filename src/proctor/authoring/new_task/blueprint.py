"""The tables, settings and wording of a new task, before it is written."""

from dataclasses import dataclass, field

import polars as pl

from proctor.tasks.config import Score, Split, Submission


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    problem_type: str
    """The type as --problem-type spells it."""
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
    split_description: str
    """For the description: how the test rows were chosen."""
    meanings: dict[str, str] = field(default_factory=dict)
    """For the description: what each column holds that is not a plain feature."""
    sources: dict[str, str] = field(default_factory=dict)
    """The file's names for the columns that were renamed."""
