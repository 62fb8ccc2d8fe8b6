"""TimeSeriesGym as a source of tasks."""

import shlex
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.contrib.benchmarks.common.benchmark import Benchmark, CheckoutContents
from proctor.contrib.benchmarks.timeseriesgym.facts import DATES, FILES, FOLDERS, FROM_KAGGLE, TABLES
from proctor.tasks.upstream import Upstream

if TYPE_CHECKING:
    from proctor.contrib.benchmarks.parity.synthetic import ParityReference

_CHECKSUMMED = (
    *(".csv", ".json", ".jsonl", ".parquet", ".bson"),
    *(".h5", ".hdf5", ".zip", ".arrow", ".py", ".npy", ".pkl", ".pt", ".R"),
)


class TimeSeriesGym(Benchmark):
    lite_suite = "lite"
    unrepeatable = {
        # A Parquet file names the library that wrote it, with its version.
        "child-mind-institute-detect-sleep-states": ("*.parquet",),
        # Its ids are drawn without a seed.
        "LANL-Earthquake-Prediction": ("test/*", "test.csv", "sample_submission.csv"),
    }

    def read_checkout(self, checkout: Path) -> CheckoutContents:
        from proctor.contrib.benchmarks.timeseriesgym.checkout import read_checkout

        return read_checkout(checkout)

    def own_preparation(self, upstream: Upstream) -> str:
        # Its preparers find files from the checkout's top, and they stop at a missing leaderboard.
        options = f"--skip-leaderboard --data-dir {shlex.quote(upstream.data_dir)}"
        steps = [f"timeseriesgym prepare -c {name} {options}" for name in (upstream.parent, upstream.name) if name]
        return " && ".join([f"cd {shlex.quote(upstream.checkout)}", *steps])

    def checksummed(self, folder: Path) -> Iterator[Path]:
        return (path for path in folder.rglob("*") if path.name.endswith(_CHECKSUMMED))

    def competition(self, name: str) -> str | None:
        """Its variants are named after the competition that they are made from."""
        return next((each for each in FROM_KAGGLE if f"{name}-".startswith(f"{each}-")), None)

    def known_properties(self, name: str) -> dict[str, object]:
        known: dict[str, object] = {"date": date.fromisoformat(DATES[name])} if name in DATES else {}
        table = TABLES.get(name.rsplit("-", 2)[0] if name in FOLDERS else name)  # a folder task extends its parent's id
        if table or name in FILES:
            problem, modality = (table.problem_type, table.modality) if table else (FILES[name][0], "series")
            known |= {"problem_type": problem, "modality": modality, "category": problem}
        return known

    def parity_reference(self) -> "ParityReference":
        from proctor.contrib.benchmarks.parity.synthetic import ParityReference
        from proctor.contrib.benchmarks.timeseriesgym.shapes import synthesize

        return ParityReference("timeseriesgym", synthesize)


SOURCE = TimeSeriesGym("timeseriesgym")
