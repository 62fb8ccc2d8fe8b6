"""When a task's answers became public."""

from datetime import date
from pathlib import Path

import pytest

import proctor
from proctor.contrib.benchmarks.common.registration import add
from proctor.contrib.benchmarks.competitions.dates import competition_date
from proctor.contrib.benchmarks.researchgym.checkout import paper_date
from proctor.tasks.catalog import load_tasks, task_ids
from proctor.tasks.instances import choose_instance
from support.paths import ROOT
from support.upstream import COMPETITIONS, write_checkout


def give_date(folder):
    file = folder / "task.toml"
    file.write_text(f"date = 2019-12-31\n{file.read_text()}")


def test_a_date_prepares_nothing_again(task):
    before = proctor.prepare(task)
    give_date(task)
    assert proctor.prepare(task) == before


@pytest.mark.parametrize(("line", "day"), [("", date(2019, 12, 31)), ("date = 2021-02-03", date(2021, 2, 3))])
def test_a_variant_and_an_instance_keep_it_and_the_anchors(task, line, day):
    give_date(task)
    Path("hidden").mkdir()
    keys = f'schema = 1\nid = "hidden"\nversion = 1\nparent = "toy"\n{line}\n[[changes]]\nkind = "obfuscate"'
    Path("hidden/task.toml").write_text(keys)
    variant = proctor.load_task("hidden")
    assert (variant.config.date, variant.anchors.trivial) == (day, 1.0)
    assert variant.with_instance(choose_instance("a secret")).config.date == day


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("- May 1, 2020 - Start\n- **June 3rd, 2021** - Final Submission Deadline.", date(2021, 6, 3)),
        ("Final submission: Sept. 9 2018\nA. (2017). Cup. https://kaggle.com/competitions/cup", date(2018, 9, 9)),
        ("A. (2017). Cup. Kaggle. https://kaggle.com/competitions/cup", date(2017, 12, 31)),
        ("A. Cup. https://kaggle.com/competitions/cup, 2020. Kaggle.", date(2020, 12, 31)),
        ("February 30, 2021 - Final submission", None),
        ("Data of May 1, 2015. See B. (2012). Other. https://kaggle.com/competitions/other", None),
    ],
)
def test_a_competitions_date(text, day):
    Path("description.md").write_text(text)
    assert competition_date("cup", Path("description.md")) == day


def test_a_papers_date():
    assert paper_date(["github.com/a/b", "arxiv.org/abs/2402.01234v2"]) == date(2024, 2, 29)
    assert paper_date(["github.com/a/b"]) is None


def test_an_upstream_task_is_registered_with_its_date():
    checkout, name = write_checkout(Path("checkout"), git=False), next(iter(COMPETITIONS))
    (checkout / "mlebench/competitions" / name / "description.md").write_text("May 9, 2022 - Final submission deadline")
    add("mle-bench", checkout, Path("data"))
    for prefix in ("mle-bench", "mle-bench-obfuscated"):
        task = proctor.load_task(f"{prefix}/{name}")
        assert (task.config.date, len(task.digest)) == (date(2022, 5, 9), 64)


def test_only_built_in_tasks_that_make_their_own_answers_have_no_date():
    undated = {task.id for task in load_tasks(task_ids()) if not task.config.date}
    tables = {"exercise-changes", "household-faults", "series-questions"}
    assert {name for name in undated if not proctor.load_task(name).grades_folder} == tables
    assert f"{len(undated)} of the {len(task_ids())} are such" in (ROOT / "docs/tasks.md").read_text()
