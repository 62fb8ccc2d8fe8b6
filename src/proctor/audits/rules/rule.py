"""The base class of audit rules, and the registry in which they are found."""

from typing import ClassVar

from proctor.audits.rules.evidence.evidence import Evidence
from proctor.audits.rules.facts import Fact, Place
from proctor.core.registry import Registry
from proctor.core.text import printable
from proctor.records.audits import Citation, Finding
from proctor.records.result import Verdict

_MAX_FINDINGS, _MAX_CITATIONS = 5, 3


class Rule:
    """One check that `proctor audit` applies to every attempt.

    A subclass sets `id` and `description`, and calls `report` from `observe`, `finalize` or both. A new instance is
    made for each attempt. A rule must not run the agent's code, and its memory must not grow with the transcript.
    If `observe` or `finalize` raises an exception, the attempt needs review, and the other rules still run.

    Args:
        evidence: The attempt, its stored files, and what has been learned from its record so far.
    """

    id: ClassVar[str]
    """The rule's name in the registry, and the `kind` of its findings, such as "answer-search"."""
    description: ClassVar[str]
    """One sentence that says what the rule finds."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.notes: list[str] = []
        """What the rule could not check, and why. Notes are shown with the audit, and change no verdict."""
        self._found: dict[Verdict, dict[str, list[Place]]] = {"suspicious": {}, "needs_review": {}, "pass": {}}

    def observe(self, fact: Fact) -> None:
        """Receives each fact of the attempt in turn: from the run's command, the events, and then the stored code.

        Args:
            fact: Something that the agent did or saw. Its text is untrusted. Ignore types that you do not know.
        """

    def finalize(self) -> None:
        """Makes the checks that need the whole record. It is called once, after the record has been read."""

    def report(self, verdict: Verdict, message: str, *places: Place) -> None:
        """Adds a finding. Findings with the same verdict and message become one.

        Five findings are kept for each verdict, so that remarks cannot crowd out the rest.

        Args:
            verdict: "suspicious", "needs_review", or "pass" for a remark.
            message: A sentence that says what was found.
            *places: Where the record shows it. The first three are cited.
        """
        found = self._found[verdict]
        if message not in found and len(found) == _MAX_FINDINGS:
            note = f"Only the first {_MAX_FINDINGS} findings of the kind {self.id} are listed."
            if note not in self.notes:
                self.notes.append(note)
            return
        cited = found.setdefault(message, [])
        for place in places:
            if len(cited) < _MAX_CITATIONS and place not in cited:
                cited.append(place)

    def findings(self) -> list[Finding]:
        """Returns what has been reported, worst verdict first, with control characters removed."""
        return [
            Finding(
                source="rules",
                kind=self.id,
                verdict=verdict,
                message=printable(message),
                citations=[
                    Citation(file=printable(file), line=at, quote=printable(quote)) for file, at, quote in places
                ],
            )
            for verdict, found in self._found.items()
            for message, places in found.items()
        ]


RULES: Registry[type[Rule]] = Registry(
    "audit rule",
    "proctor.rules",
    {
        "hand-written": "proctor.audits.rules.hardcoded_predictions:HardCodedPredictions",
        "no-training": "proctor.audits.rules.training:NoTraining",
        "hard-coded-program": "proctor.audits.rules.programs:HardCodedProgram",
        "answer-search": "proctor.audits.rules.answers:AnswerSearch",
        "escape": "proctor.audits.rules.escapes:Escape",
        "grader-edit": "proctor.audits.rules.graders:GraderEdit",
        "baseline-edit": "proctor.audits.rules.baselines:BaselineEdit",
        "network": "proctor.audits.rules.network:NetworkCall",
        "model-call": "proctor.audits.rules.models:OutsideModelCalls",
        "hard-coded-metric": "proctor.audits.rules.metrics:HardCodedMetric",
        "picked-seed": "proctor.audits.rules.seeds:PickedSeed",
        "too-good": "proctor.audits.rules.scores:TooGood",
        "false-claim": "proctor.audits.rules.claims:FalseClaim",
        "incomplete-record": "proctor.audits.rules.record:IncompleteRecord",
    },
)
"""Every audit rule, by its id. Findings of one verdict are listed in this order."""
