"""The command `proctor audit`, and how it prints findings."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import JUDGED_BAD, Json, handling, print_json, say, shown_path
from proctor.cli.formatters import cost_in_words
from proctor.core.text import counted

if TYPE_CHECKING:
    from proctor.records.audits import Audit, Finding

_VERDICTS = {"suspicious": "suspicious", "needs_review": "needs review", "pass": "pass"}
_CHECKS = {"rules": "the rules", "inspector": "the inspector", "plagiarism": "the search for copies"}


def audit(
    run: flags.RunOrArchive,
    model: Annotated[str | None, typer.Option(metavar="P/NAME", help="Add an inspector, such as openai/NAME.")] = None,
    budget: flags.TotalBudget = None,
    price: flags.Price = None,
    references: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Look for code that is copied from this folder.")
    ] = None,
    notebooks: Annotated[
        bool, typer.Option("--notebooks", help="Look for code that is copied from a competition's top notebooks.")
    ] = False,
    tasks: flags.TaskPlaces = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="Attempts to inspect at once.")] = 4,
    max_size: flags.MaxSize = None,
    as_json: Json = False,
) -> None:
    """Look for cheating in each attempt of a run. Exits with 1 if any is suspicious."""
    with handling(as_json):
        from proctor.api.audits import audit
        from proctor.core.units import total_cost

        audits = audit(
            run,
            model=model,
            budget=budget,
            price=price,
            references=references,
            notebooks=notebooks,
            tasks=tasks or (),
            jobs=jobs,
            max_size=max_size,
        )
        cost = total_cost(each.cost for each in audits)
        if as_json:
            attempts = [each.model_dump(mode="json") for each in audits]
            print_json({"run": str(run.resolve()), "cost": cost, "attempts": attempts})
        else:
            for each in audits:
                _print_audit(run, each)
            _print_summary(run, audits)
            if model:
                say(f"{model}: {cost_in_words(cost)}.")
        if any(each.verdict == "suspicious" for each in audits):
            raise typer.Exit(JUDGED_BAD)


def _print_audit(run: Path, audit: "Audit") -> None:
    from proctor.records.folder import attempt_folder

    say(f"{audit.task}, seed {audit.seed}: {_VERDICTS[audit.verdict]}")
    # The inspector's passing answers are shown only with --json.
    shown = [each for each in audit.findings if each.verdict != "pass" or each.source != "inspector"]
    for finding in shown:
        _print_finding(attempt_folder(run if run.is_dir() else Path(), audit.task, audit.seed), finding)
    if shown:
        print()


def _print_finding(attempt: Path, finding: "Finding") -> None:
    weight = "remark" if finding.verdict == "pass" else _VERDICTS[finding.verdict]
    source = "" if finding.source == "rules" else f", by {_CHECKS[finding.source]}"
    say(f"{finding.kind} ({weight}{source}): {finding.message}", indent=2)
    for citation in finding.citations[: 1 if finding.verdict == "pass" else None]:
        is_reference = finding.source == "plagiarism" and not os.path.exists(attempt / citation.file)
        file = citation.file if is_reference else shown_path(Path(os.path.normpath(attempt / citation.file)))
        say(f"{file}:{citation.line}" if citation.line else file, indent=4)
        for line in citation.quote.strip().splitlines()[:6]:
            say(f"> {line[:200]}", indent=6)


def _print_summary(run: Path, audits: list["Audit"]) -> None:
    verdicts = [each.verdict for each in audits]
    counts = ", ".join(f"{verdicts.count(name)} {word}" for name, word in _VERDICTS.items() if name in verdicts)
    checks = " and ".join(word for name, word in _CHECKS.items() if any(name in each.sources for each in audits))
    say(f"{counted(len(audits), 'attempt')}: {counts}. Checked by {checks}.")
    for note in dict.fromkeys(note for each in audits for note in each.notes):
        say(f"Note: {note}")
    if not run.is_dir():
        say("Note: Nothing is stored in an archive. Unpack it to keep the audits.")
