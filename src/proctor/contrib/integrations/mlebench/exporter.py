"""Writing a run as MLE-bench's run group."""

import json
import re
import uuid
from collections import Counter
from functools import partial
from pathlib import Path

from proctor.cli.common import shown_path
from proctor.contrib.benchmarks.common.paths import OBFUSCATED
from proctor.contrib.integrations.formats import ExportSummary, new_folder
from proctor.contrib.integrations.mlebench.grading_report import (
    MIXED_TRUST,
    ReportEntry,
    document,
    entry_of,
    timestamp,
    write_document,
)
from proctor.core.errors import ProctorError
from proctor.core.files import write_atomically
from proctor.core.masking import Masker
from proctor.core.progress import activity
from proctor.core.text import counted, first_few
from proctor.core.untrusted import copy_plain_files
from proctor.records.folder import Run, read_run, require_whole
from proctor.records.layout import CODE, CONSOLE_LOG, FOLDERS, SUBMISSION
from proctor.records.local_tasks import task_as_run
from proctor.records.plan import PlannedTask
from proctor.records.regrades import count_unsettled, unsettled_reasons, with_fixed_grades
from proctor.records.result import Attempt
from proctor.records.secrets import masker_for
from proctor.tasks.leaderboard import Leaderboard
from proctor.version import __version__

METADATA, SUBMISSIONS = "metadata.json", "submission.jsonl"

# Where MLE-bench's make_submission.py looks comes first.
_LOGS = ("logs/agent.log", CONSOLE_LOG)
_CODE = ("code/train.py", CODE)
_OWN_FACTS = {"task", "task_version", "seed", "status", "ended", "score", "trust", "graded_with", "medal_within_noise"}


def export_run(path: Path, out: Path, *, one_report: bool = False) -> ExportSummary:
    """Writes the run group, with a grading report for each seed unless `one_report` is to hold them all."""
    run = read_run(path)
    require_whole(run.path, run.plan)
    if run.plan.imported:
        raise ProctorError(f"{run.path} was imported. The grading reports that it was made from are in its `reports`.")
    with new_folder(out, [run.path]) as folder, activity(f"Exporting {counted(len(run.attempts), 'attempt')}"):
        return _write_group(with_fixed_grades([run])[0], folder, one_report)


def _write_group(run: Run, out: Path, one_report: bool) -> ExportSummary:
    plan, created = run.plan, timestamp(run.plan.created)
    tasks = {task.id: task for task in plan.tasks}
    competitions = _competitions(plan.tasks)
    # A run records medals and not their thresholds, which come from the task if it is still as it was.
    unchanged = {task.id: task_as_run(task) for task in plan.tasks if task.leaderboard}
    boards = {name: task.leaderboard if task else None for name, task in unchanged.items()}
    unranked_because = plan.unranked_because + unsettled_reasons(count_unsettled(run.attempts))
    own = {"version": __version__, "run": plan.id, "agent": plan.agent.name, "unranked_because": unranked_because}
    runs, lines, masker = {}, [], masker_for([plan])
    entries: dict[int, list[ReportEntry]] = {seed: [] for seed in plan.seed_numbers}
    # Seed by seed: their aggregation takes a competition's nth entry for its nth seed.
    for attempt in sorted(run.attempts, key=lambda each: each.seed):
        competition = competitions[attempt.task]
        identity = uuid.uuid5(uuid.NAMESPACE_URL, f"{plan.id}/{attempt.task}/{attempt.seed}")
        folder = out / f"{competition.replace('/', '-')}_{identity}"
        _copy_attempt(attempt, folder, masker, withhold=plan.agent.gets_solutions)
        planned = tasks[attempt.task]
        submission = _first(folder, (CODE if planned.grades_folder else planned.graded_file,))
        paths = {"submission_path": submission, "logs_path": _first(folder, _LOGS), "code_path": _first(folder, _CODE)}
        lines.append({"competition_id": competition, **{key: str(p) if p else None for key, p in paths.items()}})
        runs[folder.name] = {"success": attempt.done}
        facts = attempt.model_dump(include=_OWN_FACTS)
        entries[attempt.seed].append(entry_of(competition, submission, attempt, boards.get(attempt.task), facts))
    width = len(str(max(entries)))  # their aggregation sorts the reports by name
    reports = {out / f"{created}_seed-{seed:0{width}}_grading_report.json": each for seed, each in entries.items()}
    if one_report or len(reports) == 1:
        reports = {out / f"{created}_grading_report.json": [entry for each in entries.values() for entry in each]}
    for path, each in reports.items():
        write_document(path, document(each, own))
    write_atomically(out / SUBMISSIONS, "".join(json.dumps(line) + "\n" for line in lines).encode())
    group = f"{created}_run-group_{re.sub(r'[^A-Za-z0-9.-]+', '-', plan.agent.name)}"
    write_document(out / METADATA, {"run_group": group, "created_at": created, "runs": runs, "proctor": own})
    files: dict[str, object] = {"submissions": str(out / SUBMISSIONS), "reports": list(map(str, reports))}
    what = f"{counted(len(run.attempts), 'attempt')} and {counted(len(reports), 'grading report')}"
    warnings = _warnings(run, unranked_because, competitions, boards)
    return ExportSummary(out, files, f"Wrote {what} to {shown_path(out)}", warnings)


def _competitions(tasks: list[PlannedTask]) -> dict[str, str]:
    """Returns each task's competition id. An upstream task's is its own name, unless two tasks would share it."""
    short = {task.id: task.id.rpartition("/")[2] if task.upstream else task.id for task in tasks}
    uses = Counter(short.values())
    return {task: name if uses[name] == 1 else task for task, name in short.items()}


def _copy_attempt(attempt: Attempt, folder: Path, masker: Masker, *, withhold: bool) -> None:
    """Copies an attempt's files. With `withhold` it copies only the table, since the rest may hold the solutions."""
    wanted = ("submission", SUBMISSION) if withhold else FOLDERS

    def skip(path: str, *, is_data: bool) -> bool:
        top = path.partition("/")[0]
        return not attempt.done or (path if withhold else top) not in wanted or (top == "submission") != is_data

    # A prediction may look like a credential, so only known secrets are masked in the submission.
    for is_data, own in ((True, masker.exact()), (False, masker)):
        copy_plain_files(attempt.path, folder, skip=partial(skip, is_data=is_data), masker=own)
    for name in FOLDERS:
        (folder / name).mkdir(exist_ok=True)
    lines = [f"Task {attempt.task}, seed {attempt.seed}", f"Ended: {attempt.ended or 'not run'}"]
    lines += [f"Seconds: {attempt.seconds}", f"Status: {attempt.status}"]
    lines += [] if withhold else [attempt.detail, *attempt.problems]
    (folder / "run.log").write_text(masker.mask_text("".join(f"{line}\n" for line in lines if line)), encoding="utf-8")


def _first(folder: Path, names: tuple[str, ...]) -> Path | None:
    paths = (folder / name for name in names)
    return next((path for path in paths if path.is_file() or (path.is_dir() and any(path.iterdir()))), None)


def _warnings(
    run: Run, reasons: list[str], competitions: dict[str, str], boards: dict[str, Leaderboard | None]
) -> list[str]:
    found = list(run.plan.warnings)
    if reasons:
        found.append(f"The run is not ranked, which MLE-bench's tools will not show: {'; '.join(reasons)}.")
    if run.plan.agent.gets_solutions:
        found.append("The agent's code and logs were left out, since they may hold the solutions.")
    if obfuscated := [task for task in competitions if task.partition("/")[0].endswith(OBFUSCATED)]:
        found.append(f"MLE-bench's tools cannot tell that a description was obfuscated: {first_few(obfuscated)}.")
    if len({task.trust for task in run.plan.tasks}) > 1:
        found.append(f"{MIXED_TRUST} MLE-bench's aggregation counts all entries alike.")
    if unfinished := sum(not attempt.done for attempt in run.attempts):
        found.append(f"{counted(unfinished, 'attempt')} without a result went out as no submission.")
    if noisy := [attempt.task for attempt in run.attempts if attempt.medal_within_noise]:
        found.append(
            f"MLE-bench's tools will not show {counted(len(noisy), 'medal')} to be within noise: "
            f"{first_few([*dict.fromkeys(noisy)])}."
        )
    if plain := [task for task in competitions if task not in boards]:
        found.append(
            "MLE-bench's aggregation counts a task without a leaderboard as no medal, "
            f"where `proctor report` leaves it out: {first_few(plain)}."
        )
    if lost := [task for task, board in boards.items() if board is None]:
        found.append(f"The thresholds are null where the task is gone or has changed since the run: {first_few(lost)}.")
    if cut := [name for name in competitions.values() if "_" in name or "/" in name]:
        found.append(
            f"MLE-bench's make_submission.py would misread these ids, so use {SUBMISSIONS} instead: {first_few(cut)}."
        )
    return found
