"""Machines unlike this one. The sandboxes are real, and a wrapper around `bwrap` or `docker` adds what differs."""

import json
import os
import shutil
import sys
from dataclasses import replace

import pytest

from proctor import ProctorError
from proctor.runner.smoke_test import try_attempt
from proctor.sandbox.advice import bubblewrap_failure
from proctor.sandbox.docker import engine, images
from proctor.sandbox.docker.sandbox import Docker, confinement
from proctor.sandbox.environments import empty_environment
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Job
from support.commands import console_log, proctor
from support.containers import BASE_IMAGE, docker, use_docker
from support.programs import write_files
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE


@pytest.fixture
def wrap(tmp_path, monkeypatch, home):
    """Puts a script before a program. It has `real` and `words`, and the program then runs with those."""

    def wrap(name, script):
        start = f"#!{sys.executable} -IS\nimport os, sys\nreal, words = {shutil.which(name)!r}, sys.argv[1:]\n"
        end = "\nos.execv(real, [real, *words])"
        (write_files(tmp_path / "bin", {name: start + script + end}) / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
        engine.engine.cache_clear()

    yield wrap
    engine.engine.cache_clear()


def changing_info(**facts):
    return f"""
import json, subprocess
if words[0] == "info":
    sys.exit(print(json.dumps(json.loads(subprocess.check_output([real, *words])) | {facts!r})))
"""


def output_in_docker(script, tmp_path, base=None):
    (tmp_path / "job").mkdir()
    environment = empty_environment(Docker(base).python())
    Docker(base).run(Job(["/bin/sh", "-c", script], tmp_path / "job", tmp_path / "log", environment, Limits()))
    return (tmp_path / "log").read_text().split()


BUBBLEWRAP_0_4 = """
given = words + (os.pread(int(words[1]), 2**20, 0).decode().split("\\0") if words[0] == "--args" else [])
for newer in {"--perms", "--chmod", "--clearenv", "--size", "--disable-userns", "--argv0", "--add-seccomp-fd"}:
    if newer in given:
        sys.exit(f"bwrap: Unknown option {newer}")
"""


def test_bubblewrap_0_4_runs_attempts(wrap, task):
    wrap("bwrap", BUBBLEWRAP_0_4)
    script = f"set -e; touch /dev/shm/file; {HAND_IN_SAMPLE}; /home/validate_submission.sh"
    (attempt,) = proctor("run", task, "--command", script, "--json").json["attempts"]
    assert (attempt["ended"], attempt["score"]) == ("finished", SAMPLE_SCORE), console_log(attempt)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's sandbox needs capabilities")
def test_a_profile_that_denies_capabilities_is_named_by_doctor_and_before_a_run(wrap, task, tmp_path):
    wrap("bwrap", 'words[2:2] = ["--cap-drop", "ALL"] if words[0] == "--args" else []')
    doctor, run = proctor("doctor"), proctor("run", task, "--agent", "sample", "--out", "run")
    assert (doctor.status, run.status, (tmp_path / "run").exists()) == (1, 2, False)
    for said in (doctor.out, run.err):
        assert "bwrap-userns-restrict. Run Proctor as an ordinary user" in said


def test_an_image_that_takes_no_system_call_filter_is_named(home, monkeypatch):
    use_docker(monkeypatch)
    # The kernel refuses this one with EINVAL, as an emulator refuses all.
    monkeypatch.setattr("proctor.sandbox.docker.sandbox.system_call_filter", lambda machine: bytes(8))
    with pytest.raises(ProctorError, match=r"could not filter system calls: Invalid argument\. An image that is emul"):
        try_attempt(Docker(), empty_environment(Docker().python()))


def test_snaps_docker_runs_jobs_that_still_gain_no_privileges(wrap, tmp_path, monkeypatch):
    use_docker(monkeypatch)
    refusal = 'if "--security-opt=no-new-privileges" in words: sys.exit("exec python: operation not permitted")'
    wrap("docker", changing_info(DockerRootDir="/var/snap/docker/common/var-lib-docker") + refusal)
    assert output_in_docker("grep NoNewPrivs /proc/self/status", tmp_path) == ["NoNewPrivs:", "1"]


@pytest.mark.skipif(os.geteuid() != 0, reason="this engine's uid 0 is root, which must own the job's folders")
def test_rootless_dockers_root_is_the_agent_and_is_told_of_its_sandbox(wrap, tmp_path, monkeypatch):
    use_docker(monkeypatch)
    wrap("docker", changing_info(SecurityOptions=["name=rootless"]))
    assert output_in_docker("id -u; whoami; echo $IS_SANDBOX", tmp_path) == ["0", "agent", "1"]


def test_docker_29s_limit_on_open_files_is_raised(wrap, tmp_path, monkeypatch):
    use_docker(monkeypatch)
    wrap("docker", 'words[1:1] = ["--ulimit=nofile=1024:4096"] if words[0] == "run" else []')
    assert output_in_docker("ulimit -n", tmp_path) == ["4096"]


def test_an_image_is_found_by_its_digest_once_its_id_has_changed(home, monkeypatch):
    use_docker(monkeypatch)
    mark = os.urandom(4).hex()

    def build(steps):
        return docker("build", "--quiet", "-", text=f"FROM {BASE_IMAGE}\n{steps}").strip()

    old = build(f"ENV MARK={mark}")
    digest = images.inspect(old).digest
    assert images.is_same_image(digest, old)  # as an older plan records it
    assert not images.is_same_image(digest, images.inspect(BASE_IMAGE).id)
    docker("rmi", "--no-prune", old)
    assert not images.is_local_image(digest)
    new = build(f"ENV MARK={mark}")  # the same layers and settings, made at another time
    try:
        assert (new != old, images.inspect(digest).id) == (True, new)
    finally:
        docker("rmi", new)


def test_the_data_sets_that_a_base_image_bundles_are_out_of_sight(home, tmp_path, monkeypatch):
    use_docker(monkeypatch)
    packages, base = "/usr/local/lib/python3.12/site-packages", "proctor-test-bundling"
    docker("build", f"--tag={base}", "-", text=f"FROM {BASE_IMAGE}\nRUN mkdir -p {packages}/sklearn/datasets")
    assert output_in_docker(f"find {packages}", tmp_path, base) == [packages]


PODMAN_INFO = {
    "host": {
        "arch": "amd64",
        "cgroupVersion": "v2",
        "cgroupControllers": ["memory", "pids"],
        "cpus": 8,
        "memTotal": 2**34,
        "security": {"rootless": True},
    },
    "version": {"Version": "4.3.1"},
}


def test_podmans_docker_is_understood(wrap, tmp_path, environment, monkeypatch):
    use_docker(monkeypatch)
    wrap("docker", f"sys.exit(print({json.dumps(PODMAN_INFO)!r}))")
    found = engine.engine()
    assert (found.machine, found.is_rootless, found.limits_memory, found.pins_cores) == ("x86_64", True, True, False)
    job = Job(["true"], tmp_path, tmp_path / "log", environment, Limits())
    assert "--read-only-tmpfs=false" in confinement(replace(job, cores=[0]), 0)


def test_a_cluster_without_network_namespaces_is_told_that_setting(tmp_path, monkeypatch):
    settings = {"user/max_net_namespaces": "0", "kernel/apparmor_restrict_unprivileged_userns": "1", "apptainer": ""}
    (write_files(tmp_path, settings) / "apptainer").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    said = bubblewrap_failure("bwrap", "bwrap: Creating new namespace failed", tmp_path)
    assert "sysctl user.max_net_namespaces=15000\nApptainer" in said
