"""`proctor task new`: what it infers, what it writes, and what it refuses."""

import os
import pty
import subprocess
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from proctor.authoring.new_task import creator
from proctor.authoring.new_task.creator import create_task
from proctor.authoring.new_task.request import NewTaskRequest
from proctor.core.errors import ProctorError
from proctor.grading.table_grader import grade_table
from proctor.tasks.catalog import load_task
from proctor.tasks.task import TaskData
from support.commands import PROCTOR, proctor

ROWS = 200
DAYS = [date(2024, 1, 1) + timedelta(day) for day in range(ROWS)]


def customers():
    """Sorted by the target, as files often are."""
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, ROWS)).round(4)
    table = pl.DataFrame({"x": x, "z": random.normal(size=ROWS).round(4), "spend": (5 + x + noise).round(4)})
    return table.sort("spend").with_columns(
        customer_id=pl.int_range(ROWS) + 500,
        churn=pl.when(pl.col("spend") > 6).then(pl.lit("yes")).otherwise(pl.lit("no")),
        plan=pl.Series(["basic", "plus", "pro"]).gather(np.arange(ROWS) * 3 // ROWS),
        stars=pl.int_range(ROWS) * 5 // ROWS + 1,
        big=(pl.col("z") + noise > 0).cast(pl.Int8),
        tags=pl.Series(["a|b", "b", "c|a", "c"] * (ROWS // 4)),
    )


def make(table, *targets, **flags):
    table.write_csv("data.csv")
    created = create_task(NewTaskRequest(file=Path("data.csv"), target=targets, **flags))
    files = {path.stem: pl.read_csv(path) for path in created.folder.rglob("*.csv")}
    return created, files


def sales(days=DAYS, shops=("north", "south")):
    random = np.random.default_rng(0)
    rows = [(day, shop, 50 + 10 * (at % 7) + random.normal()) for at, day in enumerate(days) for shop in shops]
    return pl.DataFrame(rows, ["day", "shop", "sold"], orient="row")


@pytest.mark.parametrize(
    ("targets", "flags", "problem_type", "metric", "split"),
    [
        (["churn"], {}, "binary", "roc_auc", "stratified"),
        (["churn"], {"metric": "mcc", "split": "random"}, "binary", "mcc", "random"),
        (["plan"], {}, "multi-class", "accuracy", "stratified"),
        (["plan"], {"metric": "log_loss"}, "multi-class", "log_loss", "stratified"),
        (["plan"], {"metric": "roc_auc"}, "multi-class", "roc_auc", "stratified"),
        (["stars"], {"metric": "quadratic_kappa"}, "multi-class", "quadratic_kappa", "stratified"),
        (["stars"], {"problem_type": "regression"}, "regression", "rmse", "random"),
        (["spend"], {"split": "stratified", "metric": "rmsle"}, "regression", "rmsle", "stratified"),
        (["spend", "stars"], {}, "regression", "rmse", "random"),
        (["churn", "big"], {}, "multi-label", "roc_auc", "stratified"),
        (["churn", "big"], {"metric": "accuracy"}, "multi-label", "accuracy", "stratified"),
        (["tags"], {"problem_type": "multi-label", "metric": "macro_f1"}, "multi-label", "macro_f1", "stratified"),
        (["spend", "big"], {"problem_type": "survival"}, "survival", "concordance", "stratified"),
    ],
)
def test_each_kind_of_target_gives_a_task_that_scores(targets, flags, problem_type, metric, split):
    created, files = make(customers().select("x", "z", *targets), *targets, **flags)
    task, data = load_task(created.folder), TaskData(created.folder / "public", created.folder / "private")
    assert (created.blueprint.problem_type, task.metric, task.config.split.kind) == (problem_type, metric, split)
    assert grade_table(task, data, data.sample).status == "scored"
    assert files["test"].columns == ["id", "x", "z"]
    assert files["train"].height + files["test"].height == ROWS
    assert abs(files["test"].height - 40) <= 5
    assert f"`{metric}`" in task.description


def test_each_row_keeps_its_answer_and_loses_its_id_and_place():
    table = customers().select("customer_id", "x", "z", "churn")
    created, files = make(table, "Churn")
    rows = pl.concat([files["train"], files["test"].join(files["answers"], on="id")])
    expected = table.select("x", "z", (pl.col("churn") == "yes").cast(pl.Int64))
    assert sorted(rows.drop("id").rows()) == sorted(expected.rows())
    assert sorted(rows["id"]) == list(range(1, ROWS + 1))
    assert abs(rows.select(pl.corr("id", "churn")).item()) < 0.2
    assert any("'customer_id'" in note for note in created.notes)
    assert "customer_id" in make(table, "churn", keep=("customer_id",), id="kept")[1]["train"]


def test_the_seed_alone_decides_the_split():
    tests = [make(customers(), "churn", seed=seed, id=f"t{at}")[1]["test"] for at, seed in enumerate([1, 1, 2])]
    assert tests[0].equals(tests[1])
    assert not tests[0].equals(tests[2])


def test_rows_without_a_target_are_counted_and_spellings_of_a_class_are_one():
    plans = customers()["plan"].scatter([0, 1, 2, 3], [None, "N/A", "BASIC", " basic"])
    created, files = make(customers().select("x", plans), "plan")
    assert "Left out 2 rows without a target." in created.notes
    assert created.config.submission.labels == ["basic", "plus", "pro"] == sorted(set(files["train"]["plan"]))


def test_groups_and_times_are_inferred_where_the_data_shows_them():
    table = customers().select("x", "churn", patient_id=pl.int_range(ROWS) // 4)
    created, files = make(table.with_columns(pl.col("churn").first().over("patient_id")), "churn", id="grouped")
    assert created.config.split.column == "patient_id"
    assert not set(files["train"]["patient_id"]) & set(files["test"]["patient_id"])
    created, files = make(customers().select("x", "z", day=pl.Series(DAYS).dt.to_string("%d/%m/%Y")), "z")
    assert created.config.split.kind == "time"
    assert [*files["train"]["day"], *files["test"]["day"]] == [day.isoformat() for day in DAYS]
    assert files["test"].height == 40


def test_prose_makes_a_text_task():
    reviews = pl.format("the {} plan cost me {} this year", "plan", "x").alias("review")
    assert make(customers().select(reviews, "churn"), "churn")[0].config.modality == "text"


def test_a_forecast_holds_back_the_end_of_each_series():
    table = sales()
    created, files = make(table.sample(fraction=1, shuffle=True, seed=0), "sold", horizon=10)
    assert (created.config.score.metric, created.config.score.season) == ("mase", 7)
    expected = table.select(unique_id="shop", ds=pl.col("day").cast(pl.String), y="sold").sort("unique_id", "ds")
    is_late = pl.col("ds") >= DAYS[-10].isoformat()
    assert files["train"].equals(expected.filter(~is_late))
    assert files["answers"].equals(expected.filter(is_late))
    assert "test" not in files


@pytest.mark.parametrize(
    ("days", "season"),
    [
        ([day for day in DAYS if day.weekday() < 5], 5),
        ([f"{2000 + at // 12}-{at % 12 + 1:02}" for at in range(60)], 12),
        ([f"2024-01-{1 + at // 24:02} {at % 24:02}:00" for at in range(120)], 24),
        (list(range(1900, 2000)), 7),
    ],
)
def test_the_season_comes_from_the_calendar_or_else_the_values(days, season):
    created, _ = make(sales(days), "sold", time="day", series="shop")
    assert created.config.score.season == season


def test_a_series_that_mase_cannot_score_is_not_asked_for():
    flat = sales(shops=["flat"]).with_columns(sold=1.0)
    created, files = make(pl.concat([sales(), flat, sales(DAYS[-3:], ["new"])]), "sold")
    assert set(files["answers"]["unique_id"]) == {"north", "south"}
    assert any("'flat', 'new'" in note for note in created.notes)


@pytest.mark.parametrize(
    ("targets", "flags", "cause"),
    [
        ([], {}, "--target tags"),
        (["chrun"], {}, "Did you mean 'churn'"),
        (["churn"], {"metric": "rmse"}, "must hold numbers"),
        (["x"], {"metric": "rmsle"}, "negative values"),
        (["x"], {"metric": "accuracy"}, "too many to learn"),
        (["plan"], {"problem_type": "binary"}, "3 classes, not two"),
        (["churn"], {"time": "spend"}, "one value in the training or the test rows"),
        (["churn"], {"time": "plan"}, "neither numbers nor dates"),
        (["churn"], {"group": "plan", "split": "time"}, "--group makes a grouped split"),
        (["churn"], {"test_share": 20}, "between 0 and 1"),
        (["churn"], {"id": "../up"}, "--id"),
        (["spend"], {"horizon": 2, "time": "stars", "series": "plan"}, "share a series and a time"),
    ],
)
def test_a_request_that_cannot_work_names_the_cause_and_writes_nothing(targets, flags, cause):
    with pytest.raises(ProctorError, match=cause):
        make(customers(), *targets, **flags)
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_a_folder_is_never_overwritten_or_left_half_written(monkeypatch):
    _, files = make(customers(), "churn")
    with pytest.raises(ProctorError, match="exists already"):
        make(customers(), "plan")
    assert pl.read_csv("data/public/train.csv").equals(files["train"])

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(creator, "grade_table", interrupt)
    with pytest.raises(KeyboardInterrupt):
        make(customers(), "churn", out=Path("tasks/other"))
    assert sorted(path.name for path in Path().iterdir()) == ["data", "data.csv"]


def test_it_asks_on_a_terminal_and_names_the_flag_elsewhere():
    Path("data.csv").write_text("day,n,y\n" + "".join(f"0{at % 9 + 1}/02/2024,7,{at % 2}\n" for at in range(40)))
    done = proctor("task", "new", "data.csv", "--json")
    assert done.status == 2
    assert "--date-order day-first (2024-02-01)" in done.json["error"]
    ours, theirs = pty.openpty()
    os.write(ours, b"what?\n2\n")
    subprocess.run([*PROCTOR, "task", "new", "data.csv"], stdin=theirs, stderr=theirs, check=True, timeout=120)
    assert b"Which? [1-2]" in os.read(ours, 10_000)
    assert "2024-09-02" in Path("data/public/train.csv").read_text()
    for end in (ours, theirs):
        os.close(end)


@pytest.mark.parametrize("kind", ["table", pytest.param("series", marks=pytest.mark.slow)])
def test_the_next_command_passes_and_automl_beats_the_sample(home, kind):
    table = customers().select("customer_id", "x", "z", y="churn") if kind == "table" else sales().rename({"sold": "y"})
    pl.concat([table, table.head(30)] if kind == "table" else [table]).write_csv("data.csv")
    made = proctor("task", "new", "data.csv", "--json").json
    checked = proctor(*made["next"].split()[1:], "--no-solve")
    assert checked.status == 0, checked.out
    (attempt,) = proctor("run", "./data", "--agent", "automl", "--json").json["attempts"]
    assert attempt["score"] > 0.7 if kind == "table" else attempt["score"] < 1.2
