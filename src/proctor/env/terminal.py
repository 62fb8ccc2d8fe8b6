"""Joining the user's keyboard and screen to the shell in a sandbox."""

import base64
import os
import re
import select
import signal
import termios
import threading
import tty
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any

from proctor.env.connection import AgentConnection, BadMessage
from proctor.env.session import InteractiveSession
from proctor.env.terminal_recorder import TerminalRecorder
from proctor.records.folder import Run

_TICK = 0.05
_BLOCK = 2**15
_SWITCH_OF_SCREEN = re.compile(rb"\x1b\[\?(?:1049|1047|47)([hl])")
_FIRST_SCREEN = b"\x1b[?1049l"
# Plain text, a visible cursor, wrapping, ordinary keys, no scrolling region; no reports of pastes, focus or mouse.
_USUAL_MODES = b"\x1b[0m\x1b(B\x1b[?25;7h\x1b>\x1b7\x1b[r\x1b8\x1b[?1;2004;1004;1000;1002;1003;1006l"


def attend(attempt: InteractiveSession, keyboard: int, screen: int) -> Run:
    """Lasts until the shell is left or a limit is reached. It must be called from the main thread."""
    is_terminal = os.isatty(keyboard)
    display = _Screen(screen)
    with _raw(keyboard, display) if is_terminal else nullcontext():
        _relay(attempt, keyboard, display, is_terminal)
    run = attempt.wait()
    if is_terminal:
        with suppress(termios.error):
            termios.tcflush(keyboard, termios.TCIFLUSH)  # keys meant for the sandbox must not reach the user's shell
    return run


class _Screen:
    def __init__(self, handle: int) -> None:
        self._handle = handle
        self._last = b""
        self._on_second_screen = False

    def show(self, data: bytes) -> None:
        self._last = self._last[-8:] + data
        if switches := _SWITCH_OF_SCREEN.findall(self._last):
            self._on_second_screen = switches[-1] == b"h"
        with suppress(OSError):  # the attempt goes on, and is recorded, without anyone who looks
            while data:
                select.select([], [self._handle], [])
                with suppress(BlockingIOError):
                    data = data[os.write(self._handle, data) :]

    def restore(self) -> None:
        """An editor that a limit has ended could not put these back itself."""
        if os.isatty(self._handle):
            new_line = b"" if self._last.endswith(b"\n") else b"\r\n"
            self.show(_FIRST_SCREEN * self._on_second_screen + _USUAL_MODES + new_line)


@contextmanager
def _raw(keyboard: int, screen: _Screen) -> Iterator[None]:
    """Every key goes to the sandbox, Ctrl-C and Ctrl-Z too."""

    def restore(settings: list[Any]) -> None:
        with suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(keyboard, termios.TCSANOW, settings)

    with ExitStack() as stack:
        # A closed terminal shows as the end of input, and that still gets the attempt its grade.
        for number, handler in ((signal.SIGHUP, lambda *_: None), (signal.SIGQUIT, signal.default_int_handler)):
            stack.callback(signal.signal, number, signal.signal(number, handler))
        stack.callback(screen.restore)
        stack.callback(restore, termios.tcgetattr(keyboard))
        tty.setraw(keyboard, termios.TCSADRAIN)
        yield


def _relay(attempt: InteractiveSession, keyboard: int, screen: _Screen, is_terminal: bool) -> None:
    link, transcript, over = attempt.link, TerminalRecorder(attempt.record), threading.Event()
    size = _size(keyboard) if is_terminal else None
    link.send(start={"size": size, "term": os.environ.get("TERM", "dumb"), "seconds_left": attempt.seconds_left})
    with ThreadPoolExecutor(1, thread_name_prefix="keyboard") as pool:
        keys = pool.submit(_pass_keys, keyboard, link, transcript, size, over)
        keys.add_done_callback(lambda _: link.hang_up() if keys.exception() else None)
        try:
            with attempt.distrusting():
                while message := link.receive():
                    if message.output is None:
                        raise BadMessage("a message came out of turn")
                    transcript.add("shown", message.output)
                    screen.show(message.output)
        except BaseException:
            with suppress(OSError):
                transcript.flush()
            attempt.interrupt()  # first, or the agent would take the hang-up for an ordinary end
            raise
        else:
            transcript.flush()
        finally:
            over.set()
            link.hang_up()
    keys.result()


def _pass_keys(
    keyboard: int,
    link: AgentConnection,
    transcript: TerminalRecorder,
    size: tuple[int, int] | None,
    over: threading.Event,
) -> None:
    sources = [keyboard]
    while not over.is_set():
        ready = select.select(sources, [], [], _TICK)[0]
        if size and (now := _size(keyboard)) != size:
            link.send(size=(size := now))
        if ready and not over.is_set():
            keys = b""
            with suppress(OSError):
                keys = os.read(keyboard, _BLOCK)
            if keys:
                transcript.add("typed", keys)
                link.send(input=base64.b64encode(keys).decode())
            else:
                link.send(end=True)
                sources = []
        transcript.flush_if_due()


def _size(terminal: int) -> tuple[int, int]:
    rows = columns = 0
    with suppress(OSError):
        columns, rows = os.get_terminal_size(terminal)
    return rows or 24, columns or 80
