"""Runs the OpenHands SDK's default agent, or continues the conversation of an earlier try."""

# mypy: disable-error-code="import-not-found"

import json
import os
import shlex
import sys
import uuid
from pathlib import Path
from typing import Any

from openhands.sdk import LLM, Conversation, Tool
from openhands.sdk.event import MessageEvent
from openhands.tools.preset.default import get_default_agent, get_default_condenser
from openhands.tools.terminal import TerminalTool

SECONDS_LEFT = int(os.environ["TIME_LIMIT_SECS"])


def model(prefix: str, usage: str) -> Any:
    provider = os.environ[f"{prefix}_PROVIDER"]
    settings = {
        "model": f"{provider}/{os.environ[f'{prefix}_MODEL']}",
        "base_url": os.environ[f"{provider.upper()}_BASE_URL"],
        "api_key": os.environ[f"{provider.upper()}_API_KEY"],
        "usage_id": usage,
        "timeout": 1800,  # a request that it abandons and sends again is paid for twice
    }
    return LLM(**settings | json.loads(os.environ["OPENHANDS_LLM_OPTIONS"]))


def agent() -> Any:
    default = get_default_agent(model("PROCTOR", "agent"), cli_mode=True)
    # Not tmux, which only some hosts have. By default the model is called back after 30 silent seconds.
    patient = Tool(name=TerminalTool.name, params={"terminal_type": "subprocess", "no_change_timeout_seconds": 600})
    tools = [patient if tool.name == patient.name else tool for tool in default.tools]
    condenser = get_default_condenser(model("PROCTOR_SECOND", "condenser"))
    return default.model_copy(update={"tools": tools, "condenser": condenser})


def main() -> int:
    # The system's profile may reset PATH in a login shell.
    Path("/home/.profile").write_text(f"export PATH={shlex.quote(os.environ['PATH'])}\n")
    # Or each result would reach the model between two escape codes.
    Path("/home/.inputrc").write_text("set enable-bracketed-paste off\n")
    conversation = Conversation(
        agent(),
        workspace="/home/code",
        persistence_dir="/home/.openhands/conversations",
        conversation_id=uuid.UUID(int=1),
        max_iteration_per_run=10**6,  # the attempt's limits end it
    )
    if any(isinstance(event, MessageEvent) for event in conversation.state.events):
        conversation.reject_pending_actions("The attempt was stopped while this ran.")
        conversation.send_message(
            f"You were stopped, and so were your commands. Carry on: {SECONDS_LEFT} seconds are left."
        )
    else:
        conversation.send_message(Path("/home/instructions.txt").read_text())
    conversation.run()
    status = conversation.state.execution_status.value
    conversation.close()
    print(f"OpenHands ended as: {status}")
    return 0 if status == "finished" else 1


if __name__ == "__main__":
    sys.exit(main())
