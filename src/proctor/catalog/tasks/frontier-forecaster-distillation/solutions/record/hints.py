"""Hint losses: linear probes of the student's hidden states should match probes of the teacher's."""

from pathlib import Path

import numpy as np
from data import LENGTHS, Sampler
from network import BATCH, HEADS, LAYERS, Array, Model, Network, Params, rows
from prune import centred, truncate


def with_probes(params: Params, weights: Params) -> Params:
    """Return the model with probes of the given affine maps."""
    return params | {f"{n}.probe.{k}": v for n, w in weights.items() for k, v in (("w", w[:, :-1]), ("b", w[:, -1]))}


def make_probes(teacher: Params, student: Params, inputs: Params, gradients: Params) -> tuple[Params, Params]:
    """Add probes to both: of the teacher's most influential directions, scaled for a student error near 1."""
    directions = {
        f"dec{n}": truncate(centred(inputs[f"dec{n}.up"]), gradients[f"dec{n}.up"], 64) for n in range(LAYERS)
    }
    heads = [(f"dec{n}.out", slice(h * 256, h * 256 + 256)) for n in range(LAYERS) for h in range(HEADS)]
    moment = sum(centred(inputs[name])[part, part] for name, part in heads)
    gradient = sum(teacher[f"{n}.w"][:, part].T @ gradients[n] @ teacher[f"{n}.w"][:, part] for n, part in heads)
    directions["enc"] = truncate(np.asarray(moment), np.asarray(gradient), 96)
    targets = {}
    for name, (encode, decode) in directions.items():
        metric = gradient if name == "enc" else gradients[f"{name}.up"]
        targets[name] = np.pad(encode * np.sqrt(np.diag(decode @ metric @ decode.T))[:, None], ((0, 0), (0, 1)))
    widths = {name: len(student["token.b" if name == "enc" else "start.b"]) for name in targets}
    identity = {name: np.eye(width, width + 1) for name, width in widths.items()}
    pair = Network(Model(with_probes(student, identity)), 256), Network(Model(with_probes(teacher, targets)), 256)
    seen: list[list[Params]] = [[], []]
    for windows in np.split(Sampler(0).draw(64 * BATCH, 256), 64):
        for network, states in zip(pair, seen, strict=False):
            network.forward(windows)
            states.append({name: rows(y).copy() for name, (y, _) in network.probes.items()})
    fitted = {}
    for name in targets:
        x, y = (np.concatenate([batch[name] for batch in states]).astype(float) for states in seen)
        x = np.column_stack([x, np.ones(len(x))])
        fit = np.linalg.solve(x.T @ x + 1e-3 * len(x) * np.eye(x.shape[1]), x.T @ y)
        error = np.linalg.norm(x @ fit - y, axis=1).mean()
        fitted[name], targets[name] = fit.T / error, targets[name] / error
    return with_probes(teacher, targets), with_probes(student, fitted)


def label_with_hints(teacher: Params, folder: Path, seed: int, rounds: int) -> None:
    """Write files of 128 batches. A row holds a batch's windows, forecasts and probes."""
    sampler, model = Sampler(seed), Model(teacher)
    networks = {length: Network(model, length) for length in LENGTHS}
    for number in range(rounds):
        length = (256, 128, 256, 384, 256, 128, 256)[number % 7]
        network, batches = networks[length], []
        for windows in np.split(sampler.draw(128 * BATCH, length), 128):
            parts = [windows, network.forward(windows), *(y for y, _ in network.probes.values())]
            batches.append(np.concatenate(parts, axis=None, dtype=np.float16))
        fresh = folder / f"fresh-{seed}.npy"
        np.save(fresh, batches)
        fresh.replace(folder / f"hints-{length}-{seed}-{number}.npy")


def set_hint_gradients(network: Network, hints: Array, weight: float) -> None:
    """The loss is each probe's distance from its hint; the encoder's tokens count as the decoder attends to them."""
    attention = np.asarray(sum(network.shares)).sum(1).transpose(1, 0, 2).reshape(-1, 1, 16) / (HEADS * LAYERS)
    for name, (y, dy) in network.probes.items():
        np.subtract(y, hints[: y.size].reshape(y.shape), out=dy)
        distance = np.sqrt(np.einsum("bfl,bfl->bl", dy, dy)[:, None] + 0.05)
        dy *= weight * (attention if name == "enc" else 1 / LAYERS) / distance
        hints = hints[y.size :]
