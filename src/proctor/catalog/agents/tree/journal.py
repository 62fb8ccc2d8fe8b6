"""Every script that the search has tried."""

from dataclasses import dataclass
from typing import Literal

Operator = Literal["draft", "debug", "improve"]


@dataclass
class Node:
    """It is filled in three stages, each saved: written, run, reviewed."""

    number: int
    """Its place in the journal."""
    operator: Operator
    parent: int | None
    plan: str
    code: str
    output: str | None = None
    fault: str | None = None
    """What the agent itself saw go wrong: a crash, a timeout or an invalid file."""
    summary: str | None = None
    metric: float | None = None
    """The validation score that it reported. None makes a reviewed node buggy."""


@dataclass
class Journal:
    nodes: list[Node]
    direction: Literal["higher", "lower"]

    def best(self) -> Node | None:
        """Of equals, the earliest."""
        sign = -1 if self.direction == "higher" else 1
        working = [(sign * node.metric, node.number) for node in self.nodes if node.metric is not None]
        return self.nodes[min(working)[1]] if working else None

    def drafts(self) -> list[Node]:
        return [node for node in self.nodes if node.parent is None and node.code]

    def buggy_leaves(self) -> list[Node]:
        scripts = [node for node in self.nodes if node.code]
        parents = {node.parent for node in scripts}
        return [node for node in scripts if node.metric is None and node.number not in parents]

    def debug_depth(self, node: Node) -> int:
        """How many fixes in a row led to it."""
        depth = 0
        while node.operator == "debug" and node.parent is not None:
            depth, node = depth + 1, self.nodes[node.parent]
        return depth
