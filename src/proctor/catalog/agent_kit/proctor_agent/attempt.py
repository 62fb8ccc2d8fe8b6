"""What the harness tells an agent, and does for it."""

import json
import math
import os
import re
import sys
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TypeVar

from proctor_agent.commands import run_command
from proctor_agent.transport import Json, request

_Number = TypeVar("_Number", int, float)


@dataclass(frozen=True)
class Status:
    seconds_left: float
    dollars_left: float | None
    steps_left: int | None
    """Both are None without a limit."""
    cost: float
    tools: list[str]
    """The research tools that are on."""

    def __str__(self) -> str:
        minutes, seconds = divmod(max(int(self.seconds_left), 0), 60)
        parts = [f"{minutes} min {seconds} s"]
        if self.dollars_left is not None:
            parts.append(f"${self.dollars_left:.2f}")
        if self.steps_left is not None:
            parts.append(f"{self.steps_left} model calls")
        return f"Left: {', '.join(parts)}."


def status() -> Status:
    facts = json.loads(request(f"{os.environ['PROCTOR_GATEWAY']}/status")[1])
    return Status(**{field.name: facts[field.name] for field in fields(Status)})


def research(tool: str, **arguments: str) -> list[Json]:
    """The results of one of `status().tools`. Raises OSError if it fails."""
    code, text = request(f"{os.environ['PROCTOR_GATEWAY']}/tools/{tool}", arguments)
    if code != 200:
        raise OSError(f"{tool} answered {code}: {text}")
    results: list[Json] = json.loads(text)["results"]
    return results


def read_task(*, research_tools: bool = True) -> str:
    """The instructions and the task's description, for a prompt. Without `research_tools` they offer none."""
    files = (_home() / "instructions.txt", Path(os.environ["DATA_DIR"], "description.md"))
    instructions, description = (file.read_text(encoding="utf-8", errors="replace").strip() for file in files)
    if not research_tools:
        instructions = re.sub(r"\n- You may call each research tool .*", "", instructions)
    return f"{instructions}\n\nTHE TASK'S description.md\n{description}"


def submission_problem(file: Path | None = None) -> str | None:
    """Why the submission, or another file, could not be scored. None if it is valid."""
    checked = run_command([_home() / "validate_submission.sh", *([file] if file else [])], timeout=600)
    return None if checked.exit_code == 0 else checked.output.strip() or "The validator gave no answer."


def setting(name: str, kind: type[_Number], least: float = 0, most: float = math.inf) -> _Number:
    """A number from agent.toml's [env], or from --env. A wrong one ends the agent with a message."""
    text = os.environ.get(name, "")
    try:
        if least <= (number := kind(text)) <= most:
            return number
    except ValueError:
        pass
    wanted = "a whole number" if kind is int else "a number"
    span = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
    sys.exit(f"{name} is '{text}', but must be {wanted} {span}. Set it with --env {name}=NUMBER.")


def _home() -> Path:
    return Path(os.environ["AGENT_DIR"]).parent  # it is not /home under --sandbox none
