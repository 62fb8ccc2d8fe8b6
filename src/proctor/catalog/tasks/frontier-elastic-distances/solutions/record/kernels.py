"""Bindings to the compiled code in native/."""

import ctypes

import numpy as np
from network import FEATURES, WIDTH
from tasks import KINDS, Floats, Ints, Task, Words

LANES = 16


class Kernels:
    """The native routines for one task. All arrays must be contiguous."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.library = ctypes.CDLL(str(task.library))

    def exact(self, queries: Floats, references: Floats, rows: Ints, columns: Ints) -> Floats:
        """Full-resolution distances, good to about 0.04%, for a multiple of 32 pairs."""
        out = np.empty(len(rows), np.float32)
        kind, band = KINDS.index(self.task.kind), self.task.exact_band
        pairs = len(out), rows.ctypes, columns.ctypes
        self.library.exact(kind, band, queries.ctypes, references.ctypes, *pairs, out.ctypes)
        return out

    def tokenize(self, series: Floats) -> Floats:
        task = self.task
        out = np.empty((len(series), task.segments + 1, FEATURES), np.float32)
        self.library.tokenize(series.ctypes, len(series), task.segments, ctypes.c_float(task.evenness), out.ctypes)
        return out

    def load_encoder(self, parameters: Floats) -> None:
        self.library.load_encoder(parameters.ctypes)

    def encode(self, tokens: Floats, side: int) -> Floats:
        """The encoder's outputs for queries (side 0) or references (side 1)."""
        out = np.empty((*tokens.shape[:2], WIDTH), np.float32)
        self.library.encode(tokens.ctypes, len(tokens), side, out.ctypes)
        return out

    def encode_backward(self, slopes: Floats, side: int, gradient: Floats) -> None:
        """Add to `gradient`, given the gradient for the result of the last `encode` on this side."""
        self.library.encode_backward(slopes.ctypes, side, gradient.ctypes)

    def quantize(self, outputs: Floats, side: int) -> tuple[Words, Floats]:
        """Codes for `all_paths`, and what each series adds to its results."""
        words = np.empty((*outputs.shape[:2], self.task.code // 4 + (self.task.skip > 0)), np.int32)
        offsets = np.empty(len(outputs), np.float32)
        scale = ctypes.c_float(self.task.scale)
        self.library.quantize(outputs.ctypes, len(outputs), WIDTH, side, scale, words.ctypes, offsets.ctypes)
        return words, offsets

    def all_paths(self, queries: Words, groups: Words, out: Floats) -> None:
        """The least path cost from each query to each reference. `groups` has 16 references along its last axis."""
        self.library.all_paths(queries.ctypes, len(queries), groups.ctypes, len(groups), out.ctypes)

    def nearest(self, profiles: Floats, count: int) -> Words:
        """The indices of each profile itself and its nearest others, `count` in all."""
        out = np.empty((len(profiles), count), np.int32)
        points = np.ascontiguousarray(profiles)
        groups = np.ascontiguousarray(points.reshape(-1, LANES, points.shape[1]).transpose(0, 2, 1))
        self.library.nearest(points.ctypes, groups.ctypes, *points.shape, count, out.ctypes)
        return out

    def blend(self, matrix: Floats, axis: int, sources: Words, weights: Floats) -> None:
        """Replace each row (axis 0) or column (axis 1) of the square matrix by a weighted sum of its `sources`."""
        self.library.blend(matrix.ctypes, axis, *sources.shape, sources.ctypes, weights.ctypes)

    def forward(self, queries: Floats, references: Floats) -> Floats:
        """The least path costs between the codes of a training block."""
        out = np.empty((len(queries), len(references)), np.float32)
        self.library.forward(queries.ctypes, references.ctypes, out.ctypes)
        return out

    def backward(self, queries: Floats, references: Floats, slopes: Floats) -> Floats:
        """The gradients for both sets of codes, given those for the result of the last `forward`."""
        out = np.zeros((2, *queries.shape), np.float32)
        self.library.backward(queries.ctypes, references.ctypes, slopes.ctypes, out[0].ctypes, out[1].ctypes)
        return out
