"""Finding where a starter's files still import or name the withheld files."""

import ast
import re
import sys
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from proctor.tables.unpack import head_of

Parts = tuple[str, ...]

_MAX_SIZE = 2**24
_IMPORT = re.compile(r"""^[\s"]*(from [\w.]+ import [\w, *]*[\w*]|import [\w., ]*\w)""")


def references(starter: Path, kept: Collection[str], withheld: Collection[str]) -> list[str]:
    """Lists each use of a withheld file: `path:line: imports FILE` for an import, else `path:line: names FILE`."""
    modules, names = _Modules(kept, withheld), _names(kept, withheld)
    named = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})(?![\w-])")
    found = []
    for path in sorted(kept):
        data = head_of(starter / path, _MAX_SIZE)
        if b"\0" in data:
            continue
        text = data.decode("utf-8-sig", errors="replace")
        uses: dict[tuple[int, str], str] = {}
        if any(name in text for name in names):
            for number, line in enumerate(text.split("\n"), 1):
                uses |= {(number, names[name]): "names" for name in named.findall(line)}
        if path.endswith((".py", ".ipynb")):
            folder = PurePosixPath(path).parent.parts
            for number, node in _imports(text, is_notebook=path.endswith(".ipynb")):
                uses |= {(number, file): "imports" for file in modules.withheld_by(node, folder)}
        found += [f"{path}:{number}: {verb} {file}" for (number, file), verb in sorted(uses.items())]
    return found


def module_of(path: str) -> Parts:
    """Returns the parts of a file's module name; empty if it is not a Python file."""
    parts = PurePosixPath(path).with_suffix("").parts if path.endswith(".py") else ()
    return parts[:-1] if parts[-1:] == ("__init__",) else parts


def _names(kept: Collection[str], withheld: Collection[str]) -> dict[str, str]:
    """Maps each file name, path and module name that identifies a withheld file to that file."""
    others = {PurePosixPath(path).name for path in kept}
    names = {}
    for path in withheld:
        name = PurePosixPath(path).name
        is_distinctive = name not in others and "." in name and name != "__init__.py"
        names[name if is_distinctive else path] = path
        if len(module := module_of(path)) > 1:
            names[".".join(module)] = path
    return names


class _Modules:
    def __init__(self, kept: Collection[str], withheld: Collection[str]) -> None:
        self._kept = set(map(module_of, kept))
        self._withheld = {module: path for path in withheld if (module := module_of(path))}

    def withheld_by(self, node: ast.Import | ast.ImportFrom, folder: Parts) -> set[str]:
        """Returns the withheld files that an import statement in this folder would load."""
        if isinstance(node, ast.Import):
            level, wanted = 0, [tuple(alias.name.split(".")) for alias in node.names]
        else:
            level, base = node.level, tuple(node.module.split(".")) if node.module else ()
            wanted = [(*base, alias.name) for alias in node.names]
        # Importing a.b.c imports a and a.b too.
        modules = {each[:end] for each in wanted for end in range(1, len(each) + 1)}
        if level:
            found = (self._withheld.get(folder[: len(folder) - level + 1] + module) for module in modules)
        else:
            found = (self._resolve(module, folder) for module in modules)
        return set(filter(None, found))

    def _resolve(self, module: Parts, folder: Parts) -> str | None:
        """Returns the withheld file that an absolute import means, trying the nearest folders first, then any."""
        roots = [folder[:depth] for depth in range(len(folder), -1, -1)]
        # A package's own folder is searched only when one of its files is run as a script.
        for root in sorted(roots, key=lambda root: bool(root) and root in self._kept):
            if (path := root + module) in self._withheld or path in self._kept:
                return self._withheld.get(path)
        if module[0] in sys.stdlib_module_names:
            return None
        return next((path for parts, path in self._withheld.items() if parts[-len(module) :] == module), None)


def _imports(text: str, *, is_notebook: bool) -> Iterator[tuple[int, ast.Import | ast.ImportFrom]]:
    """Yields a file's imports. A notebook, or a file for another Python version, is parsed line by line."""
    if not is_notebook and (tree := _parsed(text)):
        yield from ((node.lineno, node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
        return
    for number, line in enumerate(text.split("\n"), 1):
        if (found := _IMPORT.match(line)) and (tree := _parsed(found[1])):
            yield from ((number, node) for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom))


def _parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
