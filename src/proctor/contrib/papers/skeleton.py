"""From a card and the paper's repository to the folder of a research task, for a person to finish."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from proctor.authoring.checks.withheld import mentions
from proctor.contrib.papers.card import Card
from proctor.contrib.papers.drafts import GRADER, SkeletonDraft
from proctor.contrib.papers.references import module_of, references
from proctor.contrib.papers.text_search import slug
from proctor.core.caps import MAX_PROGRAM_FILES, MAX_PROGRAM_SIZE
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.files import is_by_product, may_hold_credentials, remove_tree
from proctor.core.text import first_few
from proctor.core.units import format_size
from proctor.core.untrusted import Copied, copy_plain_files, walk
from proctor.tasks.catalog import load_task
from proctor.tasks.programs import ProgramConfig
from proctor.tasks.task import DESCRIPTION, HINT

STARTER, REFERENCE = "starter", "solutions/reference"

_HISTORIES = (".hg", ".svn", ".jj", ".ipynb_checkpoints")
_COMPILED = (".pyc", ".pyo")
_MIN_COPY_SIZE = 20
"""Files of about this many bytes or fewer are equal by chance, and are not reported as copies."""


@dataclass(frozen=True)
class Skeleton:
    id: str
    folder: Path
    subtasks: list[str]
    withheld: list[str]
    left_out: dict[str, str]
    """Why each file was left out, by its path in the repository."""
    mentions: list[str]
    """The places where the agent's files name the method."""
    references: list[str]
    """Where the starter imports, names or repeats a withheld file."""
    to_do: list[str]


def write_skeleton(card: Card, repository: Path, withhold: Sequence[Path], out: Path, task_id: str | None) -> Skeleton:
    """Writes the task's folder, which appears whole or not at all."""
    if not card.method:
        raise ProctorError('The card has no method to withhold. Add "method": {"name": "..."} to it.')
    if not repository.is_dir():
        raise ProctorError(f"There is no folder {repository}. Clone the paper's code, and give --repository its path.")
    if os.path.lexists(out):
        raise ProctorError(f"{out} exists already. Give another --out, or remove it.")
    repository, out = repository.resolve(), out.resolve()
    if out.is_relative_to(repository):
        raise ProctorError(f"{out} is inside the repository, which is copied into it. Give another --out.")
    draft, task_id = SkeletonDraft(card, card.method), task_id or slug(out.name, 100) or "research"
    if draft.gives_away(task_id):
        raise ProctorError(f"An agent is told the task's id, and '{task_id}' gives the method away. Give --id another.")
    chosen = {_inner_path(repository, path) for path in withhold}
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".proctor-{os.urandom(4).hex()}.partial")
    partial.mkdir()
    try:
        skeleton = _fill(partial, out, task_id, draft, repository, chosen)
        try:
            load_task(partial)
        except ProctorError as error:
            raise ProctorError(str(error).replace(str(partial), str(out))) from None
        partial.rename(out)  # fails if something has appeared there meanwhile
    finally:
        remove_tree(partial)
    return skeleton


def _inner_path(repository: Path, given: Path) -> str:
    """Resolves a path against the repository, or else against the working directory, as a shell completes it."""
    for path in (repository / given, Path.cwd() / given):
        if os.path.lexists(path) and (path := Path(os.path.realpath(path))).is_relative_to(repository):
            if path == repository:
                raise ProctorError("The whole repository cannot be withheld. Name the method's files or folders.")
            return path.relative_to(repository).as_posix()
    guess = did_you_mean(given.as_posix(), (entry.path for entry in walk(repository, may_hold_credentials)))
    raise ProctorError(f"{repository} holds no {given} to withhold.{guess or ' Give a path inside it.'}")


def _fill(folder: Path, out: Path, task_id: str, draft: SkeletonDraft, repository: Path, chosen: set[str]) -> Skeleton:
    left_out: dict[str, str] = {}
    above = {parent.as_posix() for path in chosen for parent in PurePosixPath(path).parents}

    def is_withheld(path: str) -> bool:
        return path in chosen or any(parent.as_posix() in chosen for parent in PurePosixPath(path).parents)

    def copy(target: str, is_wanted: Callable[[str], bool]) -> Copied:
        def skip(path: str) -> bool:
            if is_by_product(path) or path.endswith(_COMPILED) or PurePosixPath(path).name in _HISTORIES:
                return True  # each may hold the withheld code
            if may_hold_credentials(path):
                left_out[path] = "it may hold your keys"
            return may_hold_credentials(path) or not is_wanted(path)

        (folder / target).mkdir(parents=True)
        copied = copy_plain_files(repository, folder / target, skip=skip)
        left_out.update(copied.left_out)
        return copied

    reference = copy(REFERENCE, lambda path: path in above or is_withheld(path))
    for path in sorted(chosen):
        if not any(file == path or file.startswith(f"{path}/") for file in reference.hashes):
            raise ProctorError(f"{path} is or holds no file that would be copied. Leave it out of --withhold.")
    starter = copy(STARTER, lambda path: not is_withheld(path))
    withheld = sorted(reference.hashes)
    module = _module(withheld, draft)
    files = {"task.toml": draft.config(task_id, module), DESCRIPTION: draft.description(module), HINT: draft.hint()}
    for name, text in (files | {"grade.py": GRADER}).items():
        (folder / name).write_text(text, encoding="utf-8")
    for name in ("public", "private"):
        (folder / name).mkdir()
    named = [each for each in mentions(folder, draft.terms) if each.startswith((f"{STARTER}/", f"{DESCRIPTION}:"))]
    uses = [*references(folder / STARTER, starter.hashes, withheld), *_copies(folder, starter, reference)]
    return Skeleton(
        id=task_id,
        folder=out,
        subtasks=[each.id for each in draft.subtasks],
        withheld=withheld,
        left_out=dict(sorted(left_out.items())),
        mentions=named,
        references=[f"{STARTER}/{each}" for each in uses],
        to_do=_to_do(draft, module, withheld, starter),
    )


def _module(withheld: Sequence[str], draft: SkeletonDraft) -> str:
    """Names the module that the agent must write: the one withheld, unless its name gives the method away."""
    modules = [parts for path in withheld if (parts := module_of(path))]
    if len(modules) == 1 and all(map(str.isidentifier, modules[0])) and not draft.gives_away(".".join(modules[0])):
        return ".".join(modules[0])
    return ProgramConfig().module


def _copies(folder: Path, starter: Copied, reference: Copied) -> list[str]:
    originals = {
        digest: path
        for path, digest in reference.hashes.items()
        if (folder / REFERENCE / path).stat().st_size > _MIN_COPY_SIZE
    }
    return [f"{path}: is a copy of {originals[each]}" for path, each in starter.hashes.items() if each in originals]


def _to_do(draft: SkeletonDraft, module: str, withheld: Sequence[str], starter: Copied) -> list[str]:
    file = f"{module.replace('.', '/')}.py"
    is_in_reference = tuple(module.split(".")) in map(module_of, withheld)
    steps = [
        f"Give {STARTER}/{file} the interface that an agent fills in, and list its names under `defines` in task.toml.",
        not is_in_reference and f"Write {REFERENCE}/{file}, which offers the withheld code through that interface.",
        f"Put each baseline in {STARTER}/baselines/NAME.py, with the same interface.",
        "Put the data in public/ and the answers in private/, or write a prepare.py. Take test data out of starter/.",
        "Write grade.py.",
        "In task.toml, keep the sub-tasks that can be run, and set the limits and the environment.",
        draft.undirected and f"In task.toml, check which way is better for {first_few(draft.undirected)}.",
        (starter.size > MAX_PROGRAM_SIZE or len(starter.hashes) > MAX_PROGRAM_FILES)
        and f"Shrink the starter, which has {format_size(starter.size)} in {len(starter.hashes):,} files: a graded "
        f"program may have {format_size(MAX_PROGRAM_SIZE)} in {MAX_PROGRAM_FILES:,}.",
        f"Fill in each TODO of {DESCRIPTION}. Read it and {HINT} against the paper: a model wrote their card.",
        "Check that the repository's licence lets you pass it on.",
    ]
    return [step for step in steps if isinstance(step, str)]
