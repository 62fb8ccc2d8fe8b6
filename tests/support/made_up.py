"""Run folders that are written, not run, for figures that can be worked by hand."""

import hashlib

from proctor.records.plan import Plan
from proctor.records.result import Result

BOARD = {
    "leaderboard": "competition",
    "standings": {"entries": 10, "scores": [10, 1], "gold": 10, "silver": 9, "bronze": 8, "median": 5},
}
"""With the anchors, 0 and 10, an anchored score is a tenth of the score, and 8 or more wins a medal."""
_TASK = {"version": 1, "limits": {}, "environment": "standard", "metric": "points", "direction": "higher", "skills": []}


def model(name):
    return {"model": {"provider": "openai", "name": name, "server": "api.openai.com"}}


def scored(score, *snapshots, **facts):
    """Each snapshot is seconds, cost and score."""
    taken = [{"path": "s", "sha256": "0", "seconds": at, "cost": cost, "score": then} for at, cost, then in snapshots]
    if score is None:
        return {"status": "missing", "snapshots": taken, **facts}
    medal = "gold" if score >= 10 else "silver" if score >= 9 else "bronze" if score >= 8 else None
    return {"status": "scored", "score": score, "medal": medal, "beats_trivial": score > 0, "snapshots": taken, **facts}


def write_run(path, results, *, tasks=None, each=None, agent=None, **plan):
    """`results` are by task and seed: a score, the result's fields, or "unrun". `tasks` add to the plan, by task."""
    planned = [
        {
            **dict.fromkeys(("id", "origin", "digest", "data_digest", "data_source"), name),
            **_TASK,
            **dict.fromkeys(("leaderboard", "problem_type", "modality", "domain", "complexity")),
            "anchors": {"trivial": 0, "reference": 10},
            **(each or {}),
            **(tasks or {}).get(name, {}),
        }
        for name in results
    ]
    facts = {
        "id": hashlib.sha256(bytes(path)).hexdigest()[:12],
        "created": "2026-01-01T00:00:00Z",
        "tasks": planned,
        "proctor_version": "0",
        "jobs": 1,
        "sandbox": "bubblewrap",
        "network": {},
        "seeds": len(next(iter(results.values()))),
        "enforcement": {},
        "environments": {},
        "agent": {"name": agent or path.name, "command": "true", "env": {}, "digest": "0", "gets_solutions": False},
        "hardware": {"system": "Linux", "processor": "x", "cores": 1, "memory": 1},
    }
    path.mkdir(parents=True)
    made = Plan.model_validate(facts | plan)
    (path / "plan.json").write_text(made.model_dump_json(indent=2) + "\n")
    for task in made.tasks:
        for seed, given in zip(made.seed_numbers, results[task.id], strict=True):
            if given != "unrun":
                own = {"task": task.id, "task_version": 1, "seed": seed, "ended": "finished", "metric": task.metric}
                own |= {"direction": task.direction, **(given if isinstance(given, dict) else scored(given))}
                folder = path / "attempts" / task.id / str(seed)
                folder.mkdir(parents=True)
                (folder / "result.json").write_text(Result.model_validate(own).model_dump_json(indent=2) + "\n")
    return path


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]
