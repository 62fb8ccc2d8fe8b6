"""A variant is refused if another of its parent's files still has what its changes take away."""

import numpy as np
import polars as pl
import pytest

import proctor
from proctor.authoring.derive import derive_task
from proctor.core.errors import ProctorError
from proctor.sandbox.registry import choose_sandbox
from support.datasets import examples, split, with_top_keys
from support.leaks import checked, honest_task, saved, with_files, zipped
from support.programs import write_files

TABLE = examples(rows=300)
TRAIN, TEST = split(TABLE)
FEW, NOISY = {"kind": "few_labels", "count": 20}, {"kind": "label_noise", "share": 0.2}
MISSING, DIRTY = {"kind": "missing", "share": 0.2}, {"kind": "dirty", "share": 0.2}
PARQUET = {"train.parquet": saved(lambda file: pl.DataFrame(TRAIN.to_dict("list")).write_parquet(file))}
FOLDERS = {f"texts/{'spam' if row.y else 'ham'}/{row.id}.txt": f"mail {row.b}" for row in TRAIN.itertuples()}


def derived(parent, *changes):
    return derive_task(proctor.load_task(parent), changes, choose_sandbox(), out=parent.parent / "variant")


@pytest.mark.parametrize(
    ("change", "files", "named"),
    [
        (FEW, PARQUET, "train.parquet"),
        (NOISY, PARQUET, "train.parquet"),
        (MISSING, PARQUET, "train.parquet"),
        (FEW, FOLDERS, "texts/"),
        (NOISY, {"y.npy": saved(np.save, TRAIN["y"].to_numpy())}, "y.npy"),
        (FEW, {"old.zip": zipped({"raw.csv": TRAIN.drop(columns="id").iloc[::-1]})}, "old.zip"),
        (MISSING, {"x.npy": saved(np.save, TRAIN[["a", "b"]].to_numpy("float32"))}, "x.npy"),
        (DIRTY, {"more/rows.csv": TEST.drop(columns="y").add_prefix("my_").iloc[::-1]}, "more/rows.csv"),
    ],
)
def test_derive_refuses_a_second_copy(tmp_path, change, files, named):
    with pytest.raises(ProctorError, match=f"The change '{change['kind']}'.*{named}"):
        derived(with_files(tmp_path / "toy", TABLE, files), change)
    assert not (tmp_path / "variant").exists()


def test_the_check_finds_it_in_a_written_variant_unless_it_is_declared_fair(tmp_path):
    with_files(tmp_path / "toy", TABLE, PARQUET)
    text = 'schema = 1\nid = "few"\nversion = 1\nparent = "../toy"\n[[changes]]\nkind = "few_labels"\ncount = 20\n'
    variant = write_files(tmp_path / "few", {"task.toml": text})
    assert "training labels follow from train.parquet" in " ".join(checked(variant).problems)
    assert checked(with_top_keys(variant, 'honest_files = ["train.parquet"]')).passed


def test_a_copy_of_one_column_in_three_is_a_warning(tmp_path):
    check = checked(derived(with_files(tmp_path / "toy", TABLE, {"b.csv": TABLE[["id", "b"]]}), MISSING).folder)
    assert check.passed
    assert "spoils b of train.csv, but a copy stays in b.csv" in " ".join(check.warnings)


def test_a_copy_of_what_the_change_leaves_alone_is_fair(tmp_path):
    parent = with_files(tmp_path / "toy", TABLE, {"features.csv": TABLE.drop(columns="y")})
    assert checked(derived(parent, FEW).folder).passed


@pytest.mark.parametrize("seed", range(3))
def test_honest_side_files_are_no_copies(tmp_path, seed):
    assert derived(honest_task(tmp_path / "toy", seed), NOISY, MISSING).id == "variant"
