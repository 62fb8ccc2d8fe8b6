"""The command that shows runs in a browser."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import Json, handling, print_json, tell


def view(
    runs: flags.Runs,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, show_default=False, help="The port; by default any free one.")
    ] = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open a browser.")] = False,
    as_json: Json = False,
) -> None:
    """Show runs in a browser, and follow them while they go on.

    Only this machine can reach the pages, and only with the token in the printed address.
    To publish them, use `proctor report --html`.
    """
    with handling(as_json):
        import tempfile

        from proctor.viewer.server import serving

        with serving(runs, port) as url, tempfile.TemporaryDirectory() as private, suppress(KeyboardInterrupt):
            if as_json:
                print_json({"url": url})
            else:
                print(url)
            sys.stdout.flush()
            tell("Press Ctrl-C to stop.")
            if not no_open and not as_json:
                threading.Thread(target=_open_browser, args=(url, Path(private)), daemon=True).start()
            # Not one endless wait: a signal that arrives just before it, or in another thread, would never end it.
            while True:
                time.sleep(0.2)


def _open_browser(url: str, private: Path) -> None:
    """Opens a private file that leads to the address, since every user can read a command's arguments."""
    import webbrowser

    # Without a display, Python would start a text browser in this terminal.
    if sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        page = private / "proctor.html"
        page.write_text(f'<meta http-equiv="refresh" content="0;url={url}"><a href="{url}">Open the viewer</a>')
        webbrowser.open(page.as_uri())
