"""What a variant takes from its parent, and what obfuscation does to its keys."""

from pathlib import Path
from typing import Any

from proctor.core.errors import ProctorError
from proctor.tasks.changes import Obfuscate, disguised
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN, VALUE_COLUMN, TaskConfig
from proctor.tasks.task import DESCRIPTION, Task

_NEVER_INHERITED = {"schema_version", "id", "version", "parent", "changes", "anchors", "leaderboard"}
_COSMETIC = {"schema", "id", "version", "title", "parent", "changes", "limits", "blocked_urls"}
_COSMETIC |= {"date", "family", "problem_type", "modality", "domain", "skills", "complexity"}
_MEANINGLESS = ("id", SERIES_COLUMN, TIME_COLUMN, VALUE_COLUMN)


def variant_of(parent: Task, folder: Path, keys: dict[str, Any]) -> Task:
    """Returns the variant whose task.toml has `keys`. Within a section, each replaces the parent's key of that name."""
    parent.require_authored("a parent")
    for name in ("prepare.py", "public", "private"):
        if (folder / name).exists():
            raise ProctorError(f"A variant takes its data from its parent. Remove {folder / name}, or `parent`.")
    merged = parent.config.model_dump(exclude_unset=True, exclude=_NEVER_INHERITED)
    for name, value in keys.items():
        is_section = isinstance(value, dict) and isinstance(merged.get(name), dict) and name != "split"
        merged[name] = merged[name] | value if is_section else value
    config = TaskConfig.parse(merged, folder / "task.toml")
    has_parts = any(folder.glob("*.py")) or any((folder / name).exists() for name in ("starter", "solutions"))
    is_cosmetic = keys.keys() <= _COSMETIC and not has_parts and all(change.is_lossless for change in config.changes)
    variant = Task(folder, config, parent, scores_as_parent=is_cosmetic)
    if config.changes and isinstance(config.changes[-1], Obfuscate):
        if variant.has_own_grader and not (folder / DESCRIPTION).exists():
            raise ProctorError(
                f"'{parent.id}' has a metric of its own, which no generated description can explain. "
                f"Write {folder / DESCRIPTION}, without a word of where the data is from."
            )
        if variant.part("starter").exists() and not (folder / "starter").exists():
            raise ProctorError(f"The starter of '{parent.id}' would undo the obfuscation. Add {folder / 'starter'}.")
        return Task(folder, _obfuscated(variant, keys.get("title")), parent, scores_as_parent=is_cosmetic)
    return variant


def column_disguise(variant: Task, name: str) -> str:
    """Returns a column's obfuscated name. It keeps a name that means nothing, or that grading depends on."""
    assert variant.parent
    config = variant.parent.config
    kept, metric = [*_MEANINGLESS], config.registered_metric
    if variant.has_own_grader:
        kept += [*config.submission.columns, *config.answer_columns]
    elif metric and metric.has_column_per_class and len(config.answer_columns) < len(config.submission.targets):
        kept += config.submission.targets  # they are the names of the classes
    return name if name in kept else disguised(name, variant.id)


def _obfuscated(variant: Task, title: str | None) -> TaskConfig:
    def renamed(names: Any) -> Any:
        if isinstance(names, list):
            return [renamed(name) for name in names]
        return names and column_disguise(variant, names)

    keys = variant.config.model_dump(exclude_unset=True)
    for section, names in {"submission": ("id", "targets"), "score": ("answers", "unit"), "split": ("column",)}.items():
        for name in set(names) & set(keys.get(section) or ()):
            keys[section][name] = renamed(keys[section][name])
    keys |= {"title": title or "A prediction task", "honest_columns": renamed(variant.config.honest_columns)}
    return TaskConfig.parse(keys, variant.folder / "task.toml")
