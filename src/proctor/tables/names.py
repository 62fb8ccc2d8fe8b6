"""Cleaning, comparing and looking up column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.text import first_few, listed, printable, quoted

UNNAMED = re.compile(r"column_\d+")
_GIVEN_BY_PANDAS = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")


def folded(name: str) -> str:
    """Return a name without letter case or padding, which is all that grading overlooks."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def loosely_folded(name: str) -> str:
    """Return a name without letter case, spaces, dashes or underscores, for matching what a user typed."""
    return re.sub(r"^# |[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def name_columns(header: Sequence[str], notes: list[str]) -> list[str]:
    """Turn a header's cells into distinct, printable names."""
    wanted = []
    for number, cell in enumerate(header, 1):
        name = " ".join(printable(unicodedata.normalize("NFC", cell)).split())
        if name == "*" or (name[:1], name[-1:]) == ("^", "$"):  # polars would take it for a pattern
            name = name.strip("*^$")
        wanted.append(name if name and not _GIVEN_BY_PANDAS.fullmatch(name) else f"column_{number}")
    counts = Counter(wanted)
    names: list[str] = []
    for name in wanted:
        # None keeps a repeated name, so that a flag cannot pick the wrong one unawares.
        names.append(free_name(name, {*wanted, *names}) if counts[name] > 1 else name)
    if renamed := [quoted(new) for old, new in zip(wanted, names, strict=True) if old != new]:
        notes.append(f"Numbered the columns that share a name: {first_few(renamed)}.")
    return names


def free_name(name: str, taken: Collection[str]) -> str:
    """Return the name, with a number added if it is taken in any letter case."""
    used = {each.casefold() for each in taken}
    candidates = (f"{name}_{number}" if number else name for number in range(len(used) + 1))
    return next(each for each in candidates if each.casefold() not in used)


def find_column(name: str, names: Sequence[str], flag: str) -> str:
    """Return the column that a flag means, whatever its letter case and spacing."""
    alike = [name] if name in names else [each for each in names if loosely_folded(each) == loosely_folded(name)]
    if len(alike) == 1:
        return alike[0]
    raise ProctorError(
        f"{flag}: the table has no column {quoted(name)}.{did_you_mean(name, names)} "
        f"It has {listed(names)}. If those are not its names, pass --header-row N."
    )
