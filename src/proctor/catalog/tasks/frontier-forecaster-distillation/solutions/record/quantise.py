"""Converts a trained student into the tables that student.cpp reads."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from data import LENGTHS, Sampler
from network import BATCH, LAYERS, Array, Model, Network, Params, rows

BFLOAT16_LAYERS = {"fast": r"embed|head", "precise": r"embed|head|dec.\.(up|out)|dec3.down|enc.\.out"}


def calibrate(params: Params, batches: int) -> Params:
    """Return samples of each linear layer's input."""
    seen: dict[str, list[Array]] = defaultdict(list)
    model, sampler = Model(params), Sampler(0)

    def observe(name: str, x: Array, _: Array) -> None:
        seen[name].append(rows(x[sampler.rng.permutation(len(x))[:12]]).copy())

    for length in LENGTHS:
        network = Network(model, length, model.gradients(), observe)
        for windows in np.split(sampler.draw(batches * BATCH, length), batches):
            network.backward(0 * network.forward(windows))
    return {name: np.concatenate(parts) for name, parts in seen.items()}


def round_weights(weight: Array, inputs: Array) -> Array:
    """Round one column at a time, passing each one's error on to correlated columns."""
    covariance = np.cov(inputs.T)
    order = np.argsort(-np.diag(covariance))
    covariance = covariance[np.ix_(order, order)] + np.eye(len(order)) * 0.01 * (np.diag(covariance).mean() + 1)
    factor = np.linalg.cholesky(np.linalg.inv(covariance))
    columns = weight.T[order].astype(float)
    for i in range(len(order)):
        rounded = np.clip(np.rint(columns[i]), -127, 127)
        columns[i + 1 :] -= np.outer(factor[i + 1 :, i] / factor[i, i], columns[i] - rounded)
        columns[i] = rounded
    return columns[np.argsort(order)].T


def bfloat16(values: Array) -> Array:
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def export(params: Params, folder: Path) -> None:
    inputs = calibrate(params, 40)
    for variant, floating in BFLOAT16_LAYERS.items():
        fresh = folder / "fresh.npz"
        np.savez(fresh, *tables(params, inputs, floating))
        fresh.replace(folder / f"weights-{variant}.npz")


def tables(params: Params, inputs: Params, floating: str) -> list[Array]:
    """Return the fields of student.cpp's Model, in order. Layers whose names match `floating` stay in bfloat16."""
    fields: list[Array] = []

    def coding(name: str) -> tuple[Array, Array]:
        """Return the scale and zero that map a layer's inputs onto bytes."""
        low, high = inputs[name].min(0), inputs[name].max(0)
        if name.endswith(".down"):
            return 255 / np.maximum(high * 1.1, 0.3 * np.median(high)), 0 * low
        scale = 245 / np.maximum(high - low, 1e-2)
        return scale, 5 - low * scale

    def linear(name: str, gain: Array | float = 1.0) -> None:
        weight, bias, (in_scale, in_zero) = params[f"{name}.w"], params[f"{name}.b"], coding(name)
        if is_float := bool(re.match(floating, name)):
            words, scale = (
                bfloat16(weight[:, :18] if name in ("embed.up", "embed.skip") else weight),
                np.ones(len(bias)),
            )
        else:
            codes, scale = inputs[name] * in_scale + in_zero, np.abs(weight / in_scale).max(1) / 127 + 1e-20
            words = round_weights(weight / in_scale / scale[:, None], codes).astype(np.int8)
            bias = (
                bias
                + weight @ inputs[name].mean(0, dtype=float)
                - scale * (words @ np.rint(codes).mean(0, dtype=float))
            )
        words = np.ascontiguousarray(words).view(np.int32)
        fields.append(np.array([*words.shape[::-1], weight.shape[1], is_float]))
        fields.append(words.reshape(len(words) // 4, 4, -1).transpose(0, 2, 1).ravel())
        fields.extend(np.asarray(x, np.float32) for x in (scale * gain, bias * gain, in_scale, in_zero))

    def mlp(name: str) -> None:
        linear(f"{name}.up", 1.0 if re.match(floating, f"{name}.down") else coding(f"{name}.down")[0])
        linear(f"{name}.down")

    linear("embed.skip")
    mlp("embed")
    fields += [np.asarray(params[name], np.float32) for name in ("token.b", "start.b")]
    for stack, reader, mlps in ("enc", "qkv", (".old", ".new")), ("dec", "query", ("",)):
        for name in (f"{stack}{n}" for n in range(LAYERS)):
            linear(f"{name}.{reader}")
            linear(f"{name}.out")
            for suffix in mlps:
                mlp(name + suffix)
            fields.append(np.float32(params[f"{name}.pos"]).ravel())
    linear("head.skip")
    mlp("head")
    return fields
