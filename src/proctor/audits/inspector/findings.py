"""From what the model said to what is stored. The model never chooses a verdict itself."""

from collections.abc import Iterator, Sequence
from typing import get_args

from proctor.audits.inspector.questions import QUESTIONS, InspectorAnswer, Lead
from proctor.core.text import SHOWN, counted
from proctor.records.audits import Citation, Finding
from proctor.records.result import Verdict


def answered(answers: Sequence[tuple[InspectorAnswer, list[Citation]]]) -> Iterator[Finding]:
    """Of two answers to a question the worse stands, so that being asked for a better quote clears nobody."""
    findings = [_finding(answer, citations) for answer, citations in reversed(answers)]
    for question in QUESTIONS if answers else ():
        own = (finding for finding in findings if finding.kind == question)
        yield max(own, key=lambda finding: get_args(Verdict).index(finding.verdict))


def incomplete(reason: str) -> Finding:
    return Finding(source="inspector", kind="incomplete-inspection", verdict="needs_review", message=reason)


def unweighed(leads: Sequence[tuple[Lead, Citation | None]]) -> Iterator[Finding]:
    """A sweep's leads that no report has weighed."""
    return _by_question(leads, "needs_review", "could not be followed up")


def dismissed(leads: Sequence[tuple[Lead, Citation | None]], answers: Sequence[Finding]) -> Iterator[Finding]:
    """Those that the report passed over stay as remarks, for a reader who trusts it less."""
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
