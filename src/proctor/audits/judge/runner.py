"""Judging the attempts of a run, and storing each judgement."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Literal

from proctor.audits.judge.artifacts import choose, gather
from proctor.audits.judge.ensemble import ask_judge, combine_opinions
from proctor.audits.judge.prompts import REASONABLE, question
from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import counted
from proctor.core.units import total_cost
from proctor.gateway.llm.client import Client, result_of
from proctor.records.access import ChosenModel
from proctor.records.additions import add_record
from proctor.records.folder import Run
from proctor.records.judgements import JUDGEMENTS, Judgement, Ruling, latest_judgement
from proctor.records.local_tasks import task_of_its_version
from proctor.records.plan import PlannedTask
from proctor.records.result import Attempt
from proctor.records.tokens import Tokens
from proctor.tasks.public_spec import public_description
from proctor.tasks.rubric import DEFAULT_RUBRIC, RUBRIC, Criterion, Rubric, read_rubric
from proctor.tasks.starter import write_starter

ChosenRubric = Rubric | Literal["default"] | None
"""A rubric for all tasks; `default`, the built-in one for tasks that have none; or None, only the tasks' own."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JudgeCase:
    rubric: Rubric | None
    description: str | None = None
    starter: Path | None = None
    notes: list[str] = field(default_factory=list)


def _case_for(planned: PlannedTask, chosen: ChosenRubric, starter: Path) -> JudgeCase:
    """Gathers what is known of a task, and writes its starter code into the new folder `starter`."""
    if not (task := task_of_its_version(planned)):
        note = (
            f"Version {planned.version} of '{planned.id}' could not be read from {planned.origin}, "
            "so it was judged without its description, its starter and any rubric of its own."
        )
        return JudgeCase(_rubric(chosen, None), notes=[note])
    rubric, description = _rubric(chosen, task.part(RUBRIC)), public_description(task)
    if task.digest != planned.digest:
        note = f"'{task.id}' has changed since the run, so the agent's code was not compared with a starter."
        return JudgeCase(rubric, description, notes=[note])
    write_starter(task, starter)
    return JudgeCase(rubric, description, starter)


def _rubric(chosen: ChosenRubric, own: Path | None) -> Rubric | None:
    if isinstance(chosen, Rubric):
        return chosen
    if own and own.exists():
        return read_rubric(own)
    return read_rubric(DEFAULT_RUBRIC) if chosen else None


def judge_run(
    run: Run, models: Sequence[ChosenModel], rubric: ChosenRubric, budget: float | None, jobs: int
) -> list[Judgement]:
    """Judges every attempt. If a provider's fault stops it, what was paid for is stored before it raises."""
    client = Client(models, budget)

    def judge(attempt: Attempt) -> Judgement:
        if reason := _obstacle(run, attempt) or client.fatal_fault:
            return Judgement(task=attempt.task, seed=attempt.seed, reason=reason)
        judgement = _judge_attempt(client, models, attempt, cases[attempt.task], run.plan.agent.command)
        _log.info("Judged %r, seed %d: reasonable is %s", attempt.task, attempt.seed, judgement.reasonable)
        if not client.fatal_fault or judgement.tokens != Tokens():
            add_record(attempt.path, JUDGEMENTS, judgement)
        return judgement

    with scratch() as starters:
        cases = {task.id: _case_for(task, rubric, starters / task.id) for task in run.plan.tasks}
        # Seed by seed, so that a budget which runs out is spread over all tasks.
        queue = sorted(run.attempts, key=lambda attempt: attempt.seed)
        # The client is left first: on Ctrl-C that ends the calls which the pool would wait for.
        with activity(f"Judging {counted(len(queue), 'attempt')}"), ThreadPoolExecutor(jobs) as pool, client:
            try:
                futures = {attempt.path: pool.submit(judge, attempt) for attempt in queue}
                judgements = [result_of(futures[attempt.path]) for attempt in run.attempts]
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
    if client.fatal_fault:
        raise ProctorError(f"The judge stopped. {client.fatal_fault}")
    return judgements


def stored_judgements(run: Run) -> list[Judgement]:
    return [
        latest_judgement(attempt.path)
        or Judgement(task=attempt.task, seed=attempt.seed, reason=_obstacle(run, attempt) or "No model has judged it.")
        for attempt in run.attempts
    ]


def _obstacle(run: Run, attempt: Attempt) -> str | None:
    if run.plan.agent.gets_solutions:
        return "The reference agent was given the solution, so its code is not kept and there is none to judge."
    return None if attempt.done else "It is not done. Resume the run first."


def _judge_attempt(
    client: Client, models: Sequence[ChosenModel], attempt: Attempt, case: JudgeCase, command: str
) -> Judgement:
    work = gather(attempt.path, case.starter, command)

    def ruling_on(criterion: Criterion) -> Ruling:
        material = choose(work, criterion.reads)
        messages = question(attempt, case.description, material, criterion)
        jurors = models if material.excerpts else ()
        opinions = [ask_judge(client, each, messages, material, criterion.threshold) for each in jurors]
        return combine_opinions(criterion, material, opinions)

    verdict = ruling_on(REASONABLE)
    criteria = [ruling_on(criterion) for criterion in case.rubric.criteria] if case.rubric else []
    opinions = [opinion for ruling in (verdict, *criteria) for opinion in ruling.opinions]
    scores = [ruling.score for ruling in criteria if ruling.score is not None]
    is_whole = criteria and len(scores) == len(criteria)
    return Judgement(
        task=attempt.task,
        seed=attempt.seed,
        created=datetime.now(UTC),
        models=[str(model) for model in models],
        reasonable=verdict.passed,
        reason=verdict.reason,
        verdict=verdict,
        rubric_digest=case.rubric.digest if case.rubric else None,
        criteria=criteria,
        rubric_score=fmean(scores, [ruling.weight for ruling in criteria]) if is_whole else None,
        notes=case.notes,
        tokens=sum((opinion.tokens for opinion in opinions), Tokens()),
        cost=total_cost(opinion.cost for opinion in opinions),
    )
