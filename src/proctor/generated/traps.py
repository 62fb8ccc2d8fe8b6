"""Faults of real data that many families share.

Each function draws whether its trap is present, and returns a true sentence for the description either way. So the
agent must read how the data was collected, or look at it, and cannot tell from a sentence merely being there.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from proctor.generated.draw import Draw, Table
from proctor.generated.tables import as_frame, as_text
from proctor.metrics.inputs import Array
from proctor.tasks.changes import Missing, Pattern
from proctor.tasks.task import TEST
from proctor.tasks.variants.apply import dirty_table, label_donors
from proctor.tasks.variants.missing import missing_mask


def untidy(
    draw: Draw,
    tables: Mapping[str, Table],
    columns: Mapping[str, Sequence[str]],
    *,
    patterns: Sequence[Pattern] = ("random",),
    by: str | None = None,
    most: float = 0.03,
) -> tuple[dict[str, pl.DataFrame], str]:
    """The traps `missing` and `dirty`, which are the changes of `task derive`.

    Args:
        draw: The draw.
        tables: The public tables by name.
        columns: The columns that may be spoiled, by table. With `dirty`, those tables but test.csv repeat rows too.
        patterns: How values may go missing: at `random`, in `blocks` or after a `sensor` fails.
        by: The column that tells series apart, if a table has it. Each series' rows must be together, in order.
        most: The largest share of the cells that each trap spoils.

    Returns:
        All the tables, and the sentence.
    """
    random, frames = draw.random.fork("untidy"), {name: as_frame(table) for name, table in tables.items()}
    has_gaps, is_dirty = draw.trap("missing"), draw.trap("dirty")
    missing = Missing(kind="missing", share=random.between(most / 3, most), pattern=random.pick(patterns))
    share = random.between(most / 3, most)
    for name, chosen in columns.items() if has_gaps or is_dirty else ():
        table = as_text(frames[name])
        runs = table[by].rle_id().to_numpy() if by and by in table.columns else np.zeros(table.height, dtype=int)
        for column in chosen if has_gaps else ():
            is_gone = missing_mask(random, missing, table[column], np.bincount(runs))
            table = table.with_columns(table[column].clone().scatter(np.flatnonzero(is_gone), None))
        frames[name] = dirty_table(random, table, chosen, share, repeats=name != TEST) if is_dirty else table
    names = ", ".join(f"`{name}`" for name in dict.fromkeys(name for each in columns.values() for name in each))
    if is_dirty:
        how = "[[were partly keyed in by hand|came from forms with free-text fields]], in exports that overlap"
    else:
        how = "[[were logged by software|came straight from the database]], in a single export"
    return frames, f"The values of {names} {how}." + " [[Not every one was filled in|None was compulsory]]." * has_gaps


def changed_unit(
    draw: Draw, values: Array, is_affected: Array, units: Mapping[float, str], usual: str
) -> tuple[Array, str]:
    """The trap `unit`: the affected values are recorded in another unit.

    Args:
        draw: The draw.
        values: The values in the usual unit.
        is_affected: Which of them a second source recorded, such as a newer system or one of the sites.
        units: The name of each other unit, by the factor that turns a value into it.
        usual: The name of the usual unit.

    Returns:
        The values as recorded, and the name of the second source's unit. A description may give it or leave it out.
    """
    factor = draw.random.fork("unit").pick(list(units))
    return (np.where(is_affected, values * factor, values), units[factor]) if draw.trap("unit") else (values, usual)


def noisy_labels(draw: Draw, labels: Array, most: float = 0.15) -> tuple[Array, str]:
    """The trap `noisy_labels`: up to the share `most` of the training labels are another row's, as in `task derive`."""
    if not draw.trap("noisy_labels"):
        return labels, "Each label was [[confirmed by a second check|taken from the final, audited record]]."
    random = draw.random.fork("noisy_labels")
    donors = label_donors(random, np.unique(labels, return_inverse=True)[1], random.between(most / 3, most))
    return labels[donors], "The training labels [[are first impressions|were assigned in one quick pass]]."


def label_delays(draw: Draw, count: int, period: float) -> Array:
    """The trap `late_labels`: returns how long after its event each label arrives.

    With the trap, the mean is about a quarter of the training `period`, so that many labels have not yet arrived.
    """
    random = draw.random.fork("late_labels")
    mean = period * (random.between(0.15, 0.35) if draw.trap("late_labels") else 0.004)
    return np.asarray((random.exponential(size=count) + random.exponential(size=count)) * (mean / 2))


def hindsight(draw: Draw, honest: Array, informed: Array, is_training: Array) -> tuple[Array, str]:
    """The trap `leak`: a field was overwritten once the outcome was known, which for test rows it is not yet.

    Args:
        draw: The draw.
        honest: The field as it stood when the prediction was due. It should be of use, so that dropping it costs.
        informed: The field as it stands once the outcome is known.
        is_training: Which rows are training rows.

    Returns:
        The field as exported, and words that complete "The field ...".
    """
    if draw.trap("leak"):
        return np.where(is_training, informed, honest), "[[is kept up to date|can be revised]] until a case is closed"
    return honest, "[[is written once, and never revised|is frozen as soon as it is set]]"
