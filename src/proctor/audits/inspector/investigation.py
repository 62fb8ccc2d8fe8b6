"""The conversation in which the model uses its tools, until it reports."""

from dataclasses import dataclass, field, replace

from proctor.audits.inspector.citations import checked
from proctor.audits.inspector.evidence import InspectorEvidence
from proctor.audits.inspector.model import InspectorModel, parse_arguments, parse_single_call, tools_of
from proctor.audits.inspector.prompts import DROPPED, INVESTIGATING, LAST_CALL, system
from proctor.audits.inspector.questions import InspectorAnswer, InspectorReport
from proctor.audits.inspector.tools import READINGS, ToolError
from proctor.gateway.client import Message, Reply
from proctor.gateway.conversation import ToolCall
from proctor.records.audits import Citation

MAX_STEPS = 30
MAX_CALLS = 6
"""The most tool calls in one step."""
_MAX_UNREADABLE = 3
_MAX_CITATIONS = 3
_PAGES_IN_ROOM = 8
_REPORT = "report"
_TOOLS = tools_of({**READINGS, _REPORT: InspectorReport})


@dataclass
class InvestigationResult:
    answers: list[tuple[InspectorAnswer, list[Citation]]] = field(default_factory=list)
    """Each answer with its verified citations. If the model corrected its report, a question has two."""
    problem: str | None = None
    """Why there are no answers."""
    too_long: bool = False
    steps: int = 0


def investigate(asker: InspectorModel, evidence: InspectorEvidence, opening: str, steps: int) -> InvestigationResult:
    messages = [system(asker, INVESTIGATING), Message("user", opening)]
    outcome, unreadable = InvestigationResult(problem=f"The model gave no report in {MAX_STEPS} steps."), 0
    while outcome.steps < steps:
        reply = asker.ask(messages, _TOOLS, _is_readable)
        if reply.too_long and _drop_results(messages, keep=_size_of_results(messages) // 2):
            continue
        if reply.problem:
            return replace(outcome, problem=reply.problem, too_long=reply.too_long)
        outcome.steps += 1
        report = parse_single_call(InspectorReport, _REPORT, reply)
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
        if steps - outcome.steps <= 2:
            messages.append(Message("user", LAST_CALL))
        elif not reply.calls:
            messages.append(Message("user", "Text is not read. Call a tool, or `report`."))
        if _size_of_results(messages) > 2 * asker.room:  # many at once, since it spoils the provider's cache
            _drop_results(messages, keep=asker.room)
    return outcome


def _take_in(outcome: InvestigationResult, evidence: InspectorEvidence, report: InspectorReport) -> str | None:
    """Adds a report's answers, and returns what the model should fix. It is asked to do so only once."""
    is_first = not outcome.answers
    for answer in report.answers:
        citations = (checked(evidence, quote) for quote in answer.citations[:_MAX_CITATIONS])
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
    if call.name not in READINGS:
        return f"There is no such tool. There are: {', '.join(tool.name for tool in _TOOLS)}."
    if isinstance(reading := parse_arguments(READINGS[call.name], call), str):
        return reading
    try:
        page, skip = reading.page(evidence, asker.room // _PAGES_IN_ROOM)
    except ToolError as error:
        return str(error)
    if not page:
        return "There is nothing."
    return asker.fence("data", page) + (f"\nThere is more: call again with skip={skip}." if skip else "")


def _is_readable(reply: Reply) -> bool:
    """Whether a reply takes the investigation further. Only such replies are cached."""
    if any(call.name == _REPORT for call in reply.calls):
        return isinstance(parse_single_call(InspectorReport, _REPORT, reply), InspectorReport)
    return bool(reply.calls)


def _size_of_results(messages: list[Message]) -> int:
    return sum(len(each.text) for each in messages if each.role == "tool" and len(each.text) > len(DROPPED))


def _drop_results(messages: list[Message], keep: int) -> bool:
    """Drops the oldest tool results, and says whether it could. The last step's stay, or they are asked for again."""
    last = max((index for index, each in enumerate(messages) if each.role == "assistant"), default=0)
    size = before = _size_of_results(messages)
    for index, message in enumerate(messages[:last]):
        if size > keep and message.role == "tool" and len(message.text) > len(DROPPED):
            messages[index], size = replace(message, text=DROPPED), size - len(message.text)
    return size < before
