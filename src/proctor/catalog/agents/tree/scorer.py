"""Calls the model's validation.py, in a process of its own that starts in that file's folder.

With no argument it makes the split and scores the trivial predictions; with one, it scores that file.
"""

import importlib
import math
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path.cwd())
    validation = importlib.import_module("validation")
    predictions = sys.argv[1] if sys.argv[1:] else "trivial.csv"
    if not sys.argv[1:]:
        validation.make_split("split.csv")
        validation.predict_trivially("split.csv", predictions)
    score = float(validation.score("split.csv", predictions))
    if not math.isfinite(score):
        sys.exit(f"The score is {score}.")
    Path("score").write_text(repr(score))
