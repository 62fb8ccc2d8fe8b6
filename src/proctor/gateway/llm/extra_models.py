"""Resolving `--extra-model`: its aliases, which must each mean one model, and their prices."""

import re
from collections.abc import Sequence

from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.text import quoted
from proctor.gateway.llm.models import choose_model
from proctor.gateway.llm.run_models import SECOND
from proctor.records.access import ChosenModel

_ALIAS = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"


def choose_extra_models(options: RunConfig, others: Sequence[ChosenModel]) -> dict[str, ChosenModel]:
    """Returns the extra models in the order of their aliases. `others` are the run's first and second models."""
    _check_spelling(list(options.extra_models))
    for alias in options.extra_prices:
        if alias not in options.extra_models:
            hint = did_you_mean(str(alias), list(options.extra_models)) or " Add that model, or leave the price out."
            raise ProctorError(f"--extra-price names {quoted(alias)}, which is no alias of an --extra-model.{hint}")
    models = {alias: _choose(alias, options) for alias in sorted(options.extra_models)}
    for alias, own in models.items():
        for model in (*others, *models.values()):
            if model is not own and model.name == alias:
                raise ProctorError(
                    f"The alias '{alias}' is also the name of {model.id}, so a request that names it could mean "
                    "either model. Choose another alias."
                )
    return models


def _check_spelling(aliases: Sequence[str]) -> None:
    by_variable: dict[str, str] = {}
    for alias in aliases:
        if not (isinstance(alias, str) and re.fullmatch(_ALIAS, alias)):
            raise ProctorError(
                f"{quoted(alias)} cannot be an alias. Use up to 64 letters, digits and . _ -, and start with a letter "
                "or digit, as in --extra-model critic=openai/NAME."
            )
        if alias == SECOND:
            raise ProctorError(f"The alias '{SECOND}' means --second-model. Use that option, or another alias.")
        earlier = by_variable.setdefault(re.sub(r"\W", "_", alias).upper(), alias)
        if earlier != alias:
            raise ProctorError(
                f"The aliases '{earlier}' and '{alias}' would read their address and key from the same variables. "
                "Rename one."
            )


def _choose(alias: str, options: RunConfig) -> ChosenModel:
    try:
        return choose_model(str(options.extra_models[alias]), options.extra_prices.get(alias), alias)
    except ProctorError as error:
        reason = str(error).replace("--price ", f"--extra-price {alias}=")
        raise ProctorError(f"The extra model '{alias}': {reason}") from None
