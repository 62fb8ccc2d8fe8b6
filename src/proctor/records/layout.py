"""The names of the files and folders that are stored with an attempt."""

from proctor.tasks.provenance import Provenance

SUBMISSION = "submission/submission.csv"

CODE = "code"

CONSOLE_LOG = "logs/console.log"

FOLDERS = ("submission", CODE, "logs")


def graded_file(upstream: Provenance | None) -> str:
    """Its path in a sandbox's home, and in an attempt's folder. Some upstream tasks take no table."""
    return f"submission/{upstream.file}" if upstream else SUBMISSION


SNAPSHOTS = "snapshots"
