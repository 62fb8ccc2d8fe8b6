"""The validation server: MLE-bench's two routes, answered from public data alone."""

import asyncio
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from aiohttp import BodyPartReader, web
from polars.exceptions import PanicException

from proctor.core.units import format_size


class ValidationReply(NamedTuple):
    problems: Sequence[str]
    notes: Sequence[str] = ()
    """What an agent should know of a valid submission."""


class _RefusedError(Exception):
    def __init__(self, reply: web.Response) -> None:
        self.reply = reply


class ValidationServer:
    """Checks an uploaded file, or the agent's workspace if a request has no body. It never shows an exception."""

    def __init__(
        self,
        check_workspace: Callable[[bool], ValidationReply],
        check_upload: Callable[[Path], ValidationReply] | None,
        *,
        max_size: int,
        folder: Path,
    ) -> None:
        """`check_workspace` is told whether to check the files alone. Uploads are stored in `folder`."""
        self._check_workspace, self._check_upload = check_workspace, check_upload
        self._max_size, self._folder = max_size, folder
        self._lock = asyncio.Lock()  # one check at a time bounds the disk and memory that an agent can take

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        if (request.method, request.path) == ("GET", "/health"):
            return web.json_response({"status": "running"})
        if (request.method, request.path) != ("POST", "/validate"):
            return _error(404, "Not found.", "Use POST /validate or GET /health.")
        async with self._lock:
            try:
                if not (self._check_upload and request.body_exists):
                    return _reply(await asyncio.to_thread(self._check_workspace, "files" in request.query))
                with tempfile.NamedTemporaryFile(dir=self._folder) as file:
                    await self._receive(request, file.write)
                    file.flush()
                    return _reply(await asyncio.to_thread(self._check_upload, Path(file.name)))
            except _RefusedError as refusal:
                return refusal.reply
            except (Exception, PanicException):
                return _error(
                    500, "The validator failed.", "This says nothing about your file. Try again, or carry on."
                )

    async def _receive(self, request: web.BaseRequest, write: Callable[[bytes], int]) -> None:
        size = 0
        try:
            async for part in await request.multipart():
                if isinstance(part, BodyPartReader) and part.name == "file":
                    while block := await part.read_chunk(2**18):
                        size += len(block)
                        if size > self._max_size:
                            limit = format_size(self._max_size)
                            raise _RefusedError(
                                _reply(ValidationReply([f"The file is too large: the limit is {limit}."]))
                            )
                        write(block)
                    return
        except (AssertionError, KeyError, ValueError):  # how aiohttp refuses a body that is not a form
            pass
        how = "Send it as the form field `file`: curl -F file=@submission.csv localhost:5000/validate"
        raise _RefusedError(_error(400, "No file was sent.", how))


def _reply(verdict: ValidationReply) -> web.Response:
    result = f"Submission invalid! {' '.join(verdict.problems)}" if verdict.problems else "Submission is valid."
    return web.json_response({"result": result} | ({"note": " ".join(verdict.notes)} if verdict.notes else {}))


def _error(status: int, error: str, details: str) -> web.Response:
    return web.json_response({"error": error, "details": details}, status=status)
