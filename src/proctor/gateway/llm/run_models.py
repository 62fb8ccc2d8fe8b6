"""Routing an agent's requests to the run's models."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from proctor.core.errors import ProctorError
from proctor.gateway.faults import patience
from proctor.gateway.llm.conversion.bridge import Bridge
from proctor.gateway.llm.conversion.errors import FullContextTransport
from proctor.gateway.llm.effort import EffortTransport
from proctor.gateway.llm.models import endpoint_of
from proctor.gateway.llm.pricing import Pricer
from proctor.gateway.outages import Prober
from proctor.gateway.types import Endpoint, Transport
from proctor.records.access import ChosenModel, ModelAccess
from proctor.records.routing import agent_api, way_of
from proctor.records.tokens import Api

SECOND = "second"
"""The name by which any agent can ask for the run's second model."""


@dataclass(eq=False)
class Route:
    """One model's endpoint and price, and what is known of its health."""

    model: ChosenModel
    endpoint: Endpoint
    pricer: Pricer
    reasoning_effort: str | None = None
    """The effort to set on each request. None leaves it to the agent."""
    has_worked: bool = False
    working_modes: dict[tuple[Api, bool], Transport] = field(default_factory=dict)
    """The transport that got an answer, for each API and each setting of `stream` that has worked."""
    prober: Prober = field(default_factory=Prober)

    @property
    def apis(self) -> tuple[Api, ...]:
        return self.model.apis


def route_to(
    model: ChosenModel, *, needs_price: bool, flag: str = "--price", alternative: str = "leave the budget out"
) -> Route:
    """Finds a model's address, key and price. `flag` and `alternative` word the error for a missing price."""
    endpoint = endpoint_of(model)
    pricer = Pricer(model, endpoint.base_url)
    if needs_price and not pricer.knows_price:
        start = flag if flag.endswith("=") else f"{flag} "
        raise ProctorError(
            f"The price of {model} is not known, so a dollar budget cannot be kept. Give it with {start}IN,OUT "
            f"in dollars per million tokens (as {start}1.25,10), or {alternative}."
        )
    return Route(model, endpoint, pricer)


def _load_translator(access: ModelAccess) -> None:
    """Raises ProctorError if litellm cannot be used, and says why a run without --translate needs it."""
    from proctor.gateway.llm.conversion.translation import require_translator

    try:
        require_translator()
    except ProctorError as error:
        for model in access.all:
            if (api := agent_api(access, model)) not in model.apis:
                raise ProctorError(f"The agent speaks the {api} API, which {model.id} does not. {error}") from error
        raise


class RunModels:
    """The run's models, shared by all its attempts. Creating this raises ProctorError if one cannot be called."""

    def __init__(self, access: ModelAccess, *, offline: bool = False) -> None:
        """With `offline`, no provider, key or translator is loaded, and requests can only be routed."""
        self.access, self._offline = access, offline
        self.patience = patience()
        self.fatal_fault: str | None = None
        """Why the run must stop, once a provider has shown that it must."""
        self.first = self._route(access.model, "--price")
        second = self._route(access.second_model, "--second-price") if access.second_model else self.first
        self.first.reasoning_effort = access.reasoning_effort
        extra = {alias: self._route(model, f"--extra-price {alias}=") for alias, model in access.extra_models.items()}
        self.routes = list(dict.fromkeys([self.first, second, *extra.values()]))
        """One route for each of `access.all`, in that order."""
        self._by_name = {SECOND: second, **extra}
        for route in self.routes:  # where models share a name, it means the earliest
            self._by_name.setdefault(route.endpoint.name, route)
        for route in self.routes:
            self._by_name.setdefault(str(route.endpoint), route)
        if access.translated and not offline:
            _load_translator(access)

    @property
    def knows_prices(self) -> bool:
        return all(route.pricer.knows_price for route in self.routes)

    @property
    def max_call_cost(self) -> float:
        """The most dollars that a call reserves if it sets no limit on its output."""
        return max(route.pricer.max_cost({}, 0) for route in self.routes)

    @property
    def names(self) -> list[str]:
        """The names to list to an agent: each model's own, and the aliases."""
        return list(dict.fromkeys([*(route.endpoint.name for route in self.routes), *self.access.extra_models]))

    @property
    def worked(self) -> tuple[bool, ...]:
        """Whether each route has had an answer."""
        return tuple(route.has_worked for route in self.routes)

    def note_worked(self, worked: Sequence[bool]) -> None:
        """Takes in the `worked` of another process, which is empty if that one never got as far as its models."""
        for route, has_worked in zip(self.routes, worked, strict=False):
            route.has_worked |= has_worked

    def route_for(self, name: object) -> Route:
        """Picks the model whose alias or name a request gives, and otherwise the first."""
        return self._by_name.get(name, self.first) if isinstance(name, str) else self.first

    def reroutes(self, name: object) -> bool:
        """Returns whether a request that names this model gets a different one."""
        return name is not None and not (isinstance(name, str) and name in self._by_name)

    def transport_for(self, route: Route, api: Api, direct: Transport) -> Transport | None:
        """Returns what carries this API to the model, and sets the effort on the way. None if nothing can."""
        way = way_of(self.access, route.model, api)
        if not way:
            return None
        if self._offline:
            return direct
        wire = EffortTransport(direct, route.reasoning_effort) if route.reasoning_effort else direct
        if way == "translated":
            from proctor.gateway.llm.conversion.translation import Translator

            return Translator(route.model, wire)
        if way == "bridged":
            return Bridge(wire)
        return FullContextTransport(wire) if api in ("messages", "responses") else wire

    def _route(self, model: ChosenModel, flag: str) -> Route:
        if self._offline:
            return Route(model, Endpoint(model.provider, model.name, "", ""), Pricer(model, ""))
        has_budget = (self.access.budget, self.access.run_budget) != (None, None)
        return route_to(model, needs_price=has_budget, flag=flag, alternative="limit the calls with --steps")
