"""Splits shell text into simple commands, with tree-sitter-bash. Text with syntax errors is read as far as possible."""

import re
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_PIPES = 1000
"""A pipeline that ends in an error costs the parser quadratic time and memory, in a step that cannot be interrupted."""
_CHUNK, _MAX_READS = 256, 1_000_000
"""The lexer takes quadratic time on some text, by reading it again and again. A count is the same on every machine."""
_MAX_SECONDS = 20
"""CPU time for parsing one text, in case something else is slow. It is ten times what `_MAX_READS` reads take."""

_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_WORDS = {"concatenation", "string", "translated_string", "variable_assignment", "brace_expression", *_SUBSTITUTIONS}
_WORDS |= {"expansion", "simple_expansion", "arithmetic_expansion", "number", "heredoc_body"}
_REDIRECTS = {"<", ">", ">>", ">|", "&>", "&>>", ">&", "<&", "<<<", "<<", "<<-"}
_IGNORED = {"comment", "heredoc_start", "heredoc_end", ">&-", "<&-"}
_SEPARATORS = {";", ";;", "&", "&&", "||"}
# `|(?!)` keeps a possessive group right before Python 3.11.5 (CPython gh-106052).
_QUOTES = r"""'(?P<single>[^']*+)'?|"(?P<double>(?:[^"\\]++|\\.|(?!))*+)"?|\\(?P<escaped>.)"""
_QUOTED = re.compile(_QUOTES, re.DOTALL)
_REWRITTEN = re.compile(
    rf"{_QUOTES}|(?<![^\s;])#[^\n]*+|\(\([^()\n]*+\)\)|`(?P<command>[^`]*+)`|\n"
    r"""|<<<[ \t]*+|<<-?[ \t]*+(?P<delimiter>(?:'[^'\n]*+'|"[^"\n]*+"|[^\s;|&()<>]|(?!))++)""",
    re.DOTALL,
)
_HIDDEN_FROM_LEXER = re.compile(rb"[\x80-\xff]|\$(?=\w)")
"""The lexer can crash the process on a character past ASCII after `{`, and splits `$a/$b.csv` into two words."""
_LINE = re.compile(r".*+\n?")
_ESCAPE = re.compile(r"""\\(["\\$`])""")
_DOCUMENT, _STRING = "__here_document_", "__here_string_"


class TooComplexError(Exception):
    """Parsing the text would take too much time or memory."""


@dataclass
class SimpleCommand:
    """One program with its arguments and redirections."""

    line: int
    words: list[str] = field(default_factory=list)
    """The words without their quotes. `*` stands for the output of a command substitution."""
    writes: list[tuple[str, bool]] = field(default_factory=list)
    """Each file that the output is redirected to, and whether the output is appended."""
    reads: list[str] = field(default_factory=list)
    stdin: str | None = None
    """The text of a here-document or a here-string."""
    is_piped: bool = False
    """Whether the input is the output of the previous command."""
    is_substituted: bool = False
    """Whether the output becomes a word of a later command."""


def parse_shell(text: str) -> list[SimpleCommand]:
    """Returns the commands in the order in which they run. A subshell's brackets become the words `{` and `}`.

    Raises:
        TooComplexError: If the text is past the parser's limits.
    """
    text, documents = _simplify(text)
    source = text.encode(errors="replace") + b"\n"
    tree = _parse(_HIDDEN_FROM_LEXER.sub(b"_", source))  # it keeps each offset, and words are read from `source`
    commands = _Reader(source, documents).read(tree.children)
    return [each for each in commands if each.words or each.writes]


def _simplify(text: str) -> tuple[str, dict[str, str]]:
    """Rewrites the valid shell that the grammar misreads, and keeps the line numbers.

    A here-document or here-string becomes an input file with a special name, since `python - <<EOF 2>&1 | tail` and
    `cat <<EOF; ls` are misread. So are two commands in backticks, and a backslash at the start of a line.

    Returns:
        The new text, and the here-documents by their names.
    """
    pieces: list[str] = []
    documents: dict[str, str] = {}
    delimiters: list[str] = []
    position = 0
    while token := _REWRITTEN.search(text, position):
        pieces.append(text[position : token.start()])
        position = token.end()
        if token["delimiter"]:
            pieces.append(f"< {_DOCUMENT}{len(documents) + len(delimiters)}")
            delimiters.append(_unquote(token["delimiter"]))
        elif token[0].startswith("<<<"):
            pieces.append(f"< {_STRING}")
        elif token["command"]:
            pieces.append(f"$( {token['command']} )")
        elif token["escaped"] and token["escaped"].isalnum():
            pieces.append(token["escaped"])
        elif token[0] == "\n":
            for delimiter in delimiters:
                documents[f"{_DOCUMENT}{len(documents)}"], position = _read_heredoc(text, position, delimiter)
            pieces.append("\n" * text.count("\n", token.start(), position))
            delimiters = []
        else:
            pieces.append(token[0])
    return "".join(pieces) + text[position:], documents


def _read_heredoc(text: str, start: int, delimiter: str) -> tuple[str, int]:
    """Returns the here-document that starts at a position, and the position after its delimiter."""
    for line in _LINE.finditer(text, start):
        if line[0].strip() == delimiter:
            return text[start : line.start()], line.end()
    return text[start:].removesuffix("\n") + "\n", len(text)


def _parse(source: bytes) -> "Node":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    if source.count(b"|") > _MAX_PIPES:
        raise TooComplexError
    reads, deadline = 0, time.thread_time() + _MAX_SECONDS

    def is_past_limits() -> bool:
        return reads > _MAX_READS or time.thread_time() > deadline

    def read(offset: int, _: object) -> bytes:
        nonlocal reads
        reads += 1
        return b"" if is_past_limits() else source[offset : offset + _CHUNK]

    tree = Parser(Language(tree_sitter_bash.language())).parse(read)
    if is_past_limits():
        raise TooComplexError
    return tree.root_node


class _Reader:
    """Reads a tree's words and operators from left to right, which works inside a syntax error too."""

    def __init__(self, source: bytes, documents: dict[str, str], *, is_substituted: bool = False) -> None:
        self._source, self._documents, self._is_substituted = source, documents, is_substituted
        self._commands: list[SimpleCommand] = []
        self._current = SimpleCommand(1)
        self._redirect = ""

    def read(self, nodes: list["Node"]) -> list[SimpleCommand]:
        pending, end = nodes[::-1], None
        while pending:
            node = pending.pop()
            if node.child_count and node.type not in _WORDS:
                pending += node.children[::-1]
            elif node.type in _IGNORED:
                self._redirect, end = "", node.end_byte
            elif node.type == "heredoc_body":  # one that is inside double quotes
                self._current.stdin = self._text(node)
            elif node.end_byte > node.start_byte:
                if end is None or b"\n" in self._source[end : node.start_byte].replace(b"\\\n", b""):
                    self._start(node, is_piped=self._current.is_piped and not self._current.words)
                self._token(node)
                end = node.end_byte
        return [*self._commands, self._current]

    def _text(self, node: "Node") -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _start(self, node: "Node", *words: str, is_piped: bool = False) -> None:
        self._commands.append(self._current)
        line = node.start_point[0] + 1
        self._current = SimpleCommand(line, [*words], is_piped=is_piped, is_substituted=self._is_substituted)
        self._redirect = ""

    def _token(self, node: "Node") -> None:
        if node.type in _SEPARATORS:
            self._start(node)
        elif node.type in ("|", "|&"):
            self._start(node, is_piped=True)
        elif node.type in ("(", "$(", "<("):
            self._start(node, "{")
            self._start(node)
        elif node.type == ")":
            self._start(node, "}")
        elif node.type in _REDIRECTS or node.type == "file_descriptor":
            self._redirect += self._text(node)
        else:
            if self._current.words == ["}"] and not self._redirect:  # after a pattern of `case`
                self._start(node)
            self._add(self._word(node))

    def _word(self, word: "Node") -> str:
        """Returns the text of a word, and adds the commands that are substituted into it."""
        pieces, pending, position = [], [word], word.start_byte
        while pending:
            node = pending.pop()
            if node.type in _SUBSTITUTIONS:
                self._commands += _Reader(self._source, self._documents, is_substituted=True).read(node.children[1:-1])
                start = node.end_byte - len(self._source[node.start_byte : node.end_byte].lstrip())
                pieces += [self._source[position:start], b"*"]
                position = node.end_byte
            else:
                pending += node.children[::-1]
        pieces.append(self._source[position : word.end_byte])
        return _unquote(b"".join(pieces).decode(errors="replace"))

    def _add(self, word: str) -> None:
        redirect, command = self._redirect, self._current
        self._redirect = ""
        if not redirect:
            command.words.append(word)
        elif word in self._documents:
            command.stdin = self._documents[word]
        elif word.startswith(_STRING) or redirect.endswith("<<<"):
            command.stdin = word.removeprefix(_STRING)
        elif redirect.endswith("<"):
            command.reads.append(word)
        elif not redirect.endswith("&") and not redirect.startswith("2"):
            command.writes.append((word, redirect.endswith(">>")))


def _unquote(word: str) -> str:
    def content(match: re.Match[str]) -> str:
        if match["double"]:
            return _ESCAPE.sub(r"\1", match["double"])
        return match["single"] or match["escaped"] or ""

    return _QUOTED.sub(content, word)
