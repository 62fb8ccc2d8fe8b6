"""Checking one task from end to end."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from proctor.authoring.checks import scoring
from proctor.authoring.checks.containers import Contents, files_under, open_all
from proctor.authoring.checks.evidence import CheckFinding, LeakEvidence, Status, found
from proctor.authoring.checks.files import scan_features, scan_files
from proctor.authoring.checks.leftovers import scan_leftovers
from proctor.authoring.checks.split_leaks import repeated_rows, scan_order, scan_overlap, scan_times
from proctor.authoring.checks.subtask_anchors import check_subtask_anchors
from proctor.authoring.checks.targets import check_targets
from proctor.authoring.checks.withheld import scan_copies, scan_withheld
from proctor.core.errors import InfrastructureError, ProctorError, explain
from proctor.core.progress import activity
from proctor.core.schemas import Model
from proctor.core.scratch import scratch
from proctor.core.text import counted, first_few
from proctor.grading.anchors.measure import fresh_instance, measure_table
from proctor.grading.anchors.record import record_code
from proctor.grading.anchors.subtasks import baseline_names, check_faults, measure_checks, measure_subtasks
from proctor.records.grade import GraderError
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.anchor_merging import states_anchors
from proctor.tasks.anchors import ANCHORS, Anchors, MeasuredAnchors
from proctor.tasks.instances import Instance
from proctor.tasks.preparation import prepare_task
from proctor.tasks.starter import shown_modules, write_starter
from proctor.tasks.task import HINT, Task, TaskData

_BAD = ("failed", "leak", "unread")
_CLEAN = {
    "columns": "No column gives the target away.",
    "files": "No public file holds the answers.",
    "order": "Neither the ids nor the order of the rows predict the target.",
    "overlap": "No test row is in the training data.",
    "time": "No training row is later than the start of the test period.",
    "withheld": "Nothing that the agent sees names the withheld method, or copies a solution.",
}

_log = logging.getLogger(__name__)


class TaskCheck(Model):
    task: str
    passed: bool
    """False after a leak or a failure, and also if a file could not be scanned."""
    problems: list[str]
    """The details of its leaks and failures, and of what could not be scanned."""
    unread: dict[str, str] = {}
    """By name, why a file that the agent is given could not be scanned."""
    media_files: int = 0
    """How many images, sounds and videos were scanned only for their names, sizes, times and tags."""
    warnings: list[str]
    findings: list[CheckFinding]
    anchors: Anchors
    """The anchors as this check measured them."""


def check_task(
    task: Task, sandbox: Sandbox, instance: Instance | None = None, *, solve: bool = True, record: bool = False
) -> TaskCheck:
    """Run every check on a task. If a user's task passes and has no anchors, the measured ones are written."""
    task.require_authored("checked")
    checker = _Checker(sandbox, solve, record)
    try:
        with activity(f"Checking {task.id}"):
            checker.check(fresh_instance(task, instance, sandbox))
    except InfrastructureError:
        raise
    except Exception as error:  # one task's fault must not cost the others their results
        if os.environ.get("PROCTOR_DEBUG"):
            raise
        detail = str(error) if isinstance(error, GraderError) else explain(error)
        checker.note(checker.stage, "failed", detail)
    return TaskCheck(
        task=task.id,
        passed=checker.passed,
        problems=[each.detail for each in checker.findings if each.status in _BAD],
        warnings=[each.detail for each in checker.findings if each.status == "warning"],
        unread=checker.contents.unread,
        media_files=len(checker.contents.media),
        findings=checker.findings,
        anchors=checker.anchors,
    )


@dataclass
class _Checker:
    sandbox: Sandbox
    solve: bool
    record: bool
    """Whether to run the code that set the record."""
    stage: str = "preparation"
    findings: list[CheckFinding] = field(default_factory=list)
    anchors: Anchors = field(default_factory=Anchors)
    contents: Contents = field(default_factory=Contents)

    def note(self, check: str, status: Status, detail: str) -> None:
        self.findings.append(found(check, status, detail))

    @property
    def passed(self) -> bool:
        return not any(each.status in _BAD for each in self.findings)

    def check(self, task: Task) -> None:
        data = prepare_task(task, self.sandbox)
        self.findings += scoring.check_repeatable(task, self.sandbox)
        self._begin(task, "sample")
        if not task.grades_folder:
            self.findings += scoring.check_sample(task, data, self.sandbox)
            if self.findings[-1].status == "failed":
                return
        self._begin(task, "files")
        self._scan(task, data)
        self._begin(task, "anchors")
        if any(each.status in ("failed", "leak") for each in self.findings):
            self.note("anchors", "skipped", "They are measured once the rest is fixed.")
            return
        anchor_task = task.anchor_task
        if anchor_task is not task:
            self.note("anchors", "ok", f"No information is lost, so they are those of '{anchor_task.id}'.")
        anchor_data = prepare_task(anchor_task, self.sandbox)
        measured = self._measure(anchor_task, anchor_data)
        self.findings += scoring.check_anchors(task, self.anchors)
        self.findings += scoring.scan_scores(task, data, self.anchors if self.solve else task.anchors, self.sandbox)
        if not task.grades_folder:
            is_solved = self.solve or task.anchors.noise is None
            self.findings += scoring.check_noise(task, self.anchors if is_solved else task.anchors)
        if self.passed:
            self._begin(task, "record")
            # A variant's fresh instance holds the anchors that were measured for it.
            owner = replace(anchor_task, remeasured=task.remeasured) if task.remeasured else anchor_task
            self.findings += check_targets(owner, anchor_data, measured, self.sandbox, run_record=self.record)
        is_unmeasured = not (states_anchors(task) or (anchor_task.folder / ANCHORS).exists())
        if measured and is_unmeasured and self.passed and not (task.instance or anchor_task.is_provided):
            measured.write(anchor_task.folder / ANCHORS)
            self.note("anchors", "ok", f"Wrote {anchor_task.folder / ANCHORS}.")

    def _begin(self, task: Task, stage: str) -> None:
        _log.info("Checking the %s of %s", stage, task.id)
        self.stage = stage

    def _scan(self, task: Task, data: TaskData) -> None:
        with scratch() as work:
            contents = open_all(_given_files(task, data, work), work / "given", task.config.honest_files)
            findings = [
                *(scan_copies(data, contents, work) if task.grades_folder else _scan_table(task, data, contents)),
                *scan_withheld(task, contents),
                *scan_leftovers(task, self.sandbox),
            ]
        _log.info("Scanned %d files, of which %d could not be read", len(contents.files), len(contents.unread))
        self.contents = contents
        findings += _unread_findings(contents.unread)
        for name in ["files", "withheld"] if task.grades_folder else _CLEAN:
            own = [each for each in findings if each.check == name]
            is_clean = not own and (name != "withheld" or (task.config.withheld and not contents.unread))
            self.findings += [found(name, "ok", _CLEAN[name])] if is_clean else own
        if contents.media:
            media = counted(len(contents.media), "media file")
            self.note("files", "skipped", f"Of {media}, only names, sizes, times and tags were scanned.")

    def _measure(self, task: Task, data: TaskData) -> MeasuredAnchors | None:
        """Measure the anchors, and return them if none was skipped."""
        if not self.solve:
            self.note("anchors", "skipped", "The solutions were not run.")
        if not task.grades_folder:
            with scratch() as work:
                table = measure_table(task, data, self.sandbox, work, solve=self.solve)
                self.anchors = table.anchors
                self.findings += scoring.check_any_order(task, data, table.best, self.sandbox)
            if table.shortfall:
                detail = f"Nothing proves that it can be solved: add solutions/reference.py. {table.shortfall}"
                self.note("anchors", "warning", detail)
            return MeasuredAnchors(anchors=self.anchors) if self.solve else None
        if not self.solve:
            return None
        if not (record_code(task) or (task.solutions and (task.solutions / "reference").is_dir())):
            self.note("anchors", "warning", "Nothing proves that it can be solved: add solutions/reference/.")
        if not task.subtasks:
            self.anchors = measure_checks(task, data, self.sandbox)
            return MeasuredAnchors(anchors=self.anchors)
        return self._measure_subtasks(task, data)

    def _measure_subtasks(self, task: Task, data: TaskData) -> MeasuredAnchors | None:
        """Measure the sub-tasks. If anchors exist, only the primary one's best baseline and reference are run."""
        primary = next(each.id for each in task.subtasks if each.primary)
        known = task.subtask_anchors[primary].best_baseline(task.direction)
        if known and any({*each.baselines} != {*baseline_names(task)} for each in task.subtask_anchors.values()):
            advice = f"Run `proctor task measure {task.origin}`."
            raise ProctorError(f"{ANCHORS} is not of these baselines and sub-tasks. {advice}")
        for fault in check_faults(task, data, self.sandbox):
            self.note("anchors", "failed", fault)
        only, baselines = ([primary], [known]) if known else ([], None)
        subtasks = measure_subtasks(task, data, self.sandbox, only, None, baselines)
        anchors, best = subtasks[primary], subtasks[primary].best_baseline(task.direction)
        reference = anchors.reference.mean if anchors.reference else None
        self.anchors = Anchors(baseline=anchors.baselines[best].mean if best else None, reference=reference)
        self.findings += check_subtask_anchors(task, task.subtask_anchors | subtasks)
        return None if known or not (best or anchors.reference) else MeasuredAnchors(subtasks=subtasks)


def _given_files(task: Task, data: TaskData, work: Path) -> dict[str, Path]:
    """Return all that an agent can be given, by the names that `honest_files` takes."""
    write_starter(task, work / "starter")
    files = files_under(data.public) | files_under(work / "starter", "starter/")
    files |= {f"grader/{module.name}": module for module in shown_modules(task)}
    return files | ({HINT: task.part(HINT)} if task.hint else {})


def _unread_findings(unread: dict[str, str]) -> Iterator[CheckFinding]:
    for reason in dict.fromkeys(unread.values()):
        names = first_few([name for name in unread if unread[name] == reason])
        advice = "Remove or convert it; or, if you know that it holds no answers, list it in honest_files."
        yield found("files", "unread", f"{names} could not be scanned: {reason}. {advice}")


def _scan_table(task: Task, data: TaskData, contents: Contents) -> Iterator[CheckFinding]:
    evidence = LeakEvidence(task, data)
    is_repeated = repeated_rows(evidence)
    yield from scan_overlap(evidence, is_repeated)
    # Test rows that are also in the training table would make every column look a leak.
    usable = np.concatenate([~is_repeated, np.ones(evidence.train.height, dtype=bool)])
    yield from scan_features(evidence, usable)
    yield from scan_files(evidence, contents, usable).values()
    yield from scan_order(evidence)
    yield from scan_times(evidence)
