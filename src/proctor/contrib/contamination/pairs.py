"""Which attempts of several runs belong together, and which tasks are two forms of one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from proctor.contrib.benchmarks.common.paths import OBFUSCATED
from proctor.core.files import hash_value
from proctor.records.conditions import run_conditions, task_conditions
from proctor.records.folder import Run
from proctor.records.local_tasks import task_as_run, task_of_its_version
from proctor.records.plan import Plan, PlannedTask
from proctor.records.processor_conditions import PROCESSOR, pooled_processors
from proctor.records.result import Attempt
from proctor.reports.groups import distinct, identity, trust_of
from proctor.tasks.instances import STANDARD
from proctor.tasks.provenance import Trust
from proctor.tasks.task import Task


@dataclass
class Trials:
    """All attempts of one setting at one form of a task."""

    planned: PlannedTask
    terms: dict[str, object]
    """What two forms must share."""
    attempts: list[Attempt] = field(default_factory=list)

    @cached_property
    def task(self) -> Task | None:
        """The task, or None if this machine no longer has it as it was run."""
        return (task_as_run if self.planned.digest else task_of_its_version)(self.planned)  # imported runs have none

    @property
    def is_obfuscated(self) -> bool:
        planned = self.planned
        if planned.upstream:
            return planned.id.partition("/")[0].endswith(OBFUSCATED)
        return bool(planned.parent) and (self.task.is_obfuscated if self.task else planned.id.endswith(OBFUSCATED))

    @property
    def original(self) -> str | None:
        """The id of the task from which this one differs by obfuscation and nothing else."""
        planned = self.planned
        if not self.is_obfuscated:
            return None
        if planned.upstream:
            return f"{planned.upstream.benchmark}/{planned.upstream.name}"
        if self.task:
            is_pure = self.task.scores_as_parent and [each.kind for each in self.task.config.changes] == ["obfuscate"]
            return planned.parent if is_pure else None
        return planned.parent if planned.id == f"{planned.parent}{OBFUSCATED}" else None  # as `task derive` names it


@dataclass
class AgentSetting:
    """One agent with one model, sandbox and network, over all the runs that share them."""

    plan: Plan
    trust: Trust
    runs: list[Path] = field(default_factory=list)
    trials: list[Trials] = field(default_factory=list)

    @property
    def model(self) -> str | None:
        return str(self.plan.models.model) if self.plan.models else None

    @property
    def instances(self) -> list[str]:
        return list(dict.fromkeys(each.planned.instance for each in self.trials))


Pair = tuple[Trials, Trials]
"""The original or standard form, and then the other."""


def settings_of(runs: Iterable[Run]) -> list[AgentSetting]:
    """Groups runs by setting, pooling equivalent ones as further seeds. A run that is named twice counts once."""
    settings: dict[str, AgentSetting] = {}
    trials: dict[str, Trials] = {}
    for run in distinct(runs):
        plan, shared = run.plan, run_conditions(run.plan)
        for task in plan.tasks:
            key = hash_value([shared, trust_of(plan, task)])
            setting = settings.setdefault(key, AgentSetting(plan, trust_of(plan, task)))
            if run.path not in setting.runs:
                setting.runs.append(run.path)
            attempts = [attempt for attempt in run.attempts if attempt.task == task.id]
            terms = task_conditions(plan, task) | {PROCESSOR: pooled_processors(plan, attempts)}
            form = hash_value([key, identity(task), terms])
            if form not in trials:
                trials[form] = Trials(task, terms)
                setting.trials.append(trials[form])
            trials[form].attempts += attempts
    return list(settings.values())


def find_pairs(
    setting: AgentSetting, settings: list[AgentSetting]
) -> tuple[dict[tuple[str, str], list[Pair]], dict[str, str]]:
    """Returns the pairs by kind of change and instance, and the reason why each other changed form has no pair."""
    pairs: dict[tuple[str, str], list[Pair]] = {}
    unpaired: dict[str, str] = {}
    for changed in setting.trials:
        planned = changed.planned
        if changed.is_obfuscated:
            kind, wanted = "obfuscated", (changed.original, planned.instance)
        elif planned.instance != STANDARD:
            kind, wanted = "fresh", (planned.id, STANDARD)
        else:
            continue
        candidates = [each for each in setting.trials if _name(each) == wanted]
        if match := next((each for each in candidates if not _difference(each, changed)), None):
            pairs.setdefault((kind, planned.instance), []).append((match, changed))
        elif candidates:
            unpaired[planned.id] = f"the two forms differ in their {_difference(candidates[0], changed)}"
        elif not wanted[0]:
            unpaired[planned.id] = "it differs from its parent in more than obfuscation"
        elif other := next((each for each in settings if wanted in map(_name, each.trials)), None):
            mine, theirs = run_conditions(setting.plan), run_conditions(other.plan)
            differences = " and ".join(name for name in mine if mine[name] != theirs[name]) or "trust"
            unpaired[planned.id] = f"the runs of the two forms differ in their {differences}"
        else:
            form = "standard instance" if kind == "fresh" else "original"
            unpaired[planned.id] = f"no run of its {form} was given"
    return pairs, unpaired


def _name(trials: Trials) -> tuple[str | None, str]:
    return trials.planned.id, trials.planned.instance


def _difference(first: Trials, changed: Trials) -> str:
    """Names what else than their form differs between two sets of attempts. Empty if nothing does."""
    names = [name for name, value in first.terms.items() if changed.terms[name] != value]
    if first.planned.id == changed.planned.id:
        is_same_task = first.planned.digest == changed.planned.digest
    elif changed.task and changed.task.parent:
        is_same_task = first.planned.digest == changed.task.parent.digest
    else:
        is_same_task = first.planned.anchors == changed.planned.anchors
    return " and ".join(names if is_same_task else [*names, "version of the task"])
