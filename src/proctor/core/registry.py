"""The registry through which every extension is found: Proctor's own, those in `contrib`, and other packages'.

A name is only ever a key into what is installed. No module is imported because a run, a task or a flag spells it.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.home import PACKAGE
from proctor.core.text import quoted

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint, EntryPoints

T = TypeVar("T")

_log = logging.getLogger(__name__)
_resolve = cache(resolve_name)


@dataclass(frozen=True, order=True)
class Plugin:
    """One entry point of an installed package."""

    group: str
    name: str
    distribution: str
    version: str


class Registry(Generic[T]):
    """The extensions of one kind, by name. Each is imported when it is first asked for.

    Built-in names win, so installing a package never changes what an existing name means, and installed packages are
    scanned only for a name that is not built in.

    Args:
        noun: What one extension is called in messages, such as "sandbox".
        group: The entry-point group that other packages use, such as "proctor.sandboxes".
        builtins: The kernel's own extensions: each a value, or a reference of the form "module:attribute".
    """

    def __init__(self, noun: str, group: str, builtins: Mapping[str, T | str] | None = None) -> None:
        self.noun, self.group = noun, group
        self._kernel = builtins or {}

    def builtin_names(self) -> list[str]:
        """Returns the names that come with Proctor, in the order of their tables."""
        return [*self._kernel, *_contrib().get(self.group, {})]

    def names(self) -> list[str]:
        """Returns every name: the built-in ones first, then those of installed packages."""
        return list(dict.fromkeys([*self.builtin_names(), *sorted(_installed().select(group=self.group).names)]))

    def get(self, name: str) -> T:
        """Returns the extension called `name`.

        Raises:
            ProctorError: If there is none, or it cannot be loaded.
        """
        found = self.find(name)
        if found is None:
            names = self.names()
            raise ProctorError(
                f"There is no {self.noun} {quoted(name)}.{did_you_mean(name, names)} "
                f"Choose from: {', '.join(names)}; or install the package that adds it."
            )
        return found

    def find(self, name: str) -> T | None:
        """Returns the extension called `name`, or None if there is none.

        Raises:
            ProctorError: If two packages claim the name, or its package fails to import.
        """
        builtin = self._kernel[name] if name in self._kernel else _contrib().get(self.group, {}).get(name)
        if builtin is not None:
            return _resolve(builtin) if isinstance(builtin, str) else builtin
        entry = self._entry_point(name)
        return _load(entry) if entry else None

    def all(self) -> dict[str, T]:
        """Loads every extension of this kind, and returns them by name. One that cannot be loaded is left out."""
        return {name: self.get(name) for name in self.names() if not self.load_error(name)}

    def load_error(self, name: str) -> str | None:
        """Loads the extension called `name`, and returns why that fails, if it does."""
        try:
            self.get(name)
        except ProctorError as error:
            _log.info("The %s %r cannot be used: %r", self.noun, name, str(error))
            return str(error)
        return None

    def plugin(self, name: str) -> Plugin | None:
        """Returns the installed package's entry for `name`, without loading it. None for a built-in or unknown name."""
        entry = None if name in self.builtin_names() else self._entry_point(name)
        return _describe(entry) if entry else None

    def _entry_point(self, name: str) -> "EntryPoint | None":
        entries = list(_installed().select(group=self.group, name=name))
        if len(entries) > 1:
            owners = " and ".join(sorted(_describe(entry).distribution for entry in entries))
            raise ProctorError(f"Both {owners} add the {self.noun} '{name}'. Uninstall one of them.")
        return entries[0] if entries else None


def installed_plugins() -> list[Plugin]:
    """Returns the entry points that installed packages declare for Proctor, without loading any."""
    return sorted(map(_describe, _installed()))


def lazy_exports(owner: str, names_by_module: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """Returns a `__getattr__` for the module `owner`, which imports each of its exports on first use."""

    def load(name: str) -> object:
        for module, names in names_by_module.items():
            if name in names:
                return resolve_name(f"proctor.{module}:{name}")
        raise AttributeError(f"module '{owner}' has no attribute '{name}'")

    return load


def _describe(entry: "EntryPoint") -> Plugin:
    assert entry.dist
    return Plugin(entry.group, entry.name, entry.dist.name, entry.dist.version)


@cache
def _load(entry: "EntryPoint") -> Any:
    plugin = _describe(entry)
    _log.info("Loading '%s' of %s from %s %s", plugin.name, plugin.group, plugin.distribution, plugin.version)
    try:
        return entry.load()
    except Exception as error:
        raise ProctorError(
            f"The plugin '{plugin.name}' of {plugin.distribution} {plugin.version} cannot be loaded: "
            f"{type(error).__name__}: {error}. Fix or uninstall that package."
        ) from error


@cache
def _installed() -> "EntryPoints":
    from importlib.metadata import EntryPoints, entry_points

    everything = entry_points()
    return EntryPoints(
        entry for group in everything.groups if group.startswith("proctor.") for entry in everything.select(group=group)
    )


@cache
def _contrib() -> dict[str, dict[str, str]]:
    """The tables of `contrib`, by group. They have the form of a package's `[project.entry-points]`."""
    import tomllib

    groups: dict[str, dict[str, str]] = {}
    for file in sorted([*PACKAGE.glob("contrib/*/plugins.toml"), *PACKAGE.glob("contrib/*/*/plugins.toml")]):
        for group, entries in tomllib.loads(file.read_text()).items():
            groups.setdefault(group, {}).update(entries)
    return groups
