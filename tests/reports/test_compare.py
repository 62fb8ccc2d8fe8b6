"""Comparisons, against sums by hand, SciPy and simulation."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from proctor import ProctorError
from proctor.api.reports import compare
from proctor.reports.intervals import paired_difference
from proctor.reports.significance import holm, p_over_seeds, required_sample_size
from support import commands
from support.made_up import BOARD, lines_of, write_run
from support.worlds import HELD_OUT, WORLDS

WEAK = {"a": [1, 3], "b": [4, None], "c": [5, 5], "d": [6, 8], "e": [2, 2], "f": [3, 4]}
MIXED = {"a": [3, 5], "b": [4, 6], "c": [4, 6], "d": [5, 5], "e": [1, 5], "f": [4, 4]}
STRONG = {"a": [8, 9], "b": [8, 8], "c": [10, 10], "d": [12, 13], "e": [9, 8], "f": [9, 10]}


@pytest.fixture
def write(tmp_path):
    return lambda name, results, **facts: write_run(tmp_path / "runs" / name, results, **facts)


def test_a_difference_worked_by_hand(write):
    (found,) = compare(write("mixed", MIXED), write("weak", WEAK)).differences
    by_task = [0.2, 0.3, 0, -0.2, 0.1, 0.05]
    assert [task.difference for task in found.tasks] == pytest.approx(by_task)
    assert (found.first, found.measure, found.wins, found.ties, found.losses) == ("mixed", "anchored", 4, 1, 1)
    assert (found.first_mean, found.second_mean, found.estimate) == pytest.approx((52 / 120, 43 / 120, 0.075))
    assert found.p_corrected == found.p_value >= stats.ttest_1samp(by_task, 0).pvalue - 1e-9
    assert found.low < 0 < found.high
    assert found.verdict.startswith("Not distinguishable")
    assert f"{found.tasks_needed} tasks. No number of seeds would do" in found.verdict
    assert found.warnings == []


def test_the_command(write):
    write("strong", STRONG, each=BOARD), write("weak", WEAK, each=BOARD)
    lines = lines_of(commands.proctor("compare", "runs", "--measure", "anchored", "--measure", "valid").out)
    assert "Anchored score: 'strong' is ahead of 'weak'." in lines
    assert any(line.startswith("Anchored score 0.950 0.358 +0.592 ") and line.endswith(" 6/0/0") for line in lines)
    assert "a 0.850 0.200 +0.650" in lines
    assert "The p-values are corrected for 2 tests, by Holm's method." in lines


def test_a_folder_stands_for_its_groups_and_all_tests_are_corrected(write):
    write("1", WEAK, agent="weak"), write("2", WEAK, agent="weak", first_seed=2)
    write("mixed", MIXED), write("strong", STRONG)
    found = compare("runs", "runs/mixed")
    assert [(group.label, group.seeds) for group in found.groups] == [("weak", 4), ("mixed", 2), ("strong", 2)]
    p = [each.p_value for each in found.differences]
    assert p[0] > p[2] > 1.5 * p[1]
    assert [each.p_corrected for each in found.differences] == pytest.approx([p[0], 3 * p[1], 2 * p[2]])
    assert [each.distinguishable for each in found.differences] == [False, True, True]
    assert found.differences[1].verdict == "'strong' is ahead of 'weak'."


def test_runs_that_would_pool_can_be_compared_but_not_a_run_with_itself(write):
    one, other = write("one", WEAK, agent="x"), write("other", WEAK, agent="x")
    (found,) = compare(one, other).differences
    assert (found.first, found.second, found.p_value, found.ties) == ("x, in one", "x, in other", 1, 6)
    for given_runs, said in (([one, one], "two different runs"), (["runs"], "name two of them")):
        with pytest.raises(ProctorError, match=said):
            compare(*given_runs)


def test_only_the_same_tasks_pair(write):
    changed = {"a": {"version": 2}, "b": {"data_digest": "x"}, "c": {"instance": "fresh-1", "data_digest": "y"}}
    bare = {"d": {"anchors": {}}}
    second = dict(reversed(MIXED.items())) | {"g": [1, 1]}
    (found,) = compare(write("one", WEAK, tasks=bare), write("two", second, tasks=changed | bare)).differences
    assert [(task.task, task.second) for task in found.tasks] == [("e", pytest.approx(0.3)), ("f", 0.4)]
    assert found.left_out == {
        "a": "not the same version",
        "b": "not the same data",
        "c": "not the same instance",
        "d": "anchored does not apply",
        "g": "only in 'two'",
    }
    with pytest.raises(ProctorError, match="verified against self-reported"):
        compare("runs/one", write("theirs", WEAK, imported={"benchmark": "mle-bench", "reports": []}))
    with pytest.raises(ProctorError, match="must be judged first"):
        compare("runs/one", "runs/two", measures="reasonable")


def test_a_variant_does_not_pair_with_its_parent_and_the_error_says_where_to_turn(write):
    write("plain", {"a": [5]})
    for name in ("gaps", "noise"):
        write(name, {f"a-{name}": [3]}, each={"parent": "a"})
    with pytest.raises(ProctorError, match="proctor contamination") as error:
        compare("runs")
    assert len(str(error.value).splitlines()) == 2
    mixed = write("mixed", {"a-gaps": [3], "b": [1], "b-gaps": [1]}, tasks={f"{x}-gaps": {"parent": x} for x in "ab"})
    (found,) = compare(mixed, write("both", {"a": [5], "b": [2]})).differences
    assert found.left_out == {
        **dict.fromkeys(("a-gaps", "a"), "the other side ran another variant of it"),
        "b-gaps": "only in 'mixed'",
    }


def test_runs_that_mix_trusts_are_compared_in_parts(write):
    upstream = {"benchmark": "timeseriesgym", "name": "a", "commit": None, "modified": None, "trust": "unverified"}
    found = compare(*(write(name, WEAK, tasks={"a": {"upstream": upstream}}) for name in "xy"))
    assert [(each.trust, len(each.tasks), each.left_out) for each in found.differences] == [
        ("verified", 5, {}),
        ("unverified", 1, {}),
    ]
    assert found.notes == []


def test_unfair_conditions_are_warned_of(write):
    helped = write("helped", STRONG, each={"hinted": True, "limits": {"time": 60}}, sandbox="none")
    (found,) = compare(helped, write("plain", WEAK | {"a": [1, "unrun"]})).differences
    assert found.warnings == [
        "They did not have the same help: network host against none; hint given against none.",
        "They did not have the same conditions: time 60s against 1h; sandbox none against bubblewrap.",
        "'helped' is not ranked: it ran without a sandbox.",
    ]
    assert found.left_out == {"a": "attempts of 'plain': 1 unfinished"}


def test_one_task_is_tested_over_its_seeds(write):
    (found,) = compare(write("x", {"a": [6, 7, 8, 9]}), write("y", {"a": [1, 2, 3, 4]})).differences
    assert (found.over, found.low, found.p_value) == ("seeds", None, pytest.approx(2 / 70))
    assert "ahead of 'y' on this task" in found.verdict
    (few,) = compare(write("u", {"a": [7, 7]}), write("v", {"a": [1, 1]})).differences
    assert (few.distinguishable, few.seeds_needed) == (False, 4)
    (single,) = compare("runs/x", write("z", {"a": [1]})).differences
    assert (single.over, single.p_value, single.distinguishable) == (None, None, False)


SEEDS = st.lists(st.integers(0, 5), min_size=2, max_size=5)


@given(first=SEEDS, second=SEEDS)
def test_the_test_over_seeds_is_scipys_permutation_test(first, second):
    def gap(a, b, axis):
        return np.abs(a.mean(axis) - b.mean(axis)).round(9)

    expected = stats.permutation_test([first, second], gap, alternative="greater").pvalue
    assert p_over_seeds(np.array([first], float), np.array([second], float)) == pytest.approx(expected)


def test_seeds_are_dealt_within_each_task_and_at_random_if_there_are_many():
    assert p_over_seeds(np.array([[3.0, 4], [13, 14]]), np.array([[1.0, 2], [11, 12]])) == pytest.approx(2 / 36)
    first, second = np.array([[1.0] * 9 + [0] * 3]), np.array([[1.0] * 4 + [0] * 8])
    assert p_over_seeds(first, second) == pytest.approx(stats.fisher_exact([[9, 3], [4, 8]]).pvalue, abs=0.006)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.6])


def power_of_t(size, variance, tasks):
    return stats.nct.sf(stats.t.ppf(0.975, tasks - 1), tasks - 1, size / np.sqrt(variance / tasks))


def test_what_it_would_take_gives_scipys_power():
    # Each side's variance within a task is 2. The differences have a mean of 0.8, and a variance of 20/9: 2 from seeds.
    luck = np.tile([1.0, -1.0], (10, 1))
    first, second = luck + 0.8 + np.sqrt(2) * np.resize([1, -1], (10, 1)), luck
    found = required_sample_size(first, second, 0.05)
    assert power_of_t(0.8, 2 / 9 + 4 / found.seeds, 10) > 0.795 > power_of_t(0.8, 2 / 9 + 4 / (found.seeds - 1), 10)
    assert power_of_t(0.8, 20 / 9, found.tasks) > 0.8 > power_of_t(0.8, 20 / 9, found.tasks - 1)
    assert required_sample_size(first - 0.5, second, 0.05).seeds is None
    assert not required_sample_size(first[:, :1], second[:, :1], 0.05).knows_seeds


def any_told_apart(world, agents, tasks, seeds, trials):
    """In percent, how often any two of some equal agents are."""
    random = np.random.default_rng([agents, tasks, seeds])
    if tasks < 5:  # the test speaks of these tasks alone, so they must suit each agent equally
        drawn = np.split(next(world.draw(random, (trials, tasks, agents * seeds), [0])), agents, axis=2)
    else:
        drawn = world.draw(random, (trials, tasks, seeds), [0] * agents)
    test = p_over_seeds if tasks < 5 else lambda *pair: paired_difference(*pair, world.most).p_value
    lowest = [min(holm([test(*pair) for pair in itertools.combinations(each, 2)])) for each in zip(*drawn, strict=True)]
    return 100 * np.mean(np.array(lowest) < 0.05)


def test_many_equal_agents_are_seldom_told_apart():
    assert any_told_apart(WORLDS["percentile"], 4, 10, 3, 700) <= 6


@pytest.mark.slow
@pytest.mark.parametrize("name", ["normal, seeds differ", "log-normal", "yes in 50%", "half fail, the rest near 1"])
def test_many_equal_agents_as_the_manual_states(name):
    """With -s it prints the figures."""
    sizes = [(2, 1, 6), (2, 3, 3), (3, 22, 1), (3, 75, 3), (6, 5, 3), (6, 22, 3)]
    found = {size: round(float(any_told_apart((WORLDS | HELD_OUT)[name], *size, 2000)), 2) for size in sizes}
    print(f"\n{name}, by agents, tasks and seeds: {found}")
    assert max(found.values()) <= 6
