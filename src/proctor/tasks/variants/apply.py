"""Applying a variant's changes, in order."""

import shutil
import zlib

import numpy as np

from proctor.core.errors import ProctorError
from proctor.tasks.task import HISTORY, TRAIN, Task, TaskData
from proctor.tasks.variants.corruption import add_dirt
from proctor.tasks.variants.data import VariantData
from proctor.tasks.variants.labels import add_label_noise, keep_few_labels
from proctor.tasks.variants.missing import remove_values
from proctor.tasks.variants.obfuscation import obfuscate
from proctor.tasks.variants.side_tables import split_over_sources


def apply_changes(variant: Task, data: TaskData) -> None:
    """`data` is a copy of the parent's, and is changed where it lies."""
    assert variant.parent
    config = variant.parent.config
    metric = variant.config.registered_metric
    # MASE's scale must stay the parent's, or the scores could not be compared.
    if (
        (config.is_forecasting or (metric and metric.scaled_by_season))
        and data.history == data.public / TRAIN
        and data.history.exists()
    ):
        shutil.copyfile(data.history, data.private / HISTORY)
    for number, change in enumerate(variant.config.changes):
        draft = VariantData(
            config, data, np.random.default_rng([variant.seed, zlib.crc32(variant.id.encode()), number])
        )
        try:
            if change.kind == "missing":
                remove_values(draft, change)
            elif change.kind == "dirty":
                add_dirt(draft, change)
            elif change.kind == "label_noise":
                add_label_noise(draft, change)
            elif change.kind == "few_labels":
                keep_few_labels(draft, change)
            elif change.kind == "sources":
                split_over_sources(draft, change)
            else:
                obfuscate(variant, data)
        except ProctorError as error:
            raise ProctorError(f"The change '{change.kind}' of '{variant.id}' cannot be made. {error}") from None
