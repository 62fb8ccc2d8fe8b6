"""Fits a network's tables and its gauges' perceptrons to simulated depths, by SOAP through the router's adjoint."""

import time

import numpy as np
from router import FRAMES, GAUGES, HIDDEN, INPUTS, KNOTS, LANES, RECALLED, TAPS, Array, Arrays, Router, library
from soap import Soap

HEAD_SCALE = 0.02  # as in router.c
STRIDE = 5  # one time step in so many adds to the gradient
LIMIT, PENALTY = 3.0, 2.0  # the bound on a node's adjoint, and the price of its oscillating, over its usual peak
BOUNDS = {
    "mix": (0, 1),
    "flat": (-0.4, 0.9),
    "tilt": (-0.08, 0.05),
    "reverse": (-6, 4),
    "damp": (-5, 5),
    "lean": (-6, 6),
}
BLOCK = 192  # rows that the optimiser decorrelates together
# Each table shares a row of the optimiser's matrix with the scalars that belong to it.
EDGE_SCALARS = ("push", "reverse", "mix", "flat", "tilt", "damp", "lean", "offset")
ROWS = (("speed", *EDGE_SCALARS), ("stage", "datum"), ("wet", "area"))
WIDTH = KNOTS + len(EDGE_SCALARS)
HEAD = ("first", "second", "third", "gauge")
RATES = {
    "area": 0.3,
    "stage": 0.5,
    "datum": 0.1,
    "wet": 2.0,
    "speed": 1.0,
    "gauge": 0.02,
    "push": 1.5,
    "reverse": 1.5,
    "mix": 1.0,
    "flat": 1.0,
    "first": 2.5,
    "second": 2.5,
    "third": 0.7,
    "tilt": 0.1,
    "damp": 3.0,
    "lean": 4.0,
    "offset": 0.15,
}


def smooth_basis() -> Array:
    """Return the modes of hats of several widths, so that a table can move as a whole more easily than knot by knot."""
    knots = np.arange(KNOTS)
    rows = [np.ones((1, KNOTS))]
    for width, height in ((7.5, 0.7), (3, 0.6), (1, 0.5)):
        rows.append(height * (1 - np.abs(knots - np.arange(0, KNOTS, width)[:, None]) / width).clip(0))
    _, sizes, modes = np.linalg.svd(np.concatenate(rows), full_matrices=False)
    return np.asarray((sizes[:, None] * modes).astype(np.float32))


def piece_matrix(extrapolate: bool) -> Array:
    """Return the linear map from a table's values at the knots to the C struct `Table`."""
    values = np.eye(KNOTS)
    slope = np.diff(values, axis=1)
    slope = np.column_stack([slope, slope[:, -1] * extrapolate])
    return np.column_stack([values - slope * np.arange(KNOTS), slope]).astype(np.float32)


BASIS, LEVELLED, EXTENDED = smooth_basis(), piece_matrix(False), piece_matrix(True)
SUMS = np.triu(np.ones((KNOTS, KNOTS), dtype=np.float32))
SUMS -= SUMS[:, 6:7]  # a stage table pivots about a typical fill


class Learner:
    """The free parameters of a network, which mostly scale the starting tables of `coarsen`."""

    def __init__(self, start: Arrays) -> None:
        self.start, rng = start, np.random.default_rng(0)
        nodes, edges = len(start["node"]), len(start["edge"])
        self.rises = np.diff(start["stage"], axis=1, prepend=start["stage"][:, :1])
        self.range = (start["stage"][:, 12] - start["stage"][:, 0]).clip(0.05)
        source, target = np.repeat(np.arange(nodes), start["node"][:, 1:].sum(axis=1)), start["edge"][:, 0]
        self.drop = np.abs(start["stage"][source, 7] - start["stage"][target, 7]).clip(0.03)
        free: Arrays = {name: np.zeros((len(start[name]), len(BASIS))) for name in ("stage", "wet", "speed", "gauge")}
        free |= {name: np.zeros(nodes) for name in ("area", "datum")}
        free |= {name: np.zeros(edges) for name in EDGE_SCALARS} | {"mix": np.full(edges, 0.2)}
        free["first"] = rng.normal(size=(GAUGES, HIDDEN, INPUTS + 1)) / np.sqrt(INPUTS)
        free["second"] = rng.normal(size=(GAUGES, HIDDEN, HIDDEN + 1)) / np.sqrt(HIDDEN)
        free["third"] = np.zeros((GAUGES, 1, HIDDEN + 1))
        self.free = {name: each.astype(np.float32) for name, each in free.items()}
        self.usual = np.full(nodes, 0.5, dtype=np.float32)  # a typical peak of the derivative by a node's volume
        self.router = Router(self.model())
        self.layers = [np.ones((GAUGES, n + 1, FRAMES * LANES), dtype=np.float32) for n in (INPUTS, HIDDEN, HIDDEN)]

    def model(self) -> Arrays:
        """Return the arrays that the router runs on. The tables' values at their knots are kept in `self.values`."""
        free, start = self.free, self.start
        values = self.values = {name: start[name] * np.exp(free[name] @ BASIS) for name in ("wet", "speed")}
        values |= {name: start[name] * np.exp(free[name]) for name in ("area", "push", "reverse")}
        values["damp"] = 0.05 * np.exp(free["damp"])
        values["lean"] = 0.15 * start["push"] / self.drop * np.exp(free["lean"])
        values["wet"][:, 0] = 0
        values["stage"] = self.rises * np.exp(free["stage"] @ BASIS)
        values["gauge"] = start["gauge"] + free["gauge"] @ BASIS
        stage = values["stage"] @ SUMS @ EXTENDED
        stage[:, :KNOTS] += (start["stage"][:, 6] + self.range * free["datum"])[:, None]
        mix, flat = free["mix"], free["flat"]
        weights = [(1 - flat) * (1 - mix), (1 - flat) * mix, flat, free["tilt"], values["push"], values["reverse"]]
        weights += [1 / (1 + values["damp"]), values["lean"], self.drop * free["offset"]]
        return {name: start[name] for name in ("node", "edge", "taps", "zones", "scale", "steps")} | {
            "area": values["area"],
            "weights": np.column_stack(weights),
            "stage": stage,
            "wet": values["wet"] @ LEVELLED,
            "speed": values["speed"] @ LEVELLED,
            "gauge": values["gauge"] @ EXTENDED,
            **{name: free[name] for name in ("first", "second", "third")},
        }

    def gradient(self, storms: list[Array], depths: Array) -> tuple[float, Arrays]:
        """Return the mean absolute error of one batch, and its gradient by the free parameters."""
        for name, each in self.model().items():
            if name in self.router.arrays:
                self.router.arrays[name][...] = each
        library().forward(self.router.struct.ctypes, *(each.ctypes for each in storms), self.layers[0].ctypes)
        error, by_tap, result = self._head(depths.transpose(2, 1, 0).reshape(GAUGES, -1))

        free, values = self.free, self.values
        raw = {name: np.zeros_like(self.router.arrays[name]) for name in ("area", "weights")}
        raw |= {name: np.zeros_like(values[name]) for name in ("stage", "wet", "speed")}
        peak = np.zeros((len(self.usual), LANES), dtype=np.float32)
        extras = [peak, LIMIT * self.usual, PENALTY * self.usual]
        pointers = np.array([each.ctypes.data for each in [*raw.values(), *extras]], dtype=np.int64)
        library().backward(self.router.struct.ctypes, len(raw["speed"]), STRIDE, by_tap.ctypes, pointers.ctypes)
        high = np.sort(peak)[:, -6]
        self.usual *= np.where(high.clip(0.1 * np.median(high)) > self.usual, np.float32(1.02), np.float32(0.97))
        own, other, fixed, result["tilt"], raw["push"], raw["reverse"], keep, raw["lean"], offset = raw["weights"].T
        raw["damp"], result["offset"] = -keep / np.square(1 + values["damp"]), offset * self.drop
        result["datum"] = raw["stage"].sum(axis=1) * self.range
        raw["stage"] = raw["stage"] @ SUMS.T
        result |= {name: (raw[name] * values[name]) @ BASIS.T for name in ("stage", "wet", "speed")}
        result |= {name: raw[name] * values[name] for name in ("area", "push", "reverse", "damp", "lean")}
        result["mix"] = (1 - free["flat"]) * (other - own)
        result["flat"] = fixed - (1 - free["mix"]) * own - free["mix"] * other
        return error, result

    def _head(self, truth: Array) -> tuple[float, Array, Arrays]:
        """Run the gauges' tables and perceptrons, and return the error and its derivatives by the taps and weights."""
        free, (inputs, first, second) = self.free, self.layers
        np.maximum(free["first"] @ inputs, 0, out=first[:, :-1])
        np.maximum(free["second"] @ first, 0, out=second[:, :-1])
        fill = (inputs[:, 0] + 1.5) / 0.3
        piece = fill.astype(int).clip(0, KNOTS - 2)
        part, piece = fill - piece.astype(np.float32), piece + KNOTS * np.arange(GAUGES)[:, None]
        table = self.values["gauge"].ravel()
        slope = table[piece + 1] - table[piece]
        depth = table[piece] + slope * part + HEAD_SCALE * (free["third"] @ second)[:, 0]
        miss = depth.clip(0) - truth
        by_depth = (miss / 1e-4).clip(-1, 1)

        by_table = sum(
            np.bincount((piece + k).ravel(), (by_depth * share).ravel(), table.size)
            for k, share in enumerate((1 - part, part))
        )
        by_third = HEAD_SCALE * by_depth[:, None]
        by_second = free["third"][:, 0, :-1, None] * by_third * (second[:, :-1] > 0)
        by_first = free["second"][:, :, :-1].mT @ by_second * (first[:, :-1] > 0)
        by_tap = 0.3 * free["first"][:, :, :TAPS].mT @ by_first
        by_recalled = 0.3 * free["first"][:, :, TAPS : TAPS + RECALLED].mT @ by_first
        by_tap[:, :RECALLED, :-LANES] += by_recalled[:, :, LANES:]
        by_tap[:, 0] += by_depth * slope
        result = {"first": by_first @ inputs.mT, "second": by_second @ first.mT, "third": by_third @ second.mT}
        result["gauge"] = np.reshape(by_table, (GAUGES, KNOTS)).astype(np.float32) @ BASIS.T
        return float(np.abs(miss).mean()), by_tap, result

    def _blocks(self) -> dict[str, Array]:
        """Place the network's parameters in a stack of matrices, with neighbours in the same one."""
        node = self.start["node"]
        nodes = np.arange(len(node))
        owners = np.repeat(nodes, node[:, 1:].sum(axis=1)), nodes, nodes
        owner = np.concatenate(owners)
        rows = np.split(
            np.argsort(np.lexsort((owner, node[owner, 0] % 4 * 4 + node[owner, 0] // 4))),
            np.cumsum([len(each) for each in owners[:-1]]),
        )
        places = {}
        for (table, *scalars), row in zip(ROWS, rows, strict=False):
            places[table] = row[:, None] * WIDTH + np.arange(KNOTS)
            places |= {name: row * WIDTH + KNOTS + k for k, name in enumerate(scalars)}
        return places

    def fit(self, storms: list[Array], depths: Array, seconds: float, rate: float) -> None:
        """Train for some seconds, with a learning rate that falls to nothing."""
        rng, began = np.random.default_rng(), time.monotonic()
        places = self._blocks()
        shape = (1 + max(each.max() for each in places.values()) // (BLOCK * WIDTH), BLOCK, WIDTH)
        body, heads = Soap(shape, 100), {name: Soap(np.atleast_3d(self.free[name]).shape, 40) for name in HEAD}
        errors, reported = [], 0
        while (progress := (time.monotonic() - began) / seconds) < 1:
            batch = rng.integers(len(depths), size=LANES)
            error, gradients = self.gradient([each[batch] for each in storms], depths[batch])
            errors.append(error)
            packed = np.zeros(np.prod(shape), dtype=np.float32)
            for name, place in places.items():
                packed[place] = RATES[name] * gradients[name]
            packed = body.direction(packed.reshape(shape)).ravel()
            directions = {name: packed[place] for name, place in places.items()}
            directions |= {name: soap.direction(np.atleast_3d(gradients[name])) for name, soap in heads.items()}
            size = rate * min(1, len(errors) / 250) * (1 - progress) ** 1.3
            for name, each in self.free.items():
                each -= size * RATES[name] * directions[name].reshape(each.shape)
            for name, bounds in BOUNDS.items():
                self.free[name].clip(*bounds, out=self.free[name])
            if progress * 10 > reported + 0.98:
                print(f"step {len(errors)}: error {1000 * np.mean(errors[-300:]):.3f} mm", flush=True)
                reported += 1
