"""Hand in the sample at once, then replace it with each better submission that is found."""

import json
import os
import sys
from itertools import islice
from pathlib import Path

from programs import choose_baseline
from task import Task, UnsupportedTaskError, read_csv, say


def main() -> int:
    data = Path(os.environ["DATA_DIR"])
    spec = json.loads((data / "task.json").read_bytes()) if (data / "task.json").is_file() else {}
    try:
        if spec.get("kind") == "program":
            choose_baseline(spec, Path(os.environ["CODE_DIR"]))
        else:
            fill_table(data, Path(os.environ["SUBMISSION_DIR"]) / "submission.csv")
    except UnsupportedTaskError as error:
        print(f"automl cannot solve this task: {error}", file=sys.stderr)
        return 1
    say("Done.")
    return 0


def fill_table(data: Path, submission: Path) -> None:
    seed = int(os.environ.get("PROCTOR_SEED", "0"))
    seconds = float(os.environ.get("TIME_LIMIT_SECS", "inf"))
    models = int(os.environ["AUTOML_MODELS"]) if "AUTOML_MODELS" in os.environ else None
    sample = read_csv(data / "sample_submission.csv")
    hand_in(sample.to_csv(index=False), submission)
    task = Task.load(data, sample, seed, seconds)
    # Imported only now: the libraries take seconds to load, and each path needs its own.
    if task.is_forecasting:
        from forecasting import solve
    else:
        from supervised import solve
    for predictions in islice(solve(task), models):
        hand_in(task.submission(predictions).to_csv(index=False), submission)


def hand_in(text: str, path: Path) -> None:
    """Write atomically: the agent can be stopped at any moment."""
    draft = path.with_suffix(".draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


if __name__ == "__main__":
    sys.exit(main())
