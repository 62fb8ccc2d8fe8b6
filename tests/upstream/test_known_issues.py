"""An upstream task's known leak or other fault is told wherever the task is, and changes no digest."""

import re
from pathlib import Path

import pytest

import proctor
from proctor.contrib.benchmarks.common.registration import add
from proctor.contrib.benchmarks.mle_bench.facts import KNOWN_ISSUES, LEAKS
from proctor.contrib.integrations.mlebench.importer import import_reports
from proctor.tasks.catalog import load_task
from support import commands
from support.formats import entry, real_checkout, write_report
from support.tasks import HAND_IN_SAMPLE
from support.upstream import COMPETITIONS, PIZZA, TENTHS, Competition, board, write_checkout, write_data

CROWDED = "tabular-playground-series-may-2022"


def test_the_note_is_in_listings_warnings_and_grades_and_never_reaches_the_agent(home, tmp_path, monkeypatch):
    crowded = Competition("agreement", "id", {"target": [0, 1, 0, 1]}, 0, "return 0.5", board(TENTHS[::-1]))
    monkeypatch.setitem(COMPETITIONS, CROWDED, crowded)
    add("mle-bench", write_checkout(tmp_path / "checkout"), write_data(tmp_path / "data", [CROWDED, PIZZA]))
    tasks = [f"mle-bench/{CROWDED}", f"mle-bench/{PIZZA}"]
    notes = [f"{tasks[0]} has a known issue. {KNOWN_ISSUES[CROWDED]}", f"{tasks[1]} has a known leak. {LEAKS[PIZZA]}"]
    assert commands.proctor("tasks", *tasks).out.splitlines()[-2:] == notes
    assert "known issue" in commands.proctor("upstream", "list").out
    look = f"cat /home/instructions.txt /home/data/task.json; {HAND_IN_SAMPLE}; /home/validate_submission.sh"
    run = proctor.run(tasks, command=look, out="run")
    for attempt, note in zip(run.attempts, notes, strict=True):
        assert note in run.plan.warnings
        assert note in attempt.notes
        assert "has a known" not in (attempt.path / "logs/console.log").read_text()
    task = load_task(tasks[0])
    assert KNOWN_ISSUES[CROWDED] not in (task.folder / "task.toml").read_text()  # which the digest covers


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("tensorflow-speech-recognition-challenge", "speakers"),
        ("champs-scalar-coupling", "structures"),
        ("ranzcr-clip-catheter-line-classification", "columns"),
        ("dog-breed-identification", "Stanford Dogs"),
    ],
)
def test_an_imported_task_has_the_note_and_is_no_leak(tmp_path, name, word):
    import_reports([write_report(tmp_path / "r.json", entry(name, "gold"))], Path("run"))
    (task,) = proctor.read_run("run").plan.tasks
    assert word in task.upstream.known_issue
    assert not task.leak


@pytest.mark.upstream
def test_every_issue_in_their_readme_has_a_note():
    section = (real_checkout() / "README.md").read_text().partition("## Known Issues")[2].partition("\n## ")[0]
    listed = set(re.findall(r"(?m)^- \*\*(.+?)\*\*", section))
    assert len(listed) >= 11
    assert listed <= {*KNOWN_ISSUES, *LEAKS}
