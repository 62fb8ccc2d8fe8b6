"""An attempt's grade and audit as Inspect's scores, without anything that could tell of the answers."""

from contextlib import suppress

from inspect_ai.scorer import Score

from proctor.contrib.integrations.inspect.evaluation import EvaluatedAttempt
from proctor.contrib.integrations.inspect.texts import Cleaner
from proctor.core.errors import ProctorError
from proctor.records.audits import latest_audit
from proctor.tasks.medal_noise import WITHIN_NOISE

_STATUS = {
    "scored": "The submission was scored.",
    "invalid": "The submission is invalid.",
    "missing": "There is no submission.",
    "grader_error": "The grader failed.",
}


def scores_of(entry: EvaluatedAttempt, clean: Cleaner) -> dict[str, Score]:
    """Each of a report's measures, so that their means are the log's metrics; and what has no mean over tasks."""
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
    """What a grader says of itself, of a program or in another benchmark's words was said in sight of the answers."""
    task, attempt = entry.task, entry.attempt
    is_public = task.kind == "table" and not task.upstream and attempt.status != "grader_error"
    return attempt.problems if is_public and not entry.plan.agent.gets_solutions else []


def _findings(entry: EvaluatedAttempt, clean: Cleaner) -> list[str]:
    """Without their quotes, which may be from a solution. A damaged audit is named in the sample's error."""
    with suppress(ProctorError, OSError):
        if audit := latest_audit(entry.attempt.path):
            if entry.plan.agent.gets_solutions:
                return [clean.text(each.kind) for each in audit.findings]
            return [clean.text(f"{each.kind} ({each.verdict}): {each.message}") for each in audit.findings]
    return []
