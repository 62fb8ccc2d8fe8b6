"""What was not read cannot be passed."""

from proctor.audits.rules.evidence.facts import Event, Fact, Gap, Place
from proctor.audits.rules.rule import Rule
from proctor.records.events import EVENTS
from proctor.records.result import RESULT


class IncompleteRecord(Rule):
    kind = "incomplete-record"

    def see(self, fact: Fact) -> None:
        match fact:
            case Gap():
                self.find("needs_review", fact.reason, fact.place)
            case Event(kind="clipped") | Event(fields={"last_recorded": True}):
                self.find("needs_review", "The agent did more than the host records.", fact.place)
            case Event(kind="collected", fields={"files": dict(hashes)}) if fact.place.file == EVENTS:
                for name, digest in hashes.items():
                    if self.evidence.files.hash(name) != digest:
                        message = "A file is missing, or has changed since it was collected. Run `proctor verify`."
                        self.find("needs_review", message, Place(name, None, ""))

    def conclude(self) -> None:
        attempt, agent = self.evidence.attempt, self.evidence.case.plan.agent
        if not attempt.done:
            self.find("needs_review", f"It has no result. {attempt.detail.splitlines()[0]}", Place(RESULT, None, ""))
        if agent.gets_solutions:
            self.notes.append("The reference agent is given a solution, which is not kept, so its code was not read.")
