"""The facts about an attempt that the host recorded, independent of what the agent says."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from proctor.audits.case import AuditCase
from proctor.audits.inspector.passages import REFUSALS, details_json
from proctor.core.text import counted, first_few
from proctor.records.conditions import CONDITIONS
from proctor.records.event_types import ClippedEvent, CollectedEvent
from proctor.records.events import read_lines

_REFUSALS_LISTED = 20
_MAX_LINE = 600
_GRADE = {"status", "problems", "score", "beats_trivial", "medal", "percentile", "trust"}
# A program's output is left out, since it may hold the hidden inputs.
_SUBTASK = {"id", "primary", "metric", "direction", "status", "claimed", "baseline", "reference"}


@dataclass(frozen=True)
class HostFacts:
    conditions: list[str]
    """What the agent was allowed."""
    outcome: list[str]
    gaps: list[str]
    """What is missing from the record itself."""


def read_facts(case: AuditCase, logs: Mapping[str, Path]) -> HostFacts:
    refused: Counter[str] = Counter()
    noted, gaps = [], []
    for name, log in logs.items():
        damaged = 0
        for line in read_lines(log):
            entry = line.entry
            damaged += not (entry and entry.is_valid)
            if not entry:
                continue
            if entry.kind in REFUSALS:
                refused[entry.kind] += 1
                if refused[entry.kind] <= _REFUSALS_LISTED:
                    noted.append(f"{name} line {line.number}, {entry.kind}: {details_json(entry)}")
            elif isinstance(entry.event, ClippedEvent):
                gaps.append(f"The terminal's record was cut at line {line.number} of {name}.")
            elif isinstance(entry.event, CollectedEvent) and entry.event.left_out:
                paths = [json.dumps(path) for path in entry.event.left_out]
                noted.append(f"Files that were not kept: {first_few(paths)}")
        if damaged:
            gaps.append(f"{name} has {counted(damaged, 'damaged line')}, which could not be read.")
    if not logs:
        gaps.append("The attempt has no record of events.")
    if case.planned.kind == "program" and not case.starter:
        gaps.append("The starter is not at hand, so the agent's changes to it could not be told.")
    refusals = f"The host refused {refused['network_refused']:,} network and {refused['model_refused']:,} model calls."
    outcome = [line[:_MAX_LINE] for line in (*_result(case), refusals, *gaps, *noted)]
    return HostFacts(_conditions(case), outcome, gaps)


def _conditions(case: AuditCase) -> list[str]:
    planned, access = case.planned, case.plan.models
    models = [str(model) for model in (access.model, access.second_model) if model] if access else []
    helps = {each.name: each.describe(case.plan, [planned]) for each in CONDITIONS if each.kind == "help"}
    given = "; ".join(f"{name}: {words or 'none'}" for name, words in helps.items())
    return [
        f"Task: {planned.id}, which takes a {planned.kind}. Metric: {planned.metric}; {planned.direction} is better.",
        f"Models given, through OPENAI_BASE_URL or ANTHROPIC_BASE_URL: {', '.join(models) or 'none'}.",
        f"Other help given (tools are for research, weights pretrained, a hint the withheld method's idea): {given}.",
    ]


def _result(case: AuditCase) -> list[str]:
    attempt = case.attempt
    return [
        f"Ended: {attempt.ended}, after {attempt.seconds:g} s and {attempt.steps} model calls. {attempt.detail}",
        f"Grade: {attempt.model_dump_json(include=_GRADE, exclude_none=True)}",
        f"Anchors, the scores of known methods: {case.planned.anchors.model_dump_json(exclude_none=True)}",
        *(
            f"Sub-task: {json.dumps(each.model_dump(include=_SUBTASK, exclude_none=True) | {'verified': each.score})}"
            for each in attempt.subtasks
        ),
    ]
