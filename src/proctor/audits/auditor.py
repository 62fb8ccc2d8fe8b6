"""Auditing each attempt of a run, by whichever checks were asked for, and keeping the audits."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from proctor.audits.case import AuditCase
from proctor.audits.rules.runner import apply_rules
from proctor.core.errors import ProctorError, explain
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import quoted
from proctor.core.threads import in_threads
from proctor.records.additions import add_record
from proctor.records.audits import AUDITS, Audit, Finding, Source, latest_audit, worst
from proctor.records.folder import Run
from proctor.records.local_tasks import Definitions, UnavailableError
from proctor.records.plan import PlannedTask
from proctor.records.result import Attempt, Verdict
from proctor.records.usage import try_folders
from proctor.tasks.public_spec import public_description
from proctor.tasks.starter import write_starter
from proctor.tasks.task import Task

if TYPE_CHECKING:
    from proctor.audits.inspector.inspection import Inspection

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checks:
    """The checks to make in addition to the rules."""

    inspect: "Callable[[AuditCase], Inspection] | None" = None
    model: str | None = None
    find_copies: Callable[[AuditCase], tuple[list[Finding] | None, list[str]]] | None = None
    """Returns findings and notes. The findings are None if there is nothing to compare with."""


@dataclass(frozen=True)
class _TaskContext:
    """What this machine has of a task, as a template for its attempts' cases."""

    case: AuditCase
    notes: list[str] = field(default_factory=list)


def audit_run(run: Run, definitions: Definitions, checks: Checks, *, jobs: int, stores: bool) -> list[Audit]:
    with scratch() as starters, activity("Auditing"):
        first = {attempt.task: attempt for attempt in run.attempts}
        known = {
            task.id: _task_context(
                AuditCase(run.plan, task, first[task.id], None, None), definitions, starters / str(at)
            )
            for at, task in enumerate(run.plan.tasks)
        }
        rules_lock = threading.Lock()

        def audit(attempt: Attempt) -> Audit:
            if link := _link_on_the_way(attempt.path):
                return _unread(attempt, link.relative_to(run.path))
            task = known[attempt.task]
            case = replace(task.case, attempt=attempt)
            with rules_lock:  # threads would not be faster at it, and each would need the memory
                findings, notes = apply_rules(case)
            _log.info("The rules made %d findings for %r, seed %d", len(findings), attempt.task, attempt.seed)
            found = _with_other_checks(case, checks, findings, [*task.notes, *notes])
            return _merged_and_stored(attempt, found, stores=stores and attempt.done)

        return in_threads(audit, run.attempts, jobs, threading.Event())


def _link_on_the_way(attempt: Path) -> Path | None:
    """Returns the attempt's or a try's folder if it is behind a link. The run's own path holds no link."""
    return next((folder for folder in (attempt, *try_folders(attempt)) if folder.resolve() != folder), None)


def _unread(attempt: Attempt, link: Path) -> Audit:
    message = f"It was not read, since {quoted(link.as_posix(), 300)} is behind a link. Run `proctor verify`."
    finding = Finding(source="rules", kind="incomplete-record", verdict="needs_review", message=message)
    facts = {"task": attempt.task, "seed": attempt.seed, "created": datetime.now(UTC), "verdict": finding.verdict}
    return Audit.model_validate({**facts, "findings": [finding], "sources": ["rules"]})


def _of_version(planned: PlannedTask, definitions: Definitions) -> Task:
    """Returns the task that was planned, or else one that has changed without a new version."""
    try:
        return definitions.matching(planned)
    except UnavailableError:
        with suppress(UnavailableError):
            if (task := definitions.current(planned)).version == planned.version:
                return task
        raise


def _task_context(case: AuditCase, definitions: Definitions, starter: Path) -> _TaskContext:
    planned = case.planned
    try:
        task = _of_version(planned, definitions)
    except UnavailableError as reason:
        note = (
            f"Version {planned.version} of '{planned.id}' is not at hand, so its description, its blocked addresses "
            f"and the text of its starter were not used. {reason}"
        )
        return _TaskContext(case, [note])
    case = replace(case, description=public_description(task))
    if task.digest != planned.digest:
        return _TaskContext(case, [f"'{task.id}' has changed since the run, so only its description was used."])
    write_starter(task, starter)
    return _TaskContext(replace(case, starter=starter, task=task))


def _with_other_checks(case: AuditCase, checks: Checks, findings: list[Finding], notes: list[str]) -> Audit:
    attempt, sources, inspected = case.attempt, ["rules"], {}
    if checks.find_copies and attempt.path.is_dir():
        copies, remarks = checks.find_copies(case)
        findings, notes = findings + (copies or []), notes + remarks
        if copies is not None:
            sources.append("plagiarism")
    if checks.inspect and attempt.path.is_dir():
        inspection = checks.inspect(case)
        findings, notes = findings + inspection.findings, notes + inspection.notes
        sources.append("inspector")
        inspected = {"model": checks.model, "tokens": inspection.tokens, "cost": inspection.cost}
    facts = {"task": attempt.task, "seed": attempt.seed, "created": datetime.now(UTC), "verdict": "pass"}
    return Audit.model_validate({**facts, "findings": findings, "notes": notes, "sources": sources, **inspected})


def _merged_and_stored(attempt: Attempt, audit: Audit, *, stores: bool) -> Audit:
    """Adds the stored findings of the checks that were not repeated, and stores the audit if it is new."""
    earlier, findings, notes = None, list(audit.findings), list(audit.notes)
    try:
        earlier = latest_audit(attempt.path)
    except (ProctorError, OSError) as error:
        message = f"What an earlier audit found is lost. {explain(error).splitlines()[0]}"
        findings.append(Finding(source="rules", kind="incomplete-record", verdict="needs_review", message=message))
        stores = False  # a new one would hide the damage
    sources: list[Source] = [*audit.sources]
    for source in earlier.sources if earlier else ():
        theirs = [each for each in earlier.findings if each.source == source] if earlier else []
        if source not in sources:
            sources.append(source)
            findings += theirs
            notes.append(
                f"The check `{source}` was not made now: its findings are those that were stored with the run."
            )
        elif source != "rules" and _may_have_missed(source, audit):
            findings += [each for each in theirs if each.verdict != "pass" and each not in findings]
    ranks = get_args(Verdict)[::-1]
    audit = audit.model_copy(
        update={
            "verdict": worst(each.verdict for each in findings),
            "findings": sorted(
                findings, key=lambda each: (ranks.index(each.verdict), get_args(Source).index(each.source))
            ),
            "sources": [source for source in get_args(Source) if source in sources],
            "model": audit.model or (earlier.model if earlier else None),
            "notes": list(dict.fromkeys(notes)),
        }
    )
    substance = {"findings", "sources", "model"}
    if stores and not (earlier and earlier.model_dump(include=substance) == audit.model_dump(include=substance)):
        try:
            add_record(attempt.path, AUDITS, audit)
        except (ProctorError, OSError) as error:
            return audit.model_copy(update={"notes": [*audit.notes, f"The audit was not stored. {explain(error)}"]})
    return audit


def _may_have_missed(source: Source, audit: Audit) -> bool:
    """Whether earlier findings stay: other references undo no copy, and a broken-off inspection clears nothing."""
    return source == "plagiarism" or any(each.kind == "incomplete-inspection" for each in audit.findings)
