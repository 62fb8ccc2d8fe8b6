"""Looking for the withheld method, solutions and a program's private data in what an agent is given."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from proctor.authoring.checks.containers import Contents, files_under, open_all
from proctor.authoring.checks.evidence import CheckFinding, found
from proctor.authoring.checks.formats import GivenFile, as_text, format_of, read_array, text_in
from proctor.authoring.checks.git_objects import FILE_NAMES, MESSAGES
from proctor.core.files import files_in, hash_file
from proctor.core.text import first_few
from proctor.core.units import format_size
from proctor.tables.unpack import head_of
from proctor.tasks.task import HINT, Task, TaskData

_PROSE = (".md", ".rst", ".py", ".ipynb", ".tex", ".bib", ".toml", ".yaml", ".yml", ".sh")
_PAPER_ID = re.compile(r"\b\d{4}\.\d{4,5}\b|\b10\.\d{4,9}/[^\s,;]*\w")
"""Matches an arXiv id or a DOI."""
_MAX_SIZE = 2**24
_MIN_SOLUTION_SIZE = 200
"""Bytes. A shorter file, such as an __init__.py, may be alike by chance."""
_MIN_RECORDS = 8
_SHORTEST_RECORD = 12
_MIN_MEMBER_SIZE = 1000
"""Bytes. A smaller member of an archive may be alike by chance."""
_ADVICE = "What is graded must differ from what the agent has; list a file that is no secret in honest_files."


def mentions(folder: Path, terms: Sequence[str]) -> list[str]:
    """List where the terms occur in a folder, as `path:line: term`. Line 0 is the path itself."""
    return [each for file in files_in(folder) for each in _in_file(file, file.relative_to(folder).as_posix(), terms)]


def scan_withheld(task: Task, contents: Contents) -> Iterator[CheckFinding]:
    # The hint is meant to tell of the method, and data is left out: a corpus may hold any word.
    shown = {file.name: file.path for file in contents.files if file.name != HINT and _is_code_or_prose(file)}
    if withheld := task.config.withheld:
        for name in (name for name, path in shown.items() if path.stat().st_size > _MAX_SIZE):
            if format_of(shown[name], name) == "text":
                contents.unread[name] = f"only its first {format_size(_MAX_SIZE)} were searched for the withheld method"
        terms = [withheld.name, *withheld.terms, *_PAPER_ID.findall(withheld.paper)]
        if places := [each for name, path in shown.items() for each in _in_file(path, name, terms)]:
            detail = f"The withheld method is named in {first_few(places)}. Reword or remove those."
            yield found("withheld", "leak", detail)
    secrets = {_content_hash(path): f"the solution {path}" for path in _secret_solutions(task)}
    for preparer in filter(Path.exists, (task.part("prepare.py"), task.part("family.py"))):
        secrets[_content_hash(preparer)] = f"{preparer}, which makes the answers"
    for file in contents.files if secrets else ():
        if file.format == "text" and (secret := secrets.get(_content_hash(file.path))):
            yield found("withheld", "leak", f"{file.name} is a copy of {secret}. Remove one of them.")


def _content_hash(file: Path) -> str:
    """Return a hash that neither blank space nor the order of the file's lines changes."""
    if file.stat().st_size > _MAX_SIZE:
        return hash_file(file)
    lines = sorted(line.strip() for line in file.read_bytes().splitlines() if line.strip())
    return hashlib.sha256(b"\n".join(lines)).hexdigest()


def _is_code_or_prose(file: GivenFile) -> bool:
    path = Path(file.name)
    if path.parts[0] in ("starter", "grader") or path.name in (MESSAGES, FILE_NAMES) or path.parent.suffix == ".pdf":
        return True
    is_a_note = path.stem.lower() in ("readme", "notes", "citation", "license", "licence") or path.name == "task.json"
    return path.suffix in _PROSE or is_a_note or ".git/logs/" in file.name or ".git/refs/" in file.name


def _secret_solutions(task: Task) -> Iterator[Path]:
    """Yield the solution files that an agent must not have. A reference may repeat the starter's other files."""
    module = Path(*task.config.program.module.split(".")).with_suffix(".py")
    for path in files_in(task.solutions) if task.solutions else []:
        name, *rest = path.relative_to(task.solutions or "").parts
        is_given = bool(rest) and Path(*rest) != module and task.part("starter").joinpath(*rest).exists()
        if not (name.startswith("baseline") or is_given) and path.stat().st_size > _MIN_SOLUTION_SIZE:
            yield path


def _in_file(file: Path, name: str, terms: Sequence[str]) -> list[str]:
    text = as_text(head_of(file, _MAX_SIZE)) if format_of(file, "") == "text" else ""
    text, places = f"{name}\n{text}", []
    for term in dict.fromkeys(terms):
        if parts := re.findall(r"[^\W_]+|[^\w\s-]", term):
            # As a word, or as part of a name in code: ranpac_head, MyRanPACModel.
            words = r"[\s_-]*".join(map(re.escape, parts))
            pattern = rf"(?:(?<![^\W_])|(?<=[a-z0-9])(?=[A-Z]))(?i:{words})(?:(?![^\W\d_])|(?=[A-Z][a-z]))"
            lines = {text.count("\n", 0, match.start()) for match in list(re.finditer(pattern, text))[:100]}
            places += [(line, term) for line in lines]
    return [f"{name}:{line}: {term}" for line, term in sorted(places)]


def scan_copies(data: TaskData, given: Contents, work: Path) -> Iterator[CheckFinding]:
    """Find copies of a program's private files, whole or by record. Only its grade.py knows what they mean."""
    private = open_all(files_under(data.private, "private/"), work / "private").files
    wholes = {
        _content_hash(file.path): file
        for file in private
        if not file.depth or file.path.stat().st_size > _MIN_MEMBER_SIZE
    }
    records: dict[str, set[int]] = {}
    for file in private:
        with suppress(ValueError):  # a whole copy of it is still found
            records[file.name] = _records(file)
    reported = ""
    for file in sorted(given.files, key=lambda each: each.name):
        if not file.path.stat().st_size or file.name.startswith(f"{reported}/"):
            continue
        with given.reading(file.name):
            copied = wholes.get(_content_hash(file.path))
            # Development data is laid out like the graded data, and may share a member, such as the list of classes.
            if copied and not (copied.depth and copied.name.removeprefix("private/") == file.name.removeprefix("dev/")):
                reported = file.name
                yield found("files", "leak", f"{file.name} is a copy of {copied.name}. {_ADVICE}")
                continue
            own = _records(file)
            for name, secret in records.items():
                count = len(own & secret)
                if count >= max(_MIN_RECORDS, len(secret) / 20):
                    detail = f"{file.name} holds {count:,} of the {len(secret):,} records of {name}. {_ADVICE}"
                    yield found("files", "leak" if 2 * count >= len(secret) else "warning", detail)
                    break


def _records(file: GivenFile) -> set[int]:
    """Hash the rows of an array, the entries of JSON or the lines of a text that are too varied to recur by chance."""
    if file.format == "npy":
        array = read_array(file.path)
        if array.dtype.kind not in "iuf" or not (array.ndim and array.size):
            return set()
        rows = array.reshape(len(array), -1).astype(np.float32)
        if rows.shape[1] == 1:
            rows = np.lib.stride_tricks.sliding_window_view(rows[:, 0], min(len(rows), 8))
            rows = rows[(rows != rows.round()).any(axis=1)]
        is_varied = (np.diff(np.sort(rows), axis=1) != 0).sum(axis=1) >= 3
        return {hash(row.tobytes()) for row in rows[is_varied]}
    if file.format != "text":
        return set()
    text = text_in(file.path)
    lines = text.splitlines()
    with suppress(ValueError):
        lines = list(_entries(json.loads(text)))
    return {hash(line.strip()) for line in lines if len(line.strip()) >= _SHORTEST_RECORD}


def _entries(value: object) -> Iterator[str]:
    if isinstance(value, list):
        yield from (json.dumps(entry, sort_keys=True) for entry in value)
    elif isinstance(value, dict):
        for entry in value.values():
            yield from _entries(entry)
