"""A competition's checksums.yaml, with the MD5 of its archive and of its prepared tables, and the record of a check."""

import hashlib
from fnmatch import fnmatchcase
from pathlib import Path

import yaml
from pydantic import Field, ValidationError

from proctor.contrib.benchmarks.common.checkouts import is_pointer
from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.benchmarks.common.yaml_files import read_yaml
from proctor.contrib.benchmarks.competitions.benchmark import CompetitionBenchmark
from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.core.schemas import Model, Record
from proctor.core.text import first_few
from proctor.tasks.task import Task
from proctor.tasks.upstream import Upstream

CHECKSUMS = "checksums.yaml"

_AT_OWN_RISK = "--skip-verification takes the data as it is, and scores on it may not be comparable"
RECEIPT = "proctor.json"
"""The file in `prepared` that says how Proctor made it. Data from the benchmark's own tools has none."""


class Checksums(Model):
    zip: str
    public: dict[str, str] = {}
    private: dict[str, str] = {}

    def check_archive(self, archive: Path) -> None:
        if (found := _md5(archive)) != self.zip:
            raise ProctorError(
                f"{archive} has the MD5 {found}, and {CHECKSUMS} expects {self.zip}. Delete it, and try again. "
                f"If it differs again, Kaggle's data has changed: {_AT_OWN_RISK}."
            )

    def check_prepared(self, prepared: Path, benchmark: CompetitionBenchmark, competition: str) -> None:
        faults, unrepeatable = [], benchmark.unrepeatable.get(competition, ())
        for side, expected in (("public", self.public), ("private", self.private)):
            files = filter(Path.is_file, benchmark.checksummed(prepared / side))
            found = {file.relative_to(prepared / side).as_posix(): _md5(file) for file in files}
            for name in sorted({*found, *expected}):
                if found.get(name) == expected.get(name) or any(fnmatchcase(name, each) for each in unrepeatable):
                    continue
                fault = "differs" if name in expected else "is not listed"
                faults.append(f"{side}/{name} {fault if name in found else 'is missing'}")
        if faults:
            raise ProctorError(
                f"The preparer's files are not those of {CHECKSUMS}, and were not kept: {first_few(faults)}. "
                f"Prepare this task with their own tools; or {_AT_OWN_RISK}."
            )


def read_checksums(task: Task) -> Checksums:
    """Reads the copy that was made when the benchmark was added."""
    file, upstream = task.folder / CHECKSUMS, upstream_of(task)
    what = f"The {CHECKSUMS} of {upstream.name} in {upstream.checkout}"
    again = f"then run `proctor upstream add` again; or {_AT_OWN_RISK}"
    if not file.is_file():
        raise ProctorError(f"{what} is missing. Restore it, {again}.")
    if is_pointer(file):
        raise ProctorError(f"{what} is a Git LFS pointer. Run `git lfs install && git lfs pull` there, {again}.")
    try:
        # As text throughout, since a checksum may happen to look like a number.
        return Checksums.model_validate(read_yaml(file, as_text=True))
    except (yaml.YAMLError, ValidationError):
        raise ProctorError(f"{what} cannot be read. Restore it, {again}.") from None


def _md5(file: Path) -> str:
    digest, size = hashlib.md5(usedforsecurity=False), file.stat().st_size
    with file.open("rb") as content, activity(f"Checking {file.name}") as update:
        while block := content.read(2**22):
            digest.update(block)
            update(content.tell(), size)
    return digest.hexdigest()


class Receipt(Record):
    schema_version: int = Field(default=1, alias="schema")
    commit: str | None
    code_digest: str
    environment: str
    verified: bool
    """Whether the archive and the prepared files matched their checksums."""


def is_unverified(upstream: Upstream) -> bool:
    receipt = upstream.public.with_name(RECEIPT)
    return receipt.is_file() and not Receipt.read(receipt).verified
