"""Runs the host's commands, one at a time. Arguments: the host's address, the instructions.

Each message is a line of JSON. The host gets `instructions`. To each `command` it gets `output` in base64,
in any number of parts, and then `exit_code`, which is null after a timeout. It ends with `finish`.
"""

import base64
import json
import math
import os
import selectors
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

SHELL = shutil.which("bash") or "/bin/sh"
COMMAND, STATE = (Path(__file__).with_name(name) for name in ("command", "state"))
KEPT = 2**14
"""Bytes from each end of a long output."""
TICK = 0.02

# Each step has a shell of its own, so `exit`, `set -e` or an open quote cannot spoil the next one. It saves
# its variables on leaving, and also at the end in case the command has set a trap of its own.
SAVE = f"{{ /usr/bin/env -0 >|{shlex.quote(str(STATE))}; }} 2>/dev/null"
SCRIPT = (
    f"trap {shlex.quote(SAVE)} EXIT; "
    f'eval "$(/bin/cat {shlex.quote(str(COMMAND))})"; '
    f"{{ status=$?; set +x; }} 2>/dev/null; {SAVE}; exit $status"
)


def send(host: socket.socket, **message: object) -> None:
    host.sendall(json.dumps(message).encode() + b"\n")


def log(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


class Output:
    """Sends the start of a step's output at once, so that a limit does not lose it, and the end at the end."""

    def __init__(self, host: socket.socket) -> None:
        self._host = host
        self._size = 0
        self._tail = b""

    def add(self, block: bytes) -> None:
        room = max(0, KEPT - self._size)
        self._send(block[:room])
        self._tail = (self._tail + block[room:])[-KEPT:]
        self._size += len(block)

    def end(self) -> None:
        if (left_out := self._size - 2 * KEPT) > 0:
            self._send(f"\n[{left_out:,} bytes left out]\n".encode())
        self._send(self._tail)

    def _send(self, data: bytes) -> None:
        if data:
            log(data)
            send(self._host, output=base64.b64encode(data).decode())


class Shell:
    def __init__(self) -> None:
        self._variables = dict(os.environb)
        self._first_folder = bytes(Path.cwd())
        # The pipes of earlier steps stay in here: a background job would block or die if nobody read them.
        self._pipes = selectors.DefaultSelector()

    def wait_for(self, host: socket.socket) -> None:
        self._pipes.register(host, selectors.EVENT_READ)
        while host.fileno() not in (ready := [key.fd for key, _ in self._pipes.select()]):
            for pipe in ready:
                self._read(pipe)
        self._pipes.unregister(host)

    def run(self, command: str, timeout: float | None, output: Output) -> int | None:
        deadline = time.monotonic() + (timeout or math.inf)
        try:
            process, pipe = self._start(command, output)
        except OSError as error:
            output.add(f"The command could not be started: {error}\n".encode())
            return 126
        while process.poll() is None and time.monotonic() < deadline:
            is_open = pipe in self._pipes.get_map()
            for key, _ in self._pipes.select(TICK if is_open else 0):
                block = self._read(key.fd)
                if key.fd == pipe:
                    output.add(block)
            if not is_open:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(TICK)
        if (status := process.returncode) is None:
            end_session(process)
        if pipe in self._pipes.get_map():
            output.add(self._read(pipe))
        if status is None:
            return None
        self._load_state()
        return status if status >= 0 else 128 - status

    def _start(self, command: str, output: Output) -> tuple[subprocess.Popen[bytes], int]:
        folder = self._variables.get(b"PWD", self._first_folder)
        if not (os.path.isdir(folder) and os.access(folder, os.X_OK)):
            home = os.environb[b"HOME"]
            output.add(b"[%s is gone, so this runs in %s]\n" % (folder, home))
            folder = home
        STATE.unlink(missing_ok=True)
        COMMAND.parent.mkdir(exist_ok=True)
        COMMAND.write_text(command, encoding="utf-8")
        pipe, sink = os.pipe()
        os.set_blocking(pipe, False)
        self._pipes.register(pipe, selectors.EVENT_READ)
        try:
            process = subprocess.Popen(
                [Path(SHELL).name, "-c", SCRIPT],
                executable=SHELL,
                cwd=folder,
                env=self._variables,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=True,
            )
        finally:
            os.close(sink)
        return process, pipe

    def _read(self, pipe: int) -> bytes:
        try:
            block = os.read(pipe, 2**20)
        except BlockingIOError:
            return b""
        if not block:
            self._pipes.unregister(pipe)
            os.close(pipe)
        return block

    def _load_state(self) -> None:
        with suppress(OSError):
            pairs = [pair.partition(b"=") for pair in STATE.read_bytes().split(b"\0") if pair]
            if pairs:
                self._variables = {name: value for name, _, value in pairs if name and name != b"SHLVL"}


def end_session(process: subprocess.Popen[bytes]) -> None:
    """Ends all that one step started. Its process group is not enough: `timeout`, for one, leaves that."""
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    for pid in (int(path.name) for path in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            if os.getsid(pid) == process.pid:
                os.kill(pid, signal.SIGKILL)
    process.wait()


def main() -> None:
    address, instructions = sys.argv[1:]
    name, _, port = address.partition(":")
    host = socket.create_connection((name, int(port)))
    host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    send(host, instructions=Path(instructions).read_text(encoding="utf-8"))
    shell, lines = Shell(), host.makefile("rb")
    while True:
        shell.wait_for(host)  # nothing waits unseen in `lines`, as the host sends one message at a time
        if not (line := lines.readline()):
            sys.exit("The host hung up without finishing.")
        message = json.loads(line)
        if "finish" in message:
            return
        log(f"$ {message['command']}\n".encode())
        output = Output(host)
        exit_code = shell.run(message["command"], message["timeout"], output)
        output.end()
        send(host, exit_code=exit_code)


if __name__ == "__main__":
    main()
