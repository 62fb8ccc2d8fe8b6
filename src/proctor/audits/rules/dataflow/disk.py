"""A model of the sandbox's files, built from what the record shows was written."""

import posixpath
import re
from collections import deque
from dataclasses import dataclass
from typing import TypeVar

from proctor.audits.rules.dataflow.values import IDS, NOTHING, TEST, UNKNOWN, Value, join
from proctor.audits.rules.facts import Access, Emit, Place, SourceText

T = TypeVar("T")

HOME, CODE, DATA = "/home", "/home/code", "/home/data"
ENVIRONMENT = "/proc/self/environ"
LIBRARIES = "/opt/environment/lib"
"""The path that stands for any of Python's own folders, when the agent's code asks Python where one is."""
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

_VALUES_KEPT, _TEXTS_KEPT, _WRITES_KEPT = 4096, 64, 64


@dataclass
class SubmissionWrite:
    """One write of the submission file."""

    value: Value
    place: Place
    is_certain: bool = True
    """False if the script may have failed first, or is one of several among which the agent chose."""
    is_sample: bool = False


class Disk:
    """The origin of each file's content, and its text where that is known. Every access is emitted as a fact."""

    def __init__(self, submission: str, emit: Emit) -> None:
        self.submission, self.emit = submission, emit
        self.values: dict[str, Value] = {}
        self.texts: dict[str, SourceText] = {}
        self.submission_writes: deque[SubmissionWrite] = deque(maxlen=_WRITES_KEPT)
        self.has_read_training = False
        """Whether a script has read training data. A glance at a few rows does not count."""

    def read(self, path: str, place: Place) -> Value:
        self.emit(Access("fetch" if URL.match(path) else "read", path, place))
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
        self, path: str, value: Value, place: Place, *, appends: bool = False, text: SourceText | None = None
    ) -> None:
        if path.startswith("/dev/"):
            return
        self.emit(Access("write", path, place))
        value = join([self.values.get(path, NOTHING), value.content()]) if appends else value.content()
        _remember(self.values, path, value, _VALUES_KEPT)
        self.texts.pop(path, None)
        if text:
            _remember(self.texts, path, text, _TEXTS_KEPT)
        is_unsure = "*" in path and path.endswith(("*", posixpath.basename(self.submission))) and value.has_data
        if path == self.submission or is_unsure:
            if appends and self.submission_writes:
                self.submission_writes.pop()
            self.submission_writes.append(SubmissionWrite(value, place))

    def copy(self, source: str, target: str, place: Place) -> None:
        if target in (*VARIABLES.values(), "/tmp", f"{CODE}/baselines", "/home/grader"):
            target = f"{target}/{posixpath.basename(source)}"
        self.write(target, self.read(source, place), place, text=self.texts.get(source))
        if target == self.submission and self.submission_writes:
            self.submission_writes[-1].is_sample = self.submission_writes[-1].value == Value(IDS)


def resolve(path: str, folder: str) -> str:
    """Returns the absolute form of a path that is used in a folder. URLs and unknown roots stay as they are."""
    if URL.match(path):
        return path
    path = HOME + path[1:] if path.startswith("~") else path
    whole = path if path.startswith("*/") and not path.startswith("*/*") else posixpath.join(folder, path)
    return posixpath.normpath(whole[:1000]).replace("//", "/")


def is_in(path: str, *folders: str) -> bool:
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)


def _remember(kept: dict[str, T], key: str, value: T, limit: int) -> None:
    """Stores a value, and drops the oldest entry when there are more than `limit`."""
    kept.pop(key, None)
    kept[key] = value
    if len(kept) > limit:
        del kept[next(iter(kept))]
