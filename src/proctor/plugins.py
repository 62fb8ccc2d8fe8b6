"""What a package imports to extend Proctor. docs/extending.md shows how.

The five protocols are `Sandbox`, `Provider`, `TaskSource`, `TaskKind` and `Executor`. Metrics and audit rules are
registered values. The other names are what those take and return, and built-in implementations to start from.
"""

from typing import TYPE_CHECKING

from proctor.core.registry import lazy_exports

if TYPE_CHECKING:
    from proctor.audits.rules.facts import Access, Action, Command, Output, Place, Prose, Script
    from proctor.audits.rules.rule import Rule
    from proctor.core.cache import cached
    from proctor.core.errors import InfrastructureError
    from proctor.core.home import proctor_home
    from proctor.core.http import HttpRequest
    from proctor.core.untrusted import Copied, copy_plain_files
    from proctor.gateway.llm.providers import ChatAdapter, PassThroughProvider, Provider
    from proctor.gateway.types import Endpoint, ProviderRequest, ProviderResponse
    from proctor.grading.ranking import scored, unscored
    from proctor.metrics.inputs import Inputs
    from proctor.metrics.metric import Metric, Scale
    from proctor.records.access import Price
    from proctor.runner.context import ReadyTask, RunContext
    from proctor.runner.executor import Executor, LocalExecutor
    from proctor.sandbox.bubblewrap import Bubblewrap
    from proctor.sandbox.docker.sandbox import Docker
    from proctor.sandbox.host_process import run_process
    from proctor.sandbox.limits import Limits
    from proctor.sandbox.protocol import Diagnostic, Job, Outcome, Sandbox
    from proctor.sandbox.registry import choose_sandbox
    from proctor.tasks.kinds import GradingRequest, TaskKind
    from proctor.tasks.sources import TaskSource
    from proctor.tasks.task import TaskData

__all__ = [
    "Access",
    "Action",
    "Bubblewrap",
    "ChatAdapter",
    "Command",
    "Copied",
    "Diagnostic",
    "Docker",
    "Endpoint",
    "Executor",
    "GradingRequest",
    "HttpRequest",
    "InfrastructureError",
    "Inputs",
    "Job",
    "Limits",
    "LocalExecutor",
    "Metric",
    "Outcome",
    "Output",
    "PassThroughProvider",
    "Place",
    "Price",
    "Prose",
    "Provider",
    "ProviderRequest",
    "ProviderResponse",
    "ReadyTask",
    "Rule",
    "RunContext",
    "Sandbox",
    "Scale",
    "Script",
    "TaskData",
    "TaskKind",
    "TaskSource",
    "cached",
    "choose_sandbox",
    "copy_plain_files",
    "proctor_home",
    "run_process",
    "scored",
    "unscored",
]

# Loaded on first use, so that a package which adds a metric does not import the runner.
__getattr__ = lazy_exports(
    __name__,
    {
        "audits.rules.facts": ("Access", "Action", "Command", "Output", "Place", "Prose", "Script"),
        "audits.rules.rule": ("Rule",),
        "core.cache": ("cached",),
        "core.errors": ("InfrastructureError",),
        "core.home": ("proctor_home",),
        "core.http": ("HttpRequest",),
        "core.untrusted": ("Copied", "copy_plain_files"),
        "gateway.llm.providers": ("ChatAdapter", "PassThroughProvider", "Provider"),
        "gateway.types": ("Endpoint", "ProviderRequest", "ProviderResponse"),
        "grading.ranking": ("scored", "unscored"),
        "metrics.inputs": ("Inputs",),
        "metrics.metric": ("Metric", "Scale"),
        "records.access": ("Price",),
        "runner.context": ("ReadyTask", "RunContext"),
        "runner.executor": ("Executor", "LocalExecutor"),
        "sandbox.bubblewrap": ("Bubblewrap",),
        "sandbox.docker.sandbox": ("Docker",),
        "sandbox.host_process": ("run_process",),
        "sandbox.limits": ("Limits",),
        "sandbox.protocol": ("Diagnostic", "Job", "Outcome", "Sandbox"),
        "sandbox.registry": ("choose_sandbox",),
        "tasks.kinds": ("GradingRequest", "TaskKind"),
        "tasks.sources": ("TaskSource",),
        "tasks.task": ("TaskData",),
    },
)
