"""One step of a `Gym`: sending a command, and reading its outcome."""

from dataclasses import dataclass

from proctor.env.connection import BadMessage
from proctor.env.session import InteractiveSession
from proctor.records.event_types import CommandedEvent, ObservedEvent

_MOST_OUTPUT = 2**15 + 100
"""Both ends of a long output, and the line between them."""


@dataclass(frozen=True)
class Observation:
    """The outcome of one command in a `Gym`. It never holds a score."""

    output: str
    """Standard output and error together. Of more than 32 KB, the first and the last 16 KB."""
    exit_code: int | None
    """The command's exit status. None if its timeout, or the end of the attempt, cut it short."""
    timed_out: bool
    """Whether the command was ended at its own timeout."""
    seconds_left: float
    """What is left of the attempt's time limit."""
    done: bool
    """Whether the attempt is over, so that only `finish` is left."""


OVER = Observation(output="", exit_code=None, timed_out=False, seconds_left=0.0, done=True)


def take_step(session: InteractiveSession, number: int, command: str, timeout: float | None) -> Observation:
    session.record(CommandedEvent(step=number, command=command, timeout=timeout))
    session.link.send(command=command, timeout=timeout)
    output, exit_code, done = bytearray(), None, True
    with session.guarding():
        while (message := session.link.receive()) and message.output is not None:
            if len(output) + len(message.output) > _MOST_OUTPUT:
                raise BadMessage("a command's output was not clipped")
            output += message.output
        if message:
            if "exit_code" not in message.model_fields_set:
                raise BadMessage("a message came out of turn")
            exit_code, done = message.exit_code, False
    observation = Observation(
        output=output.decode(errors="replace"),
        exit_code=exit_code,
        timed_out=exit_code is None and not done,
        seconds_left=0.0 if done else round(session.seconds_left, 3),
        done=done,
    )
    session.record(ObservedEvent(step=number, **vars(observation)))
    return observation
