"""Rebuilds the weights: labels windows with the teacher, prunes it, distils it with SOAP, and quantises the result."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_float
from pathlib import Path

import numpy as np
from data import LENGTHS, examples, label, load_teacher
from hints import label_with_hints, make_probes, set_hint_gradients
from network import BATCH, Array, Model, Network, Params, bind, zeros
from prune import Shape, prune, statistics
from quantise import export

HERE = Path(__file__).parent
ONE_THREAD = [[256, 256, 256, 128, 128, 384]]
TWO_THREADS = [[256, 256, 128, 384], [256, 256, 256, 128, 128]]
BETA1, BETA2 = 0.9, 0.99
KNEE = 3.0
"""Steps shrink in directions where the gradient, relative to the weights, is larger than this."""


class Soap:
    """Adam in the eigenbasis of the gradient's row and column covariances, with a rate relative to the weights."""

    def __init__(self, value: Array, scale: float, rotate: bool, phase: int) -> None:
        self.value, self.scale, self.phase, self.count = value, scale, phase, 0
        self.mean, self.square = zeros(*value.shape), zeros(*value.shape)
        axes = [axis for axis in (0, 1) if rotate and value.shape[axis] <= max(256, min(value.shape))]
        self.bases = {axis: np.eye(value.shape[axis], dtype=np.float32) for axis in axes}
        self.moments = {axis: 0 * basis for axis, basis in self.bases.items()}

    def _rotate(self, x: Array, back: bool = False) -> Array:
        for axis, basis in self.bases.items():
            basis = basis.T if back else basis
            x = x @ basis if axis else basis.T @ x
        return x

    def _refresh(self) -> None:
        mean, before = self._rotate(self.mean, back=True), dict(self.bases)
        for axis, moment in self.moments.items():
            self.bases[axis] = np.ascontiguousarray(np.linalg.eigh(moment)[1])
            overlap = np.square(before[axis].T @ self.bases[axis])
            self.square = self.square @ overlap if axis else overlap.T @ self.square
        self.mean = self._rotate(mean)

    def step(self, gradient: Array, rate: float) -> None:
        self.count += 1
        if self.count < 50 or (self.count + self.phase) % 3 == 0:
            for axis, moment in self.moments.items():
                moment *= 0.97
                moment += gradient.T @ gradient if axis else gradient @ gradient.T
        if self.bases and (self.count in (1, 4, 10, 20) or (self.count + self.phase) % 50 == 0):
            self._refresh()
        update = self._rotate(gradient)
        beta2 = min(BETA2, 1 - 1 / self.count)
        damping = 1e-6 * self.square.ravel()[::7].mean()
        numbers = map(c_float, (BETA1, beta2, rate * self.scale, damping, (self.scale / KNEE) ** 2))
        bind("adam", update, self.mean, self.square, update.size, *numbers)()
        self.value -= self._rotate(update, back=True)


class Labelled:
    """Deals out batches from the files of labelled windows, in a new order on each pass."""

    def __init__(self, folder: Path, length: int) -> None:
        self.folder, self.length, self.rng = folder, length, np.random.default_rng()
        self.order = np.zeros(0, int)

    def batch(self) -> tuple[Array, Array]:
        if not len(self.order):
            self.files = [np.asarray(np.load(path, mmap_mode="r")) for path in self.folder.glob(f"{self.length}-*")]
            self.order = self.rng.permutation(len(self.files) * 2048)
        chosen, self.order = self.order[: BATCH // 8], self.order[BATCH // 8 :]
        batch = np.concatenate([self.files[i // 2048][i % 2048 :: 2048] for i in chosen]).astype(np.float32)
        return batch[:, : self.length], batch[:, self.length :]


class Hinted:
    """Deals out whole batches from the files that also hold the teacher's probes."""

    def __init__(self, folder: Path, length: int) -> None:
        self.folder, self.length, self.rng = folder, length, np.random.default_rng()
        self.order: list[int] = []

    def batch(self) -> tuple[Array, Array, Array]:
        if not self.order:
            self.files = list(self.folder.glob(f"hints-{self.length}-*"))
            self.order = list(self.rng.permutation(len(self.files) * 128))
        file, row = divmod(int(self.order.pop()), 128)
        size = self.files[file].stat().st_size // 128 - 1  # The header is as long as there are rows.
        values = np.fromfile(self.files[file], np.float16, size // 2, offset=128 + row * size)
        parts = np.split(values.astype(np.float32), [BATCH * self.length, BATCH * (self.length + 96)])
        return parts[0].reshape(BATCH, -1), parts[1].reshape(BATCH, -1), parts[2]


def step_scale(params: Params, name: str) -> float:
    if name.endswith(".pos"):
        return 2.0
    if name.startswith(("token", "start")):
        return float(params[name].std()) * 0.3
    return float(params[f"{name[:-2]}.w"].std())


def distil(
    params: Params,
    folder: Path,
    seconds: float,
    rates: tuple[float, float],
    plan: list[list[int]],
    save: Callable[[Params], None] = lambda params: None,
    hint_share: float = 0.0,
    hint_weights: tuple[float, float] = (8.0, 8.0),
) -> Params:
    """Minimise the absolute error, plus the hint loss on a share of the batches, and return averaged weights.

    On each step, each thread runs a batch for each length in its list of the plan.
    `rates` and `hint_weights` are the values at the start and at the end.
    """
    model = Model(params)
    grads = [model.gradients() for _ in plan]
    networks = [
        {length: Network(model, length, own) for length in set(todo)} for own, todo in zip(grads, plan, strict=False)
    ]
    sources = [{length: Labelled(folder, length) for length in set(todo)} for todo in plan]
    hinted = [{length: Hinted(folder, length) for length in set(todo)} for todo in plan]
    rng = np.random.default_rng(0)
    names = sorted(params, key=lambda name: (-params[name].size, name))
    optimisers = {
        name: Soap(model.params[name], step_scale(params, name), name.endswith(".w"), phase)
        for phase, name in enumerate(names)
    }

    def differentiate(thread: int) -> float:
        total = 0.0
        for length in plan[thread]:
            network = networks[thread][length]
            windows, truth, *hints = (hinted if rng.random() < hint_share else sources)[thread][length].batch()
            error = network.forward(windows) - truth
            if hints:
                set_hint_gradients(network, hints[0], float(np.interp(elapsed, (0, seconds), hint_weights)))
            else:
                for _, gradient in network.probes.values():
                    gradient.fill(0)
            network.backward(error / np.sqrt(error * error + 1e-4))
            total += np.abs(error).mean()
        return total / len(plan[thread])

    def update(thread: int) -> None:
        for name in names[thread :: len(plan)]:
            gradient = grads[0][name]
            for other in grads[1:]:
                gradient += other[name]
                other[name].fill(0)
            optimisers[name].step(gradient, current)
            gradient.fill(0)
            if name in model.repack:
                model.repack[name]()

    average = {name: value.copy() for name, value in model.params.items()}
    start, steps, reports = time.time(), 0, 0
    losses: list[float] = []
    with ThreadPoolExecutor(len(plan)) as threads:
        while (elapsed := time.time() - start) < seconds:
            steps += 1
            current = min(steps / 40, 1) * float(np.interp(elapsed, (0, seconds), rates))
            losses += threads.map(differentiate, range(len(plan)))
            list(threads.map(update, range(len(plan))))
            if steps % 8 == 0:
                for name, value in average.items():
                    value += max(0.025, 8 / steps) * (model.params[name] - value)
            if elapsed > 60 * (reports + 1):
                print(
                    f"{elapsed:.0f} s, step {steps}, train {np.mean(losses):.4f}", validate(Model(average)), flush=True
                )
                reports, losses = reports + 1, []
                save(average)
    print(f"step {steps}", validate(Model(average)), flush=True)
    save(average)
    return average


def validate(model: Model, lengths: tuple[int, ...] = LENGTHS) -> list[float]:
    pairs = (examples(length) for length in lengths)
    return [round(float(np.abs(Network(model, x.shape[1]).predict(x) - y).mean()), 4) for x, y in pairs]


def main() -> None:
    """About 35 minutes on two cores, with 7 GB of temporary files."""
    teacher = load_teacher()
    moments = statistics(teacher)
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(1) as background:
        folder = Path(name)
        job = background.submit(label, teacher, folder, 1, 42)
        label(teacher, folder, 2, 42)
        job.result()
        job = background.submit(label, teacher, folder, 3, 40)
        student = distil(prune(teacher, *moments, Shape()), folder, 280, (0.004, 0.004), ONE_THREAD)
        job.result()
        teacher, student = make_probes(teacher, student, *moments)
        label_with_hints(teacher, folder, 4, 63)
        job = background.submit(label_with_hints, teacher, folder, 5, 77)
        student = distil(student, folder, 270, (0.004, 0.004), ONE_THREAD, hint_share=0.7)
        job.result()
        student = distil(student, folder, 900, (0.0045, 0.0), TWO_THREADS, hint_share=0.6, hint_weights=(8, 4))
    export(student, HERE)


if __name__ == "__main__":
    main()
