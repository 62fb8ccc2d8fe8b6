"""A research task: recover signals from traces alone. Each sub-task draws its kinds of signal, and so its best method.

The development data has the same kinds as the graded data, and other constants, so a program must learn when it runs.
"""

import math
import runpy
from pathlib import Path

import numpy as np

from proctor.generated import maths, stories
from proctor.generated.draw import Draw, ProgramDraw, SubtaskScores
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array

from .family_sources import KINDS, posterior, source

BASELINES = {
    name: runpy.run_path(str(Path(__file__).parent / f"starter/baselines/{name}.py"))["recover"]
    for name in ("mean_trace", "running_median", "smoothing")
}
SCATTER = {"routine": 0.55, "faint": 0.85, "gaps": 0.5}


def make(draw: Draw) -> ProgramDraw:
    public: dict[str, Array] = {}
    private: dict[str, Array] = {}
    subtasks = {}
    for subtask in SCATTER:
        kinds = draw.random.sample(KINDS, draw.by_level(1, 2, 3))
        shown, hidden = _data(draw, subtask, kinds, is_graded=False), _data(draw, subtask, kinds, is_graded=True)
        public |= {f"dev/{subtask}-{name}.npy": array for name, array in shown.items()}
        private |= {f"{subtask}-{name}.npy": array for name, array in hidden.items()}
        scores = {name: _scores(name, hidden) for name in BASELINES}
        subtasks[subtask] = SubtaskScores(
            baselines={name: each[0] for name, each in scores.items()},
            parts={name: each[1:] for name, each in scores.items()},
            ceiling=math.sqrt(maths.mean(hidden["variance"])),
            development={name: round(_scores(name, shown)[0], 4) for name in BASELINES},
        )
    return ProgramDraw(description=_description(draw.random), public=public, private=private, subtasks=subtasks)


def _data(draw: Draw, subtask: str, kinds: list[str], is_graded: bool) -> dict[str, Array]:
    """Returns the traces, with their signals for development, and with the signals' posterior for grading."""
    random = draw.random
    count, length, parts = draw.by_level((200, 32, 1), (800, 48, 2), (3000, 64, 4))
    sources = [source(random, kind, length, parts + random.whole(0, 1)) for kind in kinds]
    signals = np.stack([each.sample(random, count) for each in sources])
    signals = signals[random.integers(len(sources), size=count), np.arange(count)]
    is_second = random.bernoulli(0.4, (count, 1))
    scatter = SCATTER[subtask] * random.between(1, 1.2) * (1 + 0.9 * (is_second & draw.trap("uneven_noise")))
    readings = (signals + random.normal(0, scatter, signals.shape)).round(3)
    since = (np.arange(length) - random.integers(length, size=(count, 1))) % length
    is_absent = (since < length // 4) & (subtask == "gaps")
    traces = readings
    if draw.trap("gain"):
        traces = np.where(is_second, traces * random.between(1.3, 1.7) + random.between(-0.8, 0.8), traces)
    # They are so far from any true reading that they can be told for certain, and count as missing.
    is_glitch = random.bernoulli(0.015, signals.shape) & draw.trap("glitches")
    traces = np.where(is_glitch, random.uniform(20, 40, signals.shape), traces)
    variance = np.zeros(signals.shape)
    if is_graded:
        signals, variance = posterior(sources, readings, ~(is_absent | is_glitch) / scatter**2)
    return {
        "traces": np.where(is_absent, np.nan, traces.round(3)).astype(np.float32),
        "instrument": is_second[:, 0].astype(np.int8),
        "signals": signals.astype(np.float32),
        "variance": maths.mean(variance, 1),
    }


def _scores(baseline: str, data: dict[str, Array]) -> list[float]:
    """Returns grade.py's score of a baseline, and then its parts."""
    errors = BASELINES[baseline](data["traces"].astype(float), data["instrument"]) - data["signals"]
    squares = maths.mean(errors**2, 1) + data["variance"]
    means = [maths.mean(each) for each in (squares, *(squares[at::20] for at in range(20)))]
    return [float(f"{math.sqrt(each):.7g}") for each in means]  # their last digits depend on BLAS


def _description(random: Random) -> str:
    return stories.describe(
        random,
        title=f"Recovering signals at {stories.company(random, 'Laboratories', 'Instruments', 'Research')}",
        story="""
            This laboratory records short traces from [[cells|test pieces|circuits]], and its instruments scatter
            almost as much as the signals vary. [[It smooths each trace by itself, and hopes for better|Its filters
            blur what it wants to see]]. Find a method that recovers the signals from a batch of traces alone.

            Write `recover(traces, instrument)` in `method.py`. It gets all the traces of one sub-task, and returns the
            signal at every moment, including those without a reading, as instrument 0 would show it without scatter.
            """,
        files={
            "dev/SUBTASK-traces.npy": "a row for each trace. A reading that was not taken is NaN.",
            "dev/SUBTASK-instrument.npy": "the instrument that recorded each trace, 0 or 1.",
            "dev/SUBTASK-signals.npy": "the true signals, from a slow and exact method that the program will not have.",
            "dev/SUBTASK-variance.npy": "zeros, which the development grader reads.",
        },
        collection=[
            "Each sub-task is another experiment, and may hold specimens of more than one kind.",
            """A sub-task's graded traces are as many as its development traces, and of the same kinds. They are from
            another batch of specimens, so levels, shapes and rates differ.""",
            "Specimens went to the two instruments at random. Each instrument was set up anew for each batch.",
            "The readings are as the instruments gave them, and were not reviewed.",
        ],
        score="""
            The root mean squared error from the signals, in each sub-task; lower is better. On the graded data, it is
            the error to be expected over all the signals that could have given those traces.
            """,
    )
