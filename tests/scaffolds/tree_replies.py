"""What a model says to the tree scaffold, on `episodes.line_task`."""

import json

from support.provider import Reply

VALIDATION = '''\
"""Fit to row 5, and predict `y` for the rest, by `id`."""
import csv
TRUTH = {"6": 6, "7": 7}
def make_split(split):
    open(split, "w").write("id,fold\\n6,0\\n7,0\\n")
def predict_trivially(split, predictions):
    open(predictions, "w").write("id,y\\n6,5\\n7,5\\n")
def score(split, predictions):
    said = {row["id"]: float(row["y"]) for row in csv.DictReader(open(predictions))}
    assert list(said) == [row["id"] for row in csv.DictReader(open(split))], "Those are other rows."
    return sum(abs(y - TRUTH[id]) for id, y in said.items()) / len(said)'''


def written(code, plan="Fit a line."):
    return Reply(f"{plan}\n```python\n{code}\n```\n")


def reviewed(metric=None, buggy=False):
    return Reply(json.dumps({"buggy": buggy, "summary": f"It reports {metric}.", "metric": metric}), output=31)


def shifted(by, validation=None):
    """A solution whose mean absolute error is `by` on the test rows, and `validation` or that on the split."""
    held_out = by if validation is None else validation
    test = "id,y\n" + "".join(f"{id},{id + by}\n" for id in range(1, 5))
    split = "id,y\n" + "".join(f"{id},{id + held_out}\n" for id in (6, 7))
    return f"open('/home/submission/submission.csv', 'w').write({test!r})\nopen('validation.csv', 'w').write({split!r})"


def prepared():
    """The replies that come before the first draft: a look at the data, no second one, and the split."""
    look = written("print('rows:', len(open('/home/data/train.csv').readlines()) - 1)", "Count the rows.")
    return [look, Reply("That is enough."), written(VALIDATION, "Hold out the last rows.")]
