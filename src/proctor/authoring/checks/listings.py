"""Turning what is known of files without parsing them, such as names, sizes and times, into tables."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from proctor.authoring.checks.containers import GivenFile
from proctor.authoring.checks.evidence import as_numbers
from proctor.authoring.checks.findings import CheckFinding, Status, found
from proctor.authoring.checks.formats import as_text, head_of_file
from proctor.authoring.checks.links import WORD
from proctor.authoring.checks.mentions import CONTENT, Mentions
from proctor.authoring.checks.split_leaks import TOLERATED_OVERLAP
from proctor.core.files import hash_file
from proctor.core.text import counted
from proctor.tables.nested import read_array

_MAX_FOLDERS, _MAX_BYTES = 50, 2**16
_FIRST_WORDS, _LAST_WORDS = 16, 4


def scan_duplicate_files(mentions: Mentions) -> Iterator[CheckFinding]:
    """Look for test rows whose file is a copy of a training row's, where files are otherwise all different."""
    size, rows = mentions.evidence.size, mentions.link.rows
    if CONTENT not in mentions.cells.columns or mentions.link.kind != "id":
        return
    trained, tested = (mentions.cells[CONTENT].filter(side) for side in (rows >= size, rows < size))
    count = int(tested.is_in(trained.filter(trained.is_unique()).implode()).sum())
    if count and trained.n_unique() > 0.95 * len(trained):
        detail = f"In {mentions.place}, those of {counted(count, 'test row')} are copies of a training row's."
        status: Status = "leak" if count >= max(2, TOLERATED_OVERLAP * size) else "warning"
        yield found("overlap", status, f"{detail} Remove them from one side.")


def listing_tables(files: Sequence[GivenFile], alike: set[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield tables of what is known of files without parsing them: all of one kind, and then by folder.

    Files among many that are `alike` are examples, so their words are given too; for media, those of their tags.
    """
    kinds = defaultdict(list)
    for file in files:
        kinds[file.depth, PurePosixPath(file.name).suffix].append(file)
    for (depth, suffix), members in kinds.items():
        if len(members) < 3:
            continue
        names = pl.Series("their name", [file.name for file in members])
        table = pl.DataFrame(
            {
                "their name": names,
                "their folder": names.str.replace(r"[^/]*$", ""),
                "their name without digits": names.str.replace_all(r"\d", ""),
                "their size": [str(file.path.stat().st_size) for file in members],
                CONTENT: [hash_file(file.path) for file in members],
            }
        )
        if depth:
            table = table.with_columns(pl.Series("their time", [file.time for file in members]).cast(pl.String))
        table = table.hstack(_first_words(members, alike))
        folders = table.partition_by("their folder")
        common = max(folders, key=len)["their folder"][0] if 10 * max(map(len, folders)) > 9 * len(names) else ""
        yield f"the list of the files {common}*{suffix}", table
        if depth and (times := as_numbers(table["their time"])) is not None and len(np.unique(times)) > 2:
            shuffled = np.random.default_rng(0).permutation(len(times))
            by_time = table.drop("their time")[shuffled[np.argsort(times[shuffled], kind="stable")]]
            yield f"the files {common}*{suffix} by their times", by_time.select("their name", "their folder")
        if table[CONTENT].is_duplicated().sum() > 0 and table[CONTENT].n_unique() >= len(names) / 3:
            folder = pl.col("their folder").alias("the folder of their copy")
            firsts = table.select(CONTENT, folder).unique(maintain_order=True)
            copies = table.select("their name", "their folder", CONTENT).join(firsts, on=CONTENT, maintain_order="left")
            copies = copies.filter(pl.col("their folder") != pl.col("the folder of their copy"))
            yield f"the list of the files *{suffix} that stand twice", copies.drop(CONTENT)
        for part in folders if 1 < len(folders) <= _MAX_FOLDERS else ():
            yield f"the list of the files {part['their folder'][0]}*{suffix}", part.select("their name")


def _first_words(files: Sequence[GivenFile], alike: set[str]) -> pl.DataFrame:
    def content(file: GivenFile) -> str | None:
        if file.format == "media":
            return b" ".join(re.findall(rb"[ -~]{3,}", head_of_file(file.path)[:1024])).decode()
        if file.name not in alike or file.format not in ("text", "npy"):
            return None
        if file.format == "text":
            with file.path.open("rb") as opened:
                return as_text(opened.read(_MAX_BYTES))
        with suppress(ValueError):  # it is noted as unread elsewhere
            values = read_array(file.path).ravel()
            return " ".join(map(str, [*values[:_FIRST_WORDS], *values[-_LAST_WORDS:]]))
        return None

    texts = pl.Series("their words", [content(file) for file in files], dtype=pl.String)
    if not texts.count() or files[0].format == "media":
        return texts.to_frame()
    words = texts.str.extract_all(WORD)
    places = [*range(_FIRST_WORDS), *range(-_LAST_WORDS, 0)]
    labels = [f"their word {at + 1}" if at >= 0 else f"their word {-at} from the end" for at in places]
    columns = [words.list.get(at, null_on_oob=True).alias(label) for at, label in zip(places, labels, strict=True)]
    # Measurements would only crowd out the words.
    return pl.DataFrame([texts.str.replace_all(r"-?\d+\.\d+", " "), *columns])
