"""The errors that users see."""

import difflib
import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class ProctorError(Exception):
    """Something the user can fix. The message names the cause and the next step."""


class InfrastructureError(ProctorError):
    """The machine failed, not the agent or the task."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that proposes the nearest known name, with a space before it; or nothing."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def explain_os_error(error: OSError) -> str:
    where = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return (
            f"The disk is full{where}. Free some space (`proctor clean --all` empties the cache), "
            "or point PROCTOR_HOME or --out at a larger disk, and try again."
        )
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return (
            f"{error.strerror}{where}. Fix the permissions, "
            "or point PROCTOR_HOME or --out at a folder that you can write to."
        )
    return f"{error.strerror or error}{where}. Check the path; `proctor doctor` checks the machine."


def explain(error: BaseException) -> str:
    """Any failure, in words for the user."""
    if isinstance(error, OSError):
        return explain_os_error(error)
    if isinstance(error, ProctorError):
        return str(error)
    return f"Proctor itself failed ({type(error).__name__}: {error}). Please report this."


@contextmanager
def os_errors_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ProctorError(explain_os_error(error)) from error
