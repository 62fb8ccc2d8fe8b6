"""Synthetic answers and submissions, in the shape that each of TimeSeriesGym's graders of tables reads."""

import json
import zlib
from collections.abc import Callable
from random import Random
from typing import Any

from proctor.contrib.benchmarks.parity.synthetic import NOISE, ROWS, Columns, Synthetic, csv_text
from proctor.contrib.benchmarks.timeseriesgym.facts import EVENT_LISTS, TABLES

_TARGETS = {
    "hms-harmful-brain-activity-classification": [
        f"{kind}_vote" for kind in ("seizure", "lpd", "gpd", "lrda", "grda", "other")
    ],
    "m5-forecasting-accuracy": [f"F{day}" for day in range(1, 29)],
    "online-sales": [f"Outcome_M{month}" for month in range(1, 13)],
}
_CLASSES = {"integer": range(4), "boolean": (False, True)}


def synthesize(name: str) -> Synthetic | None:
    if not (facts := TABLES.get(name)):
        return None
    random = Random(zlib.crc32(name.encode()))
    if name in EVENT_LISTS:
        return _events(random)
    ids: Columns = {column: random.sample(range(1000), ROWS) for column in facts.id}
    if name.startswith("amp-"):  # whose preparer repeats ids
        ids = {"prediction_id": [f"visit_{row // 2}" for row in range(ROWS)]}
    truth: Columns = {}
    submissions: list[Columns] = [{}, {}]
    for target in facts.targets or _TARGETS[name]:
        draw, predict = _values(facts.cells, random)
        truth[target] = [draw() for _ in range(ROWS)]
        for submission, share in zip(submissions, NOISE, strict=True):
            submission[target] = [predict(each, share) for each in truth[target]]
    for submission in submissions if "sum_within" in facts.cells else ():
        sums = [sum(row) for row in zip(*submission.values(), strict=True)]
        submission |= {key: [x / total for x, total in zip(xs, sums, strict=True)] for key, xs in submission.items()}
    if name.startswith("ventilator"):
        truth["u_out"] = [row % 3 // 2 for row in range(ROWS)]
    if name.startswith("osic"):  # only some weeks are scored
        answers = csv_text({"Patient_Week": ids["Patient_Week"][::2], "FVC": truth["FVC"][::2]})
    else:
        answers = _sales(ids["id"], truth, random) if name.startswith("m5") else csv_text(ids | truth)
    return Synthetic(answers, ids | submissions[0], ids | submissions[1])


def _values(cells: dict[str, Any], random: Random) -> tuple[Callable[[], Any], Callable[[Any, float], Any]]:
    """Returns a function that draws an answer, and one that makes a noisy prediction of it."""
    if classes := _CLASSES.get(cells["values"]):
        return lambda: random.choice(classes), lambda x, share: random.choice(classes) if random.random() < share else x
    if "sum_within" in cells:
        return lambda: random.randint(1, 9), lambda x, share: x + 20 * share * random.random()
    if "most" in cells:
        return lambda: random.randint(0, 1), lambda x, share: (1 - share) * x + share * random.random()
    return lambda: random.uniform(20, 100), lambda x, share: x * (1 + share * random.uniform(-1, 1))


def _events(random: Random) -> Synthetic:
    truth: Columns = {
        "series_id": [f"s{row % 3}" for row in range(ROWS)],
        "step": [2000 * row for row in range(1, ROWS + 1)],
        "event": [("onset", "wakeup")[row % 2] for row in range(ROWS)],
    }
    good, weak = (
        {
            "row_id": list(range(ROWS)),
            **truth,
            "step": [step + round(400 * share * random.uniform(-1, 1)) for step in truth["step"]],
            "score": [random.random() for _ in range(ROWS)],
        }
        for share in NOISE
    )
    return Synthetic(csv_text(truth), good, weak)


def _sales(ids: list[int], truth: Columns, random: Random) -> str:
    """Returns M5's answers, four tables in one file: the sales, the calendar, the prices, and the order of the rows."""
    days = [f"d_{day}" for day in range(1942 - 2 * len(truth), 1942)]
    records: list[dict[str, Any]] = [{"source": "calendar", "d": day, "wm_yr_wk": 1} for day in days]
    for row, key in enumerate(ids):
        item, store = divmod(row, 4)
        place = {"item_id": f"i{item}", "store_id": f"s{store}"}
        groups = {"dept_id": f"d{item % 4}", "cat_id": f"c{item % 2}", "state_id": f"t{store % 2}"}
        sales = [*(random.uniform(20, 100) for _ in truth), *(column[row] for column in truth.values())]
        records.append({"source": "test", "id": key, **place, **groups, **dict(zip(days, sales, strict=True))})
        records.append({"source": "sell_prices", **place, "wm_yr_wk": 1, "sell_price": random.uniform(1, 9)})
        records.append({"source": "sample_submission", "id": key})
    return "".join(json.dumps(record) + "\n" for record in records)
