"""Synthetic answers and submissions, in the shape that each of MLE-bench's graders reads."""

import ast
import json
import zlib
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

from proctor.contrib.benchmarks.competitions.facts import CompetitionFacts
from proctor.contrib.benchmarks.mle_bench.facts import FACTS
from proctor.contrib.benchmarks.parity.synthetic import NOISE, ROWS, Columns, Synthetic, csv_text

_WORDS = ["ant", "bee", "cat", "dog", "eel", "fox"]

_CLASS_LISTS = {
    "dog-breed-identification": ("dogs.py", "_dogs_str"),
    "freesound-audio-tagging-2019": ("vocabulary.py", "CLASS_NAMES"),
    "hms-harmful-brain-activity-classification": ("constants.py", "TARGET_COLS"),
}
_TARGETS = {
    "nomad2018-predict-transparent-conductors": ["formation_energy_ev_natom", "bandgap_energy_ev"],
    "stanford-covid-vaccine": ["reactivity", "deg_Mg_pH10", "deg_pH10", "deg_Mg_50C", "deg_50C"],
}
_IDENTITIES = [
    *("male", "female", "homosexual_gay_or_lesbian", "christian", "jewish", "muslim", "black", "white"),
    "psychiatric_or_mental_illness",
]


def _mask(random: Random) -> str:
    """Returns a run-length mask that fits an image of 10 by 10 pixels."""
    return f"{random.randint(1, 20)} {random.randint(3, 9)} {random.randint(40, 80)} {random.randint(3, 9)}"


def _box(random: Random) -> str:
    x, y = 20 * random.randint(0, 9), 20 * random.randint(0, 9)
    return f"{x} {y} {x + 10} {y + 10}"


def _tokens(random: Random) -> str:
    return " ".join(random.sample(_WORDS, 3))


def _numerals(random: Random) -> str:
    return " ".join(map(str, random.sample(range(1, 21), 3)))


def _word(random: Random) -> str:
    return random.choice(_WORDS)


def _awkward_text(random: Random) -> str:
    """Returns a text that a careless copy of a file would change."""
    return random.choice([" ant", "ant", "bee ", 'say "cat"', "dog, eel", "007", "NaN", "null", "", "ёж", "two\nlines"])


_TEXTS: dict[str, Callable[[Random], str]] = {
    "3d-object-detection-for-autonomous-vehicles": lambda r: f"0.9 {10 * r.randint(0, 9)} 0 0 2 4 2 0.5 car",
    "AI4Code": lambda random: " ".join(random.sample(_WORDS, len(_WORDS))),
    "google-research-identify-contrails-reduce-global-warming": _mask,
    "hubmap-kidney-segmentation": _mask,
    "imet-2020-fgvc7": _numerals,
    "inaturalist-2019-fgvc6": _numerals,
    "kuzushiji-recognition": lambda random: f"U+{random.randint(3041, 3049)} {20 * random.randint(0, 9) + 5} 5",
    "multi-modal-gesture-recognition": _numerals,
    "paddy-disease-classification": _word,
    "plant-seedlings-classification": _word,
    "siim-covid19-detection": lambda random: f"opacity 0.{random.randint(1, 9)} {_box(random)}",
    "tensorflow-speech-recognition-challenge": _word,
    "tensorflow2-question-answering": lambda random: f"{random.randint(1, 9)}:{random.randint(10, 19)}",
    "text-normalization-challenge-english-language": _awkward_text,
    "text-normalization-challenge-russian-language": _awkward_text,
    "tgs-salt-identification-challenge": _mask,
    "uw-madison-gi-tract-image-segmentation": _mask,
    "vesuvius-challenge-ink-detection": _mask,
    "vinbigdata-chest-xray-abnormalities-detection": lambda random: f"{random.randint(0, 1)} 0.9 {_box(random)}",
}


def synthesize(name: str, code: Path) -> Synthetic | None:
    """Makes up a task's files. `code` is MLE-bench's package, whose lists of classes are read as data."""
    if not (facts := FACTS.get(name)):
        return None
    random = Random(zlib.crc32(name.encode()))
    targets = facts.targets or _TARGETS.get(name) or _classes(name, code)
    rows = 400 if name.startswith("jigsaw-unintended") else max(ROWS, len(targets))
    ids = _ids(name, facts, rows, random)
    truth, good, weak = _values(name, facts, targets, rows, random)
    answers = _answers(name, ids | truth, random)
    if name.startswith("detecting-insults"):
        ids = {"Date": [f"2012061{row % 10}Z" for row in range(rows)], **ids}
        return Synthetic(answers, good | ids, weak | ids)
    return Synthetic(answers, ids | good, ids | weak)


def _classes(name: str, code: Path) -> list[str]:
    file, variable = _CLASS_LISTS.get(name, ("classes.py", "CLASSES"))
    for node in ast.parse((code / "mlebench/competitions" / name / file).read_bytes()).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == variable:
            names = ast.literal_eval(node.value)
            return names.split() if isinstance(names, str) else [str(each) for each in names]
    raise ValueError(f"{file} has no list {variable}")


def _ids(name: str, facts: CompetitionFacts, count: int, random: Random) -> Columns:
    rows, key = range(count), facts.id[0]
    if name.startswith("smartphone"):
        return {key: [f"trip-{row // 12}" for row in rows], facts.id[1]: [1000 * (row % 12) for row in rows]}
    if name.startswith("uw-madison"):
        slices = [f"case1_day{row // 12}_slice_{row // 3 % 4:04}" for row in rows]
        return {key: slices, facts.id[1]: [_WORDS[row % 3] for row in rows]}
    if name.startswith("osic"):
        return {key: [f"ID{row // 8}_{row % 8}" for row in rows]}
    if name.startswith("rsna-2022"):
        return {key: [f"1.2.{row // 8}_{f'C{row % 8}' if row % 8 else 'patient_overall'}" for row in rows]}
    if name.startswith("tensorflow2"):
        return {key: [f"{row // 2}_{'short' if row % 2 else 'long'}" for row in rows]}
    if name.startswith("detecting-insults"):  # whose comments may repeat
        return {key: [f' You, "number {row - (row == 5)}",\nagain' for row in rows]}
    numbers = random.sample(range(1, 10 * count), count)
    is_text = name.startswith(("tgs-salt", "3d-object")) or random.random() < 0.5
    return {key: [f"r{number}" for number in numbers] if is_text else [*numbers]}


def _values(name: str, facts: CompetitionFacts, targets: list[str], count: int, random: Random) -> list[Columns]:
    """Returns the true values, then the good and the weak predictions."""
    rows, values = range(count), facts.cells["values"]
    if values != "number":
        draws: dict[str, Callable[[Random], Any]] = {
            "integer": lambda random: random.randint(0, 4),
            "boolean": lambda random: random.random() < 0.5,
        }
        draw = draws.get(values) or _TEXTS.get(name, _tokens)
        labels = [draw(random) for _ in rows]
        noisy = ([draw(random) if random.random() < share else label for label in labels] for share in NOISE)
        return [{targets[0]: column} for column in (labels, *noisy)]
    if facts.problem_type == "regression":
        low, spread = (1000, 300) if name.startswith("osic") else (21, 20)
        truth = {target: [low + spread * random.uniform(0, 2) for _ in rows] for target in targets}

        def noisy_values(share: float) -> Columns:
            return {key: [each + spread * share * random.uniform(-1, 1) for each in truth[key]] for key in truth}

        return [truth, *map(noisy_values, NOISE)]
    is_one_hot = "sum_within" in facts.cells
    marks = [
        [int(at == row % len(targets) if is_one_hot else (row + at) % 3 == 0) for at in range(len(targets))]
        for row in rows
    ]

    def blurred(share: float) -> list[list[float]]:
        noise = 0.5 + share / 2  # over a half, so that the classes overlap
        scores = [[(1 - noise) * mark + noise * random.random() for mark in row] for row in marks]
        return [[each / sum(row) for each in row] for row in scores] if is_one_hot else scores

    tables: list[list[list[Any]]] = [marks, *map(blurred, NOISE)]
    return [{target: [row[at] for row in table] for at, target in enumerate(targets)} for table in tables]


def _answers(name: str, table: Columns, random: Random) -> str:
    """Returns the answers' file for a perfect submission, in the shape that the grader reads."""
    keys, truth = next(iter(table.values())), next(reversed(table.values()))
    rows, tens = range(len(keys)), [10] * len(keys)
    match name.split("-"):
        case ["champs", *_]:
            table |= {"type": [_WORDS[row % 3] for row in rows]}
        case ["google", "research", *_] | ["vesuvius", *_]:
            table |= {"height": tens, "width": tens}
        case ["h", "and", "m", *_]:  # of only some of the sample's customers
            table = {column: cells[5::2] for column, cells in table.items()}
        case ["hubmap", *_]:
            table = {"id": keys, "encoding": truth, "height_pixels": tens, "width_pixels": tens}
        case ["inaturalist", *_]:
            table["predicted"] = [each.split()[0] for each in truth]
        case ["jigsaw", "toxic", *_]:  # -1 marks a row that is not scored
            table = {column: cells if cells is keys else [*cells[:-2], -1, -1] for column, cells in table.items()}
        case ["jigsaw", "unintended", *_]:
            table = {"id": keys, "toxicity": truth, **{each: [random.random() for _ in rows] for each in _IDENTITIES}}
        case ["kuzushiji", *_]:
            table["labels"] = [f"{label} {int(x) - 5} 0 10 10" for label, x, _ in map(str.split, truth)]
        case ["osic", *_]:  # most weeks have no measurement
            table["FVC"] = ["" if row % 2 else table["FVC"][row] for row in rows]
            table |= {"Patient": [key.partition("_")[0] for key in keys]}
        case ["stanford", *_]:
            table |= {"keep": [row % 4 > 0 for row in rows]}
        case ["tensorflow2", *_]:
            return "".join(_annotated(row // 2, truth[row], truth[row + 1]) for row in rows[::2])
        case ["uw", *_]:
            table |= {"image_height": tens, "image_width": tens}
        case ["ventilator", *_]:
            table |= {"u_out": [row % 2 for row in rows]}
        case ["vinbigdata", *_]:  # a row for each box, so an image may have several
            boxes = [[key, *each.split()] for key, each in zip(keys, truth, strict=True)]
            boxes.append([keys[0], "1", "1", "300", "300", "310", "310"])
            places = {"image_id": 0, "class_id": 1, "x_min": 3, "y_min": 4, "x_max": 5, "y_max": 6}
            table = {column: [box[at] for box in boxes] for column, at in places.items()}
    return csv_text(table)


def _annotated(example: int, long: str, short: str) -> str:
    def span(text: str) -> dict[str, int]:
        return dict(zip(("start_token", "end_token"), map(int, text.split(":")), strict=True))

    annotation = {"long_answer": span(long), "short_answers": [span(short)], "yes_no_answer": "NONE"}
    return json.dumps({"example_id": str(example), "annotations": [annotation]}) + "\n"
