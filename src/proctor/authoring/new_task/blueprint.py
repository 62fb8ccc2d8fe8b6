"""The data and settings of a task to be written, and its description.md."""

from dataclasses import dataclass, field

import polars as pl

from proctor.authoring.new_task.features import is_prose
from proctor.core.text import one_line
from proctor.metrics.registry import METRICS
from proctor.tables.saved.reader import SavedTable
from proctor.tasks.config import Score, Split, Submission

_SAMPLE = 2000
_MAX_COLUMNS = 100
_TEXT = """\
# {title}

{aim}

## Data

| File | Holds |
|---|---|
{files}
| `sample_submission.csv` | a valid submission, with a row for each prediction that is wanted |

{split_description} An empty cell is a missing value.

| Column | Holds |
|---|---|
{columns}

## Submission

Hand in a CSV file with the rows and columns of `sample_submission.csv`. Each prediction is {form}.

```csv
{sample}```

## Score

The score is `{metric}`: {meaning}. {direction} is better.
"""


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    problem_type: str
    """The type as --problem-type spells it. task.toml says classification for both binary and multi-class."""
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


def describe(title: str, blueprint: Blueprint, table: SavedTable) -> str:
    """Write the description. It gives no count or date, which a fresh instance would make false."""
    train, score = blueprint.train, blueprint.score
    if blueprint.test is None:
        files = ["| `train.csv` | the history of each series, in order of time; nothing is known of later steps |"]
    else:
        share = blueprint.test.height / (blueprint.test.height + train.height)
        files = [
            "| `train.csv` | the training rows, with their answers |",
            f"| `test.csv` | the rows to predict, without answers: about {share:.0%} of all rows |",
        ]
    answers = [name for name in train.columns if name in blueprint.answers]
    shown = [name for at, name in enumerate(train.columns) if at < _MAX_COLUMNS or name in answers]
    columns = [f"| `{_cell(name)}` | {_cell(_describe_column(train[name], blueprint, table))} |" for name in shown]
    if len(shown) < train.width:
        columns.append(f"| ... | {train.width - len(shown):,} more |")
    metric = METRICS.get(score.metric)
    meaning = metric.description.replace("{season}", "one row" if score.season == 1 else f"{score.season} rows")
    if len(blueprint.submission.targets) > 1 and metric.averages_columns:
        meaning += ", averaged over the columns"
    return _TEXT.format(
        title=title,
        aim=blueprint.aim,
        files="\n".join(files),
        split_description=blueprint.split_description,
        columns="\n".join(columns),
        form=blueprint.form,
        sample=blueprint.sample.head(0).write_csv(),
        metric=score.metric,
        meaning=meaning,
        direction=metric.direction.capitalize(),
    )


def _describe_column(cells: pl.Series, blueprint: Blueprint, table: SavedTable) -> str:
    source = blueprint.sources.get(cells.name, cells.name)
    sample = cells.gather_every(max(1, len(cells) // _SAMPLE)).drop_nulls()
    kind = table.kinds.get(source)
    if cells.name in blueprint.meanings:
        text = blueprint.meanings[cells.name]
    elif kind == "text" and is_prose(sample):
        text = "free text"
    elif sample.is_empty():
        text = "few values, if any"
    elif kind == "number":
        low, high = sample.cast(pl.Float64).sort().gather([len(sample) // 20, -1 - len(sample) // 20])
        text = f"numbers, mostly from {_rounded(low)} to {_rounded(high)}"
    elif kind == "date":
        text = "dates" if len(sample[0]) == len("2024-01-31") else "dates with times"
    else:
        common = sample.rename("value").value_counts().sort("count", "value", descending=[True, False])["value"]
        text = f"{'codes' if kind == 'code' else 'values'} such as {', '.join(f'`{each[:30]}`' for each in common[:4])}"
    text += f" (`{source}`)" if source != cells.name else ""
    text += f", in {table.units[source]}" if source in table.units else ""
    if gaps := cells.null_count() / len(cells):
        text += f"; about {gaps:.0%} missing" if gaps >= 0.01 else "; a few missing"
    is_answer = cells.name in blueprint.answers and cells.name not in blueprint.submission.id
    return f"**the answer**: {text}" if is_answer else text


def _rounded(number: float) -> str:
    return f"{number:.0f}" if 100 <= abs(number) < 1e15 else f"{number:.3g}"


def _cell(text: str) -> str:
    return one_line(text).replace("|", "\\|")
