"""The words that the models read: the task, the roles, and each operator's request."""

import re

from journal import Operator
from workspace import DATA, FACTS, OUTPUT_LIMIT, head

from proctor_agent import read_task

WRITER = """\
You are a machine-learning engineer. You solve a task by writing whole Python scripts, which are run for you, one at
a time, each in a fresh folder. You have no shell and no tools, and you see only what a script prints. First you look
at the data, then you fix one validation split, and then you write solutions. The best of them is handed in for you.
Reply with a plan of a few sentences, then the complete script in one ```python block."""

REQUESTS: dict[Operator, str] = {
    "look": f"""\
Look at the data before you model it. Write a script that fits nothing, and prints briefly what a solution and its
validation depend on: shapes, types, missing or odd values, the target, groups, order in time, and how the test rows
differ from the training rows. Later prompts show up to {OUTPUT_LIMIT} characters of its output but not
the script, so label what you print. If the looks so far show enough, reply with no script.""",
    "split": """\
Fix the validation on which every solution will be ranked. Hold out training rows in the way that the test rows are
held out (later in time, by group, or at random), in as many folds as each solution can afford to fit. If the data has
no targets, make examples whose answers you know, and put what a solution needs to predict them in the split. Write the
module validation.py, with three functions that take paths:
- `make_split(split)` writes a CSV file with a line for each held-out row: what identifies it, its `fold`, and not
  its target. It is called once.
- `predict_trivially(split, predictions)` writes a CSV file of constant or naive predictions for those rows.
- `score(split, predictions)` returns the task's own metric as a float, never negated. It raises an error that says
  what is wrong unless the file predicts exactly those rows.
Say in the module's docstring which rows each fold may be fitted to, and which columns the predictions need.""",
    "draft": "Write a first solution. Keep it simple, with no ensemble or tuning, and unlike those tried so far.",
    "debug": "The script above failed. Name the cause, and write it again with that fixed and its approach kept.",
    "improve": "The script above is the best so far. Make one change that could improve its score and has not been "
    "tried, so that its effect can be measured. If it ties, the new script is the one handed in.",
}

FIXED_SPLIT = """\
THE FIXED VALIDATION
A solution stands alone. It finds split.csv in its folder, predicts each fold's rows from a fit that has not seen
their targets, and writes those predictions to validation.csv in its folder. Then it fits to all the training data,
and writes the submission. Its validation.csv is scored for it by this module, which it cannot import:
```python
{code}```
{output}
The trivial predictions score {measured}."""

LAST_FIFTH = """\
THE FIXED VALIDATION
A solution stands alone. It holds out the last fifth of the training rows (the latest, if they have times), fits to
the rest, and prints its score on them by the task's own metric as `Validation score: NUMBER`. Then it fits to all
the training data, and writes the submission. No other split counts."""
"""For a search whose model could not write a working validation.py."""

REVIEWER = """\
You check the run of a script that was written for the task below. Reply with one JSON object and nothing else:
{"buggy": true or false, "summary": "two or three sentences", "metric": number or null}
`buggy` is true if the script failed, if it departs from the fixed validation, if the targets of held-out rows reach
the fit that predicts them (also through features or early stopping), or if its submission comes from another method
than the one that was validated. Fitting that method again to all the training data is right. `summary` gives what
was found, and how it differs from its parent if one is shown, or the cause of the bug and its cure. `metric` is its
validation score, never negated, or null if it has none."""

_FOR_A_SHELL = re.compile(r"\n\n.*?\nWHAT TO HAND IN\n(.*?)\n- .*?(?=\n\nRULES\n)", re.S)
"""The part of the instructions that tells an agent what to read, keep and run. Its group says what to write."""


def task_text() -> str:
    """The task's rules, limits and description, and a list of its files."""
    goal = f"Your predictions are scored by {FACTS['metric']}; a {FACTS['direction']} score is better."
    task = read_task(research_tools=False)
    task = _FOR_A_SHELL.sub(lambda part: f"\n{goal}\n\nWHAT A SOLUTION WRITES\n{part[1]}", task, count=1)
    lines = [task, "", f"THE FILES IN {DATA}"]
    for path in sorted(DATA.iterdir())[:30]:
        if path.is_dir():
            names = sorted(inner.name for inner in path.iterdir())
            lines.append(f"{path.name}/ has {len(names)} entries, such as {', '.join(names[:3])}")
            continue
        lines.append(f"{path.name} has {path.stat().st_size:,} bytes")
        if path.suffix in (".csv", ".tsv", ".jsonl", ".txt"):
            lines.append(head(path))
    return "\n".join(lines)
