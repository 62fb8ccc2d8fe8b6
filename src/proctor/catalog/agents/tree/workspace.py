"""The search's files: the fixed split, a folder to run each script in, and the submission."""

import filecmp
import json
import os
import shutil
import sys
from pathlib import Path

from journal import Node

from proctor_agent import Finished, run_command, setting, submission_problem

OUTPUT_LIMIT = setting("OUTPUT_LIMIT", int, 200)
DATA = Path(os.environ["DATA_DIR"])
FACTS = json.loads((DATA / "task.json").read_bytes())
FILE: str = FACTS.get("file", "submission.csv")
SUBMISSION = Path(os.environ["SUBMISSION_DIR"])
CODE = Path(os.environ["CODE_DIR"])
WORK = Path(os.environ["AGENT_DIR"], "work")
OUTBOX = WORK / "submission"
"""Where a script hands in, so that a worse node cannot displace the best. Some tasks grade several files."""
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
    _write_afresh(WORK / "solution.py", node.code.replace(str(SUBMISSION), str(OUTBOX)))
    OUTBOX.mkdir()
    if has_split:
        shutil.copy(FIXED / "split.csv", WORK)
    command, env = [sys.executable, "solution.py"], {"SUBMISSION_DIR": str(OUTBOX)}
    ran = run_command(command, timeout=timeout, limit=OUTPUT_LIMIT, cwd=WORK, env=env)
    node.output = _as_the_model_knows_it(str(ran))
    if node.operator == "look":
        return
    problem = submission_problem(OUTBOX / FILE) if ran.exit_code == 0 else "The script did not finish."
    if not problem:
        shutil.rmtree(_predictions(node), ignore_errors=True)  # from a run that was cut short
        PREDICTIONS.mkdir(exist_ok=True)
        OUTBOX.replace(_predictions(node))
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
    return (_predictions(node) / FILE).is_file()


def hand_in(node: Node, has_split: bool) -> None:
    (CODE / "solution.py").write_text(node.code, encoding="utf-8")
    kept = _predictions(node)
    copies = {file: SUBMISSION / file.relative_to(kept) for file in kept.rglob("*") if file.is_file()}
    for path in sorted(SUBMISSION.rglob("*"), reverse=True):  # a folder comes after its files
        if path.is_symlink() or not (path.is_dir() or path in copies.values()):
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    if has_split:
        copies |= {FIXED / name: CODE / name for name in ("validation.py", "split.csv")}
    for source, target in copies.items():
        if not (target.is_file() and filecmp.cmp(source, target, shallow=False)):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, partial := Path(f"{target}.partial"))
            partial.replace(target)


def keep_only(node: Node) -> None:
    """Hundreds of beaten nodes' predictions could fill the disk."""
    for folder in set(PREDICTIONS.iterdir()) - {_predictions(node)}:
        shutil.rmtree(folder)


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
    return text.replace(str(OUTBOX), str(SUBMISSION))


def _predictions(node: Node) -> Path:
    return PREDICTIONS / str(node.number)
