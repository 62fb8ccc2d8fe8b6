"""No secret is in a run's folder, its site or its exports, however it came to the agent."""

import base64
import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import pytest

import proctor
from support import commands
from support.provider import Provider, Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE, write_task

pytestmark = pytest.mark.usefixtures("home")

PLAIN = "correct-horse-battery"
"""Nothing but --secret can tell that this is one."""
TOKEN = "hf_" + "QwErTyUiOpAsDfGhJkLzXcVbNmQwErTyUi"
PRIVATE_KEY = "-----BEGIN OPENSSH PRIVATE " + "KEY-----\n" + "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAAB\n"


def holders(secret, *folders):
    """The files that have the secret in their name or content, also inside a zip."""
    files = [file for folder in folders for file in Path(folder).rglob("*") if file.is_file()]
    assert files
    return [file for file in files if secret in str(file) or secret.encode() in content(file)]


def content(file):
    if file.suffix == ".eval":
        from inspect_ai.log import read_eval_log

        return read_eval_log(file).model_dump_json().encode()
    assert not zipfile.is_zipfile(file)
    return file.read_bytes()


def proof(name, value):
    """A command that hands in the sample only if the variable has this value."""
    digest = hashlib.sha256(value.encode()).hexdigest()[:16]
    return f'printf %s "${name}" | sha256sum | grep -q ^{digest} && {HAND_IN_SAMPLE}'


def publish(folder):
    assert commands.proctor("report", folder, "--html", "site", "--export", "tables", "--format", "csv").status == 0
    assert commands.proctor("export", folder, "--format", "inspect", "--out", "logs").status == 0
    assert commands.proctor("export", f"{folder}/a", "--out", "group").status == 0
    return "site", "tables", "logs", "group"


def test_a_secret_reaches_the_agent_and_nothing_that_is_stored(task, monkeypatch):
    monkeypatch.setenv("PASS_ME", PLAIN)
    script = f"""
        env; printf %.7s "$PASS_ME"; sleep 0.1; echo "${{PASS_ME#???????}}"; echo "$PASS_ME" | base64
        echo "$PASS_ME" | tee notes.txt /home/logs/log.txt > /home/submission/extra.txt; touch "$PASS_ME.txt"
        printf 'id,y\\n%s,1\\n' "$PASS_ME" > /home/submission/submission.csv; /home/validate_submission.sh; sleep 0.7
        curl -s $OPENAI_BASE_URL/chat/completions -H 'content-type: application/json' \
            -d '{{"model": "m", "messages": [{{"role": "user", "content": "I have '$PASS_ME'"}}]}}'
        {proof("PASS_ME", PLAIN)}
    """
    with Provider([Reply(f"You said {PLAIN}, and I know {TOKEN}.")]) as provider:
        arguments = "--command", script, "--secret", "PASS_ME", "--model", "openai/m", "--price", "1,1"
        done = commands.proctor("run", task, *arguments, "--out", "runs/a", "--json", env=provider.env)
    (attempt,) = done.json["attempts"]
    assert attempt["score"] == SAMPLE_SCORE
    assert [each["status"] for each in attempt["snapshots"]] == ["invalid", "scored"]
    assert PLAIN in provider.requests[0].text
    assert f"PASS_ME={'*' * len(PLAIN)}\n" in commands.console_log(attempt)
    assert PLAIN not in done.out + done.err
    published = publish("runs")
    for secret in (PLAIN, TOKEN, base64.b64encode(PLAIN.encode()).decode()[:20]):
        assert holders(secret, "runs", *published) == []
    found = proctor.verify("runs/a")
    assert (found.verdict, "secrets" in [each.kind for each in found.departures]) == ("verified", True)


@pytest.mark.parametrize(
    ("value", "arguments"),
    [
        (TOKEN, ["--env", f"HF_TOKEN={TOKEN}", "--command", f"env; {proof('HF_TOKEN', TOKEN)}"]),
        (PLAIN, ["--env", f"DB_PASSWORD={PLAIN}", "--command", f"env; {proof('DB_PASSWORD', PLAIN)}"]),
        (TOKEN, ["--command", f"export T='{TOKEN}'; env; {proof('T', TOKEN)}"]),
    ],
)
def test_a_credential_that_is_given_in_the_open_is_treated_as_a_secret(task, value, arguments):
    done = commands.proctor("run", task, *arguments, "--out", "runs/a", "--json")
    assert done.json["attempts"][0]["score"] == SAMPLE_SCORE
    assert "looks like a credential" in done.err
    assert holders(value, "runs") == []


def test_credentials_in_an_agents_folder_stay_out(task):
    files = {
        ".ssh/id_rsa": PLAIN,
        ".aws/credentials": PLAIN,
        ".netrc": PLAIN,
        "conf/kaggle.json": PLAIN,
        "deploy": PRIVATE_KEY,
        "settings.py": f"TOKEN = '{TOKEN}'\nDRAFTS = 3\n",
        "agent.toml": f"schema = 1\nname = 'mine'\ncommand = '''{proof('MY_PASSWORD', PLAIN)}'''\n"
        f"[env]\nMY_PASSWORD = '{PLAIN}'\n",
    }
    for name, text in files.items():
        Path("agent", name).parent.mkdir(parents=True, exist_ok=True)
        Path("agent", name).write_text(text)
    run = proctor.run(task, agent="./agent", out="run")
    assert run.attempts[0].score == SAMPLE_SCORE
    assert sorted(each.name for each in Path("run/agent").rglob("*")) == ["agent.toml", "deploy", "settings.py"]
    assert Path("run/agent/settings.py").read_text() == f"TOKEN = '{'*' * len(TOKEN)}'\nDRAFTS = 3\n"
    assert [holders(secret, "run") for secret in (PLAIN, TOKEN, PRIVATE_KEY.split()[-1])] == [[], [], []]
    said = " ".join(run.plan.warnings)
    assert all(name in said for name in (".ssh", ".netrc", "kaggle.json", "settings.py"))
    assert proctor.verify(run).verdict == "verified"


def test_a_prediction_that_looks_like_a_credential_is_graded_as_it_is(tmp_path):
    task = write_task(tmp_path / "scan", answers=f"id,y\n{TOKEN},1\n", sample=f"id,y\n{TOKEN},0\n")
    assert proctor.run(task, command=HAND_IN_SAMPLE).attempts[0].score == 1


def test_a_program_is_graded_with_a_value_that_only_stands_where_a_credential_would(tmp_path):
    task = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1/scaling", tmp_path / "scaling")
    checksum = hashlib.md5(b"2").hexdigest()
    method = f"""import hashlib
token = "{checksum}"
def predict(name, x):
    return x * next(n for n in range(9) if hashlib.md5(b"%d" % n).hexdigest() == token)
"""
    with proctor.Gym(task, out="gym") as gym:
        gym.reset()
        gym.step(f"cat > method.py <<'END'\n{method}# {TOKEN}\nEND")
        assert gym.finish().score == 0  # the primary sub-task asks for 2x
    assert holders(TOKEN, "gym") == []


def test_resume_needs_the_secret_again_and_finds_the_workspace_unmasked(task, monkeypatch):
    marker = commands.unique_seconds()
    Path("agent").mkdir()
    Path("agent/agent.toml").write_text(
        f"schema = 1\nname = 'mine'\ncommand = 'echo $PASS_ME > kept; sleep {marker}'\n"
        f"resume = '''[ $(cat kept) = $PASS_ME ] && {proof('PASS_ME', PLAIN)}'''\n"
    )
    monkeypatch.setenv("PASS_ME", PLAIN)
    with commands.start_proctor("run", task, "--agent", "./agent", "--secret", "PASS_ME", "--out", "run") as process:
        commands.wait_until(lambda: commands.processes_with(marker))
        process.terminate()
    monkeypatch.delenv("PASS_ME")
    with pytest.raises(proctor.ProctorError, match="PASS_ME is not set"):
        proctor.resume("run")
    monkeypatch.setenv("PASS_ME", PLAIN)
    assert proctor.resume("run").attempts[0].score == SAMPLE_SCORE
    assert holders(PLAIN, "run") == []


def test_resume_gives_no_variable_of_the_host_unless_it_is_named(task, monkeypatch):
    run = proctor.run(task, command=proof("MY_PASSWORD", PLAIN), env={"MY_PASSWORD": PLAIN})
    shutil.rmtree(run.attempts[0].path)
    monkeypatch.setenv("MY_PASSWORD", PLAIN)
    with pytest.raises(proctor.ProctorError, match="add --secret MY_PASSWORD"):
        proctor.resume(run)
    done = commands.proctor("resume", run.path, "--secret", "MY_PASSWORD", "--json")
    assert done.json["attempts"][0]["score"] == SAMPLE_SCORE


def test_calls_that_hold_secrets_are_stored_masked_and_can_be_read(task, monkeypatch):
    """The second request continues the first one's text, and the replies are streamed."""
    opening = f"{PRIVATE_KEY}-----END\n" + "Some words. " * 30
    bodies = [{"stream": True, "messages": [{"role": "user", "content": opening + more}]} for more in ("", "More.")]
    Path("agent").mkdir()
    for number, body in enumerate(bodies):
        Path(f"agent/{number}.b64").write_bytes(base64.b64encode(json.dumps(body).encode()))
    command = "for n in 0 1; do base64 -d /home/agent/$n.b64 | curl -s $OPENAI_BASE_URL/chat/completions -d @-; done"
    Path("agent/agent.toml").write_text(f"schema = 1\nname = 'mine'\ncommand = '{command}'\n")
    with Provider([Reply(f"It is {PLAIN}."), Reply("Nothing.")]) as provider:
        for name, value in {**provider.env, "PASS_ME": PLAIN}.items():
            monkeypatch.setenv(name, value)
        run = proctor.run(task, agent="./agent", model="openai/m", secrets="PASS_ME")
    first, second = proctor.read_calls(run.attempts[0])
    assert (first.stream, first.reply["choices"][0]["message"]["content"]) == (None, f"It is {'*' * len(PLAIN)}.")
    assert second.stream.endswith(b"[DONE]\n\n")
    said = second.request["messages"][0]["content"]
    assert (len(said), said[-5:], PRIVATE_KEY.split()[-1] in said) == (len(opening) + 5, "More.", False)


def test_a_replay_gets_none_of_this_machines_variables(task, monkeypatch):
    monkeypatch.setenv("PASS_ME", PLAIN)
    run = proctor.run(task, command=proof("PASS_ME", PLAIN), secrets="PASS_ME")
    (replay,) = proctor.verify(run, replay=True).replays
    assert (run.attempts[0].score, replay.score, replay.reproduced) == (SAMPLE_SCORE, None, None)


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("UNSET", None, "UNSET is not set"),
        ("SHORT", "abc", "fewer than 8"),
        (f"HF_TOKEN={TOKEN}", None, "not its value"),
        (TOKEN, None, "not its value"),
        ("PROCTOR_INSTANCE", PLAIN, "the answers"),
    ],
)
def test_wrong_use_is_refused_without_showing_the_value(task, monkeypatch, name, value, complaint):
    if value:
        monkeypatch.setenv(name, value)
    with pytest.raises(proctor.ProctorError, match=complaint) as refusal:
        proctor.run(task, command="true", secrets=[name], out="run")
    assert TOKEN not in str(refusal.value)
    assert not Path("run").exists()


def test_what_is_published_of_a_run_that_stored_a_credential_has_none(task):
    """Format 1 kept --env in the plan, and the agent's output as it was."""
    for name, value in (("a", PLAIN), ("b", PLAIN[::-1])):
        run = proctor.run(task, command=HAND_IN_SAMPLE, env={"SIDE": name}, out=f"runs/{name}")
        plan = json.loads((run.path / "plan.json").read_text())
        plan["schema"], plan["agent"]["env"]["MY_PASSWORD"] = 1, value
        (run.path / "plan.json").write_text(json.dumps(plan))
        (run.attempts[0].path / "logs/console.log").write_text(f"{value} and {TOKEN}\n")
    published = publish("runs")
    assert [holders(secret, *published) for secret in (PLAIN, PLAIN[::-1], TOKEN)] == [[], [], []]


def test_an_experiment_keeps_no_credential(task):
    Path("grid.toml").write_text(
        f"schema = 1\ntasks = ['{task}']\ncommand = '''env; {proof('MY_PASSWORD', PLAIN)}'''\n"
        f"env = [{{ MY_PASSWORD = '{PLAIN}', N = 1 }}, {{ MY_PASSWORD = '{PLAIN}', N = 2 }}]\n"
    )
    for _ in range(2):
        done = commands.proctor("experiment", "grid.toml", "--json")
        assert (done.status, done.json["attempts"], PLAIN in done.out + done.err) == (0, 2, False)
    assert [group.valid.mean for group in proctor.report("runs/grid").groups] == [1, 1]
    assert holders(PLAIN, "runs") == []


def test_a_gym_records_no_secret(task, monkeypatch):
    monkeypatch.setenv("PASS_ME", PLAIN)
    with proctor.Gym(task, secrets=["PASS_ME"], out="gym") as gym:
        gym.reset()
        assert gym.step(f"echo $PASS_ME {TOKEN} | tee notes").output == f"{PLAIN} {TOKEN}\n"
    assert holders(PLAIN, "gym") == holders(TOKEN, "gym") == []
