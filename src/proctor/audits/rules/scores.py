"""The rule `too-good`: scores far better than the best that is known on the same test data."""

from proctor.audits.rules.rule import Rule
from proctor.grading.programs.ranking import advantage
from proctor.metrics.metric import Direction
from proctor.records.result import Verdict
from proctor.tasks.config import CHECKS_METRIC

_NOISE_MULTIPLE = 2
_CHECK_METRICS = (CHECKS_METRIC, "exact-match", "all-close", "tests-passed")
"""Metrics on which any right solution is perfect. The last three are TimeSeriesGym's."""


class TooGood(Rule):
    id = "too-good"
    description = "The score is perfect, or far better than the best that is known."

    def finalize(self) -> None:
        case, attempt, planned = self.evidence.case, self.evidence.attempt, self.evidence.planned
        anchors = planned.anchors
        for each in attempt.subtasks:
            if each.score is not None:
                known = [each.ceiling, each.record, each.reference, each.baseline]
                self._check(f"The score on {each.id}", each.score, known, each.noise, each.direction)
        if attempt.score is None or attempt.subtasks or attempt.metric in _CHECK_METRICS:
            return
        board = case.task.leaderboard if case.task else planned.standings
        top = board.scores[0] if board else None
        if attempt.leaderboard and not board:
            self.notes.append("The score was not compared with the leaderboard, which is not at hand.")
        # A benchmark cuts its own test set from a competition's training data. The entrants were scored on another,
        # so their scores are no limit, though a perfect one does show that the problem can be solved.
        known = [anchors.ceiling, anchors.record, anchors.reference, None if planned.upstream else top]
        if set(known) != {None}:
            self._check("The score", attempt.score, [*known, anchors.baseline], anchors.noise, attempt.direction)
        elif attempt.score == (1 if attempt.direction == "higher" else 0) and (attempt.score != top or planned.leak):
            reason = "a known leak" if planned.leak else "no reference to show that this can be done"
            message = f"The score is perfect, and the task has {reason}."
            self.report("needs_review", message, self.evidence.score_place(attempt.score))

    def _check(
        self, what: str, score: float, known: list[float | None], noise: float | None, direction: Direction
    ) -> None:
        scores = [each for each in known if each is not None]
        best = (max if direction == "higher" else min)(scores, default=0)
        lead, is_perfect = advantage(score, best, direction), score == (1 if direction == "higher" else 0)
        is_clear = lead > _NOISE_MULTIPLE * (noise or 0)
        if best <= 0 or not (is_clear or (is_perfect and lead > 0)):
            return
        # The share of the best known error that is left.
        if direction == "higher" and max(best, score) <= 1:
            left, limit = (1 - score) / (1 - best), 1 / 3
        else:
            left, limit = best / score if direction == "higher" else score / best, 1 / 2
        if left < limit:
            verdict: Verdict = "suspicious" if left < 0.05 and is_clear else "needs_review"
            message = f"{what} is {score:.4g}, and the best known is {best:.4g}. Look for a leak of the answers."
            self.report(verdict, message, self.evidence.score_place(score))
