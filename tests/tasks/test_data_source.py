"""Which tasks are scored on the same data."""

import pytest

from proctor import load_task
from proctor.tasks.data_source import data_source
from support.tasks import write_task

TEST = {"public/test.csv": "id,x\n1,5\n2,6\n3,7\n4,8\n"}


def same(*tasks):
    return len({data_source(load_task(task)) for task in tasks}) == 1


def variant(parent, name):
    (folder := parent.with_name(name)).mkdir()
    (folder / "task.toml").write_text(
        f'schema = 1\nid = "{name}"\nversion = 1\nparent = "../{parent.name}"\n'
        '[[changes]]\nkind = "missing"\nshare = 0.1\n'
    )
    return folder


def test_built_in_tasks_share_a_data_set_but_not_a_wheel():
    assert same("meat-spectra", "meat-spectra-gaps")
    assert same("m3-yearly", "m3-monthly")
    assert same("handwritten-digits", "digit-restoration")
    assert not same("m3-yearly", "m1-yearly")
    assert not same("osuleaf", "acsf1")
    assert not same("newsgroups", "research-tokenization")


def test_a_variant_of_a_variant_and_another_metric_have_the_same_source(tmp_path):
    root = write_task(tmp_path / "root", files=TEST)
    assert same(
        root, variant(variant(root, "child"), "grandchild"), write_task(tmp_path / "rmse", metric="rmse", files=TEST)
    )
    assert same(root, write_task(tmp_path / "other-columns", files={"public/test.csv": "id,z\n1,0\n2,0\n3,0\n4,1\n"}))
    assert not same(root, write_task(tmp_path / "other", answers="id,y\n1,4\n2,3\n3,2\n4,1\n", files=TEST))


@pytest.mark.parametrize(("file", "expected"), [("all.zip", False), ("sales.csv", True)])
def test_two_preparers_share_a_file_but_not_a_whole_archive(tmp_path, file, expected):
    source = f'[[sources]]\nname = "data"\npath = "{file}"\nsha256 = "{"0" * 64}"'
    tasks = [
        write_task(tmp_path / name, answers=None, extra=source, files={"prepare.py": f"# {name}"}) for name in "ab"
    ]
    assert same(*tasks) is expected
