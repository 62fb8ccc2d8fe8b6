"""Exporting runs as Inspect's logs, with a report's groups and figures."""

import logging
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from proctor.cli.common import shown_path
from proctor.contrib.integrations.formats import ExportSummary, new_folder
from proctor.contrib.integrations.inspect.texts import Cleaner
from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.core.text import counted, first_few
from proctor.reports.figures import Group
from proctor.reports.groups import RunGroup, group_runs
from proctor.reports.loading import load_runs
from proctor.reports.summary import summarise
from proctor.viewer.privacy import path_hider

_log = logging.getLogger(__name__)

_INSTALL = "Run: pip install --upgrade 'ml-proctor[inspect]'"


def export_logs(path: Path, out: Path, *, one_report: bool = False) -> ExportSummary:
    """Writes one log for each group of `proctor report`, so that no log pools results of different conditions."""
    if one_report:
        raise ProctorError("--one-report is for MLE-bench's format. An Inspect log always holds all seeds.")
    if not find_spec("inspect_ai"):
        raise ProctorError(f"Inspect's logs are written with inspect-ai. {_INSTALL}")
    found = load_runs([path])
    run_groups, groups = group_runs(found.runs), summarise(found.runs, by=(), curves=False).groups
    clean = Cleaner(path_hider(found.runs))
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
            writer = LogWriter(run_group, group, clean)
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
    what = f"{counted(sum(group.attempts for group in groups), 'attempt')} in {counted(len(logs), 'log')}"
    message = f"Wrote {what} to {shown_path(folder)}\nTo see them: inspect view --log-dir {shown_path(folder)}"
    return ExportSummary(folder, {"logs": list(map(str, logs))}, message, warnings)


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
