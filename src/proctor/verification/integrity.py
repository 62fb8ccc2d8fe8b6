"""Whether a run's files are all there and as they were written. It needs no task, and runs and writes nothing."""

import hashlib
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.core.files import hash_value
from proctor.core.grouping import grouped
from proctor.core.read_limits import MAX_ATTEMPTS
from proctor.core.text import counted, first_few, quoted
from proctor.records.events import EVENTS
from proctor.records.folder import AGENT, PLAN, attempt_folder, read_plan
from proctor.records.funds import FUNDS, Funds
from proctor.records.merge import merged_plan, shard_plan
from proctor.records.model_checks import CHECKS, ModelChecks
from proctor.records.plan import Plan
from proctor.records.result import RESULT
from proctor.verification.attempts import Examined, examine_attempt
from proctor.verification.chain import OF_ANOTHER_PLAN
from proctor.verification.departures import departures_of
from proctor.verification.inventory import BrokenError, Inventory
from proctor.verification.results import Fault, Integrity

_log = logging.getLogger(__name__)

MAX_FAULTS = 100
_MAX_NOTES = 20
_REPORTS = "reports"
_AN_ATTEMPT = re.compile(r"attempts(/[^/]+){1,4}/-?\d+")


@dataclass
class Examination:
    """The findings for all of a run's files."""

    plan: Plan | None = None
    """The run's plan, or None if it cannot be trusted."""
    plan_digest: str = ""
    attempts: list[Examined] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def digest(self) -> str:
        """The hash of what `sha256sum` prints for the plan, and then for the results in the order of their paths."""
        results = sorted((f"{each.place}/{RESULT}", each.result_digest) for each in self.attempts)
        listing = "".join(f"{digest}  {path}\n" for path, digest in [(PLAN, self.plan_digest), *results])
        return hashlib.sha256(listing.encode()).hexdigest()

    def summary(self) -> Integrity:
        rest = len(self.faults) - MAX_FAULTS
        return Integrity(
            intact=not self.faults,
            complete=bool(self.plan) and all(each.is_done for each in self.attempts),
            digest=None if self.faults else self.digest,
            faults=self.faults[:MAX_FAULTS],
            departures=departures_of(self.plan, self.attempts) if self.plan else [],
            notes=self.notes + ([f"Not listed: {counted(rest, 'more fault')}."] if rest > 0 else []),
        )


def check_integrity(run: str | os.PathLike[str]) -> Integrity:
    """Checks every file of a run. Raises ProctorError only if it is not a run, or is a later release's."""
    return examine(Path(run).resolve()).summary()


def require_run(run: Path) -> None:
    """Raises ProctorError unless the folder is a run. One that has lost its plan still counts as one."""
    if not any(os.path.lexists(run / name) for name in (PLAN, "attempts")):
        read_plan(run)  # says what to give in its place


def why_invalid_plan(plan: Plan) -> str | None:
    """Says why no run can have this plan, as the rest of a sentence that begins with its path; or None."""
    if not 0 < plan.size <= MAX_ATTEMPTS:
        return f"plans no attempt, or over {MAX_ATTEMPTS:,}"
    if plan.shard and {task.id for task in plan.tasks} != {name for name, _ in plan.shard.places(plan.seeds)}:
        return f"has other tasks than shard {plan.shard} has"
    task, count = Counter(task.id for task in plan.tasks).most_common(1)[0]
    return f"names the task {quoted(task, 210)} more than once" if count > 1 else None


def examine(run: Path) -> Examination:
    require_run(run)
    top = Inventory.of(run, leave=lambda path: True)
    try:
        plan = top.record(PLAN, Plan)
        if problem := why_invalid_plan(plan):
            raise BrokenError(PLAN, problem)
    except BrokenError as error:
        return Examination(faults=[_fault(error.path, f"{error.problem}, and nothing can be checked without it")])
    attempts = [Examined(task, seed, attempt_folder(run, task.id, seed)) for task, seed in plan.attempts_by_task()]
    places, reached = {each.place for each in attempts}, set()

    def is_planned(path: str) -> bool:
        reached.add(path)  # through folders alone: an attempt behind a link is not there
        return path in places

    files = Inventory.of(run, leave=is_planned)
    found = Examination(plan, files.hash(PLAN), attempts)
    agent_files, of_shards = None, _check_shards(files, plan) if plan.merged else {}
    for each in attempts:
        own = Inventory.of(each.folder) if each.place in reached else Inventory(each.folder)
        digests = [found.plan_digest, *of_shards.get((each.task.id, each.seed), ())]
        _log.debug("Checking the files of %r", each.name)
        chain = examine_attempt(each, plan, digests, own)
        if not agent_files and chain and chain.graded and hash_value(chain.graded.agent) == plan.agent.digest:
            agent_files = chain.graded.agent
    if plan.imported:
        _check_reports(files, plan.imported.reports)
    else:
        _check_agent(files, plan, agent_files)
    for name, kind in ((FUNDS, Funds), (CHECKS, ModelChecks)):
        if name in files.entries:
            with files.noting_problems():
                files.record(name, kind)
    harmless = files.close()
    if all(each.problems.get(EVENTS) == OF_ANOTHER_PLAN for each in attempts):
        files.problems[PLAN] = "is not the plan that any of its attempts ran under"
    found.faults = [_fault(*problem) for problem in _by_attempt(files.problems, places).items()]
    for each in attempts:
        found.faults += [_fault(f"{each.place}/{path}".rstrip("/"), problem) for path, problem in each.problems.items()]
        harmless += [f"{each.place}/{path}" for path in each.harmless]
    _log.info("Checked the files of %d attempts, and found %d faults", len(attempts), len(found.faults))
    found.notes = _notes(attempts, harmless)
    return found


def _fault(path: str, problem: str) -> Fault:
    """Makes a fault, and escapes a path that is not UTF-8, which could be neither printed nor written as JSON."""
    return Fault(path=path[:2000].encode(errors="backslashreplace").decode() or ".", problem=problem)


def _check_agent(files: Inventory, plan: Plan, named: dict[str, str] | None) -> None:
    prefix = f"{AGENT}/"
    if named is not None:
        files.expect(named, prefix)
        return
    # No attempt was graded while the files were intact, so there is only the plan's digest of them all.
    hashes = {}
    for path in (path for path in files.entries if path.startswith(prefix)):
        with files.noting_problems():
            hashes[path] = files.hash(path)
    for kept in (hashes, [path for path in hashes if not files.is_harmless(path)]):
        if hash_value({path.removeprefix(prefix): hashes[path] for path in kept}) == plan.agent.digest:
            return
    files.problems[AGENT] = "does not hold the files that the plan has the digest of"


def _check_shards(files: Inventory, plan: Plan) -> dict[tuple[str, int], list[str]]:
    """Checks a merged plan against its shards. Returns, by attempt, the digest of the plan that it ran under."""
    paths = [shard_plan(number) for number in range(1, len(plan.merged) + 1)]
    files.expect(dict(zip(paths, plan.merged, strict=True)))
    try:
        shards = [files.record(path, Plan) for path in paths]
        if any(map(why_invalid_plan, shards)) or merged_plan(shards, plan.merged).model_dump() != plan.model_dump():
            raise BrokenError(PLAN, "is not the plan that its shards make up")
    except BrokenError as error:
        files.problems.setdefault(error.path, error.problem)
        return {}
    except ProctorError:
        files.problems[PLAN] = "joins shards that are not of one run"
        return {}
    pairs = zip(shards, plan.merged, strict=True)
    return {(task.id, seed): [digest] for shard, digest in pairs for task, seed in shard.attempts()}


def _check_reports(files: Inventory, digests: list[str]) -> None:
    """Checks the numbered reports that an imported run was made from."""
    stored = {path.partition("_")[0]: path for path in files.unnamed()}
    for number, digest in enumerate(digests, 1):
        start = f"{_REPORTS}/{number:0{len(str(len(digests)))}}"
        files.expect({stored.get(start, f"{start}_*"): digest})


def _by_attempt(problems: dict[str, str], planned: set[str]) -> dict[str, str]:
    """Combines the problems with the files of an unplanned attempt into one."""
    if not problems:
        return {}
    # A task's id may hold a number, so its folder can look like an attempt's.
    known = planned | {folder for place in planned for folder in _folders_above(place)}
    merged = {}
    for path, problem in problems.items():
        unplanned = [folder for folder in _folders_above(path) if _AN_ATTEMPT.fullmatch(folder) and folder not in known]
        if unplanned:
            merged[unplanned[0]] = "is an attempt that the plan does not have"
        else:
            merged[path] = problem
    return merged


def _folders_above(path: str) -> Iterator[str]:
    """Yields the folders that hold a path, from the top down."""
    return accumulate(path.split("/")[:-1], "{}/{}".format)


def _notes(attempts: list[Examined], harmless: list[str]) -> list[str]:
    attempts_by_note = grouped((note, f"({attempt.name})") for attempt in attempts for note in attempt.notes)
    notes = [f"{what}: {first_few(names)}." for what, names in attempts_by_note.items()]
    if harmless:
        names = first_few([quoted(path, 120) for path in harmless])
        notes.insert(0, f"Passed over what zipping, a file manager or a crash left: {names}.")
    return notes[:_MAX_NOTES]
