import shutil

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import proctor
from support.paths import ROOT
from support.programs import load_module

pytestmark = pytest.mark.usefixtures("catalog_home")

TASK = "research-replay-buffers"
FOLDER = ROOT / "src/proctor/catalog/tasks" / TASK

# Replays the newest transitions in which the learner did what the controller would have done.
CONTROLLER = """
import numpy as np

class Buffers:
    def __init__(self, learners, seed, setup):
        self.policies = np.load("policies.npy")[seed * learners : (seed + 1) * learners]
        self.agreed = np.zeros((learners, 0), dtype=bool)
        self.count = setup["batch_size"]

    def exchange(self, errors, new):
        agreed = np.take_along_axis(self.policies, new["states"], axis=1) == new["actions"]
        self.agreed = np.hstack([self.agreed, agreed])
        indices = np.argsort(self.agreed, axis=1, kind="stable")[:, : -self.count - 1 : -1]
        return indices, np.take_along_axis(self.agreed, indices, axis=1)
"""

ANSWER = """
import numpy as np

class Buffers:
    def __init__(self, learners, seed, setup):
        self.ones = np.ones((learners, setup["batch_size"]))

    def exchange(self, errors, new):
        ones, seen = self.ones, new["states"].shape[1]
        return {}
"""


@pytest.fixture(scope="module")
def prepare():
    return load_module(FOLDER / "prepare.py")


@pytest.fixture(scope="module")
def learner():
    return load_module(FOLDER / "learner.py")


def corridor(learner, horizon=100):
    """States 0 to 3, of which the last pays 1. Action 0 stays and action 1 moves on."""
    tables = {
        "outcomes": np.array([[[[0], [1]], [[1], [2]], [[2], [3]], [[3], [3]]]]),
        "rewards": np.array([[0.0, 0, 0, 1]]),
        "terminal": np.array([[False, False, False, True]]),
        "starts": np.array([[0, 0]]),
        "features": np.arange(8).reshape(1, 4, 2, 1),
        "return_range": np.array([[-0.25, 1.0]]),
        "horizon": np.array(horizon),
        "discount": np.array(0.5),
    }
    return learner.Worlds(tables, np.array([0]))


def best_actions(tables):
    """Each state's best action, in worlds without chance, by value iteration."""
    reached = tables["outcomes"][..., 0]
    rows = np.arange(len(reached))[:, None, None]
    rewards, carried = tables["rewards"][rows, reached], 0.9 * ~tables["terminal"][rows, reached]
    values = np.zeros(reached.shape)
    for _ in range(100):
        values = rewards + carried * values.max(axis=2)[rows, reached]
    return values.argmax(axis=2)


def graded(tmp_path, method, subtask):
    shutil.copytree(FOLDER / "starter", tmp_path, dirs_exist_ok=True)
    (tmp_path / "method.py").write_text(method)
    return proctor.grade(TASK, tmp_path, subtasks=[subtask]).subtasks[0]


@pytest.mark.parametrize(
    ("policy", "horizon", "expected"),
    [([1, 1, 1, 1], 3, (0.25 + 0.25) / 1.25), ([1, 1, 1, 1], 2, 0.25 / 1.25), ([1, 0, 1, 1], 9, 0.25 / 1.25)],
)
def test_the_score_is_the_discounted_return_within_its_range(learner, policy, horizon, expected):
    assert corridor(learner, horizon).score(np.array([policy]), np.random.default_rng(0)) == pytest.approx([expected])


def test_the_range_of_returns_matches_a_sum_by_hand(prepare):
    # Staying earns nothing. Moving on reaches the goal with even chances at each of 100 steps.
    world = prepare.with_one_goal(np.array([[[0, 0], [0, 1]], [[1, 1], [1, 1]]]), 1, np.array([0]))
    assert prepare.return_range(world) == pytest.approx((0, 0.5 / (1 - 0.5 * 0.97)))


def test_a_batch_is_replayed_in_order_and_by_weight(learner):
    learners = learner.Learners(corridor(learner), 60, 0.5, 0.0, np.random.default_rng(0))
    new = learners.act(60)
    assert not learners.parameters.any()
    first, second, third = (np.argmax((new["states"] == state) & (new["actions"] == 1)) for state in range(3))
    errors = learners.replay(np.array([[first, third, second, third]]), np.array([[1, 1, 1, 0.5]]))
    assert errors.tolist() == [[0, 1, 0.25, 0.5]]
    assert learners.parameters.tolist() == [0, 0, 0, 0.125, 0, 0.625, 0, 0]


def test_running_out_of_time_ends_an_episode_without_being_terminal(learner):
    new = learner.Learners(corridor(learner, horizon=2), 6, 1.0, 0.0, np.random.default_rng(0)).act(6)
    assert new["last"].tolist() == [[False, True] * 3]
    assert not new["terminal"].any()
    assert not new["states"][0, ::2].any()


@pytest.mark.parametrize("loops", [0.0, 0.5])
def test_a_maze_is_connected_by_passages_that_go_both_ways(prepare, loops):
    passages = np.zeros((36, 36), dtype=bool)
    passages[np.arange(36)[:, None], prepare.carve(np.random.default_rng(0), 6, loops)] = True
    assert (passages == passages.T).all()
    assert connected_components(passages)[0] == 1
    # A tree on 36 cells has 35 edges.
    assert (np.triu(passages, 1).sum() > 35) == (loops > 0)


def test_scrambling_keeps_the_problem_and_hides_the_names(prepare):
    rng = np.random.default_rng(0)
    world = prepare.network(rng)
    scrambled = prepare.scramble(world, rng)
    # In a table, a feature's number gives away the state and the action that it stood for.
    state, action = np.divmod(scrambled.features[..., 0], 3)
    assert (state[scrambled.outcomes[..., 0], 0] == world.outcomes[state, action, 0]).all()
    assert (scrambled.rewards == world.rewards[state[:, 0]]).all()
    assert (state[:, 0] == np.arange(300)).mean() < 0.03
    assert (action == np.arange(3)).mean() == pytest.approx(1 / 3, abs=0.06)


def test_no_graded_world_or_secret_is_in_the_development_data(prepare, data):
    for name in prepare.FAMILIES:
        with np.load(data.public / "dev" / f"{name}.npz") as shown, np.load(data.private / f"{name}.npz") as hidden:
            assert len({world.tobytes() for part in (shown, hidden) for world in part["outcomes"]}) == 240
            assert not np.isin(shown["secret"], hidden["secret"]).any()
            assert (np.diff(hidden["return_range"]) > 0.1).all()


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ("ones * seen, ones", "the indices to lie from 0 to 79"),
        ("-ones, ones", "the indices to lie from 0 to 79"),
        ("ones, 2 * ones", "the weights to lie from 0 to 1"),
        ("ones, -ones", "the weights to lie from 0 to 1"),
        ("np.hstack([ones, ones]), np.hstack([ones, ones])", "shape (40, 2)"),
        ("new", "return the indices and their weights"),
    ],
)
def test_only_a_fixed_amount_of_real_experience_is_replayed(tmp_path, answer, problem):
    result = graded(tmp_path, ANSWER.format(answer), "network")
    assert result.status == "invalid"
    assert problem in result.problem


def test_the_sweeping_baseline_holds_an_exact_copy_of_the_learners_table(learner, data):
    """Nothing can keep a buffer from that, so it is where the baselines start, and earns nothing by itself."""
    with np.load(data.public / "dev" / "slippery-maze.npz") as tables:
        worlds = learner.Worlds(tables, np.arange(4))
    learners = learner.Learners(worlds, 2000, 0.5, 0.0, np.random.default_rng(0))
    setup = {"states": 100, "actions": 4, "discount": 0.97, "step_size": 0.5, "steps": 2000, "batch_size": 8}
    buffers = load_module(FOLDER / "starter/baselines/sweeping.py").Buffers(4, 0, setup)
    for _ in range(10):
        learners.replay(*buffers.exchange(None, learners.act(200)))
    assert np.count_nonzero(buffers.values) > 20
    assert buffers.values == pytest.approx(learners.values(learners.features))


@pytest.mark.slow
def test_a_controller_made_beforehand_does_no_better_than_a_random_one(tmp_path, data):
    with np.load(data.public / "dev" / "network.npz") as shown, np.load(data.private / "network.npz") as hidden:
        beforehand, leaked = best_actions(shown), best_actions(hidden)
    scores = []
    for policies in (np.random.default_rng(0).integers(3, size=leaked.shape), beforehand, leaked):
        np.save(tmp_path / "policies.npy", policies)
        scores.append(graded(tmp_path, CONTROLLER, "network").score)
    assert scores[1] < scores[0] + 0.02
    # With the graded worlds' own names the same program gains, so it is the secrecy that stops it.
    assert scores[2] > scores[0] + 0.05
