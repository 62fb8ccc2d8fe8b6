"""Reaching the user's package index."""

import ast
import os
import subprocess
import sys
from functools import cache

from proctor.base.errors import ProctorError
from proctor.base.home import proctor_home
from proctor.base.text import last_lines

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input")


@cache
def uv_index_variables() -> dict[str, str]:
    """Points uv at the index that pip is set to use, which it would not look up by itself."""
    if any(name.startswith("UV_INDEX") or name == "UV_DEFAULT_INDEX" for name in os.environ):
        return {}
    listing = subprocess.run([*PIP, "config", "list"], capture_output=True, text=True, check=False).stdout
    settings = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    for section in (":env:", "install", "global"):
        if url := settings.get(f"{section}.index-url"):
            return {"UV_DEFAULT_INDEX": ast.literal_eval(url)}
    return {}


def download_failure(what: str, output: str) -> ProctorError:
    """Explains why pip or uv could not fetch something."""
    if "No space left" in output:
        return ProctorError(
            f"The disk filled up while fetching {what}. Free some space, "
            f"or point PROCTOR_HOME (now {proctor_home()}) at a larger disk, and try again."
        )
    return ProctorError(
        f"Could not fetch {what} from the package index. Check the network and pip's index settings "
        f"(`pip config list`), then try again. The installer said:\n{last_lines(output, 4)}"
    )
