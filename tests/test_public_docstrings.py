"""Every public function and method documents its arguments, its result and its errors.

As in Google's style, a short docstring needs no sections: it may name its arguments in backticks, and begin with
"Returns". Errors are seen only where the function itself raises them, except in `proctor.__all__`, where all can fail.
"""

import ast
import inspect
import re
import textwrap

import pytest

import proctor
from proctor import plugins

OPAQUE = {"Bubblewrap", "Docker", "LocalExecutor", "ReadyTask", "RunContext"}
"""Of these classes only the constructor is public, beside what their protocol documents."""


def is_handwritten(function):
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        return False
    return function.__module__.startswith("proctor.") and function.__code__.co_filename.endswith(".py")


def public_functions():
    """Yields a name, a function and its docstring. The methods of `proctor`'s results are not public."""
    for module in (proctor, plugins):
        for name in module.__all__:
            value = getattr(module, name)
            if not inspect.isclass(value):
                if is_handwritten(value):
                    yield pytest.param(value, inspect.getdoc(value), id=f"{module.__name__}.{name}")
            elif module is plugins or value is proctor.Gym:
                yield from methods(value)


def methods(cls):
    for name in list(vars(cls)):
        method = getattr(cls, name, None)
        if not is_handwritten(method):
            continue
        if name == "__init__":
            text = f"{inspect.getdoc(cls)}\n{inspect.cleandoc(method.__doc__ or '')}"
            yield pytest.param(method, text, id=cls.__name__)
        elif not name.startswith("_") and cls.__name__ not in OPAQUE:
            yield pytest.param(method, inspect.getdoc(method), id=f"{cls.__name__}.{name}")


def raises(function):
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    own = [each for each in definition.body if not isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)]
    statements = [ast.unparse(node) for each in own for node in ast.walk(each) if isinstance(node, ast.Raise)]
    return any("NotImplementedError" not in statement for statement in statements)


def undocumented(function, text):
    if not text:
        return ["docstring"]
    signature = inspect.signature(function)
    arguments = [name for name in signature.parameters if name not in ("self", "cls")]
    missing = [name for name in arguments if not re.search(rf"^ +\**{name}: \S|`{name}`", text, flags=re.MULTILINE)]
    if signature.return_annotation not in (None, "None") and not re.search(r"\AReturns |\n(Returns|Yields):\n", text):
        missing.append("Returns")
    can_fail = raises(function) or function.__qualname__ in proctor.__all__
    if can_fail and "\nRaises:\n" not in text:
        missing.append("Raises")
    return missing


@pytest.mark.parametrize(("function", "text"), list(public_functions()))
def test_a_public_function_is_documented(function, text):
    assert undocumented(function, text) == []


def test_each_omission_is_noticed():
    def halve(number, exact) -> int:
        if exact and number % 2:
            raise ValueError(number)
        return number // 2

    assert undocumented(halve, None) == ["docstring"]
    assert undocumented(halve, "Halves a number.") == ["number", "exact", "Returns", "Raises"]
    assert undocumented(halve, "Returns half of `number`.\n\nRaises:\n    ValueError: If `exact` and it is odd.") == []
