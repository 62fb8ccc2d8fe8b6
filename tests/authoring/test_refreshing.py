"""A fresh instance of a ready-made task."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from proctor.authoring.new_task.creator import create_task
from proctor.authoring.new_task.request import NewTaskRequest
from proctor.grading.table_grader import grade_table
from proctor.tasks.catalog import load_task
from proctor.tasks.instances import choose_instance
from proctor.tasks.resplit import resplit_data
from proctor.tasks.task import TaskData
from support.commands import proctor
from support.tasks import write_task

ROWS = 200


def made(table=None, **flags):
    random, at = np.random.default_rng(0), np.arange(ROWS)
    columns = {"x": random.normal(size=ROWS), "g": at % 25, "t": at // 2, "y": random.integers(0, 2, ROWS)}
    pl.DataFrame(table or columns).write_csv("data.csv")
    return create_task(NewTaskRequest(file=Path("data.csv"), **flags)).folder


def refreshed(folder, secret="secret"):
    copy = Path("fresh")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder, copy)
    task, data = load_task(folder).with_instance(choose_instance(secret)), TaskData(copy / "public", copy / "private")
    resplit_data(task, data)
    return copy


def tables(folder):
    data = TaskData(folder / "public", folder / "private")
    assert grade_table(load_task(folder), data, data.sample).status == "scored"
    found = {path.stem: pl.read_csv(path) for path in folder.rglob("*.csv")}
    held = found["test"].join(found["answers"], on="id") if "test" in found else found["answers"]
    return found["train"], held


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("flags", [{"split": "random"}, {"split": "stratified"}, {"group": "g"}])
def test_the_same_rows_are_split_again(flags):
    folder = made(**flags)
    old, (train, test) = tables(folder), tables(refreshed(folder))
    assert sorted(pl.concat([train, test]).drop("id").rows()) == sorted(pl.concat(old).drop("id").rows())
    assert abs(test.height - old[1].height) <= 1
    assert len(set(test["x"]) & set(old[1]["x"])) < 0.7 * test.height
    assert sorted([*train["id"], *test["id"]]) == list(range(1, ROWS + 1))
    assert "group" not in flags or not set(train["g"]) & set(test["g"])


def test_a_secret_decides_the_instance():
    folder = made()
    first, again, other = (contents(refreshed(folder, secret)) for secret in ("one", "one", "two"))
    assert first == again != other


def test_a_time_split_moves_earlier_and_drops_the_tail():
    folder = made(time="t")
    old, (train, test) = tables(folder), tables(refreshed(folder))
    assert train["t"].max() < test["t"].min() < old[1]["t"].min()
    assert test["t"].max() < old[1]["t"].max()
    assert pl.concat([train, test]).sort("t")["t"].to_list() == [at // 2 for at in range(train.height + test.height)]
    assert test.height / (train.height + test.height) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("lengths", [(40, 40, 40), (30, 40, 50)])
def test_a_forecast_moves_earlier_and_keeps_its_horizon(lengths):
    rows = [{"unique_id": f"s{n}", "ds": at, "y": at**2 + n} for n, each in enumerate(lengths) for at in range(each)]
    train, answers = tables(refreshed(made(rows, horizon=5)))
    for n, length in enumerate(lengths):
        past, future = (each.filter(unique_id=f"s{n}") for each in (train, answers))
        assert future.height == 5
        assert length - 5 <= past.height + 5 < length
        assert [*past["y"], *future["y"]] == [at**2 + n for at in range(past.height + 5)]


TRAIN, TEST = "id,x,y\n1,a,5\n2,b,6\n3,c,7\n4,d,8\n", "id,x\n1,e\n2,f\n3,g\n4,h\n"
RANDOM = '[split]\nkind = "random"'


@pytest.mark.parametrize(
    ("train", "extra"),
    [
        (TRAIN, ""),
        ("id,x,weight,y\n1,a,1,5\n2,b,2,6\n", RANDOM),
        ("id,x,y\n1,a,low\n2,b,high\n", RANDOM),
        ("id,x\n1,a\n", RANDOM),
        (TRAIN, '[split]\nkind = "time"\ncolumn = "x"'),
        (TRAIN, '[split]\nkind = "grouped"\ncolumn = "absent"'),
    ],
)
def test_a_task_that_cannot_be_split_again_gets_new_ids(tmp_path, train, extra):
    folder = write_task(tmp_path / "toy", files={"public/train.csv": train, "public/test.csv": TEST}, extra=extra)
    _, test = tables(refreshed(folder))
    assert sorted(test.select("x", "y").rows()) == [("e", 1), ("f", 2), ("g", 3), ("h", 4)]
    assert test.sort("x")["id"].to_list() != [1, 2, 3, 4]


@pytest.mark.parametrize(
    "files",
    [
        {"public/side.csv": "id,z\n1,1\n"},
        {"public/images/1.png": ""},
        {"public/test.csv": "key,x\n1,e\n"},
        {"public/test.csv": "id,x\n1,e\n1,f\n"},
        {"public/train.csv": ""},
        {"public/train.csv": 'id,x\n1,"a\n2,b,c,d\n'},
    ],
)
def test_a_task_of_another_shape_is_left_alone(tmp_path, files):
    files = {"public/train.csv": TRAIN, "public/test.csv": TEST, **files}
    folder = write_task(tmp_path / "toy", files=files, extra=RANDOM)
    assert contents(refreshed(folder)) == contents(folder)


def test_prepare_makes_the_instance(home):
    folder = made()
    assert proctor("prepare", f"./{folder}", "--instance", "secret").status == 0
    prepared = {path.read_text() for path in home.glob("prepared/*/*/public/test.csv")}
    assert (refreshed(folder) / "public/test.csv").read_text() in prepared - {(folder / "public/test.csv").read_text()}
