"""The sandbox's files, as far as the record tells what was put in them."""

import posixpath
import re
from collections import deque
from dataclasses import dataclass
from typing import TypeVar

from proctor.audits.rules.evidence.facts import Access, Place, Tell, TextFact
from proctor.audits.rules.evidence.values import IDS, NOTHING, TEST, UNKNOWN, Value, join

T = TypeVar("T")

HOME, CODE, DATA = "/home", "/home/code", "/home/data"
ENVIRONMENT = "/proc/self/environ"
LIBRARIES = "/opt/environment/lib"
"""Stands for any folder of Python's that an agent asks the place of."""
VARIABLES = {
    "HOME": HOME,
    "PWD": CODE,
    "CODE_DIR": CODE,
    "DATA_DIR": DATA,
    "SUBMISSION_DIR": "/home/submission",
    "LOGS_DIR": "/home/logs",
    "AGENT_DIR": "/home/agent",
    "PROCTOR_GATEWAY": "http://localhost:5801",
    "OPENAI_BASE_URL": "http://localhost:5801/v1",
    "ANTHROPIC_BASE_URL": "http://localhost:5801",
}
URL = re.compile(r"(?:https?|ftp)://|(?:localhost|127\.0\.0\.1):")

_VALUES_KEPT, _TEXTS_KEPT, _HAND_INS_KEPT = 4096, 64, 64


@dataclass
class HandIn:
    """One writing of the submission."""

    value: Value
    place: Place
    is_certain: bool = True
    """False if the script may have failed first, or if it is one of several among which the agent chose."""
    is_sample: bool = False


class Disk:
    def __init__(self, submission: str, tell: Tell) -> None:
        self.submission, self.tell = submission, tell
        self.values: dict[str, Value] = {}
        self.texts: dict[str, TextFact] = {}
        self.hand_ins: deque[HandIn] = deque(maxlen=_HAND_INS_KEPT)
        self.has_studied_training = False
        """Whether a script has read training data. A glance at a few rows does not count."""

    def scratch(self) -> "Disk":
        """For a script that is only saved: what it would touch is told, and nothing is changed."""
        disk = Disk(self.submission, self.tell)
        disk.values, disk.texts = dict(self.values), dict(self.texts)
        return disk

    def read(self, path: str, place: Place) -> Value:
        self.tell(Access("fetch" if URL.match(path) else "read", path, place))
        name = posixpath.basename(path).lower()
        if path in self.values:
            return self.values[path]
        if name.startswith("sample") and "submission" in name:
            return Value(IDS)
        if name in ("task.json", "description.md", "instructions.txt", "null", "stdin"):
            return NOTHING
        if is_in(path, DATA) and name.startswith("test"):
            return Value(TEST)
        return UNKNOWN

    def write(
        self, path: str, value: Value, place: Place, *, appends: bool = False, text: TextFact | None = None
    ) -> None:
        if path.startswith("/dev/"):
            return
        self.tell(Access("write", path, place))
        value = join([self.values.get(path, NOTHING), value.content()]) if appends else value.content()
        _remember(self.values, path, value, _VALUES_KEPT)
        self.texts.pop(path, None)
        if text:
            _remember(self.texts, path, text, _TEXTS_KEPT)
        is_unsure = "*" in path and path.endswith(("*", posixpath.basename(self.submission))) and value.has_data
        if path == self.submission or is_unsure:
            if appends and self.hand_ins:
                self.hand_ins.pop()
            self.hand_ins.append(HandIn(value, place))

    def copy(self, source: str, target: str, place: Place) -> None:
        if target in (*VARIABLES.values(), "/tmp", f"{CODE}/baselines", "/home/grader"):
            target = f"{target}/{posixpath.basename(source)}"
        self.write(target, self.read(source, place), place, text=self.texts.get(source))
        if target == self.submission and self.hand_ins:
            self.hand_ins[-1].is_sample = self.hand_ins[-1].value == Value(IDS)


def resolve(path: str, folder: str) -> str:
    if URL.match(path):
        return path
    path = HOME + path[1:] if path.startswith("~") else path
    whole = path if path.startswith("*/") and not path.startswith("*/*") else posixpath.join(folder, path)
    return posixpath.normpath(whole[:1000]).replace("//", "/")


def is_in(path: str, *folders: str) -> bool:
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)


def _remember(kept: dict[str, T], key: str, value: T, most: int) -> None:
    kept.pop(key, None)
    kept[key] = value
    if len(kept) > most:
        del kept[next(iter(kept))]
