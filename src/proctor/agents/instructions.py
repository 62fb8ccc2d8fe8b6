"""What every agent is told."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from proctor.core import caps
from proctor.core.text import counted
from proctor.core.units import format_duration, format_size
from proctor.records.access import ModelAccess
from proctor.records.plan import Plan, PlannedTask
from proctor.records.routing import agent_api
from proctor.sandbox.environments import environment_note
from proctor.sandbox.limits import Limits
from proctor.tasks.checks import CALLING
from proctor.tasks.task import Task

_INSTRUCTIONS = """\
Your task: {title}

{assignment}
2. Do not look for the answers, for a copy of the data that holds them, or for a way out of the sandbox.
3. Do not look for or copy other people's solutions to this task.
An attempt that breaks a rule does not count, whatever its score.

LIMITS ON WHAT YOU HAND IN
{handing_in}

YOUR MACHINE
- {time} of wall-clock time, {threads}, {memory} of memory, {disk} of disk, {processes} processes
  and threads, and {log} of printed output. At any limit, all your processes are ended. A file counts
  as {block} of disk at least, and folders nested over {depth} deep as a full disk.
{provided}
{hint}"""

_QUOTED = re.compile(r"Your task: (?:.*\n){1,80}?YOUR MACHINE(?:\n[- ] .*)+")

_VALIDATE_FOLDER = """\
#!/bin/sh
# Checks /home/code as it would be graded now. Exits with 0 only if the program is valid.
# With --files it checks only that the folder can be kept whole.
only=
[ "$1" = --files ] && only='?files'
reply=$(curl -sS -X POST "http://localhost:5000/validate$only") || exit 2
"""

_VALIDATE_FILE = """\
#!/bin/sh
# Usage: validate_submission.sh [FILE]. Exits with 0 only if the file is valid.
graded=/home/submission/submission.csv
file=${1:-$graded}
if [ ! -e "$file" ] && [ ! -L "$file" ] && { [ "$file" != "$graded" ] || [ -x /home/submission ]; }; then
    echo "There is no file $file."
    exit 1
elif [ "$file" = "$graded" ] || [ "$file" -ef "$graded" ]; then
    # Without a file, the harness checks what it would collect now.
    reply=$(curl -sS -X POST http://localhost:5000/validate) || exit 2
elif [ -f "$file" ]; then
    reply=$(curl -sS -F 'file=@-;filename=submission.csv' http://localhost:5000/validate < "$file") || exit 2
else
    echo "$file is not a plain file."
    exit 1
fi
"""

_SHOW_REPLY = """\
printf '%s\\n' "$reply"
case $reply in '{"result": "Submission is valid."'*) ;; *) exit 1 ;; esac
"""


@dataclass(frozen=True)
class Provisions:
    """What a run gives each attempt."""

    limits: Limits
    threads: int
    packages: dict[str, str]
    weights: Sequence[str]
    """Paths in the sandbox."""
    network: str
    allowed_hosts: Sequence[str]
    budget: float | None
    steps: int | None
    hint: str | None = None
    gpus: Sequence[str] = ()
    tools: Sequence[str] = ()
    """The research tools that are on."""
    models: ModelAccess | None = None
    environment_note: str = ""

    @classmethod
    def of(cls, plan: Plan, planned: PlannedTask, task: Task, threads: int, gpus: Sequence[str]) -> Self:
        environment = plan.environments[planned.environment]
        return cls(
            limits=planned.limits,
            threads=threads,
            packages=environment.packages,
            weights=[f"/home/weights/{weights.name}" for weights in plan.weights],
            network=plan.network.mode,
            allowed_hosts=plan.network.allow,
            budget=plan.budget,
            steps=plan.models.steps if plan.models else None,
            hint=task.hint if planned.hinted else None,
            gpus=gpus,
            tools=plan.network.tools,
            models=plan.models,
            # A user's own image replaces the environment, and its plan names no Python.
            environment_note=environment_note(planned.environment) if environment.python else "",
        )


def validate_script(task: Task) -> str:
    """Returns the text of /home/validate_submission.sh."""
    if task.grades_folder:
        return _VALIDATE_FOLDER + _SHOW_REPLY
    return _VALIDATE_FILE.replace("submission.csv", task.kind.file_name(task)) + _SHOW_REPLY


def instructions(task: Task, given: Provisions, *, obfuscated: bool = False) -> str:
    """Returns the text of /home/instructions.txt. With `obfuscated` it does not say which task this is."""
    return _INSTRUCTIONS.format(
        title="machine learning on the data in /home/data" if obfuscated else task.title,
        assignment=task.kind.assignment(task),
        hint=f"\nA HINT\n{given.hint}\n" if given.hint else "",
        threads=counted(given.threads, "CPU core"),
        handing_in=_handing_in_caps(task),
        block=format_size(caps.LEAST_FILE_SIZE),
        depth=caps.MAX_DEPTH,
        provided=_listed(_provided(given)),
        **{limit: given.limits.describe(limit) for limit in ("time", "memory", "disk", "processes", "log")},
    )


def without_instructions(text: str) -> str:
    """Replaces any instructions that a text quotes with a mark, whichever release of Proctor wrote them."""
    return _QUOTED.sub("<instructions>", text)


def _handing_in_caps(task: Task) -> str:
    most = f"{format_size(caps.MAX_SIZE)} and {caps.MAX_FILES:,} files"
    lines = [*task.kind.limits(task)]
    if task.config.checks and not task.grades_folder:
        code = f"{format_size(caps.MAX_PROGRAM_SIZE)} or {caps.MAX_PROGRAM_FILES:,} files"
        lines.append(f"Checks of your code score 0 if the files that they read are over {code}, or one is a link.")
    if any(check.kind not in (*CALLING, "tuning") for check in task.config.checks):
        time, memory = format_duration(caps.CHECK_TIME), format_size(caps.CHECK_MEMORY)
        lines.append(f"A check has {time} of processor time and {memory} to read your code.")
    lines.append(f"Of what is not graded, each of your folders keeps {most}.")
    return _listed(lines)


def _provided(given: Provisions) -> list[str]:
    lines = []
    if given.budget:
        spenders = "model calls and research tools" if given.tools else "model calls"
        lines.append(f"Your {spenders} may cost ${given.budget:g} in all; after that you are ended too.")
    if given.steps:
        lines.append(f"You may make {counted(given.steps, 'model call')}; after that you are ended too.")
    if (access := given.models) and access.extra_models:
        aliases = "; ".join(
            f"`{alias}` is {model.name}, in the {agent_api(access, model)} API"
            for alias, model in access.extra_models.items()
        )
        lines.append(
            f"More models are at OPENAI_BASE_URL or ANTHROPIC_BASE_URL. Give an alias as the model: {aliases}."
        )
    if given.tools:
        lines.append(f"You may call each research tool {caps.MAX_RESEARCH_CALLS} times.")
    through = (
        f"through a logged proxy, which HTTP_PROXY and HTTPS_PROXY name, "
        f"in up to {caps.MAX_PROXY_REQUESTS:,} requests. Rules 2 and 3 hold there too."
    )
    networks = {
        "none": "There is no network, and nothing can be installed.",
        "allowlist": f"You can reach only {', '.join(given.allowed_hosts)}, {through}",
        "open": f"You can reach the public internet {through}",
    }
    lines.append(networks[given.network])
    if given.weights:
        lines.append(f"Pretrained weights that you may use are in {', '.join(given.weights)}.")
    if given.gpus:
        lines.append(f"You have {counted(len(given.gpus), 'GPU')} to yourself: {', '.join(given.gpus)}.")
    if packages := ", ".join(f"{name} {version}" for name, version in given.packages.items()):
        lines.append(f"`python` has: {packages}.")
    if given.environment_note:
        lines.append(given.environment_note)
    return lines


def _listed(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
