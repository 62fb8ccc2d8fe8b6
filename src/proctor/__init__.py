"""Run any AI agent on machine-learning tasks and get a score that others can trust.

The public API is what `__all__` lists, with the fields of its results, which are those of `--json`. Of a `Task` it is
`id`, `version`, `title`, `description`, `folder`, `parent`, `metric`, `direction`, `anchors`, `limits` and `digest`.
Everything else may change between releases, such as the methods that read and write records.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from proctor.version import __version__

if TYPE_CHECKING:
    from proctor.api.auditing import audit
    from proctor.api.contamination import Contamination, contamination
    from proctor.api.experiments import experiment
    from proctor.api.grading import grade, prepare, validate
    from proctor.api.gym import Gym
    from proctor.api.judging import judge
    from proctor.api.reading import read_run
    from proctor.api.reporting import compare, frame, report
    from proctor.api.running import merge, read_calls, resume, run
    from proctor.api.verifying import regrade, verify
    from proctor.base.errors import ProctorError
    from proctor.experiments.outlook import Experiment
    from proctor.gateway.transcript import Call
    from proctor.grading.verdicts import Grade, Validation
    from proctor.reports.differences import Comparison
    from proctor.reports.figures import Report
    from proctor.runs.audits import Audit
    from proctor.runs.folder import Run
    from proctor.runs.judgements import Judgement
    from proctor.runs.remote_steps import Observation
    from proctor.runs.result import Attempt
    from proctor.tasks.catalog import load_task
    from proctor.tasks.task import Task
    from proctor.verifying.verification import RegradedAttempt, Verification

__all__ = [
    "Attempt",
    "Audit",
    "Call",
    "Comparison",
    "Contamination",
    "Experiment",
    "Grade",
    "Gym",
    "Judgement",
    "Observation",
    "ProctorError",
    "RegradedAttempt",
    "Report",
    "Run",
    "Task",
    "Validation",
    "Verification",
    "__version__",
    "audit",
    "compare",
    "contamination",
    "experiment",
    "frame",
    "grade",
    "judge",
    "load_task",
    "merge",
    "prepare",
    "read_calls",
    "read_run",
    "regrade",
    "report",
    "resume",
    "run",
    "validate",
    "verify",
]

# Loaded on first use, so that `proctor --help` imports neither polars nor pydantic.
_MODULES = {
    "api.auditing": ("audit",),
    "api.contamination": ("Contamination", "contamination"),
    "api.experiments": ("experiment",),
    "api.grading": ("grade", "prepare", "validate"),
    "api.gym": ("Gym",),
    "api.judging": ("judge",),
    "api.reading": ("read_run",),
    "api.reporting": ("compare", "frame", "report"),
    "api.running": ("merge", "read_calls", "resume", "run"),
    "api.verifying": ("regrade", "verify"),
    "base.errors": ("ProctorError",),
    "experiments.outlook": ("Experiment",),
    "gateway.transcript": ("Call",),
    "grading.verdicts": ("Grade", "Validation"),
    "reports.differences": ("Comparison",),
    "reports.figures": ("Report",),
    "runs.audits": ("Audit",),
    "runs.folder": ("Run",),
    "runs.judgements": ("Judgement",),
    "runs.remote_steps": ("Observation",),
    "runs.result": ("Attempt",),
    "tasks.catalog": ("load_task",),
    "tasks.task": ("Task",),
    "verifying.verification": ("RegradedAttempt", "Verification"),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"proctor.{module}"), name)
    raise AttributeError(f"module 'proctor' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
