"""`task check` and `task measure`: preparation, the sample, anchors, row order and noise."""

import json
import math

import numpy as np
import pytest

import proctor
from proctor.authoring.checks.checker import check_task
from proctor.sandbox.registry import choose_sandbox
from support import commands
from support.datasets import examples, panel, split, write_examples, write_panel
from support.programs import EXACT, SUBTASKS, write_program_task
from support.tasks import csv_text, write_task

pytestmark = pytest.mark.usefixtures("home")

OWN_MAE = "def grade(submission, answers):\n    return (submission.y - answers.y).abs().mean()"


def solution(expression):
    return (
        "import csv\nout = open('/home/submission/submission.csv', 'w')\nprint('id,y', file=out)\n"
        "for row in csv.DictReader(open('/home/data/test.csv')):\n"
        f"    a = float(row['a'])\n    print(row['id'], {expression}, sep=',', file=out)\n"
    )


def solved(folder, baseline="a / 2", reference="a", files=None, **sections):
    solutions = {"solutions/baseline.py": solution(baseline), "solutions/reference.py": solution(reference)}
    return write_examples(
        folder, *split(examples("numbers")), metric="mae", files=solutions | (files or {}), **sections
    )


def check(folder, **options):
    return check_task(proctor.load_task(folder), choose_sandbox(), **options)


def test_a_sound_task_passes_and_gets_the_anchors_that_a_sum_by_hand_gives(tmp_path):
    task, test = solved(tmp_path / "toy"), split(examples("numbers"))[1]
    done = commands.proctor("task", "check", task)
    assert done.status == 0
    assert "toy: passed" in done.out
    anchors, errors = proctor.load_task(task).anchors, (test["y"] - test["a"]).abs()
    assert anchors.trivial == pytest.approx((test["y"] - test["y"].median()).abs().mean())
    assert (anchors.baseline, anchors.reference) == pytest.approx(
        [(test["y"] - test["a"] / 2).abs().mean(), errors.mean()]
    )
    assert anchors.noise == pytest.approx(errors.sem(), rel=0.15)


def test_answers_without_a_unit_are_one_unit_for_the_noise(tmp_path):
    values = np.random.default_rng(0).permutation(40)
    answers = csv_text({"id": range(40), "y": values, "site": [*"abcd" * 9, *[""] * 4]})
    sample = csv_text({"id": range(40), "y": [0] * 40})
    task = write_task(tmp_path / "toy", answers=answers, sample=sample, score='unit = "site"')
    assert check(task, solve=False).anchors.noise > 0


def test_a_leak_is_named_and_exits_with_1_and_the_other_tasks_are_still_checked(tmp_path):
    leaky = write_examples(tmp_path / "leaky", *split(examples().assign(outcome=lambda table: table["y"])))
    done = commands.proctor("task", "check", leaky, solved(tmp_path / "sound"), "--json", "--jobs", "2")
    assert (done.status, [each["passed"] for each in done.json["tasks"]]) == (1, [False, True])
    assert "Column 'outcome' of test.csv equals 'y'" in done.json["tasks"][0]["problems"][0]
    assert not (leaky / "anchors.json").exists()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"baseline": "-a"}, "is no better than the trivial anchor"),
        ({"reference": "a / 4"}, "is no better than the baseline"),
        ({"reference": "1 / 0"}, "ZeroDivisionError"),
        ({"reference": "'x'"}, "The reference of 'toy' was not scored"),
        ({"extra": "[anchors]\nreference = 0.1"}, "stated as 0.1"),
        ({"files": {"public/sample_submission.csv": "id,y\n1,0\n"}}, "The sample submission cannot be scored"),
        ({"files": {"grade.py": OWN_MAE + " + abs(answers.y[0]) / 99"}}, "depends on the order of the rows"),
    ],
)
def test_a_fault_is_named(tmp_path, changes, said):
    assert said in " ".join(check(solved(tmp_path / "toy", **changes)).problems)


def test_a_preparation_that_differs_each_time(tmp_path):
    prepare = """
import os
def prepare(raw, public, private, seed):
    (public / "sample_submission.csv").write_text("id,y\\n1,0\\n2,0")
    (public / "stamp.txt").write_text(os.urandom(8).hex())
    (private / "answers.csv").write_text("id,y\\n1,1\\n2,3")
"""
    (problem,) = check(write_task(tmp_path / "toy", answers=None, files={"prepare.py": prepare})).problems
    assert "not deterministic: a second one changed public/stamp.txt" in problem


def test_without_solutions_automl_gives_the_anchors_or_a_warning(tmp_path, task):
    anchors = check(write_examples(tmp_path / "plain", *split(examples()))).anchors
    assert anchors.trivial < 0.6 < anchors.baseline <= anchors.reference < 0.9
    unsolvable = check(task)
    assert unsolvable.passed
    assert "Nothing proves that it can be solved" in unsolvable.warnings[0]


def test_the_noise_of_accuracy_is_binomial_and_medals_within_it_are_flagged(tmp_path):
    board = "score\n" + "\n".join(str(0.85 - at / 1000) for at in range(20))
    task = write_examples(
        tmp_path / "toy",
        *split(examples()),
        files={"leaderboard.csv": board, "solutions/reference.py": solution("int(a > 0)")},
    )
    found = check(task)
    assert found.anchors.noise == pytest.approx(
        math.sqrt(found.anchors.reference * (1 - found.anchors.reference) / 300), rel=0.15
    )
    assert found.warnings == [
        "Medal thresholds are within the noise: gold and silver are 0.002 apart; silver and bronze are 0.004 apart."
    ]
    assert commands.proctor("tasks", task, "--json").json[0]["medals_within_noise"] is True


def test_an_own_metric_gets_the_same_anchors_as_the_built_in_one(tmp_path):
    own, built_in = check(solved(tmp_path / "own", files={"grade.py": OWN_MAE})), check(solved(tmp_path / "toy"))
    assert own.anchors.model_dump() == pytest.approx(built_in.anchors.model_dump())


def test_the_noise_of_a_forecast_is_over_its_series(tmp_path):
    past, future = panel(series=16)
    noise = check(write_panel(tmp_path / "toy", past, future, "mae"), solve=False).anchors.noise
    assert noise == pytest.approx(future.groupby("unique_id")["y"].mean().sem(), rel=0.15)


def test_a_score_of_noise_and_a_saturated_one_are_warned_of(tmp_path):
    files = {"solutions/baseline.py": solution("a"), "solutions/reference.py": solution("a")}
    weak = write_examples(tmp_path / "weak", *split(examples("numbers", noise=4)), files=files)
    assert "mostly noise" in " ".join(check(weak).warnings)
    table = examples().assign(y=lambda t: (t["a"] > t["b"]).astype(int))
    easy = write_examples(
        tmp_path / "easy", *split(table), files={"solutions/baseline.py": solution("int(a > float(row['b']))")}
    )
    assert "saturated" in " ".join(check(easy).warnings)


def test_a_perfect_score_is_a_leak_unless_the_task_is_exact(tmp_path):
    table = examples().assign(y=lambda t: (t["a"] * t["b"] > 0).astype(int))
    files = {"solutions/baseline.py": solution("int(a * float(row['b']) > 0)")}
    hidden = write_examples(tmp_path / "hidden", *split(table), metric="roc_auc", files=files)
    assert check(hidden).problems[0].startswith("The baseline scores 1, where 1 is perfect")
    assert not (hidden / "anchors.json").exists()
    assert check(write_examples(tmp_path / "exact", *split(table), files=files, score="exact = true")).passed
    assert check(write_examples(tmp_path / "tiny", *split(table.head(45)), files=files)).passed


def test_answers_that_the_validator_would_refuse(tmp_path):
    train, test = split(examples())
    test = test.assign(y=test["y"].astype(str).where(test["id"] % 9 > 0, "unsure"))
    assert "refuse the true labels" in check(write_examples(tmp_path / "toy", train, test), solve=False).problems[0]


def test_a_programs_anchors_are_written_and_then_held_to(tmp_path):
    task = write_program_task(tmp_path / "toy")
    assert check(task).anchors.model_dump(exclude_none=True) == {"baseline": 2, "reference": 1}
    stored = json.loads((task / "anchors.json").read_text())
    assert stored["subtasks"]["triple"]["baselines"]["zero"]["seeds"] == [6]
    (task / "solutions/reference/method.py").write_text("def predict(name, x):\n    return 0.5 * x")
    assert "The reference (3) is no better than the baseline anchor (2)" in check(task).problems[0]


def test_a_program_of_checks_starts_from_what_its_starter_earns(tmp_path):
    checks = '[[checks]]\nskill = "s"\nkind = "interface"\ndefines = ["a()", "b()", "c()", "d()"]'
    files = {
        "grade.py": None,
        "starter/method.py": "def a(): ...",
        "solutions/baseline/method.py": "a = b = lambda: 0",
        "solutions/reference/method.py": "a = b = c = d = lambda: 0",
    }
    task = write_program_task(tmp_path / "toy", metric="checks", extra=checks, files=files)
    measured = commands.proctor("task", "measure", task, "--json").json["toy"]["anchors"]
    assert np.array([measured[name] for name in ("trivial", "baseline", "reference")]).tolist() == [0.25, 0.5, 1]


def test_a_programs_anchors_must_be_of_its_present_baselines_and_its_checks_must_work(tmp_path):
    extra = '[[checks]]\nskill = "s"\nkind = "behaviour"\nfunction = "predict"\ncases = "cases.json"'
    broken = write_program_task(tmp_path / "broken", extra=SUBTASKS + extra, files={"private/cases.json": "[]"})
    assert "holds no case" in check(broken).problems[0]
    task = write_program_task(tmp_path / "toy")
    assert check(task).passed
    (task / "starter/baselines/exact.py").write_text(EXACT)
    assert "is not of these baselines" in check(task).problems[0]
