import proctor
from support.tasks import ANSWERS, HAND_IN_SAMPLE, SAMPLE_SCORE, hand_in


def test_each_change_is_kept_with_its_time_and_graded_afterwards(home, task):
    steps = [HAND_IN_SAMPLE, HAND_IN_SAMPLE, hand_in(ANSWERS), hand_in("broken"), HAND_IN_SAMPLE]
    (attempt,) = proctor.run(task, command="; sleep 1; ".join(steps)).attempts
    assert [(each.status, each.score) for each in attempt.snapshots] == [
        ("scored", SAMPLE_SCORE),
        ("scored", 0),
        ("invalid", None),
        ("scored", SAMPLE_SCORE),
    ]
    assert (attempt.path / attempt.snapshots[1].path).read_text() == ANSWERS
    assert 2 < attempt.snapshots[1].seconds < attempt.snapshots[2].seconds
    assert attempt.score == SAMPLE_SCORE


def test_snapshots_follow_no_link(home, task):
    command = f"ln -s {task}/private/answers.csv /home/submission/submission.csv; sleep 1"
    assert proctor.run(task, command=command).attempts[0].snapshots == []


def test_past_half_the_cap_snapshots_are_spread_and_the_last_is_kept(home, task, monkeypatch):
    monkeypatch.setattr("proctor.runner.snapshots.MAX_SNAPSHOTS", 4)
    (attempt,) = proctor.run(task, command="; sleep 0.8; ".join(map(hand_in, "abcde")), time=600).attempts
    assert [(attempt.path / each.path).read_text() for each in attempt.snapshots] == ["a", "b", "e"]
