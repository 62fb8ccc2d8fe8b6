"""The protocol: one fresh sandbox for each stage, and only a small state carried from one to the next."""

import numpy as np
from stream import Floats, Ints, draw_stream

from proctor_program import Program, ProgramError, Trial, expect_array, expect_size

BYTES_PER_CLASS = 64
# Enough for the description of one array.
SPARE_BYTES = 80
PARTS = 20
# Rounding can depend on the size of a batch, and may tip a near tie.
TOLERATED_CHANGES = 1


def grade(trial: Trial) -> dict[str, object]:
    stream = draw_stream(trial.data, trial.subtask, trial.settings, trial.seed)
    capacity = BYTES_PER_CLASS * stream.classes + SPARE_BYTES
    state: object = None
    accuracies = []
    for number, stage in enumerate(stream.stages, start=1):
        with trial.start() as program:
            state = program.call("learn", state, stage.x, stage.y, classes=stream.classes, capacity=capacity)
            expect_size(state, f"the state after stage {number}", at_most=capacity)
            # Test inputs enter only now that the state has left, so they cannot reach a later stage.
            if number < len(stream.stages):
                known = stream.test_y < stage.introduced
                labels = predict(program, state, stream.test_x[known], stream.classes)
                accuracies.append(np.mean(labels == stream.test_y[known]))
            else:
                probed = predict(program, state, stream.test_x[stream.probe], stream.classes)

    with trial.start() as program:
        labels = predict(program, state, stream.test_x, stream.classes)
    changes = int(np.sum(labels[stream.probe] != probed))
    if changes > TOLERATED_CHANGES:
        raise ProgramError(
            f"predict changed the labels of {changes} of {len(probed)} rows when they came in another batch and "
            "another sandbox: make a row's label depend on the state and on that row alone"
        )
    accuracies.append(np.mean(labels == stream.test_y))
    part = stream.test_rows % PARTS
    return {
        "accuracy": accuracies[-1],
        "average_accuracy": np.mean(accuracies),
        "parts": np.bincount(part, labels == stream.test_y) / np.bincount(part),
    }


def predict(program: Program, state: object, x: Floats, classes: int) -> Ints:
    labels = program.call("predict", state, x)
    return expect_array(labels, "predict's labels", shape=(len(x),), kind="int", low=0, high=classes - 1)
