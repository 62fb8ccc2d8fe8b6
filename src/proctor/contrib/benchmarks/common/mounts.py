"""What an agent sees of an upstream task: their public folder, with our briefing beside its entries."""

from pathlib import Path

from proctor.contrib.benchmarks.common.data import require_registered, upstream_of
from proctor.contrib.benchmarks.common.download import download_and_prepare
from proctor.contrib.benchmarks.common.links import ShownData, lay_out, require_few, require_readable, top_sizes
from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, hash_value
from proctor.core.home import proctor_home
from proctor.core.progress import activity
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.names import folder_name
from proctor.tasks.preparation import Manifest
from proctor.tasks.public_spec import task_json
from proctor.tasks.task import DESCRIPTION, SAMPLE, Task
from proctor.tasks.upstream import Upstream

_NOT_SHOWN = (DESCRIPTION, "description_obfuscated.md", "task.json")


def prepare_upstream(task: Task, sandbox: Sandbox) -> ShownData:
    require_registered(task)
    download_and_prepare(task, sandbox)
    upstream = upstream_of(task)
    briefing = {DESCRIPTION: task.description, "task.json": task_json(task)}
    entries = _entries(upstream)
    graded = [upstream.answers_file, upstream.sample_file]
    states = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in (*entries.values(), *graded)]

    def build(folder: Path) -> None:
        lay_out(folder, briefing, entries)
        # Terabytes cannot be hashed: the answers, the sample and the top of the public folder stand for the data.
        with activity(f"Preparing {task.id}"):
            digest = hash_value([top_sizes(entries), *map(hash_file, graded)])
        Manifest(task=task.id, digest=digest, size=0).write(folder / "manifest.json")

    folder = cached(proctor_home() / "prepared" / folder_name(task.id) / hash_value([briefing, states])[:16], build)
    digest = Manifest.read(folder / "manifest.json").digest
    return ShownData(
        public=folder / "public", private=upstream.private, upstream=upstream, digest=digest, entries=entries
    )


def _entries(upstream: Upstream) -> dict[str, Path]:
    """By name. The sample is also shown under the name that every other task gives it."""
    paths = {path.name: path for path in sorted(upstream.public.iterdir()) if path.name not in _NOT_SHOWN}
    if upstream.has_public_sample and upstream.takes_table:
        paths.setdefault(SAMPLE, upstream.sample_file)
    require_few(paths, upstream.public)
    entries = {name: path.resolve() for name, path in paths.items()}
    secrets = [path.resolve() for path in (upstream.private, upstream.answers_file, upstream.folder / "raw")]
    for name, path in entries.items():
        if not path.exists():
            raise ProctorError(f"{paths[name]} is a link to nothing. Fix or remove it.")
        if any(path.is_relative_to(secret) or secret.is_relative_to(path) for secret in secrets):
            raise ProctorError(f"{paths[name]} leads to the answers or the raw data. Remove it, or make it a copy.")
        require_readable(path, upstream.public)
    return entries
