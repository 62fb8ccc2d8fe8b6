"""Jobs whose workers write to one log. A job's risk follows from the order of steps, within and across workers."""

import numpy as np
import polars as pl

from proctor.generated import maths, mechanisms, stories, traps
from proctor.generated.draw import Draw, TableDraw
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array

from .family_rules import KINDS, Logs, rule

STEPS = """
    ack bind copy dial drop emit fork free grow hash join link load lock map mark move open pack ping plan poll pull
    push read scan seal seek send sign sort swap sync tag trim wait
""".split()  # noqa: SIM905
WORKERS = "abcd"
HOSTS = 6


def make(draw: Draw) -> TableDraw:
    random = draw.random
    count, lines, steps = draw.by_level((3200, 26, 9), (14_000, 40, 14), (120_000, 60, 20))
    steps, is_resent = steps + random.whole(0, 2), draw.trap("resent", 0.4)
    logs = _logs(random, count, lines, steps, can_repeat=not is_resent)
    alert, size = random.choice([0, 1, 2, 3], count, p=[4, 3, 2, 1]), random.lognormal(4, 0.6, count).round(1)
    risk = _risk(draw, logs, steps) + 0.22 * maths.standardised(alert) + 0.15 * maths.standardised(maths.log(size))
    chance = mechanisms.probabilities(random.between(1.9, 2.4) * risk, random.between(0.2, 0.35))
    failed, host = random.bernoulli(chance), random.integers(HOSTS, size=count)

    is_past = np.arange(count) < 0.8 * count
    is_sampled = draw.trap("sampled", 0.4)
    is_kept = is_past & (failed | random.bernoulli(random.between(0.25, 0.4) if is_sampled else 1, count))
    revised = np.where(random.bernoulli(0.7, count), 3 * failed, alert)
    alert, revision = traps.hindsight(draw, alert, revised, is_past)
    is_new = np.arange(count) >= random.between(0.74, 0.79) * count
    hosts, major = stories.words(random, HOSTS), random.whole(2, 8)
    jobs = pl.DataFrame(
        {
            "id": stories.ids(random, count, "J"),
            "host": hosts[host],
            "release": np.where(is_new, f"v{major + 1}", f"v{major}"),
            "input_mb": size,
            "alert": alert,
            "log": _written(draw, logs, steps, host, is_new, is_resent),
        }
    )
    totals = {"host": hosts, "jobs": np.bincount(host[is_past]), "failures": np.bincount(host, failed & is_past)}
    tables, entry = traps.untidy(
        draw,
        {
            "train.csv": jobs.with_columns(failed=pl.Series(failed)).filter(is_kept),
            "test.csv": jobs.filter(~is_past),
            "hosts.csv": totals,
        },
        {"train.csv": ["input_mb"], "test.csv": ["input_mb"]},
    )
    collection = [
        f"`alert` is set by the monitoring system at the checkpoint. It {revision}.",
        "Each host's log collector was set up by its own team.",
        "A collector sends a line again if it gets no receipt." if is_resent else "Each line is sent exactly once.",
        f"The training jobs are {'those still in the archive' if is_sampled else 'all that ran in their period'}.",
        "The later release [[tidied the code|updated the libraries]], and changed nothing in how jobs run.",
        entry,
    ]
    return TableDraw(
        description=_description(random, collection),
        public=tables,
        answers={"id": jobs["id"].filter(~is_past), "failed": chance[~is_past]},
        sample={"failed": round(float(maths.mean(failed[is_past])), 4)},
    )


def _logs(random: Random, count: int, lines: int, steps: int, can_repeat: bool) -> Logs:
    """Each worker walks through one drawn workflow, and the workers take turns at random."""
    # A step often leads to the next in a cycle, so that steps can be told apart and time has a direction.
    weights = random.lognormal(0, 0.5, (steps, steps)) + np.roll(np.eye(steps), 1, axis=1) * steps / 3
    weights *= 1 - np.eye(steps) * (not can_repeat)
    successors = random.categorical(np.repeat(weights[:, None], 256, axis=1)).astype(np.int8)
    worker = random.integers(random.whole(2, len(WORKERS)), size=(lines, count)).astype(np.int8)
    turns, jobs = random.integers(256, size=(lines, count)), np.arange(count)
    state = random.integers(steps, size=(len(WORKERS), count))
    latest, second = np.full((2, len(WORKERS), count), -1, np.int8)
    step, before, earlier = np.empty((3, lines, count), np.int8)
    for line in range(lines):
        at = worker[line], jobs
        step[line], before[line], earlier[line] = successors[state[at], turns[line]], latest[at], second[at]
        state[at], latest[at], second[at] = step[line], step[line], before[line]
    step[np.arange(lines)[:, None] >= random.integers(2 * lines // 3, lines + 1, count)] = -1
    return Logs(*(np.ascontiguousarray(each.T) for each in (step, worker, before, earlier)))


def _risk(draw: Draw, logs: Logs, steps: int) -> Array:
    """Returns standardised log odds, from a few drawn rules."""
    random = draw.random
    kinds, count, interactions, decay = draw.by_level((5, 3, 0, 0.85), (7, 7, 2, 0.88), (9, 54, 16, 0.988))
    values = []
    for kind in random.sample(KINDS[:kinds] * draw.by_level(2, 2, 6), count):
        a, b, c = random.sample(range(steps), 3)
        values.append(rule(logs, kind, a, b, c, reach=random.whole(2, 4)))
    return mechanisms.combine(random, values, interactions=interactions, decay=decay, shapes=["line"])


def _written(draw: Draw, logs: Logs, steps: int, host: Array, is_new: Array, is_resent: bool) -> pl.Series:
    """Returns each log as its host's collector stored it."""
    random = draw.random
    names = random.sample(STEPS, len(STEPS))
    is_renamed = (random.permutation(steps) < steps // 2 - 1) & draw.trap("renamed")
    later = np.where(is_renamed, steps + np.cumsum(is_renamed), np.arange(steps))
    words = pl.Series([f"{worker}:{name}" for name in names for worker in WORKERS])
    word = np.where(is_new[:, None], later[logs.step], logs.step).astype(np.int64) * len(WORKERS) + logs.worker
    copies = (logs.step >= 0) * (1 + random.bernoulli(0.25, word.shape) if is_resent else 1)
    is_reversed = (random.permutation(HOSTS) < 2)[host, None] & draw.trap("reversed", 0.4)
    word, copies = (np.where(is_reversed, each[:, ::-1], each) for each in (word, copies))
    job = np.repeat(np.arange(len(word)), copies.sum(axis=1))
    table = pl.DataFrame({"job": job, "word": words.gather(np.repeat(word.ravel(), copies.ravel()))})
    return table.group_by("job", maintain_order=True).agg("word")["word"].list.join(" ")


def _description(random: Random, collection: list[str]) -> str:
    return stories.describe(
        random,
        title=f"Failing jobs at {stories.company(random, 'Cloud', 'Data', 'Systems')}",
        story="""
            Each [[batch|build|backup]] job has a few workers, which share its resources and write the steps that they
            take to one log. [[The operators|The engineers on call]] believe that failures come from the order of those
            steps, within a worker and between workers. They want to know at a job's checkpoint how likely it is to
            fail later. For each row of `test.csv`, give that probability in the column `failed`.
            """,
        files={
            "train.csv": """past jobs: the `host`, the software's `release`, the size `input_mb`, the `alert` (0 to 3),
                the `log` up to the checkpoint, and whether the job `failed`. A log's lines are separated by spaces,
                and each is `worker:step`. Workers are alike, and their letters mean nothing outside their job.""",
            "test.csv": "all the jobs that followed, each as it stood at its checkpoint.",
            "hosts.csv": "the scheduler's count of each host's `jobs` and `failures` in the training period.",
            "sample_submission.csv": "the form of a submission.",
        },
        collection=collection,
        score="The Brier score that is to be expected, given each job's true probability of failing; lower is better.",
    )
