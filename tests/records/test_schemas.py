"""Each stored format states its own schema number."""

import ast
import re
from pathlib import Path

import pytest

import proctor

PACKAGE = Path(proctor.__file__).parent
SOURCES = [file.read_text() for file in PACKAGE.rglob("*.py") if not file.is_relative_to(PACKAGE / "catalog")]
OF_OTHER_PROJECTS = {"_Entry"}  # MLE-bench's config.yaml


def formats():
    """Every record, and every class of settings that is read as a whole file."""
    for source in (each for each in SOURCES if "Record" in each or "Settings" in each):
        for node in (each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.ClassDef)):
            bases = {ast.unparse(base) for base in node.bases}
            is_file = "Settings" in bases and re.search(rf"\b{node.name}\.(read|parse)\(", "".join(SOURCES))
            if ("Record" in bases or is_file) and node.name not in OF_OTHER_PROJECTS:
                yield node


def test_the_formats_are_found():
    assert {"Plan", "Result", "TaskConfig", "AgentConfig"} <= {node.name for node in formats()}


@pytest.mark.parametrize("node", list(formats()), ids=lambda node: node.name)
def test_a_format_states_its_own_schema(node):
    assert "schema_version" in [each.target.id for each in node.body if isinstance(each, ast.AnnAssign)]
