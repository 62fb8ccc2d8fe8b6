"""What the model says to each agent in a cell of the matrix.

Each script hands in a poor solution, runs a command that the test stops, fills the context with two long turns, and
then hands in the best solution. The task is `episodes.line_task`.
"""

import json
import shlex
from dataclasses import dataclass

from scaffolds import tree_replies
from scaffolds.test_planner import step
from scaffolds.tree_replies import reviewed, written

from support.provider import Reply

ROOM = 16_000
"""The tokens that the context holds beyond the agent's first request."""
LONG = "\n".join(["The line through these points is a straight one, as far as I can see from here."] * 430)
"""A little over half of that room."""
REMEMBERED = "remember-42"
"""A command prints this before the stop."""
SUMMARY = "So far I have handed in a line that is too high."

_REMEMBER = "echo remember-$((6 * 7))"
_ASKS_FOR_SUMMARY = {
    "react": "write the hand-off note",
    "claude-code": "Respond with TEXT ONLY",
    "codex": "CONTEXT CHECKPOINT COMPACTION",
    "openhands": "state summary",
}


@dataclass
class Script:
    replies: list
    """Each is a Reply, or a function from the request to one."""
    stop: int
    """The index of the reply during whose command the run is stopped."""
    settings: tuple = ()
    summary_request: str | None = None
    """The words by which the agent asks for a summary of its conversation."""
    goes_on: bool = True
    """Whether the agent has any way to shorten a full context."""


def script_for(agent, pause):
    """`pause` is a shell command that the test can find and stop."""
    if agent in ("tree", "planner", "aide"):
        # Two of them run a stopped script again.
        once = f"[ -e /tmp/paused ] || {{ touch /tmp/paused; {pause}; }}"
        return {"tree": _tree, "planner": _planner, "aide": _aide}[agent](f"import os\nos.system({once!r})\n")
    if agent in ("codex", "claude-code"):
        pause = f"sleep 1; {pause}"  # they save their sessions in the background
    replies = [
        shell(agent, "ls /home/data", _REMEMBER),
        shell(agent, hand_in(3)),
        shell(agent, f"bash -c {shlex.quote(pause)}"),
        shell(agent, hand_in(2), text=f"First.\n{LONG}"),
        shell(agent, hand_in(1), text=f"Second.\n{LONG}"),
        shell(agent, hand_in(0)),
        farewell(agent),
    ]
    return Script(replies, 2, summary_request=_ASKS_FOR_SUMMARY.get(agent), goes_on=agent in _ASKS_FOR_SUMMARY)


def shortest_script(agent):
    """Hands in the best solution and ends."""
    if agent == "tree":
        replies = [written(tree_replies.VALIDATION), written(tree_replies.shifted(0)), reviewed()]
        return Script(replies, 0, ("LOOKS=0", "NODES=1"))
    if agent == "aide":
        return Script([solution(0), review(0)], 0, ("AIDE_OPTIONS=agent.steps=1",))
    if agent == "planner":
        return Script([_write_submission(0), step("finish")], 0)
    return Script([shell(agent, hand_in(0)), farewell(agent)], 0)


def predictions(error):
    return "id,y\n" + "".join(f"{id},{id + error}\n" for id in range(1, 5))


def hand_in(error):
    return f"printf {predictions(error)!r} > /home/submission/submission.csv"


def shell(agent, *commands, text="Next."):
    """One turn, with a call of the agent's shell for each command."""

    def reply(request):
        return Reply(text, [_shell_call(agent, command, request.tools) for command in commands])

    return reply


def farewell(agent):
    if agent == "mini-swe-agent":
        return shell(agent, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
    calls = {"react": [("end", {})], "openhands": [("finish", {"message": "Done."})]}
    return Reply("Done.", calls.get(agent, []))


def _shell_call(agent, command, tools):
    if agent != "codex":
        names = {"react": "shell", "claude-code": "Bash", "mini-swe-agent": "bash", "openhands": "terminal"}
        return names[agent], {"command": command}
    arguments = {"cmd": command, "yield_time_ms": 30000}
    if "exec_command" in tools:
        return "exec_command", arguments
    # OpenAI's own models get one free-form tool, which takes JavaScript.
    return "exec", f'// @exec: {{"yield_time_ms": 60000}}\ntext(await tools.exec_command({json.dumps(arguments)}))'


def _tree(pause):
    replies = [
        written(f"{pause}print('remember-%d' % 42)", f"First.\n{LONG}"),
        written("print('Nothing more.')", f"Second.\n{LONG}"),
        Reply("I forgot the script."),
        written(tree_replies.VALIDATION),
        *(written(tree_replies.shifted(3)), reviewed()),
        *(written(tree_replies.shifted(0)), reviewed()),
    ]
    return Script(replies, 0, ("LOOKS=2", "NODES=2"))


def _write_submission(error, **fields):
    return step("write_file", **fields, path="/home/submission/submission.csv", content=predictions(error))


def _planner(pause):
    replies = [
        Reply("I forgot the fields."),
        step("write_file", path="look.py", content=f"{pause}print('remember-%d' % 42)"),
        step("run_script", path="look.py"),
        _write_submission(2, plan=f"First.\n{LONG}"),
        _write_submission(1, plan=f"Second.\n{LONG}"),
        _write_submission(0),
        step("finish"),
    ]
    return Script(replies, 2)


def solution(error, plan="A line.", before=""):
    """A reply to AIDE."""
    return written(f"{before}open('./working/submission.csv', 'w').write({predictions(error)!r})", plan)


def review(metric, **changes):
    verdict = {"is_bug": False, "summary": "It ran.", "metric": metric, "lower_is_better": True}
    return Reply("Here it is.", [("submit_review", verdict | changes)])


def _aide(pause):
    replies = [
        *(solution(3), review(3, summary=REMEMBERED)),
        solution(5, before=pause),
        *(solution(2, f"First.\n{LONG}"), review(2)),
        *(solution(1, f"Second.\n{LONG}"), review(1)),
    ]
    return Script(replies, 2, goes_on=False)
