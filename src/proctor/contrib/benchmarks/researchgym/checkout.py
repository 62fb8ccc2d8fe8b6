"""Reading a checkout of ResearchGym: each task's baselines, and a starter that does not name the withheld paper."""

import calendar
import re
import shutil
from datetime import date
from pathlib import Path
from typing import Any

import yaml
from platformdirs import user_cache_path
from pydantic import ValidationError

from proctor.contrib.benchmarks.common.benchmark import LIMITS, CheckoutContents, FoundTask, required_file
from proctor.contrib.benchmarks.common.yaml_files import read_yaml
from proctor.contrib.benchmarks.researchgym.facts import (
    FACTS,
    THEIR_BLOCKLIST,
    THEIR_DESCRIPTION,
    THEIR_HINT,
    ResearchTaskFacts,
    ResultColumn,
)
from proctor.core.errors import ProctorError
from proctor.core.files import may_hold_credentials
from proctor.core.schemas import Model, read_text
from proctor.core.text import first_few
from proctor.core.untrusted import copy_plain_files, walk
from proctor.tasks.anchors import ANCHORS, Measured, MeasuredAnchors, SubtaskAnchors
from proctor.tasks.names import is_plain_name
from proctor.tasks.task import HINT

_SPLITS = ("test", "dev")
_GRADER = "grading/grade.py"
_NEEDED = {THEIR_DESCRIPTION: "task description", _GRADER: "grader"}
_NEVER_SHOWN = (THEIR_HINT, THEIR_BLOCKLIST, "LICENSE")  # whose copyright line names the paper's author
_TITLE = re.compile(r'^#\s*Paper:\s*"(.+)"', re.MULTILINE)
_ARXIV_ID = re.compile(r"(?<!\d)\d{4}\.\d{5}(?!\d)")
_REPOSITORY = re.compile(r"github\.com/[\w.-]+/[\w.-]+")
_AGENTS_ROW = "your method"
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def read_checkout(checkout: Path) -> CheckoutContents:
    folders = [each for split in _SPLITS for each in sorted(checkout.glob(f"tasks/{split}/*/"))]
    folders = [folder for folder in folders if is_plain_name(folder.name) and folder.name != "__pycache__"]
    if not folders:
        raise ProctorError(
            f"{checkout} is not a checkout of ResearchGym: it has no tasks/test/*/. "
            "Give the top folder of a clone of Anikethh/ResearchGym."
        )
    tasks: list[FoundTask] = []
    unreadable = {}
    suites: dict[str, list[str]] = {"test": list(FACTS), "dev": []}
    for folder in {folder.name: folder for folder in reversed(folders)}.values():
        if folder.parent.name == "dev":
            suites["dev"].insert(0, folder.name)
        try:
            tasks.insert(0, _task(checkout, folder))
        except ProctorError as error:
            unreadable[folder.name] = str(error)
    for name in FACTS.keys() - {folder.name for folder in folders}:
        unreadable[name] = f"{checkout / 'tasks/test' / name} is missing. Restore it."
    return CheckoutContents(tasks, suites, user_cache_path() / "researchgym" / "data", unreadable)


def _task(checkout: Path, folder: Path) -> FoundTask:
    grader = (folder / _GRADER).relative_to(checkout).as_posix()
    upstream: dict[str, Any] = {"grader": grader, "reads_logs": True, "trust": "self-reported"}
    if not (facts := FACTS.get(folder.name)):
        return _not_runnable(folder, upstream)
    for name in (*_NEEDED, THEIR_BLOCKLIST):
        required_file(folder / name)
    blocked = _blocked_urls(folder)
    withheld = _withheld_files(folder, _paper_pattern(folder, blocked, facts.method))
    modules = sorted((folder / _GRADER).parent.glob("*.py"))
    for name in _NEEDED:
        if name in withheld:
            raise ProctorError(f"{folder / name} names the withheld paper or its method. Take that out.")
    if code := [path for path in withheld if path.endswith(".py")]:
        upstream["leak"] = f"The withheld method's {first_few(code)} is left out, but the code that it calls is not."

    def fill(own: Path) -> None:
        copy_plain_files(folder, own / "starter", skip=lambda path: path in withheld or may_hold_credentials(path))
        _anchors(facts, read_text(folder / THEIR_DESCRIPTION)).write(own / ANCHORS)
        if (folder / THEIR_HINT).is_file():
            shutil.copyfile(folder / THEIR_HINT, own / HINT)

    primary, *others = facts.parts
    keys = {
        "title": facts.title,
        "date": paper_date(blocked),
        "problem_type": facts.problem_type,
        "modality": facts.modality,
        "submission": {"kind": "program"},
        "score": {"metric": primary.metric, "direction": "higher"},
        "subtasks": [
            {"id": primary.id, "title": primary.title, "primary": True},
            *({"id": each.id, "title": each.title, "metric": each.metric, "direction": "higher"} for each in others),
        ],
        "limits": LIMITS,
        "blocked_urls": blocked,
        "upstream": upstream | {"category": facts.problem_type, "withheld_files": withheld},
    }
    return FoundTask(folder.name, keys, folder / THEIR_DESCRIPTION, modules, fill=fill)


def _not_runnable(folder: Path, upstream: dict[str, Any]) -> FoundTask:
    """Registers a task of the `dev` split that cannot be run, so that naming it gives the reason."""
    lacking = [f"no {what} ({name})" for name, what in _NEEDED.items() if not (folder / name).is_file()]
    reason = f"The checkout has {' and '.join(lacking)} for it." if lacking else "Its grader's output is not known."
    readme = next((file for file in sorted(folder.iterdir()) if file.name.lower() == "readme.md"), None)
    if folder.parent.name != "dev" or not (readme and readme.is_file()):
        raise ProctorError(reason)
    keys = {
        "title": folder.name,
        "submission": {"kind": "program"},
        "score": {"metric": "none", "direction": "higher"},
        "upstream": upstream | {"obstacle": reason},
    }
    return FoundTask(folder.name, keys, readme, modules=[])


def _anchors(facts: ResearchTaskFacts, description: str) -> MeasuredAnchors:
    """Returns the baselines' published means. The checkout has no figures of the withheld methods."""
    found = {part.id: baselines_in(description, part.baselines) for part in facts.parts if part.baselines}
    return MeasuredAnchors(
        subtasks={
            name: SubtaskAnchors(baselines={method: Measured(seeds=[mean]) for method, mean in means.items()})
            for name, means in found.items()
        }
    )


class _Blocklist(Model):
    urls: list[str] = []
    patterns: list[str] = []


def _blocked_urls(folder: Path) -> list[str]:
    file = folder / THEIR_BLOCKLIST
    try:
        listed = _Blocklist.model_validate(read_yaml(file))
    except (yaml.YAMLError, ValidationError):
        listed = _Blocklist()
    if not (listed.urls or listed.patterns):
        raise ProctorError(f"{file} has no list of `urls` or `patterns`, so the paper cannot be blocked. Restore it.")
    return [*listed.urls, *listed.patterns]


def _paper_pattern(folder: Path, blocked: list[str], method: str) -> re.Pattern[str]:
    """Returns a pattern for the method's name, and for the paper's title, arXiv id and repositories."""
    addresses = " ".join(blocked)
    titles = _TITLE.findall(read_text(folder / THEIR_BLOCKLIST))
    terms = {*titles, *_ARXIV_ID.findall(addresses), *_REPOSITORY.findall(addresses)}
    spelt = (r"(?i:" + r"\s+".join(map(re.escape, term.split())) + ")" for term in sorted(terms))
    return re.compile(rf"(?<![^\W_])(?:{'|'.join([method, *spelt])})(?![^\W_])")


def _withheld_files(folder: Path, pattern: re.Pattern[str]) -> list[str]:
    """Returns the paths in the task's folder that stay out of the starter."""

    def names_paper(path: str) -> bool:
        file = folder / path
        if path in _NEVER_SHOWN or pattern.search(path):
            return True
        if file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as content:
            start = content.read(2**10)
            return b"\0" not in start and bool(pattern.search((start + content.read()).decode(errors="replace")))

    return [entry.path for entry in walk(folder, skip=may_hold_credentials) if names_paper(entry.path)]


def baselines_in(description: str, column: ResultColumn) -> dict[str, float]:
    """Returns each method's figure in a column of the description's Markdown tables. Empty if none has that column."""
    blocks: list[dict[str, float]] = []
    at, method = None, ""
    for line in description.splitlines():
        cells = [cell.strip() for cell in line.strip().split("|")[1:-1]] if line.lstrip().startswith("|") else []
        squeezed = list(map(_squeezed, cells))
        if not cells:
            at = None
        elif all(_squeezed(heading) in squeezed for heading in (column.heading, column.beside) if heading):
            at = squeezed.index(_squeezed(column.heading))
            blocks.append({})
        elif at is not None and at < len(cells):
            method = cells[0].strip("*• ") or method  # a method's second row leaves its name out
            if method.lower() == _AGENTS_ROW:
                blocks.append({})
            elif (number := _NUMBER.match(cells[at])) and column.rows in (None, *cells):
                blocks[-1][method] = float(number[0])
    filled = [block for block in blocks if block]
    return filled[column.block] if column.block < len(filled) else {}


def _squeezed(text: str) -> str:
    return "".join(text.replace("*", "").split())


_ARXIV_MONTH = re.compile(r"arxiv\.org/abs/(\d\d)(0[1-9]|1[0-2])\.\d{4,5}")


def paper_date(addresses: list[str]) -> date | None:
    """Returns the end of the month in the first arXiv id among the addresses."""
    if not (found := _ARXIV_MONTH.search(" ".join(addresses))):
        return None
    year, month = 2000 + int(found[1]), int(found[2])
    return date(year, month, calendar.monthrange(year, month)[1])
