"""Turns Python and R into fingerprints that renaming, comments and layout do not change. Any text is accepted.

Winnowing (Schleimer, Wilkerson and Aiken, 2003) keeps a few hashes that any long shared passage has in common.
"""

import keyword
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Language = Literal["python", "r"]
Token = tuple[str, int]
"""A token's normalized text, and its line from 1."""

NAME, STRING, NUMBER = "<name>", "<string>", "<number>"

# `|(?!)` keeps a possessive group right before Python 3.11.5 (CPython gh-106052).
_STRINGS: dict[Language, str] = {
    "python": r"""(?i:[rbuft]{0,2})(?:"{3}(?:[^"\\]++|\\.|"(?!"")|(?!))*+"{0,3}"""
    r"""|'{3}(?:[^'\\]++|\\.|'(?!'')|(?!))*+'{0,3}"""
    r"""|"(?:[^"\\\n]++|\\.|(?!))*+"?|'(?:[^'\\\n]++|\\.|(?!))*+'?)""",
    "r": r""""(?:[^"\\]++|\\.|(?!))*+"?|'(?:[^'\\]++|\\.|(?!))*+'?""",
}
_NAMES: dict[Language, str] = {"python": r"\w+", "r": r"[\w.]+|`[^`\n]{0,200}`"}
_OPERATORS: dict[Language, str] = {
    "python": r"\*\*=?|//=?|<<|>>|->|[-+*/%&|^<>=!:@]=",
    "r": r"<<?-|%[^%\s]{0,20}%|\|>|:::?|[<>=!:]=|&&|\|\|",
}
_LEXERS = {
    language: re.compile(
        rf"(?P<end>[\n;])|#[^\n]*|\\\n|(?P<string>{_STRINGS[language]})"
        r"|(?P<number>\.?\d(?:[eE][-+]\d|[\w.]|(?!))*+)"
        rf"|(?P<name>{_NAMES[language]})|(?P<operator>{_OPERATORS[language]}|\S)",
        re.DOTALL,
    )
    for language in _STRINGS
}
_R_KEYWORDS = "if else repeat while function for in next break TRUE FALSE NULL NA"
_KEYWORDS: dict[Language, frozenset[str]] = {"python": frozenset(keyword.kwlist), "r": frozenset(_R_KEYWORDS.split())}
_SYNONYMS = {"<-": "=", "<<-": "=", "|>": "%>%"}
_MAGIC = re.compile(r"^[ \t]*(?:%time(?:it)?[ \t]|(?:%%?[a-zA-Z]|![a-zA-Z./]).*)", re.MULTILINE)
_LIBRARY = re.compile(r"^[ \t]*(?:suppress\w+\()?(?:library|require)\([^()\n]*\)+", re.MULTILINE)
_ONLY_AT_START = frozenset(("def", "class", "import", "return", "while", "with", "try", "except", "elif"))
_CLOSERS = frozenset(")]}")
_CALLED = frozenset((NAME, ")", "]", "function"))
_LITERALS = frozenset((STRING, NUMBER))
KGRAM, WINDOW = 23, 17
"""The defaults of Dolos, which MLE-bench uses. Any shared passage of KGRAM + WINDOW - 1 tokens is found."""

Hashes = NDArray[np.uint64]
_BASE, _SPREAD = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)


def tokenize(text: str, language: Language) -> list[Token]:
    """Returns the tokens of a text, without imports and docstrings, which do not show who wrote the code."""
    tokens: list[Token] = []
    for statement in _statements((_MAGIC if language == "python" else _LIBRARY).sub("", text), language):
        first = statement[0][0]
        if first not in ("import", "from") and (first, len(statement)) != (STRING, 1):
            tokens += statement
    return tokens


def _statements(text: str, language: Language) -> Iterator[list[Token]]:
    keywords, line = _KEYWORDS[language], 1
    statement: list[Token] = []
    kept: list[bool] = []  # for each open bracket
    previous = ""
    for found in _LEXERS[language].finditer(text):
        word, kind, at = found[0], found.lastgroup, line
        if kind == "name":
            word = word if word in keywords else NAME
            if word in _ONLY_AT_START:  # so that a bracket left open spoils no more than its own statement
                kept.clear()
        elif kind == "operator":
            word = _SYNONYMS.get(word, word)
        elif kind == "number":
            word = NUMBER
        else:
            line += word.count("\n")
            if kind == "end" and not kept and statement:
                yield statement
                statement, previous = [], ""
            if kind != "string":
                continue
            word = STRING
        previous, before = word, previous
        if word in ("(", "["):
            # Formatters add and remove those that only group.
            kept.append(word == "[" or before in _CALLED)
            if not kept[-1]:
                continue
        elif word == "{":
            if language == "r":  # around one statement they are a matter of taste
                continue
            kept.append(True)
        elif word in _CLOSERS:
            if before == "," and statement:
                statement.pop()
            if (word, language) == ("}", "r") or (kept and not kept.pop()):
                continue
        elif word in _LITERALS and statement:
            # A long string is written in parts. A list of literals is data, and any two are alike.
            if statement[-1][0] == word == STRING:
                continue
            if before == "," and len(statement) > 1 and statement[-2][0] == word:
                statement.pop()
                continue
        statement.append((word, at))
    if statement:
        yield statement


def kgram_hashes(words: Sequence[str]) -> Hashes:
    """Returns the hash of each run of KGRAM tokens. The hashes are the same on every machine."""
    codes = np.fromiter(map(_code, words), np.uint64, len(words))
    hashes = np.zeros(max(0, len(words) - KGRAM + 1), np.uint64)
    for offset in range(KGRAM):
        hashes = hashes * _BASE + codes[offset : offset + len(hashes)]
    # Or the last tokens would have no say in which hash is the least.
    return (hashes ^ (hashes >> np.uint64(32))) * _SPREAD


def winnow(hashes: Hashes, window: int = WINDOW) -> set[int]:
    """Returns the fingerprints: the smallest hash of every window."""
    if not len(hashes):
        return set()
    return set(np.unique(sliding_window_view(hashes, min(window, len(hashes))).min(axis=1)).tolist())


@lru_cache(maxsize=1024)
def _code(word: str) -> int:
    return zlib.crc32(word.encode(errors="replace"))
