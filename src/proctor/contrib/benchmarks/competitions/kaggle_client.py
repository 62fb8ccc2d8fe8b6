"""Fetching a competition's archive or notebooks through Kaggle's official client, which runs in a child process."""

import errno
import importlib.util
import json
import os
import select
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from proctor.contrib.benchmarks.common.data import no_room
from proctor.core.errors import InfrastructureError, ProctorError
from proctor.core.files import remove_tree
from proctor.core.progress import Update, activity
from proctor.core.text import printable
from proctor.core.units import format_duration

ENDPOINT = "PROCTOR_KAGGLE_ENDPOINT"
"""A mirror to ask in Kaggle's place, or `none` to download nothing."""

_CHILD = Path(__file__).with_name("kaggle_child.py")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PATIENCE = 900.0
"""How many seconds to wait for the next byte. The client's first request has no time limit of its own."""
_SIGN_IN = (
    "Run `kaggle auth login`; or make a token at https://www.kaggle.com/settings/api, "
    "and put it in KAGGLE_API_TOKEN or in ~/.kaggle/access_token."
)


def credential_folders() -> list[Path]:
    """Returns the folders in which Kaggle's client looks for credentials."""
    settings = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    names = (os.environ.get("KAGGLE_CONFIG_DIR"), "~/.kaggle", f"{settings}/kaggle")
    return [Path(os.path.expanduser(name)) for name in names if name]  # noqa: PTH111 - never raises


def download_archive(competition: str, archive: Path) -> None:
    """Downloads a competition's archive, which appears only when it is whole. An interrupted download is resumed."""
    by_hand = f"download https://www.kaggle.com/competitions/{competition}/data by hand, as {archive}"
    partial = archive.parent / ".download" / archive.name
    partial.parent.mkdir(exist_ok=True)
    try:
        with activity(f"Downloading {competition} from Kaggle") as update:
            report = _run_client("archive", competition, partial, by_hand, update)
        if not report.get("done"):
            raise _explain(report, competition, archive, by_hand)
        partial.rename(archive)
    finally:
        if not partial.exists():
            remove_tree(partial.parent)


def download_notebooks(competition: str, folder: Path, count: int) -> None:
    """Fills the folder with the most-voted notebooks, each named by its rank, its author and its title."""
    page = f"https://www.kaggle.com/competitions/{competition}/code"
    by_hand = f"download them from {page} by hand, and give their folder to --references"
    with activity(f"Downloading the top notebooks of {competition} from Kaggle"):
        report = _run_client(str(count), competition, folder, by_hand, lambda done, size: None)
    if report.get("status") == 404 or (report.get("done") and not any(folder.iterdir())):
        raise ProctorError(f"Kaggle has no public notebooks for '{competition}'. See whether {page} shows any.")
    if report.get("fault") == "disk":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
    if not report.get("done"):
        raise _explain(report, competition, folder, by_hand, is_resumed=False)


def _endpoint() -> list[str]:
    if not (address := os.environ.get(ENDPOINT, "").rstrip("/")):
        return []
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.hostname and (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)):
            return [address]
    raise ProctorError(f"{ENDPOINT} gets your credentials, so it must start with https://. Fix it, or unset it.")


def _run_client(wanted: str, competition: str, file: Path, by_hand: str, update: Update) -> dict[str, Any]:
    """Returns all that the child reported. What the client prints is dropped, since it may quote a signed address."""
    if os.environ.get(ENDPOINT) == "none":
        raise ProctorError(f"Downloads from Kaggle are turned off. Unset {ENDPOINT}, or {by_hand}.")
    command = [sys.executable, "-P", str(_CHILD), wanted, competition, str(file), *_endpoint()]
    if not importlib.util.find_spec("kaggle"):
        return {"fault": "client"}
    report: dict[str, Any] = {}
    done, changed = 0, time.monotonic()
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=0) as child:
        assert child.stdout
        try:
            while time.monotonic() < changed + _PATIENCE:
                if select.select([child.stdout], [], [], 0.2)[0]:
                    if not (line := child.stdout.readline()):
                        return report
                    report, changed = report | json.loads(line), time.monotonic()
                if file.exists() and (size := file.stat().st_size) != done:
                    done, changed = size, time.monotonic()
                    update(done, report.get("size", 0))
        finally:
            child.kill()
    return {"fault": "network", "message": f"nothing came for {format_duration(_PATIENCE)}"}


def _explain(
    report: dict[str, Any], competition: str, archive: Path, by_hand: str, *, is_resumed: bool = True
) -> ProctorError:
    fault, status, message = report.get("fault"), report.get("status"), printable(report.get("message", "")).rstrip(".")
    page = f"https://www.kaggle.com/competitions/{competition}"
    if fault == "client":
        state = f"cannot be loaded ({message})" if message else "is not installed"
        return ProctorError(f"Kaggle's client {state}. Run `pip install 'ml-proctor[kaggle]'`, or {by_hand}.")
    if fault == "credentials":
        return ProctorError(f"There are no Kaggle credentials. {_SIGN_IN}")
    if fault == "rejected" or status == 401:
        return ProctorError(f"Kaggle did not accept your credentials, which may have expired. {_SIGN_IN}")
    if fault == "disk":
        return no_room(archive.parent, "to download and unpack the archive", report.get("needed"))
    if status == 403:
        return ProctorError(
            f"Kaggle refused the download ({message}). Accept the competition's rules at {page}/rules, "
            "with the account whose credentials you use, and try again."
        )
    if status == 404:
        return ProctorError(f"Kaggle has no data for '{competition}' ({message}). See whether {page} still has any.")
    if status == 429:
        return InfrastructureError("Kaggle says that it has had too many requests from you. Wait, and try again.")
    if fault in ("http", "network"):
        cause = f"HTTP {status}, {message}" if status else message
        kept = ": what has arrived is kept" if is_resumed else ""
        return InfrastructureError(f"The download from Kaggle failed ({cause}). Check the network and try again{kept}.")
    return InfrastructureError(f"Kaggle's client failed ({message or 'it was ended'}). Try again, or {by_hand}.")
