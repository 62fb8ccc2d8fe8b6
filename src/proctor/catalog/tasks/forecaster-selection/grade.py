"""The protocol: the program names a candidate for each history, and that candidate's forecast is scored."""

import json

import numpy as np
from candidates import CANDIDATES, Floats

from proctor_program import ProgramError, Trial

PARTS = 20


def mase(forecast: Floats, future: Floats, history: Floats, season: int) -> float:
    return float(np.abs(forecast - future).mean() / np.abs(history[season:] - history[:-season]).mean())


def grade(trial: Trial) -> dict[str, object]:
    pool = json.loads((trial.data / "series.json").read_bytes())
    histories, futures = ([np.array(each[part], dtype=float) for each in pool] for part in ("history", "future"))
    seasons = [each["season"] for each in pool]
    with trial.start() as program:
        names = program.call("select", histories, seasons, [len(future) for future in futures])
    if not isinstance(names, list | tuple) or len(names) != len(pool):
        raise ProgramError(f"Expected select's result to be a list of {len(pool)} names, one for each series.")
    if not all(isinstance(name, str) and name in CANDIDATES for name in names):
        raise ProgramError(f"Expected each name to be one of {', '.join(CANDIDATES)}.")
    errors = [
        mase(CANDIDATES[name](history, season, len(future)), future, history, season)
        for name, history, future, season in zip(names, histories, futures, seasons, strict=True)
    ]
    return {"mase": np.mean(errors), "parts": [np.mean(errors[part::PARTS]) for part in range(PARTS)]}
