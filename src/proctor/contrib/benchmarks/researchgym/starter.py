"""From a ResearchGym task's folder to a starter that does not name the withheld paper."""

import re
from pathlib import Path

import yaml
from pydantic import ValidationError

from proctor.contrib.benchmarks.common.yaml_files import read_yaml
from proctor.core.errors import ProctorError
from proctor.core.files import may_hold_credentials
from proctor.core.schemas import Model, read_text
from proctor.core.untrusted import copy_plain_files, walk

THEIR_DESCRIPTION, THEIR_HINT, THEIR_BLOCKLIST = "task_description.md", "idea_hint.txt", "blocked_urls.yaml"
_NEVER_SHOWN = (THEIR_HINT, THEIR_BLOCKLIST, "LICENSE")  # whose copyright line names the paper's author
_TITLE = re.compile(r'^#\s*Paper:\s*"(.+)"', re.MULTILINE)
_ARXIV_ID = re.compile(r"(?<!\d)\d{4}\.\d{5}(?!\d)")
_REPOSITORY = re.compile(r"github\.com/[\w.-]+/[\w.-]+")


class _Blocklist(Model):
    urls: list[str] = []
    patterns: list[str] = []


def blocked_urls(folder: Path) -> list[str]:
    file = folder / THEIR_BLOCKLIST
    try:
        listed = _Blocklist.model_validate(read_yaml(file))
    except (yaml.YAMLError, ValidationError):
        listed = _Blocklist()
    if not (listed.urls or listed.patterns):
        raise ProctorError(f"{file} has no list of `urls` or `patterns`, so the paper cannot be blocked. Restore it.")
    return [*listed.urls, *listed.patterns]


def give_aways(folder: Path, method: str) -> re.Pattern[str]:
    """Finds the method's name, and the paper's title, arXiv id and repositories, as their blocklist has them."""
    addresses = " ".join(blocked_urls(folder))
    titles = _TITLE.findall(read_text(folder / THEIR_BLOCKLIST))
    terms = {*titles, *_ARXIV_ID.findall(addresses), *_REPOSITORY.findall(addresses)}
    spelt = (r"(?i:" + r"\s+".join(map(re.escape, term.split())) + ")" for term in sorted(terms))
    return re.compile(rf"(?<![^\W_])(?:{'|'.join([method, *spelt])})(?![^\W_])")


def withheld_files(folder: Path, give_away: re.Pattern[str]) -> list[str]:
    """The paths in their folder that stay out of the starter."""

    def gives_away(path: str) -> bool:
        file = folder / path
        if path in _NEVER_SHOWN or give_away.search(path):
            return True
        if file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as content:
            start = content.read(2**10)
            return b"\0" not in start and bool(give_away.search((start + content.read()).decode(errors="replace")))

    return [entry.path for entry in walk(folder, skip=may_hold_credentials) if gives_away(entry.path)]


def copy_repository(folder: Path, withheld: list[str], starter: Path) -> None:
    copy_plain_files(folder, starter, skip=lambda path: path in withheld or may_hold_credentials(path))
