"""Joining the user's keyboard and screen to the shell in a sandbox, and recording what passes."""

import base64
import codecs
import os
import re
import select
import signal
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any, Literal

from proctor.env.connection import AgentConnection, BadMessage
from proctor.env.session import InteractiveSession
from proctor.records.event_types import ClippedEvent, Event, InteractedEvent
from proctor.records.folder import Run

_TICK = 0.05
_BLOCK = 2**15
_SWITCH_OF_SCREEN = re.compile(rb"\x1b\[\?(?:1049|1047|47)([hl])")
_FIRST_SCREEN = b"\x1b[?1049l"
# Plain text, a visible cursor, wrapping, ordinary keys, no scrolling region; no reports of pastes, focus or mouse.
_USUAL_MODES = b"\x1b[0m\x1b(B\x1b[?25;7h\x1b>\x1b7\x1b[r\x1b8\x1b[?1;2004;1004;1000;1002;1003;1006l"
Side = Literal["typed", "shown"]

# Apart, so that a flood of output does not hide what is typed after it.
_MOST: dict[Side, int] = {"typed": 2**20, "shown": 2**22}
_PAUSE = 1.0
_LONGEST_WORD = 512


def run_terminal(session: InteractiveSession, keyboard: int, screen: int) -> Run:
    """Relays the terminal until the shell is left or a limit is reached. Call it from the main thread."""
    is_terminal = os.isatty(keyboard)
    display = _Screen(screen)
    with _raw(keyboard, display) if is_terminal else nullcontext():
        _relay(session, keyboard, display, is_terminal)
    run = session.wait()
    if is_terminal:
        with suppress(termios.error):
            termios.tcflush(keyboard, termios.TCIFLUSH)  # keys meant for the sandbox must not reach the user's shell
    return run


class TerminalRecorder:
    """Records what is typed and shown, up to a size: an event for each typed line, and otherwise one a second."""

    def __init__(self, record: Callable[[Event], None]) -> None:
        self._record = record
        self._room = dict(_MOST)
        self._texts = dict.fromkeys(_MOST, "")
        self._decoders = {side: codecs.getincrementaldecoder("utf-8")("replace") for side in _MOST}
        self._due = 0.0
        self._lock = threading.RLock()

    def add(self, side: Side, data: bytes) -> None:
        with self._lock:
            if (room := self._room[side]) < 0:
                return
            self._texts[side] += self._decoders[side].decode(data[:room])
            self._room[side] -= len(data)
            if len(data) > room:
                self.flush()
                self._record(ClippedEvent(side=side, bytes=_MOST[side]))
            elif side == "typed" and (b"\r" in data or b"\n" in data):
                self.flush(whole=False)  # before the shell has it, whatever it goes on to do

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.flush(whole=False)

    def flush(self, *, whole: bool = True) -> None:
        """Unless `whole`, an unfinished word is kept for the next event: a secret is masked only if it is in one."""
        with self._lock:
            kept = {side: "" if whole else _last_word(text) for side, text in self._texts.items()}
            texts = {side: text.removesuffix(kept[side]) for side, text in self._texts.items()}
            if any(texts.values()):
                self._texts = kept
                self._due = time.monotonic() + _PAUSE
                self._record(InteractedEvent(typed=texts["typed"], shown=texts["shown"]))


def _last_word(text: str) -> str:
    return re.split(r"\s", text[-_LONGEST_WORD:])[-1]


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
        """Resets the terminal's modes, which an editor that a limit has ended could not do itself."""
        if os.isatty(self._handle):
            new_line = b"" if self._last.endswith(b"\n") else b"\r\n"
            self.show(_FIRST_SCREEN * self._on_second_screen + _USUAL_MODES + new_line)


@contextmanager
def _raw(keyboard: int, screen: _Screen) -> Iterator[None]:
    """Puts the terminal in raw mode, so that every key goes to the sandbox, Ctrl-C and Ctrl-Z too."""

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


def _relay(session: InteractiveSession, keyboard: int, screen: _Screen, is_terminal: bool) -> None:
    link, transcript, over = session.link, TerminalRecorder(session.record), threading.Event()
    size = _size(keyboard) if is_terminal else None
    link.send(start={"size": size, "term": os.environ.get("TERM", "dumb"), "seconds_left": session.seconds_left})
    with ThreadPoolExecutor(1, thread_name_prefix="keyboard") as pool:
        keys = pool.submit(_pass_keys, keyboard, link, transcript, size, over)
        keys.add_done_callback(lambda _: link.hang_up() if keys.exception() else None)
        try:
            with session.guarding():
                while message := link.receive():
                    if message.output is None:
                        raise BadMessage("a message came out of turn")
                    transcript.add("shown", message.output)
                    screen.show(message.output)
        except BaseException:
            with suppress(OSError):
                transcript.flush()
            session.interrupt()  # first, or the agent would take the hang-up for an ordinary end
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
