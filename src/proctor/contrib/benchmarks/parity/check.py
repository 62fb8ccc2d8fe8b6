"""One run of the parity check: two sandboxes in all, one for our grading and one for theirs."""

import json
import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from proctor.contrib.benchmarks.common.benchmark import benchmarks, find_benchmark
from proctor.contrib.benchmarks.common.checkouts import ranked_scores
from proctor.contrib.benchmarks.common.data import data_for_grading, upstream_of
from proctor.contrib.benchmarks.common.invoke import run_caller, scoring_packages
from proctor.contrib.benchmarks.common.paths import CODE
from proctor.contrib.benchmarks.common.registration import write_leaderboard, write_registration
from proctor.contrib.benchmarks.grading.batch import GraderBatch
from proctor.contrib.benchmarks.grading.submission import read_sample
from proctor.contrib.benchmarks.parity.boards import misplaced, probes, synthetic_boards
from proctor.contrib.benchmarks.parity.synthetic import (
    GOOD,
    WEAK,
    Expected,
    ParityReference,
    SyntheticCase,
    cases,
    csv_text,
)
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.files import open_to_others
from proctor.core.progress import activity
from proctor.core.schemas import Model
from proctor.core.scratch import scratch
from proctor.metrics.metric import is_better
from proctor.records.grade import Grade, Status
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.catalog import load_task
from proctor.tasks.scripts import read_verdict
from proctor.tasks.task import LEADERBOARD, Task

_PLACED = (GOOD, WEAK)


class FileParity(Model):
    name: str
    expected: Expected
    status: Status
    score: float | None
    their_status: Status
    their_score: float | None
    """Their code tells no invalid file from a failure. A NaN that it takes for a score is `scored` and None."""
    right: bool
    misjudged_upstream: bool
    """Whether their code scores a faulty file, or gives a harmless form another score than the clean file's."""


class BoardParity(Model):
    teams: int
    real: bool
    scores_placed: int
    equal: bool


class TaskParity(Model):
    id: str
    complexity: str | None
    skipped: str | None = None
    """Why it was not compared."""
    differences: list[str] = []
    files: list[FileParity] = []
    boards: list[BoardParity] = []


class Parity(Model):
    benchmark: str
    commit: str | None
    modified: bool | None
    packages: dict[str, str]
    passed: bool
    tasks: list[TaskParity]


@dataclass
class _Trial:
    task: Task
    folder: Path
    cases: list[SyntheticCase]
    grades: dict[str, Grade] = field(default_factory=dict)
    boards: dict[str, Task] = field(default_factory=dict)
    """The task as it would be with each leaderboard, by the name of that one's folder."""


def check_parity(benchmark: str, checkout: Path, sandbox: Sandbox, only: Sequence[str] = ()) -> Parity:
    """Registers the checkout in a scratch folder, so that the user's own registration and data play no part."""
    find_benchmark(benchmark)
    references = {name: found for name, each in benchmarks().items() if (found := each.parity_reference())}
    if benchmark not in references:
        raise ProctorError(f"There is no parity check for {benchmark}. Choose from: {', '.join(references)}.")
    reference = references[benchmark]
    sandbox.check()
    with scratch() as work:
        shown, code = work / "shown", work / "registration" / CODE
        registration = write_registration(benchmark, checkout, shown / "data", code.parent)
        ids = _chosen([*registration.tasks, *registration.unreadable], benchmark, only)
        results: dict[str, TaskParity] = {}
        trials = []
        with activity("Writing synthetic files"):
            for task_id in ids:
                if why := registration.unreadable.get(task_id):
                    results[task_id] = TaskParity(id=task_id, complexity=None, differences=[why])
                elif isinstance(made := _trial(load_task(code.parent / "tasks" / task_id), reference, code), _Trial):
                    trials.append(made)
                else:
                    results[task_id] = made
        with activity("Grading them as Proctor does"):
            _grade(trials, code, sandbox, work / "ours")
        with activity(f"Grading them with the code of {benchmark}"):
            verdicts = _ask(reference, trials, code, sandbox, shown, work / "theirs")
        results |= {trial.task.id: _compared(trial, verdict) for trial, verdict in zip(trials, verdicts, strict=True)}
    return Parity(
        **registration.model_dump(include={"benchmark", "commit", "modified"}),
        packages=scoring_packages(sandbox),
        passed=bool(trials) and not any(each.differences for each in results.values()),
        tasks=[results[task_id] for task_id in ids],
    )


def _chosen(known: list[str], benchmark: str, only: Sequence[str]) -> list[str]:
    wanted = [f"{benchmark}/{name.removeprefix(f'{benchmark}/')}" for name in only]
    for name in (name for name in wanted if name not in known):
        raise ProctorError(f"The checkout has no task '{name}'.{did_you_mean(name, known)} Leave out --task for all.")
    return list(dict.fromkeys(wanted)) or sorted(known)


def _trial(task: Task, reference: ParityReference, code: Path) -> _Trial | TaskParity:
    upstream, named = upstream_of(task), TaskParity(id=task.id, complexity=task.config.complexity)
    try:
        synthetic = reference.synthesize(upstream.name, code)
    except (OSError, SyntaxError, ValueError) as error:
        return named.model_copy(update={"differences": [f"Its list of classes could not be read: {error}"]})
    if not synthetic:
        why = "Proctor does not know the shape of its answers." if upstream.takes_table else "It takes no table."
        why = "It takes a folder." if upstream.beside else why
        return named.model_copy(update={"skipped": upstream.obstacle or why})
    if upstream.obstacle:
        return named.model_copy(update={"differences": [upstream.obstacle]})
    for file, text in ((upstream.answers_file, synthetic.answers), (upstream.sample_file, csv_text(synthetic.weak))):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    sample = read_sample(task, data_for_grading(task))
    trial = _Trial(
        task,
        upstream.folder / "trial",
        cases(synthetic, sample.columns.id, sample.columns.targets, sample.values, upstream.rows),
    )
    trial.folder.mkdir(parents=True)
    for case in trial.cases:
        _file(trial, case).write_text(case.text, encoding="utf-8")
    return trial


def _file(trial: _Trial, case: SyntheticCase) -> Path:
    return trial.folder / f"{case.name}.csv"


def _grade(trials: list[_Trial], code: Path, sandbox: Sandbox, work: Path) -> None:
    batch = GraderBatch(work)
    for trial in trials:
        for case in trial.cases:
            batch.add(trial.task, data_for_grading(trial.task), _file(trial, case))
    grades = iter(batch.grade(code, lambda: sandbox))
    for trial in trials:
        trial.grades = {case.name: next(grades) for case in trial.cases}
        _add_boards(trial)


def _add_boards(trial: _Trial) -> None:
    """Each goes the way of a checkout's own: from a ranked file to the task's folder."""
    task = trial.task
    for number, scores in enumerate(
        synthetic_boards(trial.grades[GOOD].rounded_score or 0, task.direction, Random(task.id))
    ):
        (folder := trial.folder / f"board-{number}").mkdir()
        (folder / "theirs.csv").write_text(csv_text({"teamId": list(range(len(scores))), "score": scores}))
        write_leaderboard(folder, ranked_scores(folder / "theirs.csv", folder, task.direction))
        trial.boards[folder.name] = Task(folder, task.config)
    if task.leaderboard_kind:
        (folder := trial.folder / "real").mkdir()
        shutil.copyfile(task.folder / LEADERBOARD, folder / "theirs.csv")
        trial.boards[folder.name] = task


def _ask(
    reference: ParityReference, trials: list[_Trial], code: Path, sandbox: Sandbox, shown: Path, work: Path
) -> Any:
    def inside(path: Path) -> str:
        return str(path.resolve().relative_to(shown.resolve().parent))

    requests = [
        {
            "grader": upstream_of(trial.task).grader,
            "answers": inside(upstream_of(trial.task).answers_file),
            "files": {case.name: inside(_file(trial, case)) for case in trial.cases},
            "placed": _PLACED,
            "boards": {
                name: {"file": inside(trial.folder / name / "theirs.csv"), "probes": probes(task)}
                for name, task in trial.boards.items()
            },
        }
        for trial in trials
    ]
    shown.mkdir(exist_ok=True)
    (shown / "requests.json").write_text(json.dumps(requests))
    open_to_others(shown)
    arguments, mounts = [inside(shown / "requests.json"), reference.package], {f"/home/{shown.name}": shown}
    run_caller(
        "call_their_code.py", arguments, code=code, sandbox=sandbox, scratch=work, limits=Limits(), mounts=mounts
    )
    try:
        return read_verdict(work)
    except ValueError:
        raise ProctorError("The checkout's code ended without a verdict. Restore the checkout.") from None


def _compared(trial: _Trial, verdict: dict[str, Any]) -> TaskParity:
    task, grades = trial.task, trial.grades
    if "error" in verdict:
        differences = [f"Their code failed. {verdict['error']}"]
        return TaskParity(id=task.id, complexity=task.config.complexity, differences=differences)
    files = [_compared_file(case, grades[case.name], verdict["scores"]) for case in trial.cases]
    differences = [_difference(file, grades[file.name], verdict["scores"][GOOD]) for file in files if not file.right]
    good, weak = (grades[name].rounded_score for name in _PLACED)
    if good is not None and weak is not None and not is_better(good, weak, task.direction):
        differences.append(f"{task.direction} should be better, but a good file got {good} and a weak one {weak}.")
    boards = []
    for name, contest in trial.boards.items():
        assert contest.leaderboard
        scores, teams = [good, weak, *probes(contest)], len(contest.leaderboard.scores)
        found = [f"Among {teams} teams, {each}" for each in misplaced(contest, scores, verdict["boards"][name])]
        boards.append(BoardParity(teams=teams, real=contest is task, scores_placed=len(scores), equal=not found))
        differences += found[:1]
    return TaskParity(
        id=task.id, complexity=task.config.complexity, differences=differences, files=files, boards=boards
    )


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


def _difference(file: FileParity, grade: Grade, clean: float | None) -> str:
    wanted = {"invalid": "invalid", "clean": clean, "theirs": file.their_score}[file.expected]
    ours = grade.status if grade.score is None else grade.rounded_score
    return " ".join(
        [f"The file '{file.name}' got {ours}, not {'a score' if wanted is None else wanted}.", *grade.problems]
    )
