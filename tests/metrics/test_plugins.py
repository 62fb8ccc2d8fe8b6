"""A metric that another package adds."""

import math

import pytest

from proctor.metrics.inputs import Inputs
from proctor.metrics.metric import ERROR, Metric
from proctor.tasks.catalog import load_task
from support.commands import proctor
from support.tasks import HAND_IN_SAMPLE, write_task

MODULE = """
    import numpy as np
    from proctor.metrics.metric import ERROR, Metric

    max_error = Metric(
        lambda given: np.abs(given.predicted - given.truth).max(),
        direction="lower",
        scale=ERROR,
        description="the largest absolute error",
        problem_types=("regression",),
    )
"""
FACTS = {"direction": "lower", "scale": ERROR, "description": "an error", "problem_types": ("regression",)}


@pytest.fixture
def installed(install):
    install("more-metrics", {"proctor.metrics": {"max_error": "more_metrics:max_error"}}, {"more_metrics": MODULE})


def test_it_scores_a_run_which_reports_without_its_package(installed, home, tmp_path):
    task = write_task(tmp_path / "toy", metric="max_error", extra="[anchors]\ntrivial = 1.5\n")
    done = proctor("run", task, "--command", HAND_IN_SAMPLE, "--out", "run", "--json")
    assert done.json["attempts"][0]["score"] == 4  # 0 for the answers 1, 2, 3 and 4
    without = {"PYTHONPATH": ""}
    report = proctor("report", "run", env=without)
    assert (report.status, "max_error" in report.out) == (0, True)
    assert "'max_error' is unknown" in proctor("run", task, "--command", "true", env=without).err


@pytest.mark.parametrize("compute", [lambda given: math.nan, lambda given: 1 / 0, lambda given: None])
def test_a_metric_that_gives_no_number_fails_as_a_value_error(compute):
    with pytest.raises(ValueError, match="the metric"):
        Metric(compute, **FACTS).score(Inputs(None, None))


def test_a_misspelled_fact_is_refused():
    with pytest.raises(ValueError, match="'less' is not one of higher, lower"):
        Metric(len, **FACTS | {"direction": "less"})


def test_a_task_is_made_measured_and_checked_with_it(installed, home, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{row % 17},{row * 37 % 101}\n" for row in range(200)))
    made = proctor("task", "new", "rows.csv", "--target", "y", "--metric", "max_error", "--out", "made")
    assert made.status == 0, made.err
    assert "the largest absolute error. Lower is better." in (tmp_path / "made/description.md").read_text()
    assert proctor("task", "measure", "made").status == 0
    assert "(max_error, lower is better)" in proctor("task", "check", "made").out


def test_its_trivial_anchor_is_found_without_its_help(installed, home, tmp_path):
    task = write_task(tmp_path / "toy", metric="max_error", answers="id,y\n1,1\n2,1\n3,5\n4,9\n")
    assert proctor("task", "measure", task).status == 0
    assert load_task(task).anchors.trivial == 4  # the constant 5, where the mean would give 5


@pytest.mark.parametrize("failure", ["float('nan')", "1 / 0"])
@pytest.mark.parametrize("in_grade_py", [False, True])
def test_its_failure_on_a_valid_file_is_a_grader_fault_as_that_of_a_grade_py_is(
    install, home, tmp_path, failure, in_grade_py
):
    module = MODULE.replace("np.abs(given.predicted - given.truth).max()", failure)
    install("more-metrics", {"proctor.metrics": {"max_error": "more_metrics:max_error"}}, {"more_metrics": module})
    files = {"grade.py": f"def grade(submission, answers):\n    return {failure}\n"} if in_grade_py else {}
    task = write_task(tmp_path / "toy", metric="max_error", files=files)
    sample = task / "public/sample_submission.csv"
    assert proctor("validate", task, sample, "--json").json["status"] == "valid"
    grade = proctor("grade", task, sample, "--json").json
    assert (grade["status"], grade["score"]) == ("grader_error", None)


def test_a_failure_of_its_best_constant_is_explained(install, home, tmp_path):
    module = MODULE.replace("scale=ERROR,", "scale=ERROR, best_constant=lambda given: 1 / 0,")
    install("more-metrics", {"proctor.metrics": {"max_error": "more_metrics:max_error"}}, {"more_metrics": module})
    done = proctor("task", "measure", write_task(tmp_path / "toy", metric="max_error"))
    assert "cannot be scored with max_error: it failed with ZeroDivisionError" in done.err
