"""The errors that users see."""

import difflib
import errno
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager


class ProctorError(Exception):
    """An error that the user can fix. The message names the cause and the next step."""


class InfrastructureError(ProctorError):
    """A failure of the machine, and not of the agent or the task."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Returns a sentence that suggests the nearest known name, with a leading space; or "" if none is near."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def one_of(given: str, known: Collection[str], what: str) -> str:
    """Returns a known name, in which `-` may stand for `_`. Raises ProctorError with the choices for any other."""
    name = given.replace("-", "_")
    if name not in known:
        raise ProctorError(f"'{given}' is no {what}.{did_you_mean(name, known)} Choose from {', '.join(known)}.")
    return name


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
    """Returns a message for the user that describes any exception."""
    if isinstance(error, OSError):
        return explain_os_error(error)
    if isinstance(error, ProctorError):
        return str(error)
    return f"Proctor itself failed ({type(error).__name__}: {error}). Please report this."


@contextmanager
def os_errors_explained() -> Iterator[None]:
    """Turns an OSError into a ProctorError that says what to do."""
    try:
        yield
    except OSError as error:
        raise ProctorError(explain_os_error(error)) from error
