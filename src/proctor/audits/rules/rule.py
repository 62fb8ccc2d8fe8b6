"""What a rule is, and how its findings are kept few."""

from proctor.audits.rules.evidence.evidence import Evidence
from proctor.audits.rules.evidence.facts import Fact, Place
from proctor.core.text import printable
from proctor.records.audits import Citation, Finding
from proctor.records.result import Verdict

_MOST_FINDINGS, _MOST_CITATIONS = 5, 3


class Rule:
    """It is shown each fact, and then concludes. It may keep only what does not grow with the transcript."""

    kind: str

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.notes: list[str] = []
        self._found: dict[Verdict, dict[str, list[Place]]] = {"suspicious": {}, "needs_review": {}, "pass": {}}

    def see(self, fact: Fact) -> None:
        return

    def conclude(self) -> None:
        return

    def find(self, verdict: Verdict, message: str, *places: Place) -> None:
        """Findings with one message become one. Each verdict has its own cap, so remarks cannot crowd out the rest."""
        found = self._found[verdict]
        if message not in found and len(found) == _MOST_FINDINGS:
            note = f"Only the first {_MOST_FINDINGS} findings of the kind {self.kind} are listed."
            self.notes += [note] * (note not in self.notes)
            return
        cited = found.setdefault(message, [])
        for place in places:
            if len(cited) < _MOST_CITATIONS and place not in cited:
                cited.append(place)

    def findings(self) -> list[Finding]:
        return [
            Finding(
                source="rules",
                kind=self.kind,
                verdict=verdict,
                message=printable(message),
                citations=[
                    Citation(file=printable(file), line=at, quote=printable(quote)) for file, at, quote in places
                ],
            )
            for verdict, found in self._found.items()
            for message, places in found.items()
        ]
