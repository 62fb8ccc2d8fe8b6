"""MLE-bench as a source of tasks."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.contrib.benchmarks.common.benchmark import Benchmark, CheckoutContents, RegisteredTasks
from proctor.contrib.benchmarks.common.paths import OBFUSCATED
from proctor.contrib.benchmarks.mle_bench import properties
from proctor.contrib.benchmarks.mle_bench.facts import KNOWN_ISSUES
from proctor.tasks.upstream import Upstream

if TYPE_CHECKING:
    from proctor.contrib.benchmarks.parity.synthetic import ParityReference

_CHECKSUMMED = (".csv", ".json", ".jsonl", ".parquet", ".bson")


class MleBench(Benchmark):
    lite_suite = "low"
    needs_network = ("freesound-audio-tagging-2019",)  # its preparer fetches the test labels
    # A Parquet file names the library that wrote it, with its version.
    unrepeatable = {"icecube-neutrinos-in-deep-ice": ("train_meta.parquet", "test_meta.parquet")}

    def read_checkout(self, checkout: Path) -> CheckoutContents:
        from proctor.contrib.benchmarks.mle_bench.checkout import read_checkout

        return read_checkout(checkout)

    def own_preparation(self, upstream: Upstream) -> str:
        return f"mlebench prepare -c {upstream.name} --data-dir {shlex.quote(upstream.data_dir)}"

    def checksummed(self, folder: Path) -> Iterator[Path]:
        return (path for path in folder.iterdir() if path.name.endswith(_CHECKSUMMED))

    def competition(self, name: str) -> str:
        return name

    def known_issue(self, name: str) -> str | None:
        return KNOWN_ISSUES.get(name)

    def known_properties(self, name: str) -> dict[str, object]:
        return properties.known_properties(name)

    def known_split(self, split: str) -> list[str]:
        return properties.known_split(split)

    def parity_reference(self) -> "ParityReference":
        from proctor.contrib.benchmarks.mle_bench.shapes import synthesize
        from proctor.contrib.benchmarks.parity.synthetic import ParityReference

        return ParityReference("mlebench", synthesize)


SOURCE = MleBench("mle-bench")
OBFUSCATED_SOURCE = RegisteredTasks(SOURCE.name + OBFUSCATED)
