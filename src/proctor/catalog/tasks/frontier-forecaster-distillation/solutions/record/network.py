"""The transformer, at any size, as a recorded list of kernel calls for its forward and backward passes."""

import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Params = dict[str, Array]
Observer = Callable[[str, Array, Array], None]

KERNELS = ctypes.CDLL(str(Path(__file__).parent / "kernels.so"))
BATCH, GROUPS, HEADS, LAYERS, MAX_TOKENS = 64, 4, 4, 4, 25
RECENT = 4
"""The last tokens, which have feed-forward layers of their own."""
SET, ADD, RELU, MASK = range(4)


def zeros(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """Return zeros that start on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def bind(name: str, *args: Any) -> Callable[[], Any]:
    """Return a call of a kernel with fixed arguments."""
    converted = [a.ctypes.data_as(ctypes.c_void_p) if isinstance(a, np.ndarray) else a for a in args]
    return partial(getattr(KERNELS, name), *converted)


def rows(tensor: Array) -> Array:
    """Turn (blocks, features, 16) into (samples, features)."""
    return tensor.transpose(0, 2, 1).reshape(-1, tensor.shape[1])


class Model:
    """Weights (`name.w`), biases (`name.b`) and position biases (`name.pos`), with bfloat16 copies of the weights."""

    def __init__(self, params: Params) -> None:
        self.params = {name: zeros(*value.shape) for name, value in params.items()}
        self.packed: dict[str, tuple[Array, Array]] = {}
        self.repack: dict[str, Callable[[], Any]] = {}
        for name, value in self.params.items():
            value[...] = params[name]
            if name.endswith(".w"):
                self.packed[name] = zeros(value.size, dtype=np.uint16), zeros(value.size, dtype=np.uint16)
                self.repack[name] = bind("pack", value, *self.packed[name], *value.shape[::-1])
                self.repack[name]()

    def gradients(self) -> Params:
        return {name: zeros(*value.shape) for name, value in self.params.items()}


class Network:
    """Runs a model on 64 windows of one length. `observe` sees each linear layer's input and output gradient."""

    def __init__(self, model: Model, length: int, grads: Params | None = None, observe: Observer | None = None) -> None:
        self.model, self.grads, self.observe = model, grads, observe
        self.steps: list[Callable[[], Any]] = []
        self.back_steps: list[Callable[[], Any]] = []
        self.shared: dict[tuple[Any, ...], Array] = {}
        self.probes: dict[str, tuple[Array, Array]] = {}
        self.shares: list[Array] = []
        self.tokens = length // 16 + 1
        self.windows = zeros(BATCH, length)
        self.output, self.doutput = zeros(GROUPS, 96, 16), zeros(GROUPS, 96, 16)
        self._decoder(*self._encoder())

    def forward(self, windows: Array) -> Array:
        self.windows[...] = windows
        for step in self.steps:
            step()
        return rows(self.output)

    def backward(self, doutput: Array) -> None:
        """Add to `grads`, given the gradient of the last forward pass's output."""
        self.doutput[...] = doutput.reshape(GROUPS, 16, 96).transpose(0, 2, 1)
        for key, buffer in self.shared.items():
            if key[0] == "total":
                buffer.fill(0)
        for step in reversed(self.back_steps):
            step()

    def predict(self, windows: Array) -> Array:
        return np.concatenate([self.forward(batch) for batch in np.split(windows, len(windows) // BATCH)])

    def _scratch(self, role: str, *shape: int) -> Array:
        if (role, shape) not in self.shared:
            self.shared[role, shape] = zeros(*shape)
        return self.shared[role, shape]

    def _buffers(self, role: str, blocks: int, width: int) -> tuple[Array, Array]:
        """Return room for an activation and its gradient. Only what the backward pass needs is kept apart."""
        value = zeros(blocks, width, 16) if self.grads else self._scratch(role, blocks, width, 16)
        return value, self._scratch(f"d{role}", blocks, width, 16)

    def _width(self, name: str, axis: int = 0) -> int:
        return int(self.model.params[f"{name}.w"].shape[axis])

    def _linear(self, name: str, x: Array, dx: Array | None, y: Array, dy: Array, mode: int, back: int = SET) -> None:
        plain, flipped = self.model.packed[f"{name}.w"]
        blocks, n_in, n_out = len(x), x.shape[1], y.shape[1]
        self.steps.append(bind("linear", x, plain, self.model.params[f"{name}.b"], y, None, blocks, n_in, n_out, mode))
        if not self.grads:
            return
        if dx is not None:
            self.back_steps.append(bind("linear", dy, flipped, None, dx, x, blocks, n_out, n_in, back))
        if self.observe:
            self.back_steps.append(partial(self.observe, name, x, dy))
        else:
            dw, db = self.grads[f"{name}.w"], self.grads[f"{name}.b"]
            self.back_steps.append(bind("linear_back", x, dy, dw, db, blocks, n_in, n_out))

    def _norm(self, x: Array, dx: Array, role: str = "normed") -> tuple[Array, Array]:
        (y, dy), scale = self._buffers(role, *x.shape[:2]), zeros(len(x), 16)
        if role == "encoded":
            dy = self._scratch("total", 1, *x.shape)[0]
        self.steps.append(bind("norm", x, y, scale, *x.shape[:2]))
        self.back_steps.append(bind("norm_back", dx, y, dy, scale, *x.shape[:2]))
        return y, dy

    def _mlp(self, name: str, x: Array, dx: Array | None, y: Array, dy: Array) -> None:
        hidden, dhidden = self._buffers("hidden", len(x), self._width(f"{name}.up"))
        self._linear(f"{name}.up", x, dx, hidden, dhidden, RELU)
        self._linear(f"{name}.down", hidden, dhidden, y, dy, ADD, MASK)

    def _probe(self, name: str, x: Array, dx: Array) -> None:
        """Read out a hidden state, for a hint loss, if the model has weights for that."""
        if f"{name}.probe.w" in self.model.params:
            y, dy = self.probes[name] = tuple(zeros(2, len(x), self._width(f"{name}.probe"), 16))
            self._linear(f"{name}.probe", x, dx, y, dy, SET, ADD)

    def _encoder(self) -> tuple[Array, Array]:
        t, blocks = self.tokens, self.tokens * GROUPS
        patches = zeros(blocks, 32, 16)
        x = zeros(blocks, self._width("embed.skip"), 16)
        dx = self._scratch("total", *x.shape)
        body, last = slice(-GROUPS), slice(-GROUPS, None)
        self.steps.append(bind("patches", self.windows, patches, self.windows.shape[1]))
        self._linear("embed.skip", patches[body], None, x[body], dx[body], SET)
        self._linear("token", patches[last], None, x[last], dx[last], SET)
        self._mlp("embed", patches[body], None, x[body], dx[body])
        for name in (f"enc{layer}" for layer in range(LAYERS)):
            qkv, dqkv = self._buffers("qkv", blocks, self._width(f"{name}.qkv"))
            mixed, dmixed = self._buffers("mixed", blocks, self._width(f"{name}.out", 1))
            dv = mixed.shape[1] // HEADS
            dk = (qkv.shape[1] // HEADS - dv) // 2
            shares = self._buffers("shares", GROUPS * HEADS, t * t)[0]
            self._linear(f"{name}.qkv", *self._norm(x, dx), qkv, dqkv, SET)
            self.steps.append(bind("attend", qkv, self.model.params[f"{name}.pos"], shares, mixed, t, dk, dv))
            if self.grads:
                dpos = self.grads[f"{name}.pos"]
                self.back_steps.append(bind("attend_back", qkv, dqkv, dpos, shares, dmixed, t, dk, dv))
            self._linear(f"{name}.out", mixed, dmixed, x, dx, ADD)
            for kind, part in ("old", slice(-RECENT * GROUPS)), ("new", slice(-RECENT * GROUPS, None)):
                self._mlp(f"{name}.{kind}", *self._norm(x[part], dx[part]), x[part], dx[part])
        return self._norm(x, dx, "encoded")

    def _decoder(self, states: Array, dstates: Array) -> None:
        t, width = self.tokens, states.shape[1]
        x = zeros(GROUPS, self._width("start"), 16)
        dx = self._scratch("total", *x.shape)
        self._probe("enc", states, dstates)
        self._linear("start", zeros(GROUPS, 32, 16), None, x, dx, SET)
        for name in (f"dec{layer}" for layer in range(LAYERS)):
            if f"{name}.self.w" in self.model.params:
                self._linear(f"{name}.self", *self._norm(x, dx), x, dx, ADD)
            query, dquery = self._buffers("query", GROUPS, HEADS * width)
            mixed, dmixed = self._buffers("mixed", GROUPS, HEADS * width)
            self.shares.append(shares := zeros(GROUPS, HEADS, t, 16))
            self._linear(f"{name}.query", *self._norm(x, dx), query, dquery, SET)
            self.steps.append(bind("pool", query, states, self.model.params[f"{name}.pos"], shares, mixed, t, width))
            if self.grads:
                dpos = self.grads[f"{name}.pos"]
                self.back_steps.append(
                    bind("pool_back", query, dquery, states, dstates, dpos, shares, dmixed, t, width)
                )
            self._linear(f"{name}.out", mixed, dmixed, x, dx, ADD)
            normed = self._norm(x, dx)
            self._probe(name, *normed)
            self._mlp(name, *normed, x, dx)
        final, dfinal = self._norm(x, dx)
        self._linear("head.skip", final, dfinal, self.output, self.doutput, SET, ADD)
        self._mlp("head", final, dfinal, self.output, self.doutput)
