import dataclasses
import hashlib
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import proctor
from proctor import Gym, ProctorError
from support.commands import processes_with, unique_seconds, wait_until
from support.events import read_events
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE, write_task

pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture(autouse=True)
def nothing_is_left():
    threads, files = set(threading.enumerate()), psutil.Process().num_fds()
    yield
    wait_until(lambda: set(threading.enumerate()) <= threads, 5)
    assert not psutil.Process().children(recursive=True)
    assert psutil.Process().num_fds() <= files + 8  # polars keeps a few from its first use


@pytest.fixture
def gym(task):
    with Gym(task, out="gym") as gym:
        gym.reset()
        yield gym


def events_of(attempt, kind):
    return [event for event in read_events(attempt.path / "events.jsonl") if event["event"] == kind]


def test_an_episode_trains_a_model_and_is_an_ordinary_run(tmp_path):
    files = {"public/train.csv": "id,y\n5,5\n6,6\n7,7\n"}
    script = """python - <<'END'
import pandas as pd
from sklearn.linear_model import LinearRegression
train, test = pd.read_csv("/home/data/train.csv"), pd.read_csv("/home/data/sample_submission.csv")
test["y"] = LinearRegression().fit(train[["id"]], train.y).predict(test[["id"]])
test.to_csv("/home/submission/submission.csv", index=False)
print("fitted")
END"""
    with Gym(write_task(tmp_path / "line", files=files), time="5m", out="gym") as gym:
        assert "Your task: A toy" in gym.reset(seed=3)
        fitted = gym.step(script)
        assert "Submission is valid" in gym.step("/home/validate_submission.sh").output
        assert gym.step("echo $PROCTOR_SEED").output == "3\n"
        attempt = gym.finish()
    assert dataclasses.asdict(fitted) == {
        "output": "fitted\n",
        "exit_code": 0,
        "timed_out": False,
        "seconds_left": pytest.approx(270, abs=30),
        "done": False,
    }
    assert (attempt.ended, attempt.status, attempt.seed) == ("finished", "scored", 3)
    assert attempt.score == pytest.approx(0, abs=1e-9)
    assert gym.runs == [tmp_path / "gym/1"]
    assert proctor.read_run("gym/1").attempts == [attempt]
    (group,) = proctor.report(*gym.runs).groups
    assert (group.agent, group.valid.mean) == ("gym", 1)
    assert events_of(attempt, "commanded")[0]["command"] == script
    assert [event["step"] for event in events_of(attempt, "observed")] == [1, 2, 3]
    assert events_of(attempt, "observed")[0]["output"] == "fitted\n"
    assert "$ echo $PROCTOR_SEED\n3\n" in (attempt.path / "logs/console.log").read_text()
    last_line = (attempt.path / "events.jsonl").read_bytes().splitlines()[-1]
    assert hashlib.sha256(last_line).hexdigest() == attempt.events_digest


def test_the_folder_and_exported_variables_persist(gym):
    gym.step("mkdir 'a b' && cd 'a b' && export KEPT='x\ny=z' GONE=1; LOCAL=1")
    assert gym.step("unset GONE; export LATE=2; exit 3").exit_code == 3
    gym.step("trap 'echo bye' EXIT; export TRAPPED=4")
    assert gym.step('echo "$PWD|$KEPT|$GONE|$LOCAL|$LATE|$TRAPPED"').output == "/home/code/a b|x\ny=z|||2|4\n"
    gym.step('rmdir "$PWD"')
    assert gym.step("pwd").output == "[/home/code/a b is gone, so this runs in /home]\n/home\n"


def test_a_clumsy_command_does_not_spoil_the_next(gym):
    for command, exit_code, output in [
        ("echo 'open", 2, "unexpected EOF"),
        ("no-such-program", 127, "not found"),
        ("cat", 0, ""),
        ("", 0, ""),
        ("set -e; false; echo on", 1, ""),
        ("exec true", 0, ""),
        ("kill -9 $$", 137, ""),
        ("kill 0", 143, ""),
        ("printf 'a\\377é' >&2", 0, "a\ufffdé"),
        (f"echo {'x' * 500_000} | wc -c", 0, "500001"),
        ("rm -rf /tmp/* /home/agent", 0, ""),
        ("export PATH=/nowhere", 0, ""),
    ]:
        seen = gym.step(command)
        assert (seen.exit_code, seen.done) == (exit_code, False), command[:40]
        assert output in seen.output
        assert gym.step("echo $PWD").output == "/home/code\n"


def test_ending_every_python_spares_the_attempt(gym):
    names = gym.step("cat /proc/$PPID/comm /proc/$PPID/cmdline").output
    assert "relay" in names
    assert "python" not in names


def test_long_output_keeps_both_ends(gym):
    whole = "".join(f"{number}\n" for number in range(1, 200_001))
    left_out = f"\n[{len(whole) - 2**15:,} bytes left out]\n"
    assert gym.step("seq 200000").output == whole[: 2**14] + left_out + whole[-(2**14) :]
    assert gym.step("seq 200000 | head -c 32768").output == whole[: 2**15]


def test_a_timeout_ends_the_step_but_not_earlier_jobs(gym):
    earlier, late = unique_seconds(), unique_seconds()
    assert gym.step(f"(seq 300000; touch flooded; exec sleep {earlier}) &").exit_code == 0
    wait_until(lambda: processes_with(earlier))
    seen = gym.step(f"ls; timeout 700 sleep {late}", timeout=0.5)
    assert (seen.output, seen.exit_code, seen.timed_out, seen.done) == ("flooded\n", None, True, False)
    wait_until(lambda: not processes_with(late), 5)
    assert processes_with(earlier)
    assert gym.step("yes", timeout="0.2s").timed_out
    gym.finish()
    assert not processes_with(earlier)


def test_at_the_time_limit_step_says_done_and_finish_still_grades(task):
    with Gym(task, time=2) as gym:
        gym.reset()
        seen = gym.step(f"{HAND_IN_SAMPLE}; echo so far; sleep 600")
        assert dataclasses.astuple(seen) == ("so far\n", None, False, 0, True)
        assert gym.step("echo more").done
        attempt = gym.finish()
    assert (attempt.ended, attempt.score) == ("time", SAMPLE_SCORE)


def test_a_limit_between_steps(task):
    with Gym(task, disk="2MB") as gym:
        gym.reset()
        gym.step(f"{HAND_IN_SAMPLE}; for name in a b c; do head -c 1500000 /dev/zero >$name; done &")
        wait_until(lambda: list(task.parent.glob("runs/*/attempts/toy/0/result.json")))
        assert gym.step("true").done
        attempt = gym.finish()
    assert (attempt.ended, attempt.score) == ("disk", SAMPLE_SCORE)
    assert list(read_events(attempt.path / "events.jsonl"))[-1]["event"] == "graded"


def test_each_reset_is_fresh_and_the_last_attempt_is_not_lost(gym):
    gym.step(f"{HAND_IN_SAMPLE}; touch old; export OLD=1")
    gym.reset(seed=1)
    assert gym.step("ls; echo $OLD").output == "\n"
    gym.close()
    attempts = [attempt for run in gym.runs for attempt in proctor.read_run(run).attempts]
    assert [(each.seed, each.ended, each.status) for each in attempts] == [
        (0, "finished", "scored"),
        (1, "finished", "missing"),
    ]
    assert proctor.report(*gym.runs).groups[0].valid.mean == 0.5


def test_gyms_side_by_side_share_a_folder(task):
    def episode(seed):
        with Gym(task, out="gym") as gym:
            gym.reset(seed)
            return gym.step("echo $PROCTOR_SEED").output, gym.finish().path.parents[2].name

    with ThreadPoolExecutor(3) as pool:
        outputs, folders = zip(*pool.map(episode, range(3)), strict=True)
    assert outputs == ("0\n", "1\n", "2\n")
    assert sorted(folders) == ["1", "2", "3"]


def test_misuse_is_explained(task):
    with Gym(task, out="gym") as gym:
        for call in (lambda: gym.step("true"), gym.finish):
            with pytest.raises(ProctorError, match=r"No attempt has begun.*Call reset\(\)"):
                call()
        with pytest.raises(ProctorError, match="whole number"):
            gym.reset(seed=-1)
        gym.reset()
        for command, timeout, complaint in [
            (["ls"], None, "one string"),
            ("a\0", None, "NUL"),
            ("\ud800", None, "surrogate"),
            ("x" * 2**21, None, "over 1 MB"),
            ("true", 0, "not a duration"),
        ]:
            with pytest.raises(ProctorError, match=complaint):
                gym.step(command, timeout=timeout)
        assert gym.step("true").exit_code == 0
        gym.finish()
        for call in (lambda: gym.step("true"), gym.finish):
            with pytest.raises(ProctorError, match="The last attempt is over"):
                call()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [({"time": "soon"}, "not a duration"), ({"memory": "lots"}, "not a size"), ({"network": "wide"}, "network")],
)
def test_wrong_settings_leave_no_run(task, tmp_path, options, complaint):
    with pytest.raises(ProctorError, match=complaint):
        Gym(task, out="gym", **options).reset()
    assert not list(tmp_path.glob("gym/*"))


def test_a_limit_too_short_to_begin(task):
    with pytest.raises(ProctorError, match=r"over before it could begin.*time limit"):
        Gym(task, time="0.001s").reset()


def test_a_crash_of_the_caller_is_the_agents_error(task):
    gym = Gym(task)
    gym.reset()
    gym.step(HAND_IN_SAMPLE)
    with pytest.raises(ZeroDivisionError), gym:
        raise ZeroDivisionError
    (attempt,) = proctor.read_run(gym.runs[0]).attempts
    assert (attempt.ended, attempt.score) == ("agent_error", SAMPLE_SCORE)


def test_ctrl_c_in_a_step_interrupts_the_attempt(gym):
    marker = unique_seconds()

    def press():
        wait_until(lambda: processes_with(marker))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=press).start()
    with pytest.raises(KeyboardInterrupt):
        gym.step(f"sleep {marker}")
    assert not processes_with(marker)
    assert proctor.read_run(gym.runs[0]).attempts[0].ended == "interrupted"
    with pytest.raises(ProctorError, match="new"):
        proctor.resume(gym.runs[0])


def test_a_forgotten_gym_does_not_outlive_its_name_or_its_program(task):
    marker = unique_seconds()
    gym = Gym(task)
    gym.reset()
    gym.step(f"sleep {marker} &")
    wait_until(lambda: processes_with(marker))
    del gym
    wait_until(lambda: not processes_with(marker), 10)

    program = f"import proctor; gym = proctor.Gym({str(task)!r}, out='left'); gym.reset(); gym.step('sleep {marker} &')"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=True)
    assert not done.stderr
    assert not processes_with(marker)
    assert proctor.read_run("left/1").attempts[0].detail == "The agent was stopped."


def test_a_second_connection_to_the_port_is_closed(gym):
    probe = "import socket; print(socket.create_connection(('localhost', 5803), timeout=20).recv(1))"
    assert gym.step(f'python -c "{probe}"').output == "b''\n"
    assert gym.step("echo still mine").output == "still mine\n"


def test_without_a_sandbox(task):
    with Gym(task, sandbox="none") as gym:
        assert "/home/data" not in gym.reset().split()
        gym.step('cd "$DATA_DIR"')
        gym.step('cp sample_submission.csv "$SUBMISSION_DIR/submission.csv"')
        assert gym.finish().score == SAMPLE_SCORE
