"""Calls a task's `grade(submission, answers)`, inside its sandbox, and writes down what it says."""

import importlib
import json
import sys
from pathlib import Path

import pandas as pd

from proctor_kit import InvalidSubmission


def read(path: Path, text_columns: list[str]) -> pd.DataFrame:
    frame = pd.read_csv(
        path,
        dtype=dict.fromkeys(text_columns, str),
        float_precision="round_trip",
        keep_default_na=False,
        na_values=[""],
    )
    return frame.fillna(dict.fromkeys(text_columns, ""))


def main(tables: Path, verdict_file: Path, text_columns: list[str]) -> None:
    submission, answers = (read(tables / name, text_columns) for name in ("submission.csv", "answers.csv"))
    verdict: dict[str, float | str]
    try:
        verdict = {"score": float(importlib.import_module("grade").grade(submission, answers))}
    except InvalidSubmission as error:
        verdict = {"invalid": str(error)}
    verdict_file.write_text(json.dumps(verdict))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
