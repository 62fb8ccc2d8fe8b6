"""An attempt whose agent takes its commands from the host: from a person's shell, or from a `Gym`."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from proctor.agents.agent import Agent, load_agent
from proctor.core.config import RunConfig
from proctor.core.errors import InfrastructureError, ProctorError
from proctor.core.home import CATALOG
from proctor.env.connection import AgentConnection, BadMessage
from proctor.grading.anchors.measure import fresh_instance
from proctor.records.event_types import DisconnectedEvent, Event
from proctor.records.events import EventLog
from proctor.records.folder import Run, check_is_free
from proctor.runner.driver import start_run
from proctor.runner.preflight import check_request, limits_for
from proctor.runner.setup import checked_sandbox, image_digest, make_ready, stage
from proctor.sandbox.protocol import Accept
from proctor.tasks.instances import choose_instance
from proctor.tasks.task import Task

Kind = Literal["human", "gym"]

_running: set[threading.Event] = set()


def _stop_all() -> None:
    for stop in list(_running):
        stop.set()


# Python waits for a run's worker threads before it calls what `atexit` has, so a program that forgot
# to close its gym would not exit until the time limit.
threading._register_atexit(_stop_all)  # type: ignore[attr-defined]


class InteractiveSession:
    """A run of one attempt, driven in its own thread. Once it is made, its agent is waiting for commands."""

    link: AgentConnection
    instructions: str

    def __init__(self, task: Task, agent: Kind, options: RunConfig) -> None:
        self.stop = threading.Event()
        self._time_limit = limits_for(task, options).time
        self._connection: socket.socket | None = None
        self._connected_or_over = threading.Event()
        self._over = threading.Event()
        self._outcome: Run | BaseException | None = None
        self._thread = threading.Thread(target=self._drive, args=(task, agent, options), name="session", daemon=True)
        _running.add(self.stop)
        self._thread.start()
        try:
            self.instructions = self._read_instructions()
        except BaseException:
            self.interrupt()
            raise

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def record(self, event: Event) -> None:
        with suppress(ValueError):  # the record is closed, as a limit has just ended the attempt
            self._events.add(event)

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Ends the attempt at a bad message. That is the agent's failure, not the caller's, and it is still graded."""
        try:
            yield
        except BadMessage as error:
            self.record(DisconnectedEvent(reason=str(error)))
            self.link.hang_up()

    def wait(self) -> Run:
        """Returns once the attempt has ended and is graded."""
        try:
            self._join()
        except BaseException:
            self.interrupt()
            raise
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        assert self._outcome
        return self._outcome

    def interrupt(self) -> None:
        """Ends the attempt without a grade, unless it has ended already."""
        self.stop.set()
        self._join()

    def _join(self) -> None:
        # With a timeout, so that a signal which reaches another thread is still acted on.
        while not self._over.wait(0.2):
            pass
        self._thread.join()
        if self._connection:
            self.link.close()

    def _read_instructions(self) -> str:
        while not self._connected_or_over.wait(0.2):
            pass
        if self._connection:
            with self.guarding():
                if (message := self.link.receive()) and message.instructions is not None:
                    return message.instructions
            self.link.hang_up()
        (attempt,) = self.wait().attempts
        if attempt.limit:
            raise ProctorError(f"The attempt was over before it could begin. {attempt.detail} Raise that limit.")
        raise InfrastructureError(
            f"The attempt could not begin. {attempt.detail} See {attempt.path / 'logs'}, and run `proctor doctor`."
        )

    def _drive(self, task: Task, agent: Kind, options: RunConfig) -> None:
        try:
            self._outcome = start_run([task], _agent(agent), options, session=self._open_port, stop=self.stop)
        except BaseException as error:  # raised again by `wait`
            self._outcome = error
        finally:
            _running.discard(self.stop)
            self._over.set()
            self._connected_or_over.set()

    def _open_port(self, events: EventLog) -> Accept:
        self._events = events
        # The sandbox's clock starts a moment later, so the time left is never overstated.
        self._deadline = time.monotonic() + self._time_limit
        return self._accept

    def _accept(self, connection: socket.socket) -> None:
        # The agent connects before it runs any command, so a later connection is not its own.
        if self._connection:
            connection.close()
            return
        self.link = AgentConnection(connection)
        self._connection = connection
        self._connected_or_over.set()


def warm_caches(task: Task, agent: Kind, options: RunConfig) -> None:
    """Prepares the task in the caller's thread, which Ctrl-C reaches, so that a session finds it cached."""
    limits = check_request(_agent(agent), [task], options).limits[task.id]
    if options.out is not None:
        check_is_free(Path(options.out))
    sandbox = checked_sandbox(options)
    ready = make_ready(fresh_instance(task, choose_instance(options.instance), sandbox), limits, sandbox, options)
    if not image_digest(options.image):
        sandbox.image(ready.environment)
    stage(options.weights)


def _agent(kind: Kind) -> Agent:
    return load_agent(CATALOG / "remotes" / kind)
