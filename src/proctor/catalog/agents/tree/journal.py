"""Every script that the search has tried."""

import math
from dataclasses import dataclass
from typing import Literal

Operator = Literal["look", "split", "draft", "debug", "improve"]

_TIE = 1e-6
"""The relative difference within which two scores are equal: threads add up floats in any order."""


@dataclass
class Node:
    """It is filled in stages, each saved: written, run and, for a solution, reviewed."""

    number: int
    """Its place in its list."""
    operator: Operator
    parent: int | None
    plan: str
    code: str
    output: str | None = None
    fault: str | None = None
    """What the agent itself saw go wrong: a crash, a timeout or an invalid file."""
    measured: float | None = None
    """The score of its predictions on the fixed split."""
    summary: str | None = None
    metric: float | None = None
    """The score by which it is ranked. None makes a reviewed node buggy."""


@dataclass
class Journal:
    preparation: list[Node]
    """The scripts that look at the data, then those that try to fix the split."""
    nodes: list[Node]
    """The solutions."""
    direction: Literal["higher", "lower"]

    def prepared(self, operator: Operator) -> list[Node]:
        return [node for node in self.preparation if node.operator == operator]

    def split(self) -> Node | None:
        """The script that fixed the validation split, if one has worked."""
        return next((node for node in self.prepared("split") if node.measured is not None), None)

    def best(self) -> Node | None:
        """A descendant that ties wins, since a change such as refitting on all the data leaves the score as it was."""
        best, lowest = None, math.inf
        for node in self.nodes:
            if node.metric is None:
                continue
            loss = -node.metric if self.direction == "higher" else node.metric
            if self._descends(node, best) if math.isclose(loss, lowest, rel_tol=_TIE) else loss < lowest:
                best, lowest = node, loss
        return best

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

    def _descends(self, node: Node, ancestor: Node | None) -> bool:
        while node is not ancestor and node.parent is not None:
            node = self.nodes[node.parent]
        return node is ancestor
