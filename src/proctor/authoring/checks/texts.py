"""Turning free text into tables of the words around each mention of a task's row."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from proctor.authoring.checks.evidence import LeakEvidence, comparable
from proctor.authoring.checks.findings import CheckFinding, found
from proctor.authoring.checks.links import WORD, Key, RowLink, links_by_keys
from proctor.authoring.checks.mentions import FILE_ADVICE, THE_ID, Mentions

_BEFORE, _AFTER = 2, 6
_MARKUP = r"</?(?:t[dhr]|tbody|li|p|span|div|w:\w+)\b[^<>]*>"


def words_in(text: str) -> pl.DataFrame:
    """Return a row for each word, with its line and its place in the line."""
    lines = pl.Series("word", [text]).str.replace_all(_MARKUP, " ").str.extract_all(r"[^\r\n]+").explode()
    words = lines.str.extract_all(WORD).to_frame().with_row_index("line").explode("word").drop_nulls()
    return words.with_columns(slot=pl.int_range(pl.len()).over("line"))


def text_mentions(
    evidence: LeakEvidence, name: str, words: pl.DataFrame, keys: Sequence[Key], alpha: float
) -> Iterator[Mentions]:
    """Yield all mentions of a key, and those in its usual places, since other numbers may look like ids."""
    word = words["word"]
    is_heading = (words["slot"] == 0) & ~word.str.contains(r"\d")
    for link in links_by_keys(evidence, word.to_frame(), keys, whole=True):
        at = pl.Series(link.places)
        near = {f"word {step} after the id": step for step in range(1, _AFTER + 1)}
        near |= {f"word {step} before the id": -step for step in range(1, _BEFORE + 1)}
        table = pl.DataFrame({label: word.shift(-step).gather(at) for label, step in near.items()})
        table = table.with_columns(
            word.gather(at).alias(THE_ID),
            word.gather(at).str.replace_all(r"\d", "").alias("the letters around the id"),
            words.select(pl.col("word").last().over("line")).to_series().gather(at).alias("the end of the line"),
            pl.select(pl.when(is_heading).then(word).forward_fill()).to_series().gather(at).alias("the heading"),
        )
        subsets = [np.arange(len(at))]
        for context in (table["word 1 before the id"], words["slot"].gather(at)):
            pairs = pl.DataFrame({"context": context.fill_null(strategy="min"), "row": link.rows}).with_row_index()
            groups = pairs.group_by("context", maintain_order=True).agg("index", pl.col("row").n_unique())
            for subset in groups.filter(pl.col("row") >= 8).sort("row", descending=True)["index"].head(2):
                if not any(len(subset) == len(other) for other in subsets):
                    subsets.append(subset.to_numpy().astype(np.intp))
        # Where one place has nearly all mentions, the others are numbers that only look like ids.
        largest = max(subsets[1:], key=len, default=subsets[0])
        for subset in subsets[1:] if 0.9 * len(at) < len(largest) < len(at) else subsets:
            part = RowLink(link.kind, link.rows[subset], subset, link.eligible, THE_ID, link.through)
            if (part.rows < evidence.size).any():
                yield Mentions(evidence, name, table, part, alpha)


def scan_examples(mentions: Mentions) -> Iterator[CheckFinding]:
    """Find a few exact answers next to their ids, as in an example, which are too few for the other tests."""
    evidence, rows = mentions.evidence, mentions.link.rows
    following = [name for name in mentions.cells.columns if "after" in name]
    cells = mentions.cells.select(following).filter(rows < evidence.size)
    rows = rows[rows < evidence.size]
    for target in (each for each in evidence.targets if not each.is_label):
        answers = target.text.head(evidence.size)
        shares = answers.value_counts(normalize=True, name="share")
        hits, expected = np.zeros(len(rows), dtype=bool), 0.0
        for column in (comparable(each) for each in cells):
            is_fine = column.str.contains(r"\d\.\d\d|\d{5}")
            hits |= ((column == answers.gather(rows)) & is_fine).fill_null(False).to_numpy()
            expected += float(column.filter(is_fine).replace_strict(*shares, default=0.0).sum())
        count = len(np.unique(rows[hits]))
        # The Chernoff bound on a Poisson count.
        if count > max(1, 10 * expected) and count * (1 + math.log(expected / count)) < math.log(1e-3):
            yield found(
                "files", "leak", f"{mentions.place} gives the '{target.name}' of {count:,} test rows. {FILE_ADVICE}"
            )
