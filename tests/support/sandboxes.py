"""Running jobs in a sandbox directly, without a task or a run."""

from dataclasses import replace

from proctor.sandbox.environments import empty_environment
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Job
from proctor.sandbox.registry import SANDBOXES, choose_sandbox
from support.containers import use_docker


def sandbox_named(name, monkeypatch):
    if SANDBOXES.get(name).runs_images:
        use_docker(monkeypatch)
    sandbox = choose_sandbox(name)
    sandbox.check()
    return sandbox


def shell_job(sandbox, folder, script, **fields):
    (folder / "job").mkdir(exist_ok=True)
    environment = empty_environment(sandbox.python())
    plain = Job(["/bin/sh", "-c", script], folder / "job", folder / "log", environment, Limits(time=60))
    return replace(plain, **fields)
