"""The task folder, the catalogue, and what a mistake in either is told."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import proctor
from proctor.core.units import format_duration, parse_duration, parse_size
from proctor.tasks.catalog import load_tasks
from support.tasks import write_task


def refusal(name):
    with pytest.raises(proctor.ProctorError) as caught:
        load_tasks(name)
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("title =", "titel =", "titel: unknown key"),
        ("[score]", "[score]\nmetrik = 1", "score.metrik: unknown key"),
        ("version = 1\n", "", "version: missing"),
        ("schema = 1", "schema = 2", "Upgrade Proctor"),
        ('"toy"', '"../toy"', "id: use up to 100 letters"),
        ('"toy"', '"toy', "line 2"),
        ('"mae"', '"rsme"', "Did you mean 'rmse'?"),
        ('"mae"', '"mae"\ndirection = "higher"', "lower is better"),
        ('"mae"', '"mase"', "unique_id"),
        ('"mae"', '"concordance"', "time and event"),
        ('"mae"', '"pinball"\nquantiles = [0.1, 0.9]', "one for each target"),
        ('["y"]', '["id"]', "appears twice"),
        ('["y"]', "[]", "submission.targets"),
        ("trivial = 1.0", "trivial = nan", "finite"),
        ("[anchors]", '[limits]\ntime = "soon"\n[anchors]', "such as 90s"),
        ("[anchors]", '[[sources]]\nname = "a"\npath = "a.csv"\n[anchors]', "sha256sum"),
        ("[anchors]", '[leaderboard]\nkind = "competition"\n[anchors]', "leaderboard.csv is missing"),
    ],
)
def test_a_mistake_in_task_toml_is_named(task, old, new, cause):
    file = task / "task.toml"
    file.write_text(file.read_text().replace(old, new))
    message = refusal(task)
    assert cause in message
    assert "task.toml" in message


@pytest.mark.parametrize("name", ["task.toml", "description.md", "private/answers.csv", "public/sample_submission.csv"])
def test_a_missing_file_is_named(task, name):
    (task / name).unlink()
    assert name in refusal(task)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("team,points\na,1\n", "'score'"),
        ("score\n", "no rows"),
        ("team,score\na,1\nb,n/a\n", "row 2 has 'n/a'"),
        ("team,score\na,1\nb,\n", "row 2 has ''"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_broken_leaderboard_is_named(task, content, cause):
    (task / "leaderboard.csv").write_text(content)
    message = refusal(task)
    assert cause in message
    assert "leaderboard.csv" in message


def test_an_own_metric_needs_a_direction(tmp_path):
    assert "score.direction" in refusal(write_task(tmp_path / "t", metric="mine", files={"grade.py": ""}))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_task_toml_as_windows_saves_it(task, encoding):
    file = task / "task.toml"
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode(encoding))
    assert proctor.load_task(task).direction == "lower"


def test_an_unknown_task_gets_a_suggestion():
    assert "Did you mean 'm3-yearly'?" in refusal("m3-yerly")
    with pytest.raises(proctor.ProctorError, match="is a suite"):
        proctor.load_task("quick")


def test_a_list_may_hold_ids_folders_and_comments(tmp_path):
    write_task(tmp_path / "mine/toy")
    (tmp_path / "mine/list.txt").write_text("# mine\nosuleaf  # leaves\n\ntoy\nosuleaf\n")
    assert [task.id for task in load_tasks(["mine/list.txt", "m3-yearly"])] == ["osuleaf", "toy", "m3-yearly"]
    (tmp_path / "mine/list.txt").write_text("osuleaf\nnothing\n")
    assert "line 2: Unknown task 'nothing'" in refusal("mine/list.txt")


def test_two_tasks_with_one_id_are_refused(tmp_path, task):
    assert "Two tasks" in refusal([task, write_task(tmp_path / "other/toy")])


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("0.5m", 30), (45, 45), ("1d", 86400)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(("text", "size"), [("4GB", 4 * 2**30), ("512 MiB", 2**29), ("1.5k", 1536), (100, 100)])
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "0", "-5", "nan", "inf", "5 parsecs", True])
@pytest.mark.parametrize("parse", [parse_duration, parse_size])
def test_what_is_no_duration_or_size(parse, text):
    with pytest.raises(ValueError, match="write one such as"):
        parse(text)


@given(seconds=st.integers(1, 10**7))
def test_a_shown_duration_can_be_typed_back(seconds):
    assert parse_duration(format_duration(seconds)) == seconds
