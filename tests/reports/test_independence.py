"""Tasks that share their data count as one, in intervals, tests and estimates of power."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import proctor
from proctor.reports.intervals import mean_interval, paired_difference
from proctor.reports.significance import p_over_seeds, required_sample_size
from support import commands
from support.made_up import lines_of, write_run
from support.tasks import csv_text, hand_in, write_task
from support.worlds import HELD_OUT, WORLDS, simulate_shared

NAMES = "abcdef"
SIZES = ([5] * 5, [5, 1, 1, 1, 1], [20, *[1] * 9], [8, 4, 2, 2, 1, 1], [4, 3, *[2] * 6, *[1] * 22])
ROWS = st.lists(st.lists(st.integers(0, 10).map(lambda n: n / 10), min_size=4, max_size=4), min_size=5, max_size=8)


def upstream(benchmark, name):
    return {"upstream": {"benchmark": benchmark, "name": name, "commit": None, "modified": None}}


def test_two_equal_agents_on_five_variants_of_one_test_set_are_not_told_apart(home, tmp_path):
    random, ids = np.random.default_rng(0), range(80)
    x = random.normal(size=80)
    files = {
        "public/train.csv": csv_text({"id": range(80, 160), "x": x, "y": x}),
        "public/test.csv": csv_text({"id": ids, "x": x}),
    }
    tables = {"answers": csv_text({"id": ids, "y": x}), "sample": csv_text({"id": ids, "y": [0] * 80})}
    parent = write_task(tmp_path / "root", files=files, **tables)
    for number in range(5):  # each is the parent of the next
        (folder := tmp_path / f"v{number}").mkdir()
        (folder / "task.toml").write_text(
            f'schema = 1\nid = "v{number}"\nversion = 1\nparent = "../{parent.name}"\n'
            f"[anchors]\ntrivial = {0.8 + number / 1000}\nreference = 0.1\n"
            '[[changes]]\nkind = "missing"\nshare = 0.1\n'
        )
        parent = folder
    tasks = [tmp_path / f"v{number}" for number in range(5)]
    for name in ("one", "other"):
        noisy = csv_text({"id": ids, "y": (x + random.normal(0, 0.4, 80)).round(2)})
        proctor.run(tasks, command=hand_in(noisy), out=f"runs/{name}")
    (found,) = proctor.compare("runs/one", "runs/other").differences
    assert stats.ttest_1samp([task.difference for task in found.tasks], 0).pvalue < 0.001
    assert (found.independent_tasks, found.p_value, found.low, found.distinguishable) == (1, None, None, False)
    assert "these 5 count as 1" in found.verdict

    # A plan from before data sources were recorded, and without the variants that link these two.
    plan = json.loads((path := tmp_path / "runs/one/plan.json").read_text())
    plan["tasks"] = [{key: value for key, value in task.items() if key != "data_source"} for task in plan["tasks"][::4]]
    path.write_text(json.dumps(plan))
    assert proctor.report("runs/one").groups[0].valid.independent_tasks == 1


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ({}, 6),
        ({"a": {"parent": "absent"}, "b": {"parent": "absent"}}, 5),
        ({"a": {"parent": "b"}, "b": {"parent": "f"}, "c": {"parent": "a"}}, 3),
        ({"a": {"data_source": "x"}, "b": {"data_source": "x"}, "c": {"data_source": "y"}}, 5),
        (
            {"a": upstream("mle-bench", "nomad"), "b": upstream("mle-bench", "nomad"), "c": upstream("mle-bench", "c")},
            5,
        ),
    ],
)
def test_what_links_tasks(tmp_path, tasks, expected):
    run = write_run(tmp_path / "run", {name: [score] for score, name in enumerate(NAMES)}, tasks=tasks)
    rate = proctor.report(run).groups[0].anchored
    assert (rate.mean, rate.tasks, rate.independent_tasks) == (pytest.approx(0.25), 6, expected)
    assert (rate.low is None) == (expected < 5)


def test_a_stored_run_of_built_in_tasks_is_linked_by_the_catalogue(tmp_path):
    run = write_run(
        tmp_path / "run",
        {name: [1] for name in ("m3-yearly", "m3-monthly", "osuleaf")},
        each={"version": 0, "data_source": None},
    )
    assert proctor.report(run).groups[0].valid.independent_tasks == 2


def test_a_report_says_why_it_has_no_interval(tmp_path):
    write_run(tmp_path / "run", {name: [1] for name in NAMES}, each={"parent": "root"})
    lines = lines_of(commands.proctor("report", "run").out)
    assert "In an interval, tasks that share their data count as one, so these 6 count as 1." in lines
    assert "An interval needs 5 tasks." in lines


@given(rows=ROWS, copies=st.integers(1, 4))
def test_copies_of_every_task_change_nothing(rows, copies):
    first, second = np.hsplit(np.array(rows), 2)
    many, others = first.repeat(copies, 0), second.repeat(copies, 0)
    labels = np.arange(len(rows)).repeat(copies).tolist()
    assert mean_interval(many, 1, labels) == pytest.approx(mean_interval(first, 1))
    found, expected = paired_difference(many, others, 1, labels), paired_difference(first, second, 1)
    assert (found.low, found.high, found.p_value) == pytest.approx(
        (expected.low, expected.high, expected.p_value), abs=1e-6
    )
    assert p_over_seeds(many[: 3 * copies], others[: 3 * copies], labels[: 3 * copies]) == pytest.approx(
        p_over_seeds(first[:3], second[:3]), abs=1e-9
    )


def test_the_test_over_seeds_deals_variants_together(tmp_path):
    runs = [
        write_run(tmp_path / name, dict.fromkeys(NAMES, scores), each={"parent": "root"})
        for name, scores in (("x", [6, 7, 8]), ("y", [1, 2, 3]))
    ]
    (found,) = proctor.compare(*runs).differences
    # Of the 20 ways to deal six seeds, two are as extreme. It takes four on each side to pass 0.05.
    assert (found.over, found.p_value, found.seeds_needed) == ("seeds", pytest.approx(2 / 20), 4)


def test_variants_do_not_lower_the_tasks_that_are_needed():
    first, second = np.array([[0.9], [0.2], [0.6], [0.5], [0.8], [0.3]]), np.full((6, 1), 0.45)
    alone = required_sample_size(first, second, 0.05).tasks
    assert (
        required_sample_size(first.repeat(5, 0), second.repeat(5, 0), 0.05, np.arange(6).repeat(5).tolist()).tasks
        > alone
    )


@pytest.mark.parametrize(("sizes", "noisier"), [(SIZES[0], 1), (SIZES[1], 3), (SIZES[3], 1)])
def test_equal_agents_are_seldom_told_apart_on_units_of_any_size(sizes, noisier):
    _, of_difference, told_apart = simulate_shared(WORLDS["normal, tasks differ"], sizes, 3, 500, noisier)
    assert of_difference >= 92
    assert told_apart <= 6


@pytest.mark.slow
def test_the_figures_that_the_manual_states_for_shared_data():
    """With -s it prints them."""
    worlds = (WORLDS | HELD_OUT).values()
    for sizes in SIZES:
        found = [simulate_shared(world, sizes, 3, 1000) for world in worlds]
        noisy = [simulate_shared(world, sizes, 1, 1000, 3)[2] for world in worlds]
        print(f"\n{sizes}: from {np.min(found, 0)} to {np.max(found, 0)}; with a noisy unit, to {max(noisy)}")
        assert max(*noisy, *(each[2] for each in found)) <= 6
