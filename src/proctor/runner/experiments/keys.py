"""The keys that a cell can have, the values that each takes, and their labels in the names of folders."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, get_type_hints

from pydantic import Field, StringConstraints, TypeAdapter, ValidationError

from proctor.agents.agent import Variables
from proctor.core.config import OPTIONS, RunConfig
from proctor.core.credentials import is_credential_variable
from proctor.core.errors import did_you_mean
from proctor.core.files import hash_value
from proctor.core.masking import Masker
from proctor.core.schemas import list_mistakes, quotes_hint
from proctor.core.text import quoted
from proctor.tasks.changes import Change

Keys = dict[str, Any]

AGENT_KEYS = ("agent", "agent_id", "command")
SCHEDULING_KEYS = ("seeds", "first_seed", "jobs", "executor")
"""They say how much of a cell is run, and how fast. No cell differs from another by them."""

_Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$")]
_OWN: dict[str, Any] = {
    "tasks": Annotated[Sequence[_Text], Field(min_length=1)],
    **dict.fromkeys(AGENT_KEYS, _Text),
    "changes": list[Change],
    "instance_variable": Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")],
    "env": Variables,
}
_JUDGING = "judging is a step of its own. Remove it, and give `proctor judge` each run afterwards"
_REFUSED = {
    "instance": "a secret must stay out of this file, which is kept with the runs. Put it in a variable, and write "
    'instance_variable = "NAME"',
    "shard": 'an experiment has one driver. Remove it; executor = "ray" spreads the attempts over a cluster',
    "out": "an experiment has one folder. Write it once, at the top of the file",
    **dict.fromkeys(("judge", "judges", "judge_budget", "judge_price"), _JUDGING),
}
_FILE_KEYS = ("schema", "out", "total_budget", "axes", "exclude")
_LONGEST_LABEL, _LONGEST_NAME = 40, 160
_LABELLED_BY_VALUE = ("agent", "agent_id", "model", "extra_models", "tasks", "changes", "env")


@cache
def _types() -> dict[str, Any]:
    return {name: kind for name, kind in (get_type_hints(RunConfig) | _OWN).items() if name not in _REFUSED}


@cache
def _adapter(key: str) -> TypeAdapter[Any]:
    return TypeAdapter(_types()[key])


def read_values(key: str, written: object) -> tuple[list[Any], bool]:
    """The values of a key, and whether they make an axis. Raises ValueError.

    A list is one value for a key that takes a list, and otherwise an axis.
    """
    if key not in _types():
        hint = did_you_mean(key, [*_types(), *_FILE_KEYS])
        raise ValueError(_REFUSED.get(key) or f"unknown key.{hint or ' The keys are the flags of `proctor run`.'}")
    if written == [] and not _fits(key, written):
        raise ValueError("the list is empty. Give it a value, or remove the key")
    if not isinstance(written, list) or _fits(key, written):
        return [read_value(key, written)], False
    if key in SCHEDULING_KEYS:
        raise ValueError(f"it is one {'name' if key == 'executor' else 'number'}, and makes no axis")
    if key == "changes" and not any(isinstance(each, list) for each in written):
        read_value(key, written)  # which names the mistake
    return [read_value(key, each) for each in written], True


def read_value(key: str, written: object) -> Any:
    """Validates one value of a key. A single name or change is accepted for a list of one."""
    is_single = isinstance(written, dict) if key == "changes" else _fits(key, [written])
    try:
        value = _adapter(key).validate_python([written] if is_single else written, strict=True)
    except ValidationError as error:
        if key == "instance_variable":  # it may be the secret itself, which must not be shown
            raise ValueError("it is the name of a variable, such as MY_SECRET, and not the secret") from None
        if key in ("changes", "env"):
            raise ValueError(" ".join(list_mistakes(error).split())) from None
        wanted = dict.fromkeys(each["msg"].removeprefix("Input should be ") for each in error.errors())
        kinds = [each.replace("a valid ", "") for each in wanted if each.startswith("a valid ")]
        hint = quotes_hint(written) if {"integer", "number", "boolean"} & set(kinds) else ""
        raise ValueError(f"{quoted(written)} does not fit. It takes: {' or '.join(kinds) or 'text'}{hint}") from None
    return [change.model_dump(exclude_defaults=True) for change in value] if key == "changes" else value


def _fits(key: str, written: object) -> bool:
    try:
        _adapter(key).validate_python(written, strict=True)
    except ValidationError:
        return False
    return True


def credentials_in(keys: Keys) -> list[str]:
    """The values of those variables of a cell that look like credentials."""
    return [value for name, value in keys.get("env", {}).items() if is_credential_variable(name, value)]


def without_credentials(keys: Keys) -> Keys:
    """The keys as they may be stored and shown. A run passes a credential on as a secret."""
    hidden, masker = credentials_in(keys), Masker(credentials_in(keys))
    shown = {name: "***" if value in hidden else masker.mask_text(value) for name, value in keys.get("env", {}).items()}
    command = {"command": masker.mask_text(keys["command"])} if "command" in keys else {}
    return keys | command | ({"env": shown} if shown else {})


def needs_model(key: str, cell: Keys) -> bool:
    """Whether a key of this cell means nothing to a run without a model."""
    needs = OPTIONS[key].needs if key in OPTIONS else ()
    pays_for_searches = "tools" in needs and "web_search" in cell.get("tools", ())
    return key == "model" or (bool(needs) and not pays_for_searches)


def label_of(key: str, value: Any) -> str:
    """Returns a short name for a value. It depends on this value alone, so that adding another renames nothing."""
    word = key.replace("_", "-")
    if isinstance(value, bool):
        return word if value else f"no-{word}"
    if value in ([], {}):
        return f"no-{word}"
    if key == "command":
        return f"command-{hash_value(value)[:6]}"
    if key in ("agent", "model", "second_model"):
        value = value.rstrip("/").rpartition("/")[2]
    elif key == "extra_models":
        value = {alias: model.rpartition("/")[2] for alias, model in sorted(value.items())}
    elif key == "env":
        value = without_credentials({key: value})[key]
    elif key == "changes":
        value = [list(_kind_first(change)) for change in value]
    is_plain = key in _LABELLED_BY_VALUE or (key == "time" and isinstance(value, str))
    return shortened(_slug(value if is_plain else [word, value]) or word, _LONGEST_LABEL)


def name_of(labels: list[str]) -> str:
    return shortened("_".join(labels), _LONGEST_NAME)


def shortened(name: str, longest: int) -> str:
    return name if len(name) <= longest else f"{name[: longest - 7].rstrip('-._')}-{hash_value(name)[:6]}"


def _kind_first(change: dict[str, Any]) -> list[Any]:
    kind = "obfuscated" if change["kind"] == "obfuscate" else change["kind"]  # as `task derive` names it
    return [kind, *(value for name, value in change.items() if name != "kind")]


def _slug(value: object) -> str:
    if isinstance(value, dict):
        return _slug([list(item) for item in value.items()])
    if isinstance(value, list):
        return "-".join(filter(None, map(_slug, value)))
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return re.sub(r"[^A-Za-z0-9.]+", "-", text).strip("-.")
