"""The only process that holds Kaggle's credentials.

    kaggle_child.py archive COMPETITION FILE [ENDPOINT]
    kaggle_child.py COUNT COMPETITION FOLDER [ENDPOINT]      the most-voted notebooks

The client signs in when it is imported, prints, and may exit, so it is kept out of the harness. This script writes
JSON lines to standard output: the archive's `size` or each `notebook`, and last `done` or a `fault`.
"""

import errno
import json
import os
import re
import shutil
import sys
import threading
import time
from pathlib import Path
from typing import Any

_ROOM = 2
"""An archive needs its own size, and at least as much again to be unpacked."""
_PAUSES = (2, 8, 30)
"""The seconds to wait after each HTTP 429, which fifty requests in a row can cause."""


class _FaultError(Exception):
    def __init__(self, fault: str, **facts: object) -> None:
        self.report = {"fault": fault, **facts}


def _sign_in(endpoint: str | None, secrets: list[str]) -> Any:
    try:
        from kagglesdk import kaggle_env

        if endpoint:  # the client has no setting for this
            kaggle_env._env_to_endpoint.update(dict.fromkeys(kaggle_env.KaggleEnv, endpoint))
        from kaggle.api.kaggle_api_extended import KaggleApi
    except ImportError as error:
        raise _FaultError("client", message=str(error)) from None
    api = KaggleApi()
    try:
        api.authenticate()
    except SystemExit:
        raise _FaultError("rejected" if kaggle_env.get_access_token_from_env()[0] else "credentials") from None
    secrets += [value for name in ("key", "token") if (value := api.config_values.get(name))]
    return api


def _download(api: Any, competition: str, file: Path, send: Any) -> None:
    fetch = api.download_file

    def fetch_if_it_fits(response: Any, _: str, *arguments: Any, **options: Any) -> None:
        size = int(response.headers.get("Content-Length") or 0)
        needed = _ROOM * size - (file.stat().st_size if file.exists() else 0)
        if needed > shutil.disk_usage(file.parent).free:
            raise _FaultError("disk", needed=needed)
        send(size=size)
        fetch(response, str(file), *arguments, **options)

    api.download_file = fetch_if_it_fits
    api.download_needed = lambda *_: True  # it would trust a file by its date; what is there is resumed all the same
    api.competition_download_files(competition, path=str(file.parent), quiet=True)


def _pull_notebooks(api: Any, competition: str, folder: Path, count: int, send: Any) -> None:
    listed = api.kernels_list(competition=competition, sort_by="voteCount", page_size=count) or []
    for rank, kernel in enumerate(listed[:count], 1):
        if (blob := _pull(api, kernel.ref)) and blob.source:
            name = re.sub(r"[^\w-]+", ".", kernel.ref, flags=re.ASCII)[:150]
            suffix = _suffix(blob.language or kernel.language or "", blob.source)
            (folder / f"{rank:02}.{name}{suffix}").write_text(blob.source, encoding="utf-8", errors="replace")
        send(notebook=rank)


def _pull(api: Any, ref: str) -> Any:
    """Returns a notebook, or None if it is withdrawn or private.

    The client's `kernels_pull` refuses a short title such as `eda`, and lets the server name the file.
    """
    from kagglesdk.kernels.types.kernels_api_service import ApiGetKernelRequest

    request = ApiGetKernelRequest()
    request.user_name, _, request.kernel_slug = ref.partition("/")
    pauses = list(_PAUSES)
    while True:
        try:
            with api.build_kaggle_client() as client:
                return client.kernels.kernels_api_client.get_kernel(request).blob
        except Exception as error:
            status = _fault_of(error, []).get("status")
            if status in (403, 404):
                return None
            if status != 429 or not pauses:
                raise
            time.sleep(pauses.pop(0))


def _suffix(language: str, source: str) -> str:
    if source.lstrip().startswith("{"):
        return ".ipynb"
    return {"r": ".R", "rmarkdown": ".Rmd"}.get(language.lower(), ".py")


def _fault_of(error: Exception, secrets: list[str]) -> dict[str, object]:
    if isinstance(error, _FaultError):
        return error.report
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return {"fault": "disk"}
    report: dict[str, object] = {"fault": "other"}
    message = f"{type(error).__name__}: {error}"
    if (response := getattr(error, "response", None)) is not None:
        report = {"fault": "http", "status": response.status_code}
        try:
            reply = response.json()
            message = str(reply.get("error", reply)["message"])
            if response.ok:  # an error may come inside a reply of 200
                report["status"] = int(reply["code"])
        except (ValueError, KeyError, TypeError, AttributeError):
            message = str(response.reason)
    elif type(error).__module__.startswith(("requests", "urllib3")):
        report, message = {"fault": "network"}, type(error).__name__
    for secret in secrets:
        message = message.replace(secret, "...")
    return {**report, "message": re.sub(r"\?\S+", "", message)[:300]}  # an address may be signed


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def main(wanted: str, competition: str, path: str, endpoint: str | None = None) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    line = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def send(**report: object) -> None:
        print(json.dumps(report), file=line, flush=True)

    secrets = [value for name in ("KAGGLE_KEY", "KAGGLE_API_TOKEN") if (value := os.environ.get(name))]
    try:
        api = _sign_in(endpoint, secrets)
        if wanted == "archive":
            _download(api, competition, Path(path), send)
        else:
            _pull_notebooks(api, competition, Path(path), int(wanted), send)
    except Exception as error:
        send(**_fault_of(error, secrets))
    else:
        send(done=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
