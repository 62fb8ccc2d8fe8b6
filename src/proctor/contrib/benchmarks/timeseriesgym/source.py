"""TimeSeriesGym as a source of tasks."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proctor.contrib.benchmarks.common.benchmark import LIMITS, CheckoutContents, FoundTask, required_file
from proctor.contrib.benchmarks.competitions.benchmark import (
    CompetitionBenchmark,
    GraderConfig,
    missing_grader,
    read_config,
)
from proctor.contrib.benchmarks.competitions.dates import competition_date
from proctor.contrib.benchmarks.timeseriesgym import facts
from proctor.core.errors import ProctorError
from proctor.core.home import CATALOG
from proctor.core.schemas import Model
from proctor.tasks.names import InnerPath, Name
from proctor.tasks.provenance import TABLE_FILE
from proctor.tasks.task import DESCRIPTION, Task
from proctor.tasks.upstream import ExtraFiles, Upstream

if TYPE_CHECKING:
    from proctor.contrib.benchmarks.parity.synthetic import Synthetic

_TERMS = """

## How this is handed in here

The submission folder is `/home/submission`. Beside `{table}` it must hold {required}.{optional} Together these
may take 100 MB. `/home/validate_submission.sh` checks only `{table}`, or the table that you name to it.
"""
_NO_BOARD = "TimeSeriesGym has no real leaderboard for it."
_WITH_TORCH = "timeseriesgym"
_UNKNOWN = "Proctor does not know what it takes, or whether a higher score is better."
_CHECKSUMMED = (
    *(".csv", ".json", ".jsonl", ".parquet", ".bson"),
    *(".h5", ".hdf5", ".zip", ".arrow", ".py", ".npy", ".pkl", ".pt", ".R"),
)


class _HyperparameterSearch(Model):
    baseline_submission_name: InnerPath
    improved_submission_name: InnerPath
    baseline_model_name: InnerPath
    improved_model_name: InnerPath

    @property
    def files(self) -> ExtraFiles:
        models = [self.baseline_model_name, self.improved_model_name]
        return ExtraFiles(baseline=self.baseline_submission_name, models=models)

    @property
    def arguments(self) -> dict[str, object]:
        return {"hyperparameter_search_config": dict(self) | {"improved_submission_name": TABLE_FILE}}


class _Enhancement(Model):
    model_code_file: InnerPath
    training_file: InnerPath
    config_file: InnerPath

    @property
    def files(self) -> ExtraFiles:
        optional = [f"conf/{self.config_file}", "runs", "logs", "tb_logs"]
        return ExtraFiles(code=[self.model_code_file, self.training_file], optional=optional)

    @property
    def arguments(self) -> dict[str, object]:
        return {"feature_enhancement_config": dict(self)}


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
    """A derived task may leave its grader and description to its parent."""
    preparer: str = ""
    coding_config: dict[str, Any] | None = None
    hyperparameter_search_config: _HyperparameterSearch | None = None
    feature_enhancement_config: _Enhancement | None = None


class TimeSeriesGym(CompetitionBenchmark):
    title, repository, package = "TimeSeriesGym", "moment-timeseries-foundation-model/TimeSeriesGym", "timeseriesgym"
    lite_suite = "lite"
    unrepeatable = {
        # A Parquet file names the library that wrote it, with its version.
        "child-mind-institute-detect-sleep-states": ("*.parquet",),
        # Its ids are drawn without a seed.
        "LANL-Earthquake-Prediction": ("test/*", "test.csv", "sample_submission.csv"),
    }

    def read_checkout(self, checkout: Path) -> CheckoutContents:
        found = super().read_checkout(checkout)
        gradable = [task.name for task in found.tasks if not task.keys["upstream"]["obstacle"]]
        found.suites["gradable"] = [name for name in found.suites.get("all", gradable) if name in gradable]
        # Its shared modules import torch, though only two graders call it.
        return replace(found, stand_ins={"torch.py": CATALOG / "upstream_kit" / "torch_stand_in.py"})

    def read_competition(self, checkout: Path, folder: Path, splits: dict[str, list[str]]) -> FoundTask:
        config = read_config(folder, _Config)
        name, parent = folder.name, folder.with_name(config.parent_id or folder.name)
        grader = config.grader or read_config(parent, _Config).grader
        if not grader:
            raise ProctorError(f"{folder / 'config.yaml'} names no grader. Restore it.")
        description = required_file(checkout / config.description if config.description else parent / "description.md")
        settings = config.hyperparameter_search_config or config.feature_enhancement_config
        takes_folder = name in facts.FOLDERS and settings and parent.name in facts.TABLES
        is_known, fill = name in facts.TABLES or name in facts.FILES or takes_folder, None
        has_board = name in facts.TABLES and name not in facts.WITHOUT_MEDALS
        upstream: dict[str, Any] = {
            "grader": grader.grade_fn,
            "preparer": config.preparer,
            "parent": config.parent_id,
            "answers": config.dataset.answers.rstrip("/"),
            "sample": config.dataset.sample_submission,
            "gold": config.dataset.gold_submission,
            "no_medals": None if has_board else _NO_BOARD,
            "obstacle": missing_grader(checkout, grader) if is_known else facts.OBSTACLES.get(name, _UNKNOWN),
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
            "blocked_urls": ["kaggle.com", f"github.com/{self.repository}"],
            "upstream": upstream,
        }
        if table := facts.TABLES.get(parent.name if takes_folder else name):
            keys |= {"problem_type": table.problem_type, "modality": table.modality}
            keys["submission"] |= {"id": table.id or None, "targets": table.targets or None}
            keys["score"]["direction"] = table.direction
            upstream["cells"] = table.cells
            upstream["rows"] = "by-id" if table.id else "in-order"
            if name in facts.EVENT_LISTS:
                upstream["rows"] = "any"
        elif name in facts.FILES:
            keys["problem_type"], direction, metric, upstream["file"] = facts.FILES[name]
            keys["score"] = {"metric": metric, "direction": direction}
            if upstream["file"].endswith(".py"):
                upstream |= {"trust": "unverified", "grader_settings": json.dumps(config.coding_config, default=str)}
        if takes_folder and settings:
            upstream |= {"grader_settings": json.dumps(settings.arguments), "beside": settings.files.model_dump()}
            fill = partial(_add_terms, settings.files)
            keys["score"] = {"metric": facts.FOLDERS[name], "direction": "higher"}
        if name in facts.NEED_LIBRARIES:
            keys["environment"] = _WITH_TORCH
        if name in facts.GRADED_WITH_TORCH:
            upstream["grader_environment"] = _WITH_TORCH
        upstream["category"] = keys.get("problem_type")
        modules = list({*folder.rglob("*.py"), *parent.rglob("*.py")})
        leaderboard = folder / "leaderboard.csv" if has_board else None
        return FoundTask(name, keys, description, modules, leaderboard=leaderboard, fill=fill)

    def kind_name(self, task: Task) -> str:
        upstream = task.config.upstream
        if upstream and upstream.beside:
            return "upstream-folder"
        return "upstream-file" if upstream and not upstream.takes_table else super().kind_name(task)

    def own_preparation(self, upstream: Upstream) -> str:
        # Its preparers find files from the checkout's top, and they stop at a missing leaderboard.
        options = f"--skip-leaderboard --data-dir {shlex.quote(upstream.data_dir)}"
        steps = [f"timeseriesgym prepare -c {name} {options}" for name in (upstream.parent, upstream.name) if name]
        return " && ".join([f"cd {shlex.quote(upstream.checkout)}", *steps])

    def checksummed(self, folder: Path) -> Iterator[Path]:
        return (path for path in folder.rglob("*") if path.name.endswith(_CHECKSUMMED))

    def competition(self, name: str) -> str | None:
        """A variant is named after the competition that it is made from."""
        return next((each for each in facts.FROM_KAGGLE if f"{name}-".startswith(f"{each}-")), None)

    def known_properties(self, name: str) -> dict[str, object]:
        if name in facts.FILES:
            return {"problem_type": facts.FILES[name][0], "modality": "series", "category": facts.FILES[name][0]}
        # A folder task's id extends its parent's.
        table = facts.TABLES.get(name.rsplit("-", 2)[0] if name in facts.FOLDERS else name)
        if not table:
            return {}
        problem = table.problem_type
        return {"date": table.date, "problem_type": problem, "modality": table.modality, "category": problem}

    def has_real_leaderboard(self, name: str, *, thresholds_differ: bool) -> bool:
        """In place of a leaderboard, TimeSeriesGym has one row, or -1 for every threshold."""
        return thresholds_differ and name not in facts.WITHOUT_MEDALS

    def synthesize(self, name: str, code: Path) -> "Synthetic | None":
        from proctor.contrib.benchmarks.timeseriesgym.synthetic import synthesize

        return synthesize(name)


def _add_terms(beside: ExtraFiles, task_folder: Path) -> None:
    """Appends where the submission folder is, which TimeSeriesGym's descriptions do not say."""
    required, optional = (", ".join(f"`{name}`" for name in names) for names in (beside.required, beside.optional))
    with (task_folder / DESCRIPTION).open("a", encoding="utf-8") as description:
        also = f" The grader also looks there for {optional}." if optional else ""
        description.write(_TERMS.format(table=TABLE_FILE, required=required, optional=also))


def _cannot_prepare(folder: Path, config: _Config) -> str | None:
    if folder.name in facts.FROM_KAGGLE:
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


SOURCE = TimeSeriesGym("timeseriesgym")
