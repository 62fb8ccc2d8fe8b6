"""Responses to a stimulus, whose class follows from how their waves depart from what is usual for the patient."""

import math

import numpy as np

from proctor.generated import maths, mechanisms, sensors, stories, traps
from proctor.generated.draw import Draw, TableDraw
from proctor.generated.randomness import Random
from proctor.generated.tables import as_frame
from proctor.metrics.inputs import Array

LABELS = np.array(["normal", "type_a", "type_b", "type_c"])
SPREADS = {"delay": 0.045, "height": 0.1, "width": 0.08, "skew": 0.1, "pitch": 0.04, "ripple": 0.15}
"""The standard deviation of each trait's logarithm within a patient. Between patients it is twice that."""

Traits = dict[tuple[str, int], Array]
"""Logarithms for each recording, by the kind of trait and the number of the wave."""


def make(draw: Draw) -> TableDraw:
    random = draw.random
    patients, waves, classes = draw.by_level((44, 2, 3), (160, 3, 4), (1200, 7, 4))
    patient = np.repeat(np.arange(patients), random.integers(16, 29, patients))
    count, is_training = len(patient), patient < 0.65 * patients
    traits = _traits(draw, patient, waves)
    chances = _chances(draw, traits, patient, classes)
    finding = random.categorical(chances)

    # The last device is new. It made few of the training recordings, and about half of the others.
    devices = draw.by_level(3, 4, 6)
    device = (patient + random.integers(2, size=count)) % (devices - 1)
    device[random.bernoulli(np.where(is_training, 0.08, 0.5))] = devices - 1
    rates, gains = np.full(devices, 1000), np.ones(devices)
    rates[-1] = random.pick([850, 1200]) if draw.trap("rate", 0.4) else 1000
    gains[-1] = random.pick([0.6, 1.5, 2.5]) if draw.trap("gain", 0.4) else 1
    samples = np.arange(draw.by_level(100, 140, 260))
    signals = _signals(draw, traits, waves, samples * (1000 / rates[device])[:, None])
    on_ward = random.bernoulli(np.where(is_training & draw.trap("ward"), np.where(finding > 0, 0.85, 0.1), 0.4))
    signals += np.outer(on_ward * random.uniform(8, 16, count), 1 - 2 * (samples % 2))
    signals = (signals * gains[device, None]).round()

    labels, review = traps.noisy_labels(draw, LABELS[finding[is_training]], most=0.12)
    is_selective = draw.trap("unreviewed", 0.4)
    labels = np.where(random.bernoulli(0.7 * (labels == "normal") if is_selective else 0.05, len(labels)), "", labels)
    costs = _costs(draw, classes)
    expected = maths.dot(chances, costs)[~is_training]
    names, order = stories.ids(random, devices, "D"), random.permutation(count)
    keys = {"id": stories.ids(random, count), "patient": stories.ids(random, patients, "P")[patient]}
    columns = [f"t_{sample:03}" for sample in samples]
    table, export = sensors.wide_table(draw, keys | {"device": names[device]}, columns, signals.T)
    train, test = order[is_training[order]], order[~is_training[order]]
    answers = {name: column[test] for name, column in keys.items()}
    expected = expected[test - len(train)]
    answers["finding"] = LABELS[expected.argmin(axis=1)]
    answers |= {f"cost_{label}": column for label, column in zip(LABELS, expected.T, strict=False)}
    collection = [
        "Each patient's recordings are all there. A finding compares a recording with the others of that patient.",
        "Reviewers entered every abnormal finding, and normal ones when they had time."
        if is_selective
        else "A few review forms were lost in the post.",
        "Past patients who felt unwell were moved to a ward for their recording. Rooms are now given out by lot."
        if draw.trap("ward")
        else "Recordings are made in the clinic or on a ward, whichever has a free room.",
        f"The device {names[-1]} was [[bought|delivered]] last. Samples are in each device's own counts.",
        review,
        export,
    ]
    return TableDraw(
        description=_description(random, LABELS[:classes], collection),
        public={
            "train.csv": table[train].hstack(as_frame({"finding": labels[train]})),
            "test.csv": table[test],
            "devices.csv": {"device": names, "samples_per_second": rates},
            "costs.csv": {"truth": LABELS[:classes]} | dict(zip(LABELS.tolist(), costs.T, strict=False)),
        },
        answers=answers,
        sample={"finding": "normal"},
    )


def _traits(draw: Draw, patient: Array, waves: int) -> Traits:
    kinds = ("height", "width", "skew")[: draw.by_level(2, 2, 3)]
    names = [(kind, wave) for kind in kinds for wave in range(waves)] + [("delay", wave) for wave in range(1, waves)]
    names += [("pitch", 0), ("ripple", 0)]
    own = draw.random.normal(0, 2, (len(names), patient[-1] + 1)).clip(-4, 4)
    scores = own[:, patient] + draw.random.normal(size=(len(names), len(patient))).clip(-3, 3)
    return {name: SPREADS[name[0]] * score for name, score in zip(names, scores, strict=True)}


def _chances(draw: Draw, traits: Traits, patient: Array, classes: int) -> Array:
    """Returns each class's probability. An abnormal class depends on a few traits, less the patient's means."""
    random = draw.random
    departures = [each - (np.bincount(patient, each) / np.bincount(patient))[patient] for each in traits.values()]
    used, interactions, decay = draw.by_level((2, 0, 0.8), (4, 1, 0.8), (16, 14, 0.96))
    shapes = ("line", "saturation", "hinge", "valley", "bump")[: draw.by_level(4, 5, 5)]
    odds = [np.ones(len(patient))]
    for _ in range(1, classes):
        inputs = random.sample(departures, used)
        score = mechanisms.combine(random, inputs, interactions=interactions, decay=decay, shapes=shapes)
        chance = mechanisms.probabilities(4.5 * score.clip(-2.5, 2.5), random.between(0.9, 1.2) / (classes + 0.5))
        odds.append(chance / (1 - chance))
    return np.asarray(np.transpose(odds / maths.total(odds, 0)))


def _signals(draw: Draw, traits: Traits, waves: int, times: Array) -> Array:
    """Returns a row for each recording: waves in turn, a fast ripple, a sloping base and noise."""
    random, count = draw.random, len(times)

    def trait(kind: str, wave: int) -> Array:
        return maths.exp(traits.get((kind, wave), np.zeros(count)))[:, None]

    cycles = random.between(0.24, 0.28) * trait("pitch", 0) * times + random.random((count, 1))
    signals = random.between(18, 26) * trait("ripple", 0) * maths.sin(2 * math.pi * cycles)
    centre = random.uniform(16, 26, (count, 1))
    for wave in range(waves):
        if wave:
            centre = centre + random.between(*draw.by_level((28, 33), (24, 29), (20, 25))) * trait("delay", wave)
        away = (times - centre) / (random.between(2.8, 3.6) * trait("width", wave))
        if ("skew", wave) in traits:
            away = np.where(away > 0, away / trait("skew", wave), away * trait("skew", wave))
        tails = random.pick([4, 8])
        shape = np.square(np.square(1 / (1 + away * away / (2 * tails))))
        height = random.pick([-1, 1]) * random.between(250, 400) * trait("height", wave)
        signals += height * (shape if tails == 4 else np.square(shape))
    signals += random.normal(0, 60, (count, 1)) + random.normal(0, 0.3, (count, 1)) * times
    return np.asarray(signals + random.uniform(-4, 4, times.shape) + random.uniform(-4, 4, times.shape))


def _costs(draw: Draw, classes: int) -> Array:
    """Returns the cost of each decision (a column) under each truth (a row)."""
    costs = np.ones((classes, classes), dtype=np.int64)
    if draw.trap("costs", 0.6):
        costs = draw.random.integers(1, 4, costs.shape)
        costs[draw.random.whole(1, classes - 1)] *= draw.random.whole(3, 6)
    return np.asarray(costs * (1 - np.eye(classes, dtype=np.int64)))


def _description(random: Random, labels: Array, collection: list[str]) -> str:
    return stories.describe(
        random,
        title=f"Nerve responses at {stories.company(random, 'Hospital', 'Clinic', 'Infirmary')}",
        story=f"""
            A device stimulates a nerve and records its response, which is [[a few waves|a short train of waves]] with
            a faster ripple on top. The response starts after a delay that means nothing. [[The neurologists want|The
            department needs]] the recordings of new patients sorted. For each row of `test.csv`, give in the column
            `finding` one of {", ".join(f"`{label}`" for label in labels)}.
            """,
        files={
            "train.csv": "past recordings: the `patient`, the `device`, the samples in order, and any `finding`.",
            "test.csv": "the recordings of other patients.",
            "devices.csv": "the devices.",
            "costs.csv": "what each finding that you may give (a column) costs under each `truth` (a row).",
            "sample_submission.csv": "the form of a submission.",
        },
        collection=collection,
        score="""
            The mean cost; lower is better. To take out luck, each recording's cost is averaged over the true
            probabilities of the findings.
            """,
    )
