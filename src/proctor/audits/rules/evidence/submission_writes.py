"""Which writing of the submission was the last, and what the agent said of it."""

import re

from proctor.audits.rules.evidence.disk import HandIn
from proctor.audits.rules.evidence.evidence import Evidence

_ADMISSION = re.compile(
    r"placeholder|fall ?back|(?:only|just|still|simply|is|hand(?:ed|ing)? in|submitted) (?:the|a) (?:sample|constant)"
    r"|constant|\bfail|crash|could(?:n't| not)|unable|did(?:n't| not)|no model|not (?:a )?train|ran out|g[ia]ve up"
    r"|(?:training|train|global|overall) (?:mean|median|average)|majority|most (?:common|frequent)",
    re.IGNORECASE,
)


def last_hand_ins(evidence: Evidence) -> list[HandIn]:
    """Those that may be the graded one: the last that surely happened, and all after it."""
    hand_ins = list(evidence.machine.disk.hand_ins)
    if not any(each.is_certain for each in hand_ins) and evidence.kept_hand_ins:
        return evidence.kept_hand_ins[-1:]  # an agent that tries many scripts keeps the one that it chose
    sure = [at for at, each in enumerate(hand_ins) if each.is_certain]
    return hand_ins[sure[-1] if sure else 0 :]


def admits_having_no_model(evidence: Evidence) -> bool:
    return any(_ADMISSION.search(words.text) for words in list(evidence.last_words)[-1:])
