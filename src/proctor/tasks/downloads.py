"""Fetching a task's sources, each checked against its hash."""

import logging
import re
import shutil
import zipfile
import zlib
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen

from proctor.core.cache import cached, evict
from proctor.core.errors import ProctorError
from proctor.core.files import hash_file
from proctor.core.home import proctor_home
from proctor.core.http import HttpRequest, stream
from proctor.core.package_index import PIP, download_failure
from proctor.core.progress import Update, activity
from proctor.tasks.config import Source
from proctor.tasks.task import Task

_TIMEOUT = 60

_log = logging.getLogger(__name__)


def gather_sources(task: Task, raw: Path) -> None:
    """Puts the files of every source into `raw`, under their base names."""
    for source in task.config.sources:
        if not source.place:
            continue
        file = _local_file(task, source) if source.path else _downloaded_file(task, source)
        if source.files:
            _extract(task, source, file, raw)
        else:
            shutil.copyfile(file, raw / source.raw_names[0])


def _local_file(task: Task, source: Source) -> Path:
    file = task.folder / Path(str(source.path)).expanduser()
    if not file.is_file():
        raise ProctorError(f"Task '{task.id}' needs the file {file}. Put it there, or fix `path` in task.toml.")
    _check_hash(task, source, file)
    return file


def _downloaded_file(task: Task, source: Source) -> Path:
    folder = proctor_home() / "downloads" / str(source.sha256)
    file = folder / "file"
    if folder.is_dir() and not (file.is_file() and hash_file(file) == source.sha256):
        _log.info("The cached download of %r is damaged, and is fetched again", source.name)
        evict(folder)

    def download(partial: Path) -> None:
        with activity(f"Downloading {source.name}") as update:
            if source.wheel:
                _download_wheel(source.wheel, partial / file.name, update)
            else:
                _download_url(str(source.url), partial / file.name, update)
        _check_hash(task, source, partial / file.name)

    cached(folder, download)
    return file


def _check_hash(task: Task, source: Source, file: Path) -> None:
    if (found := hash_file(file)) != source.sha256:
        raise ProctorError(
            f"{source.place} has the wrong hash, and was not used.\n"
            f"  expected sha256 {source.sha256}\n  found    sha256 {found}\n"
            f"If you trust the new content, put its hash in {task.folder / 'task.toml'} and raise the task's "
            "version. Otherwise the file or its mirror is damaged: download it again."
        )


def _download_wheel(wheel: str, target: Path, update: Update) -> None:
    """Has pip download just this wheel, whatever the platform. None of its code runs."""
    package, version, *_, python, abi, platforms = wheel.removesuffix(".whl").split("-")
    command = [*PIP, "download", "--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--no-cache-dir"]
    command += ["--progress-bar=raw", "--retries=2", "--dest", str(target.parent)]
    command += [f"--platform={platform}" for platform in platforms.split(".")]
    if tag := re.fullmatch(r"cp(3\d+)", python):
        command += ["--implementation=cp", f"--python-version={tag[1]}", f"--abi={abi}"]
    output = []
    command.append(f"{package}=={version}")
    with Popen(command, stdout=PIPE, stderr=STDOUT, text=True, errors="replace") as pip:
        assert pip.stdout
        for line in pip.stdout:
            if progress := re.match(r"Progress (\d+) of (\d+)", line):
                update(int(progress[1]), int(progress[2]))
            else:
                output.append(line)
    if pip.returncode:
        raise download_failure(wheel, "".join(output))
    next(target.parent.glob("*.whl")).rename(target)


def _download_url(url: str, target: Path, update: Update) -> None:
    try:
        with stream(HttpRequest(url), timeout=_TIMEOUT, follow_redirects=True) as response, target.open("wb") as file:
            if not response.is_success:
                raise ConnectionError(f"HTTP Error {response.status_code}: {response.reason_phrase}")
            size = int(response.headers.get("content-length", 0))
            for block in response.iter_raw(2**18):
                file.write(block)
                update(file.tell(), size)
    except ConnectionError as error:
        raise ProctorError(
            f"Could not download {url}: {error}. Check the network and the address, then try again."
        ) from None


def _extract(task: Task, source: Source, file: Path, raw: Path) -> None:
    fix = f"Fix `files` in {task.folder / 'task.toml'}."
    try:
        with zipfile.ZipFile(file) as archive:
            for member, name in zip(source.files, source.raw_names, strict=True):
                if member not in archive.namelist():
                    raise ProctorError(f"{source.place} has no member '{member}'. {fix}")
                with archive.open(member) as packed, (raw / name).open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
    except (zipfile.BadZipFile, zlib.error):
        raise ProctorError(f"{source.place} is not a zip archive, so it has no members. {fix}") from None
