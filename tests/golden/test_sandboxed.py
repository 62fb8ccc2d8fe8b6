"""What each command prints with `--json`, and what a run stores, in the cases that need a sandbox or an environment.

After a change that is meant, such as a reworded message, run with UPDATE_GOLDEN=1 and review the diff of `expected`.
See test_stored.py.
"""

import json
import shutil
from pathlib import Path

import pytest
from golden import inputs
from golden.recording import files_in, read, succeed

from support import timeseriesgym
from support.provider import Reply
from support.tasks import HAND_IN_SAMPLE
from support.upstream import NOMAD, SHIP, perfect_submission

pytestmark = pytest.mark.usefixtures("home")

TASKS = "--task toy --task scaling"
SUBMISSION = "one/attempts/toy/0/submission/submission.csv"
SMALL = "--cores 1 --memory 1GB --disk 1GB"
OF_AN_ATTEMPT = ["seconds", "events_digest", "seal", "snapshots.path"]
"""A snapshot is a copy if it was taken before the agent exited, and else the submission itself."""
OF_THE_HOST = ["enforcement.*", "hardware.*", "sandbox", "environments.*.digest", "python", "environments.*.packages"]
AGENT = """\
cp /home/instructions.txt /home/logs/instructions.txt
curl -s "$OPENAI_BASE_URL/chat/completions" -d '{"messages": [{"role": "user", "content": "How?"}]}' > /dev/null
if [ "$COMPETITION_ID" = toy ]; then
    cp /home/data/sample_submission.csv /home/submission/submission.csv
else
    printf 'def predict(name, x):\\n    return 2 * x\\n' > /home/code/method.py
fi
"""


@pytest.mark.parametrize(
    ("name", "command", "status"),
    [
        ("verify-format-1", f"verify one {TASKS}", 0),
        ("verify-format-2", f"verify two {TASKS}", 0),
        ("grade-table", f"grade toy {SUBMISSION}", 0),
        ("grade-invalid", "grade toy toy/public/train.csv", 1),
        ("grade-program", "grade scaling one/attempts/scaling/0/code", 0),
        ("validate-program", "validate scaling one/attempts/scaling/0/code", 0),
        ("task-check", "task check toy --no-solve", 0),
        ("task-measure", "task measure scaling", 0),
    ],
)
def test_command(golden, name, command, status):
    golden(name, command, status=status, varying=["subtasks.seconds"])


def test_doctor(golden):
    golden("doctor", "doctor", varying=["checks.status", "checks.detail"])


def test_verify_a_changed_run(golden):
    Path("two/attempts/toy/0/code/solve.py").write_text("changed\n")
    golden("verify-changed", f"verify two {TASKS}", status=1)


def test_regrade(golden):
    settings = Path("toy/task.toml")
    settings.write_text(settings.read_text().replace("version = 1", "version = 2").replace('"mae"', '"rmse"'))
    golden("regrade", f"regrade two {TASKS}")


def test_run_and_what_it_stores(golden, provider):
    provider.script = [Reply("Predict the mean.")]
    Path("agent/start.sh").write_text(AGENT)
    options = f"--model openai/toy --price 2,10 --budget 1 --time 5m {SMALL} --jobs 1"
    golden("run", f"run toy scaling --agent ./agent {options} --out run", varying=OF_AN_ATTEMPT)
    golden.check("run-files", [name for name in files_in("run") if "/snapshots/" not in name])
    golden.check("run-plan", {"plan": read("run/plan.json")}, ["plan.id", "created", "seal", *OF_THE_HOST])

    def of_each(file):
        return {task: read(f"run/attempts/{task}/0/{file}") for task in ("toy", "scaling")}

    golden.check("run-results", of_each("result.json"), OF_AN_ATTEMPT)
    told = of_each("logs/instructions.txt")
    golden.check("run-instructions", {task: {"instructions": lines} for task, lines in told.items()})
    events = {task: settled(each) for task, each in of_each("events.jsonl").items()}
    of_events = ["time", "seconds", "waited", "previous", "log", "cores", "toy.path", "logs/instructions.txt"]
    golden.check("run-events", events, [*of_events, *OF_THE_HOST])
    golden("verify-replay", "verify run --replay", varying=["digest"])


def settled(events):
    """A snapshot races with the agent's exit. So its event is put last, and its copy is left out."""
    for event in events:
        if "files" in event:
            event["files"] = {name: each for name, each in event["files"].items() if not name.startswith("snapshots/")}
    return sorted(events, key=lambda event: event["event"] == "snapshot")


def planned_digests(tasks, *keys):
    """Only a plan shows them. The agent hands in nothing, and no program of its is graded."""
    inputs.write({"idle/agent.toml": 'schema = 1\nname = "idle"\ncommand = "true"\nsubmits = ["table"]\n'})
    succeed(f"run {' '.join(tasks)} --agent ./idle {SMALL} --environment standard --out run")
    return {task["id"]: {key: task[key] for key in keys} for task in read("run/plan.json")["tasks"]}


def test_digests_of_built_in_tasks(golden, catalog_home):
    tasks = ["concrete-strength", "m3-yearly", "meat-spectra-gaps", "research-replay-buffers"]
    golden.check("digests-built-in", planned_digests(tasks, "version", "digest"))


def test_digests_of_upstream_tasks(golden):
    for benchmark in ("mle-bench", "timeseriesgym", "researchgym"):
        succeed(inputs.checkout(benchmark))
    tasks = [f"mle-bench/{NOMAD}", f"timeseriesgym/{timeseriesgym.ECG}", "researchgym/improving-replay-buffers"]
    golden.check("digests-upstream", planned_digests(tasks, "version", "digest", "data_digest"))


def test_merge_and_resume(golden):
    for shard in (1, 2):
        succeed(f"run toy --agent sample {SMALL} --seeds 2 --shard {shard}/2 --out shards/{shard}")
    golden("merge", "merge shards --out whole", varying=OF_AN_ATTEMPT)
    shutil.rmtree("shards/2/attempts")
    golden("resume", "resume shards/2", varying=OF_AN_ATTEMPT)


def test_experiment(golden):
    Path("grid.toml").write_text('schema = 1\ntasks = ["toy"]\nagent = "sample"\ntime = "1m"\n' + inputs.SMALL)
    golden("experiment", "experiment grid.toml")


def test_shell(golden):
    golden("shell", f"shell toy {SMALL} --out run", varying=OF_AN_ATTEMPT, typed=f"{HAND_IN_SAMPLE}\nexit\n")


def test_derive_prepare_and_clean(golden):
    inputs.write_table("houses.csv")
    succeed("task new houses.csv --target price")
    golden("task-derive", "task derive houses --missing 0.1 --no-measure --out gaps")
    golden("prepare", "prepare gaps")
    golden("clean", "clean", varying=["bytes"])


def test_grading_upstream_tasks(golden):
    succeed(inputs.checkout("mle-bench"))
    line = json.dumps({"competition_id": SHIP, "submission_path": "ship.csv"})
    inputs.write({"ship.csv": perfect_submission(SHIP), "list.jsonl": f"{line}\n"})
    golden("grade-sample", f"grade-sample ship.csv {SHIP}", varying=["created_at"])
    golden("grade-list", "grade --submission list.jsonl --output-dir graded", varying=["created_at"])


def test_upstream_parity(golden):
    inputs.checkout("mle-bench")
    golden("upstream-parity", f"upstream parity mle-bench mle-bench --task {SHIP}", varying=["packages.*"])
