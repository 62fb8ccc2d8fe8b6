"""What every registered sandbox must do. tests/sandbox goes further with the built-in ones, through whole runs."""

import socket
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import get_args

import pytest

from proctor.core.errors import InfrastructureError
from proctor.sandbox.limits import Enforcement, Limit, Limits
from proctor.sandbox.registry import SANDBOXES
from support.commands import processes_with, unique_seconds
from support.sandboxes import sandbox_named, shell_job

ISOLATING = [name for name in SANDBOXES.names() if SANDBOXES.get(name).isolates]
if_it_isolates = pytest.mark.parametrize("sandbox", ISOLATING, indirect=True)


@pytest.fixture(params=SANDBOXES.names())
def sandbox(request, home, monkeypatch):
    return sandbox_named(request.param, monkeypatch)


@pytest.fixture
def job(sandbox, tmp_path):
    return partial(shell_job, sandbox, tmp_path)


@pytest.fixture
def output(sandbox, job):
    def run(script, **fields):
        made = job(script, **fields)
        sandbox.run(made)
        return made.log.read_text()

    return run


def test_it_describes_itself(sandbox):
    assert set(sandbox.enforcement()) == set(get_args(Limit))
    assert set(sandbox.enforcement().values()) <= set(get_args(Enforcement))
    assert sandbox.enforcement()["time"] != "none"
    assert sandbox.memory() > 0
    assert sandbox.diagnose()[0].name == "sandbox"
    assert sandbox.diagnose()[0].status != "failed"
    assert (sandbox.base_image is not None) == (sandbox.base_digest() is not None) == sandbox.runs_images
    assert sandbox.binds_mounts or not sandbox.isolates


def test_a_command_that_cannot_be_started_is_a_fault(sandbox, job):
    with pytest.raises(InfrastructureError, match="could not start /no/such/shell: No such file"):
        sandbox.run(job("", command=["/no/such/shell"]))


@pytest.mark.parametrize(("script", "status"), [("true", 0), ("exit 7", 7), ("kill 0", 143), ("no-such-program", 127)])
def test_a_commands_own_ending_stays_its_own(sandbox, job, script, status):
    assert sandbox.run(job(script)).exit_code == status


def test_a_command_that_took_its_working_folder_away_can_be_continued(sandbox, job):
    assert sandbox.run(job("cd ..; rmdir code; touch code; chmod 0 .", workdir="/home/code")).exit_code == 0
    assert sandbox.run(job("touch file", workdir="/home/code")).exit_code == 0


def test_both_streams_are_appended_to_the_log_through_its_filter(output):
    @contextmanager
    def upper_case(file):
        yield SimpleNamespace(write=lambda data: file.write(data.upper()), flush=file.flush)

    assert output("echo out; echo err >&2") == "out\nerr\n"
    assert output("echo again", log_filter=upper_case) == "out\nerr\nAGAIN\n"


def test_what_it_writes_in_its_home_stays(sandbox, job):
    made = job("echo kept > file", workdir="/home/code")
    sandbox.run(made)
    assert (made.home / "code/file").read_text() == "kept\n"


def test_mounts_can_be_read_and_not_changed(sandbox, output, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    (data / "file").write_text("given\n")
    (data / "file").chmod(0o666)
    data.chmod(0o777)
    change = "; { echo x > /home/data/file; touch /home/data/new; } 2>/dev/null" if sandbox.binds_mounts else ""
    assert output(f"cat /home/data/file{change}", mounts={"/home/data": data}) == "given\n"
    assert [(path.name, path.read_text()) for path in data.iterdir()] == [("file", "given\n")]


def test_texts_are_files_and_scripts(output):
    texts = {"/home/note.txt": "é\n", "/home/show.sh": "#!/bin/sh\ncat /home/note.txt\n"}
    assert output("/home/show.sh", texts=texts) == "é\n"


def test_it_has_its_variables_and_environment_but_not_the_hosts_variables(output, monkeypatch):
    monkeypatch.setenv("ON_THE_HOST", "seen")
    script = 'echo "$GIVEN/$ON_THE_HOST"; python -c "import sys; print(sys.prefix != sys.base_prefix)"'
    assert output(script, variables={"GIVEN": "a b"}) == "a b/\nTrue\n"


def test_the_harness_answers_on_its_ports(output):
    def answer(connection):
        with connection:
            connection.sendall(b"hello")

    ask = "import socket; print(socket.create_connection('localhost:5000'.split(':')).recv(9).decode())"
    assert output(f'python -c "{ask}"', ports={5000: answer}) == "hello\n"


def test_the_time_limit_ends_every_process(sandbox, job):
    marker = unique_seconds()
    outcome = sandbox.run(job(f"trap '' TERM; sleep {marker} & wait", limits=Limits(time=0.5)))
    assert (outcome.limit, outcome.exit_code, processes_with(marker)) == ("time", None, [])
    assert 0.5 <= outcome.seconds < 10


def test_should_stop_ends_every_process(sandbox, job, tmp_path):
    marker, log = unique_seconds(), tmp_path / "log"
    log.touch()
    outcome = sandbox.run(job(f"sleep {marker} & echo up; wait", should_stop=lambda: bool(log.read_text())))
    assert (outcome.stopped, processes_with(marker)) == (True, [])


def test_it_gives_a_meter_of_processor_time(sandbox, job):
    meters = []
    busy = job("while :; do :; done", take_cpu_meter=meters.append, should_stop=lambda: meters[0]() > 0.1)
    assert sandbox.run(busy).stopped


@if_it_isolates
def test_it_sees_none_of_the_hosts_files(output, tmp_path):
    answers = tmp_path / "answers.csv"
    answers.touch()
    assert output(f"for path in {answers} {__file__}; do test -e $path && echo $path; done; echo done") == "done\n"


@if_it_isolates
def test_it_sees_none_of_the_hosts_processes(output):
    assert output("set -- /proc/[0-9]*; test $# -lt 5 && echo few") == "few\n"


@if_it_isolates
def test_it_cannot_reach_the_hosts_loopback(output):
    with socket.create_server(("127.0.0.1", 0)) as server:
        ask = f"import socket; print(socket.socket().connect_ex({server.getsockname()}) != 0)"
        assert output(f'python -c "{ask}"') == "True\n"
