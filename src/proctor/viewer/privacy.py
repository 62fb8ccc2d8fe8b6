"""Keeping this machine's paths, and secrets, out of a site that will be published."""

import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from proctor.core.home import PACKAGE, proctor_home
from proctor.records.folder import Run
from proctor.records.secrets import masker_for

_SANDBOX = r"home/(?:data|code|logs|submission|agent|solutions|grader)\b"
_ANY_PATH = re.compile(rf"(?<![\w/.…<-])/(?!{_SANDBOX})(?:[\w.@+~%=-]+/)+")
_EVERYONES = re.compile(rf"/(?:home|tmp|usr(?:/local)?|{_SANDBOX}.*)?")


def path_hider(runs: Sequence[Run]) -> Callable[[str], str]:
    """Hides credentials, and the folders of the runs, of their tasks, of Proctor and of the user, in any text."""
    folders = {proctor_home(), PACKAGE, Path(sys.prefix), Path(sys.base_prefix), Path.home(), Path.cwd()}
    for run in runs:
        folders |= {run.path.parent, *(Path(task.origin).parent for task in run.plan.tasks)}
        folders |= {Path(value).parent for value in run.plan.agent.env.values() if value.startswith("/")}
    # A folder at the top, such as /data, says nothing of its owner, and is common in an agent's own text.
    folders |= {parent for folder in folders for parent in folder.parents if len(parent.parts) > 2}
    names = {str(folder) for folder in folders if folder.is_absolute() and not _EVERYONES.fullmatch(str(folder))}
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.])(?:{known})(?![\w-])")
    masker = masker_for(run.plan for run in runs)
    return lambda text: masker.mask_text(pattern.sub("…", text) if "/" in text else text)


def without_paths(message: str) -> str:
    """Removes all host paths from a harness message, which may name folders of another machine."""
    return _ANY_PATH.sub("…/", message)
