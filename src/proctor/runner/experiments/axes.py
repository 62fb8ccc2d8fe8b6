"""Crossing the axes into cells."""

import itertools
from collections.abc import Iterable, Iterator

from proctor.core.errors import ProctorError
from proctor.core.home import CATALOG
from proctor.core.text import first_few
from proctor.runner.experiments.cells import CellSetup, resolve_cell
from proctor.runner.experiments.config import AxisValue, ExperimentConfig
from proctor.runner.experiments.keys import AGENT_KEYS, Keys, label_of, name_of, needs_model
from proctor.runner.experiments.paths import PathResolver


class Refusals(dict[str, list[str]]):
    """The names of the cells, by what is wrong with them. Many cells tend to share one mistake."""

    def add(self, cell: str, error: Exception | str) -> None:
        self.setdefault(str(error), []).append(cell)

    def refuse(self, heading: str) -> None:
        lines = [f"{first_few(list(dict.fromkeys(cells)))}: {error}" for error, cells in self.items()]
        if lines:
            raise ProctorError("\n  ".join([heading, *(line.replace("\n", "\n  ") for line in lines[:10])]))


def expand_axes(config: ExperimentConfig) -> tuple[list[CellSetup], list[str]]:
    """Returns the cells and warnings. It checks all that does not depend on this machine's keys, data and sandbox."""
    resolver, refusals = PathResolver(config.path), Refusals()
    setups: dict[str, CellSetup] = {}
    names: set[str] = set()
    warnings: list[str] = []
    for chosen in _crossed(config):
        keys = given = _merged([config.shared, *(choice.keys for choice in chosen.values())])
        name = _name(keys, chosen.values())
        try:
            agent = resolver.agent(keys)
            is_paired = any({"agent", "model"} <= choice.keys.keys() for choice in chosen.values())
            if not (agent.config.protocols or "command" in keys or is_paired):
                if "model" in keys and agent.folder and not agent.folder.is_relative_to(CATALOG):
                    warnings.append(
                        f"The agent '{agent.config.name}' gets no model, since it names no `protocols`. "
                        "If it calls one, name them in its agent.toml, or put both in one bundle."
                    )
                kept = [choice for axis, choice in chosen.items() if not _is_model_axis(config.axes[axis], given)]
                keys = _merged([config.shared, *(choice.keys for choice in kept)])
                keys = {key: value for key, value in keys.items() if not needs_model(key, given)}
                name = _name(keys, kept)
            setup = resolve_cell(name, keys, resolver)
        except ProctorError as error:
            refusals.add(name, error)
            continue
        warnings += setup.warnings
        if (first := setups.setdefault(setup.identity, setup)) is not setup:
            if keys == given:  # or else they differed in a model that the agent does not use
                warnings.append(f"{name} has the settings of {first.name}, and is not run a second time.")
        elif name.lower() in names:  # some file systems ignore case
            refusals.add(name, "Two cells would have this name. Put their values into bundles, which you name.")
        names.add(name.lower())
    refusals.refuse(f"{config.path} has cells that cannot run. A flag below stands for the key of that name:")
    if not setups:
        raise ProctorError(f"{config.path} excludes every cell. Remove an [[exclude]].")
    return list(setups.values()), list(dict.fromkeys(warnings))


def _crossed(config: ExperimentConfig) -> Iterator[dict[str, AxisValue]]:
    for choices in itertools.product(*config.axes.values()):
        chosen = dict(zip(config.axes, choices, strict=True))
        if not any(all(chosen[axis] in each[axis] for axis in each) for each in config.exclusions):
            yield chosen


def _merged(layers: Iterable[Keys]) -> Keys:
    """Merges layers of keys. A later key replaces an earlier one, but variables add up."""
    merged: Keys = {}
    for keys in layers:
        if "command" in keys or "agent" in keys:
            merged = {key: value for key, value in merged.items() if key not in ("agent", "command")}
        merged |= {key: merged.get(key, {}) | value if key == "env" else value for key, value in keys.items()}
    return merged


def _name(keys: Keys, chosen: Iterable[AxisValue]) -> str:
    """Joins the labels of a cell's values into its name, with the agent's first."""
    choices = sorted(chosen, key=lambda choice: choice.keys.keys().isdisjoint(AGENT_KEYS))
    labels = [choice.label for choice in choices]
    if not choices or choices[0].keys.keys().isdisjoint(AGENT_KEYS):
        key = next((key for key in ("agent_id", "agent") if key in keys), None)
        labels.insert(0, label_of(key, keys[key]) if key else "command")
    return name_of(labels)


def _is_model_axis(axis: list[AxisValue], cell: Keys) -> bool:
    """Whether the axis chooses the model, or only options that need one."""
    keys = {key for choice in axis for key in choice.keys}
    return ("model" in keys and keys.isdisjoint(AGENT_KEYS)) or all(needs_model(key, cell) for key in keys)
