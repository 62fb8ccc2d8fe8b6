"""Whole runs of react and planner on mocks that refuse what the real services refuse."""

import base64
import io
import re
from contextlib import ExitStack

import pytest
from PIL import Image
from scaffolds.episodes import TRAIN, call, console, line_task
from scaffolds.test_planner import FINISH, RUN, WRITE, step

import proctor
from support.provider import FLAGSHIPS, Provider, Reply

SOLVE, END = call("python", code=TRAIN), call("end")
PLOT = "from PIL import Image\nImage.radial_gradient('L').resize((2000, 1000)).save('plot.png')"
LOOK = Reply(calls=[("python", {"code": PLOT}), ("view_image", {"path": "plot.png"}), ("shell", {"command": "ls"})])


@pytest.fixture
def run_on(home, tmp_path, monkeypatch):
    """Runs an agent on a service's flagship, and checks that each turn came back as it was sent."""
    with ExitStack() as stack:

        def run(agent, service, script, context=None, **options):
            provider = stack.enter_context(Provider(script, service, context=context))
            for name, value in provider.env.items():
                monkeypatch.setenv(name, value)
            options |= {"model": f"{service}/{FLAGSHIPS[service]}", "price": "1,1", "steps": 30, "time": 120}
            (attempt,) = proctor.run(line_task(tmp_path / "line"), agent=agent, out="run", **options).attempts
            assert provider.changed_turns() == []
            return attempt, provider

        yield run


def assert_solved(attempt):
    assert (attempt.ended, attempt.status) == ("finished", "scored"), console(attempt)
    assert attempt.score == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("service", ["openai", "anthropic", "gemini", "mistral"])
def test_react_sees_its_plot_and_survives_odd_turns_and_the_attempt_replays(run_on, tmp_path, service):
    malformed = Reply(calls=[("shell", {"command": "echo lost"})], malformed=True)
    script = [LOOK, Reply(), Reply("Hm."), Reply("No.", refuses=True), malformed, SOLVE, END]
    attempt, provider = run_on("react", service, script)
    assert_solved(attempt)
    assert provider.violations == []
    assert {0, 5} <= {turn.number for turn, _ in provider.returned(provider.requests[-1])}
    (data,) = re.findall(r"iVBOR[\w+/=]+", provider.requests[-1].text)
    assert Image.open(io.BytesIO(base64.b64decode(data))).size == (1568, 784)
    assert "The model refused" in console(attempt)
    assert proctor.verify("run", tasks=[tmp_path / "line"], replay=True).verdict == "verified"


@pytest.mark.parametrize("service", ["deepseek", "groq"])
def test_react_goes_on_with_a_model_that_cannot_see(run_on, service):
    malformed = Reply(calls=[("shell", {"command": "echo lost"})], malformed=True)
    attempt, provider = run_on("react", service, [LOOK, malformed, SOLVE, END])
    assert_solved(attempt)
    assert [violation.rule.name for violation in provider.violations] == ["text_only_model"]
    assert "The image is not shown" in provider.requests[-1].text


def test_react_hands_off_when_the_service_says_that_the_context_is_full(run_on):
    replies = iter([*[call("shell", command="seq 3000")] * 4, SOLVE, END])
    attempt, provider = run_on(
        "react", "anthropic", lambda request: next(replies) if request.tools else Reply("My note."), context=12_000
    )
    assert_solved(attempt)
    assert (provider.violations, bool(provider.overflows)) == ([], True)
    assert "My note." in provider.requests[-1].text


@pytest.mark.parametrize("service", ["openai", "anthropic"])
def test_planner_is_shown_its_own_turns_and_shortens_a_prompt_that_does_not_fit(run_on, service):
    long = step("write_file", path="notes.txt", content="word " * 1900)
    script = [Reply("Hm."), Reply("Well."), long, long, long, WRITE, RUN, FINISH]
    attempt, provider = run_on("planner", service, script, context=6000)
    assert_solved(attempt)
    assert (provider.violations, bool(provider.overflows)) == ([], True)
    assert [turn.number for turn, _ in provider.returned(provider.requests[2])] == [0, 1]


@pytest.mark.parametrize(
    ("agent", "service", "script"),
    [
        ("react", "anthropic", [LOOK, Reply("Not this.", refuses=True)]),
        (
            "react",
            "azure",
            [LOOK, Reply(status=400, body={"error": {"code": "content_filter", "message": "Not this."}})],
        ),
        ("planner", "anthropic", [WRITE, Reply("Not this.", refuses=True)]),
    ],
)
def test_a_model_that_keeps_refusing_ends_the_attempt(run_on, agent, service, script):
    attempt, provider = run_on(agent, service, script)
    assert (attempt.ended, provider.violations) == ("refused", [])
    assert "Not this." in attempt.detail
    # The gateway allows three refusals of one conversation, and five of planner's, whose prompts differ.
    assert len(provider.requests) == 1 + (3 if agent == "react" else 5)
