"""The command `plugins`."""

from dataclasses import asdict

from proctor.cli.common import Json, handling, print_json, say
from proctor.core.registry import installed_plugins


def plugins(as_json: Json = False) -> None:
    """List what installed packages add to Proctor."""
    with handling(as_json):
        found = installed_plugins()
        if as_json:
            print_json([asdict(plugin) for plugin in found])
            return
        for plugin in found:
            say(f"{plugin.group}: {plugin.name}, from {plugin.distribution} {plugin.version}")
        if not found:
            say("No installed package adds to Proctor.")
