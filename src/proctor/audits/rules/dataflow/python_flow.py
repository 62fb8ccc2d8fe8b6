"""Data flow through Python code. Each statement is followed once, and every branch is taken."""

import ast
import posixpath
import re
import sys
from collections import ChainMap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from proctor.audits.rules.dataflow.disk import CODE, LIBRARIES, VARIABLES
from proctor.audits.rules.dataflow.python_calls import PythonCall
from proctor.audits.rules.dataflow.values import (
    DATA_SIZE,
    IDS,
    NOTHING,
    TRAINING,
    UNKNOWN,
    Value,
    concatenated,
    is_id_column,
    join,
    literal,
    of_bytes,
    of_text,
    values_in_literal,
)
from proctor.audits.rules.facts import Function, Place, Script, UnmeasuredNumber, dotted

if TYPE_CHECKING:
    from proctor.audits.rules.dataflow.tracker import ActionTracker

_LIBRARIES = {"numpy", "pandas", "polars", "scipy", "sklearn", "lightgbm", "statsmodels", *sys.stdlib_module_names}
_SHAPE = ("shape", "size", "index", "columns")
_CALLS_FOLLOWED = 3
"""How many calls of each function are followed, which keeps the time linear in the script's length."""


class Flow:
    """Follows one script, and records its file accesses with the tracker."""

    def __init__(
        self, tracker: "ActionTracker", script: Script, folder: str, path: str, arguments: Sequence[str] | None
    ) -> None:
        self.tracker, self.script, self.folder, self._arguments = tracker, script, folder, arguments or ()
        self.names = ChainMap({"__file__": Value(texts=(path,))})
        self.columns: dict[str, dict[str, Value]] = {}
        self.aliases: dict[str, str] = {}
        """The full dotted name of each name that is imported from a library."""
        self.printed = NOTHING
        self._path, self._is_main = path, arguments is not None
        self._functions: dict[str, Function] = {}
        self._followed: dict[Function, int] = {}
        self._returned: list[Value] = []
        self._condition: Value | None = None
        """The value that decides whether the current statements run. None if they always do."""

    def run(self) -> None:
        """Follows the script's top level, and the functions that it calls."""
        self._block(self.script.tree.body)

    def follow_uncalled(self) -> Value:
        """Follows the other functions, which a grader or another script may call, and returns what they print."""
        printed, self.printed = self.printed, NOTHING
        with self.tracker.dry_run():
            for node in self.script.functions:
                if node not in self._followed:
                    self.result_of(node, [], {})
        printed, self.printed = self.printed, printed
        return printed

    def call_own(self, name: str, given: list[Value], named: dict[str, Value]) -> Value | None:
        """Returns the result of calling one of the script's functions, or None if it defines none of that name."""
        if not (function := self._functions.get(name)):
            return None
        if self._followed.get(function, 0) >= _CALLS_FOLLOWED:
            return join([UNKNOWN, *given, *named.values()]).computed()
        return self.result_of(function, given, named)

    def result_of(self, function: Function, given: list[Value], named: dict[str, Value]) -> Value:
        """Follows a function's body, and returns its result. A missing argument is its default, or else unknown."""
        self._followed[function] = self._followed.get(function, 0) + 1
        outer = self.names, self.columns, self._returned, self._condition
        self.names, self.columns, self._returned, self._condition = self.names.new_child(), {}, [], None
        parameters = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
        defaults = dict(zip(parameters[::-1], map(self.value, function.args.defaults[::-1]), strict=False))
        others = [each.arg for each in (*function.args.kwonlyargs, function.args.vararg, function.args.kwarg) if each]
        self.names |= dict.fromkeys([*parameters, *others], UNKNOWN) | defaults
        self.names |= dict(zip(parameters, given, strict=False)) | named
        self._block(function.body)
        result = join(self._returned)
        self.names, self.columns, self._returned, self._condition = outer
        return result

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=parts)) if len(names) == len(parts):
                for target, value in zip(names, list(map(self.value, parts)), strict=True):
                    self.assign(target, value)
            case ast.Assign():
                value = self.value(node.value)
                for target in node.targets:
                    self.assign(target, value, literal(node.value))
            case ast.AnnAssign(value=ast.expr() as given):
                self.assign(node.target, self.value(given))
            case ast.AugAssign():
                self.assign(node.target, self.arithmetic(self.value(node.target), node.op, self.value(node.value)))
            case ast.Return(value=ast.expr() as given) | ast.Expr(value=ast.Yield(value=ast.expr() as given)):
                self._returned.append(join([self.value(given), self._condition or NOTHING]))
            case ast.If() if "__name__" in dotted(getattr(node.test, "left", node.test)):
                self._block(node.body if self._is_main else [])
            case ast.If() | ast.While():
                self._conditionally(self.value(node.test), [*node.body, *node.orelse])
            case ast.For():
                self.bind_each(node.target, node.iter)
                self._conditionally(NOTHING, [*node.body, *node.orelse])
            case ast.With():
                for item in node.items:
                    value = self.value(item.context_expr)
                    if item.optional_vars:
                        self.assign(item.optional_vars, value)
                self._block(node.body)
            case ast.Try():
                self._block([*node.body, *node.orelse])
                self._conditionally(NOTHING, [each for handler in node.handlers for each in handler.body])
                self._block(node.finalbody)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._functions[node.name], self.names[node.name] = node, UNKNOWN
            case ast.ClassDef():
                self._block([each for each in node.body if not isinstance(each, Function)])
                self.names[node.name] = UNKNOWN
            case ast.Global() | ast.Nonlocal():
                self.names.maps[-1].update(dict.fromkeys(node.names, UNKNOWN))
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case _:
                for child in ast.iter_child_nodes(node):
                    if isinstance(child, ast.expr):
                        self.value(child)

    def _conditionally(self, test: Value, statements: list[ast.stmt]) -> None:
        before = self._condition
        self._condition = Value((before or NOTHING).origins | test.origins)
        self._block(statements)
        self._condition = before

    def assign(self, target: ast.expr, value: Value, constant: float | str | None = None) -> None:
        value = join([value, self._condition or NOTHING])
        match target:
            case ast.Name(id=name):
                self.names[name] = value if self._condition is None else join([self.lookup(name), value])
                self.columns.pop(name, None)
            case ast.Tuple() | ast.List():
                for element in target.elts:
                    self.assign(element, value)
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=str(column))):
                self.check_label(column, value, target)
                self._set_column(name, column, value)
            case ast.Attribute(value=ast.Name(id=name)) if name != "self":
                self._set_column(name, target.attr, value)
            case ast.Subscript():
                self._set_rows(target, value, constant)
            case _:
                self.add_to(target, value.content())

    def _set_rows(self, target: ast.Subscript, value: Value, constant: float | str | None) -> None:
        """Follows `table[rows] = value`. A literal that is put into rows chosen by literals counts as hard-coded."""
        rows = target.slice.elts[0] if isinstance(target.slice, ast.Tuple) and target.slice.elts else target.slice
        chosen, is_table = self.value(rows), "." in dotted(target)
        match rows:
            case ast.Compare(ops=[ast.Eq()], comparators=[named]) | ast.Call(args=[named]):
                is_hardcoded = chosen.origins == IDS and not self.value(named).origins
            case ast.Name() | ast.List():
                is_row_of_data = not chosen.origins and self.value(target.value).has_data
                is_hardcoded = is_row_of_data and bool(is_table or value.numbers)
            case _:  # a 0 or a 1 is often put in one place of an array that is being built
                is_notable = constant is not None and (is_table or constant not in (0, 1))
                is_hardcoded = isinstance(literal(rows), int) and is_notable
        if is_hardcoded and not (value.origins or value.drawn or value.hardcoded):
            value = Value(hardcoded=self.place(target), size=1)
        self.add_to(target, join([value.content(), Value(chosen.origins)]))

    def _set_column(self, name: str, column: str, value: Value) -> None:
        """Follows `table[column] = value`, which replaces what the column held, such as a placeholder."""
        columns = self.columns.setdefault(name, {})
        if self._condition is None and not is_id_column(column):
            self.names[name] = Value(self.names.get(name, NOTHING).origins)
        if self._condition is None and len(columns) < 100:
            columns[column] = value.content()
        else:
            self.names[name] = join([self.names.get(name, NOTHING), value.content()])

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            module = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
            name = alias.asname or alias.name.partition(".")[0]
            if module.partition(".")[0] in _LIBRARIES:
                self.aliases[name] = f"{module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                continue
            self.names[name] = UNKNOWN
            for folder in dict.fromkeys((self._path.rpartition("/")[0], CODE)):
                path = f"{folder}/{module.replace('.', '/')}.py"
                if (text := self.tracker.text_of(path)) and (flow := self.tracker.load(text, self.folder, path)):
                    whole = join(flow.names.values()).content()
                    self.names[name] = flow.lookup(alias.name) if alias.name in flow.names else whole
                    break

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
            numbers = () if value.drawn else value.numbers
            self.tracker.disk.emit(UnmeasuredNumber(label[-60:], numbers, self.place(node)))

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
                return PythonCall(self, node).result()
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
