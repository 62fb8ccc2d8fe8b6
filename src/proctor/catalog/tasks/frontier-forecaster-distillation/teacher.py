"""The pretrained forecaster Chronos-Bolt (tiny) in numpy, for windows without missing values.

It is a T5 encoder over patches of 16 values, and a decoder that takes a single step.

    teacher = Teacher(Path("/home/data/teacher.npz"))
    forecasts = teacher.forecast(windows)
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]

LEVELS = [0, 4, 8]
"""Of the model's nine quantiles, those at 0.1, 0.5 and 0.9."""
HORIZON = 32
"""Of the model's 64 steps."""

_PATCH, _LAYERS, _HEADS, _WIDTH = 16, 4, 4, 256
_BATCH = 64


class Teacher:
    def __init__(self, weights: Path, dtype: DTypeLike = np.float32) -> None:
        with np.load(weights) as file:
            self.weights: dict[str, Floats] = {name: file[name].astype(dtype) for name in file}
        self.dtype = dtype

    def forecast(self, windows: Floats) -> Floats:
        """Return forecasts of shape (windows, 3, 32), for windows that each have mean 0 and standard deviation 1."""
        batches = np.split(windows.astype(self.dtype), range(_BATCH, len(windows), _BATCH))
        outputs = np.concatenate([self.decode(self.encode(batch)) for batch in batches])
        return outputs.reshape(len(windows), 9, 64)[:, LEVELS, :HORIZON]

    def encode(self, windows: Floats) -> Floats:
        """Return a state for each patch, and for one learnt token that follows them."""
        patches = windows.reshape(len(windows), -1, _PATCH)
        states = self.block("input_patch_embedding", np.concatenate([patches, np.ones_like(patches)], axis=2))
        states = np.concatenate([states, np.tile(self.weights["shared.weight"][1], (len(windows), 1, 1))], axis=1)
        by_bucket = self.weights["encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        bias = by_bucket[position_buckets(states.shape[1])].transpose(2, 0, 1)
        for number in range(_LAYERS):
            layer = f"encoder.block.{number}.layer"
            scaled = self.norm(f"{layer}.0.layer_norm", states)
            states += self.attend(f"{layer}.0.SelfAttention", scaled, scaled, bias)
            states += self.feed_forward(f"{layer}.1", states)
        return self.norm("encoder.final_layer_norm", states)

    def decode(self, encoded: Floats) -> Floats:
        state = np.tile(self.weights["shared.weight"][0], (len(encoded), 1, 1))
        for number in range(_LAYERS):
            layer = f"decoder.block.{number}.layer"
            scaled = self.norm(f"{layer}.0.layer_norm", state)
            state += self.attend(f"{layer}.0.SelfAttention", scaled, scaled)
            state += self.attend(f"{layer}.1.EncDecAttention", self.norm(f"{layer}.1.layer_norm", state), encoded)
            state += self.feed_forward(f"{layer}.2", state)
        return self.block("output_patch_embedding", self.norm("decoder.final_layer_norm", state))

    def attend(self, name: str, states: Floats, others: Floats, bias: Floats | float = 0.0) -> Floats:
        queries, keys, values = (
            self.linear(f"{name}.{part}", source).reshape(len(states), -1, _HEADS, _WIDTH // _HEADS).swapaxes(1, 2)
            for part, source in (("q", states), ("k", others), ("v", others))
        )
        scores = queries @ keys.swapaxes(2, 3) + bias
        shares = np.exp(scores - scores.max(axis=3, keepdims=True))
        mixed = (shares / shares.sum(axis=3, keepdims=True)) @ values
        return self.linear(f"{name}.o", mixed.swapaxes(1, 2).reshape(states.shape))

    def feed_forward(self, name: str, states: Floats) -> Floats:
        hidden = self.linear(f"{name}.DenseReluDense.wi", self.norm(f"{name}.layer_norm", states))
        return self.linear(f"{name}.DenseReluDense.wo", np.maximum(hidden, 0))

    def block(self, name: str, inputs: Floats) -> Floats:
        hidden = np.maximum(self.linear(f"{name}.hidden_layer", inputs), 0)
        return self.linear(f"{name}.output_layer", hidden) + self.linear(f"{name}.residual_layer", inputs)

    def linear(self, name: str, inputs: Floats) -> Floats:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self.weights[f"{name}.weight"].T
        if f"{name}.bias" in self.weights:
            outputs += self.weights[f"{name}.bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    def norm(self, name: str, states: Floats) -> Floats:
        size = np.sqrt(np.square(states).mean(axis=-1, keepdims=True) + 1e-6)
        return np.asarray(states / size * self.weights[f"{name}.weight"])


def position_buckets(tokens: int) -> NDArray[np.int64]:
    """Return T5's bucket for each pair of tokens: one for each distance under 8, then wider ones, on either side."""
    offsets = np.arange(tokens) - np.arange(tokens)[:, None]
    edges = [1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91]
    return np.asarray(np.searchsorted(edges, np.abs(offsets), side="right") + 16 * (offsets > 0))
