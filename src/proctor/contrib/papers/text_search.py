"""Finding names, numbers and links in text, however they were typeset."""

import re
import unicodedata
from functools import cached_property

_SHORT = 6
"""A name of at most this many letters must match a whole word, since it also occurs inside longer ones."""
_NUMBER = re.compile(r"\d*\.\d+|\d+")
_GROUPED = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_LINK = re.compile(r"(?:https?://)?(?:www\.)?((?:[\w-]+\.)+[a-z]{2,}(?::\d+)?(?:[/?#][^\s<>\"]*)?)", re.I)
_LINE_BREAK = r"(?:[ \t]*\n[ \t]*)?"
_GAP = r"[ \t]?\n?[ \t]*"


def words(text: str) -> list[str]:
    """Splits a text into words, in lower case and without accents."""
    plain = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return re.findall(r"[^\W_]+", plain.casefold())


def folded(text: str) -> str:
    """Keeps only a text's letters and digits, so that line breaks, hyphens and markup make no difference."""
    return "".join(words(text))


def slug(text: str, length: int = 60) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", " ".join(words(text))))[:length].strip("-")


def bare_link(link: str) -> str | None:
    """Strips a link's scheme, `www.` and trailing punctuation. None if it is not a web address."""
    found = _LINK.fullmatch(link.strip("<> ").replace("\\_", "_"))
    return found[1].rstrip("/.,;") if found else None


def github_repository(link: str) -> tuple[str, str] | None:
    """Returns the owner and the name of the GitHub repository that a link leads to, if any."""
    found = re.match(r"github\.com/([A-Za-z0-9-]+)/([\w.-]*\w[\w.-]*)", bare_link(link) or "", re.I | re.A)
    return (found[1], found[2].removesuffix(".git")) if found else None


class SearchableText:
    def __init__(self, text: str) -> None:
        self._text = text
        self._spaced = " ".join(words(text))
        self._folded = self._spaced.replace(" ", "")

    def has(self, phrase: str) -> bool:
        """Returns whether the phrase occurs, ignoring letter case, accents, spaces and punctuation."""
        wanted = folded(phrase)
        if not wanted or wanted not in self._folded:
            return False
        if len(wanted) > _SHORT or not wanted.isascii():
            return True
        # Digits may adjoin it, as footnote and affiliation marks do.
        return bool(re.search(rf"(?<![a-z]){' ?'.join(wanted)}(?![a-z])", self._spaced))

    def has_number(self, number: float) -> bool:
        """Returns whether the number occurs. Signs are ignored, since a minus is typeset in too many ways."""
        return abs(number) in self._numbers

    def has_link(self, bare: str) -> bool:
        """Returns whether the whole link occurs, perhaps over two lines. The start of a longer link does not count."""
        # Typesetting leaves gaps around punctuation, and Markdown puts a backslash before it.
        body = "".join(
            re.escape(char) + _LINE_BREAK if char.isalnum() else rf" ?\\?{re.escape(char)}{_GAP}" for char in bare[:-1]
        )
        start, end = r"(?:(?<=www\.)|(?<![\w.-]))", r"(?:\.git)?(?![\w%=-]|\\_|[/.]\w)"
        return bool(re.search(rf"{start}{body}\\?{re.escape(bare[-1])}{end}", self._text, re.I))

    @cached_property
    def _numbers(self) -> set[float]:
        plain = (*_NUMBER.findall(self._text), *(each.replace(",", "") for each in _GROUPED.findall(self._text)))
        return set(map(float, plain))
