"""Fine-tuning: go on training one small network on each stage's samples."""

import numpy as np
from arrays import Bytes, Floats, Ints
from network import Network
from packing import Field, pack, unpack

RATE = 0.3
EPOCHS = 10


def layout(classes: int) -> tuple[Network, list[Field]]:
    network = Network.largest(classes, bytes_per_weight=1)
    return network, [Field(network.size, 8, -3, 3)]


def learn(state: Bytes | None, x: Floats, y: Ints, *, classes: int, capacity: int) -> Bytes:
    """The state's first byte is the number of classes."""
    network, fields = layout(classes)
    start = network.initial_weights() if state is None else unpack(fields, state[1:])[0]
    return np.append(np.uint8(classes), pack(fields, network.train(start, x, y, rate=RATE, epochs=EPOCHS)))


def predict(state: Bytes, x: Floats) -> Ints:
    network, fields = layout(int(state[0]))
    return np.asarray(network.logits(unpack(fields, state[1:])[0], x).argmax(axis=1))
