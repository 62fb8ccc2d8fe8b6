"""Five collections of long sensor recordings, split into a development pool and a graded pool."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Recording = NDArray[np.float64]
Group = list[Recording]
"""Recordings that are too alike to be parted: those of one month, person, animal or room."""

_FOUR_WEEKS = 28 * 24 * 60
_SHORTEST = 256
_FEWEST_CHANGES = 16


def split_sensors(raw: Path, rng: np.random.Generator) -> tuple[dict[str, list[Group]], dict[str, list[Group]]]:
    """Return the development pool and the graded pool, each with half of every collection's groups, shuffled."""
    development, graded = {}, {}
    for name, groups in _read_collections(raw).items():
        shuffled = [groups[at] for at in rng.permutation(len(groups))]
        development[name], graded[name] = shuffled[::2], shuffled[1::2]
    return development, graded


def join_groups(groups: Sequence[Group]) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Return the values of all recordings end to end, and the length of each."""
    recordings = [recording for group in groups for recording in group]
    return np.concatenate(recordings).astype(np.float32), np.array([len(each) for each in recordings])


def draw_starts(
    values: NDArray[np.float32], lengths: NDArray[np.int64], length: int, count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Draw the starts of distinct windows, each within one recording. A nearly constant window is never drawn."""
    recording = np.repeat(np.arange(len(lengths)), lengths)
    changes = np.concatenate([[0], np.cumsum(values[1:] != values[:-1])])
    starts = np.arange(len(values) - length + 1)
    ends = starts + length - 1
    usable = (recording[starts] == recording[ends]) & (changes[ends] - changes[starts] >= _FEWEST_CHANGES)
    return rng.choice(starts[usable], count, replace=False)


def standard_windows(values: NDArray[np.float32], starts: NDArray[np.int64], length: int) -> NDArray[np.float32]:
    """Cut windows, and give each a mean of 0 and a standard deviation of 1."""
    windows = sliding_window_view(values, length)[starts].astype(np.float64)
    windows -= windows.mean(axis=1, keepdims=True)
    windows /= windows.std(axis=1, keepdims=True)
    return windows.astype(np.float32)


def _read_collections(raw: Path) -> dict[str, list[Group]]:
    columns = {"power": "Global_active_power", "voltage": "Voltage"}
    house = pd.read_csv(raw / "minute_household_power.csv.xz", usecols=list(columns.values()), na_values="?")
    collections = {name: _months(house[column].to_numpy()) for name, column in columns.items()}

    watch = np.load(raw / "watch_dataset.npy", allow_pickle=True).item()  # its hash is pinned
    people = [np.flatnonzero(watch["subject"] == person) for person in np.unique(watch["subject"])]
    collections["motion"] = [[axis for at in own for axis in watch["X"][at].T] for own in people]

    pigs = np.vstack([np.loadtxt(raw / f"PigCVP_{part}.txt") for part in ("TRAIN", "TEST")])
    collections["pressure"] = [list(pigs[pigs[:, 0] == pig, 1:]) for pig in np.unique(pigs[:, 0])]

    rooms = pd.read_csv(raw / "minute_energy_appliance.csv.xz")
    collections["climate"] = [[rooms[f"T{at}"].to_numpy(), rooms[f"RH_{at}"].to_numpy()] for at in range(1, 10)]
    return collections


def _months(values: Recording) -> list[Group]:
    """Cut a series of minutes into spans of four weeks, and each span wherever a reading is missing."""
    groups = []
    for start in range(0, len(values), _FOUR_WEEKS):
        month = values[start : start + _FOUR_WEEKS]
        runs = [run[~np.isnan(run)] for run in np.split(month, np.flatnonzero(np.isnan(month)))]
        groups.append([run for run in runs if len(run) >= _SHORTEST])
    return groups
