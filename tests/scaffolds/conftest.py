from contextlib import ExitStack

import pytest
from scaffolds.episodes import Episode, line_task

from proctor.core.home import CATALOG


@pytest.fixture
def episode(home, tmp_path, monkeypatch):
    """Makes an Episode, and checks afterwards that a real provider would have taken each of its requests."""
    with ExitStack() as stack:

        def make(agent, script, provider="openai", **task):
            made = stack.enter_context(Episode(agent, provider, line_task(tmp_path / "line", **task), script))
            for name, value in made.provider.env.items():
                monkeypatch.setenv(name, value)
            return made

        yield make


@pytest.fixture
def kit(monkeypatch):
    monkeypatch.syspath_prepend(CATALOG / "agent_kit")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    import proctor_agent

    monkeypatch.setattr("proctor_agent.model._PAUSES", (0,) * 5)
    return proctor_agent
