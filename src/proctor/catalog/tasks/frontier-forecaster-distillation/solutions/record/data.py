"""Draws augmented windows from the development recordings, and labels them with the teacher."""

import sys
from pathlib import Path

import numpy as np
from network import HEADS, LAYERS, MAX_TOKENS, Array, Model, Network, Params

DATA = Path("/home/data")
LENGTHS = (128, 256, 384)


class Sampler:
    def __init__(self, seed: int) -> None:
        with np.load(DATA / "dev/recordings.npz") as file:
            self.values, self.lengths, self.collections = file["values"], file["lengths"], file["collections"]
        self.rng = np.random.default_rng(seed)

    def _crop(self, collection: str, count: int, length: int, stride: int = 1) -> Array:
        room = np.maximum(self.lengths - length * stride + 1, 0) * (self.collections == collection)
        chosen = self.rng.choice(len(room), count, p=room / room.sum())
        starts = (np.cumsum(self.lengths) - self.lengths)[chosen] + self.rng.integers(0, room[chosen])
        return np.asarray(self.values[starts[:, None] + stride * np.arange(length)].astype(np.float32))

    def _augmented(self, collection: str, count: int, length: int) -> Array:
        """Collections with few recordings are augmented more, as the graded ones differ more from them."""
        strength = {"climate": 1.0, "pressure": 0.8, "motion": 0.5}.get(collection, 0.2)

        def some(share: float) -> Array:
            return self.rng.random(count) < share * strength

        windows = self._crop(collection, count, length)
        chosen = some(0.25 if collection == "climate" else 0.45)
        speed = np.exp(self.rng.uniform(-0.3, 0.3, (chosen.sum(), 1)))
        places, longer = np.arange(length) * speed, self._crop(collection, len(speed), int(length * 1.36))
        left, right = (np.take_along_axis(longer, places.astype(int) + step, 1) for step in (0, 1))
        windows[chosen] = left + (right - left) * (places % 1)
        chosen = some(0.35)
        other = self._crop(collection, chosen.sum(), length)
        other = (other - other.mean(1, keepdims=True)) / (other.std(1, keepdims=True) + 1e-6)
        windows[chosen] += other * windows[chosen].std(1, keepdims=True) * self.rng.normal(0, 0.5, (len(other), 1))
        windows[some(0.5 if collection == "motion" else 0.2)] *= -1
        chosen = some(0.1)
        windows[chosen] = windows[chosen, ::-1]
        return windows

    def draw(self, count: int, length: int) -> Array:
        parts = [self._augmented(name, count // 4, length) for name in np.unique(self.collections)]
        windows = self.rng.permutation(np.concatenate(parts))
        windows = windows[windows.std(1) > 1e-3][:count]
        return np.asarray(
            ((windows - windows.mean(1, keepdims=True)) / windows.std(1, keepdims=True)).astype(np.float16)
        )


def load_teacher() -> Params:
    """Return the teacher in the layout of `Network`, with its norms' gains and cross-attention matrices folded."""
    sys.path.insert(0, str(DATA))
    from teacher import HORIZON, LEVELS, position_buckets  # type: ignore[import-not-found]

    source = {name.removesuffix(".weight"): value for name, value in np.load(DATA / "teacher.npz").items()}
    params: Params = {}

    def put(name: str, weight: Array, bias: Array | None = None) -> None:
        params[f"{name}.w"], params[f"{name}.b"] = weight, np.zeros(len(weight)) if bias is None else bias

    def put_mlp(name: str, origin: str) -> None:
        put(f"{name}.up", source[f"{origin}.DenseReluDense.wi"] * source[f"{origin}.layer_norm"])
        put(f"{name}.down", source[f"{origin}.DenseReluDense.wo"])

    def layer_of(origin: str) -> tuple[Array, Array]:
        return source[origin], source[f"{origin}.bias"]

    for name, origin in ("up", "hidden_layer"), ("skip", "residual_layer"):
        weight, bias = layer_of(f"input_patch_embedding.{origin}")
        level = weight[:, :16].sum(1, keepdims=True)
        put(
            f"embed.{name}", np.hstack([weight[:, :16], level, level, 0 * weight[:, :14]]), bias + weight[:, 16:].sum(1)
        )
    put("embed.down", *layer_of("input_patch_embedding.output_layer"))
    put("token", np.zeros((256, 32)), source["shared"][1])
    put("start", np.zeros((256, 32)), source["shared"][0])
    position = source["encoder.block.0.layer.0.SelfAttention.relative_attention_bias"][position_buckets(MAX_TOKENS)]
    for n in range(LAYERS):
        block = f"encoder.block.{n}.layer"
        qkv = np.hstack([source[f"{block}.0.SelfAttention.{part}"].reshape(HEADS, 64, 256) for part in "qkv"])
        put(f"enc{n}.qkv", qkv.reshape(-1, 256) * source[f"{block}.0.layer_norm"])
        put(f"enc{n}.out", source[f"{block}.0.SelfAttention.o"])
        params[f"enc{n}.pos"] = position.transpose(2, 0, 1)
        put_mlp(f"enc{n}.old", f"{block}.1")
        put_mlp(f"enc{n}.new", f"{block}.1")
        block = f"decoder.block.{n}.layer"
        own = source[f"{block}.0.SelfAttention.o"] @ source[f"{block}.0.SelfAttention.v"]
        put(f"dec{n}.self", own * source[f"{block}.0.layer_norm"])
        q, k, v, o = (source[f"{block}.1.EncDecAttention.{part}"] for part in "qkvo")
        gain = source["encoder.final_layer_norm"]
        q, k, v, o = (np.split(m, HEADS) for m in (q * source[f"{block}.1.layer_norm"], k * gain, v * gain, o.T))
        put(f"dec{n}.query", np.vstack([k[h].T @ q[h] for h in range(HEADS)]))
        put(f"dec{n}.out", np.hstack([o[h].T @ v[h] for h in range(HEADS)]))
        params[f"dec{n}.pos"] = np.zeros((HEADS, MAX_TOKENS))
        put_mlp(f"dec{n}", f"{block}.2")
    kept, gain = np.arange(576).reshape(9, 64)[LEVELS, :HORIZON].ravel(), source["decoder.final_layer_norm"]
    weight, bias = layer_of("output_patch_embedding.hidden_layer")
    put("head.up", weight * gain, bias)
    weight, bias = layer_of("output_patch_embedding.output_layer")
    put("head.down", weight[kept], bias[kept])
    weight, bias = layer_of("output_patch_embedding.residual_layer")
    put("head.skip", weight[kept] * gain, bias[kept])
    return params


def label(teacher: Params, folder: Path, seed: int, rounds: int) -> None:
    """Write files of 16,384 labelled windows each."""
    sampler, model = Sampler(seed), Model(teacher)
    networks = {length: Network(model, length) for length in LENGTHS}
    for number in range(rounds):
        length = (256, 128, 256, 384, 256, 128, 256)[number % 7]
        windows = sampler.draw(16384, length)
        fresh = folder / f"fresh-{seed}.npy"
        np.save(fresh, np.hstack([windows, networks[length].predict(windows).astype(np.float16)]))
        fresh.replace(folder / f"{length}-{seed}-{number}.npy")


def examples(length: int, count: int = 2944) -> tuple[Array, Array]:
    with np.load(DATA / f"examples-{length}.npz") as file:
        return file["windows"][:count], file["forecasts"][:count].reshape(count, -1)
