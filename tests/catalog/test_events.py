"""The metrics, injectors and generators of the tasks about events, faults and questions."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

import proctor
from proctor.core.home import CATALOG
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.preparation import prepare_task
from support.programs import load_module

pytestmark = pytest.mark.usefixtures("catalog_home")


def module(task, name):
    return load_module(CATALOG / "tasks" / task / f"{name}.py")


def data_of(task):
    return prepare_task(proctor.load_task(task), choose_sandbox())


def test_no_change_point_covers_as_published():
    """The `zero` column of TCPDBench, by the lengths of Brent, JFK, the occupancy and the run log."""
    grade = module("turing-change-points", "grade").grade
    answers = pd.read_csv(data_of("turing-change-points").answers)
    scores = {len(one): grade(one.assign(change=0), one) for _, one in answers.groupby("series")}
    assert scores == pytest.approx({500: 0.266, 468: 0.630, 509: 0.236, 376: 0.304}, abs=5e-4)


def test_covering_weighs_the_annotators_segments():
    covering = module("turing-change-points", "grade").covering
    truth, marks = np.isin(range(10), [4]), np.isin(range(10), [0, 2, 5])
    assert covering(marks, truth) == pytest.approx(0.4 * 2 / 4 + 0.6 * 5 / 6)
    assert covering(truth, truth) == 1


@pytest.mark.parametrize(
    ("marks", "expected"),
    [([15, 45], 1), ([14, 46], 0), ([], 0), (range(15, 26), 2 / 13), ([20, 80], 2 / 4)],
    ids=["at the tolerance", "past it", "none", "a stretch is one hit", "another stream's"],
)
def test_event_f1(marks, expected):
    rows = np.arange(120)
    answers = pd.DataFrame({"stream": rows // 60, "step": rows % 60, "change": np.isin(rows, [20, 40]).astype(int)})
    submission = answers.assign(change=np.isin(rows, marks).astype(int))
    assert module("exercise-changes", "grade").grade(submission, answers) == pytest.approx(expected)


def test_as_many_events_pair_up_as_in_an_optimal_assignment():
    count_pairs, rng = module("exercise-changes", "grade").count_pairs, np.random.default_rng(0)
    for _ in range(200):
        marks, changes = (rng.choice(80, rng.integers(1, 12), replace=False) for _ in range(2))
        near = np.abs(marks[:, None] - changes) <= 5
        assert count_pairs(marks, changes) == near[linear_sum_assignment(near, maximize=True)].sum()


def test_a_change_is_marked_in_the_middle_of_each_fade_to_another_exercise():
    pieces = {exercise: [np.full((40, 1), float(exercise)) for _ in range(8)] for exercise in (0, 1)}
    stream, changes = module("exercise-changes", "prepare").splice(pieces, np.random.default_rng(0))
    assert changes == list(np.flatnonzero(np.diff(stream[:, 0] > 0.5)) + 1)
    assert 0 < len(changes) < (len(stream) - 40) // 34  # some joins are not changes


def test_a_fault_stays_in_its_span_and_on_the_meters_scale():
    faults, rng = module("household-faults", "faults"), np.random.default_rng(0)
    power = (rng.integers(40, 400, 120) * 0.002).round(3)
    for fault in (faults.SEEN | faults.UNSEEN).values():
        faulty = next(one for _ in range(20) if (one := faults.inject(power, fault, rng)) is not None)
        assert np.ptp(np.flatnonzero(faulty != power)) < 50
        assert faulty.min() >= 0.076
        assert faulty * 500 == pytest.approx((faulty * 500).round())
    assert faults.inject(np.full(120, 0.3), faults.UNSEEN["late"], rng) is None


@pytest.mark.parametrize(
    ("fault", "column", "expected"),
    [
        ("free", "y", [190, 150]),
        ("percent", "y", [5, 25]),
        ("doubled", "y", [20, 100]),
        ("stuck", "y", [10, 10]),
        ("name", "unique_id", ["bull_ring"] * 2),
        ("clock", "ds", list(pd.to_datetime(["2016-10-04 12:30", "2016-10-04 01:00"]))),
    ],
)
def test_a_spell_spoils_one_column(fault, column, expected):
    times = pd.to_datetime(["2016-10-04 12:30", "2016-10-04 13:00"])
    rows = pd.DataFrame({"unique_id": "Bull Ring", "ds": times, "y": [10, 50]})
    spoilt = module("car-park-cleaning", "prepare").spoil_spell(rows, fault, 200)
    assert spoilt[column].tolist() == expected
    assert spoilt.drop(columns=column).equals(rows.drop(columns=column))


def test_the_words_of_a_question_say_nothing_of_its_answer():
    data = data_of("series-questions")
    rows = pd.read_csv(data.public / "test.csv").merge(pd.read_csv(data.answers))
    right = rows.apply(lambda row: row[f"option_{row['answer']}"], axis=1)
    assert rows.groupby(["question", "answer", right]).size().tolist() == [4] * (14 * 4 * 4)


def test_questions_about_the_clock_start_where_they_say():
    questions, times = (
        module("series-questions", "questions"),
        pd.date_range("2020-01-01 05:00", periods=2000, freq="h"),
    )

    def windows(values):
        return questions.Windows(dict.fromkeys(questions.SOURCES, pd.Series(values, times)), np.random.default_rng(0))

    for wanted in range(4):
        sundays, _ = questions.KINDS["weekday"].draw(windows(times.day_name() == "Sunday"), wanted)
        assert list(np.flatnonzero(sundays)) == list(range(24 * wanted, 24 * wanted + 24))
        hours, _ = questions.KINDS["hour"].draw(windows(times.hour), wanted)
        assert hours[0] == pytest.approx(100 * 6 * wanted / 23, abs=0.05)


def test_computed_answers_are_as_worked_by_hand():
    class Fixed:
        def draw(self):
            window = np.full(96, 40.0)
            window[2:9] = [41, 42, 43, 44, 45, 46, 100]  # seven steps up, and then a fall of 60
            window[24:48] = 10
            window[72:96] = [80, 0] * 12
            return window

    kinds = module("series-questions", "questions").KINDS
    expected = {
        "highest": "the first",
        "lowest mean": "the second",
        "spread": "the fourth",
        "fall": "the fourth",
        "crossings": "6 times or more",
        "above": "at most 19",
        "rise": "6 or 7",
    }
    assert {name: kinds[name].options[kinds[name].draw(Fixed(), 0)[1]] for name in expected} == expected


def test_weak_supervision_has_eight_true_labels_and_no_votes_on_test_rows():
    public = data_of("appliance-weak-labels").public
    train, test = pd.read_csv(public / "train.csv"), pd.read_csv(public / "test.csv")
    assert train["appliance"].value_counts().tolist() == [2] * 4
    assert train.filter(like="rule_").nunique().tolist() == [1] * 24
    assert list(test.columns) == ["id", "day", *(f"t{minute}" for minute in range(30))]
