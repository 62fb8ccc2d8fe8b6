"""What `task check` says of a ceiling and a record."""

import json

import pytest

import proctor
from proctor.authoring.checks.checker import check_task
from proctor.grading.anchors.measure import fresh_instance
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.instances import choose_instance
from support.programs import write_program_task
from support.tasks import write_task

_PREPARE = """
import random

def prepare(raw, public, private, seed):
    chance = random.Random(seed)
    rows = [(at, chance.randrange(10**9)) for at in range(400)]
    (public / "test.csv").write_text("id,x\\n" + "".join(f"{at},{x}\\n" for at, x in rows))
    (public / "sample_submission.csv").write_text("id,y\\n" + "".join(f"{at},0\\n" for at, _ in rows))
    (private / "answers.csv").write_text("id,y\\n" + "".join(f"{at},{x % 1000}\\n" for at, x in rows))
"""


def off_by(error):
    return (
        "rows = [line.strip().split(',') for line in open('/home/data/test.csv')][1:]\n"
        f"text = ''.join(f'{{at}},{{int(x) % 1000 + {error}}}\\n' for at, x in rows)\n"
        "open('/home/submission/submission.csv', 'w').write('id,y\\n' + text)\n"
    )


def table(tmp_path, anchors, baseline=64, **files):
    solutions = {"solutions/baseline.py": off_by(baseline), "solutions/record.py": off_by(4), "prepare.py": _PREPARE}
    keys = {"score": 'scale = "log"\nexact = true', "extra": f"[anchors]\n{anchors}"}
    return write_task(tmp_path / "toy", answers=None, files=solutions | files, **keys)


def findings(folder, check, **options):
    done = check_task(proctor.load_task(folder), choose_sandbox(), **options)
    return [(each.status, each.detail) for each in done.findings if each.check in check.split()]


def test_a_record_is_run_only_on_request(tmp_path, home):
    task = table(tmp_path, "record = 4")
    assert findings(task, "gap record") == [
        ("ok", "It runs from the baseline, 64, to the record, 4, on a log scale."),
        ("skipped", "Its code was not run. --record runs it."),
    ]
    assert "record" not in json.loads((task / "anchors.json").read_text())["anchors"]
    confirmed = ("ok", "Its code scores 4 and closes 1.000, where the record, 4, closes 1.000.")
    assert findings(task, "record", record=True) == [confirmed]


@pytest.mark.parametrize(
    ("anchors", "said"),
    [
        ("record = 1", "Its code scores 4 and closes 0.667, where the record, 1, closes 1.000."),
        ("ceiling = 5\nrecord = 4", "The record anchor (4) beats the ceiling (5)."),
        ("ceiling = 8", "Its code scores 4, which beats the ceiling."),
        ("record = 70", "The record (70) is no better than the baseline (64), so there is no gap to close."),
    ],
)
def test_a_wrong_target_fails(tmp_path, home, anchors, said):
    status, detail = findings(table(tmp_path, anchors), "gap record", record=True)[-1]
    assert (status, detail[: len(said)]) == ("failed", said)


def test_on_a_fresh_instance_the_record_keeps_its_lead(tmp_path, home):
    task = table(tmp_path, "record = 4", "int(x) % 1000 / 8")
    findings(task, "gap")
    standard = proctor.load_task(task)
    instance = choose_instance("a secret of the test")
    fresh = fresh_instance(standard, instance, choose_sandbox()).anchors
    assert fresh.baseline != standard.anchors.baseline
    assert fresh.record / fresh.baseline == pytest.approx(4 / standard.anchors.baseline)
    assert [status for status, _ in findings(task, "record", instance=instance, record=True)] == ["ok"]


def test_a_program_needs_no_reference_and_has_its_noise_as_a_share_of_the_gap(tmp_path, home):
    # With its two seeds, the baseline scores 2 and 2.1, and the record 1 and 1.1: an error of 0.05 in a gap of 1.
    files = {
        "solutions/reference/method.py": None,
        "starter/baselines/zero.py": None,
        "solutions/record/method.py": "def predict(name, x):\n    return 1.5 * x\n",
    }
    extra = '[[subtasks]]\nid = "double"\nprimary = true\nrecord = 1.05'
    task = write_program_task(tmp_path / "toy", program="seeds = 2", extra=extra, files=files)
    found = findings(task, "anchors gap record noise", record=True)
    assert {status for status, _ in found} == {"ok"}
    assert ("ok", "In units of gap_closed it is ± 0.05, and at most ± 0.071 for a difference.") in found


def test_a_tables_record_can_be_a_folder_with_a_build_script(tmp_path, home):
    folder = {"solutions/record/build.py": "import model", "solutions/record/model.py": off_by(4)}
    task = table(tmp_path, "record = 4", **folder)
    (task / "solutions/record.py").unlink()
    assert findings(task, "record", record=True) == [
        ("ok", "Its code scores 4 and closes 1.000, where the record, 4, closes 1.000.")
    ]
    assert proctor.run(task, agent="reference", env={"SOLUTION": "record"}).attempts[0].score == 4
    (task / "solutions/record/build.py").unlink()
    ((status, detail),) = findings(task, "record", record=True)
    assert (status, "needs a build.py" in detail) == ("failed", True)


def test_a_programs_record_is_built_before_it_is_graded(tmp_path, home):
    files = {
        "solutions/reference/method.py": None,
        "solutions/record/build.py": "open('weights.py', 'w').write('FACTOR = 1.5')",
        "solutions/record/method.py": "from weights import FACTOR\ndef predict(name, x):\n    return FACTOR * x\n",
    }
    extra = '[[subtasks]]\nid = "double"\nprimary = true\nrecord = 1.0'
    task = write_program_task(tmp_path / "toy", extra=extra, files=files)
    assert [status for status, _ in findings(task, "record", record=True)] == ["ok"]
    assert not (task / "solutions/record/weights.py").exists()
    assert proctor.run(task, agent="reference", env={"SOLUTION": "record"}).attempts[0].gap_closed == 1
    with pytest.raises(proctor.ProctorError, match=r"no solution 'reference'\. Give --env SOLUTION=record"):
        proctor.run(task, agent="reference")
