"""The driver's side of one try on a node: it answers the worker, and alone writes to the run's folder."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

from proctor.contrib.ray.budget import TryAccount
from proctor.contrib.ray.connection import WorkerMessage
from proctor.contrib.ray.mirror import append
from proctor.contrib.ray.spec import ATTEMPT, IMAGE, TaskPayload, saved_image
from proctor.contrib.ray.transfer import Contents, Piece, children, in_pieces
from proctor.contrib.ray.worker import Done
from proctor.core.files import write_atomically
from proctor.gateway.tools.searches import SCHOLAR_RATE_LIMIT
from proctor.records.events import EVENTS
from proctor.records.folder import begin_try
from proctor.records.layout import FOLDERS
from proctor.records.result import RESULT

_RENEW_EVERY = 10


@dataclass
class Supervisor:
    folder: Path
    payload: TaskPayload
    account: TryAccount
    answer: Callable[[int, object], object]
    """May be called from any thread."""
    renew: Callable[[], object]
    """Tells the worker that the driver is still there."""
    has_begun: bool = False
    """Whether the node has all that it needs, and the try has something to lose."""
    done: Done | None = None
    _sending: dict[str, Iterator[Piece]] = field(default_factory=dict)

    def take(self, message: WorkerMessage) -> None:
        number = message.number
        value: object = None
        match message.subject, message.arguments:
            case "fetch", (key,):
                if key not in self._sending:
                    self._sending[key] = in_pieces(self._contents(key))
                value = next(self._sending[key], None)
            case "begin_try", ():
                begin_try(self.folder)
                for name in FOLDERS:
                    (self.folder / name).mkdir(exist_ok=True)
            case "append", (piece,):
                self.has_begun = True
                append(piece, self.folder)
            case "hold", (amount,) if number is not None:
                self.account.hold(amount).add_done_callback(lambda held: self.answer(number, held.result()))
                return
            case "charge", (amount,):
                self.account.charge(amount)
            case "release", (amount,):
                self.account.release(amount)
            case "pace", ():
                value = SCHOLAR_RATE_LIMIT.reserve()
            case "done", (done,):
                self._finish(done)
        if number is not None:
            self.answer(number, value)

    def _contents(self, key: str) -> Contents:
        if key == IMAGE and (image := self.payload.spec.image):
            with ThreadPoolExecutor(1) as pool:  # saving a large one outlasts the worker's lease
                saving = pool.submit(saved_image, image)
                while wait([saving], _RENEW_EVERY).not_done:
                    self.renew()
                return saving.result()
        return children(self.folder) if key == ATTEMPT else self.payload.contents[key]

    def _finish(self, done: Done) -> None:
        if done.result:
            with (self.folder / EVENTS).open("rb") as events:
                os.fsync(events.fileno())
            write_atomically(self.folder / RESULT, done.result)
        self.done = done
