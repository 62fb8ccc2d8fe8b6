"""The search's files: the fixed split, a folder to run each script in, and the submission."""

import filecmp
import os
import shutil
import sys
from pathlib import Path

from journal import Node

from proctor_agent import Finished, run_command, setting, submission_problem

OUTPUT_LIMIT = setting("OUTPUT_LIMIT", int, 200)
SUBMISSION = Path(os.environ["SUBMISSION_DIR"], "submission.csv")
CODE = Path(os.environ["CODE_DIR"])
WORK = Path(os.environ["AGENT_DIR"], "work")
PREDICTIONS = Path(os.environ["AGENT_DIR"], "predictions")
FIXED = Path(os.environ["AGENT_DIR"], "fixed")
"""Holds validation.py and its split. Each solution gets a copy of the split, so it cannot change the next one's."""


def execute(node: Node, has_split: bool, timeout: float) -> None:
    """Runs a node's script, and notes its output, its fault and its score."""
    if node.operator == "split":
        _write_afresh(FIXED / "validation.py", node.code)
        ran = _score(node, timeout)
        node.output = f"{ran}\nsplit.csv begins:\n{head(FIXED / 'split.csv')}" if ran.exit_code == 0 else str(ran)
        return
    # A copy of the script hands in to the work folder, so that a worse node cannot displace the best.
    _write_afresh(WORK / "solution.py", node.code.replace(str(SUBMISSION.parent), str(WORK)))
    if has_split:
        shutil.copy(FIXED / "split.csv", WORK)
    command, env = [sys.executable, "solution.py"], {"SUBMISSION_DIR": str(WORK)}
    ran = run_command(command, timeout=timeout, limit=OUTPUT_LIMIT, cwd=WORK, env=env)
    node.output = _as_the_model_knows_it(str(ran))
    if node.operator == "look":
        return
    problem = submission_problem(WORK / SUBMISSION.name) if ran.exit_code == 0 else "The script did not finish."
    if not problem:
        PREDICTIONS.mkdir(exist_ok=True)
        (WORK / SUBMISSION.name).replace(_predictions(node))
    if not problem and has_split:
        scored = _score(node, timeout, WORK / "validation.csv")
        problem = None if node.measured is not None else f"Its validation.csv could not be scored:\n{scored}"
    node.fault = problem and _as_the_model_knows_it(problem)


def head(path: Path) -> str:
    """The first three lines of a text file, indented."""
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return "\n".join(f"    {line[:500]}" for line in file.read(2**18).splitlines()[:3])


def has_predictions(node: Node) -> bool:
    """Whether the node wrote a valid submission, and it is still kept."""
    return _predictions(node).is_file()


def hand_in(node: Node, has_split: bool) -> None:
    (CODE / "solution.py").write_text(node.code, encoding="utf-8")
    copies = {_predictions(node): SUBMISSION}
    if has_split:
        copies |= {FIXED / name: CODE / name for name in ("validation.py", "split.csv")}
    for source, target in copies.items():
        if not (target.is_file() and filecmp.cmp(source, target, shallow=False)):
            shutil.copyfile(source, partial := target.with_suffix(".partial"))
            partial.replace(target)


def keep_only(node: Node) -> None:
    """Hundreds of beaten nodes' predictions could fill the disk."""
    for file in set(PREDICTIONS.iterdir()) - {_predictions(node)}:
        file.unlink()


def _score(node: Node, timeout: float, *predictions: Path) -> Finished:
    (score := FIXED / "score").unlink(missing_ok=True)
    command: list[str | Path] = [sys.executable, "-B", Path(__file__).with_name("scorer.py"), *predictions]
    ran = run_command(command, timeout=timeout, limit=OUTPUT_LIMIT, cwd=FIXED)
    if score.is_file() and (FIXED / "split.csv").is_file():
        node.measured = float(score.read_text())
    return ran


def _write_afresh(script: Path, code: str) -> None:
    """Writes a script into an emptied folder."""
    shutil.rmtree(script.parent, ignore_errors=True)
    script.parent.mkdir(exist_ok=True)
    script.write_text(code, encoding="utf-8")


def _as_the_model_knows_it(text: str) -> str:
    return text.replace(str(WORK / SUBMISSION.name), str(SUBMISSION))


def _predictions(node: Node) -> Path:
    return PREDICTIONS / f"{node.number}.csv"
