"""Whether one attempt's folder is as the host left it: its result, its tries, and what was added later."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from proctor.core.schemas import Record, schema_number
from proctor.core.text import counted, quoted
from proctor.records.additions import LEDGER, Ledger
from proctor.records.audits import Audit
from proctor.records.events import EVENTS
from proctor.records.folder import TRIES
from proctor.records.grade import Grade
from proctor.records.judgements import Judgement
from proctor.records.layout import CONSOLE_LOG, FOLDERS
from proctor.records.plan import Plan, PlannedTask
from proctor.records.regrades import GRADES, LaterGrade
from proctor.records.result import RESULT, Result
from proctor.verification.chain import Chain, follow
from proctor.verification.inventory import BrokenError, Inventory, is_os_metadata

_OF_A_TRY = re.compile(rf"{TRIES}/([1-9][0-9]{{0,8}})/")
_NEVER_RUN = "is missing: this planned attempt was removed, or has not run (`proctor resume` runs it)"
_NO_RESULT = "is missing: it was removed, or the attempt is unfinished (`proctor resume` completes it)"


class _OfAttempt(Record):
    """The fields that every kind of added record has."""

    schema_version: int = Field(default=max(map(schema_number, (Audit, Judgement, LaterGrade))), alias="schema")
    task: str
    seed: int


@dataclass
class Examined:
    """The findings for one attempt. Paths are relative to its folder, and the empty path is the attempt itself."""

    task: PlannedTask
    seed: int
    folder: Path
    is_done: bool = False
    problems: dict[str, str] = field(default_factory=dict)
    harmless: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    result: Result | None = None
    result_digest: str = ""
    later: tuple[str, LaterGrade] | None = None
    """The path and content of the newest grade that `regrade` added."""
    submission_digest: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    retries: list[str] = field(default_factory=list)
    """Why each earlier try was not the last."""
    distinct_scores: int = 1
    """How many different scores its log holds."""
    unenforced: set[str] = field(default_factory=set)
    rerouted: int = 0
    """How many requests of its last try named a model that the run did not have."""
    bridged: int = 0
    """How many chat requests of its last try were sent as responses."""
    cores: int = 0
    """How many cores its last try had."""

    @property
    def name(self) -> str:
        return f"{self.task.id}, seed {self.seed}"

    @property
    def place(self) -> str:
        """The path of its folder in the run."""
        return f"attempts/{self.task.id}/{self.seed}"


def examine_attempt(found: Examined, plan: Plan, digests: Sequence[str], files: Inventory) -> Chain | None:
    """Checks the attempt's files and fills in `found`. Returns the last try's log, if it can be trusted."""
    chain = None
    try:
        if not files.entries:
            raise BrokenError("", _NEVER_RUN)
        if RESULT not in files.entries:
            raise BrokenError(RESULT, _NO_RESULT)
        found.is_done = True
        result = files.record(RESULT, Result)
        if (result.task, result.seed) != (found.task.id, found.seed):
            raise BrokenError("", f"holds another attempt: {quoted(result.task, 210)}, seed {result.seed}")
        if not plan.imported:
            chain = _check_tries(found, result, plan, digests, files)
        found.result, found.result_digest = result, files.hash(RESULT)
        _check_additions(found, files, was_graded_again=bool(chain and chain.gradings > 1))
        found.harmless = files.close()
    except BrokenError as error:
        files.problems[error.path] = error.problem
    found.problems = files.problems
    return chain


def _check_tries(found: Examined, result: Result, plan: Plan, digests: Sequence[str], files: Inventory) -> Chain:
    last = follow(files, EVENTS, digests)
    if last.is_torn or not last.gradings:
        raise BrokenError(EVENTS, "is cut short or has changed: it does not end with the grade")
    _check_owner(found, last, EVENTS)
    if last.head != result.events_digest or not (last.started and last.collected and last.graded):
        raise BrokenError(EVENTS, f"has changed at its end, or {RESULT} was not written for it")
    number, found.cores = last.started.number, len(last.started.cores)
    snapshots, found.rerouted, found.bridged = dict(last.snapshots), last.rerouted, last.bridged
    moments = set(last.moments)
    present = {int(match[1]) for path in files.entries if (match := _OF_A_TRY.match(path))}
    if absent := next((each for each in range(1, number) if each not in present), None):
        raise BrokenError(f"{TRIES}/{absent}", f"is missing: the result is that of try {number}, so a try was removed")
    for each in sorted(present):
        prefix = f"{TRIES}/{each}/"
        if each >= number:
            raise BrokenError(prefix[:-1], f"is a try that the result does not count: that is of try {number}")
        chain = follow(files, prefix + EVENTS, digests)
        _check_owner(found, chain, prefix + EVENTS)
        if chain.started and chain.started.number != each:
            raise BrokenError(prefix + EVENTS, f"is that of try {chain.started.number}: a try was removed or moved")
        kept = [path for path in last.graded.files if path.startswith(prefix) and not is_os_metadata(path)]
        found.retries.append(_why_tried_again(chain, kept, prefix, plan.withholds_code(found.task)))
        files.expect(chain.snapshots | (chain.collected.files if chain.collected else {}), prefix)
        snapshots |= {prefix + path: digest for path, digest in chain.snapshots.items()}
        moments |= chain.moments
    for hashes in (last.snapshots, last.collected.files, last.graded.files):
        files.expect(hashes)
    _check_result(found, result, last, snapshots, files)
    gaps = last.graded.snapshot_gaps or [None] * len(result.snapshots)
    is_timed = all((each.sha256, each.seconds, each.cost) in moments for each in result.snapshots)
    if not is_timed or [each.gap_closed for each in result.snapshots] != gaps:
        raise BrokenError(RESULT, f"contradicts {EVENTS} on 'snapshots'")
    found.submission_digest = last.collected.files.get(found.task.graded_file)
    found.left_out, found.distinct_scores = last.collected.left_out, len(last.scores)
    if last.gradings > 1:
        found.notes.append("Graded more than once, as happens when a run stops before it writes a result")
    return last


def _check_owner(found: Examined, chain: Chain, path: str) -> None:
    if started := chain.started:
        if (started.task, started.seed) != (found.task.id, found.seed):
            raise BrokenError(path, f"is that of another attempt: {quoted(started.task, 210)}, seed {started.seed}")
        found.unenforced |= {limit for limit, way in started.enforcement.items() if way == "none"}


def _why_tried_again(chain: Chain, kept: list[str], prefix: str, withholds: bool) -> str:
    if chain.has_ended and chain.collected and not withholds:
        raise BrokenError(prefix[:-1], f"had ended ({chain.ended}), and the attempt was run again: a quiet retry")
    # Nothing but the console's output is in these folders until the ending has been recorded.
    folders = tuple(f"{prefix}{name}/" for name in FOLDERS)
    if not chain.ended and any(path.startswith(folders) and path != prefix + CONSOLE_LOG for path in kept):
        raise BrokenError(prefix + EVENTS, "has no ending, though the try's files were collected: a quiet retry")
    if chain.has_ended:
        return "was stopped after its agent had ended"
    ending = chain.ended or chain.fault
    if ending == "infrastructure":
        return "met a fault of the machine, the provider or the run's funds"
    return "was interrupted" if ending else "was killed"


def _check_result(found: Examined, result: Result, last: Chain, snapshots: dict[str, str], files: Inventory) -> None:
    """Checks that the result, as it was written, agrees with the log, since anyone can make a new seal."""
    assert last.graded
    assert last.started
    written = json.loads(files.file(RESULT).read_bytes())
    logged = {
        **last.graded.grade,
        **{key: getattr(last.ending, key) for key in ("ended", "detail", "limit", "exit_code")},
        **last.graded.used,
        "tries": last.started.number,
        "processor": last.started.processor,
        "task_version": found.task.version,
    }
    differing = [key for key, value in logged.items() if written.get(key) != value]
    differing += [key for key in Grade.model_fields if key in written and key not in logged]
    if [each.score for each in result.snapshots] != last.graded.snapshots or any(
        snapshots.get(each.path) != each.sha256 for each in result.snapshots
    ):
        differing.append("snapshots")
    if differing:
        raise BrokenError(RESULT, f"contradicts {EVENTS} on {quoted(differing[0])}")


def _check_additions(found: Examined, files: Inventory, *, was_graded_again: bool) -> None:
    if LEDGER not in files.entries:
        if count := sum(bool(re.fullmatch(r"(grades|audits|judgements)/\d+\.json", path)) for path in files.unnamed()):
            files.problems[LEDGER] = f"is missing, though {counted(count, 'record')} should be listed in it"
        return
    for addition in files.record(LEDGER, Ledger).additions:
        if addition.sha256:
            files.expect({addition.path: addition.sha256})
        elif addition.path not in files.entries:  # a crash came first
            continue
        if addition.path in files.problems:
            continue
        record = files.record(addition.path, _OfAttempt)
        is_stale = addition.result != found.result_digest
        is_of_another_result = is_stale and addition.result and not was_graded_again
        if (record.task, record.seed) != (found.task.id, found.seed) or is_of_another_result:
            files.problems[addition.path] = "was made for another attempt"
        elif is_stale:
            found.notes.append(f"{addition.path} was added before the result was written")
        if addition.path.startswith(f"{GRADES}/"):
            found.later = addition.path, files.record(addition.path, LaterGrade)
