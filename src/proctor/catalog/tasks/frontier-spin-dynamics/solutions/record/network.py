"""The correcting network of correction.h in JAX, with its training and its export."""

import itertools

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import optax
from estimator import CHANNELS, EDGE_KINDS, FEATURES, FRAMES, NARROW, SPINS, WIDE, Floats
from numpy.typing import NDArray

Layers = list[tuple[jax.Array, jax.Array]]

OUTPUT_SCALE = 0.02
MESSAGES = EDGE_KINDS * CHANNELS
BATCH = 128  # magnets


def initial_layers(rng: np.random.Generator) -> Layers:
    """Return random weights and zero biases."""
    shapes = [
        (FEATURES, 2 * WIDE, 0.7),
        (WIDE + MESSAGES, 2 * NARROW, 1.0),
        (FEATURES + WIDE + MESSAGES + NARROW, FRAMES, 0.1),
    ]
    return [(jnp.asarray(rng.normal(size=(m, n)) * gain / m**0.5, jnp.float32), jnp.zeros(n)) for m, n, gain in shapes]


def gated(layer: tuple[jax.Array, jax.Array], values: jax.Array) -> jax.Array:
    """Apply a hidden layer."""
    signal, gate = jnp.split(values @ layer[0] + layer[1], 2, axis=1)
    return signal * jax.nn.relu(gate)


def forward(layers: Layers, inputs: jax.Array) -> jax.Array:
    """Return the corrections. Neighbours exchange messages after the first layer, and the last one sees everything."""
    features = inputs[..., :FEATURES].reshape(-1, FEATURES)
    edges = jnp.split(inputs[..., FEATURES:], EDGE_KINDS, axis=2)
    wide = gated(layers[0], features)
    sent = jnp.split(wide[:, :MESSAGES].reshape(-1, SPINS, MESSAGES), EDGE_KINDS, axis=2)
    received = [(matrix @ values).reshape(-1, CHANNELS) for matrix, values in zip(edges, sent, strict=True)]
    wide = jnp.concatenate([wide, *received], axis=1)
    weights, bias = layers[2]
    out = jnp.concatenate([features, wide, gated(layers[1], wide)], axis=1) @ weights + bias
    return OUTPUT_SCALE * out.reshape(-1, SPINS, FRAMES)


def fit(layers: Layers, inputs: NDArray[np.float16], targets: Floats, steps: int, rate: float, seed: int) -> Layers:
    """Minimise the absolute error, with Muon for the hidden layers' weights and Adam for the rest."""
    schedule = optax.join_schedules(
        [optax.linear_schedule(0, rate, 200), optax.linear_schedule(rate, 0, steps - 200)], [200]
    )
    optimiser = optax.multi_transform(
        {
            "muon": optax.contrib.muon(schedule, weight_decay=0.02, ns_steps=3),
            "adam": optax.adam(lambda t: 0.3 * schedule(t)),
        },
        [("muon", "adam"), ("muon", "adam"), ("adam", "adam")],
    )

    def loss(layers: Layers, x: jax.Array, y: jax.Array) -> jax.Array:
        return jnp.abs(forward(layers, x.astype(jnp.float32)) - y).mean() / OUTPUT_SCALE

    @jax.jit  # type: ignore[untyped-decorator]
    def step(layers: Layers, state: optax.OptState, x: jax.Array, y: jax.Array) -> tuple[Layers, optax.OptState]:
        updates, state = optimiser.update(jax.grad(loss)(layers, x, y), state, layers)
        return optax.apply_updates(layers, updates), state

    rng, state = np.random.default_rng(seed), optimiser.init(layers)
    epochs = (
        rng.permutation(len(targets))[: len(targets) // BATCH * BATCH].reshape(-1, BATCH) for _ in itertools.count()
    )
    for rows in itertools.islice(itertools.chain.from_iterable(epochs), steps):
        layers, state = step(layers, state, inputs.take(rows, axis=0), targets.take(rows, axis=0))
    return layers


def export(layers: Layers) -> NDArray[np.uint32]:
    """Return the C structure Network."""
    matrices, biases = [], []
    for (weights, bias), scale in zip(layers, (1, 1, OUTPUT_SCALE), strict=True):
        bits = np.asarray(weights * scale).astype(ml_dtypes.bfloat16).view(np.uint16).astype(np.uint32)
        matrices.append((bits[::2] | bits[1::2] << 16).ravel())
        biases.append(np.asarray(bias * scale, dtype=np.float32).view(np.uint32))
    return np.concatenate(matrices + biases)
