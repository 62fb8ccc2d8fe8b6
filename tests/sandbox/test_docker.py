"""What only the Docker sandbox has: images, its tunnel, and containers that must not be left behind."""

import json
import os
import shutil
import signal

import pytest

import proctor
from proctor.sandbox.docker.images import inspect
from proctor.sandbox.docker.sandbox import Docker
from support import commands
from support.containers import BASE_IMAGE, containers_using, docker, use_docker
from support.programs import EXACT, write_files, write_program, write_program_task
from support.provider import Provider, Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE


@pytest.fixture(autouse=True)
def _docker(home, monkeypatch):
    use_docker(monkeypatch)


def log_of(run):
    return (run.attempts[0].path / "logs/console.log").read_text()


def waiting_run(task, tmp_path):
    """A `proctor run` whose agent is under way, and its container."""
    process = commands.start_proctor("run", task, "--command", "echo up; sleep 600", "--out", "run", "--json")
    log = tmp_path / "run/attempts/toy/0/logs/console.log"
    commands.wait_until(lambda: log.exists() and log.read_text(), seconds=600)
    (name,) = containers_using(tmp_path)
    return process, name


def test_the_container_is_confined_recorded_and_gone_once_the_driver_is_killed(task, tmp_path):
    process, name = waiting_run(task, tmp_path)
    (facts,) = json.loads(docker("inspect", name))
    process.send_signal(signal.SIGKILL)
    process.communicate()
    commands.wait_until(lambda: not containers_using(tmp_path), seconds=30)
    plan, host = proctor.read_run("run").plan, facts["HostConfig"]
    assert (plan.sandbox, plan.base_image, plan.environments["standard"].image) == (
        "docker",
        BASE_IMAGE,
        inspect(facts["Image"]).digest,
    )
    every_core = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    assert (host["NetworkMode"], host["CapDrop"], host["ReadonlyRootfs"]) == ("none", ["ALL"], True)
    assert (host["Memory"], host["PidsLimit"], host["CpusetCpus"]) == (8 * 2**30, 1024, every_core)
    assert plan.base_image_digest == inspect(BASE_IMAGE).digest
    assert "NVIDIA_VISIBLE_DEVICES=void" in facts["Config"]["Env"]
    assert not facts["Config"]["User"].startswith("0:")
    assert [
        mount["Source"] for mount in facts["Mounts"] if "private" in mount["Source"] or "sock" in mount["Source"]
    ] == []


def test_a_container_that_is_killed_from_outside_is_the_machines_fault(task, tmp_path):
    process, name = waiting_run(task, tmp_path)
    docker("kill", name)
    (attempt,) = json.loads(process.communicate(timeout=60)[0])["attempts"]
    assert (process.returncode, attempt["ended"], containers_using(tmp_path)) == (3, "infrastructure", [])


def test_the_agent_can_neither_end_nor_speak_for_the_first_process(task):
    meddle = "kill -9 1; kill -STOP 1; kill -INT 1; prlimit --pid 1 --nofile=0:0; sleep 0.3; "
    meddle += "echo x > /proc/1/fd/1; cat /proc/1/mem; curl -s localhost:5000/health"
    run = proctor.run(task, command=f"{meddle}; {HAND_IN_SAMPLE}")
    assert (run.attempts[0].ended, run.attempts[0].score) == ("finished", SAMPLE_SCORE)
    assert log_of(run).count("Permission denied") == 2
    assert log_of(run).endswith('{"status": "running"}')


def test_many_large_model_calls_pass_through_the_tunnel_at_once(task, monkeypatch):
    script = """
import json, os, urllib.request
from concurrent.futures import ThreadPoolExecutor
def ask(n):
    body = json.dumps({"model": "toy", "messages": [{"role": "user", "content": str(n % 10) * 600_000}]}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    return len(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
print(sum(ThreadPoolExecutor(24).map(ask, range(24))))
"""
    with Provider(lambda request: Reply("y" * 400_000)) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        run = proctor.run(task, command=f"python - <<'END'{script}END", model="openai/toy", price="1,1")
    assert (log_of(run), len(proctor.read_calls(run.attempts[0]))) == ("9600000\n", 24)


@pytest.mark.parametrize("shares_pipes", [True, False], ids=["through FIFOs", "through the host, as on macOS"])
def test_a_program_is_graded(tmp_path, monkeypatch, shares_pipes):
    monkeypatch.setattr(Docker, "shares_pipes", shares_pipes)
    crashing = EXACT.replace("    return", "    if name == 'triple': __import__('os')._exit(4)\n    return")
    grade = proctor.grade(write_program_task(tmp_path / "toy"), write_program(tmp_path / "mine", crashing))
    assert (grade.score, grade.subtasks[1].problem) == (0, "The program exited with status 4 during predict().")
    assert containers_using(tmp_path) == []


def test_an_agents_own_packages_and_scripts_work_and_the_run_resumes(task, tmp_path):
    config = 'schema = 1\nname = "own"\ncommand = "echo a,b | $AGENT_ENV/bin/tabulate -s, -f plain"\n[install]'
    agent = write_files(tmp_path / "own", {"agent.toml": config, "requirements.txt": "tabulate==0.9.0"})
    run = proctor.run(task, agent=agent)
    assert (log_of(run), run.plan.agent.packages) == ("a  b\n", {"tabulate": "0.9.0"})
    shutil.rmtree(run.attempts[0].path)
    assert log_of(proctor.resume(run)) == "a  b\n"


def test_the_users_own_image_is_used_as_it_is(task):
    conda = "/opt/conda/envs/agent/bin"
    recipe = f"FROM {BASE_IMAGE}\nENV OWN=yes\nRUN mkdir -p /mlebench/answers {conda}\nENTRYPOINT false"
    digest = docker("build", "--quiet", "-", text=recipe).strip()
    look = "echo $OWN ${PATH%%:*}; find /opt /mlebench -mindepth 1 -not -path '/opt/conda*'"
    try:
        run = proctor.run(task, image=digest, command=f"{look}; {HAND_IN_SAMPLE}")
    finally:
        docker("rmi", digest)
    assert (log_of(run), run.attempts[0].score, run.plan.environments["standard"].image) == (
        f"yes {conda}\n",
        SAMPLE_SCORE,
        inspect(digest).digest,
    )


def test_a_gym_works(task):
    with proctor.Gym(task) as gym:
        gym.reset()
        assert gym.step("hostname").output == "sandbox\n"


def test_it_is_the_default_where_bubblewrap_cannot_work(task, tmp_path, monkeypatch):
    monkeypatch.delenv("PROCTOR_SANDBOX")
    (write_files(tmp_path / "bin", {"bwrap": "#!/bin/sh\nexit 1"}) / "bwrap").chmod(0o755)
    env = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    run = commands.proctor("run", task, "--command", "true", "--json", env=env).json["run"]
    assert proctor.read_run(run).plan.sandbox == "docker"
    assert commands.proctor("doctor", env=env).status == 0


@pytest.mark.parametrize(
    ("arguments", "env", "said"),
    [
        (["--base-image", "No Such Image"], {}, "is not on this machine"),
        (["--sandbox", "bubblewrap", "--image", BASE_IMAGE], {}, "needs the Docker sandbox"),
        ([], {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}, "Start Docker"),
    ],
)
def test_what_cannot_work_is_refused_before_a_run_begins(task, tmp_path, arguments, env, said):
    done = commands.proctor("run", task, "--command", "true", *arguments, env=env)
    assert (done.status, said in done.err, (tmp_path / "runs").exists()) == (2, True, False), done.err
