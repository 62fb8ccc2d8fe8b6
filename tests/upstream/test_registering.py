"""`proctor upstream add`, `list` and `remove`, and how the catalogue finds what they register."""

import subprocess
from pathlib import Path

import pytest

import proctor
from proctor.contrib.benchmarks.common.registration import add
from proctor.contrib.benchmarks.mle_bench.facts import FACTS, LEAKS
from proctor.tasks.catalog import load_task, load_tasks
from support import commands
from support.tasks import write_task
from support.upstream import NOMAD, OWN, PIZZA, POINTER, SHIP, TAXI, board, write_checkout, write_data


@pytest.fixture
def checkout(tmp_path):
    return write_checkout(tmp_path / "checkout")


def part(checkout, name, file):
    return checkout / "mlebench/competitions" / name / file


def listed():
    (benchmark,) = commands.proctor("upstream", "list", "--json").json
    return {task["id"].removeprefix("mle-bench/"): task for task in benchmark["tasks"]}


def test_add_registers_tasks_and_suites_at_a_commit(checkout):
    write_data("data", [SHIP])
    done = commands.proctor("upstream", "add", "mle-bench", "checkout", "--data-dir", "data", "--json")
    commit = subprocess.check_output(["git", "-C", checkout, "rev-parse", "HEAD"], text=True).strip()
    assert (done.status, done.json["commit"], done.json["modified"]) == (0, commit, False)
    sizes = {"all": 5, "dev": 1, "high": 1, "low": 2, "medium": 1, "split75": 3}
    assert done.json["suites"] == {f"mle-bench/{name}": size for name, size in sizes.items()}
    assert [task["name"] for task in done.json["tasks"] if task["prepared"]] == [SHIP]
    assert all(task["runnable"] for task in done.json["tasks"])
    nomad, pizza = commands.proctor("tasks", "mle-bench/low", "--json").json
    assert (nomad["id"], nomad["complexity"], nomad["direction"]) == (f"mle-bench/{NOMAD}", "low", "lower")
    assert (nomad["leaderboard"], nomad["upstream"]["category"]) == ("competition", "table regression")
    assert (nomad["upstream"]["leak"], pizza["upstream"]["leak"]) == (None, LEAKS[PIZZA])
    shown = commands.proctor("tasks").out
    assert f"mle-bench/{PIZZA} has a known leak" in shown
    assert "mle-bench/split75" in shown
    assert "obfuscated/" not in shown


def test_their_code_is_not_run_and_their_checkout_not_changed(checkout, tmp_path):
    (checkout / "mlebench/__init__.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    before = {path: path.stat().st_mtime_ns for path in checkout.rglob("*")}
    assert add("mle-bench", checkout).modified
    assert len(load_tasks("mle-bench/all")) == 5
    assert not (tmp_path / "ran").exists()
    assert {path: path.stat().st_mtime_ns for path in checkout.rglob("*")} == before


def test_a_new_module_modifies_a_checkout_and_a_new_run_does_not(checkout):
    (checkout / "run.log").touch()
    assert add("mle-bench", checkout).modified is False
    part(checkout, SHIP, "extra.py").touch()
    assert add("mle-bench", checkout).modified is True


def test_a_checkout_without_git_and_their_default_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    added = add("mle-bench", write_checkout(tmp_path / "plain", git=False))
    assert (added.commit, added.modified, added.data_dir) == (None, None, str(tmp_path / "cache/mle-bench/data"))


def test_their_categories_are_used_where_git_lfs_fetched_them(checkout):
    (checkout / "experiments/competition_categories.csv").write_text(f"competition_id,category\n{SHIP},Tables\n")
    add("mle-bench", checkout)
    assert load_task(f"mle-bench/{SHIP}").config.upstream.category == "Tables"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (POINTER, "git lfs pull"),
        (board([999]), "dummy"),
        (board([1, 1, 1]), "dummy"),
        (board([0.1, 0.9]), "does not start with its best"),
        (board([1, "", 0]), "column of numbers"),
        ("team,points\na,1\nb,0\n", "column of numbers"),
    ],
)
def test_only_a_real_leaderboard_gives_medals(checkout, text, reason):
    part(checkout, SHIP, "leaderboard.csv").write_text(text)
    add("mle-bench", checkout)
    task = load_task(f"mle-bench/{SHIP}")
    assert (task.leaderboard, task.direction) == (None, "higher")
    assert reason in task.config.upstream.no_medals


def test_the_ranks_are_the_order_of_the_rows(checkout):
    part(checkout, SHIP, "leaderboard.csv").write_text(board([0.9, 0.8, 0.7, 0.6, 0.95, 0.5, 0.4, 0.3, 0.2, 0.1]))
    add("mle-bench", checkout)
    leaderboard = load_task(f"mle-bench/{SHIP}").leaderboard
    assert (leaderboard.thresholds, leaderboard.median) == ({"gold": 0.9, "silver": 0.8, "bronze": 0.6}, 0.55)


def test_each_task_that_cannot_run_says_why_and_the_others_stay(checkout):
    part(checkout, OWN, "leaderboard.csv").write_text(POINTER)
    part(checkout, TAXI, "grade.py").unlink()
    part(checkout, NOMAD, "config.yaml").write_text("a: [")
    config = part(checkout, PIZZA, "config.yaml")
    config.write_text(config.read_text().replace(f"answers: {PIZZA}", "answers: ../elsewhere"))
    add("mle-bench", checkout)
    tasks = listed()
    assert [name for name, task in tasks.items() if task["runnable"]] == [SHIP]
    reasons = {OWN: "whether a higher score", TAXI: "Its grader", NOMAD: "not plain YAML", PIZZA: "dataset.answers"}
    assert all(reason in tasks[name]["reason"] for name, reason in reasons.items())
    assert f"mle-bench/{TAXI} cannot be run. Its grader" in commands.proctor("upstream", "list", "mle-bench").out
    with pytest.raises(proctor.ProctorError, match="Its grader"):
        proctor.prepare(f"mle-bench/{TAXI}")
    with pytest.raises(proctor.ProctorError, match=NOMAD):  # a split must not shrink in silence
        load_tasks("mle-bench/low")


def test_a_task_is_the_same_wherever_it_lies_until_its_code_changes(checkout, tmp_path):
    def digests():
        return [load_task(f"mle-bench/{name}").digest for name in (SHIP, NOMAD)]

    add("mle-bench", checkout, Path("here"))
    first = digests()
    other = write_checkout(tmp_path / "other", git=False)
    add("mle-bench", other, Path("there"))
    assert digests() == first
    part(other, SHIP, "grade.py").write_text("def grade(submission, answers): return 1\n")
    assert digests() == first
    add("mle-bench", other, Path("there"))
    assert [now == then for now, then in zip(digests(), first, strict=True)] == [False, True]


def test_a_failed_add_keeps_the_registration_and_remove_keeps_the_data(checkout):
    add("mle-bench", checkout, write_data("data"))
    for arguments, said in [
        (["mle-bench", "data"], "not a checkout of MLE-bench"),
        (["mle-bench", "nowhere"], "not a folder"),
        (["mlebench", "checkout"], "Did you mean 'mle-bench'?"),
    ]:
        done = commands.proctor("upstream", "add", *arguments)
        assert (done.status, said in done.err) == (2, True)
    assert len(commands.proctor("upstream", "remove", "mle-bench", "--json").json["removed"]) == 5
    assert commands.proctor("upstream", "list", "--json").json == []
    assert Path("data", SHIP, "prepared/private/test.csv").exists()
    with pytest.raises(proctor.ProctorError, match="proctor upstream add mle-bench CHECKOUT"):
        load_tasks("mle-bench/low")


def test_names_with_a_slash(checkout, tmp_path):
    add("mle-bench", checkout)
    Path("mine.txt").write_text(f"mle-bench/dev\nmle-bench-obfuscated/low\nmle-bench/{TAXI}\n")
    assert [task.public_id for task in load_tasks("mine.txt")] == [SHIP, "task", "task", TAXI]
    for name, said in [("mle-bench/low", "is a suite"), ("mle-bench/spaceship", f"mean 'mle-bench/{SHIP}'")]:
        with pytest.raises(proctor.ProctorError, match=said):
            load_task(name)
    config = write_task(tmp_path / "toy") / "task.toml"
    config.write_text(config.read_text().replace('id = "toy"', 'id = "mle-bench/toy"'))
    with pytest.raises(proctor.ProctorError, match="only upstream tasks have a slash"):
        load_task(config)


@pytest.mark.parametrize("command", [["check"], ["measure"], ["derive", "--missing", "0.1"]])
def test_authoring_commands_refuse_an_upstream_task(checkout, command):
    add("mle-bench", checkout, write_data("data"))
    done = commands.proctor("task", *command, f"mle-bench/{SHIP}")
    assert (done.status, "is an upstream task" in done.err) == (2, True)


def test_the_table_of_facts_has_every_task_once():
    assert len(FACTS) == 82
    assert LEAKS.keys() <= FACTS.keys()


def test_files_of_the_users_in_the_registrations_folder_are_never_deleted(tmp_path, empty_home):
    source, folder = write_checkout(tmp_path / "own-checkout", git=False), empty_home / "upstream/mle-bench"
    add = ("upstream", "add", "mle-bench", source)
    assert "another --data-dir" in commands.proctor(*add, "--data-dir", folder / "data").err
    assert commands.proctor(*add).status == 0
    (folder / "mine.txt").write_text("mine")
    for command in (add, ("upstream", "remove", "mle-bench")):
        assert "holds mine.txt" in commands.proctor(*command).err
    assert (folder / "mine.txt").read_text() == "mine"
