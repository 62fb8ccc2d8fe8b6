"""Settings that people write (TOML) and records that Proctor writes (JSON)."""

import hashlib
import json
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import to_json

from proctor.core.encoding import decode
from proctor.core.errors import ProctorError
from proctor.core.files import write_atomically
from proctor.core.read_limits import MAX_NESTING, is_nested_over, read_limited, too_deep
from proctor.core.text import quoted
from proctor.core.units import parse_duration, parse_size

Seconds = Annotated[float, BeforeValidator(parse_duration)]
Bytes = Annotated[int, BeforeValidator(parse_size)]

_MAX_SETTINGS_SIZE, _MAX_PROSE_SIZE, _MAX_RECORD_SIZE = 2**20, 2**24, 2**28
# `|(?!)` keeps a possessive group right before Python 3.11.5 (CPython gh-106052).
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.|(?!))*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = rf"(?m)(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MAX_NESTING}}}"
_SEAL = b',\n  "seal": "%b"\n}\n'
_SEAL_SIZE = len(_SEAL % bytes(64))


class Model(BaseModel):
    # Building every validator on import would slow each command down by the models it never uses.
    model_config = ConfigDict(
        frozen=True, defer_build=True, serialize_by_alias=True, allow_inf_nan=False, validate_by_name=True
    )


class Settings(Model):
    """A TOML file, or a section of one. Unknown keys are errors.

    The class of a whole file states the schemas that it reads, as `schema_version: Literal[1] = Field(alias="schema")`.
    """

    model_config = ConfigDict(extra="forbid", validate_by_name=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(read_toml(path), path)

    @classmethod
    def parse(cls, data: dict[str, Any], path: Path) -> Self:
        """Validates the keys of a settings file. `path` is named in errors."""
        if "schema_version" in cls.model_fields:
            _refuse_newer(path, data.get("schema"), schema_number(cls))
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise ProctorError(f"{path} has mistakes. Fix these and try again:\n{list_mistakes(error)}") from None


class Record(Model):
    """A JSON file that only the harness writes. Its last field, `seal`, is the hash of the bytes before it."""

    schema_version: int = Field(alias="schema")
    """Each format declares this field again, with its own number as the default."""
    is_edited: ClassVar[bool] = False
    """Whether people may edit it afterwards, so that it gets no seal."""

    def write(self, path: Path) -> None:
        data = self.model_dump_json(indent=2).encode()
        write_atomically(path, data + b"\n" if self.is_edited else sealed(data.removesuffix(b"\n}")))

    @classmethod
    def read(cls, path: Path) -> Self:
        data = read_limited(path, _MAX_RECORD_SIZE)
        newest = schema_number(cls)
        try:
            record = cls.model_validate_json(data)
        except ValidationError as error:
            _refuse_newer(path, _schema_of(data), newest)
            raise ProctorError(f"{path} is damaged. Restore it from a copy.\n{list_mistakes(error)}") from None
        _refuse_newer(path, record.schema_version, newest)
        return record


@cache
def schema_number(format: type[Model]) -> int:
    """Returns the schema that this release writes for a format, which is also the newest that it reads."""
    field = format.model_fields["schema_version"]
    number: int = max(get_args(field.annotation)) if field.is_required() else field.default
    return number


def sealed(body: bytes) -> bytes:
    """Closes a JSON object with a seal: the hash of `body`, which is all of the object but its closing brace."""
    return body + _SEAL % hashlib.sha256(body).hexdigest().encode()


def is_sealed(data: bytes) -> bool:
    """Whether a record is as it was written. Anyone can make a seal: it shows an edit, and is no signature."""
    return sealed(data[:-_SEAL_SIZE]) == data


def json_bytes(value: object) -> bytes:
    """Returns compact ASCII JSON, in a third of the standard library's time."""
    try:
        return to_json(value, ensure_ascii=True)
    except ValueError:  # half a surrogate pair, which JavaScript's strings can hold
        return json.dumps(value, separators=(",", ":")).encode()


def list_mistakes(error: ValidationError) -> str:
    wording = {
        "extra_forbidden": "unknown key; check its spelling, or remove it",
        "missing": "missing; add it",
    }
    lines = []
    for mistake in error.errors()[:10]:
        key = ".".join(str(part) for part in mistake["loc"])
        message = wording.get(mistake["type"], mistake["msg"].removeprefix("Value error, "))
        if mistake["type"] == "literal_error":
            message += f", not {mistake['input']!r}"
        if mistake["type"] in ("int_type", "float_type", "bool_type") or mistake["loc"] == ("schema",):
            message += quotes_hint(mistake["input"])
        lines.append(f"  {key}: {message}" if key else f"  {message}")
    return "\n".join(lines)


def quotes_hint(refused: object) -> str:
    """Returns a hint to append to a message, if the value is a number or a boolean that was written in quotes."""
    is_quoted = isinstance(refused, str) and re.fullmatch(r"-?\d+(\.\d+)?|true|false", refused)
    return "; write it without quotes" if is_quoted else ""


def read_text(path: Path, max_size: int = _MAX_SETTINGS_SIZE) -> str:
    """Reads a short text file of settings. Raises ProctorError if its encoding would have to be guessed."""
    decoded = decode(read_limited(path, max_size))
    if decoded.is_guessed:
        raise ProctorError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return _with_unix_lines(decoded.text)


def read_prose(path: Path) -> str:
    """Reads a description in its likeliest encoding. It may embed pictures, and so be large."""
    return _with_unix_lines(decode(read_limited(path, _MAX_PROSE_SIZE)).text)


def _with_unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    # tomllib's time and memory grow with the square of the number of a key's parts.
    if text.count(".") >= MAX_NESTING and re.search(_LONG_KEY, text):
        raise too_deep(path)
    try:
        keys = tomllib.loads(text)
    except RecursionError:
        raise too_deep(path) from None
    except tomllib.TOMLDecodeError as error:
        # Quoted, a no-break space or the like can be seen.
        place = re.search(r"at line (\d+)", str(error))
        line = "\n  " + quoted(text.split("\n")[int(place[1]) - 1], 100) if place else ""
        raise ProctorError(f"{path} is not valid TOML: {error}. Fix that line and try again.{line}") from None
    except ValueError:
        raise ProctorError(f"{path} has a number of thousands of digits. Fix it and try again.") from None
    if is_nested_over(keys, MAX_NESTING):
        raise too_deep(path)
    return keys


def _schema_of(data: bytes) -> object:
    try:
        return Record.model_validate_json(data).schema_version
    except ValidationError:
        return None


def _refuse_newer(path: Path, schema: object, newest: int) -> None:
    if isinstance(schema, int) and schema > newest:
        raise ProctorError(f"{path} has schema {schema}, and this Proctor reads up to {newest}. Upgrade Proctor.")
