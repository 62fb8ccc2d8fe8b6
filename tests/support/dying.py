"""`python dying.py N ARGUMENTS` is `proctor ARGUMENTS`, killed just before its Nth change to the folder ./run.

With a word for N, it is killed just before it logs that event.
"""

import itertools
import os
import signal
import sys
from pathlib import Path

from proctor.cli.app import build_app
from proctor.records.events import EventLog

MOMENT, RUN = sys.argv.pop(1), str(Path("run").resolve())
changes = itertools.count(1)


def change(name=""):
    if MOMENT in (name, str(next(changes))):
        os.kill(os.getpid(), signal.SIGKILL)


def watch(event, arguments):
    is_change = event in ("os.rename", "os.mkdir") or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if is_change and str(arguments[0]).startswith(f"{RUN}/attempts/"):
        change()


def add(self, event, *, _add=EventLog.add):
    change(event.kind)
    _add(self, event)


EventLog.add = add
sys.addaudithook(watch)
build_app()()
