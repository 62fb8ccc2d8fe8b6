"""The search of the `tree` agent, from logs/state.json. The agent wrote that file, so nothing in it is trusted."""

import json
from dataclasses import dataclass
from typing import Any

from proctor.metrics.metric import Direction

STATE = "logs/state.json"
MOST_BYTES = 2**25

_MOST_NODES = 500
_MOST_CHARACTERS = 8000
_TEXTS = ("plan", "summary", "fault", "code", "output")


@dataclass
class TreeNode:
    number: int
    parent: int | None
    operator: str
    metric: float | None
    texts: dict[str, str]
    depth: int = 0
    row: int = 0
    """A first child is drawn in its parent's row."""

    @property
    def state(self) -> str:
        if self.metric is not None:
            return "working"
        return "buggy" if self.texts["summary"] or self.texts["fault"] else "not reviewed"


@dataclass(frozen=True)
class Tree:
    nodes: list[TreeNode]
    best: TreeNode | None
    left_out: int


def tree_of(data: bytes, direction: Direction) -> Tree | None:
    """Parses and lays out a search tree. Returns None unless the data holds a list of nodes."""
    try:
        state = json.loads(data)
        stored = state["nodes"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    if not isinstance(stored, list):
        return None
    nodes = [_node(at, each if isinstance(each, dict) else {}) for at, each in enumerate(stored[:_MOST_NODES])]
    _lay_out(nodes)
    sign = -1 if direction == "higher" else 1
    working = [(sign * node.metric, node.number) for node in nodes if node.metric is not None]
    best = state.get("best", min(working)[1] if working else None)  # runs of format 1 and 2 do not name it
    return Tree(nodes, next((node for node in nodes if node.number == best), None), len(stored) - len(nodes))


def _node(number: int, stored: dict[str, Any]) -> TreeNode:
    parent, operator, metric = stored.get("parent"), stored.get("operator"), stored.get("metric")
    is_number = type(metric) in (int, float) and abs(stored["metric"]) < 1e300  # false for NaN too
    return TreeNode(
        number,
        parent if type(parent) is int and 0 <= parent < number else None,  # an earlier one, so there is no cycle
        operator if operator in ("draft", "debug", "improve") else "unknown",
        float(stored["metric"]) if is_number else None,
        {name: _text(stored.get(name)) for name in _TEXTS},
    )


def _text(value: object) -> str:
    text = value if isinstance(value, str) else ""
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}\n[The rest is in {STATE}]"


def _lay_out(nodes: list[TreeNode]) -> None:
    children: dict[int | None, list[TreeNode]] = {}
    for node in nodes:
        children.setdefault(node.parent, []).append(node)
        node.depth = 0 if node.parent is None else nodes[node.parent].depth + 1
    row, waiting = 0, children.get(None, [])[::-1]
    while waiting:
        node = waiting.pop()
        node.row = row
        waiting += children.get(node.number, [])[::-1]
        row += node.number not in children
