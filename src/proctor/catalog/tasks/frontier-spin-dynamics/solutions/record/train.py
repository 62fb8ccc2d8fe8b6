"""Reproduces the folder `weights`, in about 20 minutes of processor time. Usage: python train.py CACHE_FOLDER"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import network
import numpy as np
import rater
import simulator
from candidates import shortlist
from estimator import CLUSTERS, WEIGHTS, Floats, Ints
from numpy.typing import NDArray
from tuning import INITIAL_CONSTANTS, Examples, linear_residuals, sweep

LATTICES = simulator.LATTICES
SHARD = 4000  # magnets
SHARED_SHARDS, OWN_SHARDS = 12, {"square": 24, "ladder": 16, "honeycomb": 16}
SHARED_STEPS, OWN_STEPS = 14_000, 20_000
PRICES = {"square": 0.14, "ladder": 0.17, "honeycomb": 0.25}  # about what the time budget affords


def shard(cache: Path, name: str, index: int) -> Examples:
    """Return exactly solved magnets, which are simulated unless they are in the cache."""
    path = cache / f"{name}{index}.npz"
    if not path.exists():
        drawn = simulator.draw(SHARD, np.random.default_rng([list(LATTICES).index(name), index]))
        np.savez(path, *drawn, simulator.simulate(name, *drawn))
    *codes, truth = np.load(path).values()
    return Examples(np.hstack(codes), truth)


def shortlists(cache: Path, settings: Floats) -> dict[str, Ints]:
    """Return each lattice with its candidate clusters."""
    return {name: shortlist(bonds, settings, shard(cache, name, 0).codes[:2000]) for name, bonds in LATTICES.items()}


def fit_rater(cache: Path) -> Floats:
    """Alternate between choosing clusters and learning their errors. Return the settings."""
    model, surveys = rater.initial_rater(np.random.default_rng(0)), []
    for index in (1, 2):
        settings = np.concatenate([INITIAL_CONSTANTS, rater.export(model)])
        for name, lattice in shortlists(cache, settings).items():
            examples, price = shard(cache, name, index), PRICES[name]
            residuals = linear_residuals(*examples.table(settings, lattice, price, CLUSTERS))
            surveys.append(rater.observe(settings, lattice, examples.codes, residuals, price, CLUSTERS))
        model = rater.fit(model, surveys, 2000, index)
    return np.concatenate([INITIAL_CONSTANTS, rater.export(model)])


def tune_constants(cache: Path, settings: Floats) -> Floats:
    """Refine the constants of the simulation."""
    samples = [(lattice, shard(cache, name, 3).part(0, 1000)) for name, lattice in shortlists(cache, settings).items()]

    def error(trial: Floats) -> float:
        errors = [np.abs(linear_residuals(*examples.table(trial, lattice))).mean() for lattice, examples in samples]
        return float(np.exp(np.log(errors).mean()))

    return sweep(settings, error, 0.8)


def tables(cache: Path, settings: Floats, lattices: dict[str, Ints], shards: int) -> tuple[NDArray[np.float16], Floats]:
    """Return the inputs and the targets of the network."""
    inputs, targets = [], []
    for name, lattice in lattices.items():
        for index in range(shards):
            x, y = shard(cache, name, index).table(settings, lattice, PRICES[name], CLUSTERS)
            inputs.append(x.astype(np.float16))
            targets.append(y)
    return np.concatenate(inputs), np.concatenate(targets)


def save(name: str, settings: Floats, lattice: Ints, layers: network.Layers) -> None:
    """Replace a lattice's weights atomically."""
    WEIGHTS.mkdir(exist_ok=True)
    fresh = WEIGHTS / f"{name}.tmp.npz"
    np.savez(fresh, settings=settings, lattice=lattice, network=network.export(layers), price=PRICES[name])
    fresh.replace(WEIGHTS / f"{name}.npz")
    print("saved", name, flush=True)


def specialise(cache: Path, settings: Floats, layers: network.Layers, name: str, lattice: Ints) -> None:
    """Train the shared network further on one lattice."""
    inputs, targets = tables(cache, settings, {name: lattice}, OWN_SHARDS[name])
    save(name, settings, lattice, network.fit(layers, inputs, targets, OWN_STEPS, 0.005, 1))


def main(cache: Path) -> None:
    """Run all stages."""
    cache.mkdir(parents=True, exist_ok=True)
    settings = tune_constants(cache, fit_rater(cache))
    lattices = shortlists(cache, settings)
    layers = network.initial_layers(np.random.default_rng(0))
    layers = network.fit(layers, *tables(cache, settings, lattices, SHARED_SHARDS), SHARED_STEPS, 0.012, 0)
    for name, lattice in lattices.items():
        save(name, settings, lattice, layers)
    with ProcessPoolExecutor(len(lattices), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(specialise, cache, settings, layers), lattices, lattices.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
