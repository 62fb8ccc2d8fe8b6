"""Estimates elastic distances by shortest paths through a small learned lattice, corrected by some exact distances."""

import time
from dataclasses import dataclass

import correction
import network
import numpy as np
from kernels import LANES, Kernels
from smoothing import smooth
from tasks import Floats, Ints, Words, recognise

IMPORTED = time.process_time(), time.monotonic()
CLOCK_ALLOWANCE = 9.5  # seconds by the clock that count as one second of the budget

# Seconds of the budget, of the 4 allowed.
LATTICE_DEADLINE = 3.4
SMOOTHING_DEADLINE = 3.4
SAMPLING_DEADLINE = 3.4

ENCODER_BATCH = 20
ROW_BATCH = 100
LANDMARK_GROUPS = 10
SAMPLE_BATCH = 800


@dataclass
class Encoded:
    words: Words  # the lattice's codes
    base: Floats  # what each series adds to its path costs
    whole: Floats  # whole-series codes
    summaries: Floats  # mean tokens and encoder outputs


def spent() -> float:
    """The budget used since this module was imported: processor time, or clock time on a very busy machine."""
    return max(time.process_time() - IMPORTED[0], (time.monotonic() - IMPORTED[1]) / CLOCK_ALLOWANCE)


def encode(kernels: Kernels, series: Floats, side: int, centre: Floats, spread: Floats) -> Encoded:
    task, parts = kernels.task, []
    mean = np.full(task.segments + 1, 1 / (task.segments + 1), np.float32)
    for start in range(0, len(series), ENCODER_BATCH):
        tokens = kernels.tokenize(series[start : start + ENCODER_BATCH])
        tokens -= centre
        tokens /= spread
        outputs = kernels.encode(tokens, side)
        words, offsets = kernels.quantize(outputs, side)
        base, whole = network.pool(outputs, task.code)
        summaries = np.hstack([mean @ tokens[..., 16:], mean @ outputs[..., : task.code + 1], whole])
        parts.append((words, base + offsets / task.scale**2, whole, summaries))
    return Encoded(*(np.concatenate(each) for each in zip(*parts, strict=True)))


def path_costs(kernels: Kernels, queries: Words, references: Words) -> Floats:
    """All path costs. If time runs out, the remaining rows are regressed on their first columns."""
    groups = np.ascontiguousarray(references.reshape(-1, LANES, *references.shape[1:]).transpose(0, 2, 3, 1))
    costs = np.empty((len(queries), len(references)), np.float32)
    done = 0
    while done < len(queries) and (done < 4 * ROW_BATCH or spent() < LATTICE_DEADLINE):
        kernels.all_paths(queries[done : done + ROW_BATCH], groups, costs[done : done + ROW_BATCH])
        done += ROW_BATCH
    if done < len(queries):
        landmarks = np.empty((len(queries) - done, LANDMARK_GROUPS * LANES), np.float32)
        kernels.all_paths(queries[done:], groups[:LANDMARK_GROUPS], landmarks)
        known = costs[:done, : landmarks.shape[1]].astype(np.float64)
        centre = known.mean(axis=0)
        inverse = np.linalg.solve((known - centre).T @ (known - centre) + np.eye(len(centre)), (known - centre).T)
        slopes = inverse.astype(np.float32) @ costs[:done]
        costs[done:] = (landmarks - centre).astype(np.float32) @ slopes + costs[:done].mean(axis=0)
    return costs


def lattice_distances(kernels: Kernels, left: Encoded, right: Encoded) -> Floats:
    task = kernels.task
    out = path_costs(kernels, left.words, right.words)
    a = np.column_stack([left.whole, left.base, np.ones_like(left.base)]) * np.float32(task.unit)
    b = np.column_stack([right.whole, np.ones_like(right.base), right.base])
    for start in range(0, len(out), ROW_BATCH):
        part = out[start : start + ROW_BATCH]
        part *= task.unit / task.scale**2
        part += a[start : start + ROW_BATCH] @ b.T
        np.maximum(part, task.unit, out=part)
        if task.power == 2:
            np.sqrt(part, out=part)
    return out


def sample(kernels: Kernels, queries: Floats, references: Floats) -> tuple[Ints, Ints, Floats]:
    """Exact distances of random pairs, spread evenly over rows and columns, for as long as time allows."""
    rng = np.random.default_rng(0)
    parts: list[tuple[Ints, Ints, Floats]] = []
    while True:
        all_rows, all_columns = rng.permutation(len(queries)), rng.permutation(len(references))
        for start in range(0, len(all_rows), SAMPLE_BATCH):
            rows, columns = all_rows[start : start + SAMPLE_BATCH], all_columns[start : start + SAMPLE_BATCH]
            parts.append((rows, columns, kernels.exact(queries, references, rows, columns)))
            if spent() > SAMPLING_DEADLINE:
                rows, columns, exact = (np.concatenate(each) for each in zip(*parts, strict=True))
                return rows, columns, exact


def distances(kind: str, queries: Floats, references: Floats) -> Floats:
    """Estimate the distance from each query to each reference, as an array of shape (4000, 4000)."""
    queries, references = (np.ascontiguousarray(each, np.float32) for each in (queries, references))
    kernels = Kernels(recognise(kind, queries))
    weights = dict(np.load(kernels.task.weights))
    kernels.load_encoder(weights["parameters"])
    left = encode(kernels, queries, 0, weights["centre"], weights["spread"])
    right = encode(kernels, references, 1, weights["centre"], weights["spread"])
    out = lattice_distances(kernels, left, right)
    if kernels.task.noise and spent() < SMOOTHING_DEADLINE:
        smooth(kernels, out)

    rows, columns, exact = sample(kernels, queries, references)
    a, b = correction.fit(left.summaries, right.summaries, rows, columns, exact / out[rows, columns] - 1)
    for start in range(0, len(out), ROW_BATCH):
        out[start : start + ROW_BATCH] *= 1 + a[start : start + ROW_BATCH] @ b.T
    return out
