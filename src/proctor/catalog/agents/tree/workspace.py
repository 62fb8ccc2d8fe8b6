"""The search's files: the data as the model sees it, a folder to run each script in, and the submission."""

import filecmp
import os
import shutil
import sys
from pathlib import Path

from journal import Node

from proctor_agent import run_command, setting, submission_problem

OUTPUT_LIMIT = setting("OUTPUT_LIMIT", int, 200)
DATA = Path(os.environ["DATA_DIR"])
SUBMISSION = Path(os.environ["SUBMISSION_DIR"], "submission.csv")
SOLUTION = Path(os.environ["CODE_DIR"], "solution.py")
WORK = Path(os.environ["AGENT_DIR"], "work")
PREDICTIONS = Path(os.environ["AGENT_DIR"], "predictions")


def preview_data() -> str:
    lines = [f"THE FILES IN {DATA}"]
    for path in sorted(DATA.iterdir())[:30]:
        if path.is_dir():
            names = sorted(inner.name for inner in path.iterdir())
            lines.append(f"{path.name}/ has {len(names)} entries, such as {', '.join(names[:3])}")
            continue
        lines.append(f"{path.name} has {path.stat().st_size:,} bytes")
        if path.suffix in (".csv", ".tsv", ".jsonl", ".txt"):
            with path.open(encoding="utf-8", errors="replace") as file:
                lines += [f"    {line[:500]}" for line in file.read(2**18).splitlines()[:3]]
    return "\n".join(lines)


def execute(node: Node, timeout: float) -> None:
    """Runs a copy of its script that hands in to the work folder, so that a worse node cannot displace the best."""
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(exist_ok=True)
    (WORK / "solution.py").write_text(node.code.replace(str(SUBMISSION.parent), str(WORK)), encoding="utf-8")
    command, env = [sys.executable, "solution.py"], {"SUBMISSION_DIR": str(WORK)}
    ran = run_command(command, timeout=timeout, limit=OUTPUT_LIMIT, cwd=WORK, env=env)
    problem = submission_problem(WORK / SUBMISSION.name) if ran.exit_code == 0 else "The script did not finish."
    if not problem:
        PREDICTIONS.mkdir(exist_ok=True)
        (WORK / SUBMISSION.name).replace(_predictions(node))
    # The model knows only the real path.
    node.output = str(ran).replace(str(WORK / SUBMISSION.name), str(SUBMISSION))
    node.fault = problem and problem.replace(str(WORK / SUBMISSION.name), str(SUBMISSION))


def hand_in(node: Node) -> None:
    SOLUTION.write_text(node.code, encoding="utf-8")
    if not (SUBMISSION.is_file() and filecmp.cmp(_predictions(node), SUBMISSION, shallow=False)):
        partial = SUBMISSION.with_suffix(".partial")
        shutil.copyfile(_predictions(node), partial)
        partial.replace(SUBMISSION)


def keep_only(node: Node) -> None:
    """Hundreds of beaten nodes' predictions could fill the disk."""
    for file in set(PREDICTIONS.iterdir()) - {_predictions(node)}:
        file.unlink()


def _predictions(node: Node) -> Path:
    return PREDICTIONS / f"{node.number}.csv"
