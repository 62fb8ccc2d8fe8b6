"""The protocol: learners act, their buffers choose what they replay, and their greedy policies are scored."""

import numpy as np
from learner import Learners
from worlds import Worlds

from proctor_program import ProgramError, Trial, expect_array

LEARNERS = 40
ROUNDS = 100
SCORE_EVERY = 10


def grade(trial: Trial) -> dict[str, object]:
    steps, batch_size = trial.settings["steps"], trial.settings["batch_size"]
    with np.load(trial.data / f"{trial.subtask}.npz") as tables:
        acting, scoring = np.random.default_rng([*tables["secret"], trial.seed]).spawn(2)
        worlds = Worlds(tables, (trial.seed * LEARNERS + np.arange(LEARNERS)) % len(tables["starts"]))
    step_size = trial.settings["step_size"]
    learners = Learners(worlds, ROUNDS * steps, step_size, trial.settings.get("reward_noise", 0.0), acting)
    setup = {
        "states": worlds.states,
        "actions": worlds.actions,
        "discount": worlds.discount,
        "step_size": step_size,
        "steps": ROUNDS * steps,
        "batch_size": batch_size,
    }

    curve = []
    shape = (LEARNERS, batch_size)
    with trial.start() as program:
        buffers = program.create("Buffers", learners=LEARNERS, seed=trial.seed, setup=setup)
        errors = None
        for done in range(1, ROUNDS + 1):
            answer = buffers.call("exchange", errors, learners.act(steps))
            if not isinstance(answer, tuple | list) or len(answer) != 2:
                raise ProgramError("exchange did not return a pair: return the indices and their weights")
            indices = expect_array(answer[0], "the indices", shape=shape, kind="int", low=0, high=learners.taken - 1)
            weights = expect_array(answer[1], "the weights", shape=shape, kind="float", low=0, high=1)
            errors = learners.replay(indices, weights)
            if done % SCORE_EVERY == 0:
                curve.append(worlds.score(learners.policy(), scoring))
    return {"area_under_curve": np.mean(curve), "final_score": curve[-1].mean(), "parts": np.mean(curve, axis=0)}
