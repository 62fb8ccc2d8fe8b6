"""Measures `task check` without its solutions: false alarms on seeded tasks that have no leak, or its time.

Usage: python benchmarks/leaks.py [--tasks N | --rows N]
Exits with 1 if an honest task does not pass.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.datasets import examples
from support.leaks import checked, honest_task, with_files


def count_false_alarms(folder: Path, tasks: int) -> int:
    failed = warned = 0
    for seed in range(tasks):
        check = checked(honest_task(folder / f"honest-{seed}", seed))
        warnings = [each.detail for each in check.findings if (each.check, each.status) == ("files", "warning")]
        failed, warned = failed + (not check.passed), warned + bool(warnings)
        print(seed, *check.problems, *warnings, flush=True)
    print(f"Of {tasks} honest tasks, {failed} did not pass, and {warned} got a warning about a file.")
    return failed


def time_large_task(folder: Path, rows: int) -> int:
    table = examples(rows=rows)
    orders = table[["id", "b", "colour"]].sample(frac=2, replace=True, random_state=0)
    task = with_files(folder / "large", table, {"orders.csv": orders})
    started = time.process_time()
    check = checked(task)
    print(f"{rows:,} rows and {len(orders):,} in a side table: {time.process_time() - started:.1f} CPU seconds.")
    return int(not check.passed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100)
    parser.add_argument("--rows", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ["PROCTOR_HOME"] = f"{name}/home"
        if options.rows:
            return time_large_task(Path(name), options.rows)
        return int(count_false_alarms(Path(name), options.tasks) > 0)


if __name__ == "__main__":
    sys.exit(main())
