"""Measuring a model behind a server: finding which method the server supports, and scoring a text by its echo."""

import logging
import re
import threading
from collections.abc import Callable, Iterator
from itertools import pairwise

from proctor.contrib.contamination.familiarity.completions import CompletionRefusedError, Completions
from proctor.contrib.contamination.familiarity.logprobs import echoed_steps, steps_in
from proctor.contrib.contamination.familiarity.measure import CONTEXT, TOP, Method, Prediction
from proctor.contrib.contamination.familiarity.positions import Positions, token_spans
from proctor.core.errors import ProctorError
from proctor.records.tokens import Json

_PROBE = "One, two, three, four, five, six,"
_DOCUMENTED_TOP = 5
"""The most guesses for each token that OpenAI's reference allows."""
_CHARACTERS_A_TOKEN = 3
"""Fewer characters than a token of prose has, so that most windows fit at the first try."""
_SMALLEST_WINDOW = 32
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|too many tokens|maximum.{0,30}(length|tokens)", re.I)
_WORD_END = re.compile(r"(?<=\S) (?=\S)")

_log = logging.getLogger(__name__)


class ServedPredictor:
    """Scores texts on a server. Creating it sends a few short requests, which are never cached."""

    def __init__(self, server: Completions, context: int | None, positions: int) -> None:
        self.name, self.context = str(server.model), context or CONTEXT
        self._server = server
        reply, self._asked = self._probe()
        server.served = reply.get("model")
        steps = steps_in(reply)
        self.top = min(self._asked, len(steps[-1].guesses))
        self.method: Method = "echo"
        if len(steps) < 3:  # it refused the echo, or passed over it
            self.method = "positions" if token_spans(server, _PROBE) else "words"
        _log.info("Scoring with %s by the method %r, with %d guesses", self.name, self.method, self.top)
        self._positions = Positions(server, self._asked, self.top, positions, by_tokens=self.method == "positions")
        self.notes: list[str] = []
        if self.top < TOP:
            self.notes.append(f"The server gives {self.top} guesses, not {TOP}, which lowers familiarity a little.")
        if self.method == "words":
            self.notes.append("The server does not tell how it cuts a text into tokens, so that was estimated.")

    @property
    def cost(self) -> float | None:
        return self._server.cost

    def predict(self, text: str, stop: threading.Event) -> list[Prediction]:
        """Scores a text in windows cut by characters, since only the server knows the tokens. Long ones are halved."""
        score: Callable[[str, int, threading.Event], list[Prediction]]
        score = self._by_echo if self.method == "echo" else self._positions.predict
        window = self.context * _CHARACTERS_A_TOKEN
        while True:
            try:
                return score(text, window, stop)
            except CompletionRefusedError as error:
                if window <= _SMALLEST_WINDOW or not _TOO_LONG.search(str(error)):
                    raise ProctorError(f"{self.name} refused a document ({error}). Try a lower --context.") from None
                window = min(window, len(text)) // 2
                self.notes.append("Some windows were too long for the server, and were halved. Lower --context.")

    def _probe(self) -> tuple[Json, int]:
        """Returns the first reply that holds log-probabilities, and how many guesses it was asked for."""
        cause = "its replies hold none"
        for echo, top in ((True, TOP), (True, _DOCUMENTED_TOP), (False, TOP), (False, _DOCUMENTED_TOP)):
            try:
                body: Json = {"prompt": _PROBE, "logprobs": top} | ({"echo": True} if echo else {})
                reply = self._server.complete(body, threading.Event())
            except CompletionRefusedError as error:
                cause = f"it answered with {error}"
                continue
            if (steps := steps_in(reply)) and steps[-1].guesses:
                return reply, top
        raise ProctorError(
            f"{self.name} gives no log-probabilities over the completions API: {cause}. Familiarity needs them. "
            "Serve a base model with vLLM or llama.cpp, or measure open weights with --weights."
        )

    def _by_echo(self, text: str, window: int, stop: threading.Event) -> list[Prediction]:
        predictions = []
        for start, first, end in text_windows(text, window):
            if stop.is_set():
                break
            # Counted by an echo of its own: the offsets in a reply go wrong where a token is part of a character.
            seen = len(self._echo(text[start:first], stop)) if first else 0
            for own, ahead in self._echo(text[start:end], stop)[seen:]:
                if own is not None:
                    predictions.append(Prediction(own, ahead < self.top))
        return predictions

    def _echo(self, text: str, stop: threading.Event) -> list[tuple[float | None, int]]:
        """Returns each token's log-probability, and the number of likelier guesses."""

        def ranks(reply: Json) -> list[tuple[float | None, int]]:
            if not (steps := echoed_steps(reply)):
                raise ProctorError(f"A reply of {self.name} holds no log-probabilities. Look at the server's log.")
            return [
                (each.log_probability, sum(value > (each.log_probability or 0) for _, value in each.guesses))
                for each in steps
            ]

        return list(self._server.complete_cached({"prompt": text, "echo": True, "logprobs": self._asked}, ranks, stop))


def text_windows(text: str, window: int) -> Iterator[tuple[int, int, int]]:
    """Yields each window's start, the start of its scored part, and its end. Windows overlap by about half.

    A cut is made before a single space where one is near, since no token spans that place.
    """
    if len(text) <= window:
        yield from [(0, 0, len(text))] if text else []
        return
    half, cuts = max(1, window // 2), [0]
    while len(text) - cuts[-1] > half:
        spaces = [each.start() for each in _WORD_END.finditer(text, cuts[-1] + half // 2 + 1, cuts[-1] + half + 1)]
        cuts.append(spaces[-1] if spaces else cuts[-1] + half)
    cuts.append(len(text))
    yield 0, 0, cuts[2]
    for (start, _), (first, end) in zip(pairwise(cuts[1:]), pairwise(cuts[2:]), strict=False):
        yield start, first, end
