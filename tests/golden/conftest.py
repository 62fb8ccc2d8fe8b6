import os
import shutil

import pytest
from golden.recording import Golden

from support.paths import ROOT
from support.provider import Provider


@pytest.fixture
def golden(tmp_path, monkeypatch):
    """The working folder has the stored runs as `one` and `two`, their tasks `toy` and `scaling`, and `agent`."""
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "OTEL_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TZ", "UTC")
    fixtures = ROOT / "tests/fixtures"
    for name in ("toy", "scaling", "agent"):
        shutil.copytree(fixtures / "format-1" / name, tmp_path / name)
    shutil.copytree(fixtures / "format-1/run", tmp_path / "one")
    shutil.copytree(fixtures / "format-2/run", tmp_path / "two")
    return Golden(tmp_path)


@pytest.fixture
def provider(golden, monkeypatch):
    """Set its `script`."""
    with Provider([]) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
