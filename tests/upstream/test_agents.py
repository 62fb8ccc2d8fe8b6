"""MLE-bench's own agents, from the checkout in MLEBENCH_CHECKOUT, on mlebench-env or a stand-in for it."""

import os
import subprocess
from pathlib import Path

import pytest

import proctor
from proctor.agents.agent import load_agent
from support.containers import docker, use_docker
from support.paths import ROOT
from support.tasks import SAMPLE_SCORE

pytestmark = pytest.mark.upstream


@pytest.fixture
def checkout():
    if not os.environ.get("MLEBENCH_CHECKOUT"):
        pytest.skip("needs MLEBENCH_CHECKOUT")
    return Path(os.environ["MLEBENCH_CHECKOUT"])


@pytest.fixture
def base_image(monkeypatch):
    use_docker(monkeypatch)
    subprocess.run(["sh", ROOT / "scripts/make-mlebench-stand-in.sh"], check=True)
    if not docker("images", "--quiet", "mlebench-env"):
        pytest.skip("needs the image mlebench-env, or micromamba to make a stand-in")


@pytest.mark.usefixtures("base_image")
def test_their_dummy_runs_unchanged(task, checkout):
    (attempt,) = proctor.run(task, agent=checkout / "agents/dummy").attempts
    said = (attempt.path / "logs/console.log").read_text()
    assert (attempt.ended, attempt.score) == ("finished", SAMPLE_SCORE), said
    for words in ("is nonroot", "/opt/conda/envs/agent/bin/python", "Submission is valid."):
        assert words in said
    assert (attempt.path / "code/code.py").is_file()
    assert (attempt.path / "logs/run.log").is_file()


@pytest.mark.usefixtures("base_image")
def test_conda_works_without_root_on_a_read_only_image(task):
    files = {
        "config.yaml": "conda-user: {start: start.sh, dockerfile: Dockerfile}",
        "Dockerfile": "FROM mlebench-env\nCOPY start.sh /home/agent/\n",
        "start.sh": """set -ex
            test "$(id -u)" != 0; test ! -w /opt/conda
            test "$(conda run -n agent python -c 'import sys; print(sys.prefix)')" = /opt/conda/envs/agent
            conda create --yes --offline --name mine; test -d ~/.conda/envs/mine
            source /opt/conda/bin/activate agent
            test "$(command -v pip)" = /opt/conda/envs/agent/bin/pip; pip --version
        """,
    }
    Path("conda-user").mkdir()
    for name, text in files.items():
        Path("conda-user", name).write_text(text)
    (attempt,) = proctor.run(task, agent="./conda-user").attempts
    assert attempt.ended == "finished", (attempt.path / "logs/console.log").read_text()


@pytest.mark.parametrize(
    ("agent_id", "words", "flags", "secrets"),
    [
        ("aide/dev", " agent.steps=8", "--model openai/gpt-4o-2024-08-06", []),
        ("mlagentbench", " --max-steps 2000", "--model openai/gpt-4o-2024-08-06", []),
        (
            "aide/claude-3-5-sonnet",
            " copy_data=False",
            "--model anthropic/claude-3-5-sonnet-20240620 --second-model openai/gpt-4o-2024-08-06",
            [],
        ),
        ("aide/gemini-1.5-pro", " agent.time_limit=86400", None, ["GEMINI_API_KEY"]),
    ],
)
def test_their_other_configs_are_read(checkout, agent_id, words, flags, secrets):
    agent = load_agent(checkout, agent_id).foreign
    assert words in agent.command
    assert (agent.seconds, agent.secrets) == (86400, secrets)
    assert flags in (None, agent.model_flags)


def test_their_privileged_agent_is_refused(checkout):
    with pytest.raises(proctor.ProctorError, match="privileged"):
        load_agent(checkout / "agents/opendevin")
