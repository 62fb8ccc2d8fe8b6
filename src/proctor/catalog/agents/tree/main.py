"""tree: the policy picks a node, an operator writes its child, and the best node stays submitted."""

import os
import sys
from dataclasses import asdict
from random import Random

import prompts
import workspace
from journal import Journal, Node
from operators import Operators
from policy import Policy

from proctor_agent import Model, ModelError, load_state, save_state, setting, status

NODES = setting("NODES", int, 1)
SCRIPT_TIMEOUT = setting("SCRIPT_TIMEOUT", float, 1)
MAX_TOKENS = setting("MAX_OUTPUT_TOKENS", int, 1)
POLICY = Policy(
    setting("LOOKS", int),
    setting("DRAFTS", int),
    setting("DEBUG_PROBABILITY", float, 0, 1),
    setting("DEBUG_DEPTH", int),
)


def search() -> None:
    state = load_state()
    preparation, nodes = ([Node(**saved) for saved in state.get(name, [])] for name in ("preparation", "nodes"))
    journal = Journal(preparation, nodes, workspace.FACTS["direction"])
    writer, reviewer = Model(max_tokens=MAX_TOKENS), Model(second=True, max_tokens=MAX_TOKENS)
    operators = Operators(writer, reviewer, journal, prompts.task_text())
    # Each pass takes one stage of one node, so that a resumed search starts at the stage that was cut short.
    while True:
        submit_best(journal)
        timeout = min(SCRIPT_TIMEOUT, status().seconds_left / 2)
        latest = next(reversed(nodes or preparation), None)
        if latest and latest.output is None:
            workspace.execute(latest, bool(journal.split()), timeout)
        elif nodes and nodes[-1].summary is None:
            operators.review(node := nodes[-1])
            print(f"Node {node.number} ({node.operator}): {'buggy' if node.metric is None else node.metric}")
        elif len(nodes) < NODES:
            operator, parent = POLICY.choose(journal, Random(f"{os.environ['PROCTOR_SEED']} {len(nodes)}"))
            if operator == "draft" and not nodes and not journal.split():
                print("No validation.py worked, so each solution scores itself on the last fifth of the rows.")
            operators.write(operator, parent, timeout)
        else:
            return
        best = journal.best()
        save_state({**asdict(journal), "best": best and best.number})


def submit_best(journal: Journal) -> None:
    """Until a node is known to work, the latest valid file stands in: the money may end before its review."""
    valid = [node for node in journal.nodes if node.output and workspace.has_predictions(node)]
    if chosen := journal.best() or (valid[-1] if valid else None):
        workspace.hand_in(chosen, bool(journal.split()))
        if journal.nodes[-1].summary is not None:
            workspace.keep_only(chosen)


if __name__ == "__main__":
    try:
        search()
    except ModelError as error:
        sys.exit(str(error))
