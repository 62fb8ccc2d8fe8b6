"""Asking the models to write a script, and to review a solution's run."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import prompts
from journal import Journal, Node, Operator

from proctor_agent import ContextError, Model, clip, setting, status

_Parsed = TypeVar("_Parsed")

TRIES = setting("TRIES", int, 1)
REMEMBERED = 20
"""Earlier nodes that a prompt describes."""
SHORTER = (2000, 300)
"""The characters that each output and the list of earlier nodes keep, after one and two prompts were too long."""
_BLOCK = re.compile(r"^(`{3,})[ \t]*(\w*)[^\n`]*\n(.*?)^\1[ \t\r]*$", re.M | re.S)


@dataclass
class Operators:
    writer: Model
    reviewer: Model
    journal: Journal
    task: str

    def write(self, operator: Operator, parent: Node | None, timeout: float) -> Node:
        def question(limit: int) -> str:
            parts = [clip(self._memory(), limit)] if operator in ("draft", "improve") else []
            if parent:
                parts.append(_shown("SCRIPT", parent, limit))
                parts.append(f"REVIEW\n{parent.summary}" if parent.summary else "That module failed.")
            time = f"A script has {timeout:.0f} seconds at most, and only half of the time that is left when it starts."
            return "\n\n".join([*parts, f"{prompts.REQUESTS[operator]}\n{time} {status()}"])

        parse = _parse_look if operator == "look" else parse_script
        plan, code = self._ask(self.writer, prompts.WRITER, operator, question, parse) or ("", "")
        nodes = self.journal.preparation if operator in ("look", "split") else self.journal.nodes
        nodes.append(node := Node(len(nodes), operator, parent.number if parent else None, plan, code))
        if not code:
            node.output, node.summary = "", "The model wrote no script."
        return node

    def review(self, node: Node) -> None:
        def question(limit: int) -> str:
            parents = [] if node.parent is None else [_shown("ITS PARENT", self.journal.nodes[node.parent], limit)]
            return "\n\n".join([*parents, _shown("THE SCRIPT TO CHECK", node, limit)])

        verdict = self._ask(self.reviewer, prompts.REVIEWER, node.operator, question, parse_review)
        # A score on the fixed split needs no reader, so only a verdict of buggy can take it away.
        buggy, node.summary, reported = verdict or (False, "The review could not be read.", None)
        if not (buggy or node.fault):
            node.metric = node.measured if self.journal.split() else reported

    def _ask(
        self,
        model: Model,
        role: str,
        operator: Operator,
        question: Callable[[int], str],
        parse: Callable[[str], _Parsed],
    ) -> _Parsed | None:
        """Asks a question, and asks it again more briefly if it is over the model's context."""

        def ask(limit: int) -> _Parsed | None:
            system = "\n\n".join([role, self.task, *self._findings(operator, limit)])
            return model.ask_until(system, question(limit), parse, TRIES)

        for limit in (2**31, *SHORTER[:-1]):
            with suppress(ContextError):
                return ask(limit)
            print("The prompt was too long for the model, so it is shortened.")
        return ask(SHORTER[-1])

    def _findings(self, operator: Operator, limit: int) -> list[str]:
        looks = [node for node in self.journal.prepared("look") if node.code]
        parts = [f"A LOOK AT THE DATA\n{clip(node.plan, limit)}\n{clip(node.output or '', limit)}" for node in looks]
        if operator not in ("look", "split"):
            split = self.journal.split()
            parts.append(prompts.FIXED_SPLIT.format(**vars(split)) if split else prompts.LAST_FIFTH)
        return parts

    def _memory(self) -> str:
        lines = [
            f"- {clip(node.plan, 600)}\n  {'Buggy' if node.metric is None else f'Scored {node.metric}'}: "
            + clip(node.summary or "", 600)
            for node in self.journal.nodes
            if node.code
        ]
        heading = f"TRIED SO FAR (a {self.journal.direction} score is better)"
        return "\n".join([heading, *(lines[-REMEMBERED:] or ["Nothing."])])


def parse_script(text: str) -> tuple[str, str]:
    """The plan and the code. The script is the longest Python block; the others quote from it or its output."""
    blocks = _BLOCK.finditer(text)
    scripts = [block for block in blocks if block[2].lower() in ("", "py", "python", "python3") and block[3].strip()]
    is_open = re.search(r"^`{3,}[ \t]*py", _BLOCK.sub("", text), re.M | re.I)
    if is_open or not scripts:
        raise ValueError("It has no complete ```python block, with each fence on a line of its own.")
    script = max(scripts, key=lambda block: (bool(block[2]), len(block[3])))
    return text.replace(script[0], "").strip(), script[3]


def parse_review(text: str) -> tuple[bool, str, float | None]:
    """Whether the script is buggy, the summary, and the score that the reviewer read."""
    try:
        verdict, _ = json.JSONDecoder(strict=False, parse_int=float).raw_decode(text, text.index("{"))
    except ValueError:
        raise ValueError("It holds no valid JSON object.") from None
    buggy, summary, metric = (verdict.get(key) for key in ("buggy", "summary", "metric"))
    if not (isinstance(buggy, bool) and isinstance(summary, str) and isinstance(metric, float | None)):
        raise ValueError("`buggy` must be true or false, `summary` a string, and `metric` a number or null.")
    return buggy, summary, metric if metric is not None and math.isfinite(metric) else None


def _parse_look(text: str) -> tuple[str, str]:
    """Words without a script say that the looks are over. An empty reply says nothing."""
    return parse_script(text) if "```" in text or not text.strip() else (text.strip(), "")


def _shown(heading: str, node: Node, limit: int) -> str:
    score = "" if node.measured is None else f"Validation score on the fixed split: {node.measured}"
    lines = [clip(node.output or "", limit), clip(node.fault or "", limit), score]
    return f"{heading}\n```python\n{node.code}```\n\nOUTPUT\n" + "\n".join(filter(None, lines))
