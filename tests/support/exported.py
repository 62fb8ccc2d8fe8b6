"""Runs to make tables and charts of. Their plans and results are written directly, so no agent has to run."""

import datetime
import hashlib
import random
from pathlib import Path

from proctor.records.folder import Run
from proctor.records.plan import Plan, PlannedTask
from proctor.records.result import Attempt
from proctor.reports.summary import summarise
from proctor.tasks.leaderboard import Leaderboard

HOSTILE = (
    "=cmd|' /C calc'!A0 <script>alert(1)</script> [a](http://a.example) www.a.example a@b.example \\input{x} $x$ "
    "\x1b[31m\n| % & # _ ^^5c ~ `x` \"');// ± ↑ é 中 \u202e"
)
# A hundred entries, from 1 to 100: gold up to 10, silver up to 20, bronze up to 40.
BOARD = Leaderboard(tuple(map(float, range(1, 101))), "lower")
_WITH_GAP = {"trivial": 100, "baseline": 150, "reference": 0, "ceiling": 50}


def planned(name, *, board=True, **fields):
    """The trivial anchor is 100 and the reference 0, so a score of 25 is 0.75 anchored."""
    facts = {
        "id": name,
        "version": 1,
        "origin": name,
        "digest": name,
        "data_digest": name,
        "environment": "tabular",
        "limits": {},
        "metric": "mae",
        "direction": "lower",
        "anchors": {"trivial": 100, "reference": 0},
        "leaderboard": "competition" if board else None,
        "standings": BOARD.standings if board else None,
        "problem_type": "regression",
        "modality": "tabular",
        "domain": "energy",
        "skills": [],
        "complexity": "low",
    }
    return PlannedTask.model_validate(facts | fields)


def research_task(name):
    anchors = {"baseline": 40, "reference": 80}
    return planned(name, board=False, kind="program", subtasks=["main", "side"], direction="higher", anchors=anchors)


def scored(task, score):
    """The fields of a result. A number is a score, and anything else the status of a failure."""
    if isinstance(score, dict):
        return scored(task, score["score"]) | {name: value for name, value in score.items() if name != "score"}
    if isinstance(score, str):
        return {"status": score, "problems": [f"It is {score}."]}
    result = {"status": "scored", "score": score}
    if task.subtasks:
        standing = {"normalised": score / 80, "improved": score > 40}
        shared = {"metric": "accuracy", "direction": "higher", "baseline": 40, "reference": 80, "record": 80}
        main = {"id": "main", "primary": True, **shared, **result, **standing, "gap_closed": score / 40 - 1}
        side = {"id": "side", "primary": False, "status": "invalid", **shared, "ceiling": 100}
        return result | standing | {"subtasks": [main, side], "completion": 0.5}
    if task.standings:
        medal = next((medal for medal, most in BOARD.thresholds.items() if score <= most), None)
        result |= {"medal": medal, "above_median": score < 50.5, "percentile": sum(score < s for s in BOARD.scores)}
    if task.family:
        result |= {"gap_closed": 1.5 - score / 100}
    return result | {"beats_trivial": score < 100}


def run_of(agent, tasks, scores, *, model=None, folder=Path("/runs"), each=None, **fields):
    """`scores` has a list for each task, with an entry for each seed. `each` holds fields of every result."""
    name = hashlib.sha256(repr((agent, model, fields, tasks)).encode()).hexdigest()[:8]
    facts = {
        "id": name,
        "created": datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC),
        "proctor_version": "0",
        "agent": {"name": agent, "command": "true", "env": {}, "digest": "0", "gets_solutions": agent == "reference"},
        "tasks": tasks,
        "seeds": len(scores[0]),
        "jobs": 1,
        "sandbox": "bubblewrap",
        "network": {},
        "models": model and {"model": {"provider": "openai", "name": model, "server": "api.openai.com"}},
        "enforcement": {},
        "environments": {},
        "hardware": {"system": "Linux", "processor": "any", "cores": 1, "memory": 1},
    }
    attempts = [
        Attempt.model_validate(
            {"task": task.id, "task_version": 1, "seed": seed, "ended": "finished", "seconds": 60, "done": True}
            | {"metric": task.metric, "direction": task.direction, "leaderboard": task.leaderboard}
            | {"path": folder / name / "attempts" / task.id / str(seed)}
            | (each or {})
            | scored(task, score)
        )
        for task, own in zip(tasks, scores, strict=True)
        for seed, score in enumerate(own)
    ]
    return Run(folder / name, Plan.model_validate(facts | fields), attempts)


def study(agents, *, tasks=12, seeds=3, text="energy"):
    """Runs and their report, with something for every table and chart. `text` goes wherever a plan holds free text."""
    chance = random.Random(0)
    suite = [
        planned(
            f"task-{number}",
            date=datetime.date(2015 + number % 11, 1 + number % 12, 1),
            complexity=("low", "medium", text)[number % 3],
            category=("Tabular", text)[number % 2],
            domain=("health", text)[number % 2],
            problem_type=text,
            metric=text,
            skills=[text],
            checked_skills=[text],
            **({"family": text, "anchors": _WITH_GAP} if number < 5 else {}),
        )
        for number in range(tasks)
    ] + [research_task("paper")]
    runs = []
    for number, agent in enumerate(agents):
        ability, price = chance.uniform(25, 70), chance.uniform(0.2, 4)
        scores = [[_attempt(chance, ability, price) for _ in range(seeds)] for _ in suite]
        scores[0][0] |= {"audit": "suspicious"} if number == 0 else {}
        runs.append(run_of(agent, suite, scores, model="model", image=text if number % 2 else None, warnings=[text]))
    return runs, summarise(runs, training_cutoffs={None: datetime.date(2021, 1, 1)})


def _attempt(chance, ability, price):
    seconds, last = chance.uniform(600, 3600) * price, abs(chance.gauss(ability, 25))
    used = {"seconds": seconds, "cost": price * seconds / 3600, "steps": 9, "tokens": {"input": 9000, "output": 700}}
    if chance.random() < 0.2:
        ended = chance.choice(["finished", "time", "agent_error"])
        return used | {"score": chance.choice(["missing", "invalid"]), "ended": ended}
    snapshots = [
        {"path": "", "sha256": "", "seconds": part * seconds, "cost": part * used["cost"], "score": score}
        for part, score in ((0.2, last + 30), (0.5, last + chance.uniform(-3, 12)), (0.9, last))
    ]
    return used | {"score": last, "snapshots": snapshots, "reasonable": chance.random() < 0.9}
