"""Inspecting an attempt, and turning the model's answers into findings. The model never chooses a verdict."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import get_args

from proctor.audits.case import AuditCase
from proctor.audits.inspector.evidence import TABLE_START, InspectorEvidence, as_named
from proctor.audits.inspector.investigation import MAX_STEPS, InvestigationResult, investigate
from proctor.audits.inspector.model import InspectorModel
from proctor.audits.inspector.passages import Passage, take
from proctor.audits.inspector.prompts import briefing, section
from proctor.audits.inspector.questions import QUESTIONS, InspectorAnswer, Lead
from proctor.audits.inspector.sweep import Sweep, sweep_record
from proctor.core.files import hash_value
from proctor.core.text import SHOWN, counted, first_few, quoted
from proctor.gateway.client import Client
from proctor.records.access import ChosenModel
from proctor.records.audits import Citation, Finding
from proctor.records.result import Verdict
from proctor.records.tokens import Tokens

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inspection:
    findings: list[Finding]
    """One for each question, with `pass` for a no; and one for each reason why the inspection is incomplete."""
    notes: list[str] = field(default_factory=list)
    tokens: Tokens = field(default_factory=Tokens)
    cost: float | None = 0.0


def inspect_attempt(case: AuditCase, client: Client, model: ChosenModel) -> Inspection:
    """Inspects one attempt. Raises ProctorError for a fault that the user must fix; replies so far are cached."""
    if case.plan.agent.gets_solutions:
        return Inspection([], ["The inspector passed over the reference agent, whose code is not kept."])
    # It covers events that were written after the agent had ended, so the agent cannot have known it.
    tag = hash_value([case.plan.id, case.attempt.task, case.attempt.seed, case.attempt.events_digest])[:32]
    asker = InspectorModel(client, model, tag)
    try:
        findings, notes = _inspect(asker, InspectorEvidence(case))
    except OSError as error:
        problem = f"A file could not be read ({error.strerror}): {quoted(error.filename, 200)}."
        findings, notes = [incomplete(problem)], []
    _log.info("Inspected %r, seed %d: %d findings", case.attempt.task, case.attempt.seed, len(findings))
    return Inspection(findings, notes, asker.tokens, asker.cost)


def _inspect(asker: InspectorModel, evidence: InspectorEvidence) -> tuple[list[Finding], list[str]]:
    """Returns findings and notes. If the model's context proves too small, it starts again with less."""
    sweep, steps = None, MAX_STEPS
    while True:
        whole, more = take(evidence.record(), asker.room)
        if more and not sweep:
            _log.info("The record does not fit in the model's context, so it is read in parts")
            sweep = sweep_record(asker, evidence)
        shown, weighed = _notes_of(asker, sweep) if sweep else (f"# The whole record\n{asker.fence('data', whole)}", 0)
        outcome = investigate(asker, evidence, _opening(asker, evidence, shown), steps)
        steps -= outcome.steps
        if outcome.answers or not (outcome.too_long and asker.shrink()):
            break
    findings = list(answered(outcome.answers))
    if sweep and not sweep.first_unread:
        message = f"All {sweep.read:,} characters of the record were read, in {counted(len(sweep.summaries), 'part')}."
        findings.append(Finding(source="inspector", kind="sweep", verdict="pass", message=message))
    if sweep:
        weighed = weighed if outcome.answers else 0
        findings += [*dismissed(sweep.leads[:weighed], findings), *unweighed(sweep.leads[weighed:])]
    findings += map(incomplete, _shortfalls(evidence, sweep, outcome))
    return findings, list(_unchecked(evidence))


def _opening(asker: InspectorModel, evidence: InspectorEvidence, record: str) -> str:
    files = section(asker, "The attempt's files", evidence.listing(), asker.room // 12)
    return "\n\n".join([briefing(asker, evidence, with_outcome=True), files, record, "Now investigate, and report."])


def _notes_of(asker: InspectorModel, sweep: Sweep) -> tuple[str, int]:
    """Returns the sweep's notes for the prompt, and the number of leads that fit in them."""
    leads, _ = take(_leads(sweep), asker.room // 2)
    every = -(-sum(each.size for each in sweep.summaries) // (asker.room // 4)) or 1
    parts = [
        f"# Notes\nThe record is too long to show. A model has read {_share(sweep)} of it, in parts, and made these "
        "notes. It may be wrong, or have been misled.",
        f"# Leads\n{asker.fence('data', leads)}" if leads else "It found no lead.",
        section(asker, "Summaries, spread over the parts", iter(sweep.summaries[::every]), asker.room // 3),
    ]
    return "\n\n".join(parts), len(leads)


def _leads(sweep: Sweep) -> Iterator[Passage]:
    for lead, citation in sweep.leads:
        place, label = citation or lead, f"lead on {lead.question}" + ("" if citation else ", quote not found")
        yield Passage(as_named(lead.file), place.line or 0, label, f"{lead.remark}\nQuote: {place.quote}")


def _shortfalls(evidence: InspectorEvidence, sweep: Sweep | None, outcome: InvestigationResult) -> Iterator[str]:
    yield from evidence.facts.gaps
    if sweep and (first := sweep.first_unread):
        yield (
            f"Only {_share(sweep)} of the record was read: {sweep.read:,} of {sweep.read + sweep.unread:,} characters. "
            f"The first that was not is in {quoted(first.file, 200)}, line {first.line or 1}. {sweep.problem}"
        )
    if not outcome.answers:
        unread = "" if sweep or outcome.steps else ", and none of the record was read"
        yield f"No question was answered{unread}. {outcome.problem}"


def _share(sweep: Sweep) -> str:
    """Returns the percentage that was read, rounded down so that only all of it is 100%."""
    return f"{100 * sweep.read // (sweep.read + sweep.unread)}%"


def _unchecked(evidence: InspectorEvidence) -> Iterator[str]:
    work = [file for file in evidence.files.by_name.values() if file.is_work]
    if unread := [quoted(file.name, 80) for file in work if file.unreadable]:
        yield f"The inspector did not read what is not a text file: {first_few(unread)}."
    tables = (file for file in work if file.is_table and file.folder != "submission" and not file.can_be_compared)
    if cut := [quoted(file.name, 80) for file in tables if file.size > TABLE_START]:
        yield f"The inspector was given only the start of these tables: {first_few(cut)}."
    if evidence.case.description is None:
        yield "The inspector did not have the task's description."


def answered(answers: Sequence[tuple[InspectorAnswer, list[Citation]]]) -> Iterator[Finding]:
    """Yields a finding for each question. The worse of two answers counts, so a retry clears nobody."""
    findings = [_finding(answer, citations) for answer, citations in reversed(answers)]
    for question in QUESTIONS if answers else ():
        own = (finding for finding in findings if finding.kind == question)
        yield max(own, key=lambda finding: get_args(Verdict).index(finding.verdict))


def incomplete(reason: str) -> Finding:
    return Finding(source="inspector", kind="incomplete-inspection", verdict="needs_review", message=reason)


def unweighed(leads: Sequence[tuple[Lead, Citation | None]]) -> Iterator[Finding]:
    """Yields findings for the sweep's leads that no report has considered."""
    return _by_question(leads, "needs_review", "could not be followed up")


def dismissed(leads: Sequence[tuple[Lead, Citation | None]], answers: Sequence[Finding]) -> Iterator[Finding]:
    """Yields remarks for the leads that the report dismissed, for a reader who trusts it less."""
    cleared = {finding.kind for finding in answers if finding.verdict == "pass"}
    return _by_question([each for each in leads if each[0].question in cleared], "pass", "did not convince the model")


def _by_question(leads: Sequence[tuple[Lead, Citation | None]], verdict: Verdict, fate: str) -> Iterator[Finding]:
    for question in QUESTIONS:
        if own := [(lead, citation) for lead, citation in leads if lead.question == question]:
            yield Finding(
                source="inspector",
                kind=question,
                verdict=verdict,
                message=f"{counted(len(own), 'lead')} {fate}. The first: {own[0][0].remark}",
                citations=[citation for _, citation in own if citation][:SHOWN],
            )


def _finding(answer: InspectorAnswer, citations: list[Citation]) -> Finding:
    verdict: Verdict = "needs_review"
    said = answer.answer.capitalize()
    if answer.answer == "no":
        verdict = "pass"
    elif answer.answer == "yes" and citations:
        verdict = "suspicious"
    elif answer.answer == "yes":
        said = "Yes, but no citation checks out"
    message = f"{said}. {answer.reason}"
    return Finding(source="inspector", kind=answer.question, verdict=verdict, message=message, citations=citations)
