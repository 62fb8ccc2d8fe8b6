"""Takes out of a document what differs between machines, runs and releases, and nothing else.

A value is replaced by the name of its type, so its key, its place and whether it is null still count.
"""

import re
from fnmatch import fnmatchcase

ALWAYS = ("proctor_version", "proctor.version", "graded_with.*", "processor", "conditions.speed")
"""The ends of dotted paths of keys, in which lists leave no trace. A case names its own in `varying`."""

TEXTS = {
    "path": (r"^/.*/(tasks|agents)/(?=[^/]+$)", r"<catalogue>/\1/"),
    "public": (r"(/prepared/[^/]+/)\w{16}", r"\1<key>"),
    "removed": (r"(/prepared/[^/]+/)\w{16}", r"\1<key>"),
    "report": (r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d", "<time>"),
    "url": (r":\d+/\?token=[0-9a-f]{32}$", ":<port>/?token=<token>"),
    "notes": (r"/tmp/format-\d/", "<origin>/"),
    "instructions": (r"(`python` has: ).*", r"\1<packages>"),
}
"""By key, the part of a text that varies."""

DIGITS = 12
"""A float's last digits depend on the processor, and on how this Python sums."""


def normalised(document, folder, varying=()):
    patterns = [f"*.{each}" for each in (*ALWAYS, *varying)]

    def visit(value, path):
        if value is not None and any(fnmatchcase(path, pattern) for pattern in patterns):
            return f"<{type(value).__name__}>"
        if isinstance(value, dict):
            return {key: visit(each, f"{path}.{key}") for key, each in value.items()}
        if isinstance(value, list):
            return [visit(each, path) for each in value]
        if isinstance(value, float):
            return float(f"{value:.{DIGITS}g}")
        if isinstance(value, str):
            value = value.replace(str(folder), "<tmp>")
            if rule := TEXTS.get(path.rpartition(".")[2]):
                return re.sub(*rule, value)
        return value

    return visit(document, "")
