import subprocess
import sys

import polars as pl
import pytest
from PIL import Image

import proctor
from proctor.core.errors import ProctorError
from proctor.core.files import hash_folder
from proctor.reports.export import write_exports
from proctor.reports.summary import summarise
from support.exported import planned, run_of


@pytest.fixture
def small(tmp_path):
    runs = [run_of("=agent", [planned("a", board=False)], [[-2.5]], folder=tmp_path / "runs")]
    return runs, summarise(runs)


def test_every_format_is_written_and_the_same_each_time(small, tmp_path):
    first, second = (write_exports(*small, tmp_path / name / "inner", []) for name in ("first", "second"))
    assert sorted(first) == sorted((tmp_path / "first/inner").glob("[!.]*"))
    assert {path.suffix for path in first if path.stem == "leaderboard"} == {".csv", ".md", ".tex", ".svg", ".png"}
    assert {path.name: path.read_bytes() for path in first} == {path.name: path.read_bytes() for path in second}
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in first)
    with Image.open(tmp_path / "first/inner/leaderboard.png") as image:
        assert image.width > 1500
        assert image.convert("L").getextrema()[0] < 100
    assert pl.read_csv(tmp_path / "first/inner/attempts.csv").select("agent", "score").row(0) == ("'=agent", -2.5)


def test_only_the_chosen_formats_are_written(small, tmp_path):
    assert {path.suffix for path in write_exports(*small, tmp_path / "out", ["md", "md", "tex"])} == {".md", ".tex"}
    with pytest.raises(ProctorError, match=r"'latex' is no format\. Did you mean 'tex'"):
        write_exports(*small, tmp_path / "other", ["csv", "latex"])
    assert not (tmp_path / "other").exists()


def test_a_link_in_the_folder_is_neither_replaced_nor_followed(small, tmp_path):
    (tmp_path / "kept").write_text("kept")
    (tmp_path / "leaderboard.md").symlink_to(tmp_path / "kept")
    with pytest.raises(ProctorError, match=r"holds leaderboard\.md, which Proctor did not write"):
        write_exports(*small, tmp_path, ["md"])
    assert (tmp_path / "leaderboard.md").read_text() == "kept"
    with pytest.raises(ProctorError, match="is a file"):
        write_exports(*small, tmp_path / "kept", ["md"])


@pytest.mark.parametrize("has_board", [True, False])
def test_a_tasks_leaderboard_is_neither_overwritten_nor_made_up(small, task, has_board):
    if has_board:
        (task / "leaderboard.csv").write_text("score\n0.5\n")
    before = hash_folder(task)
    with pytest.raises(ProctorError, match="is a task"):
        write_exports(*small, task, ["csv"])
    assert hash_folder(task) == before


def test_a_second_export_leaves_no_stale_table(small, tmp_path):
    runs = [run_of("other", [planned("a")], [[-2.5]], folder=tmp_path / "others")]
    out = tmp_path / "out"
    write_exports(runs, summarise(runs), out, ["csv"])
    write_exports(runs, summarise(runs), out, ["md"])
    assert [(out / name).exists() for name in ("medals.csv", "medals.md")] == [True, True]
    (out / "notes.md").write_text("Mine.")
    written = write_exports(*small, out, ["csv"])
    assert sorted(out.glob("[!.]*")) == sorted([*written, out / "notes.md"])
    assert out / "medals.csv" not in written


def test_a_real_run_is_exported_and_never_written_to(home, task, small, tmp_path):
    run = proctor.run(task, agent="sample")
    exported, before = ([run], summarise([run])), sorted(run.path.rglob("*"))
    (tmp_path / "link").symlink_to(run.path / "attempts")
    for given, folder in ((exported, run.path), (exported, tmp_path / "link/new"), (small, run.path / "tables")):
        with pytest.raises(ProctorError, match="must stay as it is"):
            write_exports(*given, folder, ["csv"])
    write_exports(*exported, tmp_path / "out", ["csv"])
    assert sorted(run.path.rglob("*")) == before
    assert pl.read_csv(tmp_path / "out/attempts.csv")["score"].to_list() == [run.attempts[0].score]


def test_tables_do_not_load_the_charts_engine():
    code = "import sys, proctor.reports.export; sys.exit('vl_convert' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
