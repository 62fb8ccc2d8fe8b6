"""Generated tasks through Proctor's commands, mostly with the manual's example as a user's own family."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import proctor
from proctor import ProctorError
from proctor.authoring.checks.checker import check_task
from proctor.core.files import files_in
from proctor.generated.writer import TRAPS
from proctor.records.local_tasks import task_as_run
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks import drawn
from proctor.tasks.cache_cleanup import clean
from proctor.tasks.catalog import load_tasks
from proctor.tasks.instances import choose_instance
from proctor.tasks.preparation import prepare_task, prepare_uncached
from support import commands
from support.forging import blamed, forge_grade, forge_plan
from support.paths import ROOT
from support.tasks import HAND_IN_SAMPLE

DRAW, SECRET = "generated/yields/easy/5", "a long secret of my own"


@pytest.fixture
def family(tmp_path, monkeypatch):
    page, folder = (ROOT / "docs/generated.md").read_text(), tmp_path / "mine/families/yields"
    folder.mkdir(parents=True)
    for name, language in (("family.toml", "toml"), ("family.py", "python")):
        (folder / name).write_text(re.search(rf"(?s)```{language}\n(.*?)```", page)[1])
    monkeypatch.setenv("PROCTOR_CATALOGS", str(tmp_path / "mine"))
    monkeypatch.setenv("PROCTOR_TRUSTED_FAMILIES", "other, yields")
    return folder


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def ids(names):
    return [task.id for task in load_tasks(names)]


def test_ranges_and_suites_are_listed_without_making_anything(family, empty_home):
    (family / "family.py").write_text("raise SystemExit")
    assert ids("generated/yields/hard/9-11") == [f"generated/yields/hard/{number}" for number in (9, 10, 11)]
    assert {"generated/fraud/medium/0", "generated/yields/medium/0"} <= set(ids("generated/medium"))
    assert len(ids("generated/easy/3-4")) == 2 * len(ids("generated/easy/3"))
    assert proctor.load_task(f"generated/yields/easy/{10**40}").limits.time == 900
    assert proctor.load_task("generated/yields/hard/0").limits.time == 3600
    assert len(commands.proctor("tasks", "generated/yields/easy/0-199", "--json").json) == 200
    assert not empty_home.exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("frad/easy/0", "Families: .*fraud"),
        ("fraud/simple/0", "easy, medium or hard"),
        ("fraud/easy", "FAMILY/LEVEL/N"),
        ("fraud/easy/007", "Unknown task"),
        ("fraud/easy/9-3", "Write 3-9"),
        ("fraud/easy/0-99999999999", "shorter range"),
    ],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(ProctorError, match=message):
        load_tasks(f"generated/{name}")


def test_an_untrusted_family_is_listed_but_never_imported(family, monkeypatch):
    monkeypatch.delenv("PROCTOR_TRUSTED_FAMILIES")
    (family / "family.py").write_text("open('imported', 'w')")
    for use in (lambda: proctor.load_task(DRAW).description, lambda: proctor.run(DRAW, command="true")):
        with pytest.raises(ProctorError, match="add yields to PROCTOR_TRUSTED_FAMILIES"):
            use()
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("family.py", "random.normal(60, 8, rows)", "1 / 0", r"ZeroDivisionError.*family.py, line \d+"),
        ("family.py", 'trap("unit")', 'trap("units")', r"'units' is not listed under \[traps\]"),
        ("family.py", '"test.csv": {name', '"../test.csv": {name', "not a path inside public"),
        ("family.py", "        sample=", "        ceiling=1e9,\n        sample=", "no better than its baseline"),
        ("family.toml", "version = 1", 'version = 1\nparent = "x"', "which a family cannot have"),
        ("family.toml", '"rmse"', '"rsme"', "Did you mean"),
    ],
)
def test_a_mistake_in_a_family_is_named(family, file, old, new, message):
    edit(family / file, old, new)
    with pytest.raises(ProctorError, match=message):
        _ = proctor.load_task(DRAW).anchors


def test_the_anchors_are_the_scores_of_the_best_constant_and_of_the_truth(family):
    task = proctor.load_task(DRAW)
    answers = prepare_task(task, None).answers
    assert task.anchors.baseline == pytest.approx(pl.read_csv(answers)["yield"].std(ddof=0), rel=1e-8)
    assert proctor.validate(DRAW, answers).status == "valid"
    assert proctor.grade(DRAW, answers).gap_closed == 1


def test_a_table_family_grades_on_the_host_and_may_refuse():
    task = proctor.load_task("generated/fraud/easy/0")
    data = prepare_task(task, None)
    assert proctor.grade(task, data.answers).gap_closed == pytest.approx(1)
    pl.read_csv(data.sample).with_columns(fraud=1.5).write_csv("wrong.csv")
    for verdict in (proctor.validate(task, "wrong.csv"), proctor.grade(task, "wrong.csv")):
        assert (verdict.status, verdict.problems) == (
            "invalid",
            ["Column 'fraud' must hold probabilities from 0 to 1."],
        )


def test_an_edit_changes_the_digest_and_the_data_unless_it_is_to_a_solution(family):
    before = proctor.load_task(DRAW)
    digest, description = before.digest, before.description
    (family / "solutions").mkdir()
    (family / "solutions/reference.py").write_text("pass")
    assert proctor.load_task(DRAW).digest == digest != proctor.load_task("generated/yields/easy/6").digest
    edit(family / "family.py", "Yields at", "The output of")
    assert proctor.load_task(DRAW).digest != digest
    assert proctor.load_task(DRAW).description == description.replace("Yields at", "The output of")


def test_an_instance_is_drawn_from_the_whole_secret_and_not_from_its_seed(family, monkeypatch):
    monkeypatch.setattr("proctor.tasks.instances.Instance.seed", lambda self, task_id: 1)
    tasks = [proctor.load_task(DRAW).with_instance(choose_instance(secret)) for secret in (None, "one", "two")]
    for facts in ([each.description for each in tasks], [each.anchors.baseline for each in tasks]):
        assert len(set(facts)) == 3


def test_the_check_passes_an_intended_leak_and_finds_another(family):
    draws = load_tasks("generated/fraud/easy/0-19")
    with_leak = next(task for task in draws if "leak" in json.loads((task.made() / TRAPS).read_text()))
    assert check_task(with_leak, choose_sandbox(None), solve=False).problems == []
    edit(family / "family.py", "speed.round(2)", "(2 * expected).round(2)")
    (problem,) = check_task(proctor.load_task(DRAW), choose_sandbox(None), solve=False).problems
    assert "Column 'speed'" in problem


def test_clean_leaves_nothing_of_the_draws_that_it_removes(family, empty_home):
    for task in load_tasks("generated/yields/easy/0-2"):
        task.made()
    assert len(clean(ids("generated/yields/easy/1-50")).removed) == 2
    assert list((empty_home / "prepared").iterdir()) == [
        proctor.load_task("generated/yields/easy/0").cache_folder.parent
    ]
    clean(None)
    assert not any((empty_home / "prepared").iterdir())


def test_draws_made_in_other_processes_are_the_same(family, monkeypatch, tmp_path):
    monkeypatch.setattr(drawn, "usable_cores", lambda: 2)
    monkeypatch.setattr(drawn, "_DRAWS_PER_PROCESS", 2)
    tasks = [task.with_instance(choose_instance(SECRET)) for task in load_tasks("generated/yields/easy/0-4")]
    drawn.make_in_processes(tasks)
    assert all(task.cache_folder.is_dir() for task in tasks)
    assert prepare_task(tasks[3], None).digest == prepare_uncached(tasks[3], None, tmp_path / "again").digest


def test_a_run_on_an_instance_shows_no_seed_and_is_resumed_verified_and_regraded(family, home, monkeypatch):
    look = "env; cat /home/data/task.json /home/instructions.txt; find /home -type f -printf '%p %TY\\n'"
    run = proctor.run(DRAW, command=f"({look}) > /home/logs/seen; {HAND_IN_SAMPLE}", instance=SECRET)
    (attempt,), (planned,) = run.attempts, run.plan.tasks
    seen = (attempt.path / "logs/seen").read_text()
    assert not re.search(r"yields|easy|family|answers\.csv|traps|anchors", seen)
    assert set(re.findall(r"/home/data/\S+ (\d{4})$", seen, re.MULTILINE)) <= {"1999", "2000"}
    key = proctor.load_task(DRAW).with_instance(choose_instance(SECRET)).key
    assert not any(key.hex().encode() in file.read_bytes() for file in files_in(run.path))
    assert planned.family == "generated/yields"
    assert planned.anchors != proctor.load_task(DRAW).anchors

    clean(None)
    (attempt.path / "result.json").unlink()
    assert proctor.resume(run.path, instance=SECRET).attempts[0].score == attempt.score
    assert proctor.verify(run.path, instance=SECRET).verdict == "verified"
    assert [each.score for each in proctor.regrade(run.path, instance=SECRET)] == [attempt.score]
    assert task_as_run(planned) is None  # or the judge would read another draw's description
    monkeypatch.setenv("PROCTOR_INSTANCE", SECRET)
    assert task_as_run(planned).anchors == planned.anchors


@pytest.mark.slow
def test_a_program_draw_gives_a_gym_its_starter_and_no_generator(home):
    with proctor.Gym("generated/silent-bugs/easy/1", out="gym") as gym:
        gym.reset()
        assert not gym.step("find /home -name 'family*' -o -name solutions").output
        stated = re.search(r"The code as given \| (\S+)", gym.step("cat task_description.md").output)[1]
        assert stated[:4] in gym.step("./grade.sh").output
        gym.step("echo '# no change' >> model.py")
        assert gym.finish().gap_closed == pytest.approx(0, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fraud", "silent-bugs"])
def test_the_reference_is_run_and_measured_and_nothing_is_stored(home, name):
    task = proctor.load_task(f"generated/{name}/easy/2")
    (attempt,) = proctor.run(task, agent="reference").attempts
    assert attempt.gap_closed > 0.7
    (measured,) = commands.proctor("task", "measure", task.id, "--json").json.values()
    reference = (
        measured["subtasks"]["main"]["reference"]["seeds"][0] if task.subtasks else measured["anchors"]["reference"]
    )
    assert reference == pytest.approx(attempt.score, rel=1e-3)
    assert proctor.load_task(task.id).digest == task.digest


@pytest.mark.slow
def test_variants_and_experiments_keep_a_draws_ceiling(family, home):
    assert commands.proctor("task", "derive", DRAW, "--sources", "1", "--out", "split").status == 0
    assert proctor.load_task("split").anchors == proctor.load_task(DRAW).anchors
    Path("grid.toml").write_text(
        f'schema = 1\ntasks = ["generated/yields/easy/5-5"]\ncommand = "{HAND_IN_SAMPLE}"\n'
        '[axes.variant.plain]\n[axes.variant.gaps]\nchanges = [{ kind = "missing", share = 0.2 }]\n'
    )
    proctor.experiment("grid.toml", out="grid")
    runs = [proctor.read_run(plan.parent) for plan in Path("grid").glob("*/plan.json")]
    assert [run.plan.tasks[0].anchors.ceiling for run in runs] == [0, 0]
    assert all(run.attempts[0].gap_closed <= 0 for run in runs)


@pytest.mark.parametrize("is_variant", [False, True])
def test_nothing_in_the_sandbox_names_the_draw(family, home, is_variant):
    """The name of a standard draw is its seed. The agent can resume, so that its workspace is a kept one."""
    Path("agent").mkdir()
    look = "(env; cat /proc/self/mountinfo /home/data/task.json /home/instructions.txt) > /home/logs/seen"
    Path("agent/agent.toml").write_text(f'schema = 1\nname = "agent"\ncommand = "{look}"\nresume = "true"\n')
    if is_variant:
        assert commands.proctor("task", "derive", DRAW, "--sources", "1").status == 0
    (attempt,) = proctor.run(next(Path().glob("generated-*")) if is_variant else DRAW, agent="./agent").attempts
    seen = (attempt.path / "logs/seen").read_text()
    assert "/home/data" in seen
    assert not re.findall(r"\S*(?:yields|easy)\S*", seen)


def test_verify_finds_a_forged_gap_on_an_instance_and_a_plan_that_misstates_a_draw(family, home):
    honest = proctor.run(DRAW, command=HAND_IN_SAMPLE, instance=SECRET).path
    place = f"attempts/{DRAW}/0"
    run = shutil.copytree(honest, Path("gap").resolve())
    forge_grade(run / place, gap_closed=0.99)
    assert blamed(proctor.verify(run, instance=SECRET)) == [f"{place}/result.json"]
    for name, value in {"anchors": {}, "scale": "log", "subtasks": ["a"], "family": "mine"}.items():
        run = shutil.copytree(honest, Path(name).resolve())
        forge_plan(run, lambda plan, name=name, value=value: plan["tasks"][0].update({name: value}))
        faults = proctor.verify(run, instance=SECRET).faults
        assert [each.problem for each in faults] == [f"misstates the {name} of '{DRAW}'"]


def test_a_report_makes_no_draw_and_counts_a_family_as_one(family, home, monkeypatch):
    run = proctor.run("generated/yields/easy/0-1", command=HAND_IN_SAMPLE).path
    forge_plan(run, lambda plan: plan["tasks"][0].update(data_source="elsewhere"))
    forge_plan(run, lambda plan: plan["tasks"][1].update(data_source=None))
    monkeypatch.setattr(drawn.DrawnTask, "made", lambda task: pytest.fail("a draw was made"))
    assert proctor.report(run).groups[0].gap_closed.independent_tasks == 1


def test_a_draw_that_many_want_at_once_is_made_once(family, empty_home):
    edit(
        family / "family.py",
        "    random, rows =",
        "    with open('made', 'a') as file: file.write('x')\n    random, rows =",
    )
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda _: prepare_task(proctor.load_task(DRAW), None), range(4)))
    assert (len(found), Path("made").read_text()) == (1, "x")
