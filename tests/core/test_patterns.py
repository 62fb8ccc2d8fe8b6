import re
from pathlib import Path

import proctor


def test_every_possessive_group_ends_in_a_choice_that_fails():
    """Before 3.11.5, as on Debian 12, Python keeps what a failed last repeat has read. `|(?!)` makes it step back."""
    unguarded = re.compile(r"(?<!\|\(\?!\))(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    assert [bool(unguarded.search(each)) for each in ("(?:ab)*+", "(?:ab|(?!))*+", r"\)*+")] == [True, False, False]
    files = Path(proctor.__file__).parent.rglob("*.py")
    assert [line for file in files for line in file.read_text().splitlines() if unguarded.search(line)] == []
