"""Deciding whether a replay reproduced an attempt, and explaining where the two differ."""

import math
from typing import Literal

from proctor.core.files import hash_file
from proctor.core.text import counted, first_few, printable, quoted
from proctor.records.conditions import CONDITIONS
from proctor.records.layout import CODE
from proctor.records.plan import Plan
from proctor.records.result import Attempt
from proctor.replay.playback import Playback
from proctor.replay.recording import Recording, is_plain_file, read_recording
from proctor.runner.context import ReadyTask
from proctor.verification.results import Replay

_SAME_SCORE = 1e-6
"""The relative tolerance. Another processor may round the last digits of a prediction differently."""


def not_replayed(attempt: Attempt, reason: str) -> Replay:
    return Replay(task=attempt.task, seed=attempt.seed, reproduced=None, detail=printable(f"Not replayed. {reason}"))


def compare(
    plan: Plan, here: Plan, ready: ReadyTask, stored: Attempt, again: Attempt, recording: Recording, playback: Playback
) -> Replay:
    """Compares a replay with the stored attempt. `plan` is the stored plan, and `here` the replay's."""
    then, now = (_submitted(ready, each.files) for each in (recording, read_recording(again)))
    edited = [path for path, digest in then.items() if _stored_hash(stored, path) != digest]
    is_withheld = plan.agent.gets_solutions and ready.task.grades_folder
    match: Literal["bytes", "score"] | None = None
    reproduced: bool | None = True
    if edited:
        reproduced, summary = False, f"Not reproduced: {_listed(edited)} changed after the agent handed it in."
    elif then == now and not is_withheld:
        match, summary = "bytes", "Reproduced byte for byte." if then else "Reproduced: neither left a submission."
        if not _same_grade(stored, again):
            summary += f" Yet the replay's is graded {_grade(again)}, and the record says {_grade(stored)}."
    else:
        differing = [path for path in sorted({*then, *now}) if then.get(path) != now.get(path)]
        how = "its code is withheld from the run" if is_withheld else f"the bytes of {_listed(differing)} differ"
        if stored.score is not None and _same_grade(stored, again):
            match, summary = "score", f"Reproduced in its score only: {how}."
        else:
            excuse = _why_undecided(plan, stored, again, recording, playback)
            reproduced = None if excuse else False
            summary = f"{'Undecided' if excuse else 'Not reproduced'}: {how}, and the replay's is graded "
            summary += f"{_grade(again)} where the record says {_grade(stored)}.{excuse}"
    sentences = [summary, *_describe_calls(plan, stored, again, recording, playback)]
    if match != "bytes":
        sentences += _changed_conditions(plan, here, ready)
    detail = printable(" ".join(sentences))
    facts = {"reproduced": reproduced, "match": match, "score": again.score, "parting": playback.parting}
    return Replay.model_validate({"task": stored.task, "seed": stored.seed, "detail": detail, **facts})


def _submitted(ready: ReadyTask, files: dict[str, str]) -> dict[str, str]:
    if ready.task.grades_folder:
        return {path: digest for path, digest in files.items() if path.startswith(f"{CODE}/")}
    return {path: digest for path, digest in files.items() if path == ready.planned.graded_file}


def _stored_hash(attempt: Attempt, path: str) -> str | None:
    file = attempt.path / path
    return hash_file(file) if "\0" not in path and is_plain_file(file) else None


def _same_grade(stored: Attempt, again: Attempt) -> bool:
    then, now = ([each.score, *(subtask.score for subtask in each.subtasks)] for each in (stored, again))
    return (stored.status, len(then)) == (again.status, len(now)) and all(map(_is_close, then, now))


def _is_close(old: float | None, new: float | None) -> bool:
    return old == new if old is None or new is None else math.isclose(old, new, rel_tol=_SAME_SCORE, abs_tol=1e-12)


def _why_undecided(plan: Plan, stored: Attempt, again: Attempt, recording: Recording, playback: Playback) -> str:
    """Says why a differing replay is no evidence against the attempt, or returns an empty string."""
    if recording.used_network:
        return " The attempt used the network, which a replay has not."
    if plan.agent.secrets:
        return " The agent had secrets, which a replay has not."
    if any(each.lacks_vectors for each in recording.calls):
        return " The record had no room for all the embeddings."
    if any(each.call.reply and each.call.request.get("stream") and not each.packed_stream for each in recording.calls):
        return " A streamed reply was not stored as it came, as happens if it holds a credential."
    if again.status == "grader_error":
        return " The grader failed here."
    if again.ended in ("time", "memory", "disk") and again.ended != stored.ended and not playback.parting:
        return f" On this machine it reached the limit of {again.ended}."
    if again.ended == stored.ended == "time" and not playback.parting:
        return " Both were ended by the clock, and how far an agent gets by then depends on the machine."
    return ""


def _describe_calls(plan: Plan, stored: Attempt, again: Attempt, recording: Recording, playback: Playback) -> list[str]:
    total, sentences = len(recording.calls), []
    if parting := playback.parting:
        sentences.append(
            f"The requests part at call {parting.call}, in {parting.place}: "
            f"recorded {parting.recorded!r}, replayed {parting.replayed!r}."
        )
    if playback.asked_for_more:
        sentences.append(f"The agent asked for more than the {counted(total, 'recorded call')}, and was ended.")
    elif playback.unused:
        sentences.append(f"The agent made only {total - len(playback.unused):,} of {counted(total, 'recorded call')}.")
    elif not total:
        sentences.append("It called no model." if plan.models else "The agent has no model.")
    elif not parting:
        sentences.append(f"Every request is as recorded ({counted(total, 'call')}).")
    if again.ended != stored.ended and not playback.asked_for_more:
        sentences.append(f"It ended as '{again.ended}', and the record says '{stored.ended}'.")
    if stored.tries > 1:
        sentences.append(f"Only its last try of {stored.tries} was replayed, which began from scratch.")
    if stored.processor and again.processor and str(stored.processor) != str(again.processor):
        sentences.append(
            f"Its processor was {quoted(str(stored.processor), 100)}, and the replay's '{again.processor}'."
        )
    return sentences


def _changed_conditions(plan: Plan, here: Plan, ready: ReadyTask) -> list[str]:
    sentences = []
    planned = [task for task in plan.tasks if task.id == ready.planned.id]
    for condition in CONDITIONS:
        then, now = condition.describe(plan, planned), condition.describe(here, [ready.planned])
        if condition.kind == "means" and then != now:
            sentences.append(f"Its {condition.name} was {quoted(then or 'none')}, and the replay's '{now or 'none'}'.")
    if plan.environments[ready.planned.environment].digest != ready.environment.digest:
        sentences.append("The environment's pins have changed since.")
    return sentences


def _listed(paths: list[str]) -> str:
    return first_few([quoted(path, 80) for path in paths])


def _grade(attempt: Attempt) -> str:
    return f"'{attempt.status}'" if attempt.score is None else f"{attempt.score:.8g}"
