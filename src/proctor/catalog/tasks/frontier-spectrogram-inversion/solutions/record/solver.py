"""The stages of the solver, and their bindings to libsolver.so."""

import ctypes
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import fft
from transform import Floats

HERE = Path(__file__).parent
LIBRARY = ctypes.CDLL(str(HERE / "libsolver.so"))
LANES = 16
TYPICAL_ERROR = 0.002

# The fields of the structures of these names in batch.h and search.h, in order.
COOLING = [
    "steps",
    "polish",
    "quench",
    "hot",
    "cold",
    "last",
    "hot_tilt",
    "cold_tilt",
    "dc",
    "hot_relaxation",
    "cold_relaxation",
    "hot_reflection",
    "cold_reflection",
    "hot_softness",
    "cold_softness",
    "momentum",
    "rate",
    "edge",
    "below_edge",
    "inner_edge",
    "calm",
    "edge_cost",
]
EVOLUTION = [
    "persistence",
    "known",
    "kept",
    "fresh",
    "fresh_floor",
    "coverage",
    "span",
    "flip",
    "floor",
    "seam",
    "seam_range",
    "seam_slope",
    "shake",
    "aim",
    "harvest_steps",
    "harvest_heat",
]


def pointer(array: Floats) -> ctypes.c_void_p:
    return array.ctypes.data_as(ctypes.c_void_p)


def pack(settings: Mapping[str, float], fields: list[str]) -> Floats:
    return np.array([settings[field] for field in fields], np.float32)


def energy(magnitudes: Floats) -> Floats:
    return np.asarray(np.einsum("stk,stk->s", magnitudes, magnitudes) + np.float32(1e-12))


def upsample(signals: Floats, length: int) -> Floats:
    """Interpolate to `length` samples, scaled so that the low bins of the spectrogram keep their values."""
    return signals.copy() if signals.shape[1] == length else np.asarray(fft.irfft(fft.rfft(signals), length))


@dataclass(frozen=True)
class Outcome:
    signals: Floats
    errors: Floats
    """Relative to the norm of the whole spectrogram, but over the stage's bins only."""
    sweeps: float
    """The work done, in iterations of sixteen lanes."""


@dataclass(frozen=True)
class Stage:
    """Fits the lowest frame / 2 + 1 bins with a decimated signal: by evolution if it has `rounds`, or by annealing."""

    frame: int
    settings: Mapping[str, float]

    @property
    def evolves(self) -> bool:
        return "rounds" in self.settings

    def run(self, magnitudes: Floats, signals: Floats, effort: float = 1, seed: int = 0) -> Outcome:
        count, frames, _ = magnitudes.shape
        band = np.ascontiguousarray(magnitudes[:, :, : self.frame // 2 + 1])
        signals = upsample(signals, frames * self.frame // 2)
        errors, total = np.zeros(count, np.float32), energy(magnitudes)
        problem = pointer(band), pointer(signals), pointer(errors), count, frames, self.frame
        settings = dict(self.settings)
        if band.shape == magnitudes.shape:
            settings.update(edge=1, below_edge=1, inner_edge=1, edge_cost=1)
        else:
            band[:, :, -1] *= settings["edge_scale"]
        if self.evolves:
            # It is worth persisting where the error is large, and large beside what the higher bins will add to it.
            upper = np.sqrt(energy(magnitudes[:, :, self.frame // 4 :]) / total) / 0.15
            patience = effort * settings["rounds"] * upper ** settings["focus"]
            patience = (patience / (TYPICAL_ERROR * np.sqrt(total)) ** settings["persistence"]).astype(np.float32)
            cooling, evolution = pack(settings, COOLING), pack(settings, EVOLUTION)
            rounds = LIBRARY.evolve(*problem, pointer(cooling), pointer(evolution), pointer(patience), seed)
            sweeps = (rounds + count * settings["harvest_steps"]) * settings["steps"] + rounds * (8 + 160 / self.frame)
        else:
            settings["steps"] *= effort
            LIBRARY.anneal(*problem, pointer(pack(settings, COOLING)))
            sweeps = settings["steps"] * count / LANES
        return Outcome(signals, np.sqrt(errors / total), sweeps)


def load_plan(frame: int) -> list[Stage]:
    return [Stage(**stage) for stage in json.loads((HERE / "plans.json").read_text())[str(frame)]]
