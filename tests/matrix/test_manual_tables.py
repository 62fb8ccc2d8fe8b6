"""The parts of docs/compatibility.md that can be checked without running an agent."""

from matrix import manual

from proctor.agents.agent import agent_names, load_agent
from proctor.gateway.llm.providers import PROVIDERS
from support.provider import FLAGSHIPS


def test_the_manual_lists_the_mocks_rules():
    manual.check_rules()


def test_the_matrix_has_a_result_for_every_provider_and_every_agent_that_needs_a_model():
    head, *rows = manual.read_table("matrix")
    assert {each.strip("`") for each in head[1:]} == {
        name for name in agent_names() if load_agent(name).config.protocols
    }
    assert [row[0] for row in rows] == [f"`{service}/{name}`" for service, name in FLAGSHIPS.items()]
    assert set(FLAGSHIPS) == set(PROVIDERS.names())
    assert all(all(row) for row in rows)
