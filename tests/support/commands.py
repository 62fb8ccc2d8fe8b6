"""Running the `proctor` command, as the current user or as an ordinary one."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from support.paths import ROOT, SHARED_HOME

ORDINARY_USER = 61234
PROCTOR = (sys.executable, "-m", "proctor")


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def proctor(*arguments, prefix=(), env=None):
    done = subprocess.run(
        [*prefix, *PROCTOR, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    assert "Traceback" not in done.stderr or "Its last output" in done.stderr, done.stderr
    return Done(done.returncode, done.stdout, done.stderr)


def start_proctor(*arguments, prefix=()):
    command = [*prefix, *PROCTOR, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True)


def as_ordinary_user(folder):
    """For root: gives `folder` to a user without an account, and returns the words that run a command as it.

    Python and the checkout may lie in a folder such as /root. The command gets a view of the machine in
    which the way to them is open; no permission on the machine itself changes.
    """
    for path in (folder, *folder.rglob("*")):
        os.chown(path, ORDINARY_USER, ORDINARY_USER, follow_symlinks=False)
    needed = sorted({Path(path).resolve() for path in (sys.base_prefix, sys.prefix, ROOT / "src", SHARED_HOME, folder)})
    view, covered = ["bwrap", "--dev-bind", "/", "/"], set()
    for path in needed:
        closed = [parent for parent in path.parents if not parent.stat().st_mode & 0o001]
        if closed and closed[-1] not in covered:
            covered.add(closed[-1])
            view += ["--tmpfs", str(closed[-1])]
        if closed:
            view += ["--dir", str(path.parent), "--bind", str(path), str(path)]
    user = [f"--reuid={ORDINARY_USER}", f"--regid={ORDINARY_USER}", "--clear-groups", "--inh-caps=-all"]
    return [*view, "--cap-add", "ALL", "--die-with-parent", "setpriv", *user, "env", f"HOME={folder}"]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def processes_with(marker):
    """The live processes that have this word as an argument."""
    return [process for process in psutil.process_iter(["cmdline"]) if marker in (process.info["cmdline"] or [])]


def unique_seconds():
    """An argument for `sleep` by which a test can find its own processes."""
    return f"600.{int.from_bytes(os.urandom(4))}"


def console_log(attempt):
    return (Path(attempt["path"]) / "logs/console.log").read_text(errors="replace")
