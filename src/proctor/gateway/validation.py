"""The validation server, whose two routes are answered from public data alone."""

import asyncio
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from aiohttp import BodyPartReader, web
from polars.exceptions import PanicException

from proctor.core.units import format_size


class ValidationReply(NamedTuple):
    problems: Sequence[str]
    notes: Sequence[str] = ()
    """What an agent should know of a valid submission."""


@dataclass
class ValidationServer:
    """Checks an uploaded file, or the agent's workspace if a request has no body. It never shows an exception."""

    check_workspace: Callable[[bool], ValidationReply]
    """Is told whether to check the files alone."""
    check_upload: Callable[[Path], ValidationReply] | None
    max_size: int
    folder: Path
    """Where uploads are stored."""
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """One check at a time bounds the disk and memory that an agent can take."""

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        if (request.method, request.path) == ("GET", "/health"):
            return web.json_response({"status": "running"})
        if (request.method, request.path) != ("POST", "/validate"):
            return _error(404, "Not found.", "Use POST /validate or GET /health.")
        async with self._lock:
            try:
                if not (self.check_upload and request.body_exists):
                    return _reply(await asyncio.to_thread(self.check_workspace, "files" in request.query))
                with tempfile.NamedTemporaryFile(dir=self.folder) as file:
                    refusal = await self._receive(request, file.write)
                    if refusal is not None:
                        return refusal
                    file.flush()
                    return _reply(await asyncio.to_thread(self.check_upload, Path(file.name)))
            except (Exception, PanicException):
                return _error(
                    500, "The validator failed.", "This says nothing about your file. Try again, or carry on."
                )

    async def _receive(self, request: web.BaseRequest, write: Callable[[bytes], int]) -> web.Response | None:
        """Writes out the uploaded file. Returns the reply that refuses it, if it is too large or missing."""
        size = 0
        with suppress(AssertionError, KeyError, ValueError):  # how aiohttp refuses a body that is not a form
            async for part in await request.multipart():
                if isinstance(part, BodyPartReader) and part.name == "file":
                    while block := await part.read_chunk(2**18):
                        size += len(block)
                        if size > self.max_size:
                            limit = format_size(self.max_size)
                            return _reply(ValidationReply([f"The file is too large: the limit is {limit}."]))
                        write(block)
                    return None
        how = "Send it as the form field `file`: curl -F file=@submission.csv localhost:5000/validate"
        return _error(400, "No file was sent.", how)


def _reply(verdict: ValidationReply) -> web.Response:
    result = f"Submission invalid! {' '.join(verdict.problems)}" if verdict.problems else "Submission is valid."
    return web.json_response({"result": result} | ({"note": " ".join(verdict.notes)} if verdict.notes else {}))


def _error(status: int, error: str, details: str) -> web.Response:
    return web.json_response({"error": error, "details": details}, status=status)
