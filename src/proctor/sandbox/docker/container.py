"""One running container, as the host sees it."""

import json
import os
import queue
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from proctor.sandbox.advice import ENDED_FROM_OUTSIDE, failed_start, fault
from proctor.sandbox.bundle import program_text
from proctor.sandbox.docker.engine import LABEL, docker, program
from proctor.sandbox.docker.tunnel import Tunnel
from proctor.sandbox.limits import Limit
from proctor.sandbox.protocol import Accept

_INIT = program_text("first_process.py", "counters.py", "docker/tunnel.py", "docker/init.py")
_START_TIMEOUT, _END_TIMEOUT = 180, 10


class Container:
    """A container that removes itself when its standard input closes, so even a killed harness leaves none behind."""

    def __init__(self, options: Sequence[str], image: str, python: Path, ports: Mapping[int, Accept]) -> None:
        self.name, self._ports, self._created = f"proctor-{os.urandom(8).hex()}", ports, time.time()
        self.limit: Limit | None = None
        self.unlinked_bytes = 0
        self._exit_code: int | None = None
        self._fault: str | None = None
        self._cpu_seconds, self._cpu_replies = 0.0, queue.SimpleQueue[None]()
        self._is_up, self._is_over = threading.Event(), threading.Event()
        self._unsent = deque[bytes]()
        self._ending_since: float | None = None
        self._lock = threading.Lock()
        own = ["--rm", "--interactive", "--log-driver=none", "--sig-proxy=false", "--no-healthcheck", "--init=false"]
        own += [f"--name={self.name}", f"--label={LABEL}", f"--entrypoint={python}"]
        self._client = subprocess.Popen(
            [program(), "run", *own, *options, image, "-I", "-S", "-c", _INIT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the harness, which then ends the job itself
        )
        assert self._client.stderr
        self.output = self._client.stderr.fileno()
        os.set_blocking(self.output, False)
        self._wake_read, self._wake_write = os.pipe()
        self._status_read, self._status_write = os.pipe()
        self._relay = threading.Thread(target=self._keep_relaying, daemon=True)
        self._relay.start()

    def start(self, spec: Mapping[str, object]) -> None:
        """Waits until the container is up, so that start-up is not counted against the job, then sends the command."""
        deadline = time.monotonic() + _START_TIMEOUT
        while not self._is_up.wait(0.05):
            if self._is_over.is_set() or time.monotonic() > deadline:
                with suppress(subprocess.TimeoutExpired):
                    self._client.wait(2)
                raise failed_start(self._unread_output())
        self._unread_output()  # Docker's own warnings
        self._send(json.dumps(spec).encode())

    def poll(self) -> int | None:
        if self._is_over.is_set() and self._exit_code is None and not self._fault and self._ran_out_of_memory():
            self.limit = "memory"
        if self._fault or self._is_over.is_set():
            raise fault(self._fault or f"{ENDED_FROM_OUTSIDE}, or Docker failed or was restarted")
        return self._exit_code

    def fileno(self) -> int:
        return self._status_read

    def cpu_seconds(self) -> float:
        """Asks the first process, and gives its last answer if the command has ended."""
        self._send(b"")
        while self._exit_code is None and not self._fault and not self._is_over.is_set():
            with suppress(queue.Empty):
                self._cpu_replies.get(timeout=0.05)
                break
        return self._cpu_seconds

    def _send(self, note: bytes) -> None:
        with self._lock:  # the meter may be read from another thread, even after the end
            if self._ending_since is None:
                self._unsent.append(note)
                os.write(self._wake_write, b"!")

    def end(self) -> None:
        with self._lock:
            if self._ending_since is None:
                self._ending_since = time.monotonic()
                os.write(self._wake_write, b"!")

    def has_ended(self) -> bool:
        """Returns whether the container has been removed. Its output must be read until then."""
        assert self._ending_since is not None
        if self._client.poll() is None and time.monotonic() > self._ending_since + _END_TIMEOUT:
            self._client.kill()
            self._client.wait()
        if self._client.returncode not in (None, 0, 137):  # the client has not seen it go
            self._client.returncode = 0
            docker("rm", "--force", "--volumes", self.name, timeout=120)
        return self._client.returncode is not None

    def close(self) -> None:
        self.end()
        while not self.has_ended():
            if not self._unread_output():
                time.sleep(0.01)
        self._relay.join()
        for pipe in (self._client.stdout, self._client.stderr):
            assert pipe
            pipe.close()
        for handle in (self._wake_read, self._wake_write, self._status_read, self._status_write):
            os.close(handle)

    def _keep_relaying(self) -> None:
        assert self._client.stdin
        assert self._client.stdout
        tunnel = Tunnel(self._client.stdout.fileno(), self._client.stdin.fileno(), self._handle_note, self._connect)
        try:
            with suppress(EOFError, ValueError, KeyError, TypeError):
                while self._ending_since is None:
                    if tunnel.step(60, [self._wake_read]):
                        os.read(self._wake_read, 1)
                    while self._unsent:
                        tunnel.note(self._unsent.popleft())
        finally:
            self._is_over.set()
            os.write(self._status_write, b"!")
            tunnel.close()
            self._client.stdin.close()
            while os.read(self._client.stdout.fileno(), 2**16):  # or the client could not exit
                pass

    def _handle_note(self, note: bytes) -> None:
        facts = dict(json.loads(note))
        self._is_up.set()
        if facts.get("limit") in ("memory", "processes"):
            self.limit = self.limit or facts["limit"]
        if "unlinked" in facts:
            self.unlinked_bytes = max(0, int(facts["unlinked"]))
        if "cpu" in facts:
            self._cpu_seconds = float(facts["cpu"])
            self._cpu_replies.put(None)
        if "fault" in facts:
            self._fault = str(facts["fault"])[:1000]
        elif "exit_code" in facts and self._exit_code is None:
            self._exit_code = int(facts["exit_code"])
            os.write(self._status_write, b"!")

    def _connect(self, port: int) -> socket.socket:
        accept = self._ports[port]
        ours, theirs = socket.socketpair()
        accept(theirs)
        return ours

    def _unread_output(self) -> str:
        with suppress(BlockingIOError):
            return os.read(self.output, 2**16).decode(errors="replace")
        return ""

    def _ran_out_of_memory(self) -> bool:
        """Asks Docker about an out-of-memory kill, which may have hit the first process before it could report."""
        span = (f"--since={self._created - 60:.0f}", f"--until={time.time() + 1:.0f}")
        return bool(docker("events", *span, f"--filter=container={self.name}", "--filter=event=oom", timeout=60).stdout)
