"""Using the user's package index with pip and uv."""

import ast
import os
import ssl
import subprocess
import sys
from functools import cache

from proctor.core.errors import ProctorError
from proctor.core.home import proctor_home
from proctor.core.text import last_lines

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input")


@cache
def uv_index_variables() -> dict[str, str]:
    """Returns variables that give uv the index and certificates that pip is set to use; uv does not read those."""
    listing = subprocess.run([*PIP, "config", "list"], capture_output=True, text=True, check=False).stdout
    settings = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    has_own_index = any(name.startswith("UV_INDEX") for name in os.environ)
    wanted = {"cert": "SSL_CERT_FILE"} | ({} if has_own_index else {"index-url": "UV_DEFAULT_INDEX"})
    variables = {"UV_SYSTEM_CERTS": "1"} if ssl.get_default_verify_paths().cafile else {}  # as pip trusts them
    for section in ("global", "install", ":env:"):
        for setting, name in wanted.items():
            if value := settings.get(f"{section}.{setting}"):
                variables[name] = ast.literal_eval(value)
    return {name: value for name, value in variables.items() if name not in os.environ}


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
