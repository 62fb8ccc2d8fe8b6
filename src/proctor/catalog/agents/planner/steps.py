"""One step: the form of the model's reply, and what came of it."""

import json
import re
from dataclasses import dataclass, field

FIELDS = {
    "Reflection": "what the last observation means; if it is an error, its cause",
    "Plan": "the whole plan, with the state of each part and every result and file so far. It is your only memory",
    "Fact Check": "each claim that is new in the plan, marked as seen in an observation or as only a guess",
    "Thought": "what you will do now, and why",
    "Action": "the name of one action",
    "Action Input": "its arguments, as one JSON object",
}


@dataclass
class Step:
    """It is filled in stages, each saved: decided, acted on, summarised block by block, observed."""

    fields: dict[str, str]
    output: str | None = None
    summaries: list[str] = field(default_factory=list)
    observation: str | None = None
    """What the model is shown: the output, or its summary."""


def parse_step(text: str) -> Step:
    # Models like to dress a heading in Markdown.
    headings: list[re.Match[str]] = []
    for name in FIELDS:
        heading = re.compile(rf"^[#* ]*{name}\**:\**", re.M | re.I).search(text, headings[-1].end() if headings else 0)
        if not heading:
            raise ValueError(f"'{name}:' is missing. Start a line with each of these, in order: {', '.join(FIELDS)}.")
        headings.append(heading)
    ends = [*(heading.start() for heading in headings[1:]), len(text)]
    fields = {name: text[at.end() : end].strip() for name, at, end in zip(FIELDS, headings, ends, strict=True)}
    rest = fields["Action Input"] or "{}"
    try:
        _, end = json.JSONDecoder(strict=False).raw_decode(rest, start := rest.index("{"))
    except ValueError as error:
        raise ValueError(f"Action Input is not a JSON object ({error}).") from None
    if re.search(r"^[#* ]*Action\**:", rest[end:], re.M | re.I):
        raise ValueError("It has more than one action. Give one, and wait for its observation.")
    return Step(fields | {"Action": fields["Action"].strip("`*\"' "), "Action Input": rest[start:end]})
