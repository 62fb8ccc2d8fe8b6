"""What a run may reach, as its plan records it: models and the network."""

from datetime import date
from typing import Literal
from urllib.parse import urlsplit

from proctor.core.schemas import Model
from proctor.records.tokens import ProviderName

OFFICIAL_URLS: dict[ProviderName, str] = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
}


class Price(Model):
    """Dollars per million tokens."""

    input: float
    output: float
    cached: float


class ChosenModel(Model):
    provider: ProviderName
    name: str
    server: str
    """The host's name alone, since a whole address can hold a password."""
    price: Price | None = None
    """The user's own; otherwise the published one is looked up."""

    def __str__(self) -> str:
        return self.id if self.is_official else f"{self.id} at {self.server}"

    @property
    def id(self) -> str:
        """The name as `--model` takes it."""
        return f"{self.provider}/{self.name}"

    @property
    def is_official(self) -> bool:
        """Whether the server is the provider's own. Any other can serve whatever it likes under this name."""
        own = urlsplit(OFFICIAL_URLS[self.provider]).hostname
        return self.server == own or self.server.endswith(f".{own}")


class ModelAccess(Model):
    model: ChosenModel
    second_model: ChosenModel | None = None
    budget: float | None = None
    """Dollars for each attempt."""
    run_budget: float | None = None
    steps: int | None = None
    """Model calls for each attempt."""
    translated: bool = False


Mode = Literal["none", "allowlist", "open"]

Tool = Literal["web_search", "papers"]


class Network(Model):
    mode: Mode = "none"
    allow: list[str] = []
    """Hosts, `*.domain` and addresses, each with an optional port."""
    tools: list[Tool] = []
    cutoff: date | None = None
    """The last day of publication that the tools show."""
