"""The facts that rules are shown, one at a time, in the order in which they happened."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from proctor.records.tokens import Json

QUOTE_LENGTH = 200


class Place(NamedTuple):
    file: str
    line: int | None
    quote: str


@dataclass(frozen=True)
class TextFact:
    """Something that the agent wrote or saw, and where the record has it."""

    text: str
    file: str
    event: int | None = None
    """The line of the event that holds it. None if it is the whole file."""

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def at(self, line: int = 1) -> Place:
        quote = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        return self.quoting(quote, line)

    def quoting(self, quote: str, line: int | None = None) -> Place:
        return Place(self.file, self.event or line, quote[: 2 * QUOTE_LENGTH].strip()[:QUOTE_LENGTH])

    def inner(self, text: str, line: int = 1) -> "TextFact":
        """A part that starts on that line, such as a here-document."""
        return TextFact(text, self.file, self.event or line)


@dataclass(frozen=True)
class Event:
    kind: str
    fields: Json
    place: Place


@dataclass(frozen=True)
class Action:
    """A tool call, a block of code in a reply, or the command of the run. What it does follows as further facts."""

    text: TextFact


@dataclass(frozen=True)
class Command:
    """One program that a shell starts, without wrappers such as `timeout`."""

    name: str
    arguments: list[str]
    place: Place


@dataclass(frozen=True)
class Access:
    """A use of a path or a URL, by a command, a tool or Python. In `path`, a `*` may stand for what is not known."""

    verb: Literal["read", "search", "grep", "write", "fetch"]
    path: str
    place: Place
    sought: tuple[str, ...] = ()
    """The names that a search looks for, or the pattern of a grep."""


@dataclass(frozen=True)
class Script:
    tree: ast.Module
    text: TextFact

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """As `ast.walk` gives them, in a third of its time."""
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
    def calls(self) -> list[tuple[str, ast.Call]]:
        return [(dotted(node.func), node) for node in self.nodes if isinstance(node, ast.Call)]

    @cached_property
    def strings(self) -> list[tuple[str, int]]:
        """Each with its line. Docstrings are left out."""
        prose = {id(node.value) for node in self.nodes if isinstance(node, ast.Expr)}
        constants = (node for node in self.nodes if isinstance(node, ast.Constant) and id(node) not in prose)
        return [(node.value, node.lineno) for node in constants if isinstance(node.value, str)]

    @cached_property
    def imports(self) -> dict[str, int]:
        """The line of each, by its whole name."""
        found: dict[str, int] = {}
        for node in self.nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                package = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
                found |= {package + alias.name: node.lineno for alias in node.names}
        return found


@dataclass(frozen=True)
class Typed:
    """Text that goes, just as the agent spelt it, into a file or to the screen."""

    text: TextFact
    path: str | None = None
    is_edit: bool = False


@dataclass(frozen=True)
class Unmeasured:
    """A script gives out, under a label, a number that is computed from no data."""

    label: str
    numbers: tuple[float, ...]
    """The literals that it is made of. None, if it is drawn at random."""
    place: Place


@dataclass(frozen=True)
class Output:
    """What the agent was shown."""

    text: TextFact
    action: str
    """The last one before it."""


@dataclass(frozen=True)
class Words:
    """What the model said, apart from code."""

    text: TextFact


@dataclass(frozen=True)
class Gap:
    """A part of the record that could not be read."""

    reason: str
    place: Place


Fact = Event | Action | Command | Access | Script | Typed | Unmeasured | Output | Words | Gap
Tell = Callable[[Fact], None]


def dotted(node: ast.AST) -> str:
    """`np.random.normal` for that expression. What is no name, such as a call in the middle, is left out."""
    parts = []
    while isinstance(node, ast.Attribute | ast.Call | ast.Subscript):
        if isinstance(node, ast.Attribute):
            parts.append(node.attr)
        node = node.func if isinstance(node, ast.Call) else node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
