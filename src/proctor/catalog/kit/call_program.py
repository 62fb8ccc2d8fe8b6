"""Serves the program in the working folder, over two pipes given by path or by number, or over a port."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from proctor_program.pipe import Pipe
from proctor_program.serving import serve


def opened(pipe: str, mode: int) -> int:
    file = int(pipe) if pipe.isdigit() else os.open(pipe, mode)
    os.set_inheritable(file, False)
    return file


def restore_links() -> None:
    """Makes the program's links and empty folders again. Outside a sandbox, there is only this list of them."""
    with suppress(OSError), Path(".proctor-links.jsonl").open("rb") as lines:
        for line in lines:
            with suppress(Exception):  # whoever submitted the program may have written the line
                name, target = json.loads(line)
                (Path(name) if target is None else Path(name).parent).mkdir(parents=True, exist_ok=True)
                if target is not None:
                    Path(name).symlink_to(target)


if __name__ == "__main__":
    restore_links()
    way = sys.argv[1:]
    del sys.argv[1:]  # a program may parse its own
    serve(Pipe(opened(way[0], os.O_RDONLY), opened(way[1], os.O_WRONLY)) if way[1:] else Pipe.to(way[0]))
