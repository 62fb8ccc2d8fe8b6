"""Runs the `mini` command, with an agent class that takes up the trajectory of an earlier try."""

# mypy: disable-error-code="import-not-found"

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from minisweagent.agents.interactive import InteractiveAgent
from minisweagent.run.mini import app

from proctor_agent.relay import start_relay

TRAJECTORY = Path("/home/logs/trajectory.json")


class ResumableAgent(InteractiveAgent):  # type: ignore[misc]
    def run(self, *arguments: Any, **options: Any) -> Any:
        result = super().run(*arguments, **options)
        if result.get("exit_status") == "RepeatedFormatError":  # `mini` would exit as if it had finished
            sys.exit("mini-swe-agent gave up, since the model's last replies had no command that it could run.")
        return result

    def step(self) -> Any:
        if not self.n_calls and TRAJECTORY.exists():  # type: ignore[has-type]
            saved = json.loads(TRAJECTORY.read_text())
            self.messages = saved["messages"]
            # Providers refuse a tool call that has no result.
            while (last := self.messages[-1]).get("role") in ("exit", "assistant") or last.get("object") == "response":
                self.messages.pop()
            self.n_calls = saved["info"]["model_stats"]["api_calls"]
        return super().step()

    def save(self, path: Path, *extras: Any) -> Any:
        partial = path.with_suffix(".partial")
        saved = super().save(partial, *extras)
        partial.replace(path)
        return saved


def model_arguments() -> list[str]:
    """Names the model, and the API in which it takes tools."""
    sdk, api = os.environ["PROCTOR_PROVIDER"], os.environ["PROCTOR_API"]
    options: dict[str, object] = {"api_base": start_relay()[sdk]}
    options["timeout"] = 1800  # a request that it abandons and sends again is paid for twice
    arguments = ["--model", f"{sdk}/{os.environ['PROCTOR_MODEL']}"]
    if api == "responses" and "--model-class" not in os.environ["MINI_OPTIONS"]:
        arguments += ["--model-class", "litellm_response"]
        options |= {"store": False, "include": ["reasoning.encrypted_content"]}
    else:
        options["_skip_responses_api_bridge"] = True  # or litellm would choose the API by the model's name
    return [*arguments, *(f"--config=model.model_kwargs.{name}={json.dumps(value)}" for name, value in options.items())]


if __name__ == "__main__":
    # The system's profile may reset PATH in a login shell.
    Path("/home/.profile").write_text(f"export PATH={shlex.quote(os.environ['PATH'])}\n")
    app(
        [
            *("--task", Path("/home/instructions.txt").read_text()),
            *("--agent-class", "__main__.ResumableAgent", "--output", str(TRAJECTORY)),
            *("--yolo", "--exit-immediately", "--cost-limit", "0"),
            *("--config", "mini.yaml", "--config", f"environment.timeout={os.environ['TIME_LIMIT_SECS']}"),
            *model_arguments(),
            *shlex.split(os.environ["MINI_OPTIONS"]),
        ]
    )
