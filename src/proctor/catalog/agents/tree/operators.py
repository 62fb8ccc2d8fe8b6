"""What the models are asked: to draft, debug or improve a script, and to review its run."""

import json
import math
import re

from journal import Journal, Node, Operator

from proctor_agent import Model, clip, setting, status

TRIES = setting("TRIES", int, 1)
REMEMBERED = 20
"""Earlier nodes that a prompt describes."""

WRITER = """\
You are a machine-learning engineer. You solve a task by writing whole Python scripts, which are run for you, one at
a time, each in an empty folder. A script must stand alone: it reads the data, fits a model, prints its score by the
task's own metric on data held out from the fit (by cross-validation, where that is affordable and sound), and
writes the submission. Print that score as `Validation score: NUMBER`, and little else.
Reply with a plan of a few sentences, then the complete script in one ```python block."""

REQUESTS: dict[Operator, str] = {
    "draft": "Write a first solution. Keep it simple, with no ensemble or tuning, and unlike those tried so far.",
    "debug": "The script above failed. Name the cause, and write it again with that fixed and its approach kept.",
    "improve": "The script above is the best so far. Make one change that could improve its score and has not been "
    "tried, so that its effect can be measured. Keep its validation the same, so that the scores compare.",
}

REVIEWER = """\
You check the run of a script that was written for the task below. Reply with one JSON object and nothing else:
{"buggy": true or false, "summary": "two or three sentences", "metric": number or null}
`buggy` is true if the script failed, or if its validation is unsound, as when it scores rows that it was fitted to.
`summary` gives what was found, or the cause of the bug and its cure. `metric` is the validation score by the task's
own metric, as printed and never negated, or null if the script printed none."""


def write(model: Model, task: str, journal: Journal, operator: Operator, parent: Node | None, timeout: float) -> Node:
    parts = [_memory(journal)] if operator != "debug" else []
    if parent:
        parts += [_shown(parent), f"REVIEW\n{parent.summary}"]
    parts.append(f"{REQUESTS[operator]} It must finish within {timeout:.0f} seconds. {status()}")
    written = model.ask_until(f"{WRITER}\n\n{task}", "\n\n".join(parts), parse_script, TRIES)
    node = Node(len(journal.nodes), operator, parent.number if parent else None, *(written or ("", "")))
    if not written:
        node.output, node.summary = "", "The model wrote no script."
    return node


def review(model: Model, task: str, node: Node) -> None:
    verdict = model.ask_until(f"{REVIEWER}\n\n{task}", _shown(node), parse_review, TRIES)
    node.summary, metric = verdict or ("The review could not be read.", None)
    node.metric = None if node.fault else metric


def parse_script(text: str) -> tuple[str, str]:
    """The plan and the code. Of several blocks the longest is the script, and the others quote from it."""
    blocks = re.finditer(r"^(`{3,})[ \t]*(\w*)[^\n`]*\n(.*?)^\1[ \t\r]*$", text, re.M | re.S)
    scripts = [block for block in blocks if block[2].lower() in ("", "py", "python", "python3") and block[3].strip()]
    if not scripts:
        raise ValueError("It has no complete ```python block, with each fence on a line of its own.")
    script = max(scripts, key=lambda block: len(block[3]))
    return text.replace(script[0], "").strip(), script[3]


def parse_review(text: str) -> tuple[str, float | None]:
    """The summary, and the metric of a script that works."""
    try:
        verdict, _ = json.JSONDecoder(strict=False, parse_int=float).raw_decode(text, text.index("{"))
    except ValueError:
        raise ValueError("It holds no valid JSON object.") from None
    buggy, summary, metric = (verdict.get(key) for key in ("buggy", "summary", "metric"))
    if not (isinstance(buggy, bool) and isinstance(summary, str) and isinstance(metric, float | None)):
        raise ValueError("`buggy` must be true or false, `summary` a string, and `metric` a number or null.")
    return summary, None if buggy or metric is None or not math.isfinite(metric) else metric


def _shown(node: Node) -> str:
    return f"SCRIPT\n```python\n{node.code}```\n\nOUTPUT\n{node.output}\n{node.fault or ''}".rstrip()


def _memory(journal: Journal) -> str:
    lines = [
        f"- {clip(node.plan, 600)}\n  {'Buggy' if node.metric is None else f'Scored {node.metric}'}: "
        + clip(node.summary or "", 600)
        for node in journal.nodes
        if node.code
    ]
    return "\n".join([f"TRIED SO FAR (a {journal.direction} score is better)", *(lines[-REMEMBERED:] or ["Nothing."])])
