"""The command `task new`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from proctor.cli.common import Json, handling, print_json, shown_path, tell
from proctor.core.text import counted, first_few, printable

if TYPE_CHECKING:
    from proctor.authoring.new_task.creator import Created
    from proctor.tables.saved.options import AmbiguityError, Choice


def _flag(metavar: str, text: str, **settings: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, **settings)


Word = str | None
Words = list[str] | None
Count = int | None


def new(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, Parquet, JSON Lines or xlsx; also in a zip.")],
    target: Annotated[Words, _flag("COL", "The column to predict. Repeat it for several.")] = None,
    out: Annotated[Path | None, _flag("DIR", "The folder to make. Default: ./ID.")] = None,
    id: Annotated[Word, _flag("ID", "The task's id. Default: the folder's or the file's name.")] = None,
    title: Annotated[Word, _flag("TEXT", "The task's title.")] = None,
    problem_type: Annotated[
        Word, _flag("TYPE", "binary, multi-class, multi-label, regression, survival or forecasting.")
    ] = None,
    metric: Annotated[Word, _flag("ID", "Such as roc_auc, accuracy, macro_f1, log_loss, rmse or mase.")] = None,
    positive: Annotated[Word, _flag("LABEL", "The class of a binary target to write as 1.")] = None,
    split: Annotated[Word, _flag("KIND", "random, stratified, grouped or time.")] = None,
    group: Annotated[Word, _flag("COL", "Keep rows that share this column on one side.")] = None,
    time: Annotated[Word, _flag("COL", "Test on the rows that are latest in this column.")] = None,
    series: Annotated[Word, _flag("COL", "Forecast each series that this column names.")] = None,
    horizon: Annotated[Count, _flag("N", "The number of steps to forecast.", min=1)] = None,
    season: Annotated[Count, _flag("N", "The steps in a season of a forecast.", min=1)] = None,
    test_share: Annotated[
        float | None, _flag("SHARE", "The share of rows to hold back for the test. Default: 0.2.")
    ] = None,
    drop: Annotated[Words, _flag("COL", "Leave this column out.")] = None,
    keep: Annotated[Words, _flag("COL", "Keep this column, though it looks like a row id.")] = None,
    seed: Annotated[int, _flag("N", "The random seed for the split and the ids.", min=0)] = 0,
    sheet: Annotated[Word, _flag("NAME", "The workbook's sheet to read, by name or number.")] = None,
    encoding: Annotated[Word, _flag("NAME", "The file's text encoding, such as cp1251.")] = None,
    separator: Annotated[Word, _flag("CHAR", "The character between cells, or the word tab or space.")] = None,
    header_row: Annotated[Count, _flag("N", "The row that names the columns, from 1; 0 for none.", min=0)] = None,
    last_row: Annotated[Word, _flag("WHAT", "keep or drop a last row that looks like totals.")] = None,
    totals: Annotated[Word, _flag("WHAT", "keep or drop rows that look like totals, wherever they are.")] = None,
    decimal: Annotated[Word, _flag("MARK", "point or comma, where 1,234 or 1.234 could be either.")] = None,
    date_order: Annotated[Word, _flag("ORDER", "day-first, month-first or year-first.")] = None,
    missing: Annotated[Words, _flag("WORD", "A further spelling of a missing value, such as -999.")] = None,
    text: Annotated[Words, _flag("COL", "Keep this column as it is written.")] = None,
    number: Annotated[Words, _flag("COL", "Read this column as numbers, and the rest of it as missing.")] = None,
    date: Annotated[Words, _flag("COL", "Read this column as dates, and the rest of it as missing.")] = None,
    as_json: Json = False,
) -> None:
    """Turn a table of your own into a task."""
    # Each parameter is a field of the request.
    given = {name: tuple(value) if isinstance(value, list) else value for name, value in locals().items()}
    with handling(as_json):
        from proctor.authoring.new_task.creator import create_task
        from proctor.authoring.new_task.request import NewTaskRequest
        from proctor.tables.saved.options import AmbiguityError

        fields: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        del fields["as_json"]
        request, created = NewTaskRequest(**fields), None
        while not created:
            try:
                created = create_task(request)
            except AmbiguityError as error:
                if as_json or not (sys.stdin.isatty() and sys.stderr.isatty() and error.choices):
                    raise
                request = request.answered(_ask(error))
        _report(created, as_json)


def _ask(error: "AmbiguityError") -> "Choice":
    tell(error.cause)
    for place, choice in enumerate(error.choices, 1):
        tell(f"  {place}. {choice.flag} ({choice.meaning})")
    answers = {str(choice.value): choice for choice in error.choices}
    answers |= {str(place): choice for place, choice in enumerate(error.choices, 1)}
    while True:
        print(f"Which? [1-{len(error.choices)}] ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line:
            tell("")
            raise error
        if line.strip() in answers:
            return answers[line.strip()]


def _report(created: "Created", as_json: bool) -> None:
    config, blueprint, folder = created.config, created.blueprint, created.folder.absolute()
    features = [column for column in blueprint.train.columns if column not in blueprint.answers]
    split, path = config.split.kind if config.split else "time", shown_path(folder)
    # With a slash, or a built-in task of that id could be meant.
    next_command = f"proctor task check {path if '/' in path else f'./{path}'}"
    if as_json:
        document = {
            "id": config.id,
            "path": str(folder),
            "problem_type": blueprint.problem_type,
            "modality": config.modality,
            "metric": config.score.metric,
            "targets": config.answer_columns,
            "labels": config.submission.labels,
            "features": features,
            "split": split,
            "split_column": config.split.column if config.split else config.submission.id[-1],
            "season": config.score.season if config.is_forecasting else None,
            "train_rows": blueprint.train.height,
            "test_rows": blueprint.answers.height,
            "notes": created.notes,
            "next": next_command,
        }
        print_json(document)
        return
    facts = {
        "Problem": blueprint.problem_type + (", from text" if config.modality == "text" else ""),
        "Target": first_few(config.answer_columns),
        "Features": first_few(features) or "the past values",
        "Metric": config.score.metric,
        "Split": f"{split}. {blueprint.split_description.replace('`', '')}",
        "Rows": f"{counted(blueprint.train.height, 'training row')}, {counted(blueprint.answers.height, 'test row')}",
    }
    lines = [f"Made the task '{config.id}' in {path}"]
    lines += (f"  {name:<9}{value}" for name, value in facts.items())
    lines += ["", *(f"Note: {note}" for note in created.notes)] if created.notes else []
    lines += ["", "Tell the agent what the data means in description.md. Then prove the task:"]
    print(printable("\n".join([*lines, f"  {next_command}"])))
