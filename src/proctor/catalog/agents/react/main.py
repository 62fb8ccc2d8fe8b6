"""react: the model calls tools until it ends the episode, or the time or money runs out."""

import sys
from dataclasses import asdict, dataclass, field

from handoff import write_note
from jobs import cancel_job, check_job, start_job
from toolbox import OUTPUT_LIMIT, RESEARCH_TOOLS, WORK_TOOLS

from proctor_agent import (
    ContextError,
    Message,
    Model,
    ModelError,
    Tool,
    call_tool,
    clip,
    load_state,
    read_task,
    save_state,
    setting,
    status,
    submission_problem,
)

CONTEXT_LIMIT = setting("CONTEXT_LIMIT", int, 1)
CHARACTERS_PER_TOKEN = 3  # on the low side, as it is for tables of numbers

SYSTEM = """\
You are a machine-learning engineer working alone on a Linux machine, through your tools. Nobody will answer
questions. Look at the data, hand in a simple valid solution early, then use the time and money that remain to
improve it, judging each idea on data that you hold out. Run anything slow as a background job. Each tool result
says what is left; when any of it runs out you are stopped, and whatever you have handed in is graded.
Call `end` only when you see no way to do better with what is left."""

URGE = "You called no tool. Keep working: take the next step that could improve your score."
TRUNCATED = "Error: your reply reached the limit on its length, so this call was not run. Split it into smaller ones."


@dataclass
class State:
    turns: list[Message] = field(default_factory=list)
    """The conversation since the last hand-off."""
    notes: list[str] = field(default_factory=list)
    opening: str = ""
    """What was left when that conversation began. It is fixed, so that the provider can cache the prompt."""
    tokens: int = 0
    reminded: bool = False
    ended: bool = False


class Agent:
    def __init__(self) -> None:
        self.model = Model(max_tokens=setting("MAX_OUTPUT_TOKENS", int, 1))
        self.task = read_task()
        self.state = State(**load_state() or {"opening": str(status())})
        switched_on = [tool for tool in RESEARCH_TOOLS if tool.__name__ in status().tools]
        self.tools: list[Tool] = [*WORK_TOOLS, start_job, check_job, cancel_job, *switched_on, self.end]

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
        reply = self.model.ask(SYSTEM, [{"role": "user", "content": self.briefing()}, *state.turns], self.tools)
        state.tokens = reply.tokens or len(f"{self.briefing()}{state.turns}{reply.message}") // CHARACTERS_PER_TOKEN
        self.add(reply.message)
        if reply.text:
            print(clip(reply.text, 300))
        if not reply.calls:
            self.add({"role": "user", "content": f"{URGE} {status()}"})
        for call in reply.calls:
            print(f"> {call.name} {call.arguments[:200]}")
            cut = reply.truncated and call is reply.calls[-1]
            result = TRUNCATED if cut else clip(call_tool(self.tools, call.name, call.arguments), OUTPUT_LIMIT)
            state.tokens += len(result) // CHARACTERS_PER_TOKEN
            self.add({"role": "tool", "tool_call_id": call.id, "content": f"{result}\n[{status()}]"})
            if state.ended:
                return

    def end(self, summary: str = "") -> str:
        """End the episode for good, and have your submission graded. Say in `summary` what you handed in."""
        if not self.state.reminded and (problem := submission_problem()):
            self.state.reminded = True
            return f"Not ended, because you have no valid submission: {problem}\nFix that, or call `end` again."
        self.state.ended = True
        return "Ended."

    def briefing(self) -> str:
        notes = [f"YOUR HAND-OFF NOTE {number}\n{note}" for number, note in enumerate(self.state.notes, 1)]
        if notes:
            notes.append("Your earlier conversation was cleared; your files and jobs were not. Go on from the notes.")
        return "\n\n".join([self.task, *notes, self.state.opening])

    def hand_off(self) -> None:
        state = self.state
        print(f"Writing hand-off note {len(state.notes) + 1}.")
        state.notes.append(write_note(self.model, self.briefing(), state.turns))
        state.turns, state.tokens, state.opening = [], 0, str(status())
        save_state(asdict(state))

    def recover(self) -> None:
        """Drops the calls that the interruption left unanswered, which no provider would accept."""
        turns, dropped = self.state.turns, []
        answered = set()
        for message in reversed(turns):
            if message["role"] == "tool":
                answered.add(message["tool_call_id"])
            elif message["role"] == "assistant":
                calls = message.pop("tool_calls", [])
                dropped = [call["function"] for call in calls if call["id"] not in answered]
                if kept := [call for call in calls if call["id"] in answered]:
                    message["tool_calls"] = kept
                break
        lines = ["You were interrupted. Your files are as you left them, but every process and job has ended."]
        lines += [
            f"Dropped, and perhaps partly run: {each['name']} {clip(each['arguments'], 2000)}" for each in dropped
        ]
        self.add({"role": "user", "content": "\n".join([*lines, str(status())])})

    def add(self, message: Message) -> None:
        self.state.turns.append(message)
        save_state(asdict(self.state))


if __name__ == "__main__":
    try:
        Agent().run()
    except ModelError as error:
        sys.exit(str(error))
