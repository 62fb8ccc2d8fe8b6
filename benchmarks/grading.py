"""Times `proctor grade` beside an installed MLE-bench, on the same shuffled files.

Usage: python benchmarks/grading.py PATH_TO_MLEBENCH_COMMAND [--rows N ...]
Exits with 1 if a target is missed or the scores differ.
"""

import argparse
import json
import multiprocessing
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import Command, side_by_side

PROCTOR = Path(sys.executable).with_name("proctor")
HELP_TARGET = 0.3


@dataclass(frozen=True)
class Case:
    competition: str
    metric: str
    ids: str
    id_column: str
    targets: tuple[str, ...]

    def target(self, rows: int) -> int:
        """How many times faster Proctor should be."""
        return 3 if self.ids == "integer" else 7 if rows < 10**7 else 15


CASES = (
    Case("tabular-playground-series-may-2022", "roc_auc", "integer", "id", ("target",)),
    Case("new-york-city-taxi-fare-prediction", "rmse", "text", "key", ("fare_amount",)),
    Case("spooky-author-identification", "log_loss", "text", "id", ("EAP", "HPL", "MWS")),
)


def write_tables(case: Case, rows: int, task: Path, submission: Path) -> None:
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    ids = pl.Series(case.id_column, np.arange(rows) + 900_000)
    if case.metric == "roc_auc":
        truth = random.integers(0, 2, (rows, 1))
        predicted = 1 / (1 + np.exp(0.5 - truth - random.normal(size=(rows, 1))))
    elif case.metric == "rmse":
        # That competition's keys are timestamps with a running number: 2015-01-27 13:08:24.0000002.
        times = pl.from_epoch(pl.Series(random.integers(1.23e9, 1.43e9, rows))).dt.strftime("%F %T.")
        ids = (times + pl.Series(np.arange(rows)).cast(pl.String).str.zfill(7)).alias(case.id_column)
        truth = random.gamma(2, 6, (rows, 1)).round(2)
        predicted = truth + random.normal(size=(rows, 1))
    else:
        ids = ("id" + ids.cast(pl.String)).alias(case.id_column)
        truth = np.eye(3, dtype=np.int8)[random.integers(0, 3, rows)]
        predicted = truth + random.random((rows, 3))
        predicted /= predicted.sum(axis=1, keepdims=True)
    constant = np.full(truth.shape, round(1 / max(2, len(case.targets)), 3))
    files = {
        task / "private/answers.csv": truth,
        task / "public/sample_submission.csv": constant,
        submission: predicted,
    }
    for path, values in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        table = pl.DataFrame(values, list(case.targets), orient="row").insert_column(0, ids)
        table[random.permutation(rows)].write_csv(path)


def set_up(case: Case, rows: int, work: Path, peer_package: Path) -> tuple[Path, Path]:
    """One task for Proctor and one competition for the peer, over the same answers and leaderboard."""
    task, submission = work / "task", work / "submission.csv"
    # In another process: a child's peak memory starts from its parent's, which must stay small.
    writer = multiprocessing.get_context("spawn").Process(target=write_tables, args=(case, rows, task, submission))
    writer.start()
    writer.join()
    (task / "description.md").write_text("Synthetic data for timing.\n")
    (task / "task.toml").write_text(
        f'schema = 1\nid = "timing"\nversion = 1\ntitle = "Timing"\n[score]\nmetric = "{case.metric}"\n'
        f'[submission]\nkind = "table"\nid = ["{case.id_column}"]\ntargets = {json.dumps(case.targets)}\n'
    )
    scores = sorted((0.4 + entry / 2000 for entry in range(1200)), reverse=case.metric == "roc_auc")
    leaderboard = "score\n" + "".join(f"{score:.5f}\n" for score in scores)
    competition = peer_package / "competitions" / case.competition
    for folder in (task, competition):
        (folder / "leaderboard.csv").write_text(leaderboard)
    found = re.search(r"answers: (\S+)", (competition / "config.yaml").read_text())
    assert found
    answers = work / "data" / found[1]
    answers.parent.mkdir(parents=True)
    answers.symlink_to(task / "private/answers.csv")
    return task, submission


def copy_peer(command: Path, folder: Path) -> Path:
    """Its leaderboards may be Git LFS pointers, and are replaced in a copy, not in the installation."""
    where = "import importlib.util as u; print(u.find_spec('mlebench').submodule_search_locations[0])"
    installed = subprocess.check_output([command.with_name("python"), "-P", "-c", where], text=True).strip()
    return Path(shutil.copytree(installed, folder / "mlebench"))


def compare(case: Case, rows: int, peer: Path, peer_package: Path, repeats: int) -> bool:
    with tempfile.TemporaryDirectory() as work:
        task, submission = set_up(case, rows, Path(work), peer_package)
        theirs = [peer, "grade-sample", submission, case.competition, "--data-dir", Path(work, "data")]
        commands = [
            Command([PROCTOR, "grade", task, submission, "--json"], {}),
            Command(theirs, {"PYTHONPATH": str(peer_package.parent)}),
        ]
        ours, peers = side_by_side(commands, repeats)
    scores = [float(re.findall(r'"score": ([\d.]+)', side.output)[0]) for side in (ours, peers)]
    ratio = peers.seconds / ours.seconds
    holds = {
        "speed": ratio >= case.target(rows),
        "memory": ours.megabytes < peers.megabytes,
        "score": round(scores[0], 5) == scores[1],
    }
    missed = ", ".join(name for name, held in holds.items() if not held)
    sides = " | ".join(f"{side.seconds:.2f} s, {side.megabytes:,.0f} MB" for side in (ours, peers))
    print(f"| {rows:,} | {case.metric}, {case.ids} ids | {sides} | {ratio:.1f} | {case.target(rows)} | {missed} |")
    return not missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mlebench", type=Path, help="the mlebench command, in its virtual environment")
    parser.add_argument("--rows", type=int, nargs="+", default=[10**6, 10**7])
    arguments = parser.parse_args()
    peer = arguments.mlebench.absolute()
    with tempfile.TemporaryDirectory() as folder:
        package = copy_peer(peer, Path(folder))
        ours, peers = side_by_side([Command([PROCTOR, "--help"], {}), Command([peer, "--help"], {})], 15)
        share = ours.seconds / peers.seconds
        print(
            f"--help: {ours.seconds:.3f} s beside {peers.seconds:.3f} s, a share of {share:.2f} (target {HELP_TARGET})"
        )
        print("\n| Rows | Case | Proctor | MLE-bench | Times faster | Target | Missed |\n" + "|---" * 7 + "|")
        held = [
            compare(case, rows, peer, package, repeats=9 if rows < 10**7 else 3)
            for rows in arguments.rows
            for case in CASES
        ]
    return 0 if all(held) and share <= HELP_TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
