"""Experiments, run in the real sandbox."""

import json
import shutil
import signal
from pathlib import Path

import pytest

import proctor
from proctor import ProctorError
from proctor.api.experiments import experiment
from proctor.records.folder import driving, find_runs
from support.commands import proctor as command
from support.commands import start_proctor, wait_until
from support.provider import Provider, Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE, csv_text, write_task

pytestmark = pytest.mark.usefixtures("home", "task")

OUT = Path("runs/grid")
ASK = """curl -s "$OPENAI_BASE_URL/chat/completions" -d '{"model": "m", "messages": []}'; """ + HAND_IN_SAMPLE
DOLLAR_A_CALL = f'command = {json.dumps(ASK)}\nmodel = "openai/m"\nprice = [1000, 0]\n'
"""The scripted provider bills 1,000 tokens of input."""


def write(text, tasks='["toy"]'):
    Path("grid.toml").write_text(f"schema = 1\ntasks = {tasks}\n{text}")
    return "grid.toml"


def folders():
    return [path.name for path in find_runs([OUT])]


def results():
    return {path: path.read_bytes() for path in OUT.glob("*/attempts/*/*/result.json")}


@pytest.fixture
def provider(monkeypatch):
    with Provider([Reply("Hello.")]) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        yield provider


def test_it_grows_by_cells_and_seeds_and_never_runs_an_attempt_again():
    found = experiment(write('agent = "sample"\ntime = "1m"'))
    assert found.complete
    assert proctor.read_run(OUT / "sample").attempts[0].score == SAMPLE_SCORE
    first = results()

    file = write('agent = "sample"\ntime = ["60s", "2m"]\nseeds = 2')
    assert experiment(file, dry_run=True).left.machine_hours == pytest.approx((1 + 2 + 2) / 60)
    assert experiment(file).complete
    assert sorted(folders()) == ["sample", "sample+seed-1", "sample_2m"]
    assert (OUT / "experiment.toml").read_text() == Path(file).read_text()
    groups = proctor.report(*find_runs([OUT])).groups
    assert [group.attempts for group in groups] == [2, 2]
    assert first.items() <= (second := results()).items()

    found = experiment(write('agent = "sample"\ntime = "1m"'))
    assert results() == second
    assert "seeds that the file no longer asks for" in found.warnings[0]
    assert "no longer has sample_2m" in found.warnings[1]


def test_a_changed_cell_is_refused_until_its_runs_are_moved():
    Path("mine").mkdir()
    Path("mine/agent.toml").write_text('schema = 1\nname = "mine"\ncommand = "true"')
    experiment(file := write('agent = "mine"\ntime = "1m"'))
    with pytest.raises(ProctorError, match="mine: time was 60s and is now 2m"):
        experiment(write('agent = "mine"\ntime = "2m"'))
    assert 'time = "1m"' in (OUT / "experiment.toml").read_text()
    with pytest.raises(ProctorError, match="is the copy"):
        experiment(Path(shutil.copy(write('agent = "sample"', '["osuleaf"]'), OUT / "experiment.toml")))

    write('agent = "mine"\ntime = "1m"')
    Path("mine/notes.txt").write_text("An idea.")
    Path("toy/description.md").write_text("Predict y, please.")
    with pytest.raises(ProctorError, match="the agent's files or command have changed; tasks edited: toy"):
        experiment(file, dry_run=True)
    (OUT / "mine").rename("earlier")
    assert experiment(file).complete


def test_a_fault_stops_one_cell_and_is_made_up_for_later():
    broken = write_task(Path("broken"))
    (broken / "public/link").symlink_to("sample_submission.csv")  # which only preparing finds
    file = write('agent = "sample"', '[["broken"], ["toy"]]')
    done = command("experiment", file, "--json")
    first, second = done.json["cells"]
    assert (done.status, first["left"]["attempts"], second["left"]["attempts"]) == (3, 1, 0)
    assert "cannot use public/link" in first["fault"]

    (broken / "public/link").unlink()
    (OUT / "sample_broken/agent").mkdir(parents=True)  # as a driver leaves it that is killed before its plan
    (OUT / "sample_toy/attempts/toy/0/result.json").unlink()
    done = command("experiment", file)
    assert (done.status, len(results())) == (0, 2)
    assert all(f"proctor {name} runs/grid" in done.out for name in ("report", "compare", "view"))


def test_nothing_starts_if_a_later_cell_cannot_run_here(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    text = (
        'agent = "sample"\n[axes.x.fine]\n[axes.x.fresh]\ninstance_variable = "UNSET"\n[axes.x.big]\ngpus = 999\n'
        '[axes.x.paid]\nagent = "react"\nmodel = "anthropic/m"'
    )
    with pytest.raises(ProctorError, match=r"(?s)fresh: The variable UNSET.*big: .*GPU.*paid: .*needs a key"):
        experiment(write(text))
    assert not OUT.exists()


def test_one_process_at_a_time():
    OUT.mkdir(parents=True)
    with driving(OUT.resolve()), pytest.raises(ProctorError, match="Another process"):
        experiment(write('agent = "sample"'))


def test_the_total_budget_holds_across_cells_and_resumes(provider):
    grid = f'{DOLLAR_A_CALL}budget = 2\nseeds = 2\ntime = ["1m", "2m"]\n'
    # An attempt may cost $2 and does cost $1. Both seeds of the first cell fit, then one of the second, then none.
    # The check of the model costs $0.02, and is made again only when a seed can start.
    for _ in range(2):
        found = experiment(write(f"{grid}total_budget = 4.5"))
        assert (found.cost, found.left.attempts, len(provider.billed)) == (pytest.approx(3.02), 1, 3)
        assert "can cost $2.00, and $1.48 is left" in found.cells[1].fault
    found = experiment(write(f"{grid}total_budget = 5.1"))
    assert (found.cost, found.complete, len(provider.checks)) == (pytest.approx(4.04), True, 4)
    runs = [proctor.read_run(path) for path in find_runs([OUT])]
    assert {attempt.ended for run in runs for attempt in run.attempts} == {"finished"}
    assert [group.attempts for group in proctor.report(*runs).groups] == [2, 2]


def write_table_task():
    rows = range(60)
    table = {"id": rows, "size": [7 * row % 11 for row in rows], "y": [row % 5 + row / 100 for row in rows]}
    train, test = ({name: list(column[part]) for name, column in table.items()} for part in (slice(40), slice(40, 60)))
    answers = {"id": test["id"], "y": test.pop("y")}
    files = {"public/train.csv": csv_text(train), "public/test.csv": csv_text(test)}
    write_task(Path("table"), answers=csv_text(answers), sample=csv_text(answers | {"y": [0] * 20}), files=files)


def test_variants_and_a_secret_that_is_never_written(monkeypatch):
    write_table_task()
    monkeypatch.setenv("PROCTOR_INSTANCE", "a-secret-of-the-shell")
    monkeypatch.setenv("MINE", "a-secret-of-mine")
    text = '[axes.v.plain]\n[axes.v.hidden]\nchanges = {kind = "obfuscate"}\n[axes.v.fresh]\ninstance_variable = "MINE"'
    found = experiment(file := write(f'agent = "sample"\n{text}', '["table"]'))
    assert [cell.fault for cell in found.cells] == [None] * 3
    plain, hidden, fresh = (proctor.read_run(cell.runs[0]).plan.tasks[0] for cell in found.cells)
    assert (plain.instance, hidden.id, hidden.parent) == ("standard", "table-obfuscated", "table")
    assert fresh.instance.startswith("fresh-")
    assert not any(b"a-secret" in path.read_bytes() for path in OUT.rglob("*") if path.is_file())

    monkeypatch.setenv("MINE", "another-secret")
    with pytest.raises(ProctorError, match="sample_fresh: It ran with another secret"):
        experiment(file)
    monkeypatch.delenv("MINE")
    assert experiment(file).complete


@pytest.mark.slow
def test_a_variant_that_loses_data_gets_anchors_of_its_own():
    write_table_task()
    found = experiment(write('agent = "sample"\nchanges = {kind = "missing", share = 0.3}', '["table"]'))
    planned = proctor.read_run(found.cells[0].runs[0]).plan.tasks[0]
    assert planned.id == "table-missing-0.3"
    assert planned.anchors.trivial > 0


@pytest.mark.slow
def test_ctrl_c_stops_every_cell_and_says_how_to_go_on():
    file = write(f'command = "sleep 3; {HAND_IN_SAMPLE}"\ntime = ["1m", "2m"]')
    process = start_proctor("experiment", file)
    wait_until((OUT / "command_1m/attempts/toy/0/events.jsonl").exists)
    process.send_signal(signal.SIGINT)
    assert "Continue with: proctor experiment grid.toml" in process.communicate(timeout=60)[1]
    assert (process.returncode, folders(), results()) == (130, ["command_1m"], {})
    assert experiment(file).complete


def test_a_cell_of_format_2_keeps_the_price_that_it_ran_at(provider):
    keys = f'command = {json.dumps(ASK)}\nmodel = "openai/m"\n'
    experiment(write(keys + "price = [2, 10, 2]"))  # what "2,10" stood for then
    with pytest.raises(ProctorError, match="price was"):
        experiment(write(keys + 'price = "2,10"'), dry_run=True)
    (plan,) = OUT.glob("*/plan.json")
    plan.write_text(plan.read_text().replace('"schema": 4', '"schema": 2', 1))
    before = results()
    assert experiment(write(keys + 'price = "2,10"\nseeds = 2')).complete
    assert before.items() < results().items()
    assert [group.seeds for group in proctor.report(OUT).groups] == [2]
