"""What a run may reach, as its plan records it: models and the network."""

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
    "openai": ProviderFacts.model_construct(official_host="api.openai.com", apis=("chat", "responses")),
    "anthropic": ProviderFacts.model_construct(official_host="api.anthropic.com", apis=("messages",)),
}
"""The facts that plans leave out. This is part of the stored format: a new provider is not added here."""


class ChosenModel(Model):
    """A model as a plan records it."""

    provider: str = Field(pattern=PROVIDER_NAME)
    name: str
    server: str
    """Only the host name, since a whole address can hold a password."""
    price: Price | None = None
    """The price that the user gave, which overrides any other."""
    provider_facts: ProviderFacts | None = Field(default=None, exclude_if=lambda facts: facts is None)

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
    def sdk(self) -> str:
        """The SDK that an agent should call this model with."""
        return sdk_for(self.apis[0])

    @property
    def is_official(self) -> bool:
        """Whether the server is the provider's own. Any other can serve whatever it likes under this name."""
        own = self.facts.official_host
        return bool(own) and (self.server == own or self.server.endswith(f".{own}"))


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

    @property
    def all(self) -> list[ChosenModel]:
        return [self.model, self.second_model] if self.second_model else [self.model]


Mode = Literal["none", "allowlist", "open"]

Tool = Literal["web_search", "papers"]


class Network(Model):
    mode: Mode = "none"
    allow: list[str] = []
    """Hosts, `*.domain` and addresses, each with an optional port."""
    tools: list[Tool] = []
    cutoff: date | None = None
    """The last day of publication that the tools show."""
