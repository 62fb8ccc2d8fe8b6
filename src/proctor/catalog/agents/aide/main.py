"""Drives AIDE's own agent and journal, and hands in its best solution after every step."""

# mypy: disable-error-code="import-not-found"

import json
import os
import shlex
import shutil
import traceback
import warnings
from pathlib import Path
from typing import Any

import backends
from aide.agent import Agent
from aide.journal import Journal
from aide.utils import config, serialize
from execution import PREDICTIONS, WORKSPACE, Runner
from handing_in import SUBMISSION, hand_in
from omegaconf import OmegaConf

DATA = Path("/home/data")
LOGS = Path("/home/logs/aide")
# AIDE's own journal.json is rewritten in place, and may be half written when the attempt is stopped.
CHECKPOINT = Path("/home/aide-journal.json")
MAX_FAILURES = 5

NOTE = """\
Each script is run for you, so write only the script. It can import just the packages named under
YOUR MACHINE, whatever any other list says. Judge it by the task's own metric."""


def settings() -> Any:
    ours = {
        "data_dir": str(DATA),
        "desc_file": "/home/instructions.txt",
        "log_dir": str(LOGS),
        "workspace_dir": str(WORKSPACE),
        "copy_data": False,
        "exec": {"timeout": int(os.environ["TIME_LIMIT_SECS"])},
        "agent": {
            "steps": 10**6,  # the attempt's limits end it
            # Reasoning models refuse a temperature, and AIDE cannot tell them by these aliases.
            "code": {"model": "first", "temp": None},
            "feedback": {"model": "second", "temp": None},
        },
    }
    defaults = OmegaConf.load(Path(config.__file__).with_name("config.yaml"))
    OmegaConf.set_struct(defaults, True)  # so that a misspelt option is an error
    chosen = OmegaConf.merge(defaults, ours, OmegaConf.from_dotlist(shlex.split(os.environ["AIDE_OPTIONS"])))
    chosen.data_dir, chosen.log_dir, chosen.workspace_dir, chosen.exp_name = DATA, LOGS, WORKSPACE, "aide"
    return chosen


def task_description() -> str:
    texts = [Path("/home/instructions.txt").read_text(), (DATA / "description.md").read_text(), NOTE]
    own, validator = f"./{PREDICTIONS.relative_to(WORKSPACE)}", "/home/validate_submission.sh"
    return "\n\n".join(texts).replace(str(SUBMISSION), own).replace(validator, f"`{validator} {own}`")


def main() -> None:
    warnings.filterwarnings("ignore", module="aide")
    chosen = settings()
    backends.connect()
    shutil.rmtree(WORKSPACE, ignore_errors=True)
    config.prep_agent_workspace(chosen)
    journal = serialize.load_json(CHECKPOINT, Journal) if CHECKPOINT.exists() else Journal()
    agent = Agent(task_desc=task_description(), cfg=chosen, journal=journal)
    runner = Runner(chosen.exec.timeout, chosen.exec.agent_file_name)
    maximize = json.loads((DATA / "task.json").read_text())["direction"] == "higher"
    failures = 0
    while len(journal) < chosen.agent.steps:
        try:
            agent.step(exec_callback=runner.run)
        except (AssertionError, LookupError, TypeError, ValueError):
            # How AIDE fails on a reply that is not in the form it asked for.
            if (failures := failures + 1) == MAX_FAILURES:
                raise
            print(f"AIDE could not use the model's reply, and tries another step:\n{traceback.format_exc(-1)}")
            for parent in journal.nodes:  # the unfinished node is among one's children already
                parent.children &= set(journal.nodes)
            continue
        failures, node = 0, journal[-1]
        # Each review guesses the direction, and AIDE stops at two that disagree.
        node.metric.maximize = maximize
        if is_best := node is journal.get_best_node():
            hand_in(PREDICTIONS, node.code)
        partial = CHECKPOINT.with_suffix(".partial")
        serialize.dump_json(journal, partial)
        partial.replace(CHECKPOINT)
        config.save_run(chosen, journal)
        outcome = "buggy" if node.is_buggy else f"{node.metric.value}{', the best so far' if is_best else ''}"
        print(f"Step {len(journal)} ({node.stage_name}): {outcome}")


if __name__ == "__main__":
    main()
