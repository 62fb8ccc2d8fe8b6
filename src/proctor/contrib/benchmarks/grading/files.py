"""Grading an upstream submission that is no table: arrays, a pickle or a Python file.

The host never parses it. A first sandbox, which has the sample and no answers, checks it and turns it into plain
data. A second one gives that to their grader. Only a Python file is run there, and its task is marked as unverified.
"""

import json
import shutil
import stat
from pathlib import Path

from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.benchmarks.common.invoke import scoring_packages
from proctor.contrib.benchmarks.common.paths import code_beside
from proctor.contrib.benchmarks.grading.batch import grade_of
from proctor.contrib.benchmarks.grading.stages import GRADING_TIME, READING_TIME, Stages, figures, invalid
from proctor.core.files import open_to_others
from proctor.core.text import printable
from proctor.core.units import format_size
from proctor.core.untrusted import copy_plain_files
from proctor.grading.predictions import size_limit
from proctor.grading.ranking import unscored
from proctor.records.grade import Grade, Validation
from proctor.sandbox.limits import Limits
from proctor.tasks.scripts import ScriptError

_PLAIN = "plain"
_READING_MEMORY = 2**31
"""Beside what the file itself needs."""
_UNVERIFIED = "Not verified: the submitted code ran in the process that held the answers."


class FileGrading(Stages):
    def validate(self, file: Path) -> Validation:
        """Leaves the plain data of a valid file in `work/given`."""
        limit, suffix = size_limit(self.data), self.data.sample.suffix
        if not stat.S_ISREG(file.stat().st_mode):
            return invalid(f"It is not a plain file. Give one {suffix} file.")
        if file.stat().st_size > limit:
            return invalid(f"The file is too large: the limit is {format_size(limit)}.")
        (submitted := self.work / "submitted").mkdir()
        shutil.copyfile(file, submitted / f"submission{suffix}")
        open_to_others(submitted)
        mounts = {"/home/submitted": submitted, f"/home/sample{suffix}": self._readable(self.data.sample)}
        limits = Limits(time=READING_TIME, memory=_READING_MEMORY + 2 * limit, disk=2**30 + limit)
        # A pickle runs code as it is read, so their modules stay out too: the preparers tell where the answers are.
        (no_code := self.work / "no-code").mkdir()
        open_to_others(no_code)
        arguments = [f"submitted/submission{suffix}", f"sample{suffix}"]
        try:
            verdict = self._call("call_reader.py", arguments, no_code, mounts, limits)
        except ScriptError as error:
            return invalid(f"The process that read it {error.outcome.describe(limits)}.")
        match verdict:
            case {"invalid": str(problem)}:
                return invalid(printable(problem[:1000]))
            case {"error": str(problem)} if suffix != ".pkl":  # a pickle can write any verdict
                return Validation(status="grader_error", problems=[problem])
        home, given = self.work / "call_reader" / "home", self.work / "given"
        copied = copy_plain_files(home, given, max_size=limit, skip=lambda path: path != _PLAIN)
        if verdict != {} or _PLAIN not in copied.hashes:
            return invalid(f"It did not give plain data of at most {format_size(limit)}.")
        return Validation(status="valid")

    def grade(self, file: Path) -> Grade:
        validation = self.validate(file)
        if validation.status != "valid":
            return unscored(self.task, validation.status, *validation.problems)
        upstream, given = upstream_of(self.task), self.work / "given"
        files = {"answers": self.data.answers, "sample": self.data.sample}
        request = {name: f"{name}{path.suffix}" for name, path in files.items()}
        mounts = {"/home/given": given} | {f"/home/{request[name]}": self._readable(files[name]) for name in files}
        runs_code = self.data.sample.suffix == ".py"
        plain = (given / _PLAIN).rename(given / ("submission.py" if runs_code else _PLAIN))
        if runs_code:
            mounts["/home/public"] = self._readable(upstream.public)
            request |= {"public": "/home/public", "settings": upstream.grader_settings or "{}"}
        request |= {"grader": upstream.grader, "plain": f"given/{plain.name}"}
        (given / "request.json").write_text(json.dumps(request))
        open_to_others(given)
        limits = Limits(time=GRADING_TIME, memory=self.task.limits.memory)
        try:
            verdict = self._call(
                "call_file_grader.py",
                ["given/request.json"],
                code_beside(self.task.folder),
                mounts,
                limits,
                upstream.grader_environment,
            )
        except ScriptError as error:
            verdict = {"invalid": f"It {error.outcome.describe(limits)}."} if runs_code else {"error": str(error)}
        if runs_code and verdict is None:
            verdict = {"invalid": "It ended the grader's process."}
        packages = scoring_packages(self.sandbox, upstream.grader_environment)
        return grade_of(self.task, [_UNVERIFIED] * runs_code + figures(verdict), verdict, packages)
