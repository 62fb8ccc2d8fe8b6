"""Elastic weight consolidation (Kirkpatrick et al. 2017): hold the weights that earlier stages relied on.

The penalties of all earlier stages are summed into one, centred on the latest weights, so the state does not grow.
A weight's importance is its entry on the diagonal of the empirical Fisher information.
"""

import numpy as np
from arrays import Bytes, Floats, Ints
from network import Network
from packing import Field, pack, unpack

RATE = 0.3
EPOCHS = 15
STRENGTH = 10.0


def layout(classes: int) -> tuple[Network, list[Field]]:
    """The fields are the weights, and the logarithms of their importances."""
    network = Network.largest(classes, bytes_per_weight=1.5)
    return network, [Field(network.size, 8, -3, 3), Field(network.size, 4, -14, 2)]


def learn(state: Bytes | None, x: Floats, y: Ints, *, classes: int, capacity: int) -> Bytes:
    """The state's first byte is the number of classes."""
    network, fields = layout(classes)
    start, logs = (
        (network.initial_weights(), np.full(network.size, -14.0)) if state is None else unpack(fields, state[1:])
    )
    weights = network.train(start, x, y, rate=RATE, epochs=EPOCHS, stiffness=STRENGTH * np.exp(logs))
    importance = np.exp(logs) + network.gradient(weights, x, y, network.active_classes(y), power=2)
    return np.append(np.uint8(classes), pack(fields, weights, np.log(importance)))


def predict(state: Bytes, x: Floats) -> Ints:
    network, fields = layout(int(state[0]))
    return np.asarray(network.logits(unpack(fields, state[1:])[0], x).argmax(axis=1))
