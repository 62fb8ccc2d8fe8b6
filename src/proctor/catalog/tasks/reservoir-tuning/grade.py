"""The protocol: the program proposes hyperparameters and is told their validation loss. Its last choice is tested."""

import numpy as np
from reservoir import DEFAULTS, SPACE, Problem

from proctor_program import Program, ProgramError, Trial, expect_array


def expect_settings(answer: object, what: str) -> dict[str, float]:
    if not isinstance(answer, dict) or answer.keys() != SPACE.keys():
        raise ProgramError(f"Expected {what} to be a dictionary with the keys {', '.join(SPACE)}.")
    # A bound that went through log and exp may come back a few bits outside.
    return {
        name: float(expect_array(answer[name], f"{name} of {what}", shape=(), low=low * 0.999, high=high * 1.001))
        for name, (low, high) in SPACE.items()
    }


def tuned(program: Program, problem: Problem, budget: int) -> dict[str, float]:
    search = program.create("Search", SPACE, DEFAULTS, budget)
    for _ in range(budget):
        settings = expect_settings(search.call("suggest"), "suggest's result")
        search.call("observe", settings, problem.validation_loss(settings))
    return expect_settings(search.call("best"), "best's result")


def grade(trial: Trial) -> dict[str, object]:
    with np.load(trial.data / "problems.npz") as pool:
        rng = np.random.default_rng([*pool["secret"].tolist(), trial.seed])
        pairs = zip(pool["series"], pool["horizons"], strict=True)
    problems = [Problem(series, horizon, rng) for series, horizon in pairs]
    logs = np.empty(len(problems))
    with trial.start() as program:
        for index in rng.permutation(len(problems)):
            logs[index] = np.log(problems[index].test_loss(tuned(program, problems[index], trial.settings["budget"])))
    score = np.exp(logs.mean())
    # Each problem's share of a geometric mean, to first order.
    return {"relative_rmse": score, "parts": score * (1 + logs - logs.mean())}
