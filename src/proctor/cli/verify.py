"""The commands `verify` and `regrade`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import JUDGED_BAD, Json, SandboxName, handling, print_json, say_lines, shown_path
from proctor.cli.formatters import figure
from proctor.core.grouping import grouped
from proctor.core.text import counted, first_few

if TYPE_CHECKING:
    from proctor.verification.results import RegradedAttempt, Verification, VerifiedAttempt

_Secret = Annotated[str | None, typer.Option(metavar="SECRET", help="The secret of the run's fresh instance.")]

_FAULTS_SHOWN = 20


def verify(
    run: flags.RunOrArchive,
    digest: Annotated[str | None, typer.Option(metavar="HEX", help="The digest that was published for it.")] = None,
    tasks: flags.TaskPlaces = None,
    instance: _Secret = None,
    replay: Annotated[bool, typer.Option("--replay", help="Run the agent again on the recorded replies.")] = False,
    jobs: Annotated[int, typer.Option(metavar="N", help="Attempts to grade or replay at once.")] = 1,
    max_size: flags.MaxSize = None,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Check that a run is complete and unchanged, and that grading it again gives the same scores."""
    with handling(as_json):
        from proctor.api import verification

        found = verification.verify(
            run,
            digest=digest,
            tasks=tasks or (),
            instance=instance,
            sandbox=sandbox,
            replay=replay,
            jobs=jobs,
            max_size=max_size,
        )
        if as_json:
            print_json(found.model_dump(mode="json"))
        else:
            _print_verification(found, has_digest=digest is not None)
        if found.verdict == "failed" or any(each.reproduced is False for each in found.replays):
            raise typer.Exit(JUDGED_BAD)


def regrade(
    run: flags.Run,
    tasks: flags.TaskPlaces = None,
    instance: _Secret = None,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Grade a run under its tasks as they are now. New grades are added, and the old ones are kept."""
    with handling(as_json):
        from proctor.api import verification

        attempts = verification.regrade(run, tasks=tasks or (), instance=instance, sandbox=sandbox)
        if as_json:
            print_json({"run": str(run.resolve()), "attempts": [each.model_dump(mode="json") for each in attempts]})
        else:
            _print_regraded(attempts, run)
        if any(each.old_status and not each.status for each in attempts):
            raise typer.Exit(JUDGED_BAD)


def _print_verification(found: "Verification", *, has_digest: bool) -> None:
    faults = [f"The run {each.problem}." if each.path == "." else str(each) for each in found.faults[:_FAULTS_SHOWN]]
    if len(found.faults) > _FAULTS_SHOWN:
        faults.append(f"And more: --json lists {len(found.faults)}.")
    _section("Faults", faults)
    if found.verdict != "failed":
        _section("Not regraded", _by_reason(each for each in found.attempts if not each.regraded))
    noisy = [each for each in found.attempts if each.regraded == "within_noise"]
    _section("Within noise", [f"{each.task}, seed {each.seed}: {each.detail}." for each in noisy])
    _section("Departures from the standard conditions", [each.message for each in found.departures])
    _section("Replays", [f"{each.task}, seed {each.seed}: {each.detail}" for each in found.replays])
    _section("Notes", found.notes)
    print(f"{shown_path(found.run)}: {_conclusion(found, len(noisy))}")
    if found.replays:
        outcomes = [each.reproduced for each in found.replays]
        unknown = f"; {outcomes.count(None):,} not replayed or undecided" if None in outcomes else ""
        print(f"Replay reproduced {outcomes.count(True):,} of {len(outcomes):,}{unknown}.")
    if found.verdict != "failed":
        print(f"Digest: {found.digest}{' (as given)' if has_digest else ''}")
    elif found.intact and has_digest:
        print(f"Its digest: {found.digest}")


def _conclusion(found: "Verification", noisy: int) -> str:
    if found.verdict == "failed":
        return "failed." if found.complete or not found.attempts else "failed. Not every planned attempt is done."
    total, regraded = len(found.attempts), sum(bool(each.regraded) for each in found.attempts)
    standard = "" if found.departures else " No departure from the standard conditions was found."
    if found.verdict == "intact":
        part = f"Only {regraded:,} of {counted(total, 'attempt')}" if regraded else "No attempt"
        return f"intact, not regraded. {part} could be graded again."
    within_noise = f", {noisy:,} of them only within noise" if noisy else ""
    attempts = counted(total, "attempt")
    return f"verified. {attempts} intact, with the same scores when graded again{within_noise}.{standard}"


def _by_reason(attempts: "Iterable[VerifiedAttempt | RegradedAttempt]") -> list[str]:
    return [
        f"{first_few(list(dict.fromkeys(tasks)))} ({counted(len(tasks), 'attempt')}): {reason}"
        for reason, tasks in grouped((attempt.detail, attempt.task) for attempt in attempts).items()
    ]


def _print_regraded(attempts: "list[RegradedAttempt]", run: Path) -> None:
    from proctor.cli.tables import print_table

    if graded := [each for each in attempts if each.status]:
        rows = [
            (
                each.task,
                str(each.seed),
                str(each.old_version),
                str(each.old_status) if each.old_score is None else figure(each.old_score, 7),
                str(each.version),
                str(each.status) if each.score is None else figure(each.score, 7),
                "added" if each.added else "stored already",
            )
            for each in graded
        ]
        print_table(("task", ">seed", ">version", ">result", ">now", ">regraded", "grade"), rows)
        print()
    _section("Without a score", _by_reason(each for each in graded if each.score is None))
    _section("Not regraded", _by_reason(each for each in attempts if not each.status))
    if added := sum(each.added for each in attempts):
        print(f"Added {counted(added, 'grade')}; every result.json is as it was.")
        print(f"To report them: proctor report {shown_path(run)} --regraded")
    else:
        print("No grade was added.")


def _section(heading: str, lines: Sequence[str]) -> None:
    if lines:
        print(f"{heading}:")
        say_lines(lines, indent=2)
        print()
