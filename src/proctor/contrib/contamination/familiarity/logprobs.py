"""Reading the log-probabilities in a completion, in the two shapes that servers give them."""

from dataclasses import dataclass

from proctor.records.tokens import Json

_LEAST = -9999.0
"""What OpenAI and vLLM write for a probability of 0."""


@dataclass(frozen=True)
class TokenLogprobs:
    """One token of a reply, echoed or generated."""

    log_probability: float | None
    """None for the first token of an echo, which follows nothing."""
    guesses: list[tuple[str, float]]
    """The likeliest tokens at its position, best first. The token itself may be added to them."""


def steps_in(reply: Json) -> list[TokenLogprobs]:
    """Returns the log-probabilities of a reply's tokens. Empty if it has none that can be read."""
    try:
        given = reply["choices"][0]["logprobs"]
        if "content" in given:  # llama.cpp answers as the chat API does
            pairs = [
                (each["logprob"], [(guess["token"], guess["logprob"]) for guess in each["top_logprobs"]])
                for each in given["content"]
            ]
        else:
            tops = [list((each or {}).items()) for each in given["top_logprobs"]]
            pairs = list(zip(given["token_logprobs"], tops, strict=True))
        return [
            TokenLogprobs(
                None if own is None else _number(own),
                sorted(((str(token), _number(value)) for token, value in guesses), key=lambda guess: -guess[1]),
            )
            for own, guesses in pairs
        ]
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        return []


def echoed_steps(reply: Json) -> list[TokenLogprobs]:
    """Returns the log-probabilities of the prompt's tokens, without those generated after it."""
    steps, usage = steps_in(reply), reply.get("usage")
    has_stopped = isinstance(usage, dict) and usage.get("prompt_tokens") == len(steps) == usage.get("total_tokens")
    return steps if has_stopped else steps[:-1]


def _number(value: float) -> float:
    if isinstance(value, bool) or not value <= 1e-3:  # NaN too
        raise ValueError("no log-probability")
    return min(0.0, max(_LEAST, float(value)))
