"""Whatever a public file says of the test rows is tested against their answers, and honest files are let through."""

import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin
from scipy.stats import fisher_exact

from proctor.authoring.checks.mentions import log_tail
from support import commands
from support.datasets import examples, panel, split, with_top_keys, write_panel
from support.leaks import checked, database, honest_task, saved, tarred, with_files, workbook, zipped
from support.programs import write_program_task

RANDOM = np.random.default_rng(2)
LABELS, NUMBERS = examples(rows=300), examples("numbers", rows=300)
CLASSES = NUMBERS.assign(y=np.searchsorted([-1, -0.3, 0.3, 1], NUMBERS["y"]))
TEST = split(LABELS)[1]
POSITIVE = LABELS.loc[LABELS["y"] == 1, "id"]
MIXED = LABELS.sample(frac=1, random_state=0)
MAILED = LABELS.assign(mail=[f"u{n:x}@example.org" for n in RANDOM.permutation(300) + 4096])


def leaks(folder):
    check = checked(folder)
    assert (check.unread, [each for each in check.findings if each.status == "failed"]) == ({}, [])
    return " ".join(check.problems)


def lines(rows, line):
    return "".join(line.format(**row) + "\n" for row in rows.to_dict("records"))


def picture(**tags):
    text = PngImagePlugin.PngInfo()
    for key, value in tags.items():
        text.add_text(key, value)
    return saved(
        lambda file: Image.fromarray(RANDOM.integers(255, size=(8, 8), dtype="u1")).save(file, "png", pnginfo=text)
    )


def events(table):
    """Five events for each row, of which one is a refund just for the positives."""
    rows = table.loc[table.index.repeat(5), ["id", "y"]]
    is_refund = (rows["y"] == 1) & ~rows.index.duplicated()
    kinds = np.where(is_refund, "refund", RANDOM.choice(["view", "buy"], len(rows)))
    return rows[["id"]].assign(kind=kinds).sample(frac=1, random_state=0)


def orders(table):
    """Three amounts for each row, which add up to its target."""
    parts = RANDOM.normal(size=(len(table), 2)) * 5
    amounts = np.column_stack([parts, table["y"] - parts.sum(axis=1)]).ravel().round(5)
    return pd.DataFrame({"id": table["id"].repeat(3), "amount": amounts}).sample(frac=1, random_state=0)


LEAKS = {
    "the positives": (LABELS, {"cancelled.csv": POSITIVE.to_frame()}),
    "the positives by month": (LABELS, {f"gone/m{n}.csv": POSITIVE.iloc[n::24].to_frame() for n in range(24)}),
    "the same in texts": (LABELS, {f"gone/m{n}.md": f"Left: {POSITIVE.iloc[n::24].tolist()}" for n in range(24)}),
    "the same in many folders": (
        LABELS,
        {f"gone/{chr(97 + n)}/ids.csv": POSITIVE.iloc[n::24].to_frame() for n in range(24)},
    ),
    "the negatives, without a header": (LABELS, {"active.txt": lines(LABELS.query("y == 0"), "{id}")}),
    "half of the positives": (LABELS, {"january.csv": POSITIVE.iloc[::2].to_frame("customer").assign(why="price")}),
    "one class of five": (CLASSES, {"gold.json": json.dumps(CLASSES.query("y == 2")["id"].tolist())}),
    "the upper classes": (CLASSES, {"liked.csv": CLASSES.query("y >= 3")[["id"]]}),
    "the highest numbers": (NUMBERS, {"dear.csv": NUMBERS.query("y > 1")[["id"]]}),
    "padded ids": (LABELS, {"crm.csv": POSITIVE.map("CUST-{:06}".format).to_frame("ref").assign(n=1)}),
    "ids in sentences": (
        LABELS,
        {"mail.csv": POSITIVE.map("Sorry to see you go (#{}).".format).to_frame("t").assign(n=1)},
    ),
    "a list in code": (LABELS, {"starter/known.py": f"SKIP = {POSITIVE.tolist()}"}),
    "a list in the hint": (LABELS, {"../hint.md": f"Look at {', '.join(map(str, POSITIVE))}."}),
    "a log among other numbers": (
        LABELS,
        {"app.log": "".join(f"{RANDOM.integers(300)} ms: closed {n} in {RANDOM.integers(300)}\n" for n in POSITIVE)},
    ),
    "UTF-16": (LABELS, {"export.txt": lines(POSITIVE.to_frame(), "{id}").encode("utf-16")}),
    "how often": (LABELS, {"mails.csv": MIXED.loc[MIXED.index.repeat(1 + MIXED["y"]), ["id"]].sort_values("id")}),
    "a kind of event": (LABELS, {"events.csv": events(LABELS)}),
    "a sum": (NUMBERS, {"orders.csv": orders(NUMBERS)}),
    "sorted by class": (LABELS, {"extra.csv": MIXED.sort_values("y", kind="stable")[["id", "b"]]}),
    "sorted by number": (NUMBERS, {"ranking.txt": lines(NUMBERS.sort_values("y"), "{id}")}),
    "sorted within groups": (NUMBERS, {"extra.csv": NUMBERS.sort_values(["colour", "y"])[["id", "colour"]]}),
    "YAML": (LABELS, {"meta.yaml": lines(MIXED, "- id: {id}\n  colour: {colour}\n  outcome: {y}")}),
    "XML": (NUMBERS, {"meta.xml": lines(NUMBERS, '<row id="{id}"><price>{y:.2f}</price></row>')}),
    "an HTML report": (LABELS, {"report.html": MIXED[["id", "a", "y"]].to_html(index=False)}),
    "JSON by column": (LABELS, {"dump.json": MIXED[["id", "y"]].reset_index(drop=True).to_json()}),
    "nested JSON": (
        LABELS,
        {
            "coco.json": json.dumps(
                {"notes": [{"image": n, "tags": {"kind": [y]}} for n, y in MIXED[["id", "y"]].values.tolist()]}
            )
        },
    ),
    "an example in the description": (NUMBERS, {"../description.md": lines(NUMBERS.tail(3), "    {id},{y}")}),
    "ids as a header": (LABELS, {"wide.csv": MIXED.set_index("id")[["a", "y"]].T}),
    "a join": (
        MAILED,
        {"unsubscribed.csv": MAILED.query("y == 1")["mail"].str.upper().to_frame("address").assign(n=1)},
    ),
    "two joins": (
        LABELS,
        {
            "claims.csv": MAILED[["mail", "y"]].set_axis(["account", "paid"], axis=1).sample(frac=1, random_state=0),
            "accounts.csv": MAILED[["id", "mail"]],
        },
    ),
    "the source without ids": (LABELS, {"raw/source.csv": MIXED.drop(columns="id").rename(columns={"y": "class"})}),
    "ids that are row numbers": (LABELS, {"all.npy": saved(np.save, LABELS["y"].to_numpy())}),
    "two arrays": (LABELS, {"cache.npz": saved(np.savez, who=MIXED["id"], what=MIXED["y"])}),
    "a wide array": (LABELS, {"x.npy": saved(np.save, np.column_stack([RANDOM.random((100, 30)), TEST["y"]]))}),
    "SQLite": (LABELS, {"crm.db": database({"shops": LABELS[["b"]], "closed": POSITIVE.to_frame("who")})}),
    "a hidden sheet": (LABELS, {"book.xlsx": workbook(data=LABELS[["id", "a"]], old=POSITIVE.to_frame())}),
    "nested Parquet": (
        LABELS,
        {
            "m.parquet": saved(
                pl.DataFrame(MIXED[["id", "y"]].to_dict("list"))
                .select("id", m=pl.struct(pl.concat_list("y")))
                .write_parquet
            )
        },
    ),
    "a file for each positive": (LABELS, {f"masks/{n}_mask.png": picture() for n in POSITIVE}),
    "a label in a file's name": (LABELS, {f"scans/{'ab'[r.y]}x.{r.id}.png": picture() for r in TEST.itertuples()}),
    "a label in an image's tags": (
        LABELS,
        {f"scans/{r.id}.png": picture(Title=["cat", "dog"][r.y]) for r in TEST.itertuples()},
    ),
    "a file beside each row": (
        NUMBERS,
        {f"meta/{r.id}.json": json.dumps({"w": 8, "v": r.y}) for r in NUMBERS.itertuples()},
    ),
    "an array for each row": (
        LABELS,
        {f"signals/{r.id}.npy": saved(np.save, [*RANDOM.random(50), r.y]) for r in TEST.itertuples()},
    ),
    "one of many files": (
        LABELS,
        {f"logs/{n:x}x.txt": f"run {n}x" for n in range(60)} | {"logs/zz.txt": str([*POSITIVE])},
    ),
    "the order in an archive": (
        LABELS,
        {"scans.zip": zipped({f"{n}.png": picture() for n in MIXED.sort_values("y")["id"]})},
    ),
    "the times in an archive": (
        LABELS,
        {
            "scans.tgz": tarred(
                {f"{n}.png": picture() for n in LABELS["id"]},
                {f"{n}.png": at for at, n in enumerate(MIXED.sort_values("y")["id"])},
            )
        },
    ),
}


@pytest.mark.parametrize("case", LEAKS)
def test_a_file_that_gives_answers_away_is_named(tmp_path, case):
    table, files = LEAKS[case]
    name = next(iter(files)).removeprefix("../").partition("/")[0]
    assert name in leaks(with_files(tmp_path / "toy", table, files))


def test_a_list_of_the_positives_fails_the_command_and_can_be_declared_fair(tmp_path, home):
    task = with_files(tmp_path / "toy", LABELS, {"lists/cancelled.csv": POSITIVE.to_frame()})
    done, count = commands.proctor("task", "check", task, "--no-solve"), TEST["y"].sum()
    assert done.status == 1
    assert f"lists/cancelled.csv lists {count} test rows, of which {count} have a 'y' of '1': 100%" in done.out
    assert checked(with_top_keys(task, 'honest_files = ["lists"]')).passed


def test_honest_files_that_are_scanned_as_one_are_no_leak(tmp_path):
    files = {f"visits/m{n}.csv": MIXED.iloc[n::30][["id", "b"]] for n in range(24)}
    assert leaks(with_files(tmp_path / "toy", LABELS, files)) == ""


def test_a_label_in_a_long_text(tmp_path):
    words = [" ".join(RANDOM.choice(list("abcdefghij"), 150)) for _ in range(300)]
    table = LABELS.assign(
        text=[f"{w} Folder: {'spam' if y else 'inbox'} {w}" for w, y in zip(words, LABELS["y"], strict=True)]
    )
    assert "Column 'text' of test.csv has" in leaks(with_files(tmp_path / "toy", table, {}))


def test_a_forecasts_future_under_other_names(tmp_path):
    past, future = panel()
    task = write_panel(tmp_path / "toy", past, future)
    (task / "public/actuals.csv").write_text(
        future.round(1).set_axis(["shop", "week", "sold"], axis=1).to_csv(index=False)
    )
    assert "Column 'sold' of actuals.csv" in leaks(task)


@pytest.mark.parametrize("seed", range(2))
def test_honest_side_files_are_no_leak(tmp_path, seed):
    assert leaks(honest_task(tmp_path / "toy", seed)) == ""


def test_lists_that_only_the_training_rows_a_group_or_a_period_explain_are_no_leak(tmp_path):
    assert (
        leaks(with_files(tmp_path / "trained", LABELS, {"cancelled.csv": POSITIVE[POSITIVE <= 200].to_frame()})) == ""
    )
    people = LABELS.assign(person=(LABELS["id"] - 1) // 25, y=(LABELS["id"] - 1) // 25 % 2)
    by_group = '[split]\nkind = "grouped"\ncolumn = "person"'
    assert (
        leaks(with_files(tmp_path / "groups", people, {"a.csv": people.query("person == 9")[["id"]]}, extra=by_group))
        == ""
    )
    by_time = '[split]\nkind = "time"\ncolumn = "id"'
    assert (
        leaks(with_files(tmp_path / "times", people, {"a.csv": people.query("person == 9")[["id"]]}, extra=by_time))
        == ""
    )


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=80))
def test_the_p_value_is_fishers(pairs):
    chosen, has = np.array(pairs).T
    counts = [[(one & other).sum() for other in (has, ~has)] for one in (chosen, ~chosen)]
    assert math.exp(log_tail(chosen, has)) == pytest.approx(fisher_exact(counts, "greater").pvalue)


def test_part_of_a_programs_private_data_inside_an_archive(tmp_path):
    rows = RANDOM.normal(size=(40, 6))
    task = write_program_task(tmp_path / "toy")
    np.savez(task / "private/more.npz", x=rows, classes=np.arange(3))
    np.savez(task / "public/dev/more.npz", x=RANDOM.normal(size=(40, 6)), classes=np.arange(3))
    assert leaks(task) == ""
    np.savez_compressed(task / "public/dev/more.npz", x=rows[:9:-1].astype("f4"))
    assert "dev/more.npz/x.npy holds 30 of the 40 records of private/more.npz/x.npy" in leaks(task)


def test_test_images_that_are_copies_of_training_images(tmp_path):
    images = {n: picture() for n in LABELS["id"]}
    named = {f"scans/{n}.png": images[n - 200 if n > 290 else n] for n in images}
    assert "those of 10 test rows are copies" in leaks(with_files(tmp_path / "named", LABELS, named))
    filed = {f"scans/{n}.png": images[n] for n in TEST["id"]}
    filed |= {f"raw/{'ab'[r.y]}/x{r.id * 7919 % 9973:x}x.png": images[r.id] for r in LABELS.head(260).itertuples()}
    assert "that appear twice" in leaks(with_files(tmp_path / "filed", LABELS, filed))


def test_the_next_row_tells_the_last_result(tmp_path):
    table = LABELS.assign(day=LABELS["id"], last=LABELS["y"].shift(1))
    found = leaks(with_files(tmp_path / "toy", table, {}, extra='[split]\nkind = "time"\ncolumn = "day"'))
    assert "Column 'last' of the next row" in found


def test_classes_whose_numbers_were_written_differently(tmp_path):
    table = LABELS.assign(b=[f"{row.b:.{2 + row.y}f}" for row in LABELS.itertuples()])
    assert "by its number of decimals" in leaks(with_files(tmp_path / "toy", table, {}))
