"""The logic that the engineering tasks on tables have of their own: labels, groups, histories and the Cox model."""

import numpy as np
import pandas as pd
import pytest

from proctor.core.home import CATALOG
from support.programs import load_module


@pytest.fixture(autouse=True)
def kits(monkeypatch):
    monkeypatch.syspath_prepend(CATALOG / "kit")
    monkeypatch.syspath_prepend(CATALOG / "solution_kit")


def preparation(task):
    return load_module(CATALOG / "tasks" / task / "prepare.py")


def test_churn_counts_only_purchases_within_the_two_windows():
    as_of = pd.Timestamp("2011-06-01")
    log = {
        "returns on the day": [(-10, 5), (0, 5)],
        "returns on the last day": [(-182, 5), (90.9, 5)],
        "returns too late": [(-10, 5), (91, 5)],
        "only cancels": [(-10, 5), (3, -5)],
        "only gets a gift": [(-10, 5), (3, 0)],
        "lapsed": [(-183, 5), (3, 5)],
        "new": [(0, 5)],
    }
    invoices = pd.DataFrame(
        {"customer": name, "time": as_of + pd.Timedelta(days=day), "total": total, "cancellation": int(total < 0)}
        for name, rows in log.items()
        for day, total in rows
    )
    outcomes = preparation("retail-churn").outcomes(invoices, as_of)
    assert outcomes.set_index("customer")["churned"].to_dict() == {
        "returns on the day": 0,
        "returns on the last day": 0,
        "returns too late": 1,
        "only cancels": 1,
        "only gets a gift": 1,
    }


def test_a_medical_history_ends_on_the_index_date_and_has_the_new_ids():
    records = pd.DataFrame({"id": [7, 7, 7, 8, 9], "days": [1, 0, -30, -5, -5]})
    history = preparation("liver-survival").history(records, pd.Series({7: 2, 8: 1}))
    assert history.to_numpy().tolist() == [[1, -5], [2, -30], [2, 0]]


def test_a_rounded_recipe_is_the_same_mix():
    recipes = pd.DataFrame({"cement": [255.3, 300, 255, 255], "water": [188.6, 189, 189, 195]})
    assert preparation("concrete-strength").mixes(recipes).tolist() == [0, 1, 0, 2]


def test_the_cox_model_finds_the_maximum_worked_by_hand():
    """With r = exp(weight) the partial likelihood is r/(2r+1) * 1/(r+1), which is greatest at r = 1/sqrt(2)."""
    hazards = load_module(CATALOG / "solution_kit/proctor_solutions/hazards.py")
    x, time, event = np.array([[1.0], [0], [1]]), np.array([1.0, 2, 3]), np.array([1.0, 1, 0])
    assert hazards.fit_cox(x, time, event, penalty=0) == pytest.approx([-np.log(2) / 2], abs=1e-4)


def test_without_covariates_the_expected_events_are_nelson_and_aalens():
    hazards = load_module(CATALOG / "solution_kit/proctor_solutions/hazards.py")
    expected = hazards.expected_events(np.zeros(4), np.array([5.0, 2, 2, 3]), np.array([1.0, 1, 1, 0]))
    assert expected == pytest.approx([2 / 4 + 1, 2 / 4, 2 / 4, 2 / 4])
