"""react: the model calls tools until it ends the episode, or the time or money runs out."""

import sys
from dataclasses import asdict, dataclass, field

from handoff import transcript, write_note
from jobs import cancel_job, check_job, start_job
from toolbox import OUTPUT_LIMIT, RESEARCH_TOOLS, WORK_TOOLS

from proctor_agent import (
    Call,
    ContextError,
    Message,
    Model,
    ModelError,
    Reply,
    Tool,
    call_tool,
    clip,
    load_state,
    read_image,
    read_task,
    save_state,
    setting,
    status,
    submission_problem,
)

CONTEXT_LIMIT = setting("CONTEXT_LIMIT", int, 1)
CHARACTERS_PER_TOKEN = 3  # on the low side, as it is for tables of numbers
TOKENS_PER_IMAGE = 3000

SYSTEM = """\
You are a machine-learning engineer working alone on a Linux machine, through your tools. Nobody will answer
questions. Look at the data, hand in a simple valid solution early, then use the time and money that remain to
improve it, judging each idea on data that you hold out. Run anything slow as a background job. Each tool result
says what is left; when any of it runs out you are stopped, and whatever you have handed in is graded.
Call `end` only when you see no way to do better with what is left."""

URGE = "You called no tool. Keep working: take the next step that could improve your score."
TRUNCATED = "Error: your reply reached the limit on its length, so this call was not run. Split it into smaller ones."
CUT_SHORT = "Your reply reached the limit on its length before it called a tool. Take a smaller step."
REFUSED = "Nothing was run. Go on with the task if you can."
INTERRUPTED = "You were interrupted. Your files are as you left them, but every process and job has ended."


@dataclass
class State:
    """Between hand-offs the conversation only grows: providers cache it, and sign their turns against it."""

    briefing: str = ""
    """The conversation's first message."""
    turns: list[Message] = field(default_factory=list)
    """The conversation since then."""
    notes: list[str] = field(default_factory=list)
    tokens: int = 0
    reminded: bool = False
    ended: bool = False


def briefing(notes: list[str]) -> str:
    parts = [f"YOUR HAND-OFF NOTE {number}\n{note}" for number, note in enumerate(notes, 1)]
    if notes:
        parts.append("Your earlier conversation was cleared; your files and jobs were not. Go on from the notes.")
    return "\n\n".join([read_task(), *parts, str(status())])


class Agent:
    def __init__(self) -> None:
        self.model = Model(max_tokens=setting("MAX_OUTPUT_TOKENS", int, 1))
        self.state = State(**load_state() or {"briefing": briefing([])})
        self.images: list[Message] = []  # those of the call that is running
        switched_on = [tool for tool in RESEARCH_TOOLS if tool.__name__ in status().tools]
        jobs: list[Tool] = [start_job, check_job, cancel_job]
        self.tools = [*WORK_TOOLS, self.view_image, *jobs, *switched_on, self.end]

    def run(self) -> None:
        state = self.state
        if (state.turns or state.notes) and not state.ended:
            self.recover()
        while not state.ended:
            if state.tokens >= CONTEXT_LIMIT:
                self.hand_off()
            try:
                self.take_turn()
            except ContextError:
                if not any(message["role"] == "assistant" for message in state.turns):
                    raise  # the task and the notes alone are too long
                self.hand_off()

    def take_turn(self) -> None:
        state = self.state
        reply = self.model.ask(SYSTEM, [{"role": "user", "content": state.briefing}, *state.turns], self.tools)
        state.tokens = reply.tokens or (
            len(state.briefing + transcript([*state.turns, reply.message])) // CHARACTERS_PER_TOKEN
        )
        self.add(reply.message)
        if reply.text:
            print(clip(reply.text, 300))
        if not reply.calls:
            urge = REFUSED if reply.refusal else CUT_SHORT if reply.truncated else URGE
            self.add({"role": "user", "content": f"{urge} {status()}"})
        for call in reply.calls:
            self.answer(reply, call)
            if state.ended:
                return

    def answer(self, reply: Reply, call: Call) -> None:
        print(f"> {call.name} {call.arguments[:200]}")
        self.images = []
        cut = reply.truncated and call is reply.calls[-1]
        result = TRUNCATED if cut else clip(call_tool(self.tools, call.name, call.arguments), OUTPUT_LIMIT)
        self.state.tokens += len(result) // CHARACTERS_PER_TOKEN + TOKENS_PER_IMAGE * len(self.images)
        text = f"{result}\n[{status()}]"
        content = [{"type": "text", "text": text}, *self.images] if self.images else text
        self.add({"role": "tool", "tool_call_id": call.id, "content": content})

    def view_image(self, path: str) -> str:
        """Look at an image file, such as a plot that you saved. A large one is scaled down."""
        self.images.append(read_image(path))
        return f"The image {path}."

    def end(self, summary: str = "") -> str:
        """End the episode for good, kill any job, and have your submission graded. Say what you handed in."""
        if not self.state.reminded and (problem := submission_problem()):
            self.state.reminded = True
            return f"Not ended, because you have no valid submission: {problem}\nFix that, or call `end` again."
        self.state.ended = True
        return "Ended."

    def hand_off(self) -> None:
        state = self.state
        print(f"Writing hand-off note {len(state.notes) + 1}.")
        state.notes.append(write_note(self.model, state.briefing, state.turns))
        state.briefing, state.turns, state.tokens = briefing(state.notes), [], 0
        save_state(asdict(state))

    def recover(self) -> None:
        """Answers the calls that an interruption left open, so that the model's turn can go back as it was."""
        answered = set()
        for message in self.state.turns[::-1]:
            if message["role"] != "tool":
                open_calls = [call["id"] for call in message.get("tool_calls", []) if call["id"] not in answered]
                for number, id in enumerate(open_calls):
                    result = "Interrupted: this call was not run." if number else "Interrupted: perhaps partly run."
                    self.state.turns.append({"role": "tool", "tool_call_id": id, "content": result})
                break
            answered.add(message["tool_call_id"])
        self.add({"role": "user", "content": f"{INTERRUPTED} {status()}"})

    def add(self, message: Message) -> None:
        self.state.turns.append(message)
        save_state(asdict(self.state))


if __name__ == "__main__":
    try:
        Agent().run()
    except ModelError as error:
        sys.exit(str(error))
