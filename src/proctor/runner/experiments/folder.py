"""The experiment's folder: which runs belong to which cell, and with what settings they ran."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from proctor.core.errors import ProctorError
from proctor.core.files import hash_value, remove_tree, write_atomically
from proctor.core.masking import Masker
from proctor.core.schemas import Model, Record
from proctor.core.text import first_few
from proctor.core.units import format_duration, format_size
from proctor.records.folder import AGENT, PLAN, Run, read_run
from proctor.records.model_checks import spent_on_checks
from proctor.runner.experiments.axes import Refusals
from proctor.runner.experiments.cells import CellSetup, resolve_cell
from proctor.runner.experiments.config import ExperimentConfig
from proctor.runner.experiments.keys import Keys, credentials_in, without_credentials
from proctor.runner.experiments.paths import PathResolver

INDEX, COPY = "experiment.json", "experiment.toml"

_RunName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._+-]*$")]


class CellRecord(Model):
    settings: Keys
    runs: list[_RunName]
    """Each is listed before it begins, so one may have no plan."""


class Index(Record):
    """experiment.json."""

    schema_version: int = Field(default=1, alias="schema")
    cells: dict[_RunName, CellRecord] = {}


@dataclass
class CellState:
    """A cell, and the runs that it has so far."""

    name: str
    """The name that it first ran under: a new axis gives a cell a longer name, and its runs stay where they are."""
    setup: CellSetup
    runs: list[Run] = field(default_factory=list)
    fault: str | None = None

    @property
    def new_seeds(self) -> list[range]:
        """The seeds that no run has planned, as unbroken ranges."""
        stretches = [self.setup.seeds]
        for had in (run.plan.seed_numbers for run in self.runs):
            parts = [(range(s.start, min(s.stop, had.start)), range(max(s.start, had.stop), s.stop)) for s in stretches]
            stretches = [part for pair in parts for part in pair if part]
        return stretches

    @property
    def unfinished(self) -> list[Run]:
        return [run for run in self.runs if not run.complete]

    @property
    def has_work(self) -> bool:
        return bool(self.new_seeds or self.unfinished)


@dataclass
class ExperimentFolder:
    path: Path
    cells: list[CellState]
    others: list[Run]
    """The runs of cells that the file no longer has."""

    @property
    def cost(self) -> float:
        """The dollars spent on checking models, and by every attempt whose price is known, done or not."""
        runs = [*self.others, *(run for cell in self.cells for run in cell.runs)]
        return sum(spent_on_checks(run.path) + sum(each.cost or 0 for each in run.attempts) for run in runs)

    def store_config(self, config: ExperimentConfig) -> None:
        if not (self.path / INDEX).exists():
            Index().write(self.path / INDEX)
        bundles = [config.shared, *(choice.keys for axis in config.axes.values() for choice in axis)]
        text = config.text
        for value in (value for keys in bundles for value in credentials_in(keys)):
            text = text.replace(f'"{value}"', '"***"').replace(f"'{value}'", "'***'")
        write_atomically(self.path / COPY, Masker().mask(text.encode()))

    def add_run(self, cell: CellState, seeds: range) -> Path:
        """Lists a further run of a cell in the index, and returns its folder."""
        names = [run.path.name for run in cell.runs]
        name = f"{cell.name}+seed-{seeds.start}" if names else cell.name
        index = _read_index(self.path)
        if name in (each for entry in index.cells.values() for each in entry.runs):
            if not (self.path / name / PLAN).exists():
                remove_tree(self.path / name / AGENT)  # all that a driver leaves if it is killed before its plan
        elif (self.path / name / PLAN).exists():
            raise ProctorError(f"{self.path / name} holds a run that this experiment did not start. Move it away.")
        entry = CellRecord(settings=cell.setup.settings, runs=[*names, name])
        Index(cells=index.cells | {cell.name: entry}).write(self.path / INDEX)
        return self.path / name


def read_folder(path: Path, config: ExperimentConfig, setups: list[CellSetup]) -> ExperimentFolder:
    """Matches the cells with their runs so far, if any. Refuses a cell that has run with other settings."""
    _check_place(path, config, setups)
    entries = _read_index(path).cells
    runs = {name: [read_run(path / run) for run in _planned(path, entry)] for name, entry in entries.items()}
    by_identity = {hash_value(entry.settings): name for name, entry in entries.items() if runs[name]}
    cells, refusals = [], Refusals()
    older = [
        entry.settings for name, entry in entries.items() if any(run.plan.schema_version < 3 for run in runs[name])
    ]
    older = [settings for settings in older if all(setup.settings != settings for setup in setups)]
    for setup in (each if each.identity in by_identity else _at_its_price(each, older, config) for each in setups):
        if name := by_identity.get(setup.identity):
            cells.append(CellState(name, setup, runs[name]))
        elif runs.get(setup.name) and _has_new_funds(entries[setup.name].settings, setup, setups):
            cells.append(CellState(setup.name, setup, runs[setup.name]))
        elif runs.get(setup.name):
            refusals.add(setup.name, "; ".join(_differences(entries[setup.name].settings, setup.settings)) + ".")
        else:
            cells.append(CellState(setup.name, setup))
    refusals.refuse(
        f"Settings have changed since these cells ran in {path}. Restore them; or keep both, by making the key a list "
        "of the old value and the new; or move the cells' runs away; or choose another --out."
    )
    current = {cell.name for cell in cells}
    return ExperimentFolder(path, cells, [run for name, each in runs.items() if name not in current for run in each])


def _at_its_price(setup: CellSetup, older: list[Keys], config: ExperimentConfig) -> CellSetup:
    """Keeps the price of a cell that ran before format 3, when `IN,OUT` charged `IN` for cached tokens too."""
    prices = {
        key: [*setup.settings[key][:2], setup.settings[key][0]]
        for key in ("price", "second_price")
        if (given := setup.keys.get(key)) and len(given.split(",") if isinstance(given, str) else given) == 2
    }
    any_funds = {"run_budget": None}
    if prices and any(setup.settings | prices | any_funds == was | any_funds for was in older):
        return resolve_cell(setup.name, setup.keys | prices, PathResolver(config.path))
    return setup


def _has_new_funds(was: Keys, setup: CellSetup, setups: list[CellSetup]) -> bool:
    """Whether only the cell's `run_budget` has changed, which decides how much is run and changes no score."""
    is_same = "run_budget" in was and setup.settings == was | {"run_budget": setup.options.run_budget}
    return is_same and all(other.settings != was for other in setups)


def _planned(path: Path, entry: CellRecord) -> list[str]:
    return [run for run in entry.runs if (path / run / PLAN).exists()]


def _read_index(path: Path) -> Index:
    """Reads experiment.json, without the credentials that format 1 stored among a cell's settings."""
    cells = Index.read(path / INDEX).cells if (path / INDEX).exists() else {}
    return Index(
        cells={name: CellRecord(settings=without_credentials(e.settings), runs=e.runs) for name, e in cells.items()}
    )


def _check_place(path: Path, config: ExperimentConfig, setups: list[CellSetup]) -> None:
    if config.path.name == COPY and (config.path.parent / INDEX).exists():
        raise ProctorError(
            f"{config.path} is the copy that an experiment keeps, and its paths start elsewhere. "
            f"Give the file itself, or a copy in its place with --out {config.path.parent}."
        )
    is_foreign = path.exists() and not (path / INDEX).exists()
    if is_foreign and (not path.is_dir() or any(each.name != ".lock" for each in path.iterdir())):
        raise ProctorError(f"{path} exists, and is neither empty nor an experiment's folder. Choose another --out.")
    for folder in {setup.agent.folder for setup in setups}:
        if folder and path.is_relative_to(folder):
            raise ProctorError(f"{path} is inside the agent's folder, {folder}. Choose another --out.")


def _differences(was: Keys, now: Keys) -> Iterator[str]:
    for key in dict.fromkeys([*was, *now]):
        old, new = was.get(key), now.get(key)
        if old == new:
            continue
        if key == "agent":
            has_same_name = old and new and old["name"] == new["name"]
            yield "the agent's files or command have changed" if has_same_name else "it has another agent"
        elif key == "tasks" and old and new:
            changed = [name for name in old if new.get(name, old[name]) != old[name]]
            added, removed = ([name for name in one if name not in other] for one, other in ((new, old), (old, new)))
            for what, names in (("added", added), ("removed", removed), ("edited", changed)):
                if names:
                    yield f"tasks {what}: {first_few(names)}"
        else:
            yield f"{key} was {_shown(key, old)} and is now {_shown(key, new)}"


def _shown(key: str, value: object) -> str:
    if isinstance(value, int | float) and key in ("time", "memory", "disk", "log_size"):
        return format_duration(value) if key == "time" else format_size(value)
    return "not set" if value is None else str(value)
