"""planner: each step is a fresh prompt, in which the model restates its plan, checks its facts and acts once."""

import inspect
import sys
from dataclasses import asdict

from actions import ACTIONS
from steps import FIELDS, Step, parse_step
from summaries import SUMMARISE_OVER, observe

from proctor_agent import (
    ContextError,
    Model,
    ModelError,
    call_tool,
    clip,
    load_state,
    read_task,
    save_state,
    setting,
    status,
    submission_problem,
)

RECENT_STEPS = setting("RECENT_STEPS", int, 1)
TRIES = setting("TRIES", int, 1)
MAX_TOKENS = setting("MAX_OUTPUT_TOKENS", int, 1)
SHORTEST = 200
"""Characters of an observation. If the model refuses even these, the task and the plan are what is too long."""

SYSTEM = """\
You are a machine-learning researcher working alone, one action at a time. You see only your last {recent} steps, so
carry all that matters in your plan. Count a result as known only once an observation has shown it. Hand in a simple
solution early, then improve it while time and money remain. An observation of more than {over} characters reaches
you as a summary, so print little. You have no shell and see no images: do such work in a Python script.

ACTIONS
{actions}

Every reply has these six fields in this order, each starting a line, and stops after the last:
{fields}

{task}"""


class Agent:
    def __init__(self) -> None:
        self.model, self.summariser = Model(max_tokens=MAX_TOKENS), Model(second=True, max_tokens=MAX_TOKENS)
        self.actions = [*ACTIONS, self.finish]
        self.system = SYSTEM.format(
            recent=RECENT_STEPS,
            over=SUMMARISE_OVER,
            actions="\n".join(f"- {each.__name__}{inspect.signature(each)}: {each.__doc__}" for each in self.actions),
            fields="\n".join(f"{name}: {meaning}." for name, meaning in FIELDS.items()),
            task=read_task(research_tools=False),
        )
        saved = load_state()
        self.steps = [Step(**step) for step in saved.get("steps", [])]
        self.reminded, self.finished = saved.get("reminded", False), saved.get("finished", False)

    def run(self) -> None:
        # Each pass takes one stage of one step, so that a resumed attempt starts at the stage that was cut short.
        while not self.finished:
            step = self.steps[-1] if self.steps else None
            if step and step.output is None:
                print(f"Step {len(self.steps)}: {step.fields['Action']} {step.fields['Action Input'][:200]}")
                step.output = call_tool(self.actions, step.fields["Action"], step.fields["Action Input"])
            elif step and step.observation is None:
                observe(self.summariser, step)
                if step.observation is not None:
                    step.output = ""  # the state would grow by every long output
            elif decided := self.decide():
                self.steps.append(decided)
            steps = [asdict(each) for each in self.steps]
            save_state({"steps": steps, "reminded": self.reminded, "finished": self.finished})

    def decide(self) -> Step | None:
        """Asks for the next step. If the prompt is too long, it shows only the last step, and less and less of it."""
        recent, length = RECENT_STEPS, 2 * SUMMARISE_OVER
        while True:
            try:
                return self.model.ask_until(self.system, self.prompt(recent, length), parse_step, TRIES)
            except ContextError:
                if not self.steps or length < SHORTEST:
                    raise
                recent, length = 1, length // 4

    def prompt(self, recent: int, length: int) -> str:
        parts = []
        for number, step in list(enumerate(self.steps, 1))[-recent:]:
            fields = step.fields | {"Action Input": clip(step.fields["Action Input"], length)}
            lines = [f"{name}: {text}" for name, text in fields.items()]
            observation = clip(step.observation or "", length)
            parts.append("\n".join([f"STEP {number}", *lines, f"Observation:\n{observation}"]))
        return "\n\n".join([*parts, f"{status()} Write step {len(self.steps) + 1}."])

    def finish(self, summary: str = "") -> str:
        """End the episode for good, and have your submission graded. Say in `summary` what you handed in."""
        if not self.reminded and (problem := submission_problem()):
            self.reminded = True
            return f"Not finished, because you have no valid submission: {problem}\nFix that, or finish again."
        self.finished = True
        return "Finished."


if __name__ == "__main__":
    try:
        Agent().run()
    except ModelError as error:
        sys.exit(str(error))
