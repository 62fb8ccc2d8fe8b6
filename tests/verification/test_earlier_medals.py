"""Runs whose medals were given before summary rows and trivial scores were excluded."""

from pathlib import Path

import pytest

import proctor
from support.tasks import hand_in, write_task

MAE = "def grade(submission, answers):\n    return (submission.y - answers.y).abs().mean()\n"
WITH_TOTAL = "team,score\n" + "".join(f"t{at},0.{at}\n" for at in range(1, 10)) + "Total,4.5\n"


def stored_run(monkeypatch, command, anchors="[anchors]\ntrivial = 1.0", **files):
    """Runs as the earlier rule would: no row is a summary, and every score beats the trivial one."""
    task = write_task(Path("toy"), extra=anchors, files=files)
    with monkeypatch.context() as earlier:
        earlier.setattr("proctor.tasks.leaderboard.summary_rows", lambda *given: [])
        earlier.setattr("proctor.tasks.leaderboard.Leaderboard.mistake", lambda *given: None)
        earlier.setattr("proctor.grading.ranking._unbeaten_floor", lambda *given: None)
        return proctor.run(task, command=hand_in(command), out="run")


@pytest.mark.parametrize(
    ("submission", "files", "before", "after"),
    [
        ("id,y\n1,0\n2,0\n3,0\n4,0\n", {"leaderboard.csv": "score\n3\n4\n"}, "gold", None),
        ("id,y\n1,0\n2,0\n3,0\n4,0\n", {"leaderboard.csv": "score\n3\n4\n", "grade.py": MAE}, "gold", None),
        ("id,y\n1,1\n2,2\n3,3\n4,5.5\n", {"leaderboard.csv": WITH_TOTAL}, "bronze", None),
    ],
)
def test_it_is_no_fault_and_regrade_corrects_it(home, monkeypatch, submission, files, before, after):
    run = stored_run(monkeypatch, submission, **files)
    assert b'"medal": "%b"' % before.encode() in (run.attempts[0].path / "result.json").read_bytes()
    first = proctor.verify(run.path)
    assert (first.verdict, first.faults) == ("intact", [])
    assert "earlier rule. Its medal is now none. `proctor regrade`" in first.attempts[0].detail
    assert [row.added for _ in range(2) for row in proctor.regrade(run.path)] == [True, False]
    assert proctor.read_run(run.path).attempts[0].medal == after
    second = proctor.verify(run.path)
    assert (second.verdict, second.digest) == ("verified", first.digest)


def test_a_leaderboard_on_another_scale_is_named_until_it_is_mended(home, monkeypatch):
    run = stored_run(monkeypatch, "id,y\n1,1\n2,2\n3,3\n4,6\n", **{"leaderboard.csv": "score\n200\n300\n"})
    verification = proctor.verify(run.path)
    assert (verification.verdict, run.attempts[0].medal) == ("intact", "gold")
    assert "same unit" in verification.attempts[0].detail
    Path("toy/leaderboard.csv").write_text("score\n0.2\n0.3\n")
    proctor.regrade(run.path)
    assert proctor.read_run(run.path).attempts[0].medal is None


def test_a_withdrawn_medal_leaves_the_plain_report(home, monkeypatch):
    run = stored_run(monkeypatch, "id,y\n1,0\n2,0\n3,0\n4,0\n", anchors="", **{"leaderboard.csv": "score\n3\n4\n"})

    def rates():
        (group,) = proctor.report(run.path).groups
        return group.any_medal.mean, group.above_median.mean

    assert rates() == (1, 1)
    proctor.regrade(run.path)
    assert rates() == (0, 0)


def test_a_later_grade_with_another_score_counts_only_if_asked(home):
    task = write_task(Path("toy"), files={"leaderboard.csv": "score\n0.1\n0.2\n"})
    run = proctor.run(task, command=hand_in("id,y\n1,1\n2,2\n3,3\n4,6\n"), out="run")
    (task / "private/answers.csv").write_text("id,y\n1,1\n2,2\n3,3\n4,6\n")
    proctor.regrade(run.path)
    assert [proctor.report(run.path, regraded=each).groups[0].any_medal.mean for each in (False, True)] == [0, 1]
