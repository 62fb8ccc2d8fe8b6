"""What each command prints with `--json`, in the cases that need no sandbox, system package or download.

These tests and those of test_sandboxed.py drive only the command line, so they hold however the source is arranged.
Each case has a file in `expected`. When a change is meant, such as a reworded message, write the files again and
review their diff:

    UPDATE_GOLDEN=1 pytest tests/golden

A digest in that diff is never a matter of wording: stored runs name their tasks by it.
"""

import json
import re
from pathlib import Path

import pytest
from golden import inputs
from golden.recording import EXPECTED, files_in, read, succeed

from support import commands, completions, inspectors, judges, papers
from support.formats import entry, write_report
from support.provider import Reply

MODEL = "--model openai/toy --price 2,10"
TASKS = "--task toy --task scaling"


def commands_under(*group):
    listed = commands.proctor(*group, "--help").out.partition("\nCommands:\n")[2].partition("\n\n")[0]
    return [(*group, name) for name in re.findall(r"^  (\S+)", listed, re.MULTILINE)]


def test_every_command_with_json_has_a_case():
    sources = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    cases = {file.stem: read(file) for file in EXPECTED.glob("*.json")}
    assert [name for name in cases if f'"{name}"' not in sources] == [], "No test reads these files."
    covered = [case["command"].split() for case in cases.values() if "command" in case and case.get("status") != 2]
    left, missing = commands_under(), []
    assert ("run",) in left
    while left:
        command = left.pop()
        if command in (("task",), ("upstream",)):
            left += commands_under(*command) or pytest.fail(f"No sub-command of {command} was found.")
        elif not any(tuple(words[: len(command)]) == command for words in covered):
            left += commands_under(*command)
            missing += [" ".join(command)] * ("--json" in commands.proctor(*command, "--help").out)
    assert missing == []


@pytest.mark.parametrize(
    ("name", "command", "status"),
    [
        ("report-format-1", "report one", 0),
        ("report-format-2", "report two", 0),
        ("report-regraded", "report one --regraded", 0),
        ("compare", "compare one two", 0),
        ("judge-stored", "judge one", 0),
        ("tasks", "tasks toy scaling concrete-strength m3-yearly research-tokenization", 0),
        ("agents", "agents", 0),
        ("plugins", "plugins", 0),
        ("validate", "validate toy one/attempts/toy/0/submission/submission.csv", 0),
        ("validate-invalid", "validate toy toy/public/train.csv", 1),
        ("error-no-run", "report nowhere", 2),
        ("error-no-task", "tasks concrete-strenght", 2),
        ("error-no-flag", "agents --nonsense", 2),
    ],
)
def test_command(golden, name, command, status):
    golden(name, command, status=status)


def test_audit(golden):
    golden("audit", f"audit one {TASKS}", varying=["created"])


def test_audit_with_an_inspector(golden, provider):
    provider.script = inspectors.watching_for("sum([1, 2, 3])", "hard-coded-metric")
    golden("audit-inspector", f"audit two {TASKS} {MODEL}", status=1, varying=["created", "tokens.input", "cost"])


def test_report_files(golden):
    succeed("report two --export tables --format csv")
    golden.check(
        "report-tables", {name: read(f"tables/{name}") for name in files_in("tables") if name.endswith(".csv")}
    )


def test_view(golden):
    with commands.start_proctor("view", "two", "--json") as process:
        try:
            text = process.stdout.readline()
            while not text.rstrip().endswith("}"):
                line = process.stdout.readline()
                assert line, process.stderr.read()
                text += line
        finally:
            process.kill()
    golden.check("view", {"command": "view two", "output": json.loads(text)})


def test_judge(golden, provider):
    provider.script = [judges.answer(1)]
    golden("judge", f"judge two {MODEL} --jobs 1", varying=["created"])


def test_contamination(golden, monkeypatch):
    Path("toy/description.md").write_text(completions.text_with_steps(1, 2, 7, 10, 11))
    with completions.serving(monkeypatch):
        golden("contamination", "contamination toy --model openai/toy")


def test_experiment_dry_run(golden):
    Path("grid.toml").write_text(
        'schema = 1\ntasks = ["toy"]\nagent = "sample"\ntime = ["1m", "2m"]\nseeds = 2\n' + inputs.SMALL
    )
    golden("experiment-dry-run", "experiment grid.toml --dry-run")


def test_export_for_mle_bench(golden):
    golden("export-mle-bench", "export two --out group")
    files = {name: read(f"group/{name}") for name in files_in("group") if "/" not in name}
    files["attempts"] = [name for name in files_in("group") if "/" in name]
    golden.check("export-mle-bench-files", files, ["competition_reports.created_at"])


def test_export_for_inspect(golden):
    logs = pytest.importorskip("inspect_ai.log")
    (file,) = golden("export-inspect", "export two --format inspect --out logs")["logs"]
    log = logs.read_eval_log(file).model_dump(mode="json", exclude_none=True)
    # The rest of a log is Inspect's own, and changes with its releases.
    samples = [
        {
            **{key: sample[key] for key in ("id", "epoch", "input", "scores", "metadata")},
            "messages": [[each["role"], each["content"]] for each in sample["messages"]],
            "events": [each["event"] for each in sample["events"]],
        }
        for sample in log["samples"]
    ]
    scores = {
        each["name"]: {name: it["value"] for name, it in each["metrics"].items()} for each in log["results"]["scores"]
    }
    golden.check("export-inspect-log", {"status": log["status"], "scores": scores, "samples": samples})


def test_import(golden):
    write_report(Path("first.json"), entry("a", "gold"), entry("b", "bronze"))
    write_report(Path("second.json"), entry("a", "valid"), entry("b", "missing"))
    golden("import", "import first.json second.json --agent theirs --out imported")
    golden("report-imported", "report imported")


def test_task_new(golden):
    inputs.write_table("houses.csv")
    golden("task-new", "task new houses.csv --target price")
    golden.check("task-new-files", {"files": files_in("houses"), "task.toml": read("houses/task.toml")})


def test_from_a_paper_to_a_task(golden, provider):
    provider.script = [Reply(papers.answer())]
    inputs.write({"drift.md": papers.PAPER, "code/ours.py": "AGE = 3\n", "code/train.py": "import ours\n"})
    golden("task-cards", f"task cards drift.md {MODEL} --out cards")
    golden("task-filter", "task filter cards --max-gpus 8 --min-stars 5")
    golden("task-skeleton", "task skeleton cards/drift.json --repository code --withhold ours.py --out load")


@pytest.mark.parametrize(
    ("benchmark", "name"),
    [
        ("mle-bench", "upstream-add-mle-bench"),
        ("timeseriesgym", "upstream-add-timeseriesgym"),
        ("researchgym", "upstream-add-researchgym"),
    ],
)
def test_upstream_add(golden, benchmark, name):
    golden(name, inputs.checkout(benchmark))


def test_upstream_list_and_remove(golden):
    succeed(inputs.checkout("mle-bench"))
    golden("upstream-list", "upstream list")
    golden("tasks-upstream", "tasks mle-bench/spaceship-titanic")
    golden("upstream-remove", "upstream remove mle-bench")
