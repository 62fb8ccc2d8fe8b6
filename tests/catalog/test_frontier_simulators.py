"""The simulators that give frontier tasks their truth, against plain versions written from the descriptions."""

import itertools
import os

import numpy as np
import pytest
from scipy import stats

from proctor.core.home import CATALOG
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.registry import choose_sandbox
from support.programs import load_module

pytestmark = pytest.mark.slow


@pytest.fixture
def simulator_of(catalog_home, monkeypatch):
    environment = ensure_environment("frontier", choose_sandbox().python())
    monkeypatch.setenv("PATH", str(environment.folder / "bin"), prepend=os.pathsep)
    return lambda task: load_module(CATALOG / f"tasks/frontier-{task}/starter/simulator.py")


@pytest.mark.parametrize("layout", ["shop", "line", "assembly"])
def test_the_queues_follow_a_markov_chain_over_all_their_states(simulator_of, layout):
    simulator = simulator_of("queue-networks")
    networks = simulator.draw(layout, 1, np.random.default_rng(0))
    (changes,), (chances,), (fill,) = networks
    states = np.array(list(itertools.product(range(4), repeat=8)))
    chance_of = stats.binom.pmf(states, 3, fill / 100).prod(axis=1)
    sources = [np.flatnonzero(((states + change >= 0) & (states + change <= 3)).all(axis=1)) for change in changes]
    steps = changes @ 4 ** np.arange(8)[::-1]
    expected = []
    for tick in range(128):
        for source, step, percent in zip(sources, steps, chances[tick // 32], strict=True):
            moved = chance_of[source] * (percent / 100)
            chance_of[source] -= moved
            chance_of[source + step] += moved
        expected.append(chance_of @ states)
    assert simulator.simulate(*networks)[0] == pytest.approx(np.array(expected)[7::8], abs=2e-5)


def test_steady_rain_on_a_slope_settles_at_the_depth_of_darcy_and_weisbach(simulator_of, monkeypatch):
    simulator, slope, friction, rain, rows = simulator_of("flash-floods"), 0.05, 0.2, 200, np.arange(10, 42, 2)
    heights = np.repeat(slope * 30 * np.arange(96.0)[::-1, None], 96, axis=1).astype(np.float32)
    monkeypatch.setattr(simulator, "terrain", lambda _: (heights, (96 * rows + 48).astype(np.int32)))
    zones = np.ones((1, 4, 4))
    (depths,) = simulator.simulate("slope", np.full((1, 8, 4, 4), rain), 0 * zones, 100 * friction * zones)
    discharge = rain / 3.6e6 * 30 * rows  # all that fell uphill, for each metre of width
    assert depths[7] == pytest.approx((friction * discharge**2 / (8 * 9.81 * slope)) ** (1 / 3), rel=0.1)
    assert (depths[15] < 0.2 * depths[7]).all()


@pytest.mark.parametrize("lattice", ["square", "ladder", "honeycomb"])
def test_the_spins_follow_the_operators_of_the_description(simulator_of, lattice):
    simulator = simulator_of("spin-dynamics")
    *codes, down = simulator.draw(1, np.random.default_rng(0))
    couplings, fields, kicks = ((each[0] - 128.0) / 400 for each in codes)
    z = 1.0 - 2 * np.indices((2,) * 16, dtype=np.int8)
    bonds = zip(couplings, simulator.LATTICES[lattice], strict=True)
    phases = np.exp(-1j * (sum(each * z[i] * z[j] for each, (i, j) in bonds) + np.tensordot(fields, z, 1)))
    state, expected = np.zeros((2,) * 16, complex), []
    state[tuple(down[0])] = 1
    for _ in range(48):
        state = state * phases
        for spin, kick in enumerate(kicks):
            state = np.cos(kick) * state - 1j * np.sin(kick) * np.flip(state, spin)
        expected.append(np.tensordot(z, np.abs(state) ** 2, 16))
    assert simulator.simulate(lattice, *codes, down)[0] == pytest.approx(np.array(expected)[3::4], abs=1e-4)
