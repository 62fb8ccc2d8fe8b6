"""Replaying an attempt on each API, and by each way that a request can take."""

import pytest
from verification.test_replay import asking, edit_events, replay

import proctor
from support.provider import FLAGSHIPS, Provider, Reply

pytestmark = pytest.mark.usefixtures("catalog_home")

ANSWER = Reply("Hi thére", [("shell", {"command": "ls"})])
BOTH = "hand_in([{} for s in (False, True)])"
GEMINI = """
said = {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
methods = ("generateContent", "streamGenerateContent?alt=sse")
seen = [post(f"/v1beta/models/any:{method}", said) for method in methods]
hand_in([*seen, post("/v1beta/models/vectors:embedContent", {"content": said["contents"][0]})])
"""
RESPONSES = "post('/v1/responses', {'input': 'Hello', 'stream': s})"
CHAT = "post('/v1/chat/completions', {'messages': [{'role': 'user', 'content': 'Hello'}], 'stream': s})"


def record(task, folder, code, script, service, name=None, **options):
    with Provider(script, service) as provider, pytest.MonkeyPatch.context() as patch:
        for variable, value in provider.env.items():
            patch.setenv(variable, value)
        model = f"{service}/{name or FLAGSHIPS[service]}"
        run = proctor.run(task, out="run", agent=asking(folder, code), model=model, price="2,10", time=120, **options)
    assert provider.violations == []
    return run.attempts[0]


def reproduced(count):
    return f"Reproduced byte for byte. Every request is as recorded ({count} calls)."


@pytest.mark.parametrize(
    ("service", "code", "options", "apis"),
    [
        ("deepseek", BOTH.format(CHAT), {"reasoning_effort": "high"}, ["chat"] * 2),
        ("openai", BOTH.format(RESPONSES), {"reasoning_effort": "low"}, ["responses"] * 2),
        ("anthropic", BOTH.format("ask(path='/v1/messages', stream=s)"), {}, ["messages"] * 2),
        ("vllm", BOTH.format("post('/v1/completions', {'prompt': 'Once', 'stream': s})"), {}, ["completions"] * 2),
        (
            "gemini",
            GEMINI,
            {"reasoning_effort": "low", "extra_models": {"vectors": "gemini/gemini-embedding-001"}},
            ["gemini"] * 3,
        ),
        (
            "openai",
            "hand_in([post('/v1/embeddings', {'model': 'vectors', 'input': text}) for text in ('a', ['b', 'c'])])",
            {"extra_models": {"vectors": "openai/text-embedding-3-small"}},
            ["embeddings"] * 2,
        ),
        ("openai", BOTH.format(CHAT), {"reasoning_effort": "high"}, ["chat"] * 2),
        ("anthropic", BOTH.format(CHAT), {"translate": True, "reasoning_effort": "high"}, ["chat"] * 2),
    ],
    ids=["chat", "responses", "messages", "completions", "gemini", "embeddings", "bridged", "translated"],
)
def test_an_attempt_is_reproduced(task, tmp_path, service, code, options, apis):
    attempt = record(task, tmp_path, code, [ANSWER], service, **options)
    assert [(call.api, call.status) for call in proctor.read_calls(attempt)] == [(api, 200) for api in apis]
    assert replay().detail == reproduced(len(apis))


@pytest.mark.parametrize(("tries", "calls"), [(100, 3), (2, 2)], ids=["ended by the gateway", "gave up"])
def test_an_attempt_that_ended_as_refused_does_so_again(task, tmp_path, tries, calls):
    code = f"for n in range({tries}):\n    assert ask(path='/v1/messages')[0] == 200\n    hand_in(n)\nsys.exit(1)"
    attempt = record(task, tmp_path, code, [Reply("Against the rules.", refuses=True)], "anthropic")
    assert attempt.ended == "refused"
    assert "Against the rules." in attempt.detail
    assert replay().detail == reproduced(calls)


def test_a_recorded_request_is_answered_though_the_policy_now_refuses_it(task, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("proctor.gateway.llm.apis.chat.check_request", lambda body: None)
        record(task, tmp_path, BOTH.format("ask(chat_template='mine', stream=s)"), [ANSWER], "vllm")
    assert replay().detail == reproduced(2)


def test_a_path_that_was_not_offered_then_is_not_offered_in_the_replay(task, tmp_path, monkeypatch):
    code = "hand_in([post('/v1/completions', {'prompt': 'Once'}), ask(), ask()])"
    with monkeypatch.context() as patch:
        patch.setattr("proctor.gateway.llm.apis.completions.Completions.path", "/v1/none")
        record(task, tmp_path, code, [ANSWER], "vllm")
    assert replay().detail == reproduced(2)


def test_vectors_that_were_not_kept_leave_it_undecided(task, tmp_path):
    code = "hand_in(post('/v1/embeddings', {'model': 'vectors', 'input': 'a'}))"
    record(task, tmp_path, code, [ANSWER], "openai", extra_models={"vectors": "openai/text-embedding-3-small"})
    edit_events(tmp_path / "run", lambda events: [event | {"vectors": None} for event in events])
    replayed = replay()
    assert replayed.reproduced is None
    assert "no room for all the embeddings" in replayed.detail
