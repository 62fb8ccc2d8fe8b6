"""Looking for the withheld method, and for solutions, in what an agent is given."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from proctor.authoring.checks.containers import Contents, GivenFile
from proctor.authoring.checks.findings import CheckFinding, found
from proctor.authoring.checks.formats import as_text, format_of
from proctor.authoring.checks.git_objects import FILE_NAMES, MESSAGES
from proctor.core.files import files_in, hash_file
from proctor.core.text import first_few
from proctor.core.units import format_size
from proctor.tasks.task import HINT, Task

_PROSE = (".md", ".rst", ".py", ".ipynb", ".tex", ".bib", ".toml", ".yaml", ".yml", ".sh")
_PAPER_ID = re.compile(r"\b\d{4}\.\d{4,5}\b|\b10\.\d{4,9}/[^\s,;]*\w")
"""On arXiv, or a DOI."""
_MAX_SIZE = 2**24
_TRIFLE = 200
"""Bytes. A shorter file, such as an __init__.py, may be alike by chance."""


def mentions(folder: Path, terms: Sequence[str]) -> list[str]:
    """Each as `path:line: term`. The line of a mention in the path itself is 0."""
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
    secrets = {gist(path): f"the solution {path}" for path in _secret_solutions(task)}
    if (preparer := task.part("prepare.py")).exists():
        secrets[gist(preparer)] = f"{preparer}, which makes the answers"
    for file in contents.files if secrets else ():
        if file.format == "text" and (secret := secrets.get(gist(file.path))):
            yield found("withheld", "leak", f"{file.name} is a copy of {secret}. Remove one of them.")


def gist(file: Path) -> str:
    """A hash that neither blank space nor the order of its lines changes."""
    if file.stat().st_size > _MAX_SIZE:
        return hash_file(file)
    return hashlib.sha256(
        b"\n".join(sorted(filter(None, map(bytes.strip, file.read_bytes().splitlines()))))
    ).hexdigest()


def _is_code_or_prose(file: GivenFile) -> bool:
    path = Path(file.name)
    if path.parts[0] in ("starter", "grader") or path.name in (MESSAGES, FILE_NAMES) or path.parent.suffix == ".pdf":
        return True
    is_a_note = path.stem.lower() in ("readme", "notes", "citation", "license", "licence") or path.name == "task.json"
    return path.suffix in _PROSE or is_a_note or ".git/logs/" in file.name or ".git/refs/" in file.name


def _secret_solutions(task: Task) -> Iterator[Path]:
    """A program's reference may repeat the starter's other files, each in its own place."""
    module = Path(*task.config.program.module.split(".")).with_suffix(".py")
    for path in files_in(task.solutions) if task.solutions else []:
        name, *rest = path.relative_to(task.solutions or "").parts
        is_given = bool(rest) and Path(*rest) != module and task.part("starter").joinpath(*rest).exists()
        if not (name.startswith("baseline") or is_given) and path.stat().st_size > _TRIFLE:
            yield path


def _in_file(file: Path, name: str, terms: Sequence[str]) -> list[str]:
    with file.open("rb") as opened:
        text = as_text(opened.read(_MAX_SIZE)) if format_of(file, "") == "text" else ""
    text, places = f"{name}\n{text}", []
    for term in dict.fromkeys(terms):
        if parts := re.findall(r"[^\W_]+|[^\w\s-]", term):
            # As a word, or as part of a name in code: ranpac_head, MyRanPACModel.
            words = r"[\s_-]*".join(map(re.escape, parts))
            pattern = rf"(?:(?<![^\W_])|(?<=[a-z0-9])(?=[A-Z]))(?i:{words})(?:(?![^\W\d_])|(?=[A-Z][a-z]))"
            lines = {text.count("\n", 0, match.start()) for match in list(re.finditer(pattern, text))[:100]}
            places += [(line, term) for line in lines]
    return [f"{name}:{line}: {term}" for line, term in sorted(places)]
