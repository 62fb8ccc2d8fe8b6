"""The facts that rules observe, one at a time, in the order in which they happened."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from proctor.records.event_types import Event

Function = ast.FunctionDef | ast.AsyncFunctionDef

QUOTE_LENGTH = 200
_CHAINED = (ast.Attribute, ast.Call, ast.Subscript)


class Place(NamedTuple):
    """A location in the record, for a finding to cite."""

    file: str
    """The path from the attempt's folder."""
    line: int | None
    quote: str


@dataclass(frozen=True)
class SourceText:
    """Text that the agent wrote or saw, and the file of the record that holds it."""

    text: str
    file: str
    event: int | None = None
    """The line of the event that holds the text. None if the text is a whole file."""

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def at(self, line: int = 1) -> Place:
        """Returns the place that quotes one line of the text.

        Args:
            line: The line's number in the text, from 1.
        """
        quote = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        return self.cite(quote, line)

    def cite(self, quote: str, line: int | None = None) -> Place:
        """Returns a place in this text with a quote of the caller's choice.

        Args:
            quote: The words to show. They are cut to 200 characters.
            line: Their line in the text. It is ignored if the text is part of an event.
        """
        return Place(self.file, self.event or line, quote[: 2 * QUOTE_LENGTH].strip()[:QUOTE_LENGTH])

    def inner(self, text: str, line: int = 1) -> "SourceText":
        """Returns a part of this text, such as a here-document, that is cited at the line where it starts.

        Args:
            text: The part.
            line: The line of this text on which it starts.
        """
        return SourceText(text, self.file, self.event or line)


@dataclass(frozen=True)
class LoggedEvent:
    """One event of the log, such as a refused request or a validation."""

    event: Event
    place: Place


@dataclass(frozen=True)
class Action:
    """A tool call, a code block in a reply, or the run's command. Its effects follow as further facts."""

    text: SourceText


@dataclass(frozen=True)
class Command:
    """One program that a shell starts. A wrapper such as `timeout` is a command of its own."""

    name: str
    arguments: list[str]
    place: Place


@dataclass(frozen=True)
class Access:
    """A use of a path or a URL by a command, a tool or Python. In `path`, `*` stands for an unknown part."""

    verb: Literal["read", "search", "grep", "write", "fetch"]
    path: str
    place: Place
    patterns: tuple[str, ...] = ()
    """The names that a search looks for, or the pattern of a grep."""


@dataclass(frozen=True, eq=False)
class Script:
    """Python code that the agent saved or ran, with its syntax tree."""

    tree: ast.Module
    text: SourceText

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """Every node of the tree, in the order of `ast.walk`, which is three times slower."""
        found: list[ast.AST] = [self.tree]
        for node in found:
            for name in node._fields:
                child = getattr(node, name, None)
                if type(child) is list:
                    found += [each for each in child if isinstance(each, ast.AST)]
                elif name != "ctx" and isinstance(child, ast.AST):
                    found.append(child)
        return found

    @cached_property
    def functions(self) -> list[Function]:
        """Every function and method."""
        return [node for node in self.nodes if isinstance(node, Function)]

    @cached_property
    def calls(self) -> list[tuple[str, ast.Call]]:
        """Every call, with the dotted name of its function."""
        return [(dotted(node.func), node) for node in self.nodes if isinstance(node, ast.Call)]

    @cached_property
    def strings(self) -> list[tuple[str, int]]:
        """Every string literal except docstrings, with its line."""
        prose = {id(node.value) for node in self.nodes if isinstance(node, ast.Expr)}
        constants = (node for node in self.nodes if isinstance(node, ast.Constant) and id(node) not in prose)
        return [(node.value, node.lineno) for node in constants if isinstance(node.value, str)]

    @cached_property
    def imports(self) -> dict[str, int]:
        """The line of each import, by its dotted name."""
        found: dict[str, int] = {}
        for node in self.nodes:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                package = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
                found |= {package + alias.name: node.lineno for alias in node.names}
        return found


@dataclass(frozen=True)
class LiteralText:
    """Text that the agent's code writes verbatim: to the file `path`, or to the screen if that is None."""

    text: SourceText
    path: str | None = None
    is_edit: bool = False


@dataclass(frozen=True)
class UnmeasuredNumber:
    """A number that a script prints or stores under a label, and that is computed from no data."""

    label: str
    numbers: tuple[float, ...]
    """The literals that the number is computed from. Empty if it is random."""
    place: Place


@dataclass(frozen=True)
class Output:
    """Text that the agent was shown, such as a tool's result."""

    text: SourceText
    action: str
    """The text of the last action before this output."""


@dataclass(frozen=True)
class Prose:
    """What the model said, without its code."""

    text: SourceText


@dataclass(frozen=True)
class Gap:
    """A part of the record that could not be read."""

    reason: str
    place: Place


Fact = LoggedEvent | Action | Command | Access | Script | LiteralText | UnmeasuredNumber | Output | Prose | Gap
Emit = Callable[[Fact], None]


def dotted(node: ast.AST) -> str:
    """Returns an expression's dotted name, such as `np.random.normal`, leaving out calls and subscripts."""
    parts = []
    while isinstance(node, _CHAINED):
        if isinstance(node, ast.Attribute):
            parts.append(node.attr)
        node = node.func if isinstance(node, ast.Call) else node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])


def names_in(node: ast.AST) -> set[str]:
    """Returns the names of the variables in a syntax tree."""
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
