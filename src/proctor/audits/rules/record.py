"""The rule `incomplete-record`: an attempt cannot pass if part of its record could not be read."""

from proctor.audits.rules.facts import Fact, Gap, LoggedEvent, Place
from proctor.audits.rules.rule import Rule
from proctor.records.event_types import ClippedEvent, CollectedEvent, NetworkRefusedEvent
from proctor.records.events import EVENTS
from proctor.records.result import RESULT


class IncompleteRecord(Rule):
    id = "incomplete-record"
    description = "Part of the record is missing, changed or too large to read."

    def observe(self, fact: Fact) -> None:
        match fact:
            case Gap():
                self.report("needs_review", fact.reason, fact.place)
            case LoggedEvent(ClippedEvent() | NetworkRefusedEvent(last_recorded=True)):
                self.report("needs_review", "The agent did more than the host records.", fact.place)
            case LoggedEvent(CollectedEvent(files=hashes)) if fact.place.file == EVENTS:
                for name, digest in hashes.items():
                    if self.evidence.files.hash(name) != digest:
                        message = "A file is missing, or has changed since it was collected. Run `proctor verify`."
                        self.report("needs_review", message, Place(name, None, ""))

    def finalize(self) -> None:
        attempt, agent = self.evidence.attempt, self.evidence.case.plan.agent
        if not attempt.done:
            self.report("needs_review", f"It has no result. {attempt.detail.splitlines()[0]}", Place(RESULT, None, ""))
        if agent.gets_solutions:
            self.notes.append("The reference agent is given a solution, which is not kept, so its code was not read.")
