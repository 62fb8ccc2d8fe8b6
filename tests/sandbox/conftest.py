import os

import pytest

from support.commands import as_ordinary_user, proctor


@pytest.fixture(params=["root", "ordinary user"])
def run_command(request, tmp_path, home, task):
    """Runs a shell command as the agent on the toy task, in a real sandbox, and returns the attempt."""
    is_root = os.geteuid() == 0
    if request.param == "root" and not is_root:
        pytest.skip("needs root")

    def run(command, *options, env=None):
        prefix = as_ordinary_user(tmp_path) if is_root and request.param != "root" else ()
        done = proctor("run", task, "--command", command, "--json", *options, prefix=prefix, env=env)
        assert done.status == 0, done.err
        return done.json["attempts"][0]

    return run
