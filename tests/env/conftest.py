import importlib

import pytest

from support.paths import ROOT


@pytest.fixture
def load(monkeypatch):
    """Imports a script of the blind attempts or of the manual."""
    for folder in ("benchmarks/frontier", "scripts/manual"):
        monkeypatch.syspath_prepend(ROOT / folder)
    return importlib.import_module
