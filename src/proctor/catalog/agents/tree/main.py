"""tree: the policy picks a node, an operator writes its child, and the best node stays submitted."""

import json
import os
import sys
from dataclasses import asdict
from random import Random

import operators
import workspace
from journal import Journal, Node
from policy import Policy

from proctor_agent import Model, ModelError, load_state, read_task, save_state, setting, status

NODES = setting("NODES", int, 1)
SCRIPT_TIMEOUT = setting("SCRIPT_TIMEOUT", float, 1)
MAX_TOKENS = setting("MAX_OUTPUT_TOKENS", int, 1)
POLICY = Policy(setting("DRAFTS", int), setting("DEBUG_PROBABILITY", float, 0, 1), setting("DEBUG_DEPTH", int))


def search() -> None:
    writer, reviewer = Model(max_tokens=MAX_TOKENS), Model(second=True, max_tokens=MAX_TOKENS)
    task = f"{read_task()}\n\n{workspace.preview_data()}"
    direction = json.loads((workspace.DATA / "task.json").read_bytes())["direction"]
    nodes = [Node(**saved) for saved in load_state().get("nodes", [])]
    journal = Journal(nodes, direction)
    # Each pass takes one stage of one node, so that a resumed search starts at the stage that was cut short.
    while True:
        submit_best(journal)
        timeout = min(SCRIPT_TIMEOUT, status().seconds_left / 2)
        if nodes and nodes[-1].output is None:
            workspace.execute(nodes[-1], timeout)
        elif nodes and nodes[-1].summary is None:
            operators.review(reviewer, task, node := nodes[-1])
            print(f"Node {node.number} ({node.operator}): {'buggy' if node.metric is None else node.metric}")
        elif len(nodes) < NODES:
            operator, parent = POLICY.choose(journal, Random(f"{os.environ['PROCTOR_SEED']} {len(nodes)}"))
            nodes.append(operators.write(writer, task, journal, operator, parent, timeout))
        else:
            return
        save_state({"nodes": [asdict(node) for node in nodes]})


def submit_best(journal: Journal) -> None:
    """Until a node is known to work, the latest valid file stands in: the money may end before its review."""
    valid = [node for node in journal.nodes if node.output and not node.fault]
    if chosen := journal.best() or (valid[-1] if valid else None):
        workspace.hand_in(chosen)
        if journal.nodes[-1].summary is not None:
            workspace.keep_only(chosen)


if __name__ == "__main__":
    try:
        search()
    except ModelError as error:
        sys.exit(str(error))
