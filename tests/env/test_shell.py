import fcntl
import json
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from contextlib import suppress
from pathlib import Path

import pytest

from proctor import read_run
from support.commands import PROCTOR, as_ordinary_user, console_log, processes_with, proctor, unique_seconds, wait_until
from support.events import read_events
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

pytestmark = pytest.mark.usefixtures("home")

PROMPT = r"\[\d+:\d\d:\d\d left\] /home/code\$ "


class Terminal:
    """`proctor shell` on a real pseudo-terminal."""

    def __init__(self, *arguments, prefix=()):
        self.outer, self.inner = os.openpty()
        self.resize(30, 100)
        self.settings = termios.tcgetattr(self.inner)
        self.unread = self.shown = ""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *prefix, *PROCTOR, "shell", "--out", "run", *map(str, arguments)],
            env={**os.environ, "TERM": "xterm"},
            stdin=self.inner,
            stdout=self.inner,
            stderr=self.inner,
        )

    def resize(self, rows, columns):
        fcntl.ioctl(self.outer, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.outer, keys.encode())

    def expect(self, pattern):
        deadline = time.monotonic() + 60
        while not (found := re.search(pattern, self.unread)):
            assert select.select([self.outer], [], [], max(0, deadline - time.monotonic()))[0], self.shown
            text = os.read(self.outer, 2**16).decode(errors="replace")
            self.unread += text
            self.shown += text
        self.unread = self.unread[found.end() :]
        return found

    def ends_with(self, status):
        assert self.process.wait(60) == status
        assert termios.tcgetattr(self.inner) == self.settings


@pytest.fixture
def start(task):
    started = []

    def start(*arguments, prefix=()):
        started.append(terminal := Terminal(task, *arguments, prefix=prefix))
        terminal.expect(PROMPT)
        return terminal

    yield start
    for terminal in started:
        terminal.process.kill()
        terminal.process.wait()
        for handle in (terminal.outer, terminal.inner):
            with suppress(OSError):
                os.close(handle)


def piped(task, commands, *arguments):
    command = [*PROCTOR, "shell", str(task), "--out", "run", *arguments]
    return subprocess.run(command, input=commands, capture_output=True, text=True, timeout=120, check=False)


def the_attempt():
    (attempt,) = read_run("run").attempts
    return attempt


def events():
    return read_events(the_attempt().path / "events.jsonl")


def transcript(side):
    return "".join(event[side] for event in events() if event["event"] == "interacted")


def test_a_person_takes_a_task(start):
    terminal = start("--time", "10m")
    assert "Your task: A toy" in terminal.shown
    assert re.search(r"\[0:(09:\d\d|10:00) left\]", terminal.shown)
    began = len(terminal.shown)

    terminal.type("stty size\r")
    terminal.expect("30 100")
    terminal.resize(40, 120)
    terminal.type("echo $((6 * 7)) é; stty size\r")
    terminal.expect(r"42 é\s+40 120")

    marker = unique_seconds()
    terminal.type(f"sleep {marker}\r")
    wait_until(lambda: processes_with(marker))
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\r")
    wait_until(lambda: processes_with(marker)[0].status() != "stopped")
    terminal.type("\x03")
    wait_until(lambda: not processes_with(marker))
    terminal.expect(rf"(?s)\^C.*{PROMPT}")

    terminal.type(f"{HAND_IN_SAMPLE}; sleep {marker} &\r")
    terminal.expect(PROMPT)
    assert "\x1b[2K" not in terminal.shown[began:], "the progress display drew over the shell"
    terminal.type("exit 5\r")
    terminal.expect(r"toy +0 +finished +mae ↓ +2\.5")
    terminal.ends_with(0)

    assert not processes_with(marker)
    assert (the_attempt().ended, the_attempt().score) == ("finished", SAMPLE_SCORE)
    assert f"sleep {marker}\r\x1afg\r\x03" in transcript("typed")
    assert "42 é" in transcript("shown")
    assert transcript("shown").encode() == (the_attempt().path / "logs/console.log").read_bytes()
    kinds = [event["event"] for event in events()]
    assert "interacted" not in kinds[kinds.index("ended") :]
    (group,) = proctor("report", "run", "--json").json["groups"]
    assert (group["agent"], group["valid"]["mean"]) == ("human", 1)


def test_the_time_limit_ends_a_full_screen_program_and_restores_the_terminal(start):
    terminal = start("--time", "3s")
    terminal.type(f"{HAND_IN_SAMPLE}; printf '\\033[?1049h\\033[?25l'; sleep 600\r")
    terminal.expect(r"\x1b\[\?1049l.*\x1b\[\?25")
    terminal.expect("reached the time limit of 3s")
    terminal.ends_with(0)
    assert (the_attempt().ended, the_attempt().score) == ("time", SAMPLE_SCORE)


def test_a_signal_interrupts_it_and_restores_the_terminal(start):
    terminal, marker = start(), unique_seconds()
    terminal.type(f"sleep {marker}\r")
    wait_until(lambda: processes_with(marker))
    terminal.process.send_signal(signal.SIGTERM)
    terminal.expect("Stopped")
    terminal.ends_with(130)
    assert "resume" not in terminal.shown
    assert not processes_with(marker)
    assert the_attempt().ended == "interrupted"


def test_closing_the_terminal_still_grades(start):
    terminal, marker = start(), unique_seconds()
    terminal.type(f"{HAND_IN_SAMPLE}; sleep {marker}\r")
    wait_until(lambda: processes_with(marker))
    os.close(terminal.outer)
    terminal.outer = -1
    terminal.process.wait(60)
    assert not processes_with(marker)
    assert (the_attempt().ended, the_attempt().score) == ("finished", SAMPLE_SCORE)


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_an_ordinary_user_gets_job_control_too(start, tmp_path):
    terminal, marker = start(prefix=as_ordinary_user(tmp_path)), unique_seconds()
    terminal.type(f"{HAND_IN_SAMPLE}; sleep {marker}\r")
    wait_until(lambda: processes_with(marker))
    terminal.type("\x03")
    terminal.expect(rf"(?s)\^C.*{PROMPT}")
    terminal.type("\x04")
    terminal.ends_with(0)
    assert (the_attempt().ended, the_attempt().score) == ("finished", SAMPLE_SCORE)


def test_ctrl_c_interrupts_piped_commands(task):
    marker = unique_seconds()
    command = [*PROCTOR, "shell", str(task), "--out", "run"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0) as process:
        process.stdin.write(f"sleep {marker}\n".encode())
        wait_until(lambda: processes_with(marker))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not processes_with(marker)
    assert the_attempt().ended == "interrupted"


def test_piped_commands_with_json(task):
    done = piped(task, f"cd /home/data\necho in $PWD\n{HAND_IN_SAMPLE}\nfalse", "--json")
    assert done.returncode == 0
    (attempt,) = json.loads(done.stdout)["attempts"]
    assert (attempt["ended"], attempt["score"]) == ("finished", SAMPLE_SCORE)
    assert "Your task: A toy" in done.stderr
    assert "in /home/data\n" in done.stderr
    assert console_log(attempt) == "in /home/data\n"
    assert transcript("typed").startswith("cd /home/data\n")


def test_the_record_is_bounded_and_the_session_is_not(task):
    comments = f"#{'x' * 999}\n" * 1200
    done = piped(task, f"seq 1000000\n{comments}echo the end\n")
    assert "".join(f"{number}\n" for number in range(1, 1_000_001)) + "the end\n" in done.stdout
    assert (len(transcript("typed")), len(transcript("shown"))) == (2**20, 2**22)
    assert sorted(event["side"] for event in events() if event["event"] == "clipped") == ["shown", "typed"]


def test_output_counts_toward_the_log_limit(task):
    assert piped(task, "yes\n", "--log-size", "1MB").returncode == 0
    assert the_attempt().limit == "log"


def test_wrong_use_starts_no_shell(task):
    done = piped(task, "true\n", "--time", "soon")
    assert (done.returncode, "not a duration" in done.stderr) == (2, True)
    assert not Path("run").exists()


def test_the_remote_agents_are_not_listed():
    assert not {"human", "gym"} & {agent["name"] for agent in proctor("agents", "--json").json}
