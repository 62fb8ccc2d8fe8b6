"""An agent in MLE-bench's layout, on real Docker. Its base has no conda: tests/upstream/test_agents.py covers that."""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

import proctor
from proctor.sandbox.docker.images import inspect
from support import commands
from support.containers import BASE_IMAGE, containers_using, docker, use_docker
from support.provider import KEY, Provider, Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

DOCKERFILE = """\
ARG BASE={base}
FROM ${{BASE}} AS first
FROM first
ARG AGENT_DIR LOGS_DIR {unique}
COPY . $AGENT_DIR
WORKDIR $AGENT_DIR/built
RUN mkdir $LOGS_DIR /mlebench /home/data .git && echo built > made && chmod 600 made && ln -s /home/data link \\
    && echo beside > /home/notes.txt && ln -s /tmp/elsewhere /home/instructions.txt
ENV FROM_IMAGE=yes
"""
SHORT_DOCKERFILE = "FROM {base}\nCOPY . /home/agent\n"
CONFIG = """\
scout: &scout
  start: scout/start.sh
  dockerfile: scout/Dockerfile
  kwargs_type: argparse
  kwargs: {mood: very keen}
  env_vars: {TIME_LIMIT_SECS: 600, STEP_LIMIT: 12, TOKEN: "${{ secrets.HUB }}"}
scout/talking:
  <<: *scout
  kwargs: {model: gpt-4o}
  env_vars: {TIME_LIMIT_SECS: 600, STEP_LIMIT: 12, OPENAI_API_KEY: "${{ secrets.OPENAI_API_KEY }}"}
"""
START = """\
set -e
exec > $LOGS_DIR/said
echo "arguments: $# $2"
echo "place: $PWD $(cat made /home/notes.txt | xargs) $(readlink link)"
echo "limits: $TIME_LIMIT_SECS $STEP_LIMIT"
echo "variables: $FROM_IMAGE $COMPETITION_ID $USER $TOKEN"
echo "hidden: $(ls -d /mlebench $AGENT_DIR/.env 2>/dev/null)"
echo "titled: $(grep -l 'A toy' /home/instructions*.txt)"
touch .git/mine made ~/mine $CODE_DIR/mine
sed -i 's|/home/||g' /home/instructions.txt
mv /home/instructions_obfuscated.txt /home/instructions.txt
if [ "$1" = --model ]; then
    echo "reply: $(curl -sS $OPENAI_API_BASE/chat/completions -H "Authorization: Bearer $OPENAI_API_KEY" \\
        --json '{"model": "'$2'", "messages": [{"role": "user", "content": "Hello"}]}')"
fi
env > $LOGS_DIR/variables
cp link/sample_submission.csv $SUBMISSION_DIR/submission.csv
echo "validated: $(bash /home/validate_submission.sh $SUBMISSION_DIR/submission.csv)"
"""


@pytest.fixture(autouse=True)
def on_docker(tmp_path, monkeypatch):
    use_docker(monkeypatch)
    monkeypatch.delenv("PROCTOR_SANDBOX")  # the agent must imply it
    yield
    assert containers_using(tmp_path) == []


@contextmanager
def written(parent, dockerfile, start):
    """Its name is its own, and is in its files, so that its images are shared with no other test's."""
    folder = parent / f"scout{os.urandom(4).hex()}"
    folder.mkdir()
    (folder / "Dockerfile").write_text(dockerfile.format(base=BASE_IMAGE, unique=folder.name))
    for name, text in {"config.yaml": CONFIG, "start.sh": start, ".env": "A=1", "name": folder.name}.items():
        (folder / name).write_text(text)
    yield folder
    remove_images(folder)


@pytest.fixture(scope="module")
def thorough(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_docker(patch)
    with written(tmp_path_factory.mktemp("agents"), DOCKERFILE, START) as folder:
        yield folder


@pytest.fixture
def agent(tmp_path):
    """One that builds quickly, for tests that change it."""
    with written(tmp_path, SHORT_DOCKERFILE, f"{HAND_IN_SAMPLE}; echo 'from: first' > $LOGS_DIR/said\n") as folder:
        yield folder


def images_of(agent):
    return docker("images", "--format={{.Repository}}:{{.Tag}}", f"proctor-agent-{agent.name}").split()


def remove_images(agent):
    if names := images_of(agent):
        docker("rmi", *names)


def run(task, agent, *options, env=None):
    done = commands.proctor("run", task, "--agent", agent, "--json", *options, env=env)
    assert done.status == 0, done.err
    (attempt,) = done.json["attempts"]
    assert (attempt["ended"], attempt["score"]) == ("finished", SAMPLE_SCORE), commands.console_log(attempt)
    said = dict(line.split(": ", 1) for line in Path(attempt["path"], "logs/said").read_text().splitlines())
    return attempt, said, proctor.read_run(done.json["run"]).plan


def test_it_finds_what_its_dockerfile_made_and_all_that_it_is_promised(task, thorough):
    _, said, plan = run(task, f"{thorough}:scout", "--env", "HUB=given", env={"HUB": "of-the-host"})
    assert said == {
        "arguments": "2 very keen",
        "place": "/home/agent/built built beside /home/data",
        "limits": "600 12",
        "variables": "yes toy nonroot given",
        "hidden": "",
        "titled": "/home/instructions.txt",
        "validated": '{"result": "Submission is valid."}',
    }
    assert (plan.sandbox, plan.tasks[0].limits.time) == ("docker", 600)
    assert plan.agent.image == inspect(*images_of(thorough)).digest


def test_its_model_calls_go_through_the_gateway_with_a_dummy_key(task, thorough):
    options = [
        "--agent-id",
        "scout/talking",
        "--model",
        "openai/mine",
        "--price",
        "1,10",
        "--steps",
        3,
        "--time",
        "90s",
    ]
    with Provider([Reply("Hello to you")]) as provider:
        attempt, said, plan = run(task, thorough, *options, env=provider.env)
    assert json.loads(said["reply"])["choices"][0]["message"]["content"] == "Hello to you"
    assert [request.body["model"] for request in provider.requests] == ["mine"]
    assert (attempt["steps"], attempt["cost"], said["limits"]) == (1, pytest.approx(0.002), "90 3")
    assert "The agent's kwargs name gpt-4o, and its calls for that model go to openai/mine." in plan.warnings
    assert any("counts on 10m," in warning for warning in plan.warnings)
    assert not [file for file in Path("runs").rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


@pytest.mark.slow
def test_its_image_is_built_once_for_each_state_of_its_folder_and_base(task, agent):
    def image():
        return run(task, f"{agent}:scout", "--env", "HUB=")[2].agent.image

    base = f"proctor-agent-{agent.name}:base"
    docker("tag", BASE_IMAGE, base)
    (agent / "Dockerfile").write_text(SHORT_DOCKERFILE.format(base=base))
    first = image()
    assert image() == first
    (agent / "start.sh").write_text((agent / "start.sh").read_text() + "true\n")
    second = image()
    docker("build", "--tag", base, "-", text=f"FROM {BASE_IMAGE}\nENV NEWER={agent.name}")
    assert len({first, second, image()}) == 3


def test_resume_needs_the_same_image_and_not_the_folder(task, agent):
    attempt, _, _ = run(task, f"{agent}:scout", "--env", "HUB=", "--out", "run")
    shutil.rmtree(agent)
    shutil.rmtree(attempt["path"])
    assert [each.score for each in proctor.resume("run").attempts] == [SAMPLE_SCORE]
    shutil.rmtree(attempt["path"])
    remove_images(agent)
    with pytest.raises(proctor.ProctorError, match=r"image content:\w+ is not on this machine"):
        proctor.resume("run")


@pytest.mark.slow
def test_an_image_that_the_user_has_built_takes_the_place_of_the_dockerfile(task, agent):
    name = f"proctor-agent-{agent.name}:own"
    docker("build", "--tag", name, agent)
    for file in ("Dockerfile", "start.sh"):
        (agent / file).write_text("broken")
    assert run(task, f"{agent}:scout", "--env", "HUB=", "--image", name)[1] == {"from": "first"}


@pytest.mark.parametrize(
    ("dockerfile", "cause"),
    [
        ("FROM --platform=linux/amd64 mlebench-env:absent", "docker build --platform=linux/amd64 -t mlebench-env"),
        (f"FROM {BASE_IMAGE}\nRUN echo no such | tr a-z A-Z; false", "(?s)Could not build the image.*NO SUCH"),
    ],
)
def test_an_image_that_cannot_be_built_leaves_no_run(task, agent, dockerfile, cause):
    (agent / "Dockerfile").write_text(dockerfile)
    with pytest.raises(proctor.ProctorError, match=cause):
        proctor.run(task, agent=agent, agent_id="scout", env={"HUB": ""}, out="run")
    assert not Path("run").exists()
