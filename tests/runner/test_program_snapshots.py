import io
import json
import tarfile

import pytest

import proctor
from proctor.core.errors import ProctorError
from proctor.grading.packed_programs import unpacked
from proctor.runner.program_snapshots import snapshot_moments
from support.forging import blamed, reseal
from support.programs import write_program_task

_ONE = '[[subtasks]]\nid = "double"\nprimary = true\n'


def toy(folder, program="", target="ceiling = 0", reference=None):
    """Its baseline is off by 2, so multiplying by 1.5 closes half of the gap."""
    anchors = {"baselines": {"same": {"seeds": [2]}}, "reference": reference and {"seeds": [reference]}}
    files = {"anchors.json": json.dumps({"schema": 1, "subtasks": {"double": anchors}})}
    return write_program_task(folder, program=program, extra=_ONE + target, files=files)


def writes(factor):
    return f"echo 'def predict(name, x): return {factor} * x' > /home/code/method.py"


@pytest.fixture
def at_1_3_and_5_seconds(monkeypatch):
    monkeypatch.setattr("proctor.runner.snapshots.snapshot_moments", lambda task, limit: [1, 3, 5])


@pytest.mark.parametrize(
    ("keys", "limit", "minutes"),
    [
        ({}, 180, [5, 10, 15, 30, 45, 60, 90, 120]),
        ({}, 3, [0.5, 0.75, 1, 1.5, 2]),
        ({"target": "", "reference": 1}, 180, [15, 45, 90]),
        ({"target": "", "reference": 1}, 15, []),
        ({"target": ""}, 180, []),
        ({"program": "snapshots = 0"}, 180, []),
        ({"program": "snapshots = 2", "target": ""}, 3, [0.25, 0.75]),
    ],
)
def test_the_moments_are_few_and_spread_over_the_time_limit(tmp_path, keys, limit, minutes):
    task = proctor.load_task(toy(tmp_path / "toy", **keys))
    assert [moment / 60 for moment in snapshot_moments(task, 60 * limit)] == minutes


def test_a_program_is_copied_graded_afterwards_and_verified(tmp_path, home, at_1_3_and_5_seconds):
    task = toy(tmp_path / "toy")
    link = "ln -s /home/data/description.md /home/code/link; mkfifo /home/code/pipe"
    run = proctor.run(task, command=f"{writes(2)}; {link}; sleep 2.5; {writes(1.5)}; sleep 4")
    (attempt,) = run.attempts
    assert [(each.path, each.gap_closed) for each in attempt.snapshots] == [
        ("snapshots/1.tar", 1),
        ("snapshots/2.tar", 0.5),
    ]
    assert attempt.gap_closed == 0.5
    assert proctor.report(run).groups[0].milestones[1].median_seconds == attempt.snapshots[0].seconds
    with tarfile.open(attempt.path / "snapshots/1.tar") as tar:
        assert all(member.isreg() and member.name not in ("link", "pipe") for member in tar)
    assert proctor.verify(run.path, tasks=task).verdict == "verified"
    proctor.report(run, html=tmp_path / "site")
    assert "3 snapshots as a table" in next((tmp_path / "site/attempts").rglob("0/index.html")).read_text()

    result = (attempt.path / "result.json").read_bytes()
    for forged in ({"gap_closed": 0.9}, {"seconds": 0.1}):
        reseal(attempt.path / "result.json", lambda stored, forged=forged: stored["snapshots"][1].update(forged))
        assert blamed(proctor.verify(run.path, tasks=task)) == ["attempts/toy/0/result.json"]
        (attempt.path / "result.json").write_bytes(result)
    (attempt.path / "snapshots/1.tar").write_bytes((attempt.path / "snapshots/2.tar").read_bytes())
    assert blamed(proctor.verify(run.path, tasks=task)) == ["attempts/toy/0/snapshots/1.tar"]


def test_a_snapshot_holds_no_secret(tmp_path, home, monkeypatch):
    monkeypatch.setattr("proctor.runner.snapshots.snapshot_moments", lambda task, limit: [0.5])
    monkeypatch.setenv("MY_TOKEN", "made-up-0123456789")
    command = f'{writes(2)}; echo "# $MY_TOKEN" >> method.py; echo $MY_TOKEN > .env; sleep 2'
    (attempt,) = proctor.run(toy(tmp_path / "toy"), command=command, secrets=["MY_TOKEN"]).attempts
    packed = (attempt.path / "snapshots/1.tar").read_bytes()
    assert b"def predict" in packed
    assert b"0123456789" not in packed


def test_neither_the_starter_nor_a_solution_is_copied(tmp_path, home, monkeypatch):
    monkeypatch.setattr("proctor.runner.snapshots.snapshot_moments", lambda task, limit: [0.5])
    task = toy(tmp_path / "toy")
    assert proctor.run(task, command="sleep 2").attempts[0].snapshots == []
    monkeypatch.setattr("proctor.runner.program_snapshots.ProgramWatcher.is_due", lambda self, seconds: True)
    monkeypatch.setattr("proctor.runner.program_snapshots.is_untouched", lambda task, hashes: False)
    monkeypatch.setattr("proctor.runner.snapshots._LOOK_EVERY", 0.001)
    run = proctor.run(task, agent="reference")
    assert run.attempts[0].gap_closed == 0.5
    assert not list(run.path.rglob("*.tar"))


@pytest.mark.parametrize(("name", "kind"), [("../outside", tarfile.REGTYPE), ("link", tarfile.SYMTYPE)])
def test_a_snapshot_holds_only_plain_files_inside_its_folder(tmp_path, name, kind):
    with tarfile.open(tmp_path / "1.tar", "w") as tar:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind, "elsewhere"
        tar.addfile(member, io.BytesIO())
    with pytest.raises(ProctorError, match="is no snapshot of a program"), unpacked(tmp_path / "1.tar"):
        pass
