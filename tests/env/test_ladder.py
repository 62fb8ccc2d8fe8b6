"""The ladder of agents: storing its lower steps, and the statistics of its tables."""

import json
import math
import re

import numpy as np
import pytest
from scipy import stats

from proctor.tasks.catalog import load_task
from support.programs import write_files
from support.tasks import SAMPLE_SCORE, write_task


def power(effect, count):
    """That of a two-sided paired t test, from the noncentral t distribution."""
    return stats.nct.sf(stats.t.isf(0.025, count - 1), count - 1, effect * math.sqrt(count))


@pytest.mark.parametrize("seed", range(20))
def test_a_step_has_the_paired_interval_and_the_attempts_that_give_a_power_of_four_fifths(load, seed):
    random = np.random.default_rng(seed)
    lower = random.uniform(0, 1, random.integers(6, 14))
    gains = random.normal(random.uniform(-0.2, 0.2), 0.2, len(lower))
    said = load("agent_ladder").step(dict(enumerate(lower)) | {"only lower": 9.0}, dict(enumerate(lower + gains)))
    bold, mean, margin, needed = re.fullmatch(r"(\**)(\S+) ± ([\d.]+)\1 \((.+)\)", said).groups()
    test = stats.ttest_1samp(gains, 0)
    assert (float(mean) - float(margin), float(mean) + float(margin)) == pytest.approx(
        test.confidence_interval(), abs=0.011
    )
    assert bool(bold) == (test.pvalue < 0.05)
    effect = abs(gains.mean()) / gains.std(ddof=1)
    if needed == "no number":
        assert power(effect, 10_000) < 0.8
    else:
        assert power(effect, int(needed)) > 0.79
        assert power(effect, int(needed) - 1) < 0.81 or int(needed) == load("agent_ladder").FEWEST_TASKS


def test_a_step_claims_nothing_from_equal_scores_or_from_few_tasks(load):
    step, zeros = load("agent_ladder").step, dict.fromkeys("abcdefgh", 0.0)
    assert step(zeros, zeros) == "none"
    assert step(zeros, {"a": 1.0}) == "too few tried"


@pytest.mark.usefixtures("home")
def test_the_ladder_counts_scores_as_a_report_does_and_only_for_a_tasks_present_version(tmp_path, load):
    anchors = {"gap": "baseline = 10.0\nceiling = 0.0", "old": "trivial = 12.5\nreference = 7.5"}
    tasks = {name: load_task(write_task(tmp_path / name, extra=f"[anchors]\n{each}")) for name, each in anchors.items()}
    for task in tasks.values():
        load("lower_steps").store_step(task, "sample", tmp_path / "curves")

    def curve(version=1, **scores):
        points = [{"minute": int(name[2:]), "score": score, "subtasks": {}} for name, score in scores.items()]
        return json.dumps({"version": version, "points": points})

    stored = {"script": curve(at45=None), "first": curve(at15=20, at45=9), "automl": curve(2, at45=1)}
    write_files(
        tmp_path / "curves", {f"{t.id}/{name}.json": each for t in tasks.values() for name, each in stored.items()}
    )
    rows = load("agent_ladder").ladder({name: [task] for name, task in tasks.items()}, tmp_path / "curves").splitlines()
    assert SAMPLE_SCORE == 2.5
    assert rows[2] == "| `gap` | 1 | 0.75 | not tried | 0.00 | 0.00 | 0.10 |"
    assert rows[3] == "| `old` | 1 | 1.50 | not tried | 0.00 | 0.00 | 0.70 |"
