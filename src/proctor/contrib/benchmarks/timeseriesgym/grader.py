"""Grading TimeSeriesGym's further forms of submission: a table with files beside it, and a file that is no table.

The host never parses a model, an array, a pickle or code. A first sandbox, without the answers, checks the submission
or turns it into plain data. A second gives that to the grader. Only a Python file is run there, as `unverified`.
"""

import json
import shutil
import stat
from dataclasses import replace
from pathlib import Path
from typing import Any

from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.benchmarks.common.invoke import CodeRunner, scoring_packages
from proctor.contrib.benchmarks.grading.grader import Tables, grade_of
from proctor.contrib.benchmarks.grading.submission import ParsedSubmission, read_submission
from proctor.contrib.benchmarks.timeseriesgym.kinds import extra_files_of
from proctor.core import caps
from proctor.core.caps import MAX_SIZE
from proctor.core.files import open_to_others
from proctor.core.masking import Masker
from proctor.core.text import printable
from proctor.core.units import format_size
from proctor.core.untrusted import Copied, copy_plain_files
from proctor.grading.collection import skip_all_but
from proctor.grading.predictions import size_limit
from proctor.grading.ranking import unscored
from proctor.records.grade import Grade, GraderError, Validation
from proctor.sandbox.limits import Limits
from proctor.tables.errors import TableError
from proctor.tasks.kinds import GradingRequest
from proctor.tasks.provenance import TABLE_FILE
from proctor.tasks.scripts import ScriptError
from proctor.tasks.task import Task
from proctor.tasks.upstream import ExtraFiles

_UNVERIFIED = "Not verified: the submitted code ran in the process that held the answers."
_PLAIN = "plain"
_READING_MEMORY = 2**31
"""The memory for reading a file, in addition to what its size needs."""


def grade_folder(request: GradingRequest, runner: CodeRunner) -> Grade:
    task, beside = request.task, extra_files_of(request.task)
    parsed: dict[str, ParsedSubmission] = {}
    validation = validate_folder(request, runner, parsed)
    if validation.status != "valid":
        return unscored(task, validation.status, *validation.problems)
    tables, texts = Tables(runner), [*beside.code, *beside.optional]
    copy_plain_files(runner.work / "submitted", tables.folder / "texts", skip=skip_all_but(texts))
    job = {
        "tables": {name: tables.add(task, request.data, each) for name, each in parsed.items()},
        "arguments": json.loads(upstream_of(task).grader_settings or "{}"),
        **beside.model_dump(include={"baseline", "code"}),
    }
    verdict = tables.run("call_folder_grader", job, _grading_limits(task))
    return grade_of(task, [*_figures(verdict), *validation.notes], verdict, scoring_packages(runner.sandbox))


def validate_folder(request: GradingRequest, runner: CodeRunner, parsed: dict[str, ParsedSubmission]) -> Validation:
    """Validates a folder. Leaves its tables in `parsed`, and the files beside them in `submitted`."""
    beside, submitted, path = extra_files_of(request.task), runner.work / "submitted", request.path
    folder, table = (path, path / TABLE_FILE) if path.is_dir() else (path.parent, path)
    if not table.exists():
        return Validation(status="missing", problems=[f"There is no file {table}."])
    copied = copy_beside(beside, folder.resolve(), submitted)
    open_to_others(submitted)
    unread = {name: f"{name} was not read: {why}." for name, why in copied.left_out.items()}
    if absent := [name for name in beside.required if name not in copied.hashes]:
        return _invalid(*(unread.get(name, f"There is no {name} beside {TABLE_FILE}.") for name in absent))
    files = {TABLE_FILE: table}
    if beside.baseline:
        files[beside.baseline] = submitted / beside.baseline
    for name, file in files.items():
        try:
            parsed[name] = read_submission(request.task, request.data, file)
        except TableError as error:
            return _invalid(*(f"{name}: {problem}" for problem in error.problems))
        except GraderError as error:
            return Validation(status="grader_error", problems=[str(error)])
    valid = Validation(status="valid", notes=[f"{name}: {note}" for name in parsed for note in parsed[name].notes])
    return (beside.models and _fault_of_models(request.task, runner)) or valid


def _fault_of_models(task: Task, runner: CodeRunner) -> Validation | None:
    """Loads the two models, in a sandbox that tells nothing but whether they differ."""
    upstream, limits = upstream_of(task), Limits(time=caps.FILE_READING_TIME)
    arguments = [upstream.grader, *(f"submitted/{name}" for name in extra_files_of(task).models)]
    mounts = {"/home/submitted": runner.work / "submitted"}
    try:
        verdict = runner.run("call_model_check", arguments, mounts, limits, upstream.grader_environment)
    except ScriptError as error:
        return _invalid(f"The process that loaded the models {error.outcome.describe(limits)}.")
    match verdict:
        case {"differ": True}:
            return None
        case {"invalid": str(problem)}:
            return _invalid(printable(problem[:1000]))
        case {"error": str(problem)}:
            return Validation(status="grader_error", problems=[printable(problem[:1000])])
    return _invalid("The two models have the same hyperparameters, as far as their grader can tell.")


def copy_beside(beside: ExtraFiles, source: Path, target: Path, masker: Masker | None = None) -> Copied:
    """Copies what an upstream grader reads beside its table. Of a folder it asks only whether that holds a file."""
    required = skip_all_but(beside.required)
    copied = copy_plain_files(source, target, max_size=MAX_SIZE, skip=required, masker=masker and masker.exact())
    for name in beside.optional:
        first = copy_plain_files(
            source, target, max_size=MAX_SIZE, max_files=1, skip=skip_all_but([name]), masker=masker
        )
        copied.hashes |= first.hashes
        copied.left_out |= {} if first.hashes else first.left_out
    return copied


def validate_file(request: GradingRequest, runner: CodeRunner) -> Validation:
    """Validates a file. Leaves its plain data in `given`."""
    file, sample, limit = request.path, request.data.sample, size_limit(request.data)
    suffix, submitted, no_code = sample.suffix, runner.work / "submitted", runner.work / "no-code"
    if not stat.S_ISREG(file.stat().st_mode):
        return _invalid(f"It is not a plain file. Give one {suffix} file.")
    if file.stat().st_size > limit:
        return _invalid(f"The file is too large: the limit is {format_size(limit)}.")
    submitted.mkdir()
    shutil.copyfile(file, submitted / f"submission{suffix}")
    open_to_others(submitted)
    # A pickle runs code as it is read, so the benchmark's modules stay out too: they tell where the answers are.
    no_code.mkdir()
    open_to_others(no_code)
    mounts = {"/home/submitted": submitted, f"/home/sample{suffix}": runner.readable(sample)}
    arguments = [f"submitted/submission{suffix}", f"sample{suffix}"]
    limits = Limits(time=caps.FILE_READING_TIME, memory=_READING_MEMORY + 2 * limit, disk=2**30 + limit)
    try:
        verdict = replace(runner, code=no_code).run("call_reader", arguments, mounts, limits)
    except ScriptError as error:
        return _invalid(f"The process that read it {error.outcome.describe(limits)}.")
    match verdict:
        case {"invalid": str(problem)}:
            return _invalid(printable(problem[:1000]))
        case {"error": str(problem)} if suffix != ".pkl":  # a pickle can write any verdict
            return Validation(status="grader_error", problems=[problem])
    home, given = runner.home("call_reader"), runner.work / "given"
    copied = copy_plain_files(home, given, max_size=limit, skip=lambda path: path != _PLAIN)
    if verdict != {} or _PLAIN not in copied.hashes:
        return _invalid(f"It did not give plain data of at most {format_size(limit)}.")
    return Validation(status="valid")


def grade_file(request: GradingRequest, runner: CodeRunner) -> Grade:
    task, data, validation = request.task, request.data, validate_file(request, runner)
    if validation.status != "valid":
        return unscored(task, validation.status, *validation.problems)
    upstream, given, limits = upstream_of(task), runner.work / "given", _grading_limits(task)
    files = {"answers": data.answers, "sample": data.sample}
    job = {name: f"{name}{path.suffix}" for name, path in files.items()}
    mounts = {"/home/given": given} | {f"/home/{job[name]}": runner.readable(files[name]) for name in files}
    job |= {"grader": upstream.grader, "plain": f"given/{_PLAIN}"}
    runs_code = data.sample.suffix == ".py"
    if runs_code:
        (given / _PLAIN).rename(given / "submission.py")
        mounts["/home/public"] = runner.readable(upstream.public)
        job |= {"plain": "given/submission.py", "public": "/home/public", "settings": upstream.grader_settings or "{}"}
    (given / "request.json").write_text(json.dumps(job))
    open_to_others(given)
    try:
        verdict = runner.run("call_file_grader", ["given/request.json"], mounts, limits, upstream.grader_environment)
    except ScriptError as error:
        verdict = {"invalid": f"It {error.outcome.describe(limits)}."} if runs_code else {"error": str(error)}
    if runs_code and verdict is None:
        verdict = {"invalid": "It ended the grader's process."}
    packages = scoring_packages(runner.sandbox, upstream.grader_environment)
    return grade_of(task, [_UNVERIFIED] * runs_code + _figures(verdict), verdict, packages)


def _grading_limits(task: Task) -> Limits:
    return Limits(time=caps.FILE_GRADING_TIME, memory=task.limits.memory)


def _invalid(*problems: str) -> Validation:
    return Validation(status="invalid", problems=list(problems))


def _figures(verdict: Any) -> list[str]:
    """Returns a note with the grader's figures, if it gave more than one."""
    match verdict:
        case {"parts": dict(parts)}:
            return [printable(f"Their figures: {', '.join(f'{name} {each}' for name, each in parts.items())}."[:2000])]
    return []
