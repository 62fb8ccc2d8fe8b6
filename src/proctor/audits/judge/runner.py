"""Judging the attempts of a run, and storing each judgement."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from statistics import fmean

from proctor.audits.judge.artifacts import gather
from proctor.audits.judge.cases import ChosenRubric, JudgeCase, case_for
from proctor.audits.judge.ensemble import ask_judge, combine_opinions
from proctor.audits.judge.excerpts import choose
from proctor.audits.judge.prompts import REASONABLE, question
from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import counted
from proctor.core.units import total_cost
from proctor.gateway.client import Client, result_of
from proctor.records.access import ChosenModel
from proctor.records.additions import add_record
from proctor.records.folder import Run
from proctor.records.judgements import JUDGEMENTS, Judgement, Ruling, latest_judgement
from proctor.records.result import Attempt
from proctor.records.tokens import Tokens
from proctor.tasks.rubric import Criterion

_log = logging.getLogger(__name__)


def judge_run(
    run: Run, models: Sequence[ChosenModel], rubric: ChosenRubric, budget: float | None, jobs: int
) -> list[Judgement]:
    """Judges every attempt. If a provider's fault stops it, what was paid for is stored before it raises."""
    client = Client(models, budget)
    with scratch() as starters:
        cases = {task.id: case_for(task, rubric, starters / task.id) for task in run.plan.tasks}
        judgements = _judge_attempts(client, models, run, cases, jobs)
    if client.fatal_fault:
        raise ProctorError(f"The judge stopped. {client.fatal_fault}")
    return judgements


def _judge_attempts(
    client: Client, models: Sequence[ChosenModel], run: Run, cases: dict[str, JudgeCase], jobs: int
) -> list[Judgement]:
    def judge(attempt: Attempt) -> Judgement:
        if reason := _obstacle(run, attempt) or client.fatal_fault:
            return Judgement(task=attempt.task, seed=attempt.seed, reason=reason)
        judgement = _judge_attempt(client, models, attempt, cases[attempt.task], run.plan.agent.command)
        _log.info("Judged %r, seed %d: reasonable is %s", attempt.task, attempt.seed, judgement.reasonable)
        if not client.fatal_fault or judgement.tokens != Tokens():
            add_record(attempt.path, JUDGEMENTS, judgement)
        return judgement

    # Seed by seed, so that a budget which runs out is spread over all tasks.
    queue = sorted(run.attempts, key=lambda attempt: attempt.seed)
    # The client is left first: on Ctrl-C that ends the calls which the pool would wait for.
    with activity(f"Judging {counted(len(queue), 'attempt')}"), ThreadPoolExecutor(jobs) as pool, client:
        try:
            futures = {attempt.path: pool.submit(judge, attempt) for attempt in queue}
            return [result_of(futures[attempt.path]) for attempt in run.attempts]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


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
        if not material.excerpts:
            return combine_opinions(criterion, material, [])
        messages = question(attempt, case.description, material, criterion)
        return combine_opinions(
            criterion, material, [ask_judge(client, each, messages, material, criterion.threshold) for each in models]
        )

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
