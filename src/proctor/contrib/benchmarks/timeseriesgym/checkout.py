"""Reading a checkout of TimeSeriesGym, whose layout is MLE-bench's."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from proctor.contrib.benchmarks.common.benchmark import CheckoutContents, FoundTask
from proctor.contrib.benchmarks.common.competitions import (
    LIMITS,
    CompetitionLayout,
    GraderConfig,
    missing_grader,
    read_config,
)
from proctor.contrib.benchmarks.common.dates import competition_date
from proctor.contrib.benchmarks.timeseriesgym.facts import (
    EVENT_LISTS,
    FILES,
    FOLDERS,
    FROM_KAGGLE,
    GRADED_WITH_TORCH,
    NEED_LIBRARIES,
    OBSTACLES,
    TABLES,
    WITHOUT_MEDALS,
)
from proctor.contrib.benchmarks.timeseriesgym.folders import Enhancement, HyperparameterSearch, add_terms, folder_keys
from proctor.core.errors import ProctorError
from proctor.core.home import CATALOG
from proctor.core.schemas import Model
from proctor.tasks.names import InnerPath, Name

_NO_BOARD = "TimeSeriesGym has no real leaderboard for it."
_WITH_TORCH = "timeseriesgym"
_UNKNOWN = "Proctor does not know what it takes, or whether a higher score is better."


class _Dataset(Model):
    answers: str
    sample_submission: InnerPath
    gold_submission: InnerPath | None = None


class _Config(Model):
    name: str
    parent_id: Name | None = None
    dataset: _Dataset
    description: InnerPath | None = None
    grader: GraderConfig | None = None
    """A derived task may leave these two to its parent."""
    preparer: str = ""
    coding_config: dict[str, Any] | None = None
    hyperparameter_search_config: HyperparameterSearch | None = None
    feature_enhancement_config: Enhancement | None = None


def read_checkout(checkout: Path) -> CheckoutContents:
    layout = CompetitionLayout(checkout, "timeseriesgym")
    files = layout.configs("TimeSeriesGym", "moment-timeseries-foundation-model/TimeSeriesGym")
    tasks, unreadable = [], {}
    for file in files:
        try:
            tasks.append(_task(layout, file.parent, read_config(file, _Config)))
        except ProctorError as error:
            unreadable[file.parent.name] = str(error)
    suites = layout.splits()
    gradable = [task.name for task in tasks if not task.keys["upstream"]["obstacle"]]
    suites["gradable"] = [name for name in suites.get("all", gradable) if name in gradable]
    # Their shared modules import torch, though only two graders call it.
    stand_ins = {"torch.py": CATALOG / "upstream_kit" / "torch_stand_in.py"}
    return CheckoutContents(
        tasks, suites, user_cache_path() / "TimeSeriesGym" / "data", unreadable, stand_ins=stand_ins
    )


def _task(layout: CompetitionLayout, folder: Path, config: _Config) -> FoundTask:
    name, parent = folder.name, folder.with_name(config.parent_id or folder.name)
    grader = config.grader or read_config(parent / "config.yaml", _Config).grader
    if not grader:
        raise ProctorError(f"{folder / 'config.yaml'} names no grader. Restore it.")
    description = layout.checkout / config.description if config.description else parent / "description.md"
    if not description.is_file():
        raise ProctorError(f"{description} is missing. Restore it.")
    of_folder = config.hyperparameter_search_config or config.feature_enhancement_config
    takes_folder = name in FOLDERS and of_folder and parent.name in TABLES
    is_known, fill = name in TABLES or name in FILES or takes_folder, None
    has_board = name in TABLES and name not in WITHOUT_MEDALS
    upstream: dict[str, Any] = {
        "grader": grader.grade_fn,
        "preparer": config.preparer,
        "parent": config.parent_id,
        "answers": config.dataset.answers.rstrip("/"),
        "sample": config.dataset.sample_submission,
        "gold": config.dataset.gold_submission,
        "no_medals": None if has_board else _NO_BOARD,
        "obstacle": missing_grader(layout.checkout, grader) if is_known else OBSTACLES.get(name, _UNKNOWN),
        "cannot_prepare": _cannot_prepare(folder, config),
    }
    keys: dict[str, Any] = {
        "title": config.name,
        "date": competition_date(parent.name, parent / "description.md"),
        "modality": "series",
        "submission": {"kind": "table"},
        "score": {"metric": grader.name, "direction": "higher"},
        "limits": LIMITS | {"time": "4h"},
        # Kaggle's training data holds the answers, and so does the archive in the benchmark's repository.
        "blocked_urls": ["kaggle.com", "github.com/moment-timeseries-foundation-model/TimeSeriesGym"],
        "upstream": upstream,
    }
    if facts := TABLES.get(parent.name if takes_folder else name):
        keys |= {"problem_type": facts.problem_type, "modality": facts.modality}
        keys["submission"] |= {"id": facts.id or None, "targets": facts.targets or None}
        keys["score"]["direction"] = facts.direction
        upstream["cells"] = facts.cells
        upstream["rows"] = "any" if name in EVENT_LISTS else "by-id" if facts.id else "in-order"
    elif name in FILES:
        keys["problem_type"], direction, metric, upstream["file"] = FILES[name]
        keys["score"] = {"metric": metric, "direction": direction}
        if upstream["file"].endswith(".py"):
            upstream |= {"trust": "unverified", "grader_settings": json.dumps(config.coding_config, default=str)}
    if takes_folder and of_folder:
        beside, upstream["grader_settings"] = folder_keys(of_folder)
        upstream["beside"], fill = beside.model_dump(), partial(add_terms, beside)
        keys["score"] = {"metric": FOLDERS[name], "direction": "higher"}
    if name in NEED_LIBRARIES:
        keys["environment"] = _WITH_TORCH
    if name in GRADED_WITH_TORCH:
        upstream["grader_environment"] = _WITH_TORCH
    upstream["category"] = keys.get("problem_type")
    return FoundTask(
        name,
        keys,
        description,
        modules=[*layout.shared_modules, *sorted({*folder.rglob("*.py"), *parent.rglob("*.py")})],
        leaderboard=folder / "leaderboard.csv" if has_board else None,
        files=[file for file in [folder / "checksums.yaml"] if file.is_file()],
        fill=fill,
    )


def _cannot_prepare(folder: Path, config: _Config) -> str | None:
    if folder.name in FROM_KAGGLE:
        return None
    if config.parent_id:
        return f"Their tools make its data from that of {config.parent_id}."
    if config.coding_config:
        return "Its preparer fetches its data from GitHub."
    if (folder / "download_data.py").is_file():
        how = "Make its archive with the download_data.py beside its config.yaml"
    else:
        how = "Run `git lfs pull` in the checkout, take its archive from timeseriesgym/data"
    return f"Its data is not on Kaggle. {how}, and put it at {folder.name}/{folder.name}.zip in the data folder."
