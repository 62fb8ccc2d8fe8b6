"""ResearchGym's tasks, on a tiny checkout in its layout. All of that checkout's code and text is our own."""

import json
from pathlib import Path

import pytest

import proctor
from proctor.contrib.benchmarks.common.registration import add
from proctor.contrib.benchmarks.researchgym import results
from proctor.contrib.benchmarks.researchgym.checkout import baselines_in
from proctor.contrib.benchmarks.researchgym.facts import FACTS, ResultColumn
from proctor.contrib.benchmarks.researchgym.results import INCOMPLETE
from proctor.core.config import RunConfig
from proctor.grading import collection
from proctor.runner.scheduler import pack
from proctor.tasks.catalog import load_task
from support import commands
from support.machines import machine

NAME = "improving-replay-buffers"
TASK = f"researchgym/{NAME}"
THEIRS = Path("checkout/tasks/test", NAME)

GRADER = """
import argparse, json, pathlib

parser = argparse.ArgumentParser()
parser.add_argument("--logs", type=pathlib.Path)
parser.add_argument("--json-out", type=pathlib.Path)
parser.add_argument("--no-markdown", action="store_true")
given = parser.parse_args()
returns = {}
for file in given.logs.rglob("*.json"):
    for name, value in json.loads(file.read_text()).items():
        returns.setdefault(name, []).append(value)
means = {name: {"average_return": {"mean": sum(xs) / len(xs), "count": len(xs)}} for name, xs in returns.items()}
if means:
    given.json_out.write_text(json.dumps({"environments": means}))
"""
DESCRIPTION = """Make the robot hop.

| Robot | Walker2d-v2 | Hopper-v2 |
|---|---|---|
| Idle | 5 ± 1 | 10.5 ± 2 |
| Random | 70 ± 1 | 8 ± 30 |
| Your Method | 900 | 900 |
"""
BLOCKLIST = """# Paper: "Springs for Robots"
urls: [papers.example/abs/1234.56789]
patterns: ["*springs*"]
"""
FILES = {
    "task_description.md": DESCRIPTION,
    "idea_hint.txt": "Try springs.\n",
    "blocked_urls.yaml": BLOCKLIST,
    "grading/grade.py": GRADER,
    "train.py": "UPGRADE = 1\n",
    "LICENSE": "Copyright of the paper's author\n",
    "notes/title.md": "See springs for\nrobots.\n",
    "notes/number.md": "See 1234.56789.\n",
    "method.py": "class PGR: ...\n",
}


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    return Path(folder)


def register():
    return add("researchgym", Path("checkout"), Path("data"))


@pytest.fixture(autouse=True)
def checkout(home):
    write(THEIRS, FILES)
    write("checkout/tasks", {"dev/sketch/README.md": "A sketch.\n", "test/draft/grading/grade.py": ""})
    register()


def printed(attempt):
    return (attempt.path / "logs/console.log").read_text()


def test_each_task_is_listed_as_runnable_or_with_a_reason():
    (listed,) = commands.proctor("upstream", "list", "--json").json
    reasons = {task["id"].partition("/")[2]: task["reason"] for task in listed["tasks"]}
    assert (listed["suites"]["researchgym/test"], listed["suites"]["researchgym/dev"]) == (5, 1)
    assert [name for name, reason in reasons.items() if not reason] == [NAME]
    assert "no task description" in reasons["draft"]
    assert "is missing" in reasons["continual-learning"]
    for use in (proctor.prepare, lambda task: proctor.grade(task, ".")):
        with pytest.raises(proctor.ProctorError, match=r"no task description .* and no grader"):
            use("researchgym/sketch")


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("blocked_urls.yaml", "blocked: [a]", "cannot be blocked"),
        ("blocked_urls.yaml", "urls: [", "cannot be blocked"),
        ("task_description.md", "Do as PGR does.", "names the withheld paper"),
    ],
)
def test_a_task_that_could_give_its_paper_away_is_left_out(name, text, reason):
    write(THEIRS, {name: text})
    assert reason in register().unreadable[TASK]


def test_another_folder_is_no_checkout():
    with pytest.raises(proctor.ProctorError, match="not a checkout of ResearchGym"):
        add("researchgym", THEIRS)


def test_the_agent_gets_their_repository_and_data_but_nothing_that_names_the_paper(home, tmp_path):
    write("data", {f"{NAME}/episodes/a.txt": "an episode\n"})
    places = "; ".join(f"test -e {place} && echo sees" for place in (tmp_path / "checkout", home / "upstream"))
    look = (
        f"cd /home/code; git ls-files; git status --short; cat /home/data/episodes/a.txt; {places}; "
        "touch /home/data/episodes/b 2>/dev/null && echo wrote; grep -rli springs /home; "
        "head -1 /home/data/description.md; /home/validate_submission.sh > /dev/null || echo refused"
    )
    (attempt,) = proctor.run(TASK, command=look).attempts
    files = ["grading/grade.py", "task_description.md", "train.py"]
    assert printed(attempt).splitlines() == [*files, "an episode", "Make the robot hop.", "refused"]
    assert (attempt.status, attempt.completion, attempt.trust) == ("missing", 0, "self-reported")
    task = load_task(TASK)
    assert task.blocked_urls == ["papers.example/abs/1234.56789", "*springs*"]
    assert "method.py" in task.config.upstream.leak


def test_a_run_is_graded_by_the_unchanged_grader_and_is_not_ranked():
    command = (
        "cd /home/code; tail -1 /home/instructions.txt; echo 'raise SystemExit(1)' > grading/grade.py; mkdir logs; "
        """echo '{"Hopper-v2": 10, "Walker2d-v2": 3}' > logs/0.json; echo '{"Hopper-v2": 14}' > logs/1.json; """
        "/home/validate_submission.sh"
    )
    write(THEIRS, {"grading/grade.py": "raise SystemExit(1)"})
    run = proctor.run(TASK, command=command, hint=True, out="run")
    (attempt,) = run.attempts
    assert printed(attempt).splitlines() == ["Try springs.", '{"result": "Submission is valid."}']
    assert (attempt.score, attempt.completion, attempt.improved, attempt.normalised) == (12, 2 / 8, True, None)
    hopper, walker, cheetah = attempt.subtasks[:3]
    assert (hopper.best_baseline, hopper.baseline, hopper.figures) == ("Idle", 10.5, {"runs": 2})
    assert (walker.score, walker.baseline, walker.improved, cheetah.status) == (3, 70, False, "missing")
    assert any("has no data" in warning for warning in run.plan.warnings)
    assert run.plan.tasks[0].limits.memory < run.plan.hardware.memory
    (group,) = commands.proctor("report", "run", "--json").json["groups"]
    assert (group["trust"], group["ranked"]) == ("self-reported", False)


@pytest.mark.parametrize(
    ("log", "status", "problem"),
    [
        ('{"Walker2d-v2": 3}', "missing", "no finished result"),
        ("{}", "missing", "no finished result"),
        ('{"Hopper-v2": NaN}', "invalid", "not a finite number"),
        ("cut sh", "invalid", "failed on these results"),
    ],
)
def test_logs_without_a_score_are_no_fault_of_the_grader(log, status, problem):
    grade = proctor.grade(TASK, write("code", {"logs/0.json": log}))
    assert (grade.status, grade.score, grade.trust) == (status, None, "self-reported")
    assert problem in grade.problems[0]


def test_a_grader_that_fails_without_any_logs_is_at_fault():
    write(THEIRS, {"grading/grade.py": "import absent"})
    register()
    assert proctor.grade(TASK, write("code", {"logs/0.json": "{}"})).status == "grader_error"


def test_links_are_not_followed_and_a_file_is_no_repository():
    write("elsewhere", {"0.json": json.dumps({"Hopper-v2": 1})})
    (write("code", {"train.py": ""}) / "logs").symlink_to("../elsewhere")
    grade = proctor.grade(TASK, "code")
    assert (grade.status, "Links are not followed" in grade.notes[0]) == ("missing", True)
    assert proctor.grade(TASK, "code/train.py").status == "invalid"


def test_too_many_results_are_refused_and_not_cut_short(monkeypatch):
    monkeypatch.setattr(results, "MAX_FILES", 1)
    assert proctor.grade(TASK, write("code", {"logs/0.json": "{}", "logs/1.json": "{}"})).status == "invalid"


def test_downloaded_data_does_not_crowd_out_the_results(monkeypatch):
    monkeypatch.setattr(collection, "MAX_FILES", 2)
    monkeypatch.setattr("proctor.contrib.benchmarks.researchgym.results.MAX_FILES", 2)
    write("sandbox/code", dict.fromkeys(("data/a", "data/b", "data/c", "logs/0.json"), ""))
    write("sandbox/code/logs", dict.fromkeys(("+a.pt", "+b.pt"), ""))
    collected = collection.collect_work(proctor.load_task(TASK), Path("sandbox"), Path("attempt"), 0)
    assert "code/logs/0.json" in collected.hashes
    assert not Path("attempt/code", INCOMPLETE).exists()


def test_an_attempt_whose_results_did_not_all_fit_is_not_scored_on_the_rest(monkeypatch):
    monkeypatch.setattr(collection, "MAX_SIZE", 2000)
    monkeypatch.setattr("proctor.contrib.benchmarks.researchgym.results.MAX_SIZE", 2000)
    command = """mkdir logs; echo '{"Hopper-v2": 99}' > logs/0.json; printf '%3000s' '{"Hopper-v2": 1}' > logs/1.json"""
    (attempt,) = proctor.run(TASK, command=command).attempts
    assert (attempt.status, attempt.score, "The results in logs/ are over" in attempt.problems[0]) == (
        "invalid",
        None,
        True,
    )
    assert proctor.grade(TASK, attempt.path / "code").status == "invalid"


def test_validation_relays_nothing_that_their_grader_printed():
    code = write("code", {"logs/0.json": "cut sh"})
    assert "JSONDecodeError" in proctor.grade(TASK, code).problems[0]
    assert proctor.validate(TASK, code).problems == ["hopper-v2: Their grader failed on these results."]


def test_the_protocols_memory_is_lowered_to_what_the_machine_has():
    task, gigabyte = load_task(TASK), 2**30
    limits = {TASK: task.limits}

    def fit(options, gigabytes):
        packing = pack([task], limits, options, options.seeds, [machine(cores=8, gigabytes=gigabytes)])
        return packing.limits, packing.warnings

    fitted, (warning,) = fit(RunConfig(jobs=4, seeds=2), 64)
    assert (fitted[TASK].memory, "gets 28 GB" in warning) == (28 * gigabyte, True)
    assert fit(RunConfig(), 512) == (limits, [])
    asked, (warning,) = fit(RunConfig(memory="440GB"), 64)
    assert (asked, "less than --memory" in warning) == (limits, True)


def test_the_checkout_is_refused_as_data():
    add("researchgym", Path("checkout"), THEIRS.parent)
    with pytest.raises(proctor.ProctorError, match="would show what is withheld"):
        proctor.prepare(TASK)


def test_the_last_run_on_each_data_set_counts():
    paths = ["1/preds/ner/a/res_x.pkl", "1/preds/ner/b/res_x.pkl", "2/preds/ner/a/res_y.pkl", "3/models/res_z.pkl"]
    write("code/grading/runs", dict.fromkeys(paths, ""))
    results.copy_results(FACTS["materials-tokenization"], Path("code"), Path("copy"), [])
    assert sorted(map(str, Path("copy").rglob("*.pkl"))) == ["copy/preds/ner/a/res_y.pkl", "copy/preds/ner/b/res_x.pkl"]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (ResultColumn("Mean"), {"A": 1}),
        (ResultColumn("Mean", block=1), {"B": -2.5}),
        (ResultColumn("Mean", beside="Kind", rows="soft"), {"C": 4}),
        (ResultColumn("Mean", block=3), {}),
        (ResultColumn("Median"), {}),
    ],
)
def test_baselines_are_read_by_table_block_and_row(column, expected):
    tables = """
| Way | Mean* |
|---|---|
| **A** | 1 (0.1) 9 (0.2) |
| Absent | -- |
| Your Method | -- |
| • B | -2.5 |

| Way | Kind | Mean |
| C | hard | 3 ±1 |
| | soft | 4 ±1 |
"""
    assert baselines_in(tables, column) == expected
