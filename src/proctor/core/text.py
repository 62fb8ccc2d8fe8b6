"""Wording that messages share, and safe display of text that others wrote."""

from collections.abc import Iterable, Sequence

SHOWN = 5
"""How many examples a message lists."""
ARROWS = {"higher": "↑", "lower": "↓"}
YES_NO = {True: "yes", False: "no", None: "-"}


def counted(count: int, noun: str) -> str:
    """Returns a count with its noun, such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(value: object, width: int = 40) -> str:
    """Quotes an untrusted value for a message: truncated, with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= width else text[:width] + "...")


def first_few(examples: Sequence[str], count: int | None = None) -> str:
    """Joins the first few examples, and says how many more there are out of `count`."""
    shown = examples[:SHOWN]
    rest = (len(examples) if count is None else count) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")


def listed(values: Iterable[str]) -> str:
    """Joins the first few values, each in quotes."""
    return first_few([quoted(value) for value in values])


def printable(text: str) -> str:
    """Replaces the control characters in a text by spaces, except for newlines."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def one_line(text: str) -> str:
    """Makes a text one printable line, so that untrusted words cannot pass for a line of Proctor's own."""
    return " ".join(printable(text).split())


def last_lines(output: str, count: int = 8) -> str:
    """Returns the end of a program's output, indented for use in a message."""
    lines = [line.rstrip()[:300] for line in printable(output).splitlines() if line.strip()]
    return "\n".join(f"  {line}" for line in lines[-count:])


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which JSON and file names can hold but UTF-8 cannot."""
    return text.encode(errors="replace").decode()
