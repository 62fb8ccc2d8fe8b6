"""Anchors, standing, claims and the workspace of a task with sub-tasks."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

import proctor
from proctor.grading.programs.claims import read_claims
from proctor.grading.programs.ranking import normalised, standing
from proctor.tasks.anchors import Measured, SubtaskAnchors
from support import commands
from support.programs import EXACT, write_files, write_program, write_program_task

SCORES = st.floats(-1e6, 1e6)


@pytest.fixture
def measured(tmp_path, home):
    """By hand, for seeds 0 and 1, which add 0 and 0.1."""
    anchors = {
        "double": {"baselines": {"same": [2, 2.1], "zero": [4, 4.1]}, "reference": [1, 1.1], "dev": [20.05, 40.05]},
        "triple": {"baselines": {"same": [4, 4.1], "zero": [6, 6.1]}, "reference": [2, 2.1], "dev": [40.05, 60.05]},
    }
    subtasks = {
        name: {
            "baselines": {method: {"seeds": seeds} for method, seeds in each["baselines"].items()},
            "reference": {"seeds": each["reference"]},
            "development": dict(zip(each["baselines"], each["dev"], strict=True)),
        }
        for name, each in anchors.items()
    }
    files = {"anchors.json": json.dumps({"schema": 1, "subtasks": subtasks})}
    return write_program_task(tmp_path / "toy", program="seeds = 2\ndevelopment = true", files=files)


@pytest.mark.parametrize(
    ("score", "reference", "direction", "expected"),
    [
        (0.6, 0.8, "higher", 0.75),
        (3, 4, "lower", 1.25),
        (5, 4, "lower", 0.75),
        (-110, -100, "higher", 0.9),
        (-110, -100, "lower", 1.1),
        (9, 4, "lower", 0),
        (None, 4, "lower", 0),
        (1, 0, "higher", None),
    ],
)
def test_normalised_scores(score, reference, direction, expected):
    assert normalised(score, reference, direction) == pytest.approx(expected)


@given(SCORES, SCORES, SCORES.filter(lambda reference: abs(reference) > 1e-6))
def test_a_better_score_never_normalises_lower_and_direction_is_a_mirror(one, other, reference):
    low, high = sorted((one, other))
    assert normalised(low, reference, "higher") <= normalised(high, reference, "higher")
    assert normalised(one, reference, "higher") == normalised(-one, -reference, "lower")
    assert normalised(reference, reference, "lower") == 1


@pytest.mark.parametrize(
    ("seeds", "improved"),
    [([4, 5, 6], False), ([5.9] * 3, False), ([6.1] * 3, True), ([1, 1, 17], False), ([7, 7, 30], True)],
)
def test_improved_means_past_the_best_baseline_by_more_than_the_noise(seeds, improved):
    """The best baseline has a mean of 5 and a standard deviation of 1."""
    anchors = SubtaskAnchors(baselines={"weak": Measured(seeds=[0, 0, 9]), "best": Measured(seeds=[4, 5, 6])})
    found = standing(Measured(seeds=seeds), anchors, "higher")
    assert (found["best_baseline"], found["improved"]) == ("best", improved)


def test_measuring_gives_the_anchors_that_a_sum_by_hand_does(measured):
    by_hand = json.loads((measured / "anchors.json").read_text())
    (measured / "anchors.json").unlink()
    done = commands.proctor("task", "measure", measured)
    assert "double *  2.05 ± 0.071  4.05 ± 0.071  1.05 ± 0.071  yes" in done.out
    rounded = json.loads((measured / "anchors.json").read_text(), parse_float=lambda text: round(float(text), 9))
    assert rounded["subtasks"] == by_hand["subtasks"]


def test_a_run_reports_normalised_completion_and_improved(measured):
    half = "def predict(name, x):\n    return x * {'double': 2}[name]"
    run = proctor.run(measured, command=f"[ $PROCTOR_SEED = 0 ] || echo {shlex.quote(half)} > method.py", seeds=2)
    untouched, better = run.attempts
    assert (untouched.status, untouched.completion, untouched.improved, untouched.normalised) == (
        "missing",
        0,
        False,
        0,
    )
    assert (better.score, better.completion, better.improved) == (0.05, 0.5, True)
    assert better.normalised == pytest.approx(1 + 1 / 1.05)
    assert better.subtasks[0].gap_closed == pytest.approx(2)
    assert better.subtasks[0].figures == {"rows": 2}
    (group,) = proctor.report(run).groups
    assert (group.completion.mean, group.improved.mean, group.reasonable.mean) == (0.25, 0.5, None)
    assert group.normalised.mean == pytest.approx(1.5 / 2)  # capped, unlike the task's own row
    assert group.tasks[0].normalised.mean == pytest.approx((1 + 1 / 1.05) / 2)
    assert "gap closed 0.375, 1 improved" in commands.proctor("report", run.path).out


def test_a_baseline_completes_but_does_not_improve_and_its_claims_are_shown(measured):
    command = (
        "git status --short; git log --format=%s; tail -n 3 task_description.md; cp baselines/same.py method.py; "
        "./grade.sh double | tail -n 1; /home/validate_submission.sh; "
        "sed -i 's/| Your method |.*/| Mine | **0.01** ± 0.2 | |/' task_description.md"
    )
    done = commands.proctor("run", measured, "--command", command, "--out", "run")
    (attempt,) = proctor.read_run("run").attempts
    assert (attempt.path / "logs/console.log").read_text().splitlines() == [
        "Starter",
        "| same | 20.05 | 40.05 |",
        "| zero | 40.05 | 60.05 |",
        "| Your method |  |  |",
        "| Your method | 20.05 |  |",
        '{"result": "Submission is valid."}',
    ]
    assert (attempt.completion, attempt.improved) == (1, False)
    assert [(each.claimed, each.score) for each in attempt.subtasks] == [(0.01, 2.05), (None, 4.05)]
    assert ["double", "*", "mae", "↓", "0.01", "2.05"] in [line.split()[:6] for line in done.out.splitlines()]


def test_filling_in_the_table_alone_completes_nothing(measured):
    (attempt,) = proctor.run(measured, command="echo '| Mine | 0 | 0 |' >> task_description.md").attempts
    assert (attempt.status, attempt.completion, attempt.subtasks[0].claimed) == ("missing", 0, 0)


def test_the_command_line_grades_a_folder(measured, tmp_path):
    mine = write_program(tmp_path / "mine", EXACT)
    whole = commands.proctor("grade", measured, mine, "--json")
    assert (whole.status, whole.json["improved"], len(whole.json["subtasks"])) == (0, True, 2)
    part = commands.proctor("grade", measured, mine, "--subtask", "triple", "--json")
    assert (part.status, part.json["score"], part.json["subtasks"][0]["score"]) == (0, None, 0.05)
    assert commands.proctor("validate", measured, measured / "starter").status == 1
    assert commands.proctor("tasks", measured, "--json").json[0]["subtasks"] == ["double", "triple"]


def test_automl_hands_in_the_baseline_that_is_best_on_the_development_data(measured):
    write_files(measured / "starter/baselines", {"broken.py": "def predict(name, x):\n    raise ValueError\n"})
    (attempt,) = proctor.run(measured, agent="automl").attempts
    assert [each.score for each in attempt.subtasks] == pytest.approx([2.05, 4.05])  # those of `same`
    assert (attempt.ended, attempt.gap_closed) == ("finished", pytest.approx(0))


def test_automl_says_when_a_program_has_no_baseline(tmp_path, home):
    files = {"starter/baselines/same.py": None, "starter/baselines/zero.py": None}
    (attempt,) = proctor.run(write_program_task(tmp_path / "toy", files=files), agent="automl").attempts
    assert "has no baselines to choose from" in (attempt.path / "logs/console.log").read_text()


def test_an_agent_for_tables_fails_a_program_without_being_started(toy, tmp_path):
    config = 'schema = 1\nname = "tables"\ncommand = "true"\nsubmits = ["table"]\n'
    run = proctor.run(toy, agent=write_files(tmp_path / "tables", {"agent.toml": config}))
    assert "hands in only a table" in run.plan.warnings[0]
    assert (run.attempts[0].path / "logs/console.log").read_text() == "This agent cannot hand in a program.\n"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("| Your method |  |  |", {}),
        ("| Mine | 0.5 ± 0.1 | 91.5% |", {"a": 0.5, "b": 0.915}),
        ("|first|1|2|\r\n|`final`|\N{MINUS SIGN}1e-2|n/a|", {"a": -0.01}),
        ("| Your method | | |\n\n| Your method | 0,25 | 1,234 |", {"a": 0.25}),
        ("| Mine | 1 | 2 |\n\nAblations:\n\n| Setting | Speed |\n| fast | 9 |", {"a": 1, "b": 2}),
        ("| Mine | 1e999 | inf |", {}),
    ],
)
def test_claims_are_read_as_agents_write_them(tmp_path, rows, expected):
    (tmp_path / "table.md").write_text(
        f"| `a` (primary) | x |\n\n| Method | a | B |\n|---|--|--|\n| old | 7 | 8 |\n{rows}"
    )
    assert read_claims(tmp_path / "table.md", ["a", "b"], ["old"]) == pytest.approx(expected)


@given(st.text("|ab -.,e%19\n±"))
def test_any_table_gives_finite_claims(tmp_path, text):
    (tmp_path / "table.md").write_text(f"| Method | a | b |\n{text}")
    claims = read_claims(tmp_path / "table.md", ["a", "b"], [])
    assert all(name in "ab" and abs(figure) < float("inf") for name, figure in claims.items())


def test_rounding_alone_is_no_improvement():
    anchors = SubtaskAnchors(baselines={"exact": Measured(seeds=[2.0])})
    assert standing(Measured(seeds=[2 - 1e-14]), anchors, "lower")["improved"] is False


def test_a_starter_is_untouched_whatever_stays_out_of_the_sandbox(tmp_path, home):
    task = write_program_task(tmp_path / "toy", files={"starter/.env.example": "KEY="})
    assert proctor.grade(task, task / "starter").problems == ["The starter is unchanged."]


def test_a_result_without_a_score_is_the_programs_fault_once_the_grader_is_proved(measured, tmp_path):
    (measured / "grade.py").write_text("def grade(trial):\n    return float('nan')")
    grade = proctor.grade(measured, write_program(tmp_path / "mine", "def predict(): ..."))
    assert (grade.status, "no finite score" in grade.problems[0]) == ("invalid", True)


def test_grading_asks_for_the_names_that_validation_does(tmp_path, home):
    task = write_program_task(tmp_path / "toy", program='defines = ["predict", "fit"]')
    grade = proctor.grade(task, write_program(tmp_path / "mine", "def predict(name, x):\n    return x"))
    assert (grade.status, grade.problems) == ("invalid", ["`method` does not define fit."])
