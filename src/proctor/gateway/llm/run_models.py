"""Routing an agent's requests to the run's models."""

from dataclasses import dataclass, field

from proctor.core.errors import ProctorError
from proctor.gateway.faults import patience
from proctor.gateway.llm.models import endpoint_of
from proctor.gateway.llm.pricing import Pricer
from proctor.gateway.outages import Prober
from proctor.gateway.types import Endpoint, Transport
from proctor.records.access import ChosenModel, ModelAccess
from proctor.records.tokens import Api

SECOND = "second"
"""The name by which any agent can ask for the run's second model."""


@dataclass(eq=False)
class Route:
    """One model's endpoint and price, and what is known of its health."""

    endpoint: Endpoint
    pricer: Pricer
    apis: tuple[Api, ...]
    has_worked: bool = False
    working_modes: dict[tuple[Api, bool], Transport] = field(default_factory=dict)
    """The transport that got an answer, for each API and each setting of `stream` that has worked."""
    prober: Prober = field(default_factory=Prober)


def route_to(
    model: ChosenModel, *, needs_price: bool, flag: str = "--price", alternative: str = "leave the budget out"
) -> Route:
    """Finds a model's address, key and price. `flag` and `alternative` word the error for a missing price."""
    endpoint = endpoint_of(model)
    pricer = Pricer(model, endpoint.base_url)
    if needs_price and not pricer.knows_price:
        raise ProctorError(
            f"The price of {model} is not known, so a dollar budget cannot be kept. Give it with {flag} IN,OUT "
            f"in dollars per million tokens (as --price 1.25,10), or {alternative}."
        )
    return Route(endpoint, pricer, model.apis)


class RunModels:
    """The run's models, shared by all its attempts. Creating this raises ProctorError if one cannot be called."""

    def __init__(self, access: ModelAccess, *, offline: bool = False) -> None:
        """With `offline`, no provider, key or translator is loaded, and requests can only be routed."""
        self.access, self._offline = access, offline
        self.patience = patience()
        self.fatal_fault: str | None = None
        """Why the run must stop, once a provider has shown that it must."""
        self.first = self._route(access.model, "--price")
        self.second = self._route(access.second_model, "--second-price") if access.second_model else self.first
        self._translator: Transport | None = None
        if access.translated and not offline:
            from proctor.gateway.llm.translation import Translator

            self._translator = Translator()

    @property
    def knows_prices(self) -> bool:
        return self.first.pricer.knows_price and self.second.pricer.knows_price

    @property
    def max_call_cost(self) -> float:
        """The most dollars that a call reserves if it sets no limit on its output."""
        return max(route.pricer.max_cost({}, 0) for route in (self.first, self.second))

    def route_for(self, name: object) -> Route:
        """Picks the second model if the request names it, and otherwise the first."""
        second = self.second.endpoint
        wants_second = name in (SECOND, second.name, str(second))
        return self.second if wants_second and name != self.first.endpoint.name else self.first

    def reroutes(self, name: object) -> bool:
        """Returns whether a request that names this model gets a different one."""
        endpoint = self.route_for(name).endpoint
        return name not in (None, SECOND, endpoint.name, str(endpoint))

    def transport_for(self, route: Route, api: Api, direct: Transport) -> Transport | None:
        """Picks the direct transport or the translator. None if neither can carry this API."""
        if self.access.translated and api != route.apis[0]:
            return self._translator or direct
        return direct if api in route.apis else None

    def _route(self, model: ChosenModel, flag: str) -> Route:
        if self._offline:
            return Route(Endpoint(model.provider, model.name, "", ""), Pricer(model, ""), model.apis)
        has_budget = (self.access.budget, self.access.run_budget) != (None, None)
        return route_to(model, needs_price=has_budget, flag=flag, alternative="limit the calls with --steps")
