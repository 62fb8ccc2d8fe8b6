"""Runs the OpenHands SDK's default agent, or continues the conversation of an earlier try."""

# mypy: disable-error-code="import-not-found"

import json
import os
import re
import shlex
import sys
import uuid
from pathlib import Path
from typing import Any

import litellm
import openhands.sdk.llm.llm
from openhands.sdk import LLM, Conversation, Tool
from openhands.sdk.event import MessageEvent
from openhands.tools.preset.default import get_default_agent, get_default_condenser
from openhands.tools.terminal import TerminalTool

from proctor_agent.relay import start_relay

SECONDS_LEFT = int(os.environ["TIME_LIMIT_SECS"])
OPTIONS = json.loads(os.environ["OPENHANDS_LLM_OPTIONS"])
# What the SDK allows a model that it knows. litellm gives a newer Claude 4,096, which thinking alone can spend.
MAX_TOKENS = 16_384


def model(prefix: str, usage: str, addresses: dict[str, str]) -> Any:
    sdk, name = os.environ[f"{prefix}_PROVIDER"], os.environ[f"{prefix}_MODEL"]
    settings = {
        "model": f"{sdk}/{name}",
        "base_url": addresses[sdk],
        "api_key": os.environ[f"{sdk.upper()}_API_KEY"],
        "usage_id": usage,
        "timeout": 1800,  # a request that it abandons and sends again is paid for twice
        "prompt_cache_retention": None,  # Azure refuses it, under the same names as OpenAI's
    }
    return LLM(**settings | api_settings(os.environ[f"{prefix}_API"], name) | OPTIONS)


def api_settings(api: str, name: str) -> dict[str, Any]:
    """The SDK takes every server with OpenAI's API for OpenAI, and guesses the rest from the model's name."""
    if api == "responses":
        # Only for a model that it knows to reason does it ask for the reasoning, which must be sent back.
        return {"api_mode": "responses", "capability_overrides": {"supports_reasoning_effort": True}}
    if api == "messages":
        return {"api_mode": "chat", "capability_overrides": {"supports_prompt_cache": True}}
    if re.match(r"(gpt-|o)\d", name):
        return {}
    plain = {"supports_prompt_cache_key": False, "supports_prompt_cache": False}
    return {"api_mode": "chat", "force_string_serializer": True, "capability_overrides": plain}


def completion(**request: Any) -> Any:
    """Calls litellm with the limit's older name, which all providers take. It renames it for OpenAI's newer models."""
    limit = request.pop("max_completion_tokens", None)
    if limit or request.get("custom_llm_provider") == "anthropic":
        request.setdefault("max_tokens", limit or MAX_TOKENS)
    return litellm.completion(**request, _skip_responses_api_bridge=True)


def agent() -> Any:
    addresses = start_relay()
    openhands.sdk.llm.llm.litellm_completion = completion
    default = get_default_agent(model("PROCTOR", "agent", addresses), cli_mode=True)
    # Not tmux, which only some hosts have. By default the model is called back after 30 silent seconds.
    patient = Tool(name=TerminalTool.name, params={"terminal_type": "subprocess", "no_change_timeout_seconds": 600})
    tools = [patient if tool.name == patient.name else tool for tool in default.tools]
    condenser = get_default_condenser(model("PROCTOR_SECOND", "condenser", addresses))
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
