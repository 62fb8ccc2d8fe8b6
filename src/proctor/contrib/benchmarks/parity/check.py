"""The parity check. It uses two sandboxes in all: one for Proctor's grading, and one for the benchmark's."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from proctor.contrib.benchmarks.common.benchmark import find_benchmark
from proctor.contrib.benchmarks.common.checkouts import ranked_scores
from proctor.contrib.benchmarks.common.data import data_for_grading, upstream_of
from proctor.contrib.benchmarks.common.invoke import CodeRunner, scoring_packages
from proctor.contrib.benchmarks.common.paths import CODE
from proctor.contrib.benchmarks.common.registration import write_leaderboard, write_registration
from proctor.contrib.benchmarks.competitions.benchmark import CompetitionBenchmark, competition_benchmarks
from proctor.contrib.benchmarks.grading.grader import grade_tables
from proctor.contrib.benchmarks.grading.submission import read_sample
from proctor.contrib.benchmarks.parity.synthetic import (
    GOOD,
    STEP,
    WEAK,
    Expected,
    SyntheticCase,
    cases,
    csv_text,
    synthetic_boards,
)
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.files import open_to_others
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.grading.ranking import scored
from proctor.metrics.metric import is_better
from proctor.records.grade import Grade, Status
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.catalog import load_task
from proctor.tasks.task import LEADERBOARD, Task

_PLACED = (GOOD, WEAK)


@dataclass
class FileParity:
    name: str
    expected: Expected
    status: Status
    score: float | None
    their_status: Status
    their_score: float | None
    """The benchmark's code does not tell an invalid file from a failure. A NaN score is `scored` and None."""
    right: bool
    misjudged_upstream: bool
    """Whether their code scores a faulty file, or gives a harmless form another score than the clean file's."""


@dataclass
class BoardParity:
    teams: int
    real: bool
    scores_placed: int
    equal: bool


@dataclass
class TaskParity:
    id: str
    complexity: str | None = None
    skipped: str | None = None
    """Why it was not compared."""
    differences: list[str] = field(default_factory=list)
    files: list[FileParity] = field(default_factory=list)
    boards: list[BoardParity] = field(default_factory=list)


@dataclass
class Parity:
    benchmark: str
    commit: str | None
    modified: bool | None
    packages: dict[str, str]
    passed: bool
    tasks: list[TaskParity]


@dataclass
class _Trial:
    task: Task
    result: TaskParity
    cases: list[SyntheticCase]
    files: dict[str, Path]
    grades: dict[str, Grade] = field(default_factory=dict)
    boards: dict[Path, Task] = field(default_factory=dict)
    """The task as it would be with each leaderboard, by that leaderboard's file."""


def check_parity(name: str, checkout: Path, sandbox: Sandbox, only: Sequence[str] = ()) -> Parity:
    """Registers the checkout in a scratch folder, so that the user's own registration and data play no part."""
    benchmark = find_benchmark(name)
    if not isinstance(benchmark, CompetitionBenchmark):
        raise ProctorError(f"There is no parity check for {name}. Choose from: {', '.join(competition_benchmarks())}.")
    sandbox.check()
    with scratch() as work:
        folder, runner = work / "registration", CodeRunner(work / "registration" / CODE, sandbox, work)
        registration = write_registration(name, checkout, work / "shown" / "data", folder)
        results, trials = {}, []
        with activity("Writing synthetic files"):
            for task_id in _chosen([*registration.tasks, *registration.unreadable], name, only):
                if task_id in registration.unreadable:
                    results[task_id] = TaskParity(id=task_id, differences=[registration.unreadable[task_id]])
                    continue
                task = load_task(folder / "tasks" / task_id)
                results[task_id] = TaskParity(id=task_id, complexity=task.config.complexity)
                trials += _trial(task, benchmark, runner.code, results[task_id])
        with activity("Grading them as Proctor does"):
            _grade(trials, runner)
        with activity(f"Grading them with the code of {name}"):
            verdicts = _their_verdicts(trials, runner, benchmark.package)
        for trial, verdict in zip(trials, verdicts, strict=True):
            _compare(trial, verdict)
    passed = bool(trials) and not any(each.differences for each in results.values())
    packages = scoring_packages(sandbox)
    return Parity(name, registration.commit, registration.modified, packages, passed, list(results.values()))


def _chosen(known: list[str], benchmark: str, only: Sequence[str]) -> list[str]:
    wanted = [f"{benchmark}/{name.removeprefix(f'{benchmark}/')}" for name in only]
    for name in (name for name in wanted if name not in known):
        raise ProctorError(f"The checkout has no task '{name}'.{did_you_mean(name, known)} Leave out --task for all.")
    return list(dict.fromkeys(wanted)) or sorted(known)


def _trial(task: Task, benchmark: CompetitionBenchmark, code: Path, result: TaskParity) -> list[_Trial]:
    """Writes a task's synthetic files and returns its trial. If it can have none, notes why in `result`."""
    upstream = upstream_of(task)
    try:
        synthetic = benchmark.synthesize(upstream.name, code)
    except (OSError, SyntaxError, ValueError) as error:
        result.differences.append(f"Its list of classes could not be read: {error}")
        return []
    if not synthetic:
        why = "Proctor does not know the shape of its answers." if upstream.takes_table else "It takes no table."
        result.skipped = upstream.obstacle or ("It takes a folder." if upstream.beside else why)
        return []
    if upstream.obstacle:
        result.differences.append(upstream.obstacle)
        return []
    _write(upstream.answers_file, synthetic.answers)
    _write(upstream.sample_file, csv_text(synthetic.weak))
    sample = read_sample(task, data_for_grading(task))
    made = cases(synthetic, sample.columns.id, sample.columns.targets, sample.values, upstream.rows)
    files = {case.name: _write(upstream.folder / "trial" / f"{case.name}.csv", case.text) for case in made}
    return [_Trial(task, result, made, files)]


def _write(file: Path, text: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    return file


def _grade(trials: list[_Trial], runner: CodeRunner) -> None:
    files = [(trial.task, data_for_grading(trial.task), file) for trial in trials for file in trial.files.values()]
    grades = iter(grade_tables(runner, files))
    for trial in trials:
        task, folder = trial.task, trial.files[GOOD].parent
        trial.grades = {name: next(grades) for name in trial.files}
        boards = synthetic_boards(trial.grades[GOOD].rounded_score or 0, task.direction, Random(task.id))
        for number, scores in enumerate(boards):
            # Each goes the way of a checkout's own: from a ranked file to a task's folder.
            text = csv_text({"teamId": list(range(len(scores))), "score": scores})
            file = _write(folder / f"board-{number}" / "theirs.csv", text)
            write_leaderboard(file.parent, ranked_scores(file, file.parent, task.direction))
            trial.boards[file] = Task(file.parent, task.config)
        if task.leaderboard_kind:
            trial.boards[_write(folder / "real" / "theirs.csv", (task.folder / LEADERBOARD).read_text())] = task


def _their_verdicts(trials: list[_Trial], runner: CodeRunner, package: str) -> Any:
    def inside(path: Path) -> str:
        return str(path.resolve().relative_to(runner.work.resolve()))

    requests = [
        {
            "grader": upstream_of(trial.task).grader,
            "answers": inside(upstream_of(trial.task).answers_file),
            "files": {name: inside(file) for name, file in trial.files.items()},
            "placed": _PLACED,
            "boards": {
                file.parent.name: {"file": inside(file), "probes": _probes(task)} for file, task in trial.boards.items()
            },
        }
        for trial in trials
    ]
    shown = _write(runner.work / "shown" / "requests.json", json.dumps(requests)).parent
    open_to_others(shown)
    verdicts = runner.run("call_their_code", ["shown/requests.json", package], {"/home/shown": shown}, Limits())
    if verdicts is None:
        raise ProctorError("The checkout's code ended without a verdict. Restore the checkout.")
    return verdicts


def _compare(trial: _Trial, verdict: dict[str, Any]) -> None:
    task, grades, result = trial.task, trial.grades, trial.result
    if "error" in verdict:
        result.differences.append(f"Their code failed. {verdict['error']}")
        return
    for case in trial.cases:
        grade = grades[case.name]
        file = _compared_file(case, grade, verdict["scores"])
        result.files.append(file)
        if not file.right:
            wanted = {"invalid": "invalid", "clean": verdict["scores"][GOOD], "theirs": file.their_score}[file.expected]
            ours = grade.status if grade.score is None else grade.rounded_score
            difference = f"The file '{file.name}' got {ours}, not {'a score' if wanted is None else wanted}."
            result.differences.append(" ".join([difference, *grade.problems]))
    good, weak = (grades[name].rounded_score for name in _PLACED)
    if good is not None and weak is not None and not is_better(good, weak, task.direction):
        difference = f"{task.direction} should be better, but a good file got {good} and a weak one {weak}."
        result.differences.append(difference)
    for path, contest in trial.boards.items():
        assert contest.leaderboard
        scores, teams = [good, weak, *_probes(contest)], len(contest.leaderboard.scores)
        found = next(_misplaced(contest, scores, verdict["boards"][path.parent.name]), None)
        result.boards.append(BoardParity(teams, real=contest is task, scores_placed=len(scores), equal=not found))
        if found:
            result.differences.append(f"Among {teams} teams, {found}")


def _compared_file(case: SyntheticCase, grade: Grade, scores: dict[str, float | None]) -> FileParity:
    theirs, clean = scores[case.name], scores[GOOD]
    if case.expected == "invalid":
        right, misjudged = grade.status == "invalid", theirs is not None
    elif case.expected == "clean":
        right, misjudged = clean is not None and grade.rounded_score == clean, theirs not in (None, clean)
    else:
        right, misjudged = grade.rounded_score == theirs and (theirs is not None or case.name not in _PLACED), False
    return FileParity(
        name=case.name,
        expected=case.expected,
        status=grade.status,
        score=grade.rounded_score,
        their_status="invalid" if theirs is None else "scored",
        their_score=theirs if theirs is not None and math.isfinite(theirs) else None,
        right=right,
        misjudged_upstream=misjudged,
    )


def _probes(task: Task) -> list[float]:
    """Returns the score on each medal threshold, and the nearest on either side."""
    return [round(bar + side * STEP, 5) for bar in _thresholds(task).values() for side in (-1, 0, 1)]


def _misplaced(task: Task, scores: Sequence[float | None], theirs: dict[str, Any]) -> Iterator[str]:
    if theirs["direction"] != task.direction:
        yield f"they take {theirs['direction']} to be better."
    if theirs["thresholds"] != _thresholds(task):
        yield f"their thresholds are {theirs['thresholds']}, and ours {_thresholds(task)}."
    for score, standing in zip(scores, theirs["standings"], strict=True):
        grade = None if score is None else scored(task, score)
        if grade and [grade.medal, grade.above_median] != standing:
            yield f"{score} gets {[grade.medal, grade.above_median]} as its medal and median, and from them {standing}."


def _thresholds(task: Task) -> dict[str, float]:
    assert task.leaderboard
    return {
        **{str(medal): bar for medal, bar in task.leaderboard.thresholds.items()},
        "median": task.leaderboard.median,
    }
