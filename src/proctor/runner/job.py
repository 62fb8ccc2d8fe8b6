"""The sandbox job that runs an agent: its command, instructions, mounts and environment variables."""

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from proctor.agents.formats import AGENT_FORMATS
from proctor.agents.instructions import Provisions, instructions, validate_script
from proctor.records.access import sdk_for
from proctor.records.layout import CONSOLE_LOG
from proctor.records.plan import Plan
from proctor.records.routing import agent_api
from proctor.records.secrets import with_secrets
from proctor.runner.context import Try
from proctor.runner.services import GATEWAY_PORT, PROXY_PORT, Services
from proctor.runner.workspace import Workspace
from proctor.sandbox.gpus import Gpu
from proctor.sandbox.protocol import Accept, Job

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
    "PYTHON_CPU_COUNT",
)
_MANY_STEPS = 10**6
_DUMMY_KEY = "proctor-dummy-key"


def agent_job(
    current: Try, space: Workspace, services: Services, ports: Mapping[int, Accept], gpus: Sequence[Gpu]
) -> Job:
    context, ready, cores = current.context, current.ready, len(current.cores)
    plan, task, limits = context.plan, ready.task, ready.planned.limits
    secrets = context.resources.secrets
    seconds_left = max(1.0, limits.time - services.seconds()) if space.continued else limits.time
    weights = {f"/home/weights/{name}": folder for name, folder in context.resources.weights.items()}
    provisions = Provisions.of(plan, ready.planned, task, cores, [gpu.name for gpu in gpus])
    command = plan.agent.resume if space.continued and plan.agent.resume else plan.agent.command
    if ready.planned.kind not in plan.agent.submits:
        command = f"echo {shlex.quote(f'This agent cannot hand in a {ready.planned.kind}.')}; exit 1"
    job = Job(
        command=["/bin/sh", "-c", with_secrets(command, secrets)],
        scratch=space.job,
        log=current.folder / CONSOLE_LOG,
        environment=ready.environment,
        agent_environment=context.resources.agent_environment,
        limits=limits.model_copy(update={"time": seconds_left}),
        mounts={**ready.data.mounts("/home/data", confined=context.resources.sandbox.binds_mounts), **weights},
        texts={
            "/home/instructions.txt": instructions(task, provisions),
            "/home/validate_submission.sh": validate_script(task),
        },
        variables={
            **dict.fromkeys(_THREAD_VARIABLES, str(cores)),
            "OMP_WAIT_POLICY": "passive",  # threads that spin while they wait are ten times slower on shared cores
            "PYTHONUNBUFFERED": "1",  # or the last output of an agent that is ended would be lost
            **{name: with_secrets(value, secrets) for name, value in plan.agent.env.items()},
            **secrets,
            **_model_variables(plan),
            **_proxy_variables(plan),
            "PROCTOR_SEED": str(current.seed),
            "COMPETITION_ID": task.public_id,
            "TIME_LIMIT_SECS": str(math.ceil(seconds_left)),
            "STEP_LIMIT": str(int(min(services.meter.steps.left, _MANY_STEPS))),  # finite, since agents compute with it
            "DATA_DIR": "/home/data",
            "SUBMISSION_DIR": "/home/submission",
            "LOGS_DIR": "/home/logs",
            "CODE_DIR": "/home/code",
            "AGENT_DIR": "/home/agent",
        },
        workdir="/home/code",
        ports=ports,
        hidden=[
            context.run,
            *task.secret_paths,
            *(Path(other.origin) for other in plan.tasks if other.origin != other.id),
        ],
        should_stop=services.should_stop,
        gpus=gpus,
        image=context.resources.image,
        log_filter=context.resources.masker.stream,
    )
    if plan.agent.format_name:
        return AGENT_FORMATS.get(plan.agent.format_name).adapt(
            job, plan, instructions(task, provisions, obfuscated=True)
        )
    return job


def _model_variables(plan: Plan) -> dict[str, str]:
    gateway = f"http://localhost:{GATEWAY_PORT}"
    variables = {"PROCTOR_GATEWAY": gateway}
    if not (access := plan.models):
        return variables
    variables |= {
        "OPENAI_BASE_URL": f"{gateway}/v1",
        "ANTHROPIC_BASE_URL": gateway,
        "OPENAI_API_KEY": _DUMMY_KEY,
        "ANTHROPIC_API_KEY": _DUMMY_KEY,
    }
    first, second = access.model, access.second_model or access.model
    for prefix, model in (("PROCTOR", first), ("PROCTOR_SECOND", second)):
        api = agent_api(access, model)
        variables |= {f"{prefix}_PROVIDER": sdk_for(api), f"{prefix}_API": api, f"{prefix}_MODEL": model.name}
    if second.name == first.name and second.provider != first.provider:  # the name alone means the first
        variables["PROCTOR_SECOND_MODEL"] = second.id
    if any("gemini" in model.apis for model in access.all):
        variables |= {"GOOGLE_GEMINI_BASE_URL": gateway, "GEMINI_API_KEY": _DUMMY_KEY}
    if access.extra_models:
        apis = {alias: agent_api(access, model) for alias, model in access.extra_models.items()}
        variables["PROCTOR_EXTRA_MODELS"] = json.dumps(apis)
    if access.reasoning_effort:
        variables["PROCTOR_REASONING_EFFORT"] = access.reasoning_effort
    return variables


def _proxy_variables(plan: Plan) -> dict[str, str]:
    if plan.network.mode == "none":
        return {}
    # 127.0.0.1 is the sandbox's own, unless the user has listed the host's.
    own = "localhost" if any(entry.startswith("127.0.0.1") for entry in plan.network.allow) else "localhost,127.0.0.1"
    proxy = f"http://localhost:{PROXY_PORT}"
    variables = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": own}
    return variables | {name.upper(): value for name, value in variables.items()}
