"""Runs the `mini` command, with an agent class that takes up the trajectory of an earlier try."""

# mypy: disable-error-code="import-not-found"

import json
import os
import shlex
from pathlib import Path
from typing import Any

from minisweagent.agents.interactive import InteractiveAgent
from minisweagent.run.mini import app

TRAJECTORY = Path("/home/logs/trajectory.json")


class ResumableAgent(InteractiveAgent):  # type: ignore[misc]
    def step(self) -> Any:
        if not self.n_calls and TRAJECTORY.exists():  # type: ignore[has-type]
            saved = json.loads(TRAJECTORY.read_text())
            self.messages = saved["messages"]
            # Providers refuse a tool call that has no result.
            while self.messages[-1]["role"] in ("exit", "assistant"):
                self.messages.pop()
            self.n_calls = saved["info"]["model_stats"]["api_calls"]
        return super().step()

    def save(self, path: Path, *extras: Any) -> Any:
        partial = path.with_suffix(".partial")
        saved = super().save(partial, *extras)
        partial.replace(path)
        return saved


if __name__ == "__main__":
    # The system's profile may reset PATH in a login shell.
    Path("/home/.profile").write_text(f"export PATH={shlex.quote(os.environ['PATH'])}\n")
    app(
        [
            *("--model", f"{os.environ['PROCTOR_PROVIDER']}/{os.environ['PROCTOR_MODEL']}"),
            *("--task", Path("/home/instructions.txt").read_text()),
            *("--agent-class", "__main__.ResumableAgent", "--output", str(TRAJECTORY)),
            *("--yolo", "--exit-immediately", "--cost-limit", "0"),
            *("--config", "mini.yaml", "--config", f"environment.timeout={os.environ['TIME_LIMIT_SECS']}"),
            *shlex.split(os.environ["MINI_OPTIONS"]),
        ]
    )
