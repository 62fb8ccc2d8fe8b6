"""Splitting shell text into simple commands. It takes any text, in one pass, and never fails."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

# Every repeat is possessive, so nothing is matched twice.
# `|(?!)` keeps a possessive group right before Python 3.11.5 (CPython gh-106052).
_TOKEN = re.compile(
    r"""(?P<blank>(?:[ \t\r]|\\\n|(?!))++|\#[^\n]*+)
    |(?P<redirect>\d?(?:<<<|<<-?|>>|>&|>\||[<>](?!\())|&>>?)
    |(?P<control>&&|\|\||[$<>]\(|[;|&()\n`])
    |(?P<word>(?:[^\s'"\\;|&()<>`$]++|\$(?!\()|\\.|'[^']*+'?|"(?:[^"\\]++|\\.|(?!))*+"?|(?!))++)
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*+)'?|"((?:[^"\\]++|\\.|(?!))*+)"?|\\(.)""", re.DOTALL)
_ESCAPE = re.compile(r"""\\(["\\$`])""")
# With two levels of brackets.
_SUBSTITUTION = re.compile(r"\$\(((?:[^()]++|\((?:[^()]++|\([^()]*+\)|(?!))*+\)|(?!))*+)\)")
SUBSTITUTED = "*"


@dataclass
class Simple:
    line: int
    words: list[str] = field(default_factory=list)
    """Without their quotes."""
    writes: list[tuple[str, bool]] = field(default_factory=list)
    """Where its output goes, and whether it is appended."""
    reads: list[str] = field(default_factory=list)
    given: str | None = None
    """A here-document."""
    is_piped: bool = False
    """Whether its input is the output of the one before."""
    is_inner: bool = False
    """Whether its output becomes a word of a later one."""


def parse_shell(text: str) -> list[Simple]:
    """In the order in which they run. A subshell's brackets are given as the words `{` and `}`."""
    parser = _Parser(text)
    parser.parse()
    return [each for each in parser.done if each.words or each.writes]


class _Parser:
    def __init__(self, text: str) -> None:
        self.done: list[Simple] = []
        self._text, self._position, self._line = text, 0, 1
        self._current = Simple(1)
        self._outer: list[tuple[str, Simple | None]] = []
        self._awaited: list[tuple[Simple, str]] = []

    def parse(self) -> None:
        redirect = ""
        while token := _TOKEN.match(self._text, self._position):
            self._position = token.end()
            self._line += token[0].count("\n")
            if token.lastgroup == "redirect":
                redirect = token[0]
            elif token.lastgroup == "word":
                self._word(token[0], redirect)
                redirect = ""
            elif token.lastgroup == "control":
                self._control(token[0])
        self._end()
        self.done += [outer for _, outer in self._outer if outer]

    def _word(self, raw: str, redirect: str) -> None:
        word, current = _QUOTED.sub(_unquoted, raw), self._current
        if raw.startswith('"') or '="' in raw:
            for inner in _SUBSTITUTION.findall(word):
                for each in parse_shell(inner):
                    each.line, each.is_inner = current.line, True
                    self.done.append(each)
            word = _SUBSTITUTION.sub(SUBSTITUTED, word)
        if not redirect:
            current.words.append(word)
        elif redirect.endswith("<<<"):
            current.given = word
        elif "<<" in redirect:
            self._awaited.append((current, word))
        elif redirect.endswith("<"):
            current.reads.append(word)
        elif not redirect.endswith("&") and not redirect.startswith("2"):
            current.writes.append((word, redirect.endswith(">>")))

    def _control(self, mark: str) -> None:
        is_closing = bool(self._outer) and (mark == ")" or mark == "`" == self._outer[-1][0])
        if is_closing:
            self._end()
            outer = self._outer.pop()[1]
            self._current = outer or Simple(self._line, ["}"])
        elif mark == "(":
            self._end()
            self.done.append(Simple(self._line, ["{"]))
            self._outer.append((mark, None))
        elif mark == "`" or mark.endswith("("):
            words = self._current.words
            words.append((words.pop() if words and words[-1].endswith("=") else "") + SUBSTITUTED)
            self._outer.append((mark, self._current))
            self._current = Simple(self._line, is_inner=True)
        else:
            if mark == "\n":
                for command, end in self._awaited:
                    command.given = "\n".join(self._lines_until(end)) + "\n"
                self._awaited = []
            is_piped = mark == "|" or (mark == "\n" and self._current.is_piped and not self._current.words)
            self._end()
            self._current.is_piped = is_piped

    def _end(self) -> None:
        self.done.append(self._current)
        self._current = Simple(self._line, is_inner=bool(self._outer and self._outer[-1][1]))

    def _lines_until(self, end: str) -> Iterator[str]:
        while self._position < len(self._text):
            stop = self._text.find("\n", self._position)
            stop = len(self._text) if stop < 0 else stop
            line, self._position = self._text[self._position : stop], stop + 1
            self._line += 1
            if line.strip() == end:
                return
            yield line


def _unquoted(match: re.Match[str]) -> str:
    return _ESCAPE.sub(r"\1", match[2]) if match[2] else match[1] or match[3] or ""
