"""Auditing each attempt of a run, by the rules and whichever other checks were asked for, and keeping the audits."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from proctor.audits.case import AuditCase
from proctor.audits.rules.evidence.evidence import Evidence
from proctor.audits.rules.facts import Fact, Place
from proctor.audits.rules.record import IncompleteRecord
from proctor.audits.rules.rule import RULES, Rule
from proctor.core.errors import ProctorError, explain
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import quoted
from proctor.core.threads import in_threads
from proctor.records.additions import add_record
from proctor.records.audits import AUDITS, Audit, Finding, Source, latest_audit, worst
from proctor.records.events import EVENTS
from proctor.records.folder import Run
from proctor.records.local_tasks import Definitions, UnavailableError, as_drawn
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


def audit_run(run: Run, definitions: Definitions, checks: Checks, *, jobs: int, stores: bool) -> list[Audit]:
    with scratch() as starters, activity("Auditing"):
        first = {attempt.task: attempt for attempt in run.attempts}
        known = {
            task.id: _with_task(AuditCase(run.plan, task, first[task.id], None, None), definitions, starters / str(at))
            for at, task in enumerate(run.plan.tasks)
        }
        rules_lock = threading.Lock()

        def audit(attempt: Attempt) -> Audit:
            for folder in (attempt.path, *try_folders(attempt.path)):
                if folder.resolve() != folder:  # the run's own path holds no link
                    link = quoted(folder.relative_to(run.path).as_posix(), 300)
                    message = f"It was not read, since {link} is behind a link. Run `proctor verify`."
                    return _new_audit(attempt, findings=[_incomplete(message)], sources=["rules"])
            template, task_notes = known[attempt.task]
            case = replace(template, attempt=attempt)
            with rules_lock:  # threads would not be faster at it, and each would need the memory
                findings, notes = _apply_rules(case)
            found = _with_other_checks(case, checks, findings, [*task_notes, *notes])
            return _merged_and_stored(attempt, found, stores=stores and attempt.done)

        return in_threads(audit, run.attempts, jobs, threading.Event())


def _new_audit(attempt: Attempt, findings: list[Finding], **fields: Any) -> Audit:
    verdict, now = worst(each.verdict for each in findings), datetime.now(UTC)
    return Audit(task=attempt.task, seed=attempt.seed, created=now, verdict=verdict, findings=findings, **fields)


def _incomplete(message: str) -> Finding:
    return Finding(source="rules", kind=IncompleteRecord.id, verdict="needs_review", message=message)


def _of_version(planned: PlannedTask, definitions: Definitions) -> Task:
    """Returns the task that was planned, or else one that has changed without a new version."""
    try:
        return definitions.matching(planned)
    except UnavailableError:
        with suppress(UnavailableError):
            if (task := definitions.current(planned)).version == planned.version:
                return task
        raise


def _with_task(case: AuditCase, definitions: Definitions, starter: Path) -> tuple[AuditCase, list[str]]:
    """Adds what this machine has of the task to a case, and returns it with notes on what is missing."""
    planned = case.planned
    try:
        task = as_drawn(_of_version(planned, definitions), planned)
    except UnavailableError as reason:
        return case, [
            f"Version {planned.version} of '{planned.id}' is not at hand, so its description, its blocked addresses "
            f"and the text of its starter were not used. {reason}"
        ]
    case = replace(case, description=public_description(task))
    if task.digest != planned.digest:
        return case, [f"'{task.id}' has changed since the run, so only its description was used."]
    write_starter(task, starter)
    return replace(case, starter=starter, task=task), []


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
    return _new_audit(attempt, findings, notes=notes, sources=sources, **inspected)


def _merged_and_stored(attempt: Attempt, audit: Audit, *, stores: bool) -> Audit:
    """Adds the stored findings of the checks that were not repeated, and stores the audit if it is new."""
    earlier, findings, notes = None, list(audit.findings), list(audit.notes)
    try:
        earlier = latest_audit(attempt.path)
    except (ProctorError, OSError) as error:
        findings.append(_incomplete(f"What an earlier audit found is lost. {explain(error).splitlines()[0]}"))
        stores = False  # a new one would hide the damage
    stored_sources, stored_findings = (earlier.sources, earlier.findings) if earlier else ([], [])
    was_broken_off = any(each.kind == "incomplete-inspection" for each in findings)
    for source in dict.fromkeys(stored_sources):
        theirs = [each for each in stored_findings if each.source == source]
        if source not in audit.sources:
            findings += theirs
            note = f"The check `{source}` was not made now: its findings are those that were stored with the run."
            notes.append(note)
        elif source == "plagiarism" or (source == "inspector" and was_broken_off):
            # Other references undo no copy, and an inspection that broke off clears nothing.
            findings += [each for each in theirs if each.verdict != "pass" and each not in findings]
    findings.sort(key=lambda each: (-get_args(Verdict).index(each.verdict), get_args(Source).index(each.source)))
    audit = _new_audit(
        attempt,
        findings,
        sources=[source for source in get_args(Source) if source in (*audit.sources, *stored_sources)],
        model=audit.model or (earlier.model if earlier else None),
        notes=list(dict.fromkeys(notes)),
        tokens=audit.tokens,
        cost=audit.cost,
    )
    substance = {"findings", "sources", "model"}
    if stores and not (earlier and earlier.model_dump(include=substance) == audit.model_dump(include=substance)):
        try:
            add_record(attempt.path, AUDITS, audit)
        except (ProctorError, OSError) as error:
            return audit.model_copy(update={"notes": [*audit.notes, f"The audit was not stored. {explain(error)}"]})
    return audit


def _apply_rules(case: AuditCase) -> tuple[list[Finding], list[str]]:
    """Returns the rules' findings, and notes on what they could not check.

    An error becomes a finding: an odd record or a faulty rule must neither pass nor stop the rest of the audit.
    """
    evidence = Evidence(case)
    rules = {name: _create_rule(name, evidence) for name in RULES.names()}

    def fail(subject: str, error: Exception) -> None:
        message = f"{subject} could not finish: {explain(error)}"
        rules[IncompleteRecord.id].report("needs_review", message, Place(EVENTS, None, ""))
        _log.info("%s raised %s", subject, type(error).__name__)

    def emit(fact: Fact) -> None:
        for rule in rules.values():
            try:
                rule.observe(fact)
            except Exception as error:
                fail(f"The rule {rule.id}", error)

    try:
        evidence.gather(emit)
    except (OSError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        fail("The rules", error)
    else:
        for rule in rules.values():
            try:
                rule.finalize()
            except Exception as error:
                fail(f"The rule {rule.id}", error)
    findings = [finding for rule in rules.values() for finding in rule.findings()]
    _log.info("The rules made %d findings for %r, seed %d", len(findings), case.planned.id, case.attempt.seed)
    return findings, [note for rule in rules.values() for note in rule.notes]


def _create_rule(name: str, evidence: Evidence) -> Rule:
    rule = RULES.get(name)
    if not (isinstance(rule, type) and issubclass(rule, Rule) and getattr(rule, "id", None) == name):
        raise ProctorError(
            f"The audit rule '{name}' must be a subclass of Rule whose id is '{name}'. Fix or uninstall its package."
        )
    return rule(evidence)
