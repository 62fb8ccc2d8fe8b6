"""Runs a command, and compares what it prints with a file in `expected`."""

import difflib
import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from golden.normalising import normalised

from support.commands import PROCTOR

EXPECTED = Path(__file__).parent / "expected"
WIDTH = 120


def call(command, typed=""):
    """The exit status and the document of `proctor COMMAND --json`."""
    words = [*PROCTOR, *shlex.split(command), "--json"]
    done = subprocess.run(words, input=typed, capture_output=True, text=True, timeout=900, check=False)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def succeed(command):
    status, output = call(command)
    assert status == 0, output
    return output


def read(path):
    """JSON, JSON Lines as a list of documents, or other text as a list of lines."""
    path = Path(path)
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        return json.loads(text)
    return [json.loads(line) if path.suffix == ".jsonl" else line for line in text.splitlines()]


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def laid_out(value, indent="", taken=0):
    """JSON in which whatever fits on a line has one line."""
    flat = json.dumps(value, ensure_ascii=False)
    if len(indent) + taken + len(flat) < WIDTH or not value or not isinstance(value, dict | list):
        return flat
    inner = indent + " "
    if isinstance(value, list):
        rows = [laid_out(each, inner) for each in value]
    else:
        rows = [f"{json.dumps(key)}: {laid_out(each, inner, len(key) + 4)}" for key, each in value.items()]
    return f"{flat[0]}\n" + ",\n".join(inner + row for row in rows) + f"\n{indent}{flat[-1]}"


class Golden:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, name, command, *, status=0, varying=(), typed=""):
        """Checks a command's status and output. Returns the output as it was printed."""
        got, output = call(command, typed)
        assert got == status, output
        self.check(name, {"command": command, "status": got, "output": output}, varying)
        return output

    def check(self, name, value, varying=()):
        """Compares text, so the order of keys counts, and 1 is not 1.0."""
        file, text = EXPECTED / f"{name}.json", laid_out(normalised(value, self.folder, varying)) + "\n"
        if os.environ.get("UPDATE_GOLDEN") == "1":
            file.write_text(text, encoding="utf-8")
        expected = file.read_text(encoding="utf-8") if file.exists() else ""
        if text != expected:
            diff = "\n".join(
                difflib.unified_diff(expected.splitlines(), text.splitlines(), file.name, "now", lineterm="")
            )
            pytest.fail(f"{diff}\nIf this change is meant, run again with UPDATE_GOLDEN=1.", pytrace=False)
