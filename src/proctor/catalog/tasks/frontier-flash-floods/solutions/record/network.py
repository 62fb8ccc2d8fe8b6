"""Coarsens a terrain into a network of reservoirs, and reads its first tables off fully recorded simulations."""

import heapq
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import simulator
from native import library
from router import FRAMES, GAUGES, KNOTS, TAPS, Array, Arrays
from scipy import sparse
from simulator import SIDE, ZONES

CELLS, FINE_STEPS = SIDE * SIDE, 90
ROW, COLUMN = np.divmod(np.arange(CELLS), SIDE)
ZONE = ROW // 24 * 4 + COLUMN // 24
LAND = (ROW % (SIDE - 1) > 0) & (COLUMN % (SIDE - 1) > 0)


@dataclass(frozen=True)
class Design:
    """The size of a network, and the knobs of its coarsening."""

    nodes: int
    edges: int
    backed: int  # of the edges, how many feel the level downstream
    steps: int = 10  # in a frame
    residence: float = 0.8  # nodes that empty in fewer steps than this are merged eagerly
    hillside: float = 0.03  # clusters shallower than this, in metres, may merge without touching
    near: float = 2.0  # extra importance of the cells around a gauge
    focus: tuple[float, ...] = (1.0,) * GAUGES  # the importance of each gauge


class Survey:
    """Whole grids of depth and discharge from a few storms. The last axis runs over their frames."""

    def __init__(self, catchment: str, count: int = 96) -> None:
        heights, self.gauges = simulator.terrain(catchment)
        self.bed = heights.ravel()
        rain, infiltration, roughness = simulator.draw(count, np.random.default_rng(5))
        fields = np.empty((count, FRAMES, 3, CELLS), dtype=np.float32)
        for arrays in zip(rain, infiltration, roughness, fields, strict=False):
            library(Path(__file__).with_name("survey.c")).survey(heights.ctypes, *(each.ctypes for each in arrays))
        self.depth, east, south = np.ascontiguousarray(fields.reshape(-1, 3, CELLS).transpose(1, 2, 0))
        cells = np.arange(CELLS)
        source, target = np.r_[cells - 1, cells - SIDE], np.r_[cells, cells]
        real = (source >= 0) & (LAND[source] | LAND[target])
        flux = np.concatenate([east, south])[real]
        forward = flux.mean(axis=1) >= 0  # each face points along its mean flow
        self.flux = flux * np.where(forward, 1, -1).astype(np.float32)[:, None]
        self.source, self.target = np.where(forward, [source[real], target[real]], [target[real], source[real]])
        self.smooth = np.repeat(np.sqrt(60 / roughness.reshape(count, -1)), FRAMES, axis=0).T
        net = np.pad(rain, ((0, 0), (0, 8), (0, 0), (0, 0))).astype(float) - infiltration[:, None]
        self.drying = net.reshape(-1, 16).T < 0
        self.rain = rain.mean() / 2 * 5 / 3.6e6


def importance(survey: Survey, design: Design) -> Array:
    """Estimate how much a unit of water in each cell moves the gauges, by flowing to them or backing up to them."""
    flux, depth = survey.flux.mean(axis=1), survey.depth.mean(axis=1)
    source, target = survey.source, survey.target
    supply = np.bincount(target, flux, CELLS) + survey.rain
    passing = sparse.csr_array(
        (flux / np.maximum(supply, np.bincount(source, flux, CELLS))[source], (source, target)), shape=(CELLS, CELLS)
    )
    drop = np.abs((survey.bed + depth)[source] - (survey.bed + depth)[target])
    backing = 0.97 * np.exp(-0.7 * drop / (np.minimum(depth[source], depth[target]) * 1.5 + 1e-4))
    result = np.zeros(CELLS)
    for gauge, focus in zip(survey.gauges, design.focus, strict=False):
        close = np.zeros(CELLS)
        close[gauge] = 1
        for _ in range(30):
            np.maximum.at(close, target, close[source] * backing)
            np.maximum.at(close, source, close[target] * backing)
        reach = close
        for _ in range(200):
            reach = np.maximum(close, passing @ reach)
        distance = np.hypot(ROW - ROW[gauge], COLUMN - COLUMN[gauge])
        result += focus * reach * (1 + design.near * np.exp(-distance / 4)) * depth[gauge] / (reach @ depth + 1)
    return np.asarray(result / result.mean() + 1e-4)


def cluster(survey: Survey, weight: Array, design: Design) -> Array:
    """Label the cells, by greedily merging the two clusters whose volumes are best told from their sum."""
    mean_flux = survey.flux.mean(axis=1)
    volume = {int(c): survey.depth[c] for c in np.flatnonzero(LAND)}
    ranked = {c: np.sort(v) for c, v in volume.items()}
    mean = {c: float(v.mean()) + 1e-5 for c, v in volume.items()}
    worth = {c: float(weight[c]) for c in volume}
    members = {c: [c] for c in volume}
    outflow = dict(enumerate(np.bincount(survey.source, mean_flux, CELLS) * FINE_STEPS / design.steps))
    links: dict[int, dict[int, float]] = {c: {} for c in volume}  # the mean exchange with each possible partner
    for a, b, flux in zip(
        survey.source.tolist(), survey.target.tolist(), mean_flux * FINE_STEPS / design.steps, strict=False
    ):
        if LAND[a] and LAND[b] and ZONE[a] == ZONE[b]:
            links[a][b] = links[b][a] = flux

    def offer(a: int, b: int) -> tuple[float, int, int]:
        combined = volume[a] + volume[b]
        order = np.argsort(combined)
        misplaced = volume[a][order] - np.interp(combined[order], ranked[a] + ranked[b], ranked[a])
        cost = float(misplaced @ misplaced) * (1 / mean[a] + 1 / mean[b])
        cost *= (worth[a] * mean[b] + worth[b] * mean[a]) / (mean[a] + mean[b])
        residence = min(mean[c] / max(outflow[c], 1e-9) for c in (a, b))
        return cost * min(1.0, residence / (2 * design.residence)) ** 6, a, b

    queue = [offer(a, b) for a in links for b in links[a] if a < b]
    heapq.heapify(queue)
    for new in itertools.count(CELLS):
        if len(volume) == design.nodes:
            break
        if len(volume) == int(1.6 * design.nodes):
            shallow = [c for c in volume if mean[c] < design.hillside * len(members[c])]
            for a, b in itertools.combinations(shallow, 2):
                if ZONE[members[a][0]] == ZONE[members[b][0]] and b not in links[a]:
                    links[a][b] = links[b][a] = 0.0
                    heapq.heappush(queue, offer(a, b))
        _, a, b = heapq.heappop(queue)
        while a not in volume or b not in volume:
            _, a, b = heapq.heappop(queue)
        volume[new], members[new] = volume.pop(a) + volume.pop(b), members.pop(a) + members.pop(b)
        ranked[new], mean[new] = np.sort(volume[new]), mean[a] + mean[b]
        worth[new] = (worth[a] * mean[a] + worth[b] * mean[b]) / mean[new]
        outflow[new], links[new] = outflow[a] + outflow[b] - links[a][b], {}
        for old in (a, b):
            del ranked[old]
            for other, flux in links.pop(old).items():
                if other not in (a, b):
                    del links[other][old]
                    links[other][new] = links[new][other] = links[new].get(other, 0.0) + flux
        for other in links[new]:
            heapq.heappush(queue, offer(new, other))

    depth = survey.depth.mean(axis=1)
    labels = np.zeros(CELLS, dtype=int)
    by_level = sorted(
        members.values(), key=lambda c: np.average((survey.bed + depth)[c], weights=depth[c] ** 2 + 1e-12)
    )
    for label, cells in enumerate(by_level, start=1):
        labels[cells] = label
    return labels


def knot_ratio(fill: Array, above: Array, below: Array) -> Array:
    """Return the ratio of two series' sums over the samples near each knot."""
    knots = np.arange(KNOTS)
    hats = (1 - np.abs(fill - knots[:, None])).clip(0)
    blur = 0.02 ** np.abs(knots - knots[:, None])
    return np.asarray(blur @ (hats @ above) / (blur @ (hats @ below) + 1e-30))


def rising_table(fill: Array, values: Array) -> Array:
    """Return a rising table that matches the quantiles of `fill` to those of `values`."""
    fill, values, knots = np.sort(fill), np.sort(values), np.arange(KNOTS)
    slope = (values[-8] - values[-200]) / (fill[-8] - fill[-200] + 1e-6)
    table = np.interp(knots, fill[:-7], values[:-7]) + slope * (knots - fill[-8]).clip(0)
    return np.asarray(table[0] + np.r_[0, np.cumsum(np.diff(table).clip(1e-4))])


def coarsen(survey: Survey, design: Design) -> Arrays:
    """Return a network's structure, and the starting values of its tables."""
    weight = importance(survey, design)
    labels = cluster(survey, weight, design)
    count = design.nodes + 1
    member = sparse.csr_array((np.ones(CELLS, dtype=np.float32), (labels, np.arange(CELLS))))
    zone = np.zeros(count, dtype=int)
    zone[labels] = ZONE
    depth, area = survey.depth.mean(axis=1), member.sum(axis=1)
    volume, wet_cells = member @ survey.depth, member @ (survey.depth > 1e-5).astype(np.float32)
    scale = (KNOTS - 1) ** 2 / (1.1 * volume.max(axis=1) + 1e-6)
    fill = np.sqrt(volume * scale[:, None])
    deep = depth.astype(float) ** 2 + 1e-12
    level = member @ (deep[:, None] * (survey.depth + survey.bed[:, None])) / (member @ deep)[:, None]
    stage = np.array([rising_table(*each) for each in zip(fill, level, strict=False)])
    level = np.array([np.interp(u, np.arange(KNOTS), table) for u, table in zip(fill, stage, strict=False)])
    wet = np.array(
        [knot_ratio(u, w * d, d * 1.0) for u, w, d in zip(fill, wet_cells, survey.drying[zone], strict=False)]
    )
    worth = member @ (weight * depth) / (member @ depth + 1e-9)

    # Sum the faces between each pair of nodes, and point the edge along the net flow, unless the two share a pool.
    a, b = labels[survey.source], labels[survey.target]
    faces = np.flatnonzero(a != b)
    pairs, which = np.unique((np.maximum(a, b) * count + np.minimum(a, b))[faces], return_inverse=True)
    summing = sparse.csr_array((np.sign(a - b)[faces].astype(np.float32), (which, faces)), shape=(len(pairs), len(a)))
    flux = summing @ survey.flux * (FINE_STEPS / design.steps)
    high, low = np.divmod(pairs, count)
    gap = (np.abs(flux * (level[high] - level[low]))).sum(axis=1) / (np.abs(flux).sum(axis=1) + 1e-20)
    pooled = (gap < level[low].std(axis=1)) & (level[high].std(axis=1) > 0.004) & (low > 0)
    downhill = (flux.mean(axis=1) >= 0) | (low == 0) | pooled
    source, target = np.where(downhill, [high, low], [low, high])
    flux[~downhill] *= -1

    # Keep the edges that matter most, and let them carry what the others did.
    size = np.abs(flux).mean(axis=1) + 1e-12
    share = size / np.bincount(source, size, count)[source]
    value = size * np.maximum(worth[source], worth[target])
    largest = np.zeros(count)
    np.maximum.at(largest, source, size)
    kept = np.argsort(-np.where(size == largest[source], np.inf, value * np.sqrt(share)))[: design.edges]
    source, target, flux, size, share, value = (each[kept] for each in (source, target, flux, size, share, value))
    flux /= np.bincount(source, share, count)[source, None]

    # Backed edges are those on which the level downstream has the most say.
    drop = level[source] - level[target]
    typical = (np.abs(flux) * drop).sum(axis=1) / (np.abs(flux).sum(axis=1) + 1e-20)
    say = (level[target].std(axis=1) / np.abs(typical).clip(1e-3)).clip(0, 3)
    say *= (source > target) & (target > 0) & (level[source].std(axis=1) > 0.004)
    contrary = (-flux).clip(0).sum(axis=1) / (np.abs(flux).sum(axis=1) + 1e-20)
    backed = np.zeros(len(source), dtype=bool)
    backed[np.argsort(-value * say**2 * (1 + 100 * contrary))[: design.backed]] = True
    backed &= say > 0
    order = np.lexsort((backed, source))
    source, target, flux, drop, backed = (each[order] for each in (source, target, flux, drop, backed))

    speed = np.empty((len(source), KNOTS))
    for e, i in enumerate(source):
        drive = fill[i] ** 3 * survey.smooth[zone[i]] * (2 * np.sqrt(np.abs(drop[e]).clip(2e-3)) if backed[e] else 1)
        moved = np.abs(flux[e]) if backed[e] else flux[e].clip(0)
        floor = 0.02 * moved.sum() / (drive.sum() + 1e-9) + 1e-15
        speed[e] = knot_ratio(fill[i], moved, drive).clip(floor, 400 * floor) * np.arange(KNOTS).clip(0.3)
    surface = (np.diff(np.arange(KNOTS) ** 2) / scale[:, None] / np.diff(stage))[:, 4:11].mean(axis=1).clip(0.5, area)
    degree = np.bincount(np.r_[source[backed], target[backed]], minlength=count).clip(2)
    push = np.minimum((surface / degree)[source], (surface / degree)[target])

    taps, zones = np.empty((GAUGES, TAPS), dtype=np.int32), np.empty((GAUGES, 3), dtype=np.int32)
    for g, cell in enumerate(survey.gauges):
        distance = np.hypot(ROW - ROW[cell], COLUMN - COLUMN[cell])
        closeness = member @ (np.sqrt(depth) * weight / (1 + distance) ** 3)
        closeness[0], closeness[labels[cell]] = -1, np.inf
        taps[g] = np.argsort(-closeness)[:TAPS]
        zones[g] = np.argsort(-np.bincount(ZONE, depth * weight / (1 + distance) ** 3))[:3]
    gauge = np.array([rising_table(fill[labels[cell]], survey.depth[cell]) for cell in survey.gauges])

    beyond = zone[np.where(target > 0, target, source)]
    beyond += ZONES**2 * (beyond == zone[source])  # see `Edge` in router.c
    counts = [np.bincount(source[kind], minlength=count) for kind in (~backed, backed)]
    tables = {
        "scale": scale,
        "area": area,
        "stage": stage,
        "wet": wet.clip(0.02 * area[:, None]),
        "speed": speed,
        "gauge": gauge,
    }
    tables |= {"push": push, "reverse": speed[:, 7] * 49 / (stage[source, 7] - stage[source, 0]).clip(0.1) * 0.3}
    return {name: each.astype(np.float32) for name, each in tables.items()} | {
        "node": np.column_stack([zone, *counts]).astype(np.int32),
        "edge": np.column_stack([target, beyond]).astype(np.int32),
        "taps": taps,
        "zones": zones,
        "steps": np.array(design.steps),
    }
