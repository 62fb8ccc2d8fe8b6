"""An attempt as Inspect's sample and scores, without anything that could reveal the answers."""

from contextlib import suppress
from typing import Any, Literal

from inspect_ai.dataset import Sample
from inspect_ai.event import ErrorEvent, Event, SampleInitEvent, SampleLimitEvent, ScoreEvent
from inspect_ai.log import EvalError, EvalSample, EvalSampleLimit
from inspect_ai.model import ChatMessageUser
from inspect_ai.scorer import Score

from proctor.contrib.integrations.inspect.texts import Cleaner
from proctor.contrib.integrations.inspect.transcripts import EvaluatedAttempt, InspectTranscript, transcript_of
from proctor.core.errors import ProctorError
from proctor.core.files import hash_value
from proctor.core.text import printable
from proctor.records.audits import latest_audit
from proctor.records.grade import has_grader_fault
from proctor.tasks.leaderboard import WITHIN_NOISE

DAMAGED = "Damaged record"

_Limit = Literal["time", "cost", "turn", "custom"]

_OF_ATTEMPT = {"seed", "task_version", "status", "ended", "exit_code", "tries", "steps", "cost", "metric", "direction"}
_OF_TASK = {"title", "date", "kind", "category", "problem_type", "domain", "complexity", "skills", "instance", "limits"}
_OF_SUBTASK = {"id", "primary", "metric", "status", "score", "sd", "baseline", "reference", "normalised", "improved"}
_OF_SUBTASK |= {"ceiling", "record", "gap_closed"}
_OF_SNAPSHOT = {"seconds", "cost", "score", "gap_closed"}
_SCORED_IN_TRANSCRIPT = ("valid", "score", "medal", "audit")
_STATUS = {
    "scored": "The submission was scored.",
    "invalid": "The submission is invalid.",
    "missing": "There is no submission.",
    "grader_error": "The grader failed.",
}


def sample_of(entry: EvaluatedAttempt, instructions: str | None, clean: Cleaner) -> EvalSample:
    attempt, transcript = entry.attempt, transcript_of(entry, clean)
    first = next((message.text for message in transcript.messages if message.role == "user"), None)
    source = "transcript" if first else None
    if instructions:
        source = "rebuilt"
    text = clean.text(instructions or first or f"Your task: {entry.task.title or entry.task.id}")
    if not first:
        transcript.messages.insert(0, ChatMessageUser(content=text, source="input"))
    scores, limit, error = scores_of(entry, clean), _limit(entry, clean), _error(entry, transcript, clean)
    start, end = transcript.start or entry.plan.created, transcript.end or entry.plan.created
    at_end: dict[str, Any] = {"timestamp": end, "working_start": max(0.0, (end - start).total_seconds())}
    events: list[Event] = [
        SampleInitEvent(sample=Sample(id=attempt.task, input=text), state={}, timestamp=start, working_start=0),
        *transcript.events,
    ]
    if limit:
        events.append(SampleLimitEvent(type=limit.type, limit=limit.limit, message=limit.reason or "", **at_end))
    if error:
        events.append(ErrorEvent(error=error, **at_end))
    events += [ScoreEvent(score=scores[key], scorer=key, **at_end) for key in _SCORED_IN_TRANSCRIPT if key in scores]
    return EvalSample(
        id=attempt.task,
        epoch=entry.epoch,
        uuid=hash_value([entry.plan.id, attempt.task, attempt.seed])[:22],
        input=text,
        target="",
        messages=transcript.messages,
        output=transcript.output,
        scores=scores,
        metadata=clean.value(_facts(entry) | {"instructions": source}),
        events=events,
        model_usage=transcript.usage,
        started_at=transcript.start and transcript.start.isoformat(),
        completed_at=transcript.end and transcript.end.isoformat(),
        total_time=attempt.seconds,
        working_time=attempt.seconds,
        turn_count=attempt.steps,
        limit=limit,
        error=error,
    )


def _facts(entry: EvaluatedAttempt) -> dict[str, object]:
    attempt, task = entry.attempt, entry.task
    facts: dict[str, object] = {
        "run": entry.plan.id,
        "agent": entry.plan.agent.name,
        **attempt.model_dump(mode="json", include={*_OF_ATTEMPT, "done", "trust", "medal_within_noise"}),
        **task.model_dump(mode="json", include=_OF_TASK, exclude_none=True),
        "anchors": task.anchors.model_dump(
            mode="json", include={"trivial", "baseline", "reference", "ceiling", "record"}
        ),
    }
    lists = {
        "caveats": task.upstream and task.upstream.caveats,
        "subtasks": [each.model_dump(mode="json", include=_OF_SUBTASK) for each in attempt.subtasks],
        "skill_scores": {each.skill: each.score for each in attempt.skills},
        "snapshots": [each.model_dump(mode="json", include=_OF_SNAPSHOT) for each in attempt.snapshots],
    }
    return facts | {name: each for name, each in lists.items() if each}


def _limit(entry: EvaluatedAttempt, clean: Cleaner) -> EvalSampleLimit | None:
    attempt, limits, models = entry.attempt, entry.task.limits, entry.plan.models
    reached: tuple[_Limit, float]
    if attempt.ended == "time":
        reached = "time", limits.time
    elif attempt.ended == "budget" and models:
        reached = "cost", models.budget or models.run_budget or 0
    elif attempt.ended == "steps" and models:
        reached = "turn", models.steps or 0
    elif attempt.limit:
        reached = "custom", getattr(limits, attempt.limit)
    else:
        return None
    return EvalSampleLimit(type=reached[0], limit=reached[1], reason=clean.message(attempt.detail))


def _error(entry: EvaluatedAttempt, transcript: InspectTranscript, clean: Cleaner) -> EvalError | None:
    """Returns the sample's error, which starts with whose failure it is. A bad submission is only a score."""
    attempt = entry.attempt
    if damage := attempt.damage or transcript.damage:
        message = f"{DAMAGED}: {damage}"
    elif not attempt.done:
        cause = "infrastructure fault" if attempt.ended == "infrastructure" else attempt.ended or "not run"
        message = f"{cause.capitalize()}: {attempt.detail}"
    elif has_grader_fault(attempt):
        message = "Grader fault: what it said is left out, since it saw the answers. See the attempt's result.json."
    elif attempt.ended == "agent_error" and not attempt.limit:
        message = f"Agent error: {attempt.detail}"
    elif attempt.ended == "refused":
        message = f"Refused: {attempt.detail}"
    else:
        return None
    # What follows the first line can be the last output of the agent.
    text = clean.message(message.partition("\n")[0] if entry.plan.agent.gets_solutions else message)
    shown = printable(text)  # Inspect's viewer shows the traceback alone, and obeys escape codes in it
    return EvalError(message=text, traceback=shown, traceback_ansi=shown)


def scores_of(entry: EvaluatedAttempt, clean: Cleaner) -> dict[str, Score]:
    """Returns a score for each measure of a report, and for the raw score, the medal and the audit."""
    attempt = entry.attempt
    scores = {name: Score(value=value) for name, value in entry.measures.items()}
    scores["valid"].explanation = "\n".join([_STATUS[attempt.status], *map(clean.message, _public_problems(entry))])
    if attempt.status == "scored" and attempt.score is not None:
        scores["score"] = Score(value=attempt.score, explanation=f"{attempt.metric}; {attempt.direction} is better")
    if entry.task.leaderboard:
        noise = f"; the medal is {WITHIN_NOISE}" * attempt.medal_within_noise
        scores["medal"] = Score(
            value=attempt.medal or "none", explanation=f"{entry.task.leaderboard} leaderboard{noise}"
        )
    if attempt.audit:
        scores["audit"] = Score(value=attempt.audit, explanation="\n".join(_findings(entry, clean)) or None)
    return scores


def _public_problems(entry: EvaluatedAttempt) -> list[str]:
    """Returns the problems that may be published: none from a grader that could see the answers."""
    task, attempt = entry.task, entry.attempt
    is_public = task.kind == "table" and not task.upstream and attempt.status != "grader_error"
    return attempt.problems if is_public and not entry.plan.agent.gets_solutions else []


def _findings(entry: EvaluatedAttempt, clean: Cleaner) -> list[str]:
    """Lists the audit's findings without their quotes, which may come from a solution."""
    with suppress(ProctorError, OSError):
        if audit := latest_audit(entry.attempt.path):
            if entry.plan.agent.gets_solutions:
                return [clean.text(each.kind) for each in audit.findings]
            return [clean.text(f"{each.kind} ({each.verdict}): {each.message}") for each in audit.findings]
    return []
