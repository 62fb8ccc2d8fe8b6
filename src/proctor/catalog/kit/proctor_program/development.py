"""grade.sh: the task's own grade.py on the public development data, with the program as a plain process."""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from proctor_program.pipe import Pipe
from proctor_program.program import Ending
from proctor_program.trial import Json, Launcher, run_trials

_KIT = Path(__file__).parent.parent


class LocalProcess:
    def __init__(self) -> None:
        (replies, their_replies), (their_calls, calls) = os.pipe(), os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-B", "-u", _KIT / "call_program.py", str(their_calls), str(their_replies)],
            stdin=subprocess.DEVNULL,
            pass_fds=(their_calls, their_replies),
            process_group=0,
        )
        os.close(their_calls)
        os.close(their_replies)
        self.pipe = Pipe(replies, calls)

    def cpu_seconds(self) -> float:
        """Sums its process group, with the children that those have waited for. Without a /proc it is wall time."""
        ticks = 0
        for file in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError, IndexError):
                fields = file.read_bytes().rpartition(b")")[2].split()
                ticks += sum(map(int, fields[11:15])) if int(fields[2]) == self._process.pid else 0
        return ticks / os.sysconf("SC_CLK_TCK") if sys.platform == "linux" else time.monotonic()

    def end(self, patience: float) -> Ending:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self.pipe.close()
        return Ending(f"exited with status {self._process.wait()}")


def _arguments(task: Json) -> argparse.Namespace:
    names = [subtask["id"] for subtask in task["subtasks"]]
    baselines = sorted(file.stem for file in Path("baselines").glob("[!_]*.py"))
    parser = argparse.ArgumentParser("grade.sh", description="Scores your method on the development data.")
    parser.add_argument("subtasks", nargs="*", metavar="SUBTASK", help=f"by default all: {', '.join(names)}")
    parser.add_argument("--baseline", choices=baselines, help="score a module of baselines/ in place of yours")
    parser.add_argument("--seeds", type=int, default=task["program"]["seeds"], metavar="N", help="fewer are quicker")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON in place of the table's row")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.subtasks if name not in names]:
        parser.error(f"there is no sub-task '{unknown[0]}'; choose from {', '.join(names)}")
    if not 1 <= arguments.seeds <= task["program"]["seeds"]:
        parser.error(f"--seeds must be from 1 to {task['program']['seeds']}")
    return arguments


def _line(subtask: Json, verdict: Json, limit: float) -> str:
    if "problem" in verdict:
        return f"{subtask['id']}: FAILED. {verdict['problem']} {verdict['quote']}".rstrip()
    parts = []
    for name in verdict["figures"][0]:
        values = [figures[name] for figures in verdict["figures"] if name in figures]
        spread = f" ± {statistics.stdev(values):.2g}" if len(values) > 1 else ""
        parts.append(f"{name} {statistics.fmean(values):.4g}{spread}")
    return f"{subtask['id']}: {', '.join(parts)} ({verdict['seconds']:.1f} s of {limit:g} s)"


def main() -> int:
    data = Path(os.environ["DATA_DIR"])
    task = json.loads((data / "task.json").read_text())
    arguments, program = _arguments(task), task["program"]
    if arguments.baseline:
        program["module"] = f"baselines.{arguments.baseline}"
    scores: dict[str, float | None] = {}
    for subtask in task["subtasks"]:
        if subtask["id"] in arguments.subtasks or not arguments.subtasks:
            verdict = run_trials(subtask, range(arguments.seeds), data / "dev", Launcher.of(LocalProcess, program))
            print(_line(subtask, verdict, program["time"]), flush=True)
            values = [figures[subtask["metric"]] for figures in verdict.get("figures", [])]
            scores[subtask["id"]] = statistics.fmean(values) if values else None
    cells = ["" if (score := scores.get(subtask["id"])) is None else f"{score:.4g}" for subtask in task["subtasks"]]
    row = f"\n| {arguments.baseline or 'Your method'} | {' | '.join(cells)} |"
    print(json.dumps(scores) if arguments.json else row)
    return int(None in scores.values())
