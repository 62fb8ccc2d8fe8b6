"""Removing values. A track is one sensor's readings in order: along a row of numbered columns, or down a column."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from proctor.core.errors import ProctorError
from proctor.metrics.inputs import Array
from proctor.tasks.changes import NUMBERED, Missing
from proctor.tasks.config import SERIES_COLUMN
from proctor.tasks.variants.data import RandomSource, VariantData

_FEWEST_STEPS = 8


def remove_values(draft: VariantData, change: Missing) -> None:
    tables = draft.tables(change.files)
    chosen = draft.chosen(tables, change.columns)
    # The same columns fail in every table, as a real sensor would.
    columns = sorted({name for names in chosen.values() for name in names})
    turns = dict(zip(columns, draft.random.permutation(len(columns)).tolist(), strict=True))
    for name, table in tables.items():
        by = change.by or (SERIES_COLUMN if SERIES_COLUMN in table.columns else None)
        if by and by not in table.columns:
            raise ProctorError(f"{name} has no column '{by}'. Fix `by`.")
        for names, mask in _masks(draft, change, table, [each for each in chosen[name] if each != by], by, turns):
            table = table.with_columns(
                pl.when(~pl.Series(gone)).then(pl.col(column)) for column, gone in zip(names, mask.T, strict=True)
            )
        draft.write(name, table)


def _masks(
    draft: VariantData, change: Missing, table: pl.DataFrame, columns: list[str], by: str | None, turns: dict[str, int]
) -> Iterator[tuple[list[str], Array]]:
    """Yields sets of columns, each with a matrix of the cells to remove."""
    channels: dict[str, list[str]] = {}
    for name in columns:
        if draft.config.modality == "series" and (numbered := NUMBERED.fullmatch(name)):
            channels.setdefault(numbered[1], []).append(name)
    channels = {stem: names for stem, names in channels.items() if len(names) >= _FEWEST_STEPS}
    for names in channels.values():
        values = pl.concat([table[name] for name in names]).gather(
            np.arange(table.height * len(names)).reshape(len(names), -1).T.ravel()
        )
        mask = missing_mask(draft.random, change, values, np.full(table.height, len(names)))
        yield names, mask.reshape(table.height, -1)
    groups = table[by].fill_null("").rank("dense").to_numpy() - 1 if by else np.zeros(table.height, dtype=int)
    order, lengths = np.argsort(groups, kind="stable"), np.bincount(groups.astype(int))
    in_channels = {name for names in channels.values() for name in names}
    for name in (name for name in columns if name not in in_channels):
        mask = np.zeros(table.height, dtype=bool)
        if change.pattern == "sensor" and len(lengths) == 1:
            failing = _failing(change.share, len(turns))
            lost = round(table.height * change.share * len(turns) / failing) if turns[name] < failing else 0
            mask[table.height - lost :] = True
        else:
            mask[order] = missing_mask(draft.random, change, table[name].gather(order), lengths)
        yield [name], mask[:, None]


def missing_mask(random: RandomSource, change: Missing, values: pl.Series, lengths: Array) -> Array:
    """Returns which of `values` to remove. They are tracks of these `lengths`, one after another."""
    share, track = change.share, np.repeat(np.arange(len(lengths)), lengths)
    step, length = np.arange(len(values)) - (np.cumsum(lengths) - lengths)[track], lengths[track]
    mask: Array
    if change.pattern == "blocks":
        size = np.full(len(lengths), change.length) if change.length else np.maximum(2, lengths // 20)
        block = (step + random.integers(size)[track]) // size[track]
        number = np.cumsum((step == 0) | (block != np.roll(block, 1)))
        mask = (random.random(len(values) + 1) < share)[number]
    elif change.pattern == "sensor":
        failing = _failing(share, len(lengths))
        has_failed = (random.permutation(len(lengths)) < failing)[track]
        mask = has_failed & (step >= np.ceil(length * (1 - share * len(lengths) / failing)))
    elif change.pattern == "value":
        numbers = values.cast(pl.Float64, strict=False)
        ordered = numbers if numbers.null_count() == values.null_count() else values
        frame = pl.DataFrame({"value": ordered, "track": track})
        rank = pl.col("value").rank("random", seed=int(random.integers(2**31))) - 0.5
        place = frame.select((rank / pl.col("value").count()).over("track")).to_series().fill_null(0).to_numpy()
        mask = random.random(len(values)) < place ** (1 / share - 1)  # whose mean over the places is the share
    else:
        mask = random.random(len(values)) < share
    return mask


def _failing(share: float, sensors: int) -> int:
    """Returns how many sensors fail, so that each loses about half of its readings."""
    return min(sensors, int(np.ceil(2 * share * sensors)))
