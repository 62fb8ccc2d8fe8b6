"""Whether a task's test set is too small to tell its medals apart."""

from proctor.tasks.anchors import Anchors
from proctor.tasks.leaderboard import Standings

WITHIN_NOISE = "within noise"


def medals_within_noise(standings: Standings | None, anchors: Anchors) -> bool | None:
    """Whether two medals' thresholds are closer than the noise of a score. None if either is not known."""
    if not standings or anchors.noise is None:
        return None
    return min(abs(standings.gold - standings.silver), abs(standings.silver - standings.bronze)) < anchors.noise
