"""Scoring a text on a server without an echo: one call for each of a sample of positions, as MLE-bench does."""

import codecs
import random
import re
import threading
from dataclasses import dataclass

from proctor.contrib.contamination.familiarity.completions import Completions
from proctor.contrib.contamination.familiarity.logprobs import steps_in
from proctor.contrib.contamination.familiarity.measure import Prediction
from proctor.core.errors import ProctorError
from proctor.records.tokens import Json

POSITIONS = 1000
"""How many positions of a document are sampled by default, as in MLE-bench."""

# Where the tokenizers of today's models cut a text before they merge anything.
_WORD = re.compile(r"'(?:[sdmt]|ll|ve|re)| ?[^\W\d_]+| ?\d+| ?(?:[^\s\w]|_)+|\s+(?!\S)|\s+")
_MISSED = Prediction(None, False)

Span = tuple[int, int]


def token_spans(server: Completions, text: str) -> list[Span]:
    """Returns the spans of the server's tokens, except those that split a character. Empty if it has no tokenizer."""
    decoder, spans, read, at = codecs.getincrementaldecoder("utf-8")(), [], [], 0
    try:
        for token in server.tokenize(text)["tokens"]:
            piece, was_whole = token["piece"], not decoder.getstate()[0]
            part = decoder.decode(piece.encode() if isinstance(piece, str) else bytes(list(piece)))
            read.append(part)
            if part and was_whole and not decoder.getstate()[0]:
                spans.append((at, at + len(part)))
            at += len(part)
    except (LookupError, TypeError, ValueError):
        return []
    if "".join(read) == f" {text}":  # SentencePiece begins with a space of its own
        return [(max(0, start - 1), end - 1) for start, end in spans]
    return spans if "".join(read) == text else []


@dataclass(frozen=True)
class Positions:
    server: Completions
    asked: int
    top: int
    max_positions: int
    by_tokens: bool

    def predict(self, text: str, window: int, stop: threading.Event) -> list[Prediction]:
        spans = token_spans(self.server, text) if self.by_tokens else [each.span() for each in _WORD.finditer(text)]
        if text and not spans:
            raise ProctorError(f"{self.server.model} did not cut a document into tokens. Look at the server's log.")
        spans = [span for span in spans if span[0]]
        # Seeded, and a larger sample holds every smaller one, so that the cache serves again.
        random.Random(0).shuffle(spans)
        predictions, unanswered = [], 0
        for start, end in sorted(spans[: self.max_positions]):  # in order, since a server keeps its work on a prefix
            if stop.is_set():
                return []
            found = self._predict_span(text, start, end, window, stop)
            predictions += found
            unanswered += not found
        if unanswered > min(self.max_positions, len(spans)) / 2:
            raise ProctorError(f"Most replies of {self.server.model} hold no log-probabilities. Look at its log.")
        return predictions

    def _predict_span(self, text: str, start: int, end: int, window: int, stop: threading.Event) -> list[Prediction]:
        """Scores one token or word. A word is taken as the longest guesses that spell it, or else as one miss."""
        found, at, half = [], start, max(1, window // 2)
        begin = 0 if end <= window else max(0, (start // half - 1) * half)
        while at < end:
            body = {"prompt": text[begin:at], "logprobs": self.asked}
            if not (guesses := self.server.complete_cached(body, guesses_in, stop)[: self.top]):
                return []  # as llama.cpp answers when its own choice is part of a character
            rest = text[at:end]
            fitting = [(token, value) for token, value in guesses if token and rest.startswith(token)]
            token, value = max(fitting, key=lambda guess: len(guess[0]), default=("", 0))
            if not token or (self.by_tokens and token != rest):
                return [_MISSED]
            found.append(Prediction(value, True))
            at += len(token)
        return found


def guesses_in(reply: Json) -> list[tuple[str, float]]:
    return next((step.guesses for step in steps_in(reply)), [])
