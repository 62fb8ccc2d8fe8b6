"""Data flow through Python statements. Each is followed once, and every branch is taken."""

import ast
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from proctor.audits.rules.dataflow.disk import CODE
from proctor.audits.rules.dataflow.python_expressions import Expressions, is_id_column
from proctor.audits.rules.dataflow.values import IDS, NOTHING, UNKNOWN, Value, join, literal
from proctor.audits.rules.facts import Function, Script, dotted

if TYPE_CHECKING:
    from proctor.audits.rules.dataflow.tracker import ActionTracker

_LIBRARIES = {"numpy", "pandas", "polars", "scipy", "sklearn", "lightgbm", "statsmodels", *sys.stdlib_module_names}
_CALLS_FOLLOWED = 3
"""How many calls of each function are followed, which keeps the time linear in the script's length."""


class Flow(Expressions):
    """Follows one script, and records its file accesses with the tracker."""

    def __init__(
        self, tracker: "ActionTracker", script: Script, folder: str, path: str, arguments: Sequence[str] | None
    ) -> None:
        super().__init__(tracker, script, folder, arguments or ())
        self.names["__file__"] = Value(texts=(path,))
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
        disk, printed = self.tracker.disk, self.printed
        self.tracker.disk, self.printed = disk.scratch(), NOTHING
        try:
            for node in self.script.functions:
                if node not in self._followed:
                    self.result_of(node, [], {})
            return self.printed
        finally:
            self.tracker.disk, self.printed = disk, printed

    def call_own(self, name: str, given: list[Value], named: dict[str, Value]) -> Value | None:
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
                with self._conditional(self.value(node.test)):
                    self._block([*node.body, *node.orelse])
            case ast.For():
                self.bind_each(node.target, node.iter)
                with self._conditional(NOTHING):
                    self._block([*node.body, *node.orelse])
            case ast.With():
                for item in node.items:
                    value = self.value(item.context_expr)
                    if item.optional_vars:
                        self.assign(item.optional_vars, value)
                self._block(node.body)
            case ast.Try():
                self._block([*node.body, *node.orelse])
                with self._conditional(NOTHING):
                    self._block([each for handler in node.handlers for each in handler.body])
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

    @contextmanager
    def _conditional(self, test: Value) -> Iterator[None]:
        before = self._condition
        self._condition = Value((before or NOTHING).origins | test.origins)
        yield
        self._condition = before

    @property
    def is_certain(self) -> bool:
        return self._condition is None

    def assign(self, target: ast.expr, value: Value, constant: float | str | None = None) -> None:
        value = join([value, self._condition or NOTHING])
        match target:
            case ast.Name(id=name):
                self.names[name] = value if self.is_certain else join([self.lookup(name), value])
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
                is_hardcoded = (
                    not chosen.origins and self.value(target.value).has_data and bool(is_table or value.numbers)
                )
            case _:  # a 0 or a 1 is often put in one place of an array that is being built
                is_hardcoded = (
                    isinstance(literal(rows), int) and constant is not None and (is_table or constant not in (0, 1))
                )
        if is_hardcoded and not (value.origins or value.drawn or value.hardcoded):
            value = Value(hardcoded=self.place(target), size=1)
        self.add_to(target, join([value.content(), Value(chosen.origins)]))

    def _set_column(self, name: str, column: str, value: Value) -> None:
        """Follows `table[column] = value`, which replaces what the column held, such as a placeholder."""
        columns = self.columns.setdefault(name, {})
        if self.is_certain and not is_id_column(column):
            self.names[name] = Value(self.names.get(name, NOTHING).origins)
        if self.is_certain and len(columns) < 100:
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
