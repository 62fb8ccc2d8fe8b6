"""Their checksums.yaml: the MD5 of a competition's archive, and of the tables that its preparer makes."""

import hashlib
from fnmatch import fnmatchcase
from pathlib import Path

import yaml
from pydantic import ValidationError

from proctor.contrib.benchmarks.common.benchmark import find_benchmark
from proctor.contrib.benchmarks.common.checkouts import is_pointer
from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.benchmarks.common.yaml_files import read_yaml
from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.core.schemas import Model
from proctor.core.text import first_few
from proctor.tasks.task import Task
from proctor.tasks.upstream import Upstream

CHECKSUMS = "checksums.yaml"

_AT_OWN_RISK = "--skip-verification takes the data as it is, and scores on it may not be comparable"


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

    def check_prepared(self, prepared: Path, upstream: Upstream) -> None:
        faults = []
        for side, expected in (("public", self.public), ("private", self.private)):
            found = {name: _md5(prepared / side / name) for name in _covered(prepared / side, upstream)}
            for name in sorted({*found, *expected}):
                if found.get(name) != expected.get(name) and not _is_unrepeatable(name, upstream):
                    fault = "is missing" if name not in found else "differs" if name in expected else "is not listed"
                    faults.append(f"{side}/{name} {fault}")
        if faults:
            raise ProctorError(
                f"The preparer's files are not those of {CHECKSUMS}, and were not kept: {first_few(faults)}. "
                f"Prepare this task with their own tools; or {_AT_OWN_RISK}."
            )


def read_checksums(task: Task) -> Checksums:
    """From the copy that was made when the benchmark was added."""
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


def _covered(folder: Path, upstream: Upstream) -> list[str]:
    paths = find_benchmark(upstream.benchmark).checksummed(folder)
    return [path.relative_to(folder).as_posix() for path in paths if path.is_file()]


def _is_unrepeatable(name: str, upstream: Upstream) -> bool:
    patterns = find_benchmark(upstream.benchmark).unrepeatable.get(upstream.name, ())
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _md5(file: Path) -> str:
    digest, done, size = hashlib.md5(usedforsecurity=False), 0, file.stat().st_size
    with file.open("rb") as content, activity(f"Checking {file.name}") as update:
        while block := content.read(2**22):
            digest.update(block)
            update(done := done + len(block), size)
    return digest.hexdigest()
