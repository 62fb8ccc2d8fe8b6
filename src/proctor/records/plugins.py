"""The installed plugins that a plan records, and whether this machine still has the same ones."""

from collections.abc import Iterable, Sequence

from proctor.core.errors import ProctorError
from proctor.core.registry import Plugin, installed_plugins
from proctor.core.text import printable
from proctor.records.plan import Plan


def packages_of(plugins: Iterable[Plugin]) -> str:
    """Names the plugins' distributions with their versions, such as `my-metrics 1.2`."""
    return printable(", ".join(sorted({f"{each.distribution} {each.version}" for each in plugins})))


def plugin_changes(recorded: Sequence[Plugin]) -> list[str]:
    """Returns a sentence for each recorded plugin that is now missing, or of another version. It loads none."""
    installed = installed_plugins() if recorded else []
    sentences = []
    for plugin in dict.fromkeys(recorded):
        if plugin not in installed:
            namesakes = [each for each in installed if (each.group, each.name) == (plugin.group, plugin.name)]
            now = f"now from {packages_of(namesakes)}" if namesakes else "not installed"
            sentences.append(printable(f"The plugin '{plugin.name}' was from {packages_of([plugin])}, and is {now}."))
    return sentences


def require_same_plugins(plan: Plan) -> None:
    """Raises ProctorError unless each plugin that can change the run's scores is installed as it was."""
    changes = plugin_changes([*plan.scoring_plugins, *(each for task in plan.tasks for each in task.plugins)])
    if changes:
        raise ProctorError(f"{' '.join(changes)} Install the version that the run began with, or start a new run.")
