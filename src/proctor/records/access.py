"""What a run may reach, as its plan records it: models and the network."""

import re
from datetime import date
from typing import Literal

from pydantic import Field

from proctor.core.schemas import Model
from proctor.records.tokens import Api

PROVIDER_NAME = r"^[a-z][a-z0-9_]{0,39}$"
"""A provider's name is also the start of its environment variables, in upper case."""


class Price(Model):
    """A model's price, in dollars per million tokens.

    Attributes:
        input: Of input tokens that are not read from the provider's cache.
        output: Of output tokens, reasoning included.
        cached: Of input tokens that are read from the provider's cache.
    """

    input: float
    output: float
    cached: float


class ProviderFacts(Model):
    """What a provider stated when the model was chosen, so that the run can be read without its package."""

    official_host: str | None = None
    """The host of the provider's own server; None if it has none, as for a local server."""
    apis: tuple[Api, ...] = Field(default=("chat",), min_length=1)
    price: Price | None = None


IMPLIED_FACTS = {
    "openai": ProviderFacts.model_construct(
        official_host="api.openai.com", apis=("chat", "responses", "embeddings", "completions")
    ),
    "anthropic": ProviderFacts.model_construct(official_host="api.anthropic.com", apis=("messages",)),
}
"""The facts that plans leave out. This is part of the stored format: a new provider is not added here."""

_AWS_REGION = r"[a-z]{2,4}(-[a-z]+)+-\d+"
OFFICIAL_HOSTS = {
    "azure": r"[a-z0-9-]+\.((openai|cognitiveservices|services\.ai)\.azure\.(com|us)|api\.cognitive\.microsoft\.com)",
    "bedrock": (
        rf"bedrock-runtime(-fips)?\.{_AWS_REGION}\.(amazonaws\.com|api\.aws)|bedrock-mantle\.{_AWS_REGION}\.api\.aws"
        rf"|vpce-[a-z0-9-]+\.bedrock-(runtime|mantle)\.{_AWS_REGION}\.vpce\.amazonaws\.com"
    ),
    "vertex": r"([a-z]+-[a-z]+\d+-)?aiplatform\.googleapis\.com|aiplatform\.[a-z]+\.rep\.googleapis\.com",
    "together": r"api\.together\.(ai|xyz)",
}
"""Patterns for the providers that have many hosts. Each leaves out the hosts that the cloud's customers control."""


def is_official_host(provider: str, own_host: str | None, host: str) -> bool:
    """Returns whether a host is a provider's own. `own_host` is that of its default address, if it has one."""
    if provider in OFFICIAL_HOSTS:
        return bool(re.fullmatch(OFFICIAL_HOSTS[provider], host))
    return bool(own_host) and (host == own_host or host.endswith(f".{own_host}"))


class ChosenModel(Model):
    """A model as a plan records it."""

    provider: str = Field(pattern=PROVIDER_NAME)
    name: str
    server: str
    """Only the host name, since a whole address can hold a password."""
    price: Price | None = None
    """The price that the user gave, which overrides any other."""
    provider_facts: ProviderFacts | None = Field(default=None, exclude_if=lambda facts: facts is None)
    needs_responses: bool = Field(default=False, exclude_if=lambda needs: not needs)
    """Whether it takes tools only in OpenAI's responses API, though its provider also offers chat completions."""
    alias: str | None = Field(default=None, exclude_if=lambda alias: alias is None)
    """The alias of an extra model, which names its own variables."""
    has_own_address: bool = Field(default=False, exclude_if=lambda has: not has)
    """Whether its alias's variable gave its address. The server's name alone cannot tell two ports apart."""
    embeds_only: bool = Field(default=False, exclude_if=lambda only: not only)
    """Whether it gives embeddings, and holds no conversation."""

    def __str__(self) -> str:
        return self.id if self.is_official else f"{self.id} at {self.server}"

    @property
    def id(self) -> str:
        """The name as `--model` takes it."""
        return f"{self.provider}/{self.name}"

    @property
    def facts(self) -> ProviderFacts:
        return IMPLIED_FACTS.get(self.provider) or self.provider_facts or ProviderFacts()

    @property
    def apis(self) -> tuple[Api, ...]:
        """The APIs that the provider takes without translation. A run that translates passes only the first."""
        return self.facts.apis

    @property
    def main_api(self) -> Api:
        """The API in which to hold a conversation with tools."""
        return "responses" if self.needs_responses else self.apis[0]

    @property
    def sdk(self) -> str:
        """The SDK that an agent should call this model with."""
        return sdk_for(self.apis[0])

    @property
    def is_official(self) -> bool:
        """Whether the server is the provider's own. Any other can serve whatever it likes under this name."""
        return is_official_host(self.provider, self.facts.official_host, self.server)


def sdk_for(api: Api) -> str:
    """Names the company whose SDK speaks an API."""
    return "anthropic" if api == "messages" else "openai"


class ModelAccess(Model):
    model: ChosenModel
    second_model: ChosenModel | None = None
    budget: float | None = None
    """Dollars for each attempt."""
    run_budget: float | None = None
    steps: int | None = None
    """Model calls for each attempt."""
    translated: bool = False
    bridged: bool = Field(default=False, exclude_if=lambda bridged: not bridged)
    """Whether the agent's chat completions may be sent as responses, to a model that takes tools only there."""
    extra_models: dict[str, ChosenModel] = Field(default={}, exclude_if=lambda models: not models)
    """More models, by the aliases that requests name them with."""
    reasoning_effort: str | None = Field(default=None, exclude_if=lambda effort: effort is None)
    """The effort that the gateway sets on each request to `model`. None leaves it to the agent."""
    protocols: tuple[Api, ...] = Field(default=(), exclude_if=lambda apis: not apis)
    """The APIs that the agent says it speaks. Empty if it does not say, and in formats 1 and 2."""
    translates_all: bool = Field(default=False, exclude_if=lambda forced: not forced)
    """Whether --translate was given."""

    @property
    def all(self) -> list[ChosenModel]:
        return [self.model, *([self.second_model] if self.second_model else []), *self.extra_models.values()]


Mode = Literal["none", "allowlist", "open"]

Tool = Literal["web_search", "papers"]


class Network(Model):
    mode: Mode = "none"
    allow: list[str] = []
    """Hosts, `*.domain` and addresses, each with an optional port."""
    tools: list[Tool] = []
    cutoff: date | None = None
    """The last day of publication that the tools show."""
