"""The model of selection.h that predicts a cluster's error on each spin, in JAX, with its training and its export."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from estimator import DEGREE, EDGE_INPUTS, RATER_WIDTH, SPINS, Codes, Floats, Ints, survey

BATCH = 96  # magnets
ERROR_SCALE = 10


class Rater(NamedTuple):
    """The weights, in the order of the C structure Settings."""

    first: jax.Array
    bias: jax.Array
    last: jax.Array
    offset: jax.Array
    logs: jax.Array  # of far_link, background and floor


class Survey(NamedTuple):
    """What the rater learns from, by magnet."""

    edges: Floats
    neighbours: Ints
    strengths: Floats
    members: Floats
    cluster_errors: Floats
    final_errors: Floats


def initial_rater(rng: np.random.Generator) -> Rater:
    """Return a rater that goes by the strengths of the bonds, almost alone."""
    first, last = rng.normal(size=(RATER_WIDTH, EDGE_INPUTS)) * 0.25, rng.normal(size=(RATER_WIDTH, 2)) * 0.02
    parts = first, np.zeros(RATER_WIDTH), last, np.ones(2), np.log([1, 1e-3, 5e-4])
    return Rater(*(jnp.asarray(part, jnp.float32) for part in parts))


def observe(settings: Floats, lattice: Ints, codes: Codes, residuals: Floats, price: float, limit: int) -> Survey:
    """Record the chosen clusters' errors, given the final `residuals` by magnet and spin for spins that start up."""
    edges, members, gaps = survey(settings, lattice, codes, price, limit)
    starts = 1 - 2 * codes[:, None, -SPINS:].astype(np.float32)
    cluster_errors = np.abs(gaps + (residuals.swapaxes(1, 2) * starts)[:, None]).mean(axis=2)
    neighbours = np.tile(lattice[64 : 64 + DEGREE * SPINS].reshape(DEGREE, SPINS), (len(codes), 1, 1))
    strengths = np.asarray((edges[:, :DEGREE, 8] + 1.3) ** 2 / 30, np.float32)
    errors = ERROR_SCALE * cluster_errors, ERROR_SCALE * np.abs(residuals).mean(axis=2)
    return Survey(edges.swapaxes(2, 3).copy(), neighbours, strengths, members, *errors)


def variances(rater: Rater, data: Survey) -> jax.Array:
    """Return the squared errors above the floor, by magnet, cluster and spin."""
    hidden = jax.nn.relu(data.edges.reshape(-1, EDGE_INPUTS) @ rater.first.T + rater.bias)
    ratings = ((hidden @ rater.last + rater.offset) ** 2).reshape(-1, DEGREE + 1, SPINS, 2)
    adjacent, own = jax.nn.one_hot(data.neighbours, SPINS) * data.strengths[..., None], jnp.eye(SPINS)
    links, noise = ((adjacent * ratings[:, :DEGREE, :, k, None]).sum(axis=1) for k in range(2))
    far_link, background, _ = jnp.exp(rater.logs)
    two = links @ links * (1 - own)
    spread = links + far_link * (two + links @ two * (1 - own)) + background
    reach = ratings[:, None, DEGREE, :, 0] * own + ratings[:, None, DEGREE, :, 1] * spread
    return ((1 - data.members) @ noise * data.members) @ reach


def loss(rater: Rater, data: Survey) -> jax.Array:
    """Return the gamma deviance of the final errors, plus a little of that of each cluster's own errors."""
    above, floor = variances(rater, data) + 1e-6, jnp.exp(rater.logs[2])
    each = jnp.sqrt(above + floor)
    final = jnp.sqrt((data.members / (above * above) + 1).sum(axis=1) ** -0.5 + floor)
    own_deviance = data.members * (data.cluster_errors / each + jnp.log(each))
    return (data.final_errors / final + jnp.log(final)).mean() + 0.3 * own_deviance.mean()


def fit(rater: Rater, surveys: list[Survey], steps: int, seed: int) -> Rater:
    """Minimise the loss with Adam."""
    data = Survey(*map(np.concatenate, zip(*surveys, strict=True)))
    optimiser = optax.adam(optax.linear_schedule(0.015, 0, steps))

    @jax.jit  # type: ignore[untyped-decorator]
    def step(rater: Rater, state: optax.OptState, batch: Survey) -> tuple[Rater, optax.OptState]:
        updates, state = optimiser.update(jax.grad(loss)(rater, batch), state)
        return optax.apply_updates(rater, updates), state

    state = optimiser.init(rater)
    for rows in np.random.default_rng(seed).integers(len(data.edges), size=(steps, BATCH)):
        rater, state = step(rater, state, Survey(*(each[rows] for each in data)))
    return rater


def export(rater: Rater) -> Floats:
    """Return the rater's part of the C structure Settings."""
    return np.concatenate([np.ravel(part) for part in (*rater[:-1], jnp.exp(rater.logs))], dtype=np.float32)
