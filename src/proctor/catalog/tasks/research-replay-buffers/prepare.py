"""Draws the worlds of every sub-task, and writes each as a table with secret names for its states and actions."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Random = np.random.Generator

WORLDS = 120
STARTS = 128
HORIZON = 100
DISCOUNT = 0.97
TILINGS = 4
# In order round the compass, so that the neighbours of a move are the moves at right angles to it.
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])


@dataclass(frozen=True)
class World:
    outcomes: Ints  # (state, action, outcome): next states, all equally likely
    rewards: Floats  # (state,): paid on entering it
    terminal: Bools  # (state,)
    starts: Ints
    features: Ints  # (state, feature): the learner's weights that the state uses


def with_one_goal(outcomes: Ints, goal: int, starts: Ints) -> World:
    """A world whose learner keeps a table: each state is its own feature."""
    states = np.arange(len(outcomes))
    return World(outcomes, (states == goal).astype(np.float64), states == goal, starts[starts != goal], states[:, None])


def with_traps(world: World, traps: Bools, cost: float) -> World:
    starts = world.starts[~traps[world.starts]]
    return replace(world, rewards=world.rewards - cost * traps, terminal=world.terminal | traps, starts=starts)


def open_grid(size: int) -> Ints:
    """The cell that each move leads to from each cell of a square without inner walls."""
    cells = np.stack(np.divmod(np.arange(size * size), size), axis=1)
    reached = np.clip(cells[:, None] + MOVES, 0, size - 1)
    moves: Ints = reached[..., 0] * size + reached[..., 1]
    return moves


def blocked(moves: Ints, walls: Bools) -> Ints:
    return np.where(walls[moves], np.arange(len(moves))[:, None], moves)


def carve(rng: Random, size: int, loops: float) -> Ints:
    """A maze by Kruskal's algorithm, in which a share `loops` of the walls that remain is then taken down."""
    neighbours = open_grid(size)
    moves = np.repeat(np.arange(size * size)[:, None], 4, axis=1)
    region = np.arange(size * size)
    for cell, move in rng.permutation([(cell, move) for cell in range(size * size) for move in (1, 2)]):
        other = neighbours[cell, move]
        # A move off the edge leads to the cell itself, and opening it would close the passage on the opposite side.
        if other != cell and (region[cell] != region[other] or rng.random() < loops):
            moves[cell, move], moves[other, (move + 2) % 4] = other, cell
            region[region == region[other]] = region[cell]
    return moves


def maze(rng: Random, size: int, slippery: bool = False) -> World:
    moves = carve(rng, size, loops=0.15)
    veers = np.array([0] * 8 + [-1, 1] if slippery else [0])
    outcomes = moves[:, (np.arange(4)[:, None] + veers) % 4]
    return with_one_goal(outcomes, int(rng.integers(size * size)), np.arange(size * size))


def exits(rng: Random) -> World:
    """A maze with four exits of which one pays and three cost. Each is in a dead end, so none cuts off another."""
    while True:
        moves = carve(rng, 10, loops=0.15)
        cells = np.arange(len(moves))
        dead_ends = cells[(moves != cells[:, None]).sum(axis=1) == 1]
        if len(dead_ends) >= 4:
            break
    goal, *decoys = rng.choice(dead_ends, 4, replace=False)
    return with_traps(with_one_goal(moves[..., None], goal, cells), np.isin(cells, decoys), cost=0.5)


def lava(rng: Random) -> World:
    """A field crossed by two streams of lava, each with two fords."""
    size = 11
    burning = np.zeros((size, size), dtype=bool)
    for row in (rng.integers(2, 5), rng.integers(6, 9)):
        burning[row] = True
        burning[row, rng.choice(size, 2, replace=False)] = False
    world = with_one_goal(open_grid(size)[..., None], int(rng.integers(size)), np.arange(size * size))
    return with_traps(world, burning.ravel(), cost=0.0)


def door_key(rng: Random) -> World:
    """Two rooms. The second copy of the cells is for a walker who holds the key, and only there is the door open."""
    size = 9
    cells = np.arange(size * size)
    column, wall = cells % size, rng.integers(3, 6)
    door = rng.integers(size) * size + wall
    key, goal = rng.choice(cells[column < wall]), rng.choice(cells[column > wall])
    without = blocked(open_grid(size), column == wall)
    without[without == key] += len(cells)
    holding = blocked(open_grid(size), (column == wall) & (cells != door)) + len(cells)
    starts = np.concatenate([cells[(column < wall) & (cells != key)], cells[column != wall] + len(cells)])
    return with_one_goal(np.concatenate([without, holding])[..., None], int(goal) + len(cells), starts)


def network(rng: Random) -> World:
    """One-way links between 300 places. The first action follows a ring, so the goal is in reach of them all."""
    places = np.arange(300)
    moves = np.column_stack([np.roll(places, -1), rng.integers(len(places), size=(len(places), 2))])
    return with_one_goal(moves[..., None], 0, places)


def cell_world(
    rng: Random,
    shape: tuple[int, ...],
    limits: Floats,
    actions: int,
    advance: Callable[[Floats, Ints], tuple[Floats, Bools]],
    final_reward: float,
    start_within: float,
) -> World:
    """Cuts the box from -limits to limits into cells. The outcomes of a cell are those of four points drawn in it.

    `advance` gives the next points and whether the episode ends, which is one more state. Episodes start in the
    middle share `start_within` of each axis.
    """
    cells = np.indices(shape).reshape(len(shape), -1).T
    end = len(cells)
    inside = (cells[:, None, None] + rng.random((end, actions, 4, len(shape)))) / shape
    points, ended = advance((2 * inside - 1) * limits, np.arange(actions)[:, None])
    reached = np.clip(((points / limits + 1) / 2 * shape).astype(np.int64), 0, np.array(shape) - 1)
    outcomes = np.where(ended, end, np.ravel_multi_index(tuple(np.moveaxis(reached, -1, 0)), shape))

    widths = np.maximum(2, np.array(shape) // 6)
    tiles = tuple(np.array(shape) // widths + 2)
    features = np.zeros((end + 1, TILINGS), dtype=np.int64)
    for tiling in range(TILINGS):
        shifted = (cells + rng.integers(widths)) // widths
        features[:end, tiling] = np.ravel_multi_index(tuple(shifted.T), tiles) + tiling * np.prod(tiles)

    terminal = np.arange(end + 1) == end
    starts = np.flatnonzero((np.abs(2 * (cells + 0.5) / shape - 1) <= start_within).all(axis=1))
    outcomes = np.concatenate([outcomes, np.full_like(outcomes[:1], end)])
    return World(outcomes, terminal * final_reward, terminal, starts, features)


def mountain_car(rng: Random) -> World:
    engine, gravity = np.array([0.001, 0.0025]) * rng.uniform(0.85, 1.15, 2)

    def advance(points: Floats, action: Ints) -> tuple[Floats, Bools]:
        # The track runs from -1.2 to 0.5, so its middle is at -0.35.
        position, speed = points[..., 0] - 0.35, points[..., 1]
        for _ in range(4):
            speed = np.clip(speed + (action - 1) * engine - gravity * np.cos(3 * position), -0.07, 0.07)
            position = np.maximum(position + speed, -1.2)
            speed = np.where(position == -1.2, 0.0, speed)
        return np.stack([position + 0.35, speed], axis=-1), position >= 0.5

    return cell_world(rng, (24, 24), np.array([0.85, 0.07]), 3, advance, final_reward=1.0, start_within=0.6)


def pendulum(rng: Random) -> World:
    """The angle is 0 at the bottom. The motor is too weak to lift the arm, which must arrive at the top slowly."""
    motor, gravity = np.array([3.0, 10.0]) * rng.uniform(0.85, 1.15, 2)

    def advance(points: Floats, action: Ints) -> tuple[Floats, Bools]:
        angle, spin = points[..., 0], points[..., 1]
        for _ in range(4):
            spin = np.clip(spin + 0.05 * ((action - 1) * motor - gravity * np.sin(angle)), -8, 8)
            angle = (angle + 0.05 * spin + np.pi) % (2 * np.pi) - np.pi
        return np.stack([angle, spin], axis=-1), (np.abs(angle) > np.pi - 0.3) & (np.abs(spin) < 1.5)

    return cell_world(rng, (24, 24), np.array([np.pi, 8.0]), 3, advance, final_reward=1.0, start_within=0.6)


def cart_pole(rng: Random) -> World:
    force, half_length, pole_mass = np.array([10.0, 0.5, 0.1]) * rng.uniform(0.85, 1.15, 3)
    mass = 1 + pole_mass

    def advance(points: Floats, action: Ints) -> tuple[Floats, Bools]:
        # The track has no ends, so the cart's position plays no part. Its speed is limited instead.
        speed, angle, spin = np.moveaxis(points, -1, 0)
        for _ in range(2):
            sin, cos = np.sin(angle), np.cos(angle)
            push = ((2 * action - 1) * force + pole_mass * half_length * spin**2 * sin) / mass
            turn = (9.8 * sin - cos * push) / (half_length * (4 / 3 - pole_mass * cos**2 / mass))
            speed = speed + 0.02 * (push - pole_mass * half_length * turn * cos / mass)
            angle, spin = angle + 0.02 * spin, spin + 0.02 * turn
        return np.stack([speed, angle, spin], axis=-1), (np.abs(angle) > 0.21) | (np.abs(speed) > 2)

    return cell_world(rng, (6, 12, 10), np.array([2.0, 0.21, 2.0]), 2, advance, final_reward=-1.0, start_within=0.3)


FAMILIES: dict[str, Callable[[Random], World]] = {
    "maze": partial(maze, size=12),
    "slippery-maze": partial(maze, size=10, slippery=True),
    "noisy-exits": exits,
    "lava": lava,
    "door-key": door_key,
    "network": network,
    "mountain-car": mountain_car,
    "pendulum": pendulum,
    "cart-pole": cart_pole,
}


def scramble(world: World, rng: Random) -> World:
    """Renames the states, and the actions of each state apart, so that no name says anything about the world.

    The learner shares weights between states, so its features name a weight for each action of each state.
    """
    states, actions, _ = world.outcomes.shape
    old_state = rng.permutation(states)
    new_state = np.argsort(old_state)
    old_action = rng.permuted(np.tile(np.arange(actions), (states, 1)), axis=1)
    return World(
        outcomes=new_state[world.outcomes[old_state[:, None], old_action]],
        rewards=world.rewards[old_state],
        terminal=world.terminal[old_state],
        starts=new_state[rng.choice(world.starts, STARTS)],
        features=world.features[old_state, None] * actions + old_action[..., None],
    )


def return_range(world: World) -> tuple[float, float]:
    """The expected returns of the worst and the best way to act, by backward induction over an episode."""
    outcomes = np.ascontiguousarray(world.outcomes.T)
    carried = DISCOUNT * ~world.terminal
    worst = best = np.zeros(len(world.rewards))
    for _ in range(HORIZON):
        worst = (world.rewards + carried * worst)[outcomes].sum(axis=0).min(axis=0) / len(outcomes)
        best = (world.rewards + carried * best)[outcomes].sum(axis=0).max(axis=0) / len(outcomes)
    return float(worst[world.starts].mean()), float(best[world.starts].mean())


def secret(*parts: object) -> int:
    # Hashed, so that the development data's random numbers say nothing about the graded data's.
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:16], "big")


def write_family(folder: Path, name: str, rng: Random) -> None:
    worlds = [scramble(FAMILIES[name](rng), rng) for _ in range(WORLDS)]
    np.savez_compressed(
        folder / f"{name}.npz",
        outcomes=np.array([world.outcomes for world in worlds], dtype=np.int16),
        rewards=np.array([world.rewards for world in worlds]),
        terminal=np.array([world.terminal for world in worlds]),
        starts=np.array([world.starts for world in worlds], dtype=np.int16),
        features=np.array([world.features for world in worlds], dtype=np.int16),
        return_range=np.array([return_range(world) for world in worlds]),
        horizon=HORIZON,
        discount=DISCOUNT,
        secret=rng.integers(2**32, size=4),
    )


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    for part, folder in (("development", public / "dev"), ("graded", private)):
        folder.mkdir(parents=True, exist_ok=True)
        for name in FAMILIES:
            write_family(folder, name, np.random.default_rng(secret("replay-buffers", seed, part, name)))
