"""Which node to work on next, and with which operator. It calls no model and runs nothing."""

from dataclasses import dataclass
from random import Random

from journal import Journal, Node, Operator


@dataclass(frozen=True)
class Policy:
    looks: int
    drafts: int
    debug_probability: float
    debug_depth: int

    def choose(self, journal: Journal, random: Random) -> tuple[Operator, Node | None]:
        looks, splits = journal.prepared("look"), journal.prepared("split")
        if len(looks) < self.looks and all(node.code for node in looks):
            return "look", None
        if not journal.split() and len(splits) <= self.debug_depth:
            return "split", splits[-1] if splits and splits[-1].code else None
        if len(journal.drafts()) < self.drafts:
            return "draft", None
        fixable = [node for node in journal.buggy_leaves() if journal.debug_depth(node) < self.debug_depth]
        if fixable and random.random() < self.debug_probability:
            return "debug", random.choice(fixable)
        if best := journal.best():
            return "improve", best
        return "draft", None
