"""Exporting runs as Inspect's logs, with a report's groups and figures."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from proctor.contrib.integrations.destination import new_folder
from proctor.contrib.integrations.inspect.evaluation import EvaluatedAttempt, Evaluation
from proctor.contrib.integrations.inspect.texts import Cleaner
from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.core.text import counted, first_few
from proctor.reports.figures import Group
from proctor.reports.groups import RunGroup, group_runs
from proctor.reports.loading import load_runs
from proctor.reports.measures import measures_of
from proctor.reports.summary import summarise
from proctor.viewer.privacy import path_hider, without_paths

_log = logging.getLogger(__name__)

_INSTALL = "Run: pip install --upgrade 'ml-proctor[inspect]'"
_FACTS = {"agent", "conditions", "task_set", "trust", "ranked", "unranked_because", "cost", "endings", "pass_at_k"}
_FACTS |= {"model", "differing_conditions", "unsettled"}


@dataclass(frozen=True)
class Logs:
    folder: Path
    logs: list[Path]
    attempts: int
    warnings: list[str]


def export_logs(path: Path, out: Path) -> Logs:
    """Writes one log for each group of `proctor report`, so that no log pools results of different conditions."""
    if not find_spec("inspect_ai"):
        raise ProctorError(f"Inspect's logs are written with inspect-ai. {_INSTALL}")
    found = load_runs([path])
    run_groups, groups = group_runs(found.runs), summarise(found.runs, by=(), curves=False).groups
    clean = Cleaner(path_hider(found.runs), without_paths)
    warnings = [f"A run was left out: {damage}" for damage in found.damaged.values()]
    logs = []
    with new_folder(out, [*(run.path for run in found.runs), *found.damaged]) as folder:
        try:
            with activity("Loading inspect-ai"):
                from proctor.contrib.integrations.inspect.logs import LogWriter
        except ImportError as error:
            raise ProctorError(f"This inspect-ai is too old or broken ({error}). {_INSTALL}") from error
        changed: list[str] = []
        for run_group, group in zip(run_groups, groups, strict=True):
            writer = LogWriter(_evaluation(run_group, group), clean)
            with activity(f"Exporting {group.label}") as update:
                logs.append(writer.write(folder, update))
            _log.info("Wrote %s", logs[-1].name)
            if not group.imported:
                changed += writer.without_instructions
            own = _warnings(run_group, group, writer.damaged)
            warnings += (f"{group.label}: {each}" if len(groups) > 1 else each for each in own)
    if changed:
        warnings.append(
            "Where the task or Proctor has changed since the run, or the task is gone, a sample's input is the agent's "
            f"first message to its model, or else the task's title: {first_few(list(dict.fromkeys(changed)))}."
        )
    return Logs(folder, logs, sum(group.attempts for group in groups), warnings)


def _evaluation(run_group: RunGroup, group: Group) -> Evaluation:
    measures = measures_of(run_group)
    names = list(dict.fromkeys([group.headline, "valid", *measures]))
    rows: dict[str, dict[str, list[float]]] = {task.id: {} for task in run_group.plan.tasks}
    for name in names:
        measured = measures[name].outcomes(run_group)
        for task, values in zip(measured.tasks, measured.values.tolist(), strict=True):
            rows[task.id][name] = values
    plans = [run.plan for run in run_group.runs for _ in run.plan.seed_numbers]
    entries = [
        EvaluatedAttempt(
            plan, task, attempt, column + 1, {name: values[column] for name, values in rows[task.id].items()}
        )
        for task in run_group.plan.tasks
        for column, (plan, attempt) in enumerate(zip(plans, run_group.attempts[task.id], strict=True))
    ]
    facts = {
        "runs": [run.plan.id for run in run_group.runs],
        **group.model_dump(mode="json", include=_FACTS),
        "warnings": list(map(without_paths, group.warnings)),
    }
    tags = ["proctor", group.trust, *["unranked"] * (not group.ranked)]
    metrics = {name: _metrics(group, name) for name in names}
    return Evaluation(group.label, run_group.plan, run_group.seeds, entries, metrics, facts, tags)


def _metrics(group: Group, measure: str) -> dict[str, float]:
    rate = group.rate(measure)
    figures = {"mean": rate.mean, "stderr": rate.sem, "low": rate.low, "high": rate.high}
    figures |= {"within_noise": rate.within_noise or None, "unsettled": sum(group.unsettled.values()) or None}
    return {name: value for name, value in figures.items() if value is not None}


def _warnings(run_group: RunGroup, group: Group, damaged: list[str]) -> Iterator[str]:
    yield from dict.fromkeys(warning for run in run_group.runs for warning in run.plan.warnings)
    if group.unranked_because:
        yield f"The log is tagged `unranked`: {'; '.join(group.unranked_because)}."
    if run_group.plan.agent.gets_solutions:
        yield "The agent's command, transcript and output were left out, since they may hold the solutions."
    if group.unfinished:
        yield f"{counted(group.unfinished, 'attempt')} without a result went out with an error, and scores of 0."
    if damaged:
        yield f"These have a damaged record, which the sample's error names: {first_few(damaged)}."
