"""Looking for ids, or an order of rows, that predict a target."""

from collections.abc import Iterator

import numpy as np

from proctor.authoring.checks.evidence import LeakEvidence, as_numbers, common_words, sortable
from proctor.authoring.checks.findings import CheckFinding, found
from proctor.authoring.checks.signals import order_surprise, rank_correlation
from proctor.authoring.checks.times import as_times
from proctor.metrics.inputs import Array

_SURPRISE = 4.75
"""About one honest order in a million is this far from chance."""
_MOST_ROWS = 50_000


def scan_order(evidence: LeakEvidence) -> Iterator[CheckFinding]:
    if len(evidence.ids) > 1:
        yield found("order", "skipped", "The ids have several columns, such as a series and a time, and so a meaning.")
        return
    split, test = evidence.task.config.split, evidence.aligned_test
    column = test.get_column(split.column, default=None) if split and split.column else None
    times = as_times(column) if column is not None and split and split.kind == "time" else None
    rows = np.arange(evidence.size)
    if column is not None and times is None:  # the rows of one group may stand together, as the group is public
        rows = column.arg_unique().to_numpy()
    for what, places in _orders(evidence).items():
        if times is not None and abs(rank_correlation(places, np.nan_to_num(times))) > 0.5:
            continue
        ordered = rows[np.argsort(places[rows], kind="stable")]
        if len(ordered) > _MOST_ROWS:  # runs of neighbours, from the whole length
            ordered = np.concatenate([part[: _MOST_ROWS // 100] for part in np.array_split(ordered, 100)])
        for target in evidence.targets if len(ordered) > 2 else []:
            if (surprise := order_surprise(target.values[ordered], target.is_label)) > _SURPRISE:
                yield found(
                    "order",
                    "leak",
                    f"{what} predicts '{target.name}', {surprise:.0f} standard deviations past chance. Shuffle the "
                    "rows and give them new ids; or, if they are in order of time or by group, declare the [split].",
                )
                return


def _orders(evidence: LeakEvidence) -> dict[str, Array]:
    (name,) = evidence.ids
    ids = evidence.answers[name].fill_null("")
    orders = {f"The id '{name}'": sortable(ids), f"The end of the id '{name}'": sortable("'" + ids.str.reverse())}
    if as_numbers(ids) is None and (common := common_words(ids)) is not None:
        orders[f"A part of the id '{name}'"] = common + np.random.default_rng(0).random(len(ids))
    orders |= {f"The row order of {file}": places for file, places in evidence.row_orders.items()}
    if evidence.task.config.split and evidence.task.config.split.kind == "time":
        del orders[f"The end of the id '{name}'"]  # ids that count hours end in the time of day
    return orders
