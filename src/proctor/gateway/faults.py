"""What a provider's failure means: try again, give up the run, or tell the agent."""

import os
import random
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from proctor.base.errors import ProctorError
from proctor.base.units import parse_duration
from proctor.gateway.wire import Outgoing

_OUT_OF_MONEY = re.compile(r"insufficient_quota|credit balance is too low")
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|not a valid) model|model.{0,100}(not found|not exist)", re.I
)


def patience() -> float:
    """Seconds for which one call is tried again. Claude Code gives up on a silent gateway after 300."""
    try:
        return parse_duration(os.environ.get("PROCTOR_PATIENCE", 240))
    except ValueError as error:
        raise ProctorError(f"PROCTOR_PATIENCE: {error}.") from None


def is_passing(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def pause_before_retry(failures: int, headers: Mapping[str, str]) -> float:
    """What the provider asks for; else twice as long each time, spread so that callers do not return together."""
    with suppress(KeyError, ValueError):
        return max(0.05, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.05, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, TypeError):
        return max(0.05, (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds())
    return float(min(30, 0.25 * 2**failures) * random.uniform(0.75, 1))


def fatal_fault(request: Outgoing, status: int, said: str, *, has_worked: bool) -> str | None:
    """Why no attempt of this run can work, if so.

    Once a model has answered, a 403 or 404 is taken to be about the request, or an agent could stop a run.
    """
    endpoint = request.endpoint
    model, prefix = f"{endpoint.provider}/{endpoint.name}", endpoint.provider.upper()
    if status == 401 or (status == 403 and not has_worked):
        return f"The provider refused the key for {model} (status {status}). Check {prefix}_API_KEY."
    if status == 402 or (_OUT_OF_MONEY.search(said) and (status == 429 or not has_worked)):
        return f"The account for {model} is out of credit. Add some."
    if has_worked:
        return None
    if status in (400, 404) and _NO_SUCH_MODEL.search(said):
        return f"The provider knows no model '{endpoint.name}'. Check --model, and start a new run."
    if status in (404, 405) or 300 <= status < 400:
        return (
            f"The provider has no model '{endpoint.name}', or no {request.api} API (status {status}). Check --model "
            f"and {prefix}_BASE_URL; for a server that only speaks chat completions, add --translate."
        )
    return None
