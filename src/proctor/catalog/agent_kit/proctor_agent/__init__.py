"""Helpers for an agent that calls a model. `kit = true` in agent.toml copies them beside its files.

The kit runs in the sandbox, needs only the standard library, and never imports Proctor.
"""

from proctor_agent.attempt import Status, read_task, research, setting, status, submission_problem
from proctor_agent.commands import Finished, clip, run_command
from proctor_agent.errors import ContextError, ModelError
from proctor_agent.images import read_image
from proctor_agent.model import Model
from proctor_agent.replies import Call, Message, Reply
from proctor_agent.state import load_state, save_state
from proctor_agent.tools import Tool, call_tool

__all__ = [
    "Call",
    "ContextError",
    "Finished",
    "Message",
    "Model",
    "ModelError",
    "Reply",
    "Status",
    "Tool",
    "call_tool",
    "clip",
    "load_state",
    "read_image",
    "read_task",
    "research",
    "run_command",
    "save_state",
    "setting",
    "status",
    "submission_problem",
]
