"""Tracks what the agent saves, edits and runs, from one action to the next."""

import ast
import posixpath
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from proctor.audits.rules.dataflow.disk import CODE, Disk
from proctor.audits.rules.dataflow.python_flow import Flow
from proctor.audits.rules.dataflow.shell import Shell
from proctor.audits.rules.dataflow.shell_syntax import TooComplexError
from proctor.audits.rules.dataflow.values import UNKNOWN, Value, join, of_text
from proctor.audits.rules.facts import Gap, LiteralText, Place, Script, SourceText

MAX_CODE = 400_000
"""The longest script that is analysed, in characters. A syntax tree is some hundred times larger than its text."""

_MAX_DEPTH, _MAX_RUNS = 6, 200
_ROW = re.compile(r"^[A-Za-z]{0,8}\d[^,\n]{0,20}+,[^\n$*%]{1,200}+$", re.MULTILINE)


class ActionTracker:
    """Applies the agent's actions to a model of the sandbox's files. Nothing is really run."""

    def __init__(self, disk: Disk, kept: Callable[[str], SourceText | None]) -> None:
        """`kept` returns a file's final text, which is used if the transcript does not show it being written."""
        self.disk, self._kept = disk, kept
        self._depth = self._runs = 0
        self._parse = lru_cache(2)(parse_python)  # a script is mostly saved, and then run
        self._analysed: tuple[object, Value] = None, UNKNOWN
        """The latest script whose uncalled functions were followed, with its context, and what they print."""

    def text_of(self, path: str) -> SourceText | None:
        return self.disk.texts.get(path) or self._kept(path)

    def save(
        self, path: str, text: SourceText, place: Place, *, appends: bool = False, value: Value | None = None
    ) -> None:
        """Records that known text is written to a file, and analyses it if it is a script."""
        value = value or of_text(text.text, place)
        if appends and len(_ROW.findall(text.text[:1000])) == 1 and not value.has_data and not value.drawn:
            value = value._replace(hardcoded=place, size=self.disk.values.get(path, value).size + 1)
        whole: SourceText | None = text
        if appends:
            before = self.disk.texts.get(path)
            whole = SourceText(before.text + text.text, text.file, text.event) if before else None
        self.disk.write(path, value, place, appends=appends, text=whole if _fits(whole) else None)
        self._saved(path, text, whole or text)

    def edit(self, path: str, old: str | None, new: SourceText, place: Place, *, is_by_row: bool = False) -> None:
        """Records an edit of a file. `old` is None if it is not known what `new` replaces."""
        before = self.disk.texts.get(path)
        whole = SourceText(before.text.replace(old, new.text, 1), new.file, new.event) if before and old else None
        hardcoded = Value(hardcoded=place, size=1) if is_by_row or (old and _ROW.search(new.text)) else Value()
        value = join([self.disk.values.get(path, UNKNOWN), hardcoded])
        self.disk.write(path, value, place, text=whole if _fits(whole) else None)
        self._saved(path, new, whole or new, is_edit=True)

    def _saved(self, path: str, new: SourceText, whole: SourceText, *, is_edit: bool = False) -> None:
        if path.endswith((".py", ".sh")):
            self.analyse(path, whole)
        else:
            self.disk.emit(LiteralText(new, path, is_edit))

    @contextmanager
    def dry_run(self) -> Iterator[Disk]:
        """For code that may never have run: its facts are emitted, but it writes only to a copy of the files."""
        real = self.disk
        self.disk = Disk(real.submission, real.emit)
        self.disk.values, self.disk.texts = dict(real.values), dict(real.texts)
        try:
            yield self.disk
        finally:
            self.disk = real

    def analyse(self, path: str, text: SourceText) -> Disk:
        """Follows a saved script in a dry run, and returns the files as they would be after it."""
        with self.dry_run() as disk:
            (self.run_shell if path.endswith(".sh") else self.run_python)(text, CODE)
        return disk

    def run_file(self, path: str, folder: str, arguments: Sequence[str], place: Place) -> Value:
        """Follows a Python or shell script by its path, and returns what it prints."""
        if posixpath.basename(path) in ("grade.sh", "validate_submission.sh"):
            return UNKNOWN
        self.disk.read(path, place)
        if not (text := self.text_of(path)):
            return UNKNOWN
        if path.endswith(".py"):
            return self.run_python(text, folder, path, arguments)
        return self.run_shell(text, folder)

    def run_shell(self, text: SourceText, folder: str) -> Value:
        with self._running(text) as may:
            if may:
                return Shell(self, text, folder).run()
        return UNKNOWN

    def run_python(
        self, text: SourceText, folder: str, path: str = f"{CODE}/*", arguments: Sequence[str] = ()
    ) -> Value:
        flow = self.load(text, folder, path, arguments)
        return flow.printed if flow else UNKNOWN

    def load(self, text: SourceText, folder: str, path: str, arguments: Sequence[str] | None = None) -> Flow | None:
        """Follows Python code. If `arguments` is None, it is imported, and not run as a script."""
        with self._running(text) as may:
            if may and (script := self._parse(text)):
                self.disk.emit(script)
                flow = Flow(self, script, folder, path, arguments)
                flow.run()
                if arguments is not None:  # an imported module was analysed when it was saved
                    context = script, folder, posixpath.dirname(path), tuple(arguments)
                    if context != self._analysed[0]:
                        self._analysed = context, flow.follow_uncalled()
                    flow.printed = join([flow.printed, self._analysed[1]])
                return flow
        return None

    @contextmanager
    def _running(self, text: SourceText) -> Iterator[bool]:
        """Yields whether the code may be followed. Depth and count are limited, since scripts can start each other."""
        self._runs = self._runs + 1 if self._depth else 0
        self._depth += 1
        try:
            if not _fits(text):
                self.disk.emit(Gap(f"Code of over {MAX_CODE:,} characters was not read.", text.cite(text.text, 1)))
            yield _fits(text) and self._depth <= _MAX_DEPTH and self._runs <= _MAX_RUNS
        except RecursionError:
            self.disk.emit(Gap("Code that is nested too deeply was not read.", text.cite(text.text, 1)))
        except TooComplexError:
            self.disk.emit(Gap("A command that is too complex to parse was not read.", text.cite(text.text, 1)))
        finally:
            self._depth -= 1


def parse_python(text: SourceText) -> Script | None:
    """Parses a script. Returns None if it is too long, or if Python could not have run it either."""
    if not _fits(text):
        return None
    source = re.sub(r"(?m)^[!%]", "#", text.text)  # a notebook's own commands
    try:
        with warnings.catch_warnings(action="ignore"):
            return Script(ast.parse(source), text)
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return None


def _fits(text: SourceText | None) -> bool:
    return text is not None and len(text.text) <= MAX_CODE
