"""The command `contamination`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import Json, handling, print_json, say, say_lines
from proctor.cli.formatters import p_in_words
from proctor.core.text import counted

if TYPE_CHECKING:
    from proctor.contrib.contamination.familiarity.measure import Familiarity
    from proctor.contrib.contamination.figures import Correlation, FormComparison
    from proctor.reports.intervals import Interval

_METHODS = {
    "local": "every token",
    "echo": "every token, by the server's echo",
    "positions": "a sample of tokens, one call each",
    "words": "a sample of words, one call for each token",
}
_MEASURES = {"normalised": "Normalised score", "valid": "Valid", "any_medal": "Any medal"}


def contamination(
    given: Annotated[
        list[str], typer.Argument(metavar="RUNS_OR_TASKS...", help="Runs, folders of runs, tasks or suites.")
    ],
    model: Annotated[
        str | None, typer.Option(metavar="openai/NAME", help="Measure a model on a server with log-probabilities.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Measure a local model: a folder or a Hugging Face id.")
    ] = None,
    documents: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Texts to score besides the descriptions, a sub-folder per task.")
    ] = None,
    context: Annotated[
        int | None, typer.Option(metavar="TOKENS", help="The window for long documents; by default up to 2048.")
    ] = None,
    positions: Annotated[
        int | None,
        typer.Option(metavar="N", help="Tokens to sample per document if the server has no echo; by default 1000."),
    ] = None,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="Dollars for all calls together.")] = None,
    price: flags.Price = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="Documents to send to a server at once.")] = 4,
    as_json: Json = False,
) -> None:
    """Look for training-data contamination: task texts that a model predicts well, or lower scores on altered tasks."""
    with handling(as_json):
        from proctor.contrib.contamination.api import contamination

        found = contamination(
            given,
            model=model,
            weights=weights,
            documents=documents,
            context=context,
            positions=positions,
            budget=budget,
            price=price,
            jobs=jobs,
        )
        if as_json:
            print_json(found.model_dump(mode="json"))
            return
        if found.familiarity:
            _print_familiarity(found.familiarity)
        for correlation in found.correlations:
            _print_correlation(correlation)
        for comparison in found.comparisons:
            _print_comparison(comparison)
        say_lines(found.notes)


def _print_familiarity(familiarity: "Familiarity") -> None:
    from proctor.cli.tables import print_table

    say(f"Familiarity of {familiarity.model}, over {_METHODS[familiarity.method]}")
    rows = []
    for task in sorted(familiarity.tasks, key=lambda task: -task.familiarity):
        sizes = [str(len(task.documents)), f"{sum(document.tokens for document in task.documents):,}"]
        rows.append([task.task, *sizes, _figure(task.familiarity), _figure(task.mean_log_probability)])
    print_table(["Task", ">Documents", ">Tokens", ">Familiarity", ">Mean log-probability"], rows)
    if familiarity.cost:
        print(f"The calls cost ${familiarity.cost:.4f}.")
    say_lines([*familiarity.notes, ""])


def _print_correlation(correlation: "Correlation") -> None:
    from proctor.cli.tables import print_table

    say(f"Familiarity against normalised score: {_describe_setting(correlation)}")
    if correlation.pearson and correlation.spearman:
        both = {"Pearson": correlation.pearson, "Spearman": correlation.spearman}
        rows = [[name, str(each.tasks), *_cells(each)] for name, each in both.items()]
        print_table(["", ">Tasks", ">Correlation", ">95% interval", ">p"], rows)
    say_lines([*correlation.notes, ""])


def _print_comparison(comparison: "FormComparison") -> None:
    from proctor.cli.tables import print_table

    first, second = ("Original", "Obfuscated") if comparison.kind == "obfuscated" else ("Standard", "Fresh")
    say(f"{first} against {second.lower()}: {_describe_setting(comparison)}")
    print_table(
        ["", ">Tasks", f">{first}", f">{second}", ">Difference", ">95% interval", ">p"],
        (
            [_MEASURES[name], str(each.tasks), _figure(each.original), _figure(each.changed), *_cells(each)]
            for name, each in comparison.differences.items()
        ),
    )
    score = comparison.differences.get("normalised")
    if score and score.low is not None and score.high is not None:
        if score.low > 0:
            verdict = f"It scores better on the {first.lower()} tasks. Contamination is one possible cause."
        elif score.high < 0:
            verdict = f"It scores better on the {second.lower()} tasks, which contamination does not explain."
        else:
            verdict = f"No difference in score is shown. A drop of up to {score.high:.2g} is not ruled out."
        say(verdict)
    say_lines([*comparison.notes, ""])


def _describe_setting(found: "FormComparison | Correlation") -> str:
    from proctor.tasks.instances import STANDARD

    agent = f"{found.agent} with {found.model}" if found.model else found.agent
    extras = [f"instance {found.instance}"] * (found.instance != STANDARD) + [found.trust] * (found.trust != "verified")
    return ", ".join([agent, counted(len(found.runs), "run"), *extras])


def _cells(interval: "Interval") -> list[str]:
    bounds = "-" if interval.p_value is None else f"{_figure(interval.low)} to {_figure(interval.high)}"
    return [_figure(interval.estimate), bounds, p_in_words(interval.p_value)]


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:z.3f}"
