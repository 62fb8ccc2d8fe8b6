"""Measures generated families: how much of the gap `sample`, `automl` and the reference close, and what a draw costs.

    python benchmarks/generated.py [FAMILY...] [--level easy] [--draws 8] [--agents reference,automl] [--published]

Develop a family on the default draws, from 0. `--published` takes draws from 1,000,000, for the manual's figures: run
it once the family is finished, and never tune on it. Solutions run in a sandbox and are graded as an agent's work is.
"""

import argparse
import json
import os
import statistics
import time
from dataclasses import replace
from pathlib import Path

os.environ.setdefault("POLARS_MAX_THREADS", "1")

from proctor.core.files import files_in
from proctor.core.scratch import scratch
from proctor.generated.family import LEVELS, family_names
from proctor.generated.writer import TRAPS
from proctor.grading.anchors.noise import sampling_noise
from proctor.grading.anchors.solutions import SolutionError, run_solution
from proctor.grading.anchors.subtasks import measure_subtasks
from proctor.grading.table_grader import grade_table
from proctor.sandbox.protocol import Sandbox
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.catalog import load_task
from proctor.tasks.drawn import DrawnTask
from proctor.tasks.task import Task, TaskData

FIRST_PUBLISHED = 1_000_000
AGENTS = ("sample", "automl", "reference")


def measure_draw(name: str, agents: list[str], sandbox: Sandbox) -> dict[str, float]:
    """Returns a draw's figures, and prints them. It is made outside the cache, and nothing of it is kept."""
    task = load_task(name)
    assert isinstance(task, DrawnTask)
    with scratch() as work:
        folder = work / "draw"
        folder.mkdir()
        started = time.process_time()
        task.write(folder)
        figures = {"ms": 1000 * (time.process_time() - started)}
        figures["MB"] = sum(file.stat().st_size for file in files_in(folder)) / 1e6
        task, data = replace(task, made_in=folder), TaskData(folder / "public", folder / "private")
        for agent in agents:
            try:
                figures |= (program_gap if task.grades_folder else table_gap)(task, data, agent, sandbox, work)
            except SolutionError as error:
                print(f"{agent} failed, which counts as 0: {error if agent == 'reference' else str(error)[-200:]}")
                figures[agent] = 0.0
        traps = ", ".join(json.loads((folder / TRAPS).read_text())) or "none"
    print(
        f"{name}  " + "  ".join(f"{key} {value:.3g}" for key, value in figures.items()), f" traps: {traps}", flush=True
    )
    return figures


def table_gap(task: Task, data: TaskData, agent: str, sandbox: Sandbox, work: Path) -> dict[str, float]:
    if agent == "automl":  # which stands in for the reference of a task that has no solutions
        file = run_solution(Task(work, task.config, parent=None), data, "reference", sandbox, work / agent)
    else:
        file = data.sample if agent == "sample" else run_solution(task, data, agent, sandbox, work / agent)
    grade = grade_table(task, data, file, sandbox)
    if grade.score is None or grade.gap_closed is None or not task.gap:
        raise SolutionError(" ".join(grade.problems))
    figures = {agent: grade.gap_closed}
    if agent == "reference" and (noise := sampling_noise(task, data, file, sandbox)) is not None:
        figures["noise"] = task.gap.spread(noise, grade.score) or 0.0
    return figures


def program_gap(task: Task, data: TaskData, agent: str, sandbox: Sandbox, work: Path) -> dict[str, float]:
    if agent != "reference":  # neither hands in more than a baseline
        return {agent: 0.0}
    measured, shares = measure_subtasks(task, data, sandbox, jobs=1, baselines=()), []
    for subtask in task.subtasks:
        gap = task.subtask_anchors[subtask.id].gap(subtask.direction, subtask.scale)
        reference = measured[subtask.id].reference
        assert gap and reference  # noqa: PT018
        shares.append(max(0.0, gap.closed(reference.mean) or 0.0))
    return {agent: statistics.fmean(shares)}


def summary(family: str, draws: list[dict[str, float]], agents: list[str]) -> str:
    """Returns a row of the table. A draw's gap counts as at least 0, so that one disaster cannot flatter a family."""
    cells = [family]
    for agent in agents:
        shares = [max(0.0, each[agent]) for each in draws]
        error = statistics.stdev(shares) / len(shares) ** 0.5 if len(shares) > 1 else 0
        cells.append(f"{statistics.fmean(shares):.2f} ± {error:.2f}")
    noises = [each["noise"] for each in draws if "noise" in each]
    cells.append(f"{statistics.median(noises):.3f}" if noises else "-")
    cells.append(f"{statistics.median(each['ms'] for each in draws):.0f}")
    cells.append(f"{max(each['MB'] for each in draws):.2f}")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", default=family_names())
    parser.add_argument("--level", choices=LEVELS, default="easy")
    parser.add_argument("--draws", type=int, default=8)
    parser.add_argument("--first", type=int, default=0, help="the first draw, counted from the start of its range")
    parser.add_argument("--agents", default=",".join(AGENTS), help="with commas; empty, to time the draws only")
    parser.add_argument("--published", action="store_true")
    options = parser.parse_args()
    agents, sandbox = [name for name in options.agents.split(",") if name], choose_sandbox(None)
    first, rows = options.first + FIRST_PUBLISHED * options.published, []
    for family in options.families:
        names = [f"generated/{family}/{options.level}/{number}" for number in range(first, first + options.draws)]
        rows.append(summary(family, [measure_draw(name, agents, sandbox) for name in names], agents))
    headings = ["Family", *(f"`{agent}`" for agent in agents), "Noise", "CPU ms to make", "Most MB"]
    print(f"\n| {' | '.join(headings)} |", "|---" * len(headings) + "|", *rows, sep="\n")


if __name__ == "__main__":
    main()
