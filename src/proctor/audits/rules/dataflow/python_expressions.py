"""Data flow through Python expressions."""

import ast
import posixpath
import re
from collections import ChainMap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from proctor.audits.rules.dataflow.disk import LIBRARIES, VARIABLES
from proctor.audits.rules.dataflow.python_calls import follow_call
from proctor.audits.rules.dataflow.values import (
    DATA_SIZE,
    IDS,
    NOTHING,
    TRAINING,
    Value,
    concatenated,
    join,
    literal,
    of_bytes,
    of_text,
    values_in_literal,
)
from proctor.audits.rules.facts import Place, Script, UnmeasuredNumber, dotted

if TYPE_CHECKING:
    from proctor.audits.rules.dataflow.tracker import ActionTracker

_SHAPE = ("shape", "size", "index", "columns")


def is_id_column(name: object) -> bool:
    return isinstance(name, str) and (name.lower() == "id" or name.lower().endswith("_id"))


class Expressions:
    """The base class of `Flow`, which holds the variables and evaluates expressions."""

    def __init__(self, tracker: "ActionTracker", script: Script, folder: str, arguments: Sequence[str]) -> None:
        self.tracker, self.script, self.folder, self._arguments = tracker, script, folder, arguments
        self.names: ChainMap[str, Value] = ChainMap()
        self.columns: dict[str, dict[str, Value]] = {}
        self.aliases: dict[str, str] = {}
        """The full dotted name of each name that is imported from a library."""
        self.printed = NOTHING

    def assign(self, target: ast.expr, value: Value, constant: float | str | None = None) -> None:
        raise NotImplementedError

    def call_own(self, name: str, given: list[Value], named: dict[str, Value]) -> Value | None:
        """Returns the result of calling one of the script's functions, or None if it defines none of that name."""
        raise NotImplementedError

    def place(self, node: ast.expr) -> Place:
        return self.script.text.at(node.lineno)

    def lookup(self, name: str) -> Value:
        value = self.names.get(name, NOTHING)
        return join([value, *self.columns[name].values()]) if name in self.columns else value

    def add_to(self, holder: ast.expr, value: Value) -> None:
        """Adds a value to a list, a table or a model, in whichever scope holds it."""
        name = dotted(holder).partition(".")[0]
        if name and name not in self.aliases:
            scope = next((each for each in self.names.maps if name in each), self.names.maps[0])
            scope[name] = join([scope.get(name, NOTHING), value])

    def bind_each(self, target: ast.expr, items: ast.expr) -> None:
        """Binds the variables of a loop to its items."""
        parts = items.args if isinstance(items, ast.Call) and dotted(items.func) == "zip" else []
        if isinstance(target, ast.Tuple) and len(target.elts) == len(parts):
            pairs = list(zip(target.elts, parts, strict=True))
        else:
            pairs = [(target, items)]
        for element, part in pairs:
            value = self.value(part)
            for name in (each.id for each in ast.walk(element) if isinstance(each, ast.Name)):
                self.names[name] = value._replace(numbers=())
                self.columns.pop(name, None)

    def check_label(self, label: str, value: Value, node: ast.expr) -> None:
        """Emits a fact if the value that follows a label is a number computed from no data."""
        if not value.origins and (value.drawn or value.numbers):
            self.tracker.disk.emit(
                UnmeasuredNumber(label[-60:], () if value.drawn else value.numbers, self.place(node))
            )

    def value(self, node: ast.AST) -> Value:
        match node:
            case ast.Constant(value=str(text)):
                return of_text(text, self.place(node))
            case ast.Constant(value=bytes(data)):
                return of_bytes(data, self.place(node))
            case ast.Constant(value=int(number)) if number.bit_length() > 64 and len(set(hex(number))) > 8:
                return Value(hardcoded=self.place(node), size=DATA_SIZE)  # as many digits can only be packed data
            case ast.Constant(value=float(number)):
                return Value(numbers=(number,))
            case ast.Constant():
                return NOTHING
            case ast.Name():
                return self.lookup(node.id)
            case ast.Call():
                return follow_call(self, node)
            case ast.Attribute():
                return self._attribute(node)
            case ast.Subscript():
                return self._item(node)
            case ast.BinOp(op=ast.Mod(), left=ast.Constant(value=str(form))):
                filled = self.value(node.right)
                self.check_label(form.partition("%")[0], filled, node)
                return filled._replace(texts=(re.sub(r"%[\d.]{0,5}+[a-z]", "*", form[:1000]),), numbers=())
            case ast.BinOp():
                return self.arithmetic(self.value(node.left), node.op, self.value(node.right))
            case ast.JoinedStr():
                return self._formatted(node)
            case ast.List() | ast.Tuple() | ast.Dict():
                return self._collection(node)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                tests = []
                for loop in node.generators:
                    self.bind_each(loop.target, loop.iter)
                    tests += [Value(self.value(test).origins) for test in loop.ifs]
                return join([self.value(node.value if isinstance(node, ast.DictComp) else node.elt), *tests])
            case ast.IfExp():
                return join([self.value(node.body), self.value(node.orelse), Value(self.value(node.test).origins)])
            case ast.NamedExpr():
                value = self.value(node.value)
                self.assign(node.target, value)
                return value
        joined = join(self.value(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))
        return Value(joined.origins, drawn=joined.drawn) if isinstance(node, ast.Compare) else joined

    def arithmetic(self, left: Value, operator: ast.operator, right: Value) -> Value:
        both = join([left, right])
        if both.texts and isinstance(operator, ast.Add | ast.Div):
            return both._replace(texts=concatenated([left, right], "/" if isinstance(operator, ast.Div) else ""))
        if isinstance(operator, ast.MatMult):
            return Value(both.origins)
        is_weight = any(
            one.size < DATA_SIZE and other.has_data for one, other in ((left, right), (right, left)) if one.size
        )
        is_model = is_weight and not any(one.size and one.has_data for one in (left, right))
        return both._replace(hardcoded=None, size=0) if is_model else both

    def _attribute(self, node: ast.Attribute) -> Value:
        owner = self.value(node.value)
        if node.attr in ("__file__", "__path__") or dotted(node) in ("sys.prefix", "sys.path"):
            return Value(texts=(f"{LIBRARIES}/{dotted(node.value).replace('.', '/')}/*".replace("/sys/*", ""),))
        if node.attr == "parent":
            return owner._replace(texts=tuple(map(posixpath.dirname, owner.texts)))
        return self._column(node.value, owner, node.attr)

    def _column(self, holder: ast.expr, owner: Value, name: str) -> Value:
        if name in _SHAPE or is_id_column(name):
            return Value(IDS if owner.origins else 0)
        return self.columns.get(holder.id, {}).get(name, owner) if isinstance(holder, ast.Name) else owner

    def _item(self, node: ast.Subscript) -> Value:
        name, key = dotted(node.value), literal(node.slice)
        if name.endswith("environ"):
            return Value(texts=(VARIABLES.get(str(key), "*"),))
        if name.endswith("argv"):
            is_given = isinstance(key, int) and 0 < key <= len(self._arguments)
            return Value(texts=(self._arguments[int(key or 0) - 1],)) if is_given else Value(TRAINING)
        owner = self.value(node.value)
        if isinstance(key, str):
            return self._column(node.value, owner, key)
        index = self.value(node.slice)
        if index.origins & TRAINING and not owner.has_data:  # such as the names of classes, chosen by a model
            owner = owner.computed()
        if index.size >= DATA_SIZE and not owner.has_data:  # typed codes, turned into labels
            owner = join([owner, index.content()])
        drawn = owner.drawn if owner.origins else owner.drawn or index.drawn
        return owner._replace(origins=owner.origins | index.origins, drawn=drawn)

    def _formatted(self, node: ast.JoinedStr) -> Value:
        parts = [self.value(each.value if isinstance(each, ast.FormattedValue) else each) for each in node.values]
        for before, given, part in zip(node.values, node.values[1:], parts[1:], strict=False):
            if isinstance(label := literal(before), str):
                self.check_label(label, part, given)
        return join(parts)._replace(texts=concatenated(parts), numbers=())

    def _collection(self, node: ast.List | ast.Tuple | ast.Dict) -> Value:
        if size := values_in_literal(node):
            numbers = [number for each in getattr(node, "elts", [])[:8] if isinstance(number := literal(each), float)]
            return Value(hardcoded=self.place(node), size=size, numbers=tuple(numbers))
        if not isinstance(node, ast.Dict):
            return join(map(self.value, node.elts))
        values = list(map(self.value, node.values))
        for key, value in zip(node.keys, values, strict=True):
            if key and isinstance(label := literal(key), str) and re.match(r"[A-Za-z]", label):
                self.check_label(label, value, key)
        return join(values)._replace(numbers=())
