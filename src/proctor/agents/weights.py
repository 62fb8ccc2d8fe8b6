"""Pretrained weights, staged once as plain files that a sandbox can read."""

import logging
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from proctor.core.cache import cached
from proctor.core.credentials import is_credential_file
from proctor.core.errors import ProctorError, os_errors_explained
from proctor.core.files import (
    hash_folder,
    hash_value,
    may_hold_credentials,
    open_to_others,
    remove_tree,
    write_atomically,
)
from proctor.core.home import proctor_home
from proctor.core.progress import activity
from proctor.core.text import last_lines

_log = logging.getLogger(__name__)

_HUB_ID = re.compile(r"(?P<model>(?:\w[\w.-]*/)?(?P<name>\w[\w.-]*))(?:@(?P<revision>\w[\w./-]*))?", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{40}")
_LOOK_UP_SECONDS = 15
_MARKS = {"task.toml": "a task", "plan.json": "a run"}


@dataclass(frozen=True)
class Weights:
    name: str
    """The name of their folder under /home/weights."""
    origin: str
    """Where they came from: an absolute path, or a model id with its commit."""
    digest: str
    """The hash of the files' names and content."""
    folder: Path


def stage_weights(origin: str) -> Weights:
    """Stages a local folder or, if there is none of that name, the Hugging Face model `id[@revision]`."""
    with os_errors_explained():
        if origin and os.path.isdir(folder := os.path.expanduser(origin)):  # noqa: PTH111 - Path's raises at `~nobody`
            return _from_folder(Path(folder).resolve())
        if os.path.isfile(origin):
            raise ProctorError(f"--weights {origin} is a file. Put it in a folder of its own, and give that.")
        if not (named := _HUB_ID.fullmatch(origin)):
            raise ProctorError(
                f"--weights '{origin}' is neither a folder nor a model id. "
                "Give a folder, or a Hugging Face id such as distilbert/distilgpt2, with an optional @revision."
            )
        return _from_hub(named["name"], named["model"], named["revision"])


def find_staged(digest: str) -> Path | None:
    """Returns the folder of the staged weights with this digest, whatever has become of their origin."""
    found = (file for file in proctor_home().glob("weights/*/digest") if ".partial" not in file.parent.name)
    return next((file.with_name("files") for file in found if file.read_text() == digest), None)


def _folder_for(name: str, origin: str, version: object) -> Path:
    return proctor_home() / "weights" / f"{name}-{hash_value([origin, version])[:16]}"


def _staged(name: str, origin: str, version: object, fill: Callable[[Path], None]) -> Weights:
    def build(partial: Path) -> None:
        with activity(f"Staging the weights {name}"):
            (partial / "files").mkdir()
            fill(partial / "files")
            (partial / "digest").write_text(hash_folder(partial / "files"))
            open_to_others(partial)

    folder = cached(_folder_for(name, origin, version), build)
    _log.info("The weights %r are staged in %s", name, folder)
    return Weights(name, origin, (folder / "digest").read_text(), folder / "files")


def _from_folder(folder: Path) -> Weights:
    files = dict(_files_below(folder, "", ()))
    if not files:
        raise ProctorError(f"{folder} holds no files. Give the folder that holds the weights.")

    def fill(target: Path) -> None:
        for path, file in files.items():
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / path)

    # Reading gigabytes at the start of each run, only to learn that they are the same, would be slow.
    version = {path: (info.st_size, info.st_mtime_ns) for path, file in files.items() for info in [file.stat()]}
    return _staged(_name_of(folder), str(folder), version, fill)


def _name_of(folder: Path) -> str:
    name = folder.name
    if folder.parent.name == "snapshots" and folder.parent.parent.name.startswith("models--"):
        name = folder.parent.parent.name.rpartition("--")[2]
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip(".-")[:100] or "weights"


def _files_below(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    """Yields each file's relative and real path. Links are followed, since a hub's snapshot is made of them."""
    if folder in above:
        raise ProctorError(f"A link among the weights leads back to {folder}. Remove it.")
    _refuse_private(folder)
    for entry in sorted(folder.iterdir()):
        if may_hold_credentials(entry.name) or entry.name == ".cache" or is_credential_file(prefix + entry.name):
            continue
        real = Path(os.path.realpath(entry))
        if real != entry and not _belongs_to(above[0] if above else folder, real):
            raise ProctorError(
                f"{entry} is a link out of the folder, to {real}. "
                "If the agent may read that, put a copy in the link's place."
            )
        if os.path.isdir(real):
            yield from _files_below(real, f"{prefix}{entry.name}/", (*above, folder))
        elif os.path.isfile(real):
            if real != entry:
                _refuse_private(real.parent)
            yield prefix + entry.name, real
        else:
            raise ProctorError(f"{entry} is a broken link or a special file. Restore it or remove it.")


def _belongs_to(top: Path, target: Path) -> bool:
    """Whether a link stays in the folder, or in the hub's cache around it. An untrusted link could lead to a key."""
    return any(target.is_relative_to(place) for place in (top, *(parent / "blobs" for parent in top.parents)))


def _refuse_private(folder: Path) -> None:
    """Refuses a folder of a task, a run or the cache, since the agent can read all that is staged."""
    home = proctor_home()
    found = [(folder, what) for mark, what in _MARKS.items() if os.path.lexists(folder / mark)]
    found += [(parent, "a task") for parent in folder.parents if os.path.lexists(parent / "task.toml")]
    found += [(parent, "a run") for parent in folder.parents if _is_run(parent)]
    if folder.is_relative_to(home) and not folder.is_relative_to(home / "weights"):
        found.append((home, "Proctor's own cache"))
    for place, what in found:
        raise ProctorError(
            f"The weights take in files of {place}, which is {what} and must stay hidden from the agent. "
            "Keep the weights in a folder of their own."
        )


def _is_run(folder: Path) -> bool:
    # Above the weights, a plan.json alone may well be another program's.
    return os.path.lexists(folder / "plan.json") and os.path.lexists(folder / "attempts")


def _from_hub(name: str, model: str, revision: str | None) -> Weights:
    """Stages a revision as the hub resolves it or, if the hub does not answer, the commit last staged for it."""
    if revision and _COMMIT.fullmatch(revision):
        return _from_commit(name, model, revision)
    last = proctor_home() / "weights" / f"{name}-{hash_value([model, revision or 'main'])[:16]}.commit"
    try:
        with _hub_explained(model):
            from huggingface_hub import model_info

            commit = str(model_info(model, revision=revision, timeout=_LOOK_UP_SECONDS).sha)
    except ProctorError:
        if not (last.exists() and _folder_for(name, f"{model}@{last.read_text()}", None).is_dir()):
            raise
        with activity(f"Hugging Face gave no answer on {model}, so its staged commit {last.read_text()[:8]} is used"):
            return _from_commit(name, model, last.read_text())
    weights = _from_commit(name, model, commit)
    write_atomically(last, commit.encode())
    return weights


def _from_commit(name: str, model: str, commit: str) -> Weights:
    origin = f"{model}@{commit}"

    def fill(target: Path) -> None:
        # It outlives a failure, so that the next try fetches only the files that are missing.
        arrived = cached(_folder_for(name, origin, "download"), lambda folder: None)
        with _hub_explained(model):
            from huggingface_hub import snapshot_download

            snapshot_download(model, revision=commit, local_dir=arrived)
        arrived.replace(target)
        remove_tree(target / ".cache")

    return _staged(name, origin, None, fill)


@contextmanager
def _hub_explained(model: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise ProctorError(
            f"There is no folder '{model}', and fetching a model of that name needs an extra. "
            "Run `pip install 'ml-proctor[weights]'`, or give a folder."
        ) from None
    except Exception as error:  # the hub's client raises those of whichever HTTP library its release uses
        if isinstance(error, OSError) and error.errno:
            raise
        raise ProctorError(
            f"There is no folder '{model}', and the model could not be fetched from Hugging Face. Check its id, "
            "its revision and the network; a gated model needs HF_TOKEN. Files that have arrived are kept for the next "
            "try. For a machine that is offline, stage it ahead with `proctor prepare TASKS --weights ID`. "
            f"The hub said:\n{last_lines(str(error), 3)}"
        ) from None
