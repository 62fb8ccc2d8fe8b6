"""What a run does differently for an agent that was written for MLE-bench."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from proctor.agents.agent import Agent
from proctor.contrib.benchmarks.mle_bench.agents.config import CONFIG, MleBenchAgent
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError
from proctor.core.masking import Masker
from proctor.core.scratch import scratch
from proctor.core.units import format_duration
from proctor.gateway.access import Models
from proctor.records.plan import Plan
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Job

_OLDER_NAMES = {"OPENAI_API_BASE": "OPENAI_BASE_URL", "ANTHROPIC_API_URL": "ANTHROPIC_BASE_URL"}
"""The base image has openai 0.28 and LangChain, which read these."""


def options_for(agent: MleBenchAgent, options: RunConfig) -> RunConfig:
    """Refuses those that it cannot run with."""
    if options.sandbox not in (None, "docker") or options.environment:
        raise ProctorError(
            f"The agent '{agent.id}' runs in the Docker image that its Dockerfile makes. "
            f"Leave out {'--environment' if options.environment else '--sandbox'}."
        )
    if missing := [name for name in agent.secrets if name not in (*options.env, *options.secrets)]:
        raise ProctorError(
            f"The agent '{agent.id}' asks for {', '.join(missing)}, and no secret enters a sandbox unasked. "
            f"Remove it from {agent.folder / CONFIG}, or add --secret {missing[0]}. "
            "Of model calls, only those by OpenAI's and Anthropic's clients find the gateway."
        )
    if agent.protocols and not options.model and agent.models:
        raise ProctorError(f"The agent '{agent.id}' needs a model. For what its kwargs name, add {agent.model_flags}")
    return replace(options, sandbox="docker")


def limits_of(agent: MleBenchAgent, limits: Limits, options: RunConfig) -> Limits:
    """An agent may give itself less time than the task does. Only the user can give it more."""
    if options.time is None and agent.seconds and agent.seconds < limits.time:
        return limits.model_copy(update={"time": float(agent.seconds)})
    return limits


def image_of(agent: Agent, options: RunConfig, keep_out: Iterable[Path]) -> str:
    from proctor.contrib.benchmarks.mle_bench.agents.image import ensure_image

    assert agent.mlebench
    with scratch() as folder:
        agent.copy_files(folder / "context", Masker(), keep_out)
        return ensure_image(agent.mlebench, folder / "context", options.image)


def warnings_about(agent: MleBenchAgent, limits: Sequence[Limits], models: Models | None) -> Iterator[str]:
    if agent.seconds and (least := min(each.time for each in limits)) < agent.seconds:
        yield (
            f"The agent's {CONFIG} counts on {format_duration(agent.seconds)}, and an attempt may have only "
            f"{format_duration(least)}. TIME_LIMIT_SECS tells it so; its kwargs are left as they are."
        )
    for name in agent.models if models else ():
        if models and name not in ((to := models.route_for(name).endpoint).name, f"{to.provider}/{to.name}"):
            yield f"The agent's kwargs name {name}, and its calls for that model go to {to.provider}/{to.name}."


def adapt(job: Job, plan: Plan, obfuscated: str) -> Job:
    """Puts the job's texts into its home as plain files, since these agents edit and move them."""
    from proctor.contrib.benchmarks.mle_bench.agents.image import in_own_home

    for path, text in {**job.texts, "/home/instructions_obfuscated.txt": obfuscated}.items():
        file = job.home / Path(path).relative_to("/home")
        file.write_text(text, encoding="utf-8")
        file.chmod(0o755 if text.startswith("#!") else 0o644)
    variables = {"HOME": "/home/nonroot", "USER": "nonroot", **job.variables}
    variables |= {older: variables[name] for older, name in _OLDER_NAMES.items() if plan.models}
    # Where the host sets no limit, the agent's own is the one that holds.
    if "STEP_LIMIT" in plan.agent.env and not (plan.models and plan.models.steps):
        variables["STEP_LIMIT"] = plan.agent.env["STEP_LIMIT"]
    *shell, command = job.command
    return replace(job, command=[*shell, in_own_home(command)], texts={}, variables=variables)
