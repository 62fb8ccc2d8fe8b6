"""Their checksums.yaml: the MD5 of a competition's archive, and of the tables that its preparer makes."""

import hashlib
from fnmatch import fnmatchcase
from pathlib import Path

import yaml
from pydantic import ValidationError

from proctor.contrib.benchmarks.common.checkouts import is_pointer
from proctor.contrib.benchmarks.common.config import Upstream
from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.core.schemas import Model
from proctor.core.text import first_few
from proctor.core.yaml_files import read_yaml
from proctor.tasks.task import Task

CHECKSUMS = "checksums.yaml"

_SUFFIXES = (".csv", ".json", ".jsonl", ".parquet", ".bson")
"""MLE-bench's cover such files at the top of a folder, and nothing else."""
_GYM_SUFFIXES = (*_SUFFIXES, ".h5", ".hdf5", ".zip", ".arrow", ".py", ".npy", ".pkl", ".pt", ".R")
"""TimeSeriesGym's cover these at any depth."""
_UNREPEATABLE = {
    # A Parquet file names the library that wrote it, with its version.
    "mle-bench/icecube-neutrinos-in-deep-ice": ("train_meta.parquet", "test_meta.parquet"),
    "timeseriesgym/child-mind-institute-detect-sleep-states": ("*.parquet",),
    # Its ids are drawn without a seed.
    "timeseriesgym/LANL-Earthquake-Prediction": ("test/*", "test.csv", "sample_submission.csv"),
}
"""Prepared files that cannot match their checksums."""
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
    is_gym = upstream.benchmark == "timeseriesgym"
    paths, suffixes = (folder.rglob("*"), _GYM_SUFFIXES) if is_gym else (folder.iterdir(), _SUFFIXES)
    return [path.relative_to(folder).as_posix() for path in paths if path.name.endswith(suffixes) and path.is_file()]


def _is_unrepeatable(name: str, upstream: Upstream) -> bool:
    patterns = _UNREPEATABLE.get(f"{upstream.benchmark}/{upstream.name}", ())
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _md5(file: Path) -> str:
    digest, done, size = hashlib.md5(usedforsecurity=False), 0, file.stat().st_size
    with file.open("rb") as content, activity(f"Checking {file.name}") as update:
        while block := content.read(2**22):
            digest.update(block)
            update(done := done + len(block), size)
    return digest.hexdigest()
