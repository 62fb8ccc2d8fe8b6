"""Grading an upstream submission that is a table with more files beside it.

Models are loaded only in a first sandbox, which has no answers and tells nothing but whether they differ. The second
gives their grader clean tables, and code that it reads as text. So nothing submitted runs beside the answers.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.benchmarks.common.invoke import scoring_packages
from proctor.contrib.benchmarks.common.paths import code_beside
from proctor.contrib.benchmarks.grading.batch import grade_of
from proctor.contrib.benchmarks.grading.stages import GRADING_TIME, READING_TIME, Stages, figures, invalid
from proctor.contrib.benchmarks.grading.submission import ParsedSubmission, read_submission
from proctor.contrib.benchmarks.grading.tables import Tables
from proctor.core.caps import MAX_SIZE
from proctor.core.files import open_to_others
from proctor.core.masking import Masker
from proctor.core.text import printable
from proctor.core.untrusted import Copied, copy_plain_files
from proctor.grading.collection import all_but
from proctor.grading.ranking import unscored
from proctor.records.grade import Grade, GraderError, Validation
from proctor.sandbox.limits import Limits
from proctor.tables.errors import TableError
from proctor.tasks.provenance import TABLE_FILE
from proctor.tasks.scripts import ScriptError
from proctor.tasks.upstream import ExtraFiles

_LOADING = Limits(time=READING_TIME)


@dataclass(frozen=True)
class FolderGrading(Stages):
    """Takes the folder, or the table in it."""

    _tables: dict[str, ParsedSubmission] = field(default_factory=dict)

    @property
    def _beside(self) -> ExtraFiles:
        return upstream_of(self.task).beside or ExtraFiles()

    def validate(self, given: Path) -> Validation:
        """Leaves the files beside the table in `work/submitted`."""
        folder, table = (given, given / TABLE_FILE) if given.is_dir() else (given.parent, given)
        if not table.exists():
            return Validation(status="missing", problems=[f"There is no file {table}."])
        if problems := self._copy(folder.resolve()):
            return invalid(*problems)
        notes = []
        files = {TABLE_FILE: table} | {name: self.work / "submitted" / name for name in [self._beside.baseline] if name}
        for name, file in files.items():
            try:
                self._tables[name] = read_submission(self.task, self.data, file)
            except TableError as error:
                return invalid(*(f"{name}: {problem}" for problem in error.problems))
            except GraderError as error:
                return Validation(status="grader_error", problems=[str(error)])
            notes += [f"{name}: {note}" for note in self._tables[name].notes]
        return (self._beside.models and self._fault_of_models()) or Validation(status="valid", notes=notes)

    def grade(self, given: Path) -> Grade:
        validation = self.validate(given)
        if validation.status != "valid":
            return unscored(self.task, validation.status, *validation.problems)
        upstream, tables = upstream_of(self.task), Tables(self.work / "tables")
        texts = [*self._beside.code, *self._beside.optional]
        copy_plain_files(self.work / "submitted", tables.folder / "texts", skip=all_but(texts))
        request = {
            "tables": {name: tables.request(self.task, self.data, each) for name, each in self._tables.items()},
            "arguments": json.loads(upstream.grader_settings or "{}"),
            **self._beside.model_dump(include={"baseline", "code"}),
        }
        (tables.folder / "request.json").write_text(json.dumps(request))
        open_to_others(tables.folder)
        code, limits = code_beside(self.task.folder), Limits(time=GRADING_TIME, memory=self.task.limits.memory)
        try:
            verdict = self._call("call_folder_grader.py", ["tables/request.json"], code, tables.mounts, limits)
        except ScriptError as error:
            verdict = {"error": str(error)}
        return grade_of(self.task, [*figures(verdict), *validation.notes], verdict, scoring_packages(self.sandbox))

    def _copy(self, folder: Path) -> list[str]:
        """Gives what is wrong with the files that must be there."""
        copied = copy_beside(self._beside, folder, self.work / "submitted")
        open_to_others(self.work / "submitted")
        return [
            f"{name} was not read: {copied.left_out[name]}."
            if name in copied.left_out
            else f"There is no {name} beside {TABLE_FILE}."
            for name in self._beside.required
            if name not in copied.hashes
        ]

    def _fault_of_models(self) -> Validation | None:
        upstream = upstream_of(self.task)
        arguments = [upstream.grader, *(f"submitted/{name}" for name in self._beside.models)]
        code, mounts = code_beside(self.task.folder), {"/home/submitted": self.work / "submitted"}
        try:
            verdict = self._call("call_model_check.py", arguments, code, mounts, _LOADING, upstream.grader_environment)
        except ScriptError as error:
            return invalid(f"The process that loaded the models {error.outcome.describe(_LOADING)}.")
        match verdict:
            case {"differ": True}:
                return None
            case {"invalid": str(problem)}:
                return invalid(printable(problem[:1000]))
            case {"error": str(problem)}:
                return Validation(status="grader_error", problems=[printable(problem[:1000])])
        return invalid("The two models have the same hyperparameters, as far as their grader can tell.")


def copy_beside(beside: ExtraFiles, source: Path, target: Path, masker: Masker | None = None) -> Copied:
    """Copies what an upstream grader reads beside its table. Of a folder it asks only whether that holds a file."""
    required = all_but(beside.required)
    copied = copy_plain_files(source, target, max_size=MAX_SIZE, skip=required, masker=masker and masker.exact())
    for name in beside.optional:
        first = copy_plain_files(source, target, max_size=MAX_SIZE, max_files=1, skip=all_but([name]), masker=masker)
        copied.hashes |= first.hashes
        copied.left_out |= {} if first.hashes else first.left_out
    return copied
