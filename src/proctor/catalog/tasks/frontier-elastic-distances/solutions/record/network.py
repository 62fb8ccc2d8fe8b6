"""The encoder's parameters, in the layout that native/network.cpp reads."""

import math

import numpy as np
from tasks import Floats, Task, Weights

FEATURES = 48
WIDTH = 64
DEPTH = 5
GLOBAL = 8  # dimensions of the whole-series code, whose dot product is added to the path cost
GLOBAL_GAIN = 3.0

BLOCK_ROWS = {"taps": 3 * WIDTH, "context": WIDTH, "bias": 1, "project": WIDTH}
SHAPES = {  # the number of rows of each matrix; all have WIDTH columns
    "embed": FEATURES,
    "embed_bias": 1,
    **{f"{name}{layer}": rows for layer in range(DEPTH) for name, rows in BLOCK_ROWS.items()},
    **{f"{name}{side}": rows for side in range(2) for name, rows in (("head", WIDTH), ("head_bias", 1))},
}


def split(parameters: Floats) -> Weights:
    """Named views of the stacked parameters."""
    return dict(zip(SHAPES, np.split(parameters, np.cumsum(list(SHAPES.values()))[:-1]), strict=True))


def initial(task: Task, rng: np.random.Generator) -> Floats:
    """Random parameters, with the two heads mirrored so that similar tokens start out cheap to align."""
    parameters = np.zeros((sum(SHAPES.values()), WIDTH), np.float32)
    named = split(parameters)
    gains = {"embed": 0.7, "taps": 1.0, "context": 0.3, "project": 0.25, "head": 0.15}
    for name, matrix in named.items():
        matrix[:] = rng.standard_normal(matrix.shape) * gains.get(name.rstrip("0123456789"), 0) / math.sqrt(len(matrix))
    match, skip, bias = task.match, task.skip, task.code - 1
    query, reference = named["head0"], named["head1"]
    query[:, bias : bias + 2] = query[:, bias + 2 + GLOBAL :] = 0
    reference[:] = query
    reference[:, :bias] = -query[:, np.r_[:match, match + skip : bias, match : match + skip]]
    for side, sign in enumerate((-1, 1)):
        offsets = named[f"head_bias{side}"][0]
        offsets[bias + 1] = 32 / task.segments
        if skip:
            offsets[bias] = 0.1
        else:
            offsets[:match] = sign / math.sqrt(match)
            offsets[bias + 1] += 0.5
    return parameters


def pool(outputs: Floats, code: int) -> tuple[Floats, Floats]:
    """Each series' base cost and whole-series code, from the channels after the `code` that the lattice reads."""
    nodes = outputs.shape[-2]
    sums = np.ones(nodes, np.float32) @ outputs[..., code : code + 1 + GLOBAL]
    return sums[..., 0], sums[..., 1:] * (GLOBAL_GAIN / nodes)
