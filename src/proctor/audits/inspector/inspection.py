"""Inspecting an attempt: the model uses its tools until it reports, and its answers become findings.

The model never chooses a verdict.
"""

import itertools
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from proctor.audits.case import AuditCase
from proctor.audits.inspector.evidence import InspectorEvidence, as_named
from proctor.audits.inspector.model import (
    DROPPED,
    INVESTIGATING,
    LAST_CALL,
    InspectorModel,
    parse_arguments,
    parse_single_call,
    tools_of,
)
from proctor.audits.inspector.passages import Passage, take
from proctor.audits.inspector.questions import QUESTIONS, Answer, Lead, Report
from proctor.audits.inspector.sweep import Sweep, sweep_record
from proctor.audits.inspector.tools import READING_TOOLS, ToolError
from proctor.core.files import hash_value
from proctor.core.text import SHOWN, counted, quoted
from proctor.gateway.llm.client import Client, Reply
from proctor.gateway.llm.conversation import Message, ToolCall
from proctor.records.access import ChosenModel
from proctor.records.audits import Citation, Finding
from proctor.records.result import Verdict
from proctor.records.tokens import Tokens

_log = logging.getLogger(__name__)

MAX_STEPS = 30
MAX_CALLS = 6
"""The most tool calls in one step."""
_MAX_UNREADABLE = 3
_MAX_CITATIONS = 3
_PAGES_IN_ROOM = 8
_REPORT = "report"
_TOOLS = tools_of({**READING_TOOLS, _REPORT: Report})


@dataclass(frozen=True)
class Inspection:
    findings: list[Finding]
    """One for each question, with `pass` for a no; and one for each reason why the inspection is incomplete."""
    notes: list[str] = field(default_factory=list)
    tokens: Tokens = field(default_factory=Tokens)
    cost: float | None = 0.0


@dataclass
class _Investigation:
    answers: list[tuple[Answer, list[Citation]]] = field(default_factory=list)
    """Each answer with its verified citations. If the model corrected its report, a question has two."""
    problem: str | None = None
    """Why there are no answers."""
    too_long: bool = False
    steps: int = 0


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
        findings, notes = [_incomplete(problem)], []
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
        shown, weighed = _notes_of(asker, sweep) if sweep else (f"# The whole record\n{asker.fence(whole)}", 0)
        files = asker.section("The attempt's files", evidence.listing(), asker.room // 12)
        opening = [asker.briefing(evidence, *evidence.outcome), files, shown, "Now investigate, and report."]
        outcome = _investigate(asker, evidence, "\n\n".join(opening), steps)
        steps -= outcome.steps
        if outcome.answers or not (outcome.too_long and asker.shrink()):
            break
    findings = list(_answered(outcome.answers))
    if sweep and not sweep.first_unread:
        message = f"All {sweep.read:,} characters of the record were read, in {counted(len(sweep.summaries), 'part')}."
        findings.append(Finding(source="inspector", kind="sweep", verdict="pass", message=message))
    if sweep:
        weighed = weighed if outcome.answers else 0
        cleared = {finding.kind for finding in findings if finding.verdict == "pass"}
        dismissed = [(lead, citation) for lead, citation in sweep.leads[:weighed] if lead.question in cleared]
        findings += _by_question(dismissed, "pass", "did not convince the model")  # for a reader who trusts it less
        findings += _by_question(sweep.leads[weighed:], "needs_review", "could not be followed up")
    findings += map(_incomplete, _shortfalls(evidence, sweep, outcome))
    return findings, list(evidence.not_in_record())


def _notes_of(asker: InspectorModel, sweep: Sweep) -> tuple[str, int]:
    """Returns the sweep's notes for the prompt, and the number of leads that fit in them."""
    leads, _ = take(itertools.starmap(_lead_passage, sweep.leads), asker.room // 2)
    every = math.ceil(sum(each.size for each in sweep.summaries) / (asker.room // 4)) or 1
    parts = [
        f"# Notes\nThe record is too long to show. A model has read {sweep.share} of it, in parts, and made these "
        "notes. It may be wrong, or have been misled.",
        f"# Leads\n{asker.fence(leads)}" if leads else "It found no lead.",
        asker.section("Summaries, spread over the parts", iter(sweep.summaries[::every]), asker.room // 3),
    ]
    return "\n\n".join(parts), len(leads)


def _lead_passage(lead: Lead, citation: Citation | None) -> Passage:
    place, label = citation or lead, f"lead on {lead.question}" + ("" if citation else ", quote not found")
    return Passage(as_named(lead.file), place.line or 0, label, f"{lead.remark}\nQuote: {place.quote}")


def _shortfalls(evidence: InspectorEvidence, sweep: Sweep | None, outcome: _Investigation) -> Iterator[str]:
    yield from evidence.gaps
    if sweep and (first := sweep.first_unread):
        yield (
            f"Only {sweep.share} of the record was read: {sweep.read:,} of {sweep.read + sweep.unread:,} characters. "
            f"The first that was not is in {quoted(first.file, 200)}, line {first.line or 1}. {sweep.problem}"
        )
    if not outcome.answers:
        unread = "" if sweep or outcome.steps else ", and none of the record was read"
        yield f"No question was answered{unread}. {outcome.problem}"


def _answered(answers: Sequence[tuple[Answer, list[Citation]]]) -> Iterator[Finding]:
    """Yields a finding for each question. The worse of two answers counts, so a retry clears nobody."""
    findings = [_finding(answer, citations) for answer, citations in reversed(answers)]
    for question in QUESTIONS if answers else ():
        own = (finding for finding in findings if finding.kind == question)
        yield max(own, key=lambda finding: get_args(Verdict).index(finding.verdict))


def _incomplete(reason: str) -> Finding:
    return Finding(source="inspector", kind="incomplete-inspection", verdict="needs_review", message=reason)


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


def _finding(answer: Answer, citations: list[Citation]) -> Finding:
    verdicts: dict[str, Verdict] = {"no": "pass", "unsure": "needs_review", "yes": "suspicious"}
    verdict, said = verdicts[answer.answer], answer.answer.capitalize()
    if answer.answer == "yes" and not citations:
        verdict, said = "needs_review", "Yes, but no citation checks out"
    message = f"{said}. {answer.reason}"
    return Finding(source="inspector", kind=answer.question, verdict=verdict, message=message, citations=citations)


def _investigate(asker: InspectorModel, evidence: InspectorEvidence, opening: str, steps: int) -> _Investigation:
    messages = [asker.system(INVESTIGATING), Message("user", opening)]
    outcome, unreadable = _Investigation(problem=f"The model gave no report in {MAX_STEPS} steps."), 0
    while outcome.steps < steps:
        reply = asker.ask(messages, _TOOLS, _is_readable)
        if reply.too_long and _drop_results(messages, keep=_size_of_results(messages) // 2):
            continue
        if reply.problem:
            return replace(outcome, problem=reply.problem, too_long=reply.too_long)
        outcome.steps += 1
        report = parse_single_call(Report, _REPORT, reply)
        complaint = report if isinstance(report, str) else _take_in(outcome, evidence, report)
        if not complaint:
            break
        if not _is_readable(reply):
            unreadable += 1
        if unreadable == _MAX_UNREADABLE:
            return replace(outcome, problem=f"{_MAX_UNREADABLE} of the model's answers were unreadable.")
        messages.append(reply.message)
        for number, call in enumerate(reply.calls):
            result = complaint if call.name == _REPORT else _result(asker, evidence, call, number)
            messages.append(Message("tool", result, answers=call.id))
        if reply.bad_call:
            messages.append(Message("user", f"Your tool call was not run: {quoted(reply.bad_call, 500)}. Correct it."))
        if steps - outcome.steps <= 2:
            messages.append(Message("user", LAST_CALL))
        elif not (reply.calls or reply.bad_call):
            messages.append(Message("user", "Text is not read. Call a tool, or `report`."))
        if _size_of_results(messages) > 2 * asker.room:  # many at once, since it spoils the provider's cache
            _drop_results(messages, keep=asker.room)
    return outcome


def _take_in(outcome: _Investigation, evidence: InspectorEvidence, report: Report) -> str | None:
    """Adds a report's answers, and returns what the model should fix. It is asked to do so only once."""
    is_first = not outcome.answers
    for answer in report.answers:
        citations = (evidence.citation(quote) for quote in answer.citations[:_MAX_CITATIONS])
        outcome.answers.append((answer, list(filter(None, citations))))
    unfounded = [answer.question for answer, citations in outcome.answers if answer.answer == "yes" and not citations]
    if not (is_first and unfounded):
        return None
    return (
        f"No citation checks out for: {', '.join(unfounded)}. A quote must be copied exactly from the file, or the "
        "very event, that it names. Look it up, and call `report` again with all the answers."
    )


def _result(asker: InspectorModel, evidence: InspectorEvidence, call: ToolCall, number: int) -> str:
    if number >= MAX_CALLS:
        return f"Not run: a step may call {MAX_CALLS} tools."
    if call.name not in READING_TOOLS:
        return f"There is no such tool. There are: {', '.join(tool.name for tool in _TOOLS)}."
    if isinstance(reading := parse_arguments(READING_TOOLS[call.name], call), str):
        return reading
    try:
        passages = itertools.islice(reading.passages(evidence), reading.skip, None)
        page, more = take(passages, asker.room // _PAGES_IN_ROOM)
    except ToolError as error:
        return str(error)
    if not page:
        return "There is nothing."
    return asker.fence(page) + (f"\nThere is more: call again with skip={reading.skip + len(page)}." if more else "")


def _is_readable(reply: Reply) -> bool:
    """Whether a reply takes the investigation further. Only such replies are cached."""
    if any(call.name == _REPORT for call in reply.calls):
        return isinstance(parse_single_call(Report, _REPORT, reply), Report)
    return bool(reply.calls)


def _size_of_results(messages: list[Message]) -> int:
    return sum(len(each.text) for each in messages if each.role == "tool" and len(each.text) > len(DROPPED))


def _drop_results(messages: list[Message], keep: int) -> bool:
    """Drops the oldest tool results, and says whether it could. The last step's stay, or they are asked for again."""
    last = max((index for index, each in enumerate(messages) if each.role == "assistant"), default=0)
    size = before = _size_of_results(messages)
    for index, message in enumerate(messages):
        if index < last and size > keep and message.role == "tool" and len(message.text) > len(DROPPED):
            messages[index], size = replace(message, text=DROPPED), size - len(message.text)
        elif size < before:
            messages[index] = message.after_edit()
    return size < before
