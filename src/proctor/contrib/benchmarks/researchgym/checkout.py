"""Reading a checkout of ResearchGym."""

import shutil
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from proctor.contrib.benchmarks.common.benchmark import CheckoutContents, FoundTask
from proctor.contrib.benchmarks.common.dates import paper_date
from proctor.contrib.benchmarks.researchgym.baselines import baselines_in
from proctor.contrib.benchmarks.researchgym.facts import FACTS, ResearchTaskFacts
from proctor.contrib.benchmarks.researchgym.starter import (
    THEIR_BLOCKLIST,
    THEIR_DESCRIPTION,
    THEIR_HINT,
    blocked_urls,
    copy_repository,
    give_aways,
    withheld_files,
)
from proctor.core.errors import ProctorError
from proctor.core.schemas import read_text
from proctor.core.text import first_few
from proctor.tasks.anchors import ANCHORS, Measured, MeasuredAnchors, SubtaskAnchors
from proctor.tasks.names import is_plain_name
from proctor.tasks.task import HINT

_SPLITS = ("test", "dev")
_GRADER = "grading/grade.py"
_NEEDED = {THEIR_DESCRIPTION: "task description", _GRADER: "grader"}
# The time is their runner's longest. They set no other limit, so these are wide.
_LIMITS = {"time": "24h", "memory": "440GB", "disk": "1024GB", "processes": 32768, "log": "1GB"}


def read_checkout(checkout: Path) -> CheckoutContents:
    folders = [each for split in _SPLITS for each in sorted(checkout.glob(f"tasks/{split}/*/"))]
    folders = [folder for folder in folders if is_plain_name(folder.name) and folder.name != "__pycache__"]
    if not folders:
        raise ProctorError(
            f"{checkout} is not a checkout of ResearchGym: it has no tasks/test/*/. "
            "Give the top folder of a clone of Anikethh/ResearchGym."
        )
    tasks: list[FoundTask] = []
    unreadable = {}
    suites: dict[str, list[str]] = {"test": list(FACTS), "dev": []}
    for folder in {folder.name: folder for folder in reversed(folders)}.values():
        if folder.parent.name == "dev":
            suites["dev"].insert(0, folder.name)
        try:
            tasks.insert(0, _task(checkout, folder))
        except ProctorError as error:
            unreadable[folder.name] = str(error)
    for name in FACTS.keys() - {folder.name for folder in folders}:
        unreadable[name] = f"{checkout / 'tasks/test' / name} is missing. Restore it."
    return CheckoutContents(tasks, suites, user_cache_path() / "researchgym" / "data", unreadable)


def _task(checkout: Path, folder: Path) -> FoundTask:
    grader = (folder / _GRADER).relative_to(checkout).as_posix()
    upstream: dict[str, Any] = {"grader": grader, "reads_logs": True, "trust": "self-reported"}
    if not (facts := FACTS.get(folder.name)):
        return _not_runnable(folder, upstream)
    for name in (*_NEEDED, THEIR_BLOCKLIST):
        if not (folder / name).is_file():
            raise ProctorError(f"{folder / name} is missing. Restore it.")
    withheld = withheld_files(folder, give_aways(folder, facts.method))
    modules = sorted((folder / _GRADER).parent.glob("*.py"))
    for name in (name for name in _NEEDED if name in withheld):
        raise ProctorError(f"{folder / name} names the withheld paper or its method. Take that out.")
    if code := [path for path in withheld if path.endswith(".py")]:
        upstream["leak"] = f"The withheld method's {first_few(code)} is left out, but the code that it calls is not."

    def fill(own: Path) -> None:
        copy_repository(folder, withheld, own / "starter")
        _anchors(facts, read_text(folder / THEIR_DESCRIPTION)).write(own / ANCHORS)
        if (folder / THEIR_HINT).is_file():
            shutil.copyfile(folder / THEIR_HINT, own / HINT)

    primary, *others = facts.parts
    keys = {
        "title": facts.title,
        "date": paper_date(blocked_urls(folder)),
        "problem_type": facts.problem_type,
        "modality": facts.modality,
        "submission": {"kind": "program"},
        "score": {"metric": primary.metric, "direction": "higher"},
        "subtasks": [
            {"id": primary.id, "title": primary.title, "primary": True},
            *({"id": each.id, "title": each.title, "metric": each.metric, "direction": "higher"} for each in others),
        ],
        "limits": _LIMITS,
        "blocked_urls": blocked_urls(folder),
        "upstream": upstream | {"category": facts.problem_type, "withheld_files": withheld},
    }
    return FoundTask(folder.name, keys, folder / THEIR_DESCRIPTION, modules, fill=fill)


def _not_runnable(folder: Path, upstream: dict[str, Any]) -> FoundTask:
    """One of their `dev` split is registered all the same, so that naming it gives the reason."""
    lacking = [f"no {what} ({name})" for name, what in _NEEDED.items() if not (folder / name).is_file()]
    reason = f"The checkout has {' and '.join(lacking)} for it." if lacking else "Its grader's output is not known."
    readme = next((file for file in sorted(folder.iterdir()) if file.name.lower() == "readme.md"), None)
    if folder.parent.name != "dev" or not (readme and readme.is_file()):
        raise ProctorError(reason)
    keys = {
        "title": folder.name,
        "submission": {"kind": "program"},
        "score": {"metric": "none", "direction": "higher"},
        "upstream": upstream | {"obstacle": reason},
    }
    return FoundTask(folder.name, keys, readme, modules=[])


def _anchors(facts: ResearchTaskFacts, description: str) -> MeasuredAnchors:
    """The baselines' published means. The checkout has no figures of the withheld methods."""
    found = {part.id: baselines_in(description, part.baselines) for part in facts.parts if part.baselines}
    return MeasuredAnchors(
        subtasks={
            name: SubtaskAnchors(baselines={method: Measured(seeds=[mean]) for method, mean in means.items()})
            for name, means in found.items()
        }
    )
