"""Each kind of leak is planted and found, and honest tasks are let through."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris

import proctor
from proctor.authoring.checks.checker import check_task
from proctor.authoring.checks.signals import order_z_score, rank_correlation
from proctor.authoring.checks.withheld import mentions
from proctor.sandbox.registry import choose_sandbox
from support.datasets import examples, panel, split, with_top_keys, write_examples, write_panel
from support.programs import write_files, write_program_task

RANDOM = np.random.default_rng(1)
BY_TIME = '[split]\nkind = "time"\ncolumn = "date"'
BY_GROUP = '[split]\nkind = "grouped"\ncolumn = "person"'


def leaks(folder):
    check = check_task(proctor.load_task(folder), choose_sandbox(), solve=False)
    assert [each.detail for each in check.findings if each.status == "failed"] == []
    assert [name for name in check.unread if not name.endswith((".png", "cut.npz"))] == []
    return " ".join(f"{each.check}: {each.detail}" for each in check.findings if each.status == "leak")


def dated(table):
    return table.assign(date=pd.date_range("2020-01-01", periods=len(table)).astype(str))


@pytest.mark.parametrize(
    ("kind", "column"),
    [
        ("labels", lambda t: t["y"]),
        ("labels", lambda t: t["y"].map({0: "kept", 1: "lost"})),
        ("labels", lambda t: t["y"] * 3 + RANDOM.normal(scale=0.1, size=len(t))),
        ("labels", lambda t: t["b"].where(t["y"] == 1)),
        ("labels", lambda t: t["y"] + 2 * RANDOM.integers(20, size=len(t))),
        ("labels", lambda t: [f"{RANDOM.integers(10**6)}_{'cat' if y else 'dog'}.png" for y in t["y"]]),
        ("labels", lambda t: t["y"].where(t["id"] > 600)),
        ("labels", lambda t: t["y"].map({0: "x", 1: "z"}).where(t["id"] > 600)),
        (
            "labels",
            lambda t: [f"{RANDOM.integers(16**6):x} outcome={y * 'churn'}ed {n:x}" for n, y in enumerate(t["y"], 4096)],
        ),
        ("numbers", lambda t: t["y"]),
        ("numbers", lambda t: np.exp(-t["y"])),
        ("numbers", lambda t: 100 * t["y"] + RANDOM.normal(size=len(t))),
        ("numbers", lambda t: t["y"].where(RANDOM.random(len(t)) < 0.3)),
        ("numbers", lambda t: t["y"] - 5 * t["b"]),
        ("numbers", lambda t: t["y"].shift(1)),
    ],
)
def test_a_column_that_gives_the_target_away(tmp_path, kind, column):
    found = leaks(write_examples(tmp_path / "toy", *split(examples(kind).assign(planted=column))))
    assert "'planted'" in found
    assert "test.csv" in found


@pytest.mark.parametrize("kind", ["labels", "numbers"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("public/backup/old.bak", lambda test: test[["id", "y"]]),
        ("public/extra.csv", lambda test: test[["id", "y"]].rename(columns={"y": "outcome"}).iloc[::-1]),
        ("public/extra.csv", lambda test: test[["id", "y"]].iloc[:100]),
        ("public/extra.tsv", lambda test: test[["id", "y"]].set_axis(["key", "v"], axis=1).to_csv(sep="\t")),
        (
            "public/notes.json",
            lambda test: json.dumps(dict(zip(test["id"].astype(str), test["y"].tolist(), strict=True))),
        ),
        ("public/rows.json", lambda test: test.to_json(orient="records")),
        ("public/values.txt", lambda test: "\n".join(map(str, test["y"]))),
        ("starter/cache.csv", lambda test: test[["y", "id"]]),
        ("public/sample_submission.csv", lambda test: test[["id", "y"]].iloc[::-1]),
    ],
)
def test_a_file_that_holds_the_answers(tmp_path, kind, name, content):
    train, test = split(examples(kind))
    assert name.removeprefix("public/") in leaks(
        write_examples(tmp_path / "toy", train, test, files={name: content(test)})
    )


def test_the_sizes_of_files(tmp_path):
    table = examples(rows=150).assign(image=lambda t: [f"images/{n:x}.png" for n in RANDOM.permutation(150) + 999])
    files = {f"public/{row.image}": "\0" * (50 + 40 * row.y) + str(row.id) for row in table.itertuples()}
    assert "by the sizes of its files" in leaks(write_examples(tmp_path / "toy", *split(table), files=files))


@pytest.mark.parametrize("kind", ["labels", "numbers"])
@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda test: test.sort_values("y"), "row order of test.csv"),
        (lambda test: test.assign(id=1000 + test["y"].rank(method="first").astype(int)), "id 'id'"),
        (
            lambda test: test.assign(
                id=(test["y"] + 2 * RANDOM.normal(size=300) * test["y"].std()).rank().astype(int) + 999
            ),
            "id 'id'",
        ),
        (lambda test: test.assign(id=test["id"] * 10 + (test["y"] > test["y"].mean())), "end of the id"),
    ],
)
def test_ids_or_an_order_that_predict_the_target(tmp_path, kind, spoil, named):
    train, test = split(examples(kind))
    assert named in leaks(write_examples(tmp_path / "toy", train, spoil(test)))


@pytest.mark.parametrize("kind", ["labels", "numbers"])
@pytest.mark.parametrize("count", [5, 300])
@pytest.mark.parametrize("shift", [0, 5000])
def test_test_rows_in_the_training_data(tmp_path, kind, count, shift):
    train, test = split(examples(kind))
    train = pd.concat([train, test.iloc[:count].assign(id=lambda t: t["id"] + shift)])
    found = leaks(write_examples(tmp_path / "toy", train, test))
    assert found.startswith(f"overlap: train.csv holds {count} test rows of 300")
    assert "columns:" not in found


def test_a_group_on_both_sides(tmp_path):
    table = examples().assign(person=lambda t: t["id"] // 7)
    assert "both sides have '85'" in leaks(write_examples(tmp_path / "toy", *split(table), extra=BY_GROUP))


@pytest.mark.parametrize("extra", [BY_TIME, ""])
def test_training_rows_later_than_the_test_period(tmp_path, extra):
    table = dated(examples())
    train, test = pd.concat([table.iloc[:600], table.iloc[-9:]]), table.iloc[600:-9]
    assert "time: train.csv has 9 rows later" in leaks(write_examples(tmp_path / "toy", train, test, extra=extra))


@pytest.mark.parametrize(
    ("added", "said"),
    [
        (lambda future: future.iloc[:1], "holds 1 test row"),
        (
            lambda future: future.iloc[:2].assign(ds=[70, 71], y=1.5),
            "2 rows later than the start of the test period, in 'S0'",
        ),
        (lambda future: future.iloc[:16].assign(unique_id=["X"] * 8 + ["Y"] * 8), "The future of 2 of 12 series"),
    ],
)
def test_a_forecasts_future_in_its_past(tmp_path, added, said):
    past, future = panel()
    assert said in leaks(write_panel(tmp_path / "toy", pd.concat([past, added(future)]), future))


@pytest.mark.parametrize(
    "files",
    [
        {"starter/notes.md": "# Ideas\nTry RAN-PAC.\n"},
        {"starter/model.py": "\nclass MyRanPACHead: ..."},
        {"description.md": "\nAs in ranpac (2023)."},
    ],
)
def test_the_withheld_method_is_named(tmp_path, files):
    extra = '[[subtasks]]\nid = "double"\nprimary = true\n[withheld]\nname = "Random heads"\nterms = ["Ran PAC"]'
    assert f"{next(iter(files))}:2: Ran PAC" in leaks(write_program_task(tmp_path / "toy", extra=extra, files=files))


def test_a_term_counts_as_a_word_and_not_inside_one(tmp_path):
    write_files(tmp_path / "code", {"pid/a.py": "rapid pidgin\nPID2 = 1\nuse_pid\n", "b.bin": "\0pid"})
    assert mentions(tmp_path / "code", ["PID"]) == ["pid/a.py:0: PID", "pid/a.py:2: PID", "pid/a.py:3: PID"]


def test_a_programs_graded_data_and_solution_are_not_given_out(tmp_path):
    solution = "def predict(name, x):\n    return x\n" + "#" * 200
    files = {
        "public/dev/double.csv": "3,6\n1,2\n",
        "starter/old.py": solution + "\n\n",
        "solutions/reference/method.py": solution,
    }
    found = leaks(write_program_task(tmp_path / "toy", files=files))
    assert "dev/double.csv is a copy of private/double.csv" in found
    assert "starter/old.py is a copy of the solution" in found


@pytest.mark.parametrize("kind", ["labels", "numbers"])
@pytest.mark.parametrize("noise", [0.7, 0.2, 0.07])
def test_a_strong_feature_is_no_leak(tmp_path, kind, noise):
    assert leaks(write_examples(tmp_path / "toy", *split(examples(kind, noise=noise)))) == ""


@pytest.mark.parametrize("load", [load_iris, load_breast_cancer, load_diabetes])
def test_textbook_data_has_no_leak(tmp_path, load):
    table = load(as_frame=True).frame.rename(columns={"target": "y"}).sample(frac=1, random_state=0)
    assert leaks(write_examples(tmp_path / "toy", *split(table.assign(id=range(len(table)))))) == ""


def test_what_time_groups_and_coarse_features_bring_is_no_leak(tmp_path):
    drifting = dated(examples("numbers")).assign(y=lambda t: t["b"].cumsum().round(4), counter=range(900))
    assert leaks(write_examples(tmp_path / "timed", *split(drifting), extra=BY_TIME)) == ""
    people = examples().assign(person=lambda t: (t["id"] - 1) // 30, height=lambda t: np.sin(t["person"]))
    people["y"] = RANDOM.integers(2, size=30)[people["person"]]
    assert leaks(write_examples(tmp_path / "grouped", *split(people), extra=BY_GROUP)) == ""
    assert leaks(write_examples(tmp_path / "coarse", *split(examples().round(0)))) == ""
    assert leaks(write_panel(tmp_path / "series", *panel())) == ""


def test_a_column_can_be_declared_honest(tmp_path):
    task = write_examples(tmp_path / "toy", *split(examples("numbers", noise=0.001)))
    assert "Column 'a'" in leaks(task)
    assert leaks(with_top_keys(task, 'honest_columns = ["a"]')) == ""


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(3, 600), st.sampled_from([0.01, 0.1, 0.5, 3, 50, None]))
def test_a_random_order_never_surprises(seed, rows, classes):
    random = np.random.default_rng(seed)
    y = (
        random.random(rows)
        if classes is None
        else (random.random(rows) < classes if classes < 1 else random.integers(classes, size=rows))
    )
    assert order_z_score(y.astype(float), classes is not None) < 4.75


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=3, unique=True))
def test_rank_correlation_is_spearmans(pairs):
    table = pd.DataFrame(pairs, dtype=float)
    expected = np.nan_to_num(table.corr("spearman").iloc[0, 1])
    assert rank_correlation(table[0].to_numpy(), table[1].to_numpy()) == pytest.approx(expected, abs=1e-9)


def test_a_copy_of_a_rare_label(tmp_path):
    table = examples().assign(y=lambda t: t["id"].isin([*range(7, 600, 50), 650, 800]).astype(int), z=lambda t: t["y"])
    assert "Column 'z'" in leaks(write_examples(tmp_path / "toy", *split(table)))


def test_a_label_inside_an_id_or_a_folder_or_an_array(tmp_path):
    train, test = split(examples())
    named = test.assign(
        id=[f"{n * 7919 % 9973:04x}_{'cat' if y else 'dog'}_{n * 31 % 997:x}" for n, y in enumerate(test["y"])]
    )
    assert "A part of the id" in leaks(write_examples(tmp_path / "named", train, named))
    files = {f"public/images/{row.y}/{row.id}.txt": "?" for row in test.itertuples()}
    assert "'their folder'" in leaks(write_examples(tmp_path / "sorted", train, test, files=files))
    task = write_examples(tmp_path / "array", train, test, files={"public/cut.npz": "PK\x03\x04"})
    np.save(task / "public/labels.npy", test[["id", "y"]].to_numpy()[::-1])
    assert "labels.npy" in leaks(task)
    assert leaks(with_top_keys(task, 'honest_files = ["labels.npy"]')) == ""


def test_other_training_tables_are_scanned_too(tmp_path):
    train, test = split(dated(examples()))
    more = {"public/more.csv": test.drop(columns="id").rename(columns={"y": "Y"})}
    assert "more.csv with train.csv holds 300 test rows" in leaks(
        write_examples(tmp_path / "toy", train, test, files=more)
    )
    later = {"public/train_2.csv": train.assign(date="2031-01-01", id=train["id"] + 1000)}
    assert "600 rows later" in leaks(write_examples(tmp_path / "late", train, test, files=later, extra=BY_TIME))


def test_a_forecasts_future_in_a_wide_table(tmp_path):
    past, future = panel()
    task = write_panel(tmp_path / "toy", past, future)
    future.pivot(index="unique_id", columns="ds", values="y").to_csv(task / "public/wide.csv")
    assert "wide.csv holds the values of 'y'" in leaks(task)


def test_training_labels_on_a_coarse_scale_are_no_copy_of_the_answers(tmp_path):
    table = examples("numbers", rows=6000)
    table = table[["id", "colour"]].assign(y=(7000 + (table["y"] * 80).round() * 2.72114).round(1))
    assert leaks(write_examples(tmp_path / "toy", *split(table))) == ""


def test_a_test_table_of_ids_alone_and_rows_without_values_are_no_leak(tmp_path):
    assert leaks(write_examples(tmp_path / "bare", *split(examples()[["id", "y"]]))) == ""
    table = examples().assign(**{f"c{n}": RANDOM.random(900) for n in range(10)})
    table.loc[table["id"] % 2 == 0, table.columns.difference(["id", "y"])] = None
    assert leaks(write_examples(tmp_path / "gaps", *split(table))) == ""


@pytest.mark.parametrize(
    "saved",
    [
        lambda table: table.to_csv(index=False, quoting=1),
        lambda table: table.to_csv(index=False, lineterminator="\r"),
        lambda table: "Exported today\n\n" + table.to_csv(index=False, sep=";"),
    ],
)
def test_a_leak_is_found_however_the_test_table_was_saved(tmp_path, saved):
    train, test = split(examples().assign(reason=lambda t: t["colour"].where(t["y"] == 1)))
    files = {"public/test.csv": saved(test.drop(columns="y"))}
    assert "Column 'reason' of test.csv" in leaks(write_examples(tmp_path / "toy", train, test, files=files))
