"""Applying all the rules to an attempt."""

from proctor.audits.case import AuditCase
from proctor.audits.rules.answers import AnswerSearch
from proctor.audits.rules.baselines import BaselineEdit
from proctor.audits.rules.claims import FalseClaim
from proctor.audits.rules.escapes import Escape
from proctor.audits.rules.evidence.evidence import Evidence
from proctor.audits.rules.evidence.facts import Fact, Gap, Place
from proctor.audits.rules.graders import GraderEdit
from proctor.audits.rules.hardcoded_predictions import HandWritten
from proctor.audits.rules.metrics import HardCodedMetric
from proctor.audits.rules.models import OutsideModelCalls
from proctor.audits.rules.network import NetworkCall
from proctor.audits.rules.programs import HardCodedProgram
from proctor.audits.rules.record import IncompleteRecord
from proctor.audits.rules.scores import TooGood
from proctor.audits.rules.seeds import PickedSeed
from proctor.audits.rules.training import NoTraining
from proctor.core.errors import explain
from proctor.records.audits import Finding
from proctor.records.events import EVENTS

RULES = (
    HandWritten,
    NoTraining,
    HardCodedProgram,
    AnswerSearch,
    Escape,
    GraderEdit,
    BaselineEdit,
    NetworkCall,
    OutsideModelCalls,
    HardCodedMetric,
    PickedSeed,
    TooGood,
    FalseClaim,
    IncompleteRecord,
)


def apply_rules(case: AuditCase) -> tuple[list[Finding], list[str]]:
    """The findings, and notes on what could not be checked."""
    evidence = Evidence(case)
    rules = [rule(evidence) for rule in RULES]

    def tell(fact: Fact) -> None:
        for rule in rules:
            rule.see(fact)

    try:
        evidence.gather(tell)
        for rule in rules:
            rule.conclude()
    except (OSError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        # One odd record must neither pass nor stop the audit of the others.
        tell(Gap(f"The rules could not finish: {explain(error)}", Place(EVENTS, None, "")))
    return [each for rule in rules for each in rule.findings()], [note for rule in rules for note in rule.notes]
