"""What an agent was told, which a run does not keep."""

from proctor.agents.instructions import Provisions, instructions
from proctor.core.errors import ProctorError
from proctor.records.local_tasks import task_as_run
from proctor.records.plan import Plan, PlannedTask
from proctor.version import __version__


def rebuilt_instructions(plan: Plan, planned: PlannedTask) -> str | None:
    """None unless both the task and Proctor are as they were: other words must not pass for those that it got."""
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
