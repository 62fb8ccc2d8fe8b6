"""Small tasks for tests."""

import json

ANSWERS = "id,y\n1,1\n2,2\n3,3\n4,4\n"
SAMPLE = "id,y\n1,0\n2,0\n3,0\n4,0\n"

HAND_IN_SAMPLE = "cp /home/data/sample_submission.csv /home/submission/submission.csv"
SAMPLE_SCORE = 2.5
"""The mean absolute error of 0 against 1, 2, 3 and 4."""


def write_task(
    folder, *, metric="mae", ids=("id",), targets=("y",), answers=ANSWERS, sample=SAMPLE, files=None, **sections
):
    """`submission`, `score` and `extra` are lines to add to task.toml. A task without answers gets no data."""
    config = (
        f'schema = 1\nid = "{folder.name}"\nversion = 1\ntitle = "A toy"\n'
        f'[submission]\nkind = "table"\nid = {json.dumps(ids)}\ntargets = {json.dumps(targets)}\n'
        f"{sections.get('submission', '')}\n"
        f'[score]\nmetric = "{metric}"\n{sections.get("score", "")}\n{sections.get("extra", "")}\n'
    )
    data = {"private/answers.csv": answers, "public/sample_submission.csv": sample} if answers else {}
    for name, text in {"task.toml": config, "description.md": "Predict y.\n", **data, **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def csv_text(columns):
    """A table from a dict of columns, with every digit of each float."""
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(str(cell) for cell in row) + "\n" for row in rows)


def hand_in(text):
    """A shell command that submits this table."""
    return f"printf '{text}' > /home/submission/submission.csv"
