"""Run any AI agent on machine-learning tasks and get a score that others can trust.

The public API is what `__all__` lists, with the fields of its results, which are those of `--json`. Of a `Task` it is
`id`, `version`, `title`, `description`, `folder`, `parent`, `metric`, `direction`, `anchors`, `limits` and `digest`.
`proctor.plugins` is for packages that extend Proctor.
Everything else may change between releases, such as the methods that read and write records.
"""

from typing import TYPE_CHECKING

from proctor.core.registry import lazy_exports
from proctor.version import __version__

if TYPE_CHECKING:
    from proctor.api.audits import audit
    from proctor.api.experiments import experiment
    from proctor.api.grades import grade, prepare, validate
    from proctor.api.judgements import judge
    from proctor.api.records import read_run
    from proctor.api.reports import compare, frame, report
    from proctor.api.runs import merge, read_calls, resume, run
    from proctor.api.verification import regrade, verify
    from proctor.contrib.contamination.api import Contamination, contamination
    from proctor.core.errors import ProctorError
    from proctor.env.gym import Gym, Observation
    from proctor.records.audits import Audit
    from proctor.records.calls import Call
    from proctor.records.folder import Run
    from proctor.records.grade import Grade, Validation
    from proctor.records.judgements import Judgement
    from proctor.records.result import Attempt
    from proctor.reports.differences import Comparison
    from proctor.reports.figures import Report
    from proctor.runner.experiments.status import Experiment
    from proctor.tasks.catalog import load_task
    from proctor.tasks.task import Task
    from proctor.verification.results import RegradedAttempt, Verification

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
__getattr__ = lazy_exports(
    __name__,
    {
        "api.audits": ("audit",),
        "api.experiments": ("experiment",),
        "api.grades": ("grade", "prepare", "validate"),
        "api.judgements": ("judge",),
        "api.records": ("read_run",),
        "api.reports": ("compare", "frame", "report"),
        "api.runs": ("merge", "read_calls", "resume", "run"),
        "api.verification": ("regrade", "verify"),
        "contrib.contamination.api": ("Contamination", "contamination"),
        "core.errors": ("ProctorError",),
        "env.gym": ("Gym", "Observation"),
        "records.audits": ("Audit",),
        "records.calls": ("Call",),
        "records.folder": ("Run",),
        "records.grade": ("Grade", "Validation"),
        "records.judgements": ("Judgement",),
        "records.result": ("Attempt",),
        "reports.differences": ("Comparison",),
        "reports.figures": ("Report",),
        "runner.experiments.status": ("Experiment",),
        "tasks.catalog": ("load_task",),
        "tasks.task": ("Task",),
        "verification.results": ("RegradedAttempt", "Verification"),
    },
)


def __dir__() -> list[str]:
    return __all__
