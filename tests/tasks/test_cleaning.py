"""What `proctor clean` keeps."""

from pathlib import Path

import pytest

from support import commands
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE, write_task


@pytest.fixture
def own_home(empty_home, environment):
    """`clean --all` must not reach the environments that tests share, so only the one folder is linked."""
    (empty_home / "environments").mkdir(parents=True)
    (empty_home / "environments" / environment.folder.name).symlink_to(environment.folder)
    return empty_home


@pytest.fixture
def stopped(own_home, task):
    """A run that was stopped midway. Its agent has left work in its home, and its weights' folder is gone."""
    for name in ("agent", "net"):
        Path(name).mkdir()
    Path("net/layer").write_text("1")
    steps = (
        f"command = 'touch mine; echo ready; sleep 600'\nresume = 'ls mine /home/weights/net/layer && {HAND_IN_SAMPLE}'"
    )
    Path("agent/agent.toml").write_text(f"schema = 1\nname = 'a'\n{steps}")
    log = Path("run/attempts/toy/0/logs/console.log")
    with commands.start_proctor("run", task, "--agent", "./agent", "--weights", "net", "--out", "run") as driver:
        commands.wait_until(lambda: driver.poll() is not None or (log.exists() and "ready" in log.read_text()))
        driver.terminate()
        driver.communicate()
    Path("net/layer").unlink()


def kinds(paths, home):
    return {Path(path).relative_to(home).parts[0] for path in paths}


def test_an_unfinished_run_can_be_resumed_after_any_clean(stopped, own_home, task):
    assert kinds(commands.proctor("clean", task, "--json").json["kept"], own_home) == {"prepared"}
    done = commands.proctor("clean", "--all", "--json")
    assert kinds(done.json["kept"], own_home) == {"prepared", "weights", "unfinished"}
    assert str(Path("run").resolve()) in done.err
    (attempt,) = commands.proctor("resume", "run", "--json").json["attempts"]
    assert (attempt["score"], attempt["tries"]) == (SAMPLE_SCORE, 2)
    done = commands.proctor("clean", "--all", "--json")
    assert (kinds(done.json["removed"], own_home), done.json["kept"]) == ({"prepared", "weights"}, [])


def test_unfinished_work_goes_when_it_is_asked_for_by_name(stopped, own_home, tmp_path):
    other = write_task(tmp_path / "to")
    assert commands.proctor("clean", other, "--unfinished", "--json").json["removed"] == []
    done = commands.proctor("clean", "--all", "--unfinished", "--json")
    assert (kinds(done.json["removed"], own_home), done.json["kept"]) == ({"prepared", "weights", "unfinished"}, [])
    assert not [path for path in (own_home / "unfinished").rglob("*") if path.is_file()]


def test_another_tools_lock_file_does_not_make_a_folder_proctors(empty_home):
    (empty_home / "environments/poetry").mkdir(parents=True)
    (empty_home / "environments/poetry.lock").write_text("[[package]]")
    assert commands.proctor("clean", "--all", "--json").json["removed"] == []
