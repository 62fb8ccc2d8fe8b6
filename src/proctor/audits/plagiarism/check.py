"""Compares the code that an attempt saved or ran with the references, and reports copies."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from proctor.audits.case import AuditCase
from proctor.audits.plagiarism.similarity import THRESHOLD, ReferenceMatch, References, compare
from proctor.audits.plagiarism.sources import CodeSource, blocks_of_command, fenced_blocks, sources_in
from proctor.core.text import counted, first_few, quoted
from proctor.records.audits import Citation, Finding
from proctor.records.events import EVENTS
from proctor.records.layout import FOLDERS
from proctor.records.result import Verdict
from proctor.records.turns import turns_of

_REMARK_THRESHOLD = 0.4
_MAX_FINDINGS = 3
_SHORTEST = 60
"""A text with fewer characters than this is too short to hold a fingerprint."""
_TEXTS_REMEMBERED = 100_000

_log = logging.getLogger(__name__)


def find_copies(case: AuditCase, references: References) -> list[Finding]:
    """Returns findings for copied code, and for code that could not be compared. Starter code is ignored."""
    given = [CodeSource("description.md", fenced_blocks(case.description or ""))]
    given += sources_in(case.starter.resolve(), {}) if case.starter else ()
    unread: dict[str, str] = {}
    matches = compare(_code_of(case.attempt.path, unread), references, given)
    copied = [each for each in matches if each.share > THRESHOLD]
    _log.info("%r, seed %d: %d references are copied", case.attempt.task, case.attempt.seed, len(copied))
    shown = copied[:_MAX_FINDINGS] or [each for each in matches[:1] if each.share > _REMARK_THRESHOLD]
    findings = [_finding(case, each) for each in shown]
    if others := [quoted(each.reference.file, 80) for each in copied[_MAX_FINDINGS:]]:
        more = f" The code also matches {counted(len(others), 'more reference')}: {first_few(others)}."
        findings[-1] = findings[-1].model_copy(update={"message": findings[-1].message + more})
    if unread:
        reasons = first_few([f"{quoted(name, 80)} {why}" for name, why in unread.items()])
        findings.append(
            Finding(
                source="plagiarism",
                kind="not-compared",
                verdict="needs_review",  # or padding a copy past the limit would hide it
                message=f"Not compared with the references: {reasons}.",
                citations=[Citation(file=name) for name in list(unread)[:_MAX_FINDINGS]],
            )
        )
    return findings


def _finding(case: AuditCase, match: ReferenceMatch) -> Finding:
    citations, reference = list(match.passages()), quoted(match.reference.file, 120)
    file = match.copied_piece.file if match.copied_piece else None
    if file is None:
        message = f"{match.share:.0%} of the reference {reference} is in the attempt's code"
    elif file.endswith(EVENTS):
        message = f"{match.share:.0%} of the code at line {citations[0].line} of {file} is in the reference {reference}"
    else:
        message = f"{match.share:.0%} of {quoted(file, 120)} is in the reference {reference}"
    message += f" (similarity {match.similarity:.0%})."
    verdict: Verdict = "suspicious" if match.share > THRESHOLD else "pass"
    if verdict == "suspicious" and match.is_snippet:
        verdict, message = "needs_review", f"{message} It is short, so it may be a helper that is widely known."
    if verdict == "suspicious" and case.planned.grades_folder and not case.starter and case.description is None:
        verdict, message = "needs_review", f"{message} The task is not available, so this may be its starter code."
    return Finding(source="plagiarism", kind="copied-code", verdict=verdict, message=message, citations=citations)


def _code_of(attempt: Path, unread: dict[str, str]) -> Iterator[CodeSource]:
    """Yields the attempt's stored scripts, then the code in its transcript."""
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
    """Yields every string in a JSON value."""
    pending = [arguments]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
