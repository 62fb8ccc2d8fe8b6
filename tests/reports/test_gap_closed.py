"""`gap_closed` in reports: its mean, the time to reach it, and the draws of a family."""

import numpy as np
import pytest

import proctor
from support.commands import proctor as command
from support.made_up import lines_of, model, write_run

_GAP = {"anchors": {"baseline": 0, "ceiling": 10}}


def closed(share, *snapshots, **facts):
    """Each snapshot is seconds, cost and the gap closed. A share of None is a failure."""
    taken = [
        {"path": "s", "sha256": "0", "seconds": at, "cost": cost, "score": 10 * then, "gap_closed": then}
        for at, cost, then in snapshots
    ]
    outcome = {"status": "missing"} if share is None else {"status": "scored", "score": 10 * share}
    return outcome | {"gap_closed": share or 0, "snapshots": taken, **facts}


def draws(path, families):
    """A run with one seed, from each family's shares."""
    results = {f"{name}-{at}": [closed(share)] for name, own in families.items() for at, share in enumerate(own)}
    tasks = {task: dict.fromkeys(("family", "data_source"), task.partition("-")[0]) for task in results}
    return write_run(path, results, each=_GAP, tasks=tasks)


def test_it_is_the_headline_and_a_poor_answer_counts_as_a_failure_does(tmp_path):
    run = write_run(tmp_path / "a", {"t": [closed(-3), closed(None), closed(0.4), closed(2)]}, each=_GAP)
    (group,) = proctor.report(run).groups
    assert (group.headline, group.gap_closed.mean) == ("gap_closed", pytest.approx(0.6))
    assert proctor.frame(run)["gap_closed"].to_list() == [-3, 0, 0.4, 2]


def test_a_lead_over_a_reference_is_capped(tmp_path):
    research = {"anchors": {"baseline": 0, "reference": 10}, "subtasks": ["main"]}
    (group,) = proctor.report(write_run(tmp_path / "a", {"t": [closed(30)]}, each=research)).groups
    assert (group.headline, group.gap_closed.mean) == ("gap_closed", 1.5)


@pytest.fixture
def timed(tmp_path):
    attempts = [
        closed(0.95, (10, 1, 0.5), (40, 4, 0.95), seconds=100, cost=10),
        closed(0.2, (30, 2, 0.6), (50, 3, 0.2), seconds=100, cost=10),
        closed(0.7, seconds=60, cost=5),
        closed(None, seconds=200, cost=16),
    ]
    return write_run(tmp_path / "a", {"t": attempts}, each=_GAP | {"family": "f"}, models=model("m"))


def test_the_time_to_a_level_counts_the_attempts_that_never_got_there(timed):
    half, most = proctor.report(timed).groups[0].milestones
    assert (half.reached, half.attempts, half.median_seconds, half.median_cost) == (3, 4, 30, 2)
    assert (half.seconds_per_success, half.cost_per_success) == ((10 + 30 + 60 + 200) / 3, (1 + 2 + 5 + 16) / 3)
    assert (most.reached, most.median_seconds, most.median_cost) == (1, None, None)
    assert (most.seconds_per_success, most.cost_per_success) == (40 + 100 + 60 + 200, 4 + 10 + 5 + 16)
    assert proctor.frame(timed)["seconds_to_50"].to_list() == [10, 30, 60, None]
    assert proctor.frame(timed, table="time_to_gap")["reached"].to_list() == [3, 1]
    assert "0.9 1/4 - 6m40s - $35.00" in lines_of(command("report", timed).out)


def test_its_curve_follows_the_snapshots(timed):
    curves = proctor.report(timed).groups[0].curves
    (curve,) = (each for each in curves if (each.measure, each.against) == ("gap_closed", "seconds"))
    sums = {0: 0, 10: 0.5, 30: 1.1, 40: 1.55, 50: 1.15, 60: 1.85, 100: 1.85, 200: 1.85}
    assert dict(zip(curve.x, 4 * np.array(curve.y), strict=True)) == pytest.approx(sums)


@pytest.mark.parametrize("fault", [{"status": "grader_error"}, {"status": "scored", "score": 8}])
def test_a_graders_fault_on_a_snapshot_or_one_of_its_subtasks_is_no_setback(tmp_path, fault):
    attempt = closed(0.9, (10, 1, 0.5), seconds=100)
    attempt["snapshots"].append({"path": "s", "sha256": "0", "seconds": 40, "cost": 2, **fault})
    curves = proctor.report(write_run(tmp_path / "a", {"t": [attempt]}, each=_GAP)).groups[0].curves
    (curve,) = (each for each in curves if each.measure == "gap_closed")
    assert np.interp([10, 100], curve.x, curve.y) == pytest.approx([0.5, 0.9])
    assert curve.y == sorted(curve.y)


def test_the_site_shows_it(timed, tmp_path):
    proctor.report(timed, html=tmp_path / "site")
    assert "Time per success" in (tmp_path / "site/curves.html").read_text()
    assert any("Draws" in page.read_text() for page in (tmp_path / "site").rglob("*.html"))
    assert "1 at the ceiling" in next((tmp_path / "site/attempts").glob("*/t/0/index.html")).read_text()


def test_more_draws_of_the_same_families_do_not_narrow_the_interval(tmp_path):
    shares = dict(zip("abcdef", (0.1, 0.3, 0.4, 0.6, 0.7, 0.9), strict=True))
    few, many = (
        proctor.report(draws(tmp_path / str(count), {name: [each] * count for name, each in shares.items()}))
        .groups[0]
        .gap_closed
        for count in (1, 20)
    )
    assert (many.tasks, many.independent_tasks, many.over_draws) == (120, 6, False)
    assert (many.low, many.high) == pytest.approx((few.low, few.high))


def test_a_comparison_of_many_draws_has_a_row_for_each_family(tmp_path):
    first = draws(tmp_path / "a", {"f": [0.2, 0.4] * 10, "g": [0.9] * 10})
    second = draws(tmp_path / "b", {"f": [0.1] * 20, "g": [1] * 10})
    rows = [line for line in lines_of(command("compare", first, second).out) if "draws)" in line]
    assert rows == ["f (20 draws) 0.300 0.100 +0.200", "g (10 draws) 0.900 1.000 -0.100"]


def test_one_family_has_an_interval_over_its_draws_and_says_so(tmp_path):
    shares = np.random.default_rng(0).uniform(0.3, 0.7, 200)
    run = draws(tmp_path / "a", {"f": shares.tolist()})
    rate = proctor.report(run).groups[0].gap_closed
    assert rate.over_draws
    assert (rate.high - rate.low) / 2 == pytest.approx(1.972 * shares.std(ddof=1) / 200**0.5, rel=0.1)
    said = command("report", run, "--by", "family").out
    assert f"f 200 200/200 {shares.mean():.3f}" in lines_of(said)
    assert "further draws of those, and says nothing of others" in " ".join(said.split())
    assert len(said.splitlines()) < 40

    (difference,) = proctor.compare(run, draws(tmp_path / "b", {"f": (shares - 0.05).tolist()})).differences
    assert (difference.measure, difference.over, difference.distinguishable) == ("gap_closed", "draws", True)
    assert "these families only" in difference.verdict
