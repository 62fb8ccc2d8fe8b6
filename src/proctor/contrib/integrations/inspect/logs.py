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
from proctor.contrib.integrations.inspect.samples import DAMAGED, sample_of
from proctor.contrib.integrations.inspect.texts import Cleaner
from proctor.contrib.integrations.inspect.transcripts import EvaluatedAttempt
from proctor.core.errors import ProctorError
from proctor.core.files import hash_value
from proctor.core.progress import Update
from proctor.core.text import first_few
from proctor.records.local_tasks import task_as_run
from proctor.records.plan import Plan, PlannedTask
from proctor.reports.figures import Group
from proctor.reports.groups import RunGroup
from proctor.reports.measures import measures_of
from proctor.version import __version__
from proctor.viewer.privacy import without_paths

_FACTS = {"agent", "conditions", "task_set", "trust", "ranked", "unranked_because", "cost", "endings", "pass_at_k"}
_FACTS |= {"model", "differing_conditions", "unsettled"}
_NO_MODEL = "none/none"
"""Inspect's name for no model."""


class LogWriter:
    def __init__(self, run_group: RunGroup, group: Group, clean: Cleaner) -> None:
        self._plan, self._clean = run_group.plan, clean
        measures = list(dict.fromkeys([group.headline, "valid", *measures_of(run_group)]))
        self._entries = _entries(run_group, measures)
        self._log = _header(run_group, group, [_reduction(self._entries, name) for name in measures], clean)
        self.without_instructions: list[str] = []
        """The tasks whose instructions could not be rebuilt."""
        self.damaged: list[str] = []

    def write(self, folder: Path, update: Update) -> Path:
        spec = self._log.eval
        name = re.sub(r"[^A-Za-z0-9.]+", "-", spec.task).strip("-.")[:80] or "run"
        path = folder / f"{self._plan.created:%Y-%m-%dT%H-%M-%S}_{name}_{spec.task_id}.eval"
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
        stats = self._log.stats
        rebuilt = {task.id: rebuilt_instructions(self._plan, task) for task in self._plan.tasks}
        self.without_instructions, self.damaged = [task for task, text in rebuilt.items() if not text], []
        stats.model_usage, completed = {}, 0
        for done, entry in enumerate(self._entries):
            update(done, len(self._entries))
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


def _entries(run_group: RunGroup, names: list[str]) -> list[EvaluatedAttempt]:
    measures = measures_of(run_group)
    rows: dict[str, dict[str, list[float]]] = {task.id: {} for task in run_group.plan.tasks}
    for name in names:
        measured = measures[name].outcomes(run_group)
        for task, values in zip(measured.tasks, measured.values.tolist(), strict=True):
            rows[task.id][name] = values
    plans, entries = [run.plan for run in run_group.runs for _ in run.plan.seed_numbers], []
    for task in run_group.plan.tasks:
        for column, (plan, attempt) in enumerate(zip(plans, run_group.attempts[task.id], strict=True)):
            own = {name: values[column] for name, values in rows[task.id].items()}
            entries.append(EvaluatedAttempt(plan, task, attempt, column + 1, own))
    return entries


def _header(run_group: RunGroup, group: Group, reductions: list[EvalSampleReductions], clean: Cleaner) -> EvalLog:
    plan, models, created = run_group.plan, run_group.plan.models, run_group.plan.created.isoformat()
    runs = [run.plan.id for run in run_group.runs]
    tasks = [task.id for task in plan.tasks]
    # Inspect takes logs with one task id for retries of each other, and shows only the last.
    identity = hash_value([sorted(set(runs)), tasks])[:22]
    times = {task.limits.time for task in plan.tasks}
    facts = {"runs": runs, **group.model_dump(mode="json", include=_FACTS)}
    headline = HeadlineMetric(scorer=group.headline, score=group.headline, metric="mean")
    agent = clean.text(plan.agent.name)
    spec = EvalSpec(
        eval_id=identity,
        task_id=identity,
        run_id=plan.id,
        created=created,
        task=clean.text(group.label).replace("/", ":"),  # Inspect drops all up to a slash, as a package's name
        solver=agent,
        tags=["proctor", group.trust] if group.ranked else ["proctor", group.trust, "unranked"],
        dataset=EvalDataset(name=first_few(tasks), samples=len(tasks), sample_ids=tasks, shuffled=False),
        model=clean.text(models.model.id) if models else _NO_MODEL,
        config=EvalConfig(
            epochs=run_group.seeds,
            epochs_reducer=["mean"],
            fail_on_error=False,
            score_on_error=True,
            time_limit=math.ceil(times.pop()) if len(times) == 1 and not plan.imported else None,
            cost_limit=models.budget if models else None,
            turn_limit=models.steps if models else None,
        ),
        packages={"ml-proctor": clean.text(plan.proctor_version), "inspect_ai": version("inspect-ai")},
        metadata=clean.value(facts | {"warnings": list(map(without_paths, group.warnings))}),
        headline_metric=headline,
    )
    scores = [
        EvalScore(
            name=each.scorer,
            scorer=each.scorer,
            scored_samples=len(each.samples),
            unscored_samples=len(tasks) - len(each.samples),
            metrics=_metrics(group, each.scorer),
        )
        for each in reductions
    ]
    log = EvalLog(
        status="success",  # with any other, Inspect shows no results, or waits for more
        eval=spec,
        plan=EvalPlan(name=agent, steps=[EvalPlanStep(solver=agent)]),
        results=EvalResults(total_samples=len(tasks) * run_group.seeds, scores=scores, headline=headline),
        stats=EvalStats(started_at=created, completed_at=created),
    )
    log.reductions = reductions  # the constructor takes them only beside results that are plain JSON
    return log


def _metrics(group: Group, measure: str) -> dict[str, EvalMetric]:
    rate = group.rate(measure)
    figures = {"mean": rate.mean, "stderr": rate.sem, "low": rate.low, "high": rate.high}
    figures |= {"within_noise": rate.within_noise or None, "unsettled": sum(group.unsettled.values()) or None}
    return {name: EvalMetric(name=name, value=value) for name, value in figures.items() if value is not None}


def _reduction(entries: list[EvaluatedAttempt], measure: str) -> EvalSampleReductions:
    values: dict[str, list[float]] = {}
    for entry in entries:
        if measure in entry.measures:
            values.setdefault(entry.task.id, []).append(entry.measures[measure])
    means = [EvalSampleScore(sample_id=task, value=fmean(each)) for task, each in values.items()]
    return EvalSampleReductions(scorer=measure, samples=means)


def rebuilt_instructions(plan: Plan, planned: PlannedTask) -> str | None:
    """Returns the agent's instructions, which a run does not keep. None if the task or Proctor has changed."""
    if plan.imported or plan.proctor_version != __version__ or planned.environment not in plan.environments:
        return None
    if not (task := task_as_run(planned)):
        return None
    try:
        given = Provisions.of(plan, planned, task, plan.cores_for(planned.id), plan.hardware.gpus[: plan.gpus])
        return instructions(task, given)
    except (ProctorError, OSError):
        return None
