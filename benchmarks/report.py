"""Times `proctor report` on 10,000 attempts, beside a process that merely finds and parses their result files.

Usage: python benchmarks/report.py [--repeats N] [--keep DIR]
Exits with 1 if a target is missed. The runs are made up, in the shape of those of a model on tasks with leaderboards.
"""

import argparse
import multiprocessing
import random
import resource
import statistics
import sys
import tempfile
from pathlib import Path

from measure import Command, run_once

PROCTOR = Path(sys.executable).with_name("proctor")
TIMES_TARGET, MEGABYTES_TARGET = 3, 500
PARSE = """
import json, pathlib, sys
paths = pathlib.Path(sys.argv[1]).glob("*/attempts/*/*/result.json")
print(f"{sum(bool(json.loads(path.read_bytes())) for path in paths):,}")
"""
SHAPES = {
    "1 run of 100 tasks by 100 seeds": (1, 1, 100, 100),
    "25 agents, 80 tasks by 5 seeds each": (25, 1, 80, 5),
    "100 runs of 100 tasks, pooled": (1, 100, 100, 1),
}
"""Agents, runs of each, tasks and seeds."""


def planned_task(number: int) -> dict[str, object]:
    scores = [round(0.95 - rank / 250, 5) for rank in range(101)]
    marks = {"gold": scores[1], "silver": scores[5], "bronze": scores[10], "median": scores[50]}
    return {
        **dict.fromkeys(("id", "origin", "title"), f"task-{number}"),
        **dict.fromkeys(("digest", "data_digest", "data_source"), f"{number:064x}"),
        "version": 1,
        "date": f"{2012 + number % 13}-06-01",
        "environment": "standard",
        "limits": {},
        "metric": "accuracy",
        "direction": "higher",
        "anchors": {"trivial": 0.5, "baseline": 0.7, "reference": 0.9},
        "leaderboard": "competition",
        "standings": {"entries": 2000, "scores": scores, **marks},
        "category": f"category {number % 15}",
        "problem_type": ("classification", "regression", "forecasting")[number % 3],
        "modality": "table",
        "domain": f"domain {number % 8}",
        "skills": [f"skill {number % 5}", f"skill {5 + number % 2}"],
        "complexity": ("low", "medium", "high")[number % 7 % 3],
    }


def result(task: str, seed: int, chance: random.Random) -> dict[str, object]:
    seconds, cost = chance.uniform(600, 3600), chance.uniform(0.5, 8)
    facts = {
        "task": task,
        "task_version": 1,
        "seed": seed,
        "metric": "accuracy",
        "direction": "higher",
        "tries": 1,
        "leaderboard": "competition",
        "seconds": round(seconds, 3),
        "cost": cost,
        "steps": chance.randint(20, 200),
        "tokens": {"input": int(cost * 1e6), "cached": int(cost * 7e5), "output": int(cost * 3e4)},
        "events_digest": chance.randbytes(32).hex(),
    }
    if chance.random() < 0.15:
        failed = {"status": "missing", "problems": ["There is no submission."], "ended": "time", "limit": "time"}
        return facts | failed | {"detail": "It reached its time limit."}
    scores = [chance.uniform(0.55, 0.95) for _ in range(chance.randint(1, 5))]
    snapshots = [
        {"path": f"snapshots/{number}.csv", "sha256": chance.randbytes(32).hex(), "status": "scored", "score": score}
        | {"seconds": round(seconds * number / len(scores), 3), "cost": cost * number / len(scores)}
        for number, score in enumerate(scores, 1)
    ]
    score = scores[-1]
    return facts | {
        "status": "scored",
        "score": score,
        "snapshots": snapshots,
        "beats_trivial": True,
        "ended": "finished",
        "detail": "The agent exited with status 0.",
        "exit_code": 0,
        "medal": "gold" if score > 0.946 else "silver" if score > 0.93 else "bronze" if score > 0.91 else None,
        "above_median": score > 0.75,
        "percentile": 250 * (score - 0.55),
    }


def write_runs(folder: Path, agents: int, repeats: int, tasks: int, seeds: int) -> None:
    from proctor.core.schemas import Record, sealed
    from proctor.records.plan import Plan, this_hardware
    from proctor.records.result import Result

    def write(record: Record, path: Path) -> None:  # as `Record.write`, without waiting for the disk
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(sealed(record.model_dump_json(indent=2).encode().removesuffix(b"\n}")))

    chance, packages = random.Random(0), {f"package-{number}": "1.0.0" for number in range(40)}
    for number in range(agents * repeats):
        plan = Plan(
            id=f"{number:012x}",
            created="2026-01-01T00:00:00Z",
            proctor_version="0",
            agent={"name": "react", "command": "react", "env": {}, "digest": "0", "gets_solutions": False},
            models={"model": {"provider": "openai", "name": f"model-{number // repeats}", "server": "localhost"}},
            tasks=[planned_task(task) for task in range(tasks)],
            seeds=seeds,
            first_seed=number % repeats * seeds,
            jobs=1,
            sandbox="bubblewrap",
            network={},
            enforcement={},
            environments={"standard": {"digest": "0", "python": "3.11", "packages": packages}},
            hardware=this_hardware(),
        )
        write(plan, folder / f"run-{number}/plan.json")
        for task, seed in plan.attempts():
            attempt = folder / f"run-{number}/attempts/{task.id}/{seed}"
            write(Result.model_validate(result(task.id, seed, chance)), attempt / "result.json")


def measured(command: Command) -> tuple[float, float, float]:
    """Seconds, seconds of CPU time, and megabytes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = run_once(command)
    if "10,000" not in run.output:
        raise SystemExit(f"Not all attempts were read:\n{run.output}")
    return run.seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, run.megabytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder in which the runs are kept for the next time")
    arguments, is_met = parser.parse_args(), True
    print("| Runs | Parsing | `report` | Times | In CPU time | Memory |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, shape in SHAPES.items():
            folder = (arguments.keep or Path(scratch)).resolve() / "-".join(map(str, shape))
            if not folder.exists():
                # In a process of its own, since a child's peak memory starts from its parent's.
                with multiprocessing.Pool(1) as pool:
                    pool.apply(write_runs, (folder, *shape))
            commands = [Command([sys.executable, "-c", PARSE, folder], {}), Command([PROCTOR, "report", folder], {})]
            rounds = [[measured(command) for command in commands] for _ in range(arguments.repeats)]
            (parsing, parsing_cpu, _), (seconds, cpu, megabytes) = (
                map(statistics.median, zip(*runs, strict=True)) for runs in zip(*rounds, strict=True)
            )
            is_met &= seconds <= TIMES_TARGET * parsing and megabytes < MEGABYTES_TARGET
            times = f"{seconds / parsing:.1f} | {cpu:.2f} s / {parsing_cpu:.2f} s = {cpu / parsing_cpu:.1f}"
            print(f"| {name} | {parsing:.2f} s | {seconds:.2f} s | {times} | {megabytes:.0f} MB |", flush=True)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
