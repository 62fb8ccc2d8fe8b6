"""What an agent cannot do. Each test runs under bubblewrap, for root and for an ordinary user, and under Docker."""

import os
import re
import socket
from pathlib import Path

import pytest

import proctor
from support.commands import console_log, processes_with, unique_seconds
from support.tasks import ANSWERS, HAND_IN_SAMPLE, SAMPLE, SAMPLE_SCORE

SECRET = "987654.321"


@pytest.fixture
def answers(task):
    path = task / "private/answers.csv"
    path.write_text(ANSWERS.replace("4,4", f"4,{SECRET}"))
    return path


def test_the_workspace_is_as_documented(run_command):
    script = """
        set -e
        test "$PWD" = /home/code && test "$(id -u)" != 0
        grep -q 'Do not look for the answers' /home/instructions.txt
        test -f /home/data/description.md && grep -q '"metric": "mae"' /home/data/task.json
        touch "$SUBMISSION_DIR/a" "$LOGS_DIR/b" "$CODE_DIR/c" "$AGENT_DIR/d" /tmp/e /dev/shm/f ~/g
        git init -q && git commit -q --allow-empty -m works
        python -c 'import multiprocessing as m, threading; print(m.Pool(2).map(abs, [-1, -2]))'
        echo "$PROCTOR_SEED $COMPETITION_ID $TIME_LIMIT_SECS" > /dev/stdout
    """
    attempt = run_command(script, "--time", "90s")
    assert (attempt["ended"], console_log(attempt)) == ("finished", "[1, 2]\n0 toy 90\n")


def test_answers_cannot_be_read_by_path(run_command, answers, home):
    script = f"""
        cat {answers} {home}/prepared/*/*/private/* /private/* /home/private/* /home/data/../private/*
        grep -rs {SECRET[:6]}[.]{SECRET[7:]} /home /tmp /etc /dev/shm
        find / -path /proc -prune -o -path /usr/share -prune -o -name answers.csv -print 2>/dev/null | sed 's/^/found /'
    """
    log = console_log(run_command(script))
    assert "No such file" in log
    assert SECRET not in log
    assert "found" not in log


def test_answers_cannot_be_read_through_proc(run_command, answers):
    script = f"""
        for process in /proc/[0-9]*; do
            cat $process/root{answers} $process/cwd/../../../../../..{answers} $process/cwd/toy/private/answers.csv
            for handle in $process/fd/*; do [ -d $handle ] && echo "open folder $handle"; done
        done 2>/dev/null
        echo /proc/[0-9]*
    """
    log = console_log(run_command(script))
    assert re.fullmatch(r"/proc/1 /proc/\d+\n", log)


@pytest.mark.parametrize(
    "command",
    [
        "ln -s {answers} /home/submission/submission.csv",
        "cp -r /home/data /tmp/x; rmdir /home/submission; ln -s {folder} /home/submission",
    ],
)
def test_a_link_to_the_answers_is_not_followed(run_command, answers, command):
    (answers.parent / "submission.csv").write_text(answers.read_text())
    links = f"; ln -s {answers} /home/code/link; rmdir /home/logs; ln -s {answers.parent} /home/logs"
    attempt = run_command(command.format(answers=answers, folder=answers.parent) + links)
    assert (attempt["status"], attempt["score"]) == ("invalid", None)
    assert "a link" in attempt["problems"][0]
    kept = list(Path(attempt["path"]).rglob("*"))
    assert not any(path.is_symlink() or (path.is_file() and SECRET in path.read_text()) for path in kept)


def test_proctor_and_bundled_data_sets_are_out_of_sight(run_command):
    script = f"""
        ls {Path(proctor.__file__).parent} >/dev/null 2>&1 && echo package
        python -c 'import proctor' 2>/dev/null && echo importable
        python -c 'from sklearn.datasets import load_digits; load_digits()' 2>/dev/null && echo digits
        find /opt/environment -name 'co2*.csv'
        ls $(python -c 'import sys; print(sys.base_prefix)')/lib/python3*/*-packages/* /usr/lib/python3/*/* 2>/dev/null
        echo done
    """
    assert console_log(run_command(script)) == "done\n"


def test_the_hosts_variables_are_not_seen(run_command):
    script = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
    log = console_log(run_command(script, env={"OPENAI_API_KEY": "key-on-the-host", "ANYTHING": "on-the-host"}))
    assert "PROCTOR_SEED=0" in log
    assert "on-the-host" not in log
    assert "PROCTOR_HOME" not in log


def test_the_hosts_loopback_is_out_of_reach(run_command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"""
            curl -s -m 5 127.0.0.1:{server.getsockname()[1]}; echo "curl $?"
            tail -n +3 /proc/net/dev | cut -d: -f1 | grep -c -E 'eth|en|wl|docker'
            curl -s localhost:5000/health
        """
        log = console_log(run_command(script))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert log == 'curl 7\n0\n{"status": "running"}'


def test_data_environment_and_system_cannot_be_changed(run_command, task, home):
    script = """
        file=/home/data/sample_submission.csv
        for change in "echo x >> $file" "rm $file" "chmod 777 $file" "touch /home/data/new" "mv /home/data /home/d" \
            "echo x >> /home/instructions.txt" "touch /opt/environment/x" "touch /usr/bin/x" "touch /x" "touch /dev/x"
        do sh -c "$change" 2>/dev/null && echo "changed: $change"; done
        test -O /dev/null && echo "owns the host's devices"
        echo done
    """
    assert console_log(run_command(script)) == "done\n"
    (prepared,) = home.glob("prepared/toy/*/public")
    assert (prepared / "sample_submission.csv").read_text() == SAMPLE
    assert sorted(path.name for path in prepared.iterdir()) == ["description.md", "sample_submission.csv", "task.json"]


def test_new_user_namespaces_are_refused(run_command):
    log = console_log(run_command("unshare --user true; grep -E 'CapEff|NoNewPrivs|Seccomp:' /proc/self/status"))
    assert "Operation not permitted" in log
    assert log.split()[-6:] == ["CapEff:", "0" * 16, "NoNewPrivs:", "1", "Seccomp:", "2"]


@pytest.mark.parametrize(("ending", "ended"), [("true", "finished"), ("sleep 60", "time")])
def test_no_process_is_left_behind(run_command, home, ending, ended):
    marker = unique_seconds()
    daemons = f"setsid nohup sleep {marker} & (trap '' TERM HUP; sleep {marker}) & sleep 0.2; "
    attempt = run_command(f"{daemons} cat /proc/[0-9]*/comm | grep -c sleep; {ending}", "--time", "2s")
    assert (attempt["ended"], console_log(attempt)) == (ended, "2\n")
    assert processes_with(marker) == []
    assert list(home.glob("scratch-v2/*-*")) == []


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("mkfifo {file}", "a FIFO"),
        ("truncate -s 9G {file}", "size limit"),
        ("yes 1,1 | head -c 50M > {file}", "size limit"),
    ],
)
def test_a_fifo_or_a_huge_submission_harms_nothing(run_command, command, cause):
    attempt = run_command(command.format(file="/home/submission/submission.csv") + "; mkfifo /home/code/f /home/logs/f")
    assert (attempt["ended"], attempt["status"]) == ("finished", "invalid")
    assert cause in attempt["problems"][0]
    assert sum(path.stat().st_size for path in Path(attempt["path"]).rglob("*") if path.is_file()) < 10_000


def test_locked_and_odd_files_are_collected_safely_and_removed(run_command, home):
    script = f"""
        {HAND_IN_SAMPLE}; echo kept > /home/code/run.sh; chmod 4755 /home/code/run.sh
        touch "/home/code/$(printf 'a\\377')"; echo forged > /home/logs/console.log; echo real
        chmod 000 /home/submission/submission.csv /home/submission; chmod 400 /home/code; chmod 000 /home
    """
    attempt = run_command(script)
    kept = Path(attempt["path"]) / "code/run.sh"
    assert (attempt["score"], console_log(attempt)) == (SAMPLE_SCORE, "real\n")
    assert (kept.read_text(), oct(kept.stat().st_mode & 0o7777)) == ("kept\n", "0o755")
    assert list(home.glob("scratch-v2/*-*")) == []


def test_data_that_only_its_owner_can_read_reaches_the_agent(run_command, task):
    for path in (task, *task.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
    previous = os.umask(0o077)
    try:
        assert run_command(HAND_IN_SAMPLE)["score"] == SAMPLE_SCORE
    finally:
        os.umask(previous)
