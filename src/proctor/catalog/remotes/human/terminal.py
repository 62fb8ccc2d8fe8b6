"""Joins a shell in the sandbox to the person at the host. Arguments: the host's address, the instructions.

Each message is a line of JSON. The host gets `instructions`, then `output` in base64. It sends `start`,
then `input` in base64 and the window's `size`, and at last `end` if its input ends.
"""

import base64
import fcntl
import json
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

BASH = shutil.which("bash")
PROMPT = str(Path(__file__).with_name("prompt.sh"))
BLOCK = 2**15
TICK = 0.05


class Piped:
    """A shell that reads commands as it would read a script."""

    def __init__(self) -> None:
        source, self.input = os.pipe()
        self.output, sink = os.pipe()
        self.process = subprocess.Popen([BASH or "/bin/sh"], stdin=source, stdout=sink, stderr=sink)
        os.close(source)
        os.close(sink)

    def resize(self, rows: int, columns: int) -> None:
        """A pipe has no window."""

    def end_input(self) -> None:
        os.close(self.input)


class Interactive:
    """A shell on a terminal of its own, which gives it job control."""

    def __init__(self, start: dict[str, Any]) -> None:
        self.input, terminal = os.openpty()
        self.output = self.input
        self.resize(*start["size"])
        deadline = int(time.time() + start["seconds_left"])
        self.process = subprocess.Popen(
            [BASH, "--rcfile", PROMPT, "-i"] if BASH else ["/bin/sh", "-i"],
            env={**os.environ, "TERM": start["term"], "ENV": PROMPT, "PROCTOR_DEADLINE": str(deadline)},
            preexec_fn=lambda: os.login_tty(terminal),
        )
        os.close(terminal)

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self.input, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def end_input(self) -> None:
        """The person's terminal is gone."""
        self.process.send_signal(signal.SIGKILL)


def send(host: socket.socket, **message: object) -> None:
    host.sendall(json.dumps(message).encode() + b"\n")


def pass_input(lines: Iterable[bytes], shell: Piped | Interactive) -> None:
    with suppress(ConnectionError):
        for message in map(json.loads, lines):
            with suppress(OSError):  # the shell may have gone, or closed its input
                if "size" in message:
                    shell.resize(*message["size"])
                elif "end" in message:
                    shell.end_input()
                else:
                    data = base64.b64decode(message["input"])
                    while data:
                        data = data[os.write(shell.input, data) :]
    shell.process.kill()


def pass_output(host: socket.socket, shell: Piped | Interactive) -> None:
    def pass_block(patience: float) -> bool:
        block = b""
        if select.select([shell.output], [], [], patience)[0]:
            with suppress(OSError):  # how a terminal says that nobody holds it any more
                block = os.read(shell.output, BLOCK)
            if not block:
                time.sleep(patience / 10)
        if block:
            sys.stdout.buffer.write(block)
            sys.stdout.buffer.flush()
            send(host, output=base64.b64encode(block).decode())
        return bool(block)

    while shell.process.poll() is None:
        pass_block(TICK)
    # What the shell left is no more than a buffer holds, and a background job may print for ever.
    for _ in range(32):
        if not pass_block(0):
            break


def main() -> None:
    address, instructions = sys.argv[1:]
    name, _, port = address.partition(":")
    host = socket.create_connection((name, int(port)))
    host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    send(host, instructions=Path(instructions).read_text(encoding="utf-8"))
    lines = host.makefile("rb")
    start = json.loads(lines.readline())["start"]
    shell = Interactive(start) if start["size"] else Piped()
    listener = threading.Thread(target=pass_input, args=(lines, shell), daemon=True)
    listener.start()
    pass_output(host, shell)
    # The host hangs up once it has shown and recorded everything.
    host.shutdown(socket.SHUT_WR)
    listener.join(5)
    os._exit(0)  # the status of the last command says nothing about the attempt


if __name__ == "__main__":
    main()
