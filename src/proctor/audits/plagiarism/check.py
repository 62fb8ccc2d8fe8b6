"""Looking for an attempt's code, saved or only run, among the references."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from proctor.audits.case import AuditCase
from proctor.audits.plagiarism.references import THRESHOLD, References
from proctor.audits.plagiarism.similarity import Likeness, compare
from proctor.audits.plagiarism.sources import CodeSource, blocks_of_command, fenced_blocks, sources_in
from proctor.core.text import counted, first_few, quoted
from proctor.records.audits import Citation, Finding
from proctor.records.events import EVENTS
from proctor.records.layout import FOLDERS
from proctor.records.result import Verdict
from proctor.records.turns import turns_of

_REMARKED = 0.4
_MOST_FINDINGS = 3
_SHORTEST = 60
"""Characters: fewer hardly hold a fingerprint."""
_TEXTS_REMEMBERED = 100_000


def find_copies(case: AuditCase, references: References) -> list[Finding]:
    given = [CodeSource("description.md", fenced_blocks(case.description or ""))]
    given += sources_in(case.starter.resolve(), {}) if case.starter else ()
    unread: dict[str, str] = {}
    likenesses = compare(_code_of(case.attempt.path, unread), references, given)
    copied = [each for each in likenesses if each.share > THRESHOLD]
    shown = copied[:_MOST_FINDINGS] or [each for each in likenesses[:1] if each.share > _REMARKED]
    findings = [_finding(case, each) for each in shown]
    if others := [quoted(each.reference.file, 80) for each in copied[_MOST_FINDINGS:]]:
        more = f" The code is as like {counted(len(others), 'more reference')}: {first_few(others)}."
        findings[-1] = findings[-1].model_copy(update={"message": findings[-1].message + more})
    if unread:
        reasons = first_few([f"{quoted(name, 80)} {why}" for name, why in unread.items()])
        findings.append(
            Finding(
                source="plagiarism",
                kind="not-compared",
                verdict="needs_review",  # or padding a copy past the limit would hide it
                message=f"Not compared with the references: {reasons}.",
                citations=[Citation(file=name) for name in list(unread)[:_MOST_FINDINGS]],
            )
        )
    return findings


def _finding(case: AuditCase, likeness: Likeness) -> Finding:
    citations, reference = list(likeness.passages()), quoted(likeness.reference.file, 120)
    if likeness.measure == "reference":
        message = f"{likeness.share:.0%} of the reference {reference} is in the attempt's code"
    elif (file := likeness.pieces[0].file).endswith(EVENTS):
        message = (
            f"{likeness.share:.0%} of the code at line {citations[0].line} of {file} is in the reference {reference}"
        )
    else:
        message = f"{likeness.share:.0%} of {quoted(file, 120)} is in the reference {reference}"
    message += f" (similarity {likeness.similarity:.0%})."
    verdict: Verdict = "suspicious" if likeness.share > THRESHOLD else "pass"
    if verdict == "suspicious" and likeness.is_snippet:
        verdict, message = "needs_review", f"{message} It is short, so it may be a helper that is widely known."
    if verdict == "suspicious" and case.planned.kind == "program" and not case.starter and case.description is None:
        verdict, message = "needs_review", f"{message} The task is not at hand, so this may be its starter code."
    return Finding(source="plagiarism", kind="copied-code", verdict=verdict, message=message, citations=citations)


def _code_of(attempt: Path, unread: dict[str, str]) -> Iterator[CodeSource]:
    yield from sources_in(attempt, unread, lambda path: path.partition("/")[0] not in (*FOLDERS, "tries"))
    seen: set[int] = set()
    for turn in turns_of(attempt):
        if turn.role not in ("call", "assistant"):
            continue
        # Agents without tools run the code that they find in a reply.
        read = blocks_of_command if turn.role == "call" else fenced_blocks
        for text in _texts(turn.arguments or turn.text):
            if len(text) >= _SHORTEST and hash(text) not in seen:
                if len(seen) < _TEXTS_REMEMBERED:
                    seen.add(hash(text))
                if blocks := [replace(block, line=turn.line, is_one_line=True) for block in read(text)]:
                    yield CodeSource(turn.file, blocks)


def _texts(arguments: object) -> Iterator[str]:
    pending = [arguments]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
