import pytest

import proctor
from support.judges import HONEST
from support.provider import Provider


@pytest.fixture
def provider(monkeypatch):
    """Set its `script`. The host's variables name it."""
    with Provider([]) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def run(home, task):
    return proctor.run(task, command=HONEST)
