"""Generated files in a folder of the user's."""

import hashlib
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor.core.errors import ProctorError
from proctor.core.outputs import write_outputs

NAMES = st.sampled_from(["a", "b", "in/a", "in/deep/b"])


def write(folder, files):
    return write_outputs(folder, ".list", ((name, text.encode()) for name, text in files.items()))


def state(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".list")
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@given(st.lists(st.one_of(NAMES, st.sets(NAMES)), max_size=8))
def test_the_folder_always_holds_the_users_files_and_the_last_output(steps):
    """A name is a file that the user writes or edits, and a set of names is an output."""
    with tempfile.TemporaryDirectory() as place:
        folder, own, output = Path(place), {}, {}
        for number, step in enumerate(steps):
            if isinstance(step, str):
                (folder / step).parent.mkdir(parents=True, exist_ok=True)
                (folder / step).write_text(own.setdefault(step, f"mine {number}"))
            elif step & own.keys():
                with pytest.raises(ProctorError, match="Nothing was replaced"):
                    write(folder, dict.fromkeys(step, "refused"))
            else:
                write(folder, output := dict.fromkeys(step, f"output {number}"))
            assert state(folder) == output | own


def test_a_file_that_is_already_as_it_would_be_written_is_no_obstacle(tmp_path):
    (tmp_path / "a").write_text("same")
    assert write(tmp_path, {"a": "same"}) == [tmp_path / "a"]


def test_nothing_is_written_through_a_linked_folder(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/in").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ProctorError, match="holds in,"):
        write(tmp_path / "out", {"in/a": "1"})
    assert state(tmp_path) == {}


def test_a_manifest_cannot_have_a_file_outside_removed(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (out := tmp_path / "out").mkdir()
    (out / "link").symlink_to(tmp_path)
    names = ["../mine", str(tmp_path / "mine"), "link/mine", "nul\0"]
    (out / ".list").write_text(json.dumps({"files": dict.fromkeys(names, (hashlib.sha256(b"mine").hexdigest(),))}))
    write(out, {"a": "1"})
    assert (tmp_path / "mine").exists()


def test_an_output_that_was_cut_short_can_be_written_again(tmp_path, monkeypatch):
    write(tmp_path, {"a": "1", "b": "1", "c": "1"})
    replace = Path.replace
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda path, to: 1 / 0 if to.name == "b" else replace(path, to))
        with pytest.raises(ZeroDivisionError):
            write(tmp_path, {"a": "2", "b": "2"})
    assert state(tmp_path) == {"a": "2", "b": "1", "c": "1"}
    write(tmp_path, {"a": "3", "b": "3"})
    assert state(tmp_path) == {"a": "3", "b": "3"}
