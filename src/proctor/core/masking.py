"""Masking secrets in what is stored or published. Each masked byte becomes `*`, so sizes and offsets are kept."""

import base64
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Protocol
from urllib.parse import quote

from proctor.core.credentials import find_credentials

Finder = Callable[[bytes], Iterable[tuple[int, int]]]

SHORTEST_SECRET = 8
"""The length of the shortest secret that is masked. A shorter value would also match by chance."""

_JSON_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*"')
_CONTEXT = 8192
"""Bytes of a stream that are looked at again with the next block. No credential is longer."""


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...

    def flush(self) -> None: ...


class Masker:
    """Masks the given secrets, also when escaped or in base64, and any text that looks like a credential."""

    def __init__(self, secrets: Iterable[str] = (), find: Finder | None = find_credentials) -> None:
        self._secrets = list(secrets)
        self._forms = {form for secret in self._secrets for form in _forms_of(secret)}
        self._find = find

    def exact(self) -> "Masker":
        """Returns a masker of the given secrets only, for data in which a credential-like text may be a real value."""
        return Masker(self._secrets, None)

    def cautious(self) -> "Masker":
        """Returns a masker of the given secrets and unmistakable credentials only, for code that will be graded."""
        return Masker(self._secrets, partial(find_credentials, by_context=False))

    def mask(self, data: bytes) -> bytes:
        """Masks the secrets in `data`. If there are none, it returns the same object."""
        spans = [*self._find_secrets(data), *(self._find(data) if self._find else ())]
        if not spans:
            return data
        masked = bytearray(data)
        for start, end in spans:
            masked[start:end] = b"*" * (end - start)
        return bytes(masked)

    def mask_text(self, text: str) -> str:
        data = text.encode(errors="surrogatepass")
        masked = self.mask(data)
        return text if masked is data else masked.decode(errors="replace")

    def mask_json(self, document: bytes) -> bytes:
        """Masks within each string of a JSON document, so that the document stays valid."""
        if self.mask(document) is document:
            return document
        return _JSON_STRING.sub(self._mask_string, document)

    @contextmanager
    def stream(self, file: Writable) -> Iterator[Writable]:
        """Wraps a file. An unfinished line is held back until it ends, since a secret may arrive in pieces."""
        if not (self._forms or self._find):
            yield file
            return
        stream = _MaskedStream(self, file)
        try:
            yield stream
        finally:
            stream.release()

    def _mask_string(self, match: re.Match[bytes]) -> bytes:
        text = json.loads(match[0])
        masked = self.mask_text(text)
        return match[0] if masked is text else json.dumps(masked).encode()

    def _find_secrets(self, data: bytes) -> Iterator[tuple[int, int]]:
        for form in self._forms:
            start = data.find(form)
            while start >= 0:
                yield start, start + len(form)
                start = data.find(form, start + 1)


class _MaskedStream:
    def __init__(self, masker: Masker, file: Writable) -> None:
        self._masker, self._file = masker, file
        self._written = self._held = b""

    def write(self, data: bytes) -> None:
        self._held += data
        whole_lines = max(self._held.rfind(b"\n"), self._held.rfind(b"\r")) + 1
        self.release(max(whole_lines, len(self._held) - _CONTEXT))

    def flush(self) -> None:
        self._file.flush()

    def release(self, size: int | None = None) -> None:
        """Writes the first `size` bytes of what is held, or all of it."""
        ready = self._held[:size]
        if ready:
            masked = self._masker.mask(self._written + self._held)
            self._file.write(masked[len(self._written) :][: len(ready)])
            self._written, self._held = (self._written + ready)[-_CONTEXT:], self._held[len(ready) :]


def _forms_of(secret: str) -> Iterator[bytes]:
    """Yields the encodings in which programs commonly print a secret, taking each of its lines separately."""
    for line in (line.strip() for line in secret.splitlines()):
        if len(line) >= SHORTEST_SECRET:
            escaped = json.dumps(line)[1:-1]
            spellings = (line, escaped, json.dumps(escaped)[1:-1], quote(os.fsencode(line), safe=""))
            yield from map(os.fsencode, spellings)
    data = os.fsencode(secret)
    for skipped in range(3) if len(data) >= SHORTEST_SECRET else ():  # its place in a base64 text is one of three
        yield base64.b64encode(data[skipped : skipped + (len(data) - skipped) // 3 * 3])
