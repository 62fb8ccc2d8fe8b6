"""The note that takes the place of a conversation that has grown too long."""

from proctor_agent import ContextError, Message, Model, clip
from proctor_agent.history import calls_of, text_of

SYSTEM = """\
You are a machine-learning engineer whose memory is about to be cleared. You will keep the task and your hand-off
notes, and nothing else. Write the next note, from the transcript of your work since the last one. Cover: what is
done and what is handed in, with validation scores; the files and running jobs that matter; your approach; what you
learned, failures included; and the next steps. Give exact paths and numbers. Reply with the note alone."""

SHORTEST = 1000
"""Characters of transcript. If the model refuses even these, the task and the notes are what is too long."""


def write_note(model: Model, briefing: str, turns: list[Message]) -> str:
    """The turns go as plain text, which can be cut to any length, and leaves the model no tool to call."""
    whole = transcript(turns)
    length = len(whole)
    while True:
        question = f"{briefing}\n\nTRANSCRIPT\n{clip(whole, length)}\n\nNow write the hand-off note."
        try:
            reply = model.ask(SYSTEM, question)
        except ContextError:
            if length <= SHORTEST:
                raise
            length //= 2
        else:
            note = "" if reply.refusal else reply.text.strip()
            return note or f"You wrote no note. The conversation ended like this:\n{whole[-6 * SHORTEST :]}"


def transcript(turns: list[Message]) -> str:
    lines = []
    for message in turns:
        lines.append(f"\n[{message['role']}] {text_of(message)}")
        lines += [f"> {call.name} {call.arguments}" for call in calls_of(message)]
    return "\n".join(lines).lstrip()
