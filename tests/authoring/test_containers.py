"""The leak scan opens archives, repositories and documents, and names whatever it cannot read."""

import base64
import bz2
import gzip
import json
import lzma
import pickle

import numpy as np
import pytest

from proctor.authoring.checks import containers, mentions
from proctor.authoring.checks.containers import files_under, open_all
from support import commands
from support.datasets import examples, split, with_top_keys
from support.leaks import as_bytes, checked, database, git, saved, tarred, with_files, zipped
from support.programs import write_program_task

TABLE = examples(rows=300)
ANSWERS = as_bytes(split(TABLE)[1][["y", "id"]])
NOTEBOOK = {"cells": [{"source": ["show()"], "outputs": [{"data": {"text/html": [TABLE[["id", "y"]].to_html()]}}]}]}
COMMITTED = "git init -q; git add .; git commit -qm first; git rm -q labels.csv; git commit -qm second;"
EMPTY = "git init -q; git commit -qm first --allow-empty;"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("old.zip", zipped({"../../labels.csv": ANSWERS})),
        ("old.dat", bz2.compress(ANSWERS)),
        ("old.xz", lzma.compress(tarred({"a/b.zip": zipped({"c.gz": gzip.compress(ANSWERS)})}))),
        ("old.b64", base64.encodebytes(gzip.compress(ANSWERS))),
        ("starter/look.ipynb", json.dumps(NOTEBOOK)),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_answers_inside_a_container(tmp_path, name, content):
    check = checked(with_files(tmp_path / "toy", TABLE, {name: content}))
    assert (check.unread, any(f"{name}/" in problem for problem in check.problems)) == ({}, True)


@pytest.mark.parametrize(
    "script",
    [
        COMMITTED,
        COMMITTED + "git gc -q",
        COMMITTED.replace("init", "init --object-format=sha256") + "git gc -q",
        COMMITTED + "git bundle create all.bundle --all; rm -rf .git",
        COMMITTED + "tar czf all.tgz .git; rm -rf .git",
        EMPTY + "git add .; git commit -qm lost; git reset -q --hard HEAD~; git reflog expire --expire=all --all",
        EMPTY + "git stash -qu",
        EMPTY + "git add .; rm labels.csv",
        "git init -q; git commit -q --allow-empty -F labels.csv; rm labels.csv .git/COMMIT_EDITMSG; rm -r .git/logs",
    ],
    ids=["loose", "packed", "sha256", "bundle", "archived", "unreachable", "stash", "index", "message"],
)
def test_answers_in_a_repositorys_history(tmp_path, script):
    task = with_files(tmp_path / "toy", TABLE, {"repo/labels.csv": ANSWERS})
    git(task / "public/repo", script)
    assert not (task / "public/repo/labels.csv").exists()
    check = checked(task)
    assert (check.unread, any("repo/" in problem for problem in check.problems)) == ({}, True)


def test_every_packed_version_is_read_as_git_reads_it_and_no_hook_runs(tmp_path):
    edits = "for n in 1 2 3 4 5 6 7 8; do seq $n 20000 | sed ${n}000d > d/n.txt; git add .; git commit -qm $n; done"
    git(tmp_path / "repo", f"git init -q; mkdir d; {edits}; git gc -q --aggressive")
    assert b"chain length" in git(tmp_path / "repo", "git verify-pack -v .git/objects/pack/*.idx")
    versions = {git(tmp_path / "repo", f"git show HEAD~{back}:d/n.txt") for back in range(8)}
    git(
        tmp_path / "repo",
        f"git config core.fsmonitor 'touch {tmp_path}/ran'; git config core.pager 'touch {tmp_path}/ran'",
    )
    contents = open_all(files_under(tmp_path / "repo"), tmp_path / "work")
    assert {file.path.read_bytes() for file in contents.files if file.name.endswith("/d/n.txt")} == versions
    assert (contents.unread, (tmp_path / "ran").exists()) == ({}, False)


def test_a_repository_without_answers_passes_and_a_starters_history_is_never_given(tmp_path):
    task = with_files(tmp_path / "toy", TABLE, {"repo/labels.csv": TABLE[["id", "a"]], "starter/labels.csv": ANSWERS})
    git(task / "public/repo", COMMITTED + "git gc -q")
    git(task / "starter", COMMITTED)
    assert checked(task).passed


def test_the_withheld_method_in_a_repositorys_history(tmp_path):
    extra = '[[subtasks]]\nid = "double"\nprimary = true\n[withheld]\nname = "RanPAC"'
    task = write_program_task(tmp_path / "toy", extra=extra, files={"public/repo/ours.py": "class RanPAC: ..."})
    git(task / "public/repo", COMMITTED.replace("labels.csv", "ours.py"))
    assert "/ours.py:1: RanPAC" in checked(task).problems[0]


class Trap:
    def __reduce__(self):
        return exec, ("raise SystemExit('a pickle was loaded')",)


def nested(depth):
    return gzip.compress(nested(depth - 1)) if depth else ANSWERS


def encrypted(archive):
    at = archive.index(b"PK\x01\x02") + 8
    return archive[:at] + b"\x01" + archive[at + 1 :]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("model.bin", pickle.dumps(Trap()), "pickle"),
        ("model.pkl", pickle.dumps(Trap(), 0), "pickle"),
        ("objects.npy", saved(np.save, np.array([Trap()])), "pickled"),
        ("data.h5", b"\x89HDF\r\n\x1a\n\0", "unknown"),
        ("locked.zip", encrypted(zipped({"a.csv": ANSWERS})), "encrypted"),
        ("cut.gz", gzip.compress(ANSWERS)[:50], "ended before"),
        ("deep.gz", nested(9), "inside 8 other"),
        ("bomb.gz", gzip.compress(b"0" * 2**21), "unpacks past the limit"),
        ("crm.db", database({"t": TABLE[["id", "y"]]}, "drop table t"), "deleted rows"),
        ("crm.db", database({"t": TABLE[["id", "b", "a"]]}, "delete from t where id > 200 and id % 9"), "deleted rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_and_does_not_pass(tmp_path, monkeypatch, name, content, reason):
    monkeypatch.setattr(containers, "MAX_UNPACKED", 2**20)
    check = checked(with_files(tmp_path / "toy", TABLE, {name: content}))
    ((unread, why),) = check.unread.items()
    assert (check.passed, unread.startswith(name), reason in why) == (False, True, True)
    assert [each.status for each in check.findings if each.check == "files"] == ["unread"]


def test_a_scan_that_crashes_leaves_its_file_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(mentions.Mentions, "scan_listing", lambda self: 1 / 0)
    check = checked(with_files(tmp_path / "toy", TABLE, {"more.csv": TABLE[["id", "b"]]}))
    assert (check.passed, check.unread["more.csv"]) == (False, "ZeroDivisionError: division by zero")


def test_the_command_qualifies_its_verdict(tmp_path, home):
    task = with_files(tmp_path / "toy", TABLE, {"weights/a.pkl": pickle.dumps(1), "logo.png": b"\x89PNG\r\n\x1a\n\0"})
    done = commands.proctor("task", "check", task, "--no-solve")
    assert (done.status, done.out.splitlines()[0]) == (1, "toy: INCOMPLETE, since 1 file could not be scanned")
    shown = commands.proctor("task", "check", task, "--no-solve", "--json").json
    assert (shown["passed"], list(shown["tasks"][0]["unread"])) == (False, ["weights/a.pkl"])
    done = commands.proctor("task", "check", with_top_keys(task, 'honest_files = ["*.pkl"]'), "--no-solve")
    assert (done.status, done.out.splitlines()[0]) == (
        0,
        "toy: passed, but did not look at the content of 1 media file",
    )
