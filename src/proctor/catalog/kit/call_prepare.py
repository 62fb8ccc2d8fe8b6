"""Calls a task's `prepare(raw, public, private, seed)`, inside its sandbox."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    *folders, seed = sys.argv[1:]
    importlib.import_module("prepare").prepare(*map(Path, folders), int(seed))
