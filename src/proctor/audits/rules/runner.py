"""Applies every registered rule to an attempt."""

import logging

from proctor.audits.case import AuditCase
from proctor.audits.rules.evidence.evidence import Evidence
from proctor.audits.rules.facts import Fact, Place
from proctor.audits.rules.record import IncompleteRecord
from proctor.audits.rules.rule import RULES, Rule
from proctor.core.errors import ProctorError, explain
from proctor.records.audits import Finding
from proctor.records.events import EVENTS

_log = logging.getLogger(__name__)


def apply_rules(case: AuditCase) -> tuple[list[Finding], list[str]]:
    """Returns the rules' findings, and notes on what they could not check.

    An error becomes a finding: an odd record or a faulty rule must neither pass nor stop the rest of the audit.
    """
    evidence = Evidence(case)
    rules = {name: _create(name, evidence) for name in RULES.names()}
    _log.info("Applying %d rules to %r, seed %d", len(rules), case.attempt.task, case.attempt.seed)

    def fail(subject: str, error: Exception) -> None:
        message = f"{subject} could not finish: {explain(error)}"
        rules[IncompleteRecord.id].report("needs_review", message, Place(EVENTS, None, ""))
        _log.info("%s raised %s", subject, type(error).__name__)

    def emit(fact: Fact) -> None:
        for rule in rules.values():
            try:
                rule.observe(fact)
            except Exception as error:
                fail(f"The rule {rule.id}", error)

    try:
        evidence.gather(emit)
    except (OSError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        fail("The rules", error)
    else:
        for rule in rules.values():
            try:
                rule.finalize()
            except Exception as error:
                fail(f"The rule {rule.id}", error)
    findings = [finding for rule in rules.values() for finding in rule.findings()]
    return findings, [note for rule in rules.values() for note in rule.notes]


def _create(name: str, evidence: Evidence) -> Rule:
    rule = RULES.get(name)
    if not (isinstance(rule, type) and issubclass(rule, Rule) and getattr(rule, "id", None) == name):
        raise ProctorError(
            f"The audit rule '{name}' must be a subclass of Rule whose id is '{name}'. Fix or uninstall its package."
        )
    return rule(evidence)
