"""Which API an agent speaks to each of a run's models, and whether its calls are passed on, bridged or translated.

All of it follows from the plan's `ModelAccess`, so a run that is resumed, replayed or sent to a cluster decides alike.
"""

from collections.abc import Sequence
from typing import Literal

from proctor.records.access import ChosenModel, ModelAccess
from proctor.records.tokens import Api

TRANSLATABLE: tuple[Api, ...] = ("chat", "responses", "messages")
_CONVERSATIONAL: tuple[Api, ...] = (*TRANSLATABLE, "gemini")

Way = Literal["direct", "bridged", "translated"]


def with_transports(access: ModelAccess) -> ModelAccess:
    """Derives `translated` and `bridged` from the models and the agent's protocols. It can be applied again."""
    talking = [model for model in access.all if not _only_embeds(model)]
    spoken = access.protocols
    may_send_chat = not spoken or ("chat" in spoken and "responses" not in spoken)
    changes = {
        "translated": _is_forced(access) or any(_needs_translation(access, model) for model in talking),
        "bridged": may_send_chat and any(model.needs_responses for model in talking),
    }
    return access.model_copy(update=changes)


def with_models(access: ModelAccess, models: Sequence[ChosenModel]) -> ModelAccess:
    """Replaces the models, which are given in the order of `access.all`, and derives the transports again."""
    first, *rest = models
    second = rest.pop(0) if access.second_model else None
    extra = dict(zip(access.extra_models, rest, strict=True))
    return with_transports(access.model_copy(update={"model": first, "second_model": second, "extra_models": extra}))


def agent_api(access: ModelAccess, model: ChosenModel) -> Api:
    """Returns the API that the agent is told to use with a model: the best one that it says it speaks."""
    if _only_embeds(model):
        return "embeddings"
    if not access.protocols:
        return model.apis[0]  # every agent that was written for the provider speaks this one
    taken = [model.main_api, *(api for api in model.apis if api in _CONVERSATIONAL)]
    choices = [*taken, *(api for api in access.protocols if api in TRANSLATABLE), *access.protocols]
    return next(api for api in choices if api in access.protocols)


def way_of(access: ModelAccess, model: ChosenModel, api: Api) -> Way | None:
    """Returns how a request in an API reaches a model, or None if it cannot."""
    if api == "chat" and model.needs_responses:  # even if the agent was told another API
        return "bridged"
    is_passed_on = api == model.main_api if _is_forced(access) else api in model.apis
    if access.translated and api in TRANSLATABLE and not is_passed_on:
        return "translated"
    return "direct" if api in model.apis else None


def _only_embeds(model: ChosenModel) -> bool:
    """An agent holds its conversation with the first and second models, whatever their names suggest."""
    return model.embeds_only and model.alias is not None


def _is_forced(access: ModelAccess) -> bool:
    # Formats 1 and 2 store no protocols, and translated for every model or for none.
    return access.translates_all or (access.translated and not access.protocols)


def _needs_translation(access: ModelAccess, model: ChosenModel) -> bool:
    api = agent_api(access, model)
    return api in TRANSLATABLE and api not in model.apis
