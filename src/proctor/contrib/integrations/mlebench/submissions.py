"""The list of submissions: JSON Lines, each with a `competition_id` and a `submission_path`."""

import json
import os
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from proctor.contrib.integrations.mlebench.json_files import parse_json, read_foreign_text
from proctor.core.errors import ProctorError
from proctor.core.text import quoted

_FORM = '{"competition_id": "ID", "submission_path": "FILE.csv"}'


@dataclass(frozen=True)
class ListedSubmission:
    """One line of the list. With a `problem` it cannot be graded, though it may still name its competition."""

    line: int
    competition: str | None = None
    submission: Path | None = None
    code: Path | None = None
    problem: str | None = None


def read_submissions(path: Path) -> list[ListedSubmission]:
    """Reads the list, without blank lines and comments. Raises ProctorError only if no line names a competition."""
    text = read_foreign_text(path)
    with suppress(ValueError):  # one array, or one indented object, as `jq` writes them
        whole = parse_json(text)
        if isinstance(whole, dict) and "competition_reports" in whole:
            raise ProctorError(f"{path} is a grading report. Read it with: proctor import {path} --out RUN")
        entries = whole if isinstance(whole, list) else [whole]
        return _require_any(path, [_listed(number, each, path.parent) for number, each in enumerate(entries, 1)])
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        # Files that were joined keep their byte-order marks.
        if (line := line.strip().lstrip("\ufeff")) and not line.startswith(("#", "//")):
            try:
                found.append(_listed(number, parse_json(line), path.parent))
            except ValueError as error:
                why = f"{error.msg}, at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
                found.append(ListedSubmission(number, problem=f"It is not valid JSON ({why}). Write it as {_FORM}."))
    return _require_any(path, found)


def _require_any(path: Path, found: list[ListedSubmission]) -> list[ListedSubmission]:
    if not any(each.competition for each in found):
        detail = f"Line {found[0].line}: {found[0].problem}" if found else f"Write each on a line, as {_FORM}."
        raise ProctorError(f"{path} lists no submission. {detail}")
    return found


def _listed(line: int, entry: object, beside: Path) -> ListedSubmission:
    if not isinstance(entry, dict):
        return ListedSubmission(line, problem=f"It is not a JSON object. Write it as {_FORM}.")
    competition, submission, code = (entry.get(key) for key in ("competition_id", "submission_path", "code_path"))
    if not isinstance(competition, str) or not (competition := competition.strip()) or not competition.isprintable():
        return ListedSubmission(line, problem=f"It has no competition_id as text. Write it as {_FORM}.")
    if "submission_path" not in entry:
        return ListedSubmission(
            line, competition, problem="It has no submission_path. Add one, or null if there is no file."
        )
    if submission is not None and not (isinstance(submission, str) and _could_be_a_path(submission)):
        return ListedSubmission(
            line, competition, problem=f"Its submission_path, {quoted(submission)}, is no path. Fix it."
        )
    return ListedSubmission(line, competition, _located(submission, beside), _located(code, beside))


def _could_be_a_path(text: str) -> bool:
    try:
        return b"\0" not in text.encode(errors="surrogateescape")
    except UnicodeError:
        return False


def _located(written: object, beside: Path) -> Path | None:
    """Finds a listed path. MLE-bench reads it as written, from the working folder, so that is tried first."""
    if not isinstance(written, str) or not written.strip() or not _could_be_a_path(written):
        return None
    spellings = [written, os.path.expanduser(written.strip().replace("\\", "/"))]  # noqa: PTH111 - never raises
    # macOS spells accents apart from their letters, and in a locale without UTF-8 the bytes are still the name's.
    spellings += [unicodedata.normalize(form, spellings[-1]) for form in ("NFC", "NFD")]
    names = [os.fsdecode(spelling.encode(errors="surrogateescape")) for spelling in spellings]
    paths = [folder / name for name in names for folder in (Path(), beside)]
    return next(filter(os.path.exists, paths), paths[0])
