"""Imported runs can be grouped by what is known of their competitions, with no checkout registered."""

import os
import subprocess
from pathlib import Path

import pytest

import proctor
from proctor.contrib.benchmarks.common.benchmark import find_benchmark
from proctor.contrib.benchmarks.common.registration import add
from proctor.contrib.integrations.mlebench.importer import import_reports
from proctor.records.plan import Plan
from support import commands
from support.formats import entry, real_checkout, write_report
from support.upstream import NOMAD, OWN, TAXI, write_checkout

# In MLE-bench's splits, the first two are of low complexity, then one is medium and one is high.
MEDALS = {
    "aerial-cactus-identification": ("gold", "bronze"),
    "leaf-classification": ("valid", "silver"),
    "AI4Code": ("missing", "valid"),
    "vesuvius-challenge-ink-detection": ("gold", "gold"),
    "of-a-fork": ("gold", "gold"),
}


@pytest.fixture
def run(tmp_path):
    entries = [entry(name, outcome) for name, outcomes in MEDALS.items() for outcome in outcomes]
    return import_reports([write_report(tmp_path / "r.json", *entries)], Path("run")).path


def medals_by(run, name):
    (group,) = commands.proctor("report", run, "--by", name, "--json").json["groups"]
    return {kind: (rates["any_medal"]["mean"], rates["any_medal"]["sem"]) for kind, rates in group["by"][name].items()}


def test_one_import_gives_the_rates_by_complexity_category_and_year(run):
    assert medals_by(run, "complexity") == {"low": (0.75, 0.25), "medium": (0, 0), "high": (1, 0)}
    assert medals_by(run, "category")["image classification"] == (0.75, 0.25)
    assert medals_by(run, "problem_type")["segmentation"] == (1, 0)
    assert medals_by(run, "year")["2023"] == (1, 0)
    assert "Medium" in commands.proctor("report", run, "--by", "complexity").out.title()


def test_so_does_an_import_that_was_stored_without_them(run):
    plan = Plan.read(run / "plan.json")
    unknown = dict.fromkeys(("date", "complexity", "category", "problem_type", "modality"))
    bare = [task.model_copy(update=unknown) for task in plan.tasks]
    plan.model_copy(update={"tasks": bare}).write(run / "plan.json")
    assert medals_by(run, "complexity") == {"low": (0.75, 0.25), "medium": (0, 0), "high": (1, 0)}
    assert medals_by(run, "year")["2023"] == (1, 0)
    assert proctor.verify(run).verdict == "intact"


@pytest.mark.parametrize(("split", "size"), [("low", 22), ("medium", 38), ("mle-bench/high", 15), ("split75", 75)])
def test_their_splits_need_no_checkout(run, split, size):
    imported = import_reports([Path("r.json")], Path("split"), split=split, pad_missing=True)
    assert len(imported.plan.tasks) == size


def test_a_registered_checkout_goes_first(tmp_path):
    add("mle-bench", write_checkout(tmp_path / "checkout", git=False))
    report = write_report(tmp_path / "r.json", *(entry(name, "gold") for name in (NOMAD, TAXI, OWN)))
    tasks = import_reports([report], Path("run")).plan.tasks
    assert {task.upstream.name: task.complexity for task in tasks} == {NOMAD: "low", TAXI: "medium", OWN: "high"}


def test_timeseriesgyms_tasks_have_their_kind_and_date(tmp_path):
    names = ("m5-forecasting-accuracy", "ptb-xl-classification-challenge-feature-enhancement", "stomp-R-to-python")
    report = write_report(tmp_path / "r.json", *(entry(name, "valid") for name in names))
    tasks = import_reports([report], Path("run"), benchmark="timeseriesgym").plan.tasks
    described = [(task.category, task.date and task.date.year) for task in tasks]
    assert described == [("forecasting", 2020), ("classification", 2020), ("migration", None)]


def test_a_leaderboard_on_other_data_gives_no_imported_medal(tmp_path):
    names = ("ventilator-pressure-prediction", "ventilator-pressure-prediction-missing")
    report = write_report(tmp_path / "r.json", *(entry(name, "gold") for name in names))
    run = import_reports([report], Path("run"), benchmark="timeseriesgym")
    assert [attempt.medal for attempt in run.attempts] == ["gold", None]


@pytest.mark.upstream
@pytest.mark.parametrize("benchmark", ["mle-bench", "timeseriesgym"])
def test_the_properties_are_those_of_their_checkout(benchmark):
    variable = f"{benchmark.replace('-', '').upper()}_CHECKOUT"
    if not os.environ.get(variable):
        pytest.skip(f"needs {variable}")
    for task in find_benchmark(benchmark).read_checkout(Path(os.environ[variable])).tasks:
        known = find_benchmark(benchmark).known_properties(task.name)
        for name in ("date", "complexity", "problem_type"):
            assert known.get(name) == task.keys.get(name), (task.name, name)


@pytest.mark.upstream
def test_famou_agents_reports_give_its_row_of_their_readme(tmp_path):
    """The three reports are plain blobs in the repository's history."""
    reports = [tmp_path / f"{blob}.json" for blob in ("983e5e27", "e74e1bd2", "15802284")]
    for report in reports:
        shown = subprocess.run(["git", "-C", real_checkout(), "show", report.stem], capture_output=True, check=False)
        if shown.returncode:
            pytest.skip("needs a clone with its whole history")
        report.write_bytes(shown.stdout)
    (group,) = proctor.report(import_reports(reports, Path("run"))).groups
    rates = [*(each["any_medal"] for each in group.by["complexity"].values()), group.any_medal]
    row = [f"{100 * rate.mean:.2f} ± {100 * rate.sem:.2f}" for rate in rates]
    assert row == ["62.12 ± 1.52", "36.84 ± 1.52", "33.33 ± 0.00", "43.56 ± 0.89"]
