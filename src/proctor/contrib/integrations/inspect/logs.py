"""Writing a group of comparable runs as one `.eval` log: a task is a sample, and a seed an epoch."""

import asyncio
import math
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

from inspect_ai.log import (
    EvalConfig,
    EvalDataset,
    EvalLog,
    EvalMetric,
    EvalPlan,
    EvalPlanStep,
    EvalResults,
    EvalSample,
    EvalSampleReductions,
    EvalSampleScore,
    EvalScore,
    EvalSpec,
    EvalStats,
    HeadlineMetric,
    condense_sample,
    write_eval_log,
)

from proctor.agents.instructions import Provisions, instructions
from proctor.contrib.integrations.inspect.conversation import add_usage
from proctor.contrib.integrations.inspect.evaluation import Evaluation
from proctor.contrib.integrations.inspect.samples import DAMAGED, sample_of
from proctor.contrib.integrations.inspect.texts import Cleaner
from proctor.core.errors import ProctorError
from proctor.core.files import hash_value
from proctor.core.progress import Update
from proctor.core.text import first_few
from proctor.records.local_tasks import task_as_run
from proctor.records.plan import Plan, PlannedTask
from proctor.version import __version__

_NO_MODEL = "none/none"
"""Inspect's name for no model."""


class LogWriter:
    def __init__(self, evaluation: Evaluation, clean: Cleaner) -> None:
        self._evaluation, self._clean = evaluation, clean
        self._log = _header(evaluation, clean)
        self.without_instructions: list[str] = []
        """The tasks whose instructions could not be rebuilt."""
        self.damaged: list[str] = []

    def write(self, folder: Path, update: Update) -> Path:
        spec = self._log.eval
        name = re.sub(r"[^A-Za-z0-9.]+", "-", spec.task).strip("-.")[:80] or "run"
        path = folder / f"{self._evaluation.plan.created:%Y-%m-%dT%H-%M-%S}_{name}_{spec.task_id}.eval"
        try:
            asyncio.run(self._stream(path, update))
        except (ImportError, AttributeError, TypeError):
            # The recorder is not public, and may have changed. The public writer holds every sample in memory.
            self._log.samples = list(self._samples(update))
            write_eval_log(self._log, path)
        return path

    async def _stream(self, path: Path, update: Update) -> None:
        """Does what `write_eval_log` does, but writes each sample to the disk at once."""
        from inspect_ai.log._recorders import create_recorder_for_format

        log, recorder = self._log, create_recorder_for_format("eval", str(path.parent))
        await recorder.log_init(log.eval, str(path))
        await recorder.log_start(log.eval, log.plan)
        for sample in self._samples(update):
            await recorder.log_sample(log.eval, condense_sample(sample), write_through=True)
        await recorder.log_finish(log.eval, log.status, log.stats, log.results, log.reductions, header_only=True)

    def _samples(self, update: Update) -> Iterator[EvalSample]:
        """Yields the samples, and fills in the parts of the header that depend on them."""
        evaluation, stats = self._evaluation, self._log.stats
        rebuilt = {task.id: rebuilt_instructions(evaluation.plan, task) for task in evaluation.plan.tasks}
        self.without_instructions, self.damaged = [task for task, text in rebuilt.items() if not text], []
        stats.model_usage, completed = {}, 0
        for done, entry in enumerate(evaluation.entries):
            update(done, len(evaluation.entries))
            sample = sample_of(entry, rebuilt[entry.task.id], self._clean)
            add_usage(stats.model_usage, sample.model_usage)
            stats.started_at = min(stats.started_at, sample.started_at or stats.started_at)
            stats.completed_at = max(stats.completed_at, sample.completed_at or "")
            completed += not sample.error
            if sample.error and sample.error.message.startswith(DAMAGED):
                self.damaged.append(f"{entry.task.id} seed {entry.attempt.seed}")
            yield sample
        if self._log.results:
            self._log.results.completed_samples = completed


def _header(evaluation: Evaluation, clean: Cleaner) -> EvalLog:
    plan, models, created = evaluation.plan, evaluation.plan.models, evaluation.plan.created.isoformat()
    tasks = [task.id for task in plan.tasks]
    # Inspect takes logs with one task id for retries of each other, and shows only the last.
    identity = hash_value([sorted({entry.plan.id for entry in evaluation.entries}), tasks])[:22]
    times = {task.limits.time for task in plan.tasks}
    first = next(iter(evaluation.metrics))
    headline = HeadlineMetric(scorer=first, score=first, metric="mean")
    agent = clean.text(plan.agent.name)
    spec = EvalSpec(
        eval_id=identity,
        task_id=identity,
        run_id=plan.id,
        created=created,
        task=clean.text(evaluation.label).replace("/", ":"),  # Inspect drops all up to a slash, as a package's name
        solver=agent,
        tags=list(evaluation.tags),
        dataset=EvalDataset(name=first_few(tasks), samples=len(tasks), sample_ids=tasks, shuffled=False),
        model=clean.text(models.model.id) if models else _NO_MODEL,
        config=EvalConfig(
            epochs=evaluation.epochs,
            epochs_reducer=["mean"],
            fail_on_error=False,
            score_on_error=True,
            time_limit=math.ceil(times.pop()) if len(times) == 1 and not plan.imported else None,
            cost_limit=models.budget if models else None,
            turn_limit=models.steps if models else None,
        ),
        packages={"ml-proctor": clean.text(plan.proctor_version), "inspect_ai": version("inspect-ai")},
        metadata=clean.value(evaluation.facts),
        headline_metric=headline,
    )
    reductions = [_reduction(evaluation, name) for name in evaluation.metrics]
    scores = [
        EvalScore(
            name=each.scorer,
            scorer=each.scorer,
            scored_samples=len(each.samples),
            unscored_samples=len(tasks) - len(each.samples),
            metrics={key: EvalMetric(name=key, value=value) for key, value in evaluation.metrics[each.scorer].items()},
        )
        for each in reductions
    ]
    log = EvalLog(
        status="success",  # with any other, Inspect shows no results, or waits for more
        eval=spec,
        plan=EvalPlan(name=agent, steps=[EvalPlanStep(solver=agent)]),
        results=EvalResults(total_samples=len(evaluation.entries), scores=scores, headline=headline),
        stats=EvalStats(started_at=created, completed_at=created),
    )
    log.reductions = reductions  # the constructor takes them only beside results that are plain JSON
    return log


def _reduction(evaluation: Evaluation, measure: str) -> EvalSampleReductions:
    values: dict[str, list[float]] = {}
    for entry in evaluation.entries:
        if measure in entry.measures:
            values.setdefault(entry.task.id, []).append(entry.measures[measure])
    means = [EvalSampleScore(sample_id=task, value=fmean(each)) for task, each in values.items()]
    return EvalSampleReductions(scorer=measure, samples=means)


def rebuilt_instructions(plan: Plan, planned: PlannedTask) -> str | None:
    """Returns the agent's instructions, which a run does not keep. None if the task or Proctor has changed."""
    environment, models = plan.environments.get(planned.environment), plan.models
    if plan.imported or plan.proctor_version != __version__ or not environment:
        return None
    if not (task := task_as_run(planned)):
        return None
    try:
        given = Provisions(
            planned.limits,
            plan.cores_for(planned.id),
            environment.packages,
            [f"/home/weights/{weights.name}" for weights in plan.weights],
            plan.network.mode,
            plan.network.allow,
            plan.budget,
            models.steps if models else None,
            task.hint if planned.hinted else None,
            plan.hardware.gpus[: plan.gpus],
            plan.network.tools,
        )
        return instructions(task, given)
    except (ProctorError, OSError):
        return None
