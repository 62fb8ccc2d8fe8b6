"""Shrinks the teacher into the student's starting point, keeping what its forecasts are most sensitive to."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from data import Sampler
from network import BATCH, HEADS, LAYERS, Array, Model, Network, Params, rows


@dataclass
class Shape:
    width: int = 128
    decoder_width: int = 160
    embed: int = 192
    keys: tuple[int, ...] = (8, 8, 16, 16)
    values: tuple[int, ...] = (16, 24, 24, 32)
    old: tuple[int, ...] = (128, 224, 256, 384)
    new: tuple[int, ...] = (224, 288, 256, 288)
    decoder: tuple[int, ...] = (256, 416, 352, 352)
    head: int = 128


def statistics(teacher: Params) -> tuple[Params, Params]:
    """Return each layer's moments of (input, 1), and of the gradient on the side where it meets the residual stream."""
    inputs: dict[str, Any] = defaultdict(float)
    gradients: dict[str, Any] = defaultdict(float)

    def observe(name: str, x: Array, dy: Array) -> None:
        x, dy = rows(x), rows(dy)
        if not name.endswith((".down", ".out")):
            dy = dy @ model.params[f"{name}.w"]
        x = np.hstack([x, np.ones_like(x[:, :1])]) * np.square(dy).sum(1, keepdims=True) ** 0.25
        inputs[name] += (x.T @ x).astype(float)
        gradients[name] += (dy.T @ dy).astype(float)

    model, sampler = Model(teacher), Sampler(0)
    for length, batches in (128, 40), (256, 70), (384, 20):
        network = Network(model, length, model.gradients(), observe)
        for windows in np.split(sampler.draw(batches * BATCH, length), batches):
            network.forward(windows)
            network.backward(sampler.rng.normal(size=(BATCH, 96)) + sampler.rng.normal(size=(BATCH, 3)).repeat(32, 1))
    return {name: m / (m[-1, -1] or 1) for name, m in inputs.items()}, dict(gradients)


def centred(moments: Array) -> Array:
    return np.asarray(moments[:-1, :-1] - np.outer(moments[-1, :-1], moments[-1, :-1]))


def root(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.sqrt(np.maximum(values, values[-1] * 1e-9)))


def truncate(first: Array, second: Array, rank: int) -> tuple[Array, Array]:
    """Return P and Q of `rank` rows, with (P a) . (Q b) near a . b for vectors of the given second moments."""
    a, b = root(first), root(second)
    u, s, vt = np.linalg.svd(a.T @ b)
    scale = s[:rank, None] ** -0.5
    return scale * vt[:rank] @ b.T, scale * u.T[:rank] @ a.T


def regress(moments: Array, projection: Array) -> Array:
    """Return the least-squares affine map from (projection x, 1) back to (x, 1)."""
    p = np.zeros((len(projection) + 1, len(moments)))
    p[:-1, :-1], p[-1, -1] = projection, 1
    gram = p @ moments @ p.T
    return np.linalg.solve(gram + np.diag(1e-4 * np.diag(gram) + 1e-12), p @ moments).T


def select(covariance: Array, outputs: Array, count: int) -> list[int]:
    """Greedily choose the neurons that explain most of `outputs @ neurons`."""
    left, cross = np.diag(covariance).copy(), outputs @ covariance
    chosen: list[int] = []
    ridge, basis = 1e-3 * left.mean(), np.zeros((count, len(left)))
    for step in range(count):
        gain = np.square(cross).sum(0) / (left + ridge)
        gain[chosen] = -1
        chosen.append(j := int(gain.argmax()))
        size = np.sqrt(left[j] + ridge * 1e-3)
        basis[step] = (covariance[j] - basis[:step, j] @ basis[:step]) / size
        cross -= np.outer(cross[:, j] / size, basis[step])
        left = np.maximum(left - basis[step] ** 2, 0)
    return chosen


def prune(teacher: Params, inputs: Params, gradients: Params, shape: Shape) -> Params:
    student = {name: value for name, value in teacher.items() if name.endswith(".pos")}

    def affine(name: str) -> Array:
        return np.column_stack([teacher[f"{name}.w"], teacher[f"{name}.b"]])

    def put(name: str, matrix: Array) -> None:
        student[f"{name}.w"], student[f"{name}.b"] = matrix[:, :-1], matrix[:, -1]

    def stream(readers: list[tuple[Array, Array]], width: int) -> Array:
        """Project a residual stream, such that its norm is that of the reconstruction."""
        moment = np.sum([c * np.sum(c * g) for c, g in readers], axis=0)
        encode, decode = truncate(moment, np.sum([g for _, g in readers], axis=0), width)
        encode = np.linalg.qr(decode.T)[1] @ encode
        return np.asarray(np.linalg.eigh(encode @ moment @ encode.T)[1].T[::-1] @ encode)

    def normed(moments: Array, projection: Array) -> Array:
        return np.asarray(
            projection / np.sqrt(np.trace(projection @ moments[:-1, :-1] @ projection.T) / len(projection))
        )

    def reader(name: str, projection: Array) -> Array:
        return affine(name) @ regress(inputs[name], normed(inputs[name], projection))

    def mlp(name: str, up: Array, write: Array, count: int) -> None:
        moments, down = inputs[f"{name}.down"], affine(f"{name}.down")
        chosen = select(centred(moments), root(gradients[f"{name}.down"]).T @ down[:, :-1], count)
        up, down = up[chosen], write @ down @ regress(moments, np.eye(1024)[chosen])
        balance = np.sqrt(np.linalg.norm(down[:, :-1], axis=0) / np.linalg.norm(up[:, :-1], axis=1) + 1e-9)
        balance = np.maximum(balance / np.median(balance), 0.1)
        put(f"{name}.up", up * balance[:, None])
        put(f"{name}.down", down / np.append(balance, 1))

    def readers(prefix: tuple[str, ...]) -> list[tuple[Array, Array]]:
        names = [n for n in inputs if n.startswith(prefix) and n.endswith(("up", "qkv", "query", "skip"))]
        return [(inputs[n][:-1, :-1], gradients[n]) for n in names]

    def diagonal(matrix: Array) -> Array:
        return np.asarray(sum(matrix[h * 256 : h * 256 + 256, h * 256 : h * 256 + 256] for h in range(HEADS)))

    pooled, pooled_gradient = np.zeros((257, 257)), np.zeros((256, 256))
    for name in (f"dec{n}.out" for n in range(LAYERS)):
        for h in range(HEADS):
            part = np.r_[h * 256 : h * 256 + 256, 1024]
            pooled += inputs[name][np.ix_(part, part)] / (HEADS * LAYERS)
        pooled_gradient += 2 * diagonal(teacher[f"{name}.w"].T @ gradients[name] @ teacher[f"{name}.w"])
    enc = stream([*readers(("enc",)), (pooled[:-1, :-1], pooled_gradient)], shape.width)
    dec = stream(readers(("dec", "head")), shape.decoder_width)
    encoded = normed(pooled, enc) * np.sqrt(np.trace(pooled) / 256)

    put("embed.skip", enc @ affine("embed.skip"))
    put("token", enc @ affine("token"))
    put("start", dec @ affine("start"))
    mlp("embed", affine("embed.up"), enc, shape.embed)
    for n in range(LAYERS):
        name, moments = f"enc{n}", inputs[f"enc{n}.qkv"]
        full = teacher[f"{name}.qkv.w"].reshape(HEADS, 3, 64, 256)
        small, out = reader(f"{name}.qkv", enc).reshape(HEADS, 3, 64, -1), teacher[f"{name}.out.w"]
        parts, mixing = [], np.zeros((HEADS, shape.values[n], HEADS, 64))
        for h, (q, k, _) in enumerate(full):
            head = slice(h * 64, h * 64 + 64)
            to_q, to_k = truncate(q @ moments[:-1, :-1] @ q.T, k @ centred(moments) @ k.T, shape.keys[n])
            sensitivity = out[:, head].T @ gradients[f"{name}.out"] @ out[:, head]
            value = truncate(centred(inputs[f"{name}.out"])[head, head], sensitivity, shape.values[n])[0]
            mixing[h, :, h] = value * np.linalg.norm(to_k @ small[h, 1]) / np.linalg.norm(value @ small[h, 2])
            parts += [to_q @ small[h, 0], to_k @ small[h, 1], mixing[h, :, h] @ small[h, 2]]
        put(f"{name}.qkv", np.vstack(parts))
        put(f"{name}.out", enc @ affine(f"{name}.out") @ regress(inputs[f"{name}.out"], mixing.reshape(-1, 256)))
        mlp(f"{name}.old", reader(f"{name}.old.up", enc), enc, shape.old[n])
        mlp(f"{name}.new", reader(f"{name}.new.up", enc), enc, shape.new[n])

        name = f"dec{n}"
        student[f"dec{n - 1}.down.b" if n else "start.b"] += dec @ affine(f"{name}.self") @ inputs[f"{name}.self"][-1]
        keys = np.kron(np.eye(HEADS), regress(pooled, encoded)[:-1, :-1].T)
        put(f"{name}.query", keys @ reader(f"{name}.query", dec))
        mixed = regress(inputs[f"{name}.out"], np.kron(np.eye(HEADS), encoded))
        put(f"{name}.out", dec @ affine(f"{name}.out") @ mixed)
        mlp(name, reader(f"{name}.up", dec), dec, shape.decoder[n])
    put("head.skip", reader("head.skip", dec))
    mlp("head", reader("head.up", dec), np.eye(96), shape.head)
    return student
