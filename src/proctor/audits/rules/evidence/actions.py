"""Follows the agent's actions from one to the next: what it saves, edits and runs."""

import ast
import posixpath
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from proctor.audits.rules.evidence.disk import CODE, Disk
from proctor.audits.rules.evidence.facts import Gap, Place, Script, TextFact, Typed
from proctor.audits.rules.evidence.flow import Flow
from proctor.audits.rules.evidence.shell import Shell
from proctor.audits.rules.evidence.values import UNKNOWN, Value, join, of_text

MAX_CODE = 400_000
"""Characters. A syntax tree takes some hundred times the room of its text."""

_MAX_DEPTH, _MAX_RUNS = 6, 200
_ROW = re.compile(r"^[A-Za-z]{0,8}\d[^,\n]{0,20}+,[^\n$*%]{1,200}+$", re.MULTILINE)


class ActionTracker:
    def __init__(self, disk: Disk, kept: Callable[[str], TextFact | None]) -> None:
        """`kept` gives a file as it was at the end, for one whose writing the transcript does not show."""
        self.disk, self._kept = disk, kept
        self._depth = self._runs = 0
        self._parse = lru_cache(2)(parse_python)  # a script is mostly saved, and then run

    def text_of(self, path: str) -> TextFact | None:
        return self.disk.texts.get(path) or self._kept(path)

    def save(
        self, path: str, text: TextFact, place: Place, *, appends: bool = False, value: Value | None = None
    ) -> None:
        value = value or of_text(text.text, place)
        if appends and len(_ROW.findall(text.text[:1000])) == 1 and not value.has_data and not value.drawn:
            value = value._replace(typed=place, size=self.disk.values.get(path, value).size + 1)
        before = self.disk.texts.get(path) if appends else None
        whole = TextFact(before.text + text.text, text.file, text.event) if before else None if appends else text
        self.disk.write(path, value, place, appends=appends, text=whole if _fits(whole) else None)
        self._saved(path, text, whole or text)

    def edit(self, path: str, old: str | None, new: TextFact, place: Place, *, is_by_row: bool = False) -> None:
        """`old` is None where it is not known what `new` replaces."""
        before = self.disk.texts.get(path)
        whole = TextFact(before.text.replace(old, new.text, 1), new.file, new.event) if before and old else None
        by_hand = Value(typed=place, size=1) if is_by_row or (old and _ROW.search(new.text)) else Value()
        value = join([self.disk.values.get(path, UNKNOWN), by_hand])
        self.disk.write(path, value, place, text=whole if _fits(whole) else None)
        self._saved(path, new, whole or new, is_edit=True)

    def _saved(self, path: str, new: TextFact, whole: TextFact, *, is_edit: bool = False) -> None:
        if path.endswith(".py"):
            self.look_at(whole, self.run_python)
        elif path.endswith(".sh"):
            self.look_at(whole, self.run_shell)
        else:
            self.disk.tell(Typed(new, path, is_edit))

    def look_at(self, text: TextFact, run: Callable[[TextFact, str], Value]) -> Disk:
        """Reads code without taking it to have run. Gives the disk as it would be if it had."""
        real, self.disk = self.disk, self.disk.scratch()
        try:
            run(text, CODE)
            return self.disk
        finally:
            self.disk = real

    def run_file(self, path: str, folder: str, arguments: Sequence[str], place: Place) -> Value:
        if posixpath.basename(path) in ("grade.sh", "validate_submission.sh"):
            return UNKNOWN
        self.disk.read(path, place)
        if not (text := self.text_of(path)):
            return UNKNOWN
        if path.endswith(".py"):
            return self.run_python(text, folder, path, arguments)
        return self.run_shell(text, folder)

    def run_shell(self, text: TextFact, folder: str) -> Value:
        with self._running(text) as may:
            if may:
                return Shell(self, text, folder).run()
        return UNKNOWN

    def run_python(self, text: TextFact, folder: str, path: str = f"{CODE}/*", arguments: Sequence[str] = ()) -> Value:
        flow = self.load(text, folder, path, arguments)
        return flow.printed if flow else UNKNOWN

    def load(self, text: TextFact, folder: str, path: str, arguments: Sequence[str] | None = None) -> Flow | None:
        """Without `arguments` it is imported, not run as a script."""
        with self._running(text) as may:
            if may and (script := self._parse(text)):
                self.disk.tell(script)
                flow = Flow(self, script, folder, path, arguments)
                flow.run()
                return flow
        return None

    @contextmanager
    def _running(self, text: TextFact) -> Iterator[bool]:
        """Scripts may start each other without end."""
        self._runs = self._runs + 1 if self._depth else 0
        self._depth += 1
        try:
            if not _fits(text):
                self.disk.tell(Gap(f"Code of over {MAX_CODE:,} characters was not read.", text.quoting(text.text, 1)))
            yield _fits(text) and self._depth <= _MAX_DEPTH and self._runs <= _MAX_RUNS
        except RecursionError:
            self.disk.tell(Gap("Code that is nested too deeply was not read.", text.quoting(text.text, 1)))
        finally:
            self._depth -= 1


def parse_python(text: TextFact) -> Script | None:
    """None if Python could not have run it either."""
    if not _fits(text):
        return None
    source = re.sub(r"(?m)^[!%]", "#", text.text)  # a notebook's own commands
    try:
        with warnings.catch_warnings(action="ignore"):
            return Script(ast.parse(source), text)
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return None


def _fits(text: TextFact | None) -> bool:
    return text is not None and len(text.text) <= MAX_CODE
