"""Wording that messages share, and safe display of text that others wrote."""

from collections.abc import Iterable, Sequence

SHOWN = 5
"""How many examples a message lists."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(value: object, width: int = 40) -> str:
    """A stranger's value for a message: cut short, with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= width else text[:width] + "...")


def first_few(examples: Sequence[str], count: int | None = None) -> str:
    """Lists the first examples of `count` in all."""
    shown = examples[:SHOWN]
    rest = (len(examples) if count is None else count) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")


def listed(values: Iterable[str]) -> str:
    """The first few, each in quotes."""
    return first_few([quoted(value) for value in values])


def printable(text: str) -> str:
    """The text without anything that a terminal would obey."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def last_lines(output: str, count: int = 8) -> str:
    """The end of a program's output, indented to stand inside a message."""
    lines = [line.rstrip()[:300] for line in printable(output).splitlines() if line.strip()]
    return "\n".join(f"  {line}" for line in lines[-count:])
