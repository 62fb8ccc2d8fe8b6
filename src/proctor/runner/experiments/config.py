"""Reading an experiment's file: what all cells share, the axes, and what is excluded."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.schemas import Settings, read_text
from proctor.core.text import first_few, quoted
from proctor.runner.experiments.keys import Keys, label_of, read_value, read_values
from proctor.tasks.names import Name

_MOST_CELLS = 10_000


class _File(Settings):
    """The keys of the file as a whole. Every other key is a cell's."""

    model_config = ConfigDict(extra="allow")

    schema_version: Literal[1] = Field(alias="schema")
    out: str | None = Field(default=None, pattern=r"^[^\x00]+$")
    total_budget: float | None = Field(default=None, gt=0, strict=True)
    axes: dict[Name, dict[Name, Any]] = {}
    exclude: list[dict[str, Any]] = []


@dataclass(frozen=True)
class AxisValue:
    """One point of an axis: a value of a list, or a bundle."""

    label: str
    keys: Keys


Axes = dict[str, list[AxisValue]]
Exclusion = dict[str, list[AxisValue]]
"""A cell is left out if it has one of these choices on each of these axes."""


@dataclass(frozen=True)
class ExperimentConfig:
    path: Path
    text: str
    out: Path
    total_budget: float | None
    shared: Keys
    axes: Axes
    exclusions: list[Exclusion]


class _Mistakes(list[str]):
    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.append(f"  {place}: {error}")

    def refuse(self, path: Path) -> None:
        if self:
            raise ProctorError("\n".join([f"{path} has mistakes. Fix these and try again:", *self[:10]]))


def read_config(path: Path) -> ExperimentConfig:
    if not path.is_file():
        raise ProctorError(f"{path} is not a file. Give an experiment's TOML file.")
    text, file, mistakes = read_text(path), _File.read(path), _Mistakes()
    shared: Keys = {}
    axes: Axes = {}
    for key, written in (file.model_extra or {}).items():
        with mistakes.at(key):
            values, is_axis = read_values(key, written)
            if is_axis:
                axes[key] = [AxisValue(label_of(key, value), {key: value}) for value in values]
            else:
                shared[key] = values[0]
    for axis, bundles in file.axes.items():
        with mistakes.at(f"axes.{axis}"):
            if axis in axes:
                raise ValueError(f"the list `{axis}` is an axis of that name already. Rename this one")
            if not bundles or not all(isinstance(keys, dict) for keys in bundles.values()):
                raise ValueError(f"it holds named bundles. Write each under a heading such as [axes.{axis}.NAME]")
            axes[axis] = [_bundle(axis, name, keys, mistakes) for name, keys in bundles.items()]
    mistakes.refuse(path)
    exclusions = []
    for number, written in enumerate(file.exclude, 1):
        with mistakes.at(f"exclude, number {number}"):
            exclusions.append(_exclusion(written, axes))
    with mistakes.at("axes"):
        _check_crossing(axes)
    mistakes.refuse(path)
    out = path.parent / Path(file.out or f"runs/{path.stem}").expanduser()
    return ExperimentConfig(path, text, out, file.total_budget, shared, axes, exclusions)


def _bundle(axis: str, name: str, written: Keys, mistakes: _Mistakes) -> AxisValue:
    keys = {}
    for key, value in written.items():
        with mistakes.at(f"axes.{axis}.{name}.{key}"):
            values, is_axis = read_values(key, value)
            if is_axis:
                raise ValueError("a bundle has one value of each key. Make a bundle of each, or a list at the top")
            keys[key] = values[0]
    return AxisValue(name, keys)


def _exclusion(written: Keys, axes: Axes) -> Exclusion:
    if not written:
        raise ValueError("it is empty. Name an axis and a value, or remove it")
    for axis in written.keys() - axes.keys():
        known = f"The axes are {first_few(list(axes))}" if axes else "This file has none"
        raise ValueError(f"{quoted(axis)} is not an axis.{did_you_mean(axis, axes)} {known}")
    return {axis: _choices_named(axis, value, axes[axis]) for axis, value in written.items()}


def _choices_named(axis: str, written: object, choices: list[AxisValue]) -> list[AxisValue]:
    """Returns the values of an axis that an exclusion names: by a bundle's name, a value, or a list of those."""
    found = [choice for choice in choices if choice.label == written]
    if any(axis in choice.keys for choice in choices):
        with suppress(ValueError):
            found += [choice for choice in choices if choice.keys.get(axis) == read_value(axis, written)]
    if found:
        return found
    if isinstance(written, list) and written:
        return [choice for each in written for choice in _choices_named(axis, each, choices)]
    labels = [choice.label for choice in choices]
    raise ValueError(f"{axis} has no {quoted(written)}.{did_you_mean(str(written), labels)} It has {first_few(labels)}")


def _check_crossing(axes: Axes) -> None:
    if (count := math.prod(map(len, axes.values()))) > _MOST_CELLS:
        raise ValueError(f"they make {count:,} cells, and {_MOST_CELLS:,} is the most. Split the experiment")
    owners: dict[str, str] = {}
    for axis, choices in axes.items():
        for keys in (choice.keys for choice in choices):
            for name in [*(key for key in keys if key != "env"), *(f"env.{each}" for each in keys.get("env", {}))]:
                if owners.setdefault(name, axis) != axis:
                    raise ValueError(f"both '{owners[name]}' and '{axis}' set {name}. Leave it to one of them")
