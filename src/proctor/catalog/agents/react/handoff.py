"""The note that takes the place of a conversation that has grown too long."""

from proctor_agent import ContextError, Message, Model, clip

SYSTEM = """\
You are a machine-learning engineer whose memory is about to be cleared. You will keep the task and your hand-off
notes, and nothing else. Write the next note, from the transcript of your work since the last one. Cover: what is
done and what is handed in, with validation scores; the files and running jobs that matter; your approach; what you
learned, failures included; and the next steps. Give exact paths and numbers. Reply with the note alone."""

SHORTEST = 1000
"""Characters of transcript. If the model refuses even these, the task and the notes are what is too long."""


def write_note(model: Model, briefing: str, turns: list[Message]) -> str:
    """The turns go as plain text, which can be cut to any length, and leaves the model no tool to call."""
    transcript = "\n\n".join(_as_text(message) for message in turns)
    length = len(transcript)
    while True:
        question = f"{briefing}\n\nTRANSCRIPT\n{clip(transcript, length)}\n\nNow write the hand-off note."
        try:
            note = model.ask(SYSTEM, question).text.strip()
        except ContextError:
            if length <= SHORTEST:
                raise
            length //= 2
        else:
            return note or f"You wrote no note. The conversation ended like this:\n{transcript[-2 * SHORTEST :]}"


def _as_text(message: Message) -> str:
    calls = (call["function"] for call in message.get("tool_calls", []))
    return "\n".join([f"[{message['role']}] {message['content']}", *(f"> {c['name']} {c['arguments']}" for c in calls)])
