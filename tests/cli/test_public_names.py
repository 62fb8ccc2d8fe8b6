"""Nothing that a release has made public goes away. `public_names.txt` is only ever added to."""

import dataclasses
import importlib
import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path

import pydantic
import pytest
import typer

import proctor
from proctor import plugins
from proctor.cli.app import build_app
from proctor.core.home import CATALOG
from proctor.reports.tables.frames import frame_of
from support import commands

LINES = Path(__file__).with_name("public_names.txt").read_text().splitlines()


def kept(kind):
    """The owner and the names of each line of this kind."""
    pairs = (line.removeprefix(kind).partition(":") for line in LINES if line.startswith(f"{kind} "))
    return [(owner.strip(), names.split()) for owner, _, names in pairs]


def lost(kind, names_of):
    return [f"{owner}: {name}" for owner, names in kept(kind) for name in set(names) - set(names_of(owner))]


def command_of(words):
    command = typer.main.get_command(build_app())
    for word in words.split()[1:]:
        command = command.commands[word]
    return command


def flags_of(words):
    return [flag for each in command_of(words).params for flag in (*each.opts, *each.secondary_opts) if flag[0] == "-"]


def arguments_of(name):
    """In their order, with `/` and `*` as in a signature."""
    first, _, method = name.partition(".")
    signature = inspect.signature(getattr(getattr(proctor, first), method) if method else getattr(proctor, first))
    bare = [each.replace(annotation=each.empty, default=each.empty) for each in signature.parameters.values()]
    return [word for word in str(inspect.Signature(bare)).strip("()").split(", ") if word not in ("self", "")]


def class_in(annotation):
    """Proctor's own class in `X`, `X | None`, `list[X]` and the like."""
    if inner := typing.get_args(annotation):
        return next(filter(None, map(class_in, inner)), None)
    return annotation if getattr(annotation, "__module__", "").startswith("proctor.") else None


def fields_of(kind):
    """Their types, by their names in JSON."""
    if issubclass(kind, pydantic.BaseModel):
        return {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
    return typing.get_type_hints(kind) if dataclasses.is_dataclass(kind) else {}


def class_at(path):
    first, *fields = path.split(".")
    kind = getattr(proctor, first)
    for field in fields:
        kind = class_in(fields_of(kind)[field])
    return kind


def test_exports():
    assert not lost("exports", lambda module: importlib.import_module(module).__all__)
    for module in (proctor, plugins):
        assert all(getattr(module, name) for name in module.__all__)
        assert not hasattr(module, "no_such_name")


def test_a_plugin_imports_only_what_it_uses():
    code = "import sys; from proctor.plugins import Metric; print(sorted({'polars', 'aiohttp'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_kits():
    """Read and not imported, since they need a task's environment."""

    def exports_of(kit):
        return re.findall(
            r'"(\w+)"', (CATALOG / kit / "__init__.py").read_text().partition("__all__ = [")[2].split("]")[0]
        )

    assert not lost("kit", exports_of)


def test_arguments():
    assert not lost("arguments", arguments_of)
    for name, arguments in kept("arguments"):
        by_place = arguments[: next((n for n, each in enumerate(arguments) if each[0] == "*"), None)]
        assert arguments_of(name)[: len(by_place)] == by_place, name


def test_fields():
    assert not lost("fields", lambda path: [*fields_of(class_at(path)), *dir(class_at(path))])


def test_tables():
    assert not lost("columns", lambda table: frame_of(table, [], proctor.Report(groups=[])).columns)


def test_commands_and_flags():
    assert not lost("flags", flags_of)
    for words, _ in kept("flags"):
        assert command_of(words).help, words
        assert all(each.help or each.hidden for each in command_of(words).params), words


@pytest.fixture
def places(home, task):
    commands.proctor("run", task, "--agent", "sample", "--out", "run")
    Path("table.csv").write_text("x,y\n" + "".join(f"{n % 7},{n * 1.5}\n" for n in range(100)))
    return {"TASK": task, "FILE": task / "public/sample_submission.csv"}


def test_json_documents(places):
    """Those that a command puts together itself. The others are a result's fields."""

    def keys_of(words):
        document = commands.proctor(*(places.get(word, word) for word in words.split()[1:]), "--json").json
        return document[0] if isinstance(document, list) else document

    found = {words: keys_of(words) for words, _ in kept("json")}
    assert not lost("json", found.get)
