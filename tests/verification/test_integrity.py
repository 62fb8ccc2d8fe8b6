"""Every change to a stored run is caught and named, and nothing that a crash or a move leaves is."""

import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import proctor
from proctor.contrib.integrations.mlebench.importer import import_reports
from proctor.records.additions import add_record
from proctor.records.audits import Audit
from proctor.records.judgements import Judgement
from proctor.verification.integrity import check_integrity
from support.forging import blamed, contents, reseal
from support.formats import entry, write_report
from support.paths import ROOT
from support.tasks import HAND_IN_SAMPLE, hand_in, write_task

FIRST, SECOND = "attempts/toy/0", "attempts/toy/1"
EXACT = hand_in(r"id,y\n1,1\n2,2\n3,3\n4,4\n")
SCRIPT = f"echo hello; echo code > a.py; echo log > /home/logs/é; {EXACT}; sleep 1; {HAND_IN_SAMPLE}"
STORED = [
    "plan.json",
    "agent/agent.toml",
    "agent/lib/tool.py",
    *(f"{FIRST}/{name}" for name in ("result.json", "events.jsonl", "submission/submission.csv", "code/a.py")),
    *(f"{FIRST}/{name}" for name in ("logs/console.log", "logs/é", "tries/1/events.jsonl", "tries/1/logs/console.log")),
    *(f"{FIRST}/{name}" for name in ("additions.json", "judgements/1.json", "audits/1.json", "audits/2.json")),
    f"{FIRST}/grades/1.json",
    f"{SECOND}/snapshots/1.csv",
]


def killed(moment, *arguments):
    command = [sys.executable, ROOT / "tests/support/dying.py", str(moment), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return done.returncode != 0


def audit(attempt):
    record = Audit(task="toy", seed=int(attempt.name), created=datetime.now(UTC), verdict="pass")
    add_record(attempt, "audits", record)


@pytest.fixture(scope="module")
def original(tmp_path_factory, environment):
    """Two seeds. The driver was killed in the first try of seed 0, which was later judged, audited and regraded."""
    folder = tmp_path_factory.mktemp("original")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PROCTOR_HOME", str(folder / "home"))
        Path("home").mkdir()
        Path("home/environments").symlink_to(environment.folder.parent)
        task = write_task(folder / "toy")
        Path("mine/lib").mkdir(parents=True)
        Path("mine/lib/tool.py").write_text("print(1)\n")
        Path("mine/agent.toml").write_text(f"schema = 1\nname = 'mine'\ncommand = '''{SCRIPT}'''\n")
        assert killed("ended", "run", task, "--agent", "./mine", "--seeds", 2, "--out", "run")
        attempt = proctor.resume("run", jobs=2).attempts[0].path
        proctor.run(task, agent="sample", seeds=2, out="other")
        Path("digest").write_text(check_integrity("run").digest)
        add_record(attempt, "judgements", Judgement(task="toy", seed=0, reason="Fine."))
        audit(attempt)
        audit(attempt)
        (task / "private/answers.csv").write_text("id,y\n1,1\n2,2\n3,3\n4,8\n")
        proctor.regrade("run")
    return folder


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original / "run", tmp_path / "moved")


def test_a_moved_run_is_intact_and_keeps_its_digest_when_records_are_added(run, original):
    found = check_integrity(run)
    assert (found.intact, found.complete, found.faults, found.notes) == (True, True, [], [])
    by_shell = subprocess.check_output("sha256sum plan.json attempts/*/*/result.json | sha256sum", shell=True, cwd=run)
    assert found.digest == (original / "digest").read_text() == by_shell.split()[0].decode()
    assert [each.message for each in found.departures if each.kind == "tries"] == [
        "1 extra try: (toy, seed 0) try 1 was killed."
    ]


@pytest.mark.parametrize("path", STORED)
def test_each_kind_of_file_is_named_when_changed_removed_or_linked(run, path, tmp_path):
    file = run / path
    data = file.read_bytes()
    flips = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in (0, len(data) // 2, len(data) - 1)]
    for changed in {*flips, data + b"\n", data[:-1], data.replace(b" ", b"\t", 1), b"", b"\0\xff" * 99} - {data}:
        file.write_bytes(changed)
        assert blamed(check_integrity(run)) == [path], changed
    file.unlink()
    assert path in blamed(check_integrity(run))
    (tmp_path / "true copy").write_bytes(data)
    file.symlink_to(tmp_path / "true copy")
    assert blamed(check_integrity(run)) == [path]
    file.unlink()
    os.mkfifo(file)
    assert "is a FIFO" in check_integrity(run).faults[0].problem


@settings(max_examples=120)
@given(st.data())
def test_any_byte_of_any_file_is_caught(run, data):
    files = {path: content for path, content in sorted(contents(run).items()) if content}
    path = data.draw(st.sampled_from(list(files)))
    changed = bytearray(files[path])
    changed[data.draw(st.integers(0, len(changed) - 1))] ^= data.draw(st.integers(1, 255))
    (run / path).write_bytes(changed)
    try:
        found = check_integrity(run)
    finally:
        (run / path).write_bytes(files[path])
    assert (blamed(found), found.intact, found.digest) == ([path], False, None)


@pytest.mark.parametrize(
    "path",
    [
        *("notes.txt", "agent/more.py", "agent/__pycache__/tool.pyc", "attempts/toy/note", f"{FIRST}/code/.git/config"),
        *(f"{FIRST}/{name}" for name in ("code/.lock", "tries/1/code/b.py", "snapshots/9.csv", "audits/3.json")),
        f"{FIRST}/code/.a.json.0123abcd.partial",
    ],
)
def test_an_added_file_is_named(run, path):
    (run / path).parent.mkdir(parents=True, exist_ok=True)
    (run / path).write_text("{}")
    assert blamed(check_integrity(run)) == [path]


def test_what_zipping_and_a_crash_leave_is_a_note(run):
    for path in (".DS_Store", "agent/._agent.toml", "__MACOSX/x/y", f"{FIRST}/.result.json.0123abcd.partial"):
        (run / path).parent.mkdir(parents=True, exist_ok=True)
        (run / path).write_bytes(b"\0")
    (run / FIRST / "tries/1/code/.DS_Store").write_bytes(b"\0")
    found = check_integrity(run)
    assert found.intact
    assert "'.DS_Store'" in found.notes[0]


def test_a_removed_attempt(run):
    shutil.rmtree(run / SECOND)
    found = check_integrity(run)
    assert (blamed(found), found.complete) == ([SECOND], False)


def test_an_attempt_behind_a_link(run, tmp_path):
    (run / SECOND).rename(tmp_path / "elsewhere")
    (run / SECOND).symlink_to(tmp_path / "elsewhere")
    assert set(blamed(check_integrity(run))) == {SECOND}


def test_swapped_attempts_even_with_their_results_sealed_anew(run):
    for old, new in ((FIRST, "held"), (SECOND, FIRST), ("held", SECOND)):
        (run / old).rename(run / new)
    assert blamed(check_integrity(run)) == [FIRST, SECOND]
    reseal(run / FIRST / "result.json", lambda result: result.update(seed=0))
    assert str(check_integrity(run).faults[0]) == f"{FIRST}/events.jsonl is that of another attempt: 'toy', seed 1."


def test_an_attempt_from_another_run_and_an_unplanned_seed(run, original):
    (run / SECOND).rename(run / "attempts/toy/7")
    shutil.copytree(original / "other" / SECOND, run / SECOND)
    unplanned, foreign = check_integrity(run).faults
    assert str(unplanned) == "attempts/toy/7 is an attempt that the plan does not have."
    assert (foreign.path, "from another run" in foreign.problem) == (f"{SECOND}/events.jsonl", True)


def test_a_seed_dropped_from_a_plan_that_is_sealed_anew(run):
    shutil.rmtree(run / SECOND)
    reseal(run / "plan.json", lambda plan: plan.update(seeds=1))
    assert "plan.json" in blamed(check_integrity(run))
    reseal(run / "plan.json", lambda plan: plan.update(seeds=10**15))
    assert blamed(check_integrity(run)) == ["plan.json"]


@pytest.mark.parametrize("facts", [{"score": 0.0}, {"medal": "gold"}, {"cost": 9.0}, {"ended": "time"}, {"tries": 1}])
def test_a_result_that_is_sealed_anew_must_agree_with_its_log(run, facts):
    reseal(run / FIRST / "result.json", lambda result: result.update(facts))
    assert blamed(check_integrity(run)) == [f"{FIRST}/result.json"]


def test_a_later_releases_fields_do_no_harm_and_its_schema_asks_for_an_upgrade(run):
    shutil.rmtree(run / SECOND / "grades")
    (run / SECOND / "additions.json").unlink()
    reseal(run / SECOND / "result.json", lambda result: result.update(carbon=1.5))
    assert check_integrity(run).intact
    reseal(run / SECOND / "result.json", lambda result: result.update(schema=2))
    with pytest.raises(proctor.ProctorError, match="Upgrade Proctor"):
        check_integrity(run)


def test_a_removed_try_and_one_that_is_not_counted(run):
    (run / SECOND / "tries").mkdir()
    (run / FIRST / "tries/1").rename(run / SECOND / "tries/1")
    assert blamed(check_integrity(run)) == [f"{FIRST}/tries/1", f"{SECOND}/tries/1"]


@pytest.mark.parametrize("lines_kept", [None, 1])
def test_a_try_that_had_ended_and_was_run_again(task, home, lines_kept):
    attempt = proctor.run(task, agent="sample", out="run").attempts[0].path
    (attempt / "result.json").unlink()
    log = attempt / "events.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:lines_kept]))
    attempt.rename("ended")
    (attempt / "tries").mkdir(parents=True)
    Path("ended").rename(attempt / "tries/1")
    proctor.resume("run")
    (fault,) = check_integrity("run").faults
    assert fault.path.startswith(f"{FIRST}/tries/1")
    assert "a quiet retry" in fault.problem


def test_additions_are_tied_to_their_attempt_and_a_removal_is_not_covered_up(run):
    (run / FIRST / "audits/2.json").unlink()
    audit(run / FIRST)
    assert blamed(check_integrity(run)) == [f"{FIRST}/audits/2.json"]
    for name in ("additions.json", "grades/1.json"):
        shutil.copy(run / FIRST / name, run / SECOND / name)
    assert f"{SECOND}/grades/1.json was made for another attempt." in map(str, check_integrity(run).faults)
    (run / FIRST / "additions.json").write_text('{"additions": []}')
    with pytest.raises(proctor.ProctorError, match="has changed"):
        audit(run / FIRST)


@pytest.mark.parametrize("writes", [1, 2])
def test_a_crash_while_a_record_is_added(run, monkeypatch, writes):
    write, left = Audit.write, iter(range(writes))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):  # noqa: PT012
        patch.setattr("proctor.core.schemas.Record.write", lambda self, path: (next(left), write(self, path)))
        audit(run / SECOND)
    assert check_integrity(run).intact
    audit(run / SECOND)
    assert (check_integrity(run).intact, len(os.listdir(run / SECOND / "audits"))) == (True, writes)  # noqa: PTH208


def test_a_torn_grade_is_graded_again_and_the_line_before_it_stays_covered(task, home):
    attempt = proctor.run(task, agent="sample", out="run").attempts[0].path
    (attempt / "result.json").unlink()
    assert blamed(check_integrity("run")) == [f"{FIRST}/result.json"]
    log = attempt / "events.jsonl"
    log.write_bytes(log.read_bytes()[:-40])
    proctor.resume("run")
    assert check_integrity("run").notes == []
    (attempt / "result.json").unlink()
    proctor.resume("run")
    found = check_integrity("run")
    assert (found.intact, found.notes[0][:21]) == (True, "Graded more than once")
    log.write_bytes(log.read_bytes().replace(b'"collected","time":"2', b'"collected","time":"1'))
    assert blamed(check_integrity("run")) == [f"{FIRST}/events.jsonl"]


def test_a_torn_line_in_an_interrupted_try(task, home):
    attempt = proctor.run(task, command="true", out="run").attempts[0].path
    (attempt / "result.json").unlink()
    started, ended, *_ = (attempt / "events.jsonl").read_bytes().splitlines(keepends=True)
    (attempt / "events.jsonl").write_bytes(started + ended[:50])
    assert proctor.resume("run").attempts[0].tries == 2
    assert check_integrity("run").intact


@pytest.mark.slow
@pytest.mark.parametrize("resumes", ["", "resume = 'true'"])
def test_a_run_that_is_killed_at_any_moment_and_resumed_verifies(task, home, resumes):
    Path("mine").mkdir()
    Path("mine/agent.toml").write_text(f"schema = 1\nname = 'mine'\ncommand = '''{SCRIPT}'''\n{resumes}")
    for moment in range(1, 100):
        shutil.rmtree("run", ignore_errors=True)
        if not killed(moment, "run", task, "--agent", "./mine", "--out", "run"):
            break
        assert not check_integrity("run").intact
        killed(1 + moment % 9, "resume", "run")  # and again, while the first try is moved aside
        proctor.resume("run")
        found = proctor.verify("run")
        assert (found.verdict, found.faults) == ("verified", []), moment
    assert 15 < moment < 99


def test_huge_lines_and_files_take_little_memory(run):
    for path in (f"{FIRST}/events.jsonl", f"{SECOND}/result.json", "huge"):
        with (run / path).open("ab") as file:
            file.truncate(2**40 if path == "huge" else 100 * 2**20)
    tracemalloc.start()
    found = check_integrity(run)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert blamed(found) == ["huge", f"{FIRST}/events.jsonl", f"{SECOND}/result.json"]
    assert peak < 50 * 2**20


def test_a_name_that_is_not_text_can_be_reported(run):
    (run / os.fsdecode(b"\xff\x1b[2J")).touch()
    assert "udcff" in check_integrity(run).model_dump_json()


def test_an_imported_run_is_intact_but_self_reported(tmp_path):
    report = write_report(tmp_path / "r.json", entry("a", "gold"), entry("b", "valid"))
    import_reports([report], Path("run"))
    found = proctor.verify("run")
    assert (found.verdict, found.attempts[0].detail) == ("intact", "The run was imported, and holds no submission.")
    assert "self-reported" in found.departures[0].message
    for path in ("reports/1_r.json", "attempts/mle-bench/b/0/result.json"):
        with Path("run", path).open("a") as file:
            file.write(" ")
        assert path in blamed(check_integrity("run"))
