"""What a run does differently for an agent that was written for MLE-bench."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from proctor.agents.agent import Agent, AgentConfig
from proctor.contrib.benchmarks.mle_bench.agents.config import CONFIG, AgentEntry, holds_agents, read_agent
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError
from proctor.core.schemas import schema_number
from proctor.core.units import format_duration
from proctor.records.plan import Plan
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Job
from proctor.sandbox.registry import SANDBOXES

_OLDER_NAMES = {"OPENAI_API_BASE": "OPENAI_BASE_URL", "ANTHROPIC_API_URL": "ANTHROPIC_BASE_URL"}
"""The base image has openai 0.28 and LangChain, which read these."""


class MleBenchAgent(AgentEntry):
    """What an entry of a config.yaml asks of a run."""

    format = "mle-bench"

    def options(self, options: RunConfig) -> RunConfig:
        sandbox = options.sandbox or "docker"
        if not SANDBOXES.get(sandbox).runs_images or options.environment:
            raise ProctorError(
                f"The agent '{self.id}' runs in the Docker image that its Dockerfile makes. "
                f"Leave out {'--environment' if options.environment else '--sandbox'}."
            )
        if missing := [name for name in self.secrets if name not in (*options.env, *options.secrets)]:
            raise ProctorError(
                f"The agent '{self.id}' asks for {', '.join(missing)}, and no secret enters a sandbox unasked. "
                f"Remove it from {self.folder / CONFIG}, or add --secret {missing[0]}. "
                "Of model calls, only those by OpenAI's and Anthropic's clients find the gateway."
            )
        if self.protocols and not options.model and self.models:
            raise ProctorError(f"The agent '{self.id}' needs a model. For what its kwargs name, add {self.model_flags}")
        return replace(options, sandbox=sandbox)

    def limits(self, limits: Limits, options: RunConfig) -> Limits:
        """An agent may give itself less time than the task does. Only the user can give it more."""
        if options.time is None and self.seconds and self.seconds < limits.time:
            return limits.model_copy(update={"time": float(self.seconds)})
        return limits

    def image(self, context: Path, prebuilt: str | None) -> str:
        from proctor.contrib.benchmarks.mle_bench.agents.image import ensure_image

        return ensure_image(self, context, prebuilt)

    def warnings(self, limits: Sequence[Limits], route: Callable[[str], str] | None) -> list[str]:
        warnings, least = [], min(each.time for each in limits)
        if self.seconds and least < self.seconds:
            warnings.append(
                f"The agent's {CONFIG} counts on {format_duration(self.seconds)}, and an attempt may have only "
                f"{format_duration(least)}. TIME_LIMIT_SECS tells it so; its kwargs are left as they are."
            )
        for name in self.models:
            served = route(name) if route else name
            if name not in (served, served.partition("/")[2]):
                warnings.append(f"The agent's kwargs name {name}, and its calls for that model go to {served}.")
        return warnings


class MleBenchFormat:
    """A folder with a config.yaml, a Dockerfile and a start.sh."""

    def read(self, folder: Path, agent_id: str | None) -> Agent | None:
        if not (agent_id or (folder / CONFIG).is_file()):
            if holds_agents(folder):
                raise ProctorError(f"{folder} holds agents for MLE-bench. Choose one, as with --agent-id dummy.")
            return None
        found = MleBenchAgent(**vars(read_agent(folder, agent_id)))
        config = {
            "schema": schema_number(AgentConfig),
            "name": found.name,
            "command": found.command,
            "env": found.variables,
        }
        config |= {"protocols": found.protocols, "submits": ["table"]}
        return Agent(AgentConfig.parse(config, found.folder / CONFIG), found.folder, found)

    def adapt(self, job: Job, plan: Plan, obfuscated: str) -> Job:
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


FORMAT = MleBenchFormat()
