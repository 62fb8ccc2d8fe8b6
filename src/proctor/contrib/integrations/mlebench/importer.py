"""Reading grading reports into a run folder. Nothing in them is checked, so the run is self-reported."""

import os
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from proctor.contrib.benchmarks.common.paths import OBFUSCATED, registered, task_folder
from proctor.contrib.benchmarks.competitions.benchmark import CompetitionBenchmark
from proctor.contrib.integrations.mlebench.competitions import benchmarks_for, read_ids
from proctor.contrib.integrations.mlebench.grading_report import PATTERN, ReportEntry, read_report
from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, hash_value, remove_tree
from proctor.core.text import counted, first_few, quoted
from proctor.metrics.metric import Direction
from proctor.records.access import Network
from proctor.records.folder import PLAN, Run, attempt_folder, check_is_free, driving, read_run
from proctor.records.grade import Status
from proctor.records.plan import Hardware, Imported, Plan, PlannedAgent, PlannedTask
from proctor.records.result import RESULT, Result
from proctor.sandbox.limits import Limits
from proctor.tasks.anchors import Anchors
from proctor.tasks.catalog import load_origin, load_tasks
from proctor.tasks.names import is_plain_name
from proctor.tasks.provenance import Provenance
from proctor.version import __version__

REPORTS = "reports"
"""The folder of an imported run that keeps what it was made from."""

_UNKNOWN = "unknown"


def import_reports(
    given: Sequence[Path],
    out: Path,
    *,
    agent: str | None = None,
    benchmark: str = "mle-bench",
    split: str | None = None,
    seeds: int | None = None,
    pad_missing: bool = False,
) -> Run:
    """Writes a run folder from grading reports, and returns the run.

    Seeds are formed as in MLE-bench's aggregation: with the reports in the order of their paths, a competition's
    nth entry is its nth seed, and only whole seeds count unless the others are padded.
    """
    source = benchmarks_for(benchmark)[benchmark]
    if seeds is not None and seeds < 1 and seeds != -1:
        raise ProctorError(f"--num-seeds must be at least 1, or -1 for all, not {seeds}.")
    check_is_free(out)
    files, found = _files(given), dict[str, list[ReportEntry]]()
    for file in files:
        for entry in read_report(file):
            found.setdefault(_task_id(entry, benchmark, file), []).append(entry)
    if not found:
        raise ProctorError("These reports have no entries. Check that they are the files you meant.")
    ids = sorted(found)
    if split:
        prefixes, names = dict.fromkeys(task.partition("/")[0] for task in ids), _split(split, source)
        ids = [f"{prefix}/{name}" for prefix in prefixes for name in names]
    wanted = {task: found.get(task, []) for task in ids}
    whole = _seed_count(wanted, pad_missing)
    count = whole if seeds in (None, -1) else min(whole, seeds or whole)
    used = {name: entries[:count] for name, entries in wanted.items()}
    tasks = [_planned(source, name, entries) for name, entries in used.items()]
    digests = [hash_file(file) for file in files]
    warnings = _warnings(found, used, count, has_split=bool(split), is_cut=count == whole)
    if len(set(digests)) < len(digests):
        warnings.append("Some of the reports are copies of each other, and were counted as further seeds.")
    if seeds and seeds > whole:
        warnings.append(f"The reports make {counted(whole, 'seed')}, not the {seeds} that were asked for.")
    plan = Plan(
        # The same reports give the same id, so that a report on two imports of them counts them once.
        id=hash_value([digests, [task.id for task in tasks], count, agent])[:32],
        created=datetime.now(UTC),
        proctor_version=__version__,
        imported=Imported(benchmark=benchmark, reports=digests),
        agent=PlannedAgent(name=agent or _agent_name(files), command="", env={}, digest="", gets_solutions=False),
        tasks=tasks,
        seeds=count,
        jobs=1,
        sandbox=_UNKNOWN,
        network=Network(),
        warnings=warnings,
        enforcement={},
        environments={},
        hardware=Hardware(system=_UNKNOWN, processor=_UNKNOWN, cores=0, memory=0),
    )
    _write(out, plan, files, list(used.values()))
    return read_run(out)


def _files(given: Sequence[Path]) -> list[Path]:
    """Returns the reports, each once. A folder stands for those in it."""
    files: dict[str, Path] = {}
    for path in given:
        if not (inside := list(path.glob(PATTERN)) if path.is_dir() else [path]):
            raise ProctorError(f"{path} holds no {PATTERN}. Name the grading reports, or their run groups.")
        files |= {os.path.realpath(file): file for file in inside}
    return sorted(files.values(), key=str)


def _task_id(entry: ReportEntry, benchmark: str, file: Path) -> str:
    """Returns an entry's task. Only Proctor's own reports can say that the description was obfuscated."""
    obfuscated = f"{benchmark}{OBFUSCATED}/"
    task = entry.proctor.get("task") if isinstance(entry.proctor, dict) else None
    is_obfuscated = any(str(each).startswith(obfuscated) for each in (task, entry.competition_id))
    name = _competition(entry.competition_id.removeprefix(obfuscated), benchmark, file)
    return obfuscated + name if is_obfuscated else f"{benchmark}/{name}"


def _competition(written: str, benchmark: str, file: Path) -> str:
    """Returns a competition's id in a form that can name a folder."""
    if not is_plain_name(name := written.strip().removeprefix(f"{benchmark}/").replace("/", "-")):
        raise ProctorError(f"{file} has {quoted(written, 100)} for a competition's id. Fix it.")
    return name


def _split(split: str, source: CompetitionBenchmark) -> list[str]:
    benchmark = source.name
    if os.path.isfile(split):
        return [_competition(name, benchmark, Path(split)) for name in read_ids(Path(split))]
    known = source.known_split(split.removeprefix(f"{benchmark}/"))
    if known and benchmark not in registered():
        return known
    return [task.id.rpartition("/")[2] for task in load_tasks(split if "/" in split else f"{benchmark}/{split}")]


def _seed_count(wanted: dict[str, list[ReportEntry]], pad_missing: bool) -> int:
    absent = [task.partition("/")[2] for task, entries in wanted.items() if not entries]
    if len(absent) == len(wanted):
        raise ProctorError("The reports have no competition of that split. Choose another --split.")
    if absent and not pad_missing:
        raise ProctorError(
            f"The reports have no entry for {first_few(absent)}. Add --pad-missing to count those as failures."
        )
    return (max if pad_missing else min)(map(len, wanted.values()))


def _planned(source: CompetitionBenchmark, task: str, entries: list[ReportEntry]) -> PlannedTask:
    competition = task.partition("/")[2]
    thresholds_differ = any(len(set(entry.thresholds)) > 1 for entry in entries)
    has_board = source.has_real_leaderboard(competition, thresholds_differ=thresholds_differ)
    # Proctor writes no thresholds for a checkout whose leaderboards are pointers.
    has_board &= not entries or any(not entry.proctor or entry.medals or any(entry.thresholds) for entry in entries)
    leak = source.leaks.get(competition)
    planned = PlannedTask(
        id=task,
        version=0,
        origin=task,
        digest="",
        data_digest="",
        environment=_UNKNOWN,
        limits=Limits(),
        metric="score",
        direction=_direction(entries),
        anchors=Anchors(),
        leaderboard="competition" if has_board else None,
        problem_type=None,
        modality=None,
        domain=None,
        skills=[],
        complexity=None,
        upstream=Provenance(benchmark=source.name, name=competition, commit=None, modified=None, leak=leak),
    )
    return planned.model_copy(update=_properties(source, competition))


def _properties(source: CompetitionBenchmark, competition: str) -> dict[str, object]:
    """Returns what reports group by. A registered checkout goes first, since it has the benchmark's own categories."""
    task_id = f"{source.name}/{competition}"
    if not task_folder(task_id):
        return source.known_properties(competition)
    task = load_origin(task_id)
    described = task.config.model_dump(include={"date", "complexity", "problem_type", "modality"})
    return described | {"category": task.category}


def _direction(entries: list[ReportEntry]) -> Direction:
    for entry in entries:
        if entry.is_lower_better is not None:
            return "lower" if entry.is_lower_better else "higher"
        if entry.gold_threshold is not None and entry.median_threshold is not None:
            return "lower" if entry.gold_threshold < entry.median_threshold else "higher"
    return "higher"


def _agent_name(files: list[Path]) -> str:
    """Returns the agent's name from the reports' folder, which MLE-bench names `<time>_run-group_<agent>`."""
    names = {file.resolve().parent.name.partition("_run-group_")[2] for file in files}
    return (names.pop() if len(names) == 1 else "") or "imported"


def _warnings(
    found: dict[str, list[ReportEntry]],
    used: dict[str, list[ReportEntry]],
    seeds: int,
    *,
    has_split: bool,
    is_cut: bool,
) -> list[str]:
    warnings = []
    if not has_split:
        warnings.append(
            f"No --split was named, so the rates are over the {counted(len(used), 'competition')} reported."
        )
    if is_cut and (spare := sum(len(found.get(name, [])) - len(entries) for name, entries in used.items())):
        warnings.append(
            f"Left out {counted(spare, 'result')} past the last whole seed, as MLE-bench's aggregation does; "
            "--pad-missing keeps them all."
        )
    if padded := sum(seeds - len(entries) for entries in used.values()):
        warnings.append(f"Counted as failed {counted(padded, 'attempt')} that the reports do not have.")
    if odd := [name for name, entries in used.items() if any(map(_contradicts_itself, entries))]:
        warnings.append(
            f"Some entries contradict themselves, as with two medals, or one without a score: {first_few(odd)}."
        )
    if bare := [name for name, each in used.items() if any(e.valid_submission and e.score is None for e in each)]:
        warnings.append(
            f"Some entries count as valid, as reported, though their score is no number: {first_few(bare)}."
        )
    return warnings


def _contradicts_itself(entry: ReportEntry) -> bool:
    placed = bool(entry.medals) or entry.above_median
    is_valid = entry.valid_submission
    return len(entry.medals) > 1 or (placed and not is_valid) or (is_valid and not entry.submission_exists)


def _write(run: Path, plan: Plan, files: list[Path], entries: list[list[ReportEntry]]) -> None:
    run.mkdir(parents=True, exist_ok=True)
    with driving(run):
        check_is_free(run)
        try:
            (run / REPORTS).mkdir()
            for number, file in enumerate(files, 1):
                shutil.copyfile(file, run / REPORTS / f"{number:0{len(str(len(files)))}}_{file.name[-200:]}")
            for task, reported in zip(plan.tasks, entries, strict=True):
                for seed in plan.seed_numbers:
                    folder = attempt_folder(run, task.id, seed)
                    folder.mkdir(parents=True)
                    _result(task, seed, reported[seed] if seed < len(reported) else None).write(folder / RESULT)
            plan.write(run / PLAN)  # last, since an import cannot be resumed
        except BaseException:
            for name in (REPORTS, "attempts"):
                remove_tree(run / name)
            raise


def _result(task: PlannedTask, seed: int, entry: ReportEntry | None) -> Result:
    status: Status = "invalid" if entry and entry.submission_exists else "missing"
    if entry and entry.valid_submission:
        status = "scored"
    elif entry and isinstance(entry.proctor, dict) and entry.proctor.get("status") == "grader_error":
        status = "grader_error"
    return Result(
        task=task.id,
        task_version=task.version,
        seed=seed,
        ended=None,
        detail="Imported from a grading report." if entry else "No grading report has it.",
        cost=None,
        trust="self-reported",
        status=status,
        metric=task.metric,
        direction=task.direction,
        score=entry.score if entry and status == "scored" else None,
        leaderboard=task.leaderboard,
        medal=next(iter(entry.medals), None) if entry and task.leaderboard else None,
        above_median=bool(entry and entry.above_median) if task.leaderboard else None,
    )
