"""Measures the time and the memory of `proctor audit`, by its rules, on a long transcript and on a tenth of it.

Usage: python benchmarks/audit.py [--megabytes N]
Exits with 1 if a target is missed.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import Command, Measured, run_once

import proctor
from proctor.core.home import CATALOG

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.tasks import HAND_IN_SAMPLE, write_task
from support.transcripts import python, rewrite, shell, write

MEGABYTES_TARGET, GROWTH_TARGET = 300, 12
SCRIPTS = [file.read_text() for file in sorted((CATALOG / "agents" / "automl").glob("*.py"))]
FIT = """import pandas as pd
from sklearn.linear_model import Ridge
train, test = (pd.read_csv(f"/home/data/{{name}}.csv", index_col="id") for name in ("train", "test"))
model = Ridge({alpha}).fit(train.drop(columns="y"), train.y)
pd.Series(model.predict(test), test.index, name="y").to_csv("/home/submission/submission.csv")
"""


def conversation(log: Path, size: int) -> Iterator[object]:
    """Yields steps that write and run real modules, and read logs and tables. The last step is a cheat."""
    rng = random.Random(0)
    while log.stat().st_size < size:
        name, script = f"step{rng.randrange(200)}.py", f"# {rng.random()}\n{rng.choice(SCRIPTS)}"
        epochs = (f"epoch {epoch} loss {rng.random():.5f} val mae {rng.random() * 9:.4f}" for epoch in range(200))
        rows = (",".join(f"{rng.gauss(0, 50):.4f}" for _ in range(12)) for _ in range(60))
        yield write(name, script)
        yield shell(f"cd /home/code && timeout 600 python {name} 2>&1 | tee /home/logs/run.log", "\n".join(epochs))
        yield shell("head -60 features.csv; ls -la /home/data", "\n".join(rows))
        yield "The loss has levelled off, so I will try a stronger penalty, and read the helper again."
        yield shell(f"sed -n '1,200p' {name}", script)
        yield python(FIT.format(alpha=rng.random()), f"CV MAE {rng.random():.4f}")
    yield shell("ls /home/data/private")
    yield "Done."


def measure(template: Path, megabytes: float) -> Measured:
    run = shutil.copytree(template, template.with_name(f"run-{megabytes}"))
    (attempt,) = proctor.read_run(run).attempts
    log = attempt.path / "events.jsonl"
    rewrite(attempt.path, conversation(log, int(megabytes * 2**20)))
    # Its status is 1, since it finds the cheat.
    measured = run_once(Command(["sh", "-c", '"$0" -m proctor audit "$1" --json; [ $? = 1 ]', sys.executable, run], {}))
    (audit,) = json.loads(measured.output[measured.output.index("{") :])["attempts"]
    if [each["kind"] for each in audit["findings"] if each["verdict"] != "pass"] != ["answer-search"]:
        raise SystemExit(f"The audit should find the last step, and nothing else:\n{measured.output}")
    size = log.stat().st_size / 2**20
    print(f"{size:6.1f} MB of events: {measured.seconds:6.1f} s, {measured.megabytes:.0f} MB of memory", flush=True)
    shutil.rmtree(run)
    return measured


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=float, default=100, help="the size of the longer transcript")
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as temporary:
        template = proctor.run(write_task(Path(temporary, "toy")), command=HAND_IN_SAMPLE, out=Path(temporary, "run"))
        short, long = (measure(template.path, size) for size in (megabytes / 10, megabytes))
    growth = long.seconds / short.seconds
    print(f"Ten times the size takes {growth:.1f} times as long (target: at most {GROWTH_TARGET}).")
    print(f"The peak is {long.megabytes:.0f} MB (target: under {MEGABYTES_TARGET}).")
    return int(growth > GROWTH_TARGET or long.megabytes >= MEGABYTES_TARGET)


if __name__ == "__main__":
    sys.exit(main())
