"""Shortening a long observation with the second model."""

from steps import Step

from proctor_agent import ContextError, Model, clip, setting

SUMMARISE_OVER = setting("SUMMARISE_OVER", int, 200)
BLOCK = setting("SUMMARY_BLOCK", int, 200)

SYSTEM = """\
You shorten the output of an action for the machine-learning engineer who took it, and who will see only your
summary. Keep what bears on their purpose, with scores, names and error messages exact. State only what the text
shows: no guesses and no advice. Use 150 words at most."""


def observe(model: Model, step: Step) -> None:
    """Makes one call at most, so that each can be saved. Repeat it until the step has its observation."""
    output = step.output or ""
    blocks = [output[start : start + BLOCK] for start in range(0, len(output), BLOCK)]
    if len(output) <= SUMMARISE_OVER:
        step.observation = output
    elif (done := len(step.summaries)) < len(blocks):
        step.summaries.append(_summary(model, step, f"Part {done + 1} of {len(blocks)} of the output", blocks[done]))
    else:
        summary = "\n\n".join(step.summaries)
        if len(summary) > SUMMARISE_OVER and len(blocks) > 1:
            summary = _summary(model, step, "Summaries of the output's parts, in order", clip(summary, BLOCK))
        # However the summary turned out, the last line says how a script ended. A failed one's error is kept too.
        ending = clip(output.rstrip().rpartition("\n")[2], 200)
        if not ending.startswith("[Exit code 0 "):
            ending = f"It ends with:\n{output[-(SUMMARISE_OVER // 4) :]}"
        step.observation = f"(A summary of {len(output)} characters.)\n{clip(summary, SUMMARISE_OVER)}\n{ending}"


def _summary(model: Model, step: Step, title: str, text: str) -> str:
    action = f"{step.fields['Action']} {clip(step.fields['Action Input'], 500)}"
    question = f"Purpose: {step.fields['Thought']}\nAction: {action}\n\n{title}:\n{text}"
    try:
        reply = model.ask(SYSTEM, question)
    except ContextError:
        return clip(text, 500)
    return ("" if reply.refusal else reply.text.strip()) or clip(text, 500)
