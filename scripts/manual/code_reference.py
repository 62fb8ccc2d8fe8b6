"""The parts of the manual that describe the code. Each function that a page names returns Markdown."""

import ast
import dataclasses
import inspect
import itertools
import json
import re
import textwrap
import types
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import proctor
from proctor import plugins
from proctor.agents.agent import AgentConfig
from proctor.audits.rules.rule import RULES
from proctor.cli.app import build_app
from proctor.core.config import OPTIONS, RunConfig, flag
from proctor.core.schemas import Bytes, Seconds
from proctor.core.units import format_duration, format_size
from proctor.gateway.llm.models import provider_variables
from proctor.gateway.llm.providers import PROVIDERS
from proctor.metrics.registry import BUILTIN_METRICS
from proctor.records.event_types import EVENT_TYPES
from proctor.tasks.config import TaskConfig

COMMON_FLAGS = {"--json", "--verbose"}
TOML_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "table"}
PREDICTIONS = {
    "number": "numbers",
    "non_negative": "numbers from 0",
    "probability": "probabilities",
    "score": "any scores",
    "binary": "0 or 1",
    "label": "labels",
    "ordinal": "ordered labels",
}
KIND_MEANINGS = {
    "changes": "Which change to make; [Variants](variants.md#variants) describes each.",
    "checks": "What is checked; [Grading by skill](programs.md#grading-by-skill) says how each is scored.",
}
TASK_MEMBERS = "id version title description folder parent metric direction anchors limits digest"


def table(headings: Sequence[str], *rows: Sequence[str]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    lines.insert(1, "|---" * len(headings) + "|")
    return "\n".join(lines)


def cell(text: str) -> str:
    """Puts help text or a docstring on one line, with the characters that would end a cell or open a tag escaped."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [part.replace("<", "&lt;").replace("*", r"\*") for part in parts[::2]]
    return "`".join(parts).replace("|", r"\|")


def commands() -> str:
    """Every command, with its arguments and flags."""
    root = typer.main.get_command(build_app())
    return "\n\n".join(_command_sections(root, "proctor"))


def _command_sections(group: Any, prefix: str) -> Iterator[str]:
    for name, command in group.commands.items():
        path = f"{prefix} {name}"
        if hasattr(command, "commands"):
            yield from _command_sections(command, path)
            continue
        yield f"## {path}"
        yield from map(cell, command.help.split("\n\n"))
        context = command.context_class(command, info_name=path)
        run_options, rows = [], []
        for parameter in command.params:
            record = parameter.get_help_record(context)
            if not record or COMMON_FLAGS.intersection(parameter.opts):
                continue
            if (
                parameter.name in OPTIONS
                and parameter.help == OPTIONS[parameter.name].help
                and name in ("run", "shell")
            ):
                run_options.append(f"`{flag(parameter.name)}`")
            else:
                rows.append([cell(f"`{re.sub(' <.*>$', '', record[0])}`"), cell(record[1])])
        if rows:
            yield table(["Argument or flag", "Meaning"], *rows)
        if run_options:
            yield f"It also takes these [run options](run-options.md): {', '.join(run_options)}."


def run_options() -> str:
    """The fields of RunConfig."""
    rows = []
    for field in dataclasses.fields(RunConfig):
        option = OPTIONS[field.name]
        flags = ", ".join(
            f"`{name} {option.metavar or ''}".rstrip() + "`" for name in option.flags or [flag(field.name)]
        )
        default = f"`{field.default}`" if type(field.default) in (int, str) else ""
        rows.append([flags, f"`{field.name}`", default, option.role, cell(option.help)])
    return table(["Flag", "Python and experiments", "Default", "Role", "Meaning"], *rows)


def metrics() -> str:
    """The built-in metrics."""
    rows = []
    for name, metric in BUILTIN_METRICS.items():
        description = metric.description.replace("{season}", "one season")
        rows.append([f"`{name}`", metric.direction, PREDICTIONS[metric.predicted], cell(description)])
    return table(["Metric", "Better", "Predictions", "The score is"], *rows)


def providers() -> str:
    """The built-in model providers."""
    rows = []
    for name in PROVIDERS.builtin_names():
        provider = PROVIDERS.get(name)
        urls, keys = (", ".join(f"`{each}`" for each in names) for names in provider_variables(name))
        default = f"`{provider.base_url}`" if provider.base_url else f"[see below](#{name})"
        rows.append([f"`{name}`", keys, urls, default, ", ".join(provider.apis)])
    return table(["Provider", "Key", "Address", "Default address", "APIs"], *rows)


def rules() -> str:
    """The built-in audit rules."""
    rows = [[f"`{name}`", cell(RULES.get(name).description)] for name in RULES.builtin_names()]
    return table(["`kind`", "What it finds"], *rows)


def events() -> str:
    """Every kind of event, with its fields."""
    sections = []
    for kind, event in EVENT_TYPES.items():
        sections += [f"## `{kind}`", cell(event.__doc__)]
        docs, rows = _attribute_docs(event), []
        for field in dataclasses.fields(event):
            optional = " (optional)" if field.metadata.get("optional") else ""
            rows.append([f"`{field.name}`{optional}", cell(docs[field.name])])
        if rows:
            sections.append(table(["Field", "Meaning"], *rows))
    return "\n\n".join(sections)


def agent_keys() -> str:
    """The keys of agent.toml."""
    return _key_table(AgentConfig)


def task_keys() -> str:
    """The keys of task.toml, with a section for each of its tables."""
    sections = ["## Top level", _key_table(TaskConfig, nested=False)]
    for name, field in TaskConfig.model_fields.items():
        models = list(_models_in(field.annotation))
        if not models or name == "upstream":
            continue
        sections.append(f"## `[[{name}]]`" if get_origin(field.annotation) is list else f"## `[{name}]`")
        if description := _attribute_docs(TaskConfig).get(name):
            sections.append(cell(description))
        sections.append(_key_table(models[0]) if len(models) == 1 else _kinds_table(models, KIND_MEANINGS[name]))
    return "\n\n".join(sections)


def _key_table(model: type[BaseModel], nested: bool = True) -> str:
    return table(["Key", "Type", "Default", "Meaning"], *_key_rows(model, nested))


def _kinds_table(models: list[type[BaseModel]], meaning: str) -> str:
    """One table for the members of a union that `kind` tells apart, listing each shared key once."""
    kinds_by_row: dict[tuple[str, ...], list[str]] = {}
    for model in models:
        [kind] = get_args(model.model_fields["kind"].annotation)
        for row in _key_rows(model):
            if row[0] != "`kind`":
                kinds_by_row.setdefault(tuple(row), []).append(f"`{kind}`")
    kinds = ", ".join(_type_name(model.model_fields["kind"].annotation) for model in models)
    rows = [["`kind`", "all", kinds, "required", meaning]]
    for (key, *rest), having in kinds_by_row.items():
        rows.append([key, "all" if len(having) == len(models) else ", ".join(having), *rest])
    return table(["Key", "For `kind`", "Type", "Default", "Meaning"], *rows)


def _key_rows(model: type[BaseModel], nested: bool = True, prefix: str = "") -> Iterator[list[str]]:
    docs = _attribute_docs(model)
    for name, field in model.model_fields.items():
        key = prefix + (field.alias or name)
        inner = next(_models_in(field.annotation), None)
        if inner is None:
            unit = _unit(field)
            yield [f"`{key}`", unit or _type_name(field.annotation), _default(field, unit), cell(docs.get(name, ""))]
        elif nested:
            yield from _key_rows(inner, prefix=f"{key}.")


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if get_origin(annotation):
        for argument in get_args(annotation):
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation


def _unit(field: FieldInfo) -> str | None:
    for name, annotation in (("duration", Seconds), ("size", Bytes)):
        if get_args(annotation)[1] in field.metadata:
            return name
    return None


def _type_name(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type_name(arguments[0])
    if origin is Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin in (Union, types.UnionType):
        return " or ".join(_type_name(each) for each in arguments if each is not types.NoneType)
    if origin in (list, tuple):
        return f"list: {_type_name(arguments[0])}"
    return TOML_TYPES.get(origin or annotation) or annotation.__name__


def _default(field: FieldInfo, unit: str | None) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value in (None, "", [], {}):
        return ""
    if unit:
        value = format_duration(value) if unit == "duration" else format_size(value)
    return f"`{json.dumps(value)}`"


def _attribute_docs(model: type) -> dict[str, str]:
    """The docstring under each field of a class, inherited fields included."""
    docs = {}
    for base in reversed(model.__mro__):
        if not base.__module__.startswith("proctor."):
            continue
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(base))).body
        for field, after in itertools.pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                docs[field.target.id] = ast.literal_eval(after.value)
    return docs


def api() -> str:
    """An mkdocstrings directive for each public name. A result lists its fields, since its methods are not public."""
    functions, classes = ["## Functions"], ["## Classes"]
    for name in proctor.__all__:
        value = getattr(proctor, name)
        if inspect.isfunction(value):
            functions.append(f"::: proctor.{name}")
        elif inspect.isclass(value):
            classes.append(f"::: proctor.{name}\n    options:\n      members: [{', '.join(_public_members(value))}]")
    return "\n\n".join(functions + classes)


def plugins_api() -> str:
    """An mkdocstrings directive for each name of `proctor.plugins`."""
    # Of these classes only the name is public, or only what their base class has.
    opaque = {"Bubblewrap", "Docker", "LocalExecutor", "ReadyTask", "RunContext"}
    options = "\n    options:\n      inherited_members: false\n      show_if_no_docstring: false"
    return "\n\n".join(
        f"::: proctor.plugins.{name}{options}" + ("\n      members: false" if name in opaque else "")
        for name in plugins.__all__
    )


def _public_members(cls: type) -> list[str]:
    if cls is proctor.Task:
        return TASK_MEMBERS.split()
    if issubclass(cls, BaseModel):
        return [name for name, field in cls.model_fields.items() if not field.exclude] + list(cls.model_computed_fields)
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return [name for name in vars(cls) if not name.startswith("_")]
