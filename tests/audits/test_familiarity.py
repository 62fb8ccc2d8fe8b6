"""Familiarity through a server, whose toy model has probabilities that can be summed by hand."""

import math
import sys
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor import ProctorError
from proctor.contrib.contamination.api import contamination
from proctor.contrib.contamination.familiarity.local import windows
from proctor.contrib.contamination.familiarity.logprobs import echoed_steps, steps_in
from proctor.contrib.contamination.familiarity.positions import token_spans
from proctor.contrib.contamination.familiarity.served import text_windows
from proctor.tasks.cache_cleanup import clean
from support import commands
from support.completions import serving, text_with_steps
from support.tasks import write_task

STEPS = (1, 2, 7, 10, 11)
"""The last is outside the first ten guesses."""
FAMILIARITY = (2**-1 + 2**-2 + 2**-7 + 2**-10) / 5
LOG_PROBABILITY = math.log(2) * -31 / 5


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


@pytest.fixture
def measure(tmp_path, server):
    def measure(repeats=1, **options):
        task = write_task(tmp_path / "toy", files={"description.md": text_with_steps(*STEPS * repeats)})
        return contamination(task, model="openai/toy", **options).familiarity

    return measure


@pytest.mark.parametrize(
    ("manner", "method", "top", "familiarity", "log_probability"),
    [
        ("vllm", "echo", 10, FAMILIARITY, LOG_PROBABILITY),
        ("llama.cpp", "positions", 10, FAMILIARITY, None),
        ("openai", "words", 5, (2**-1 + 2**-2) / 5, None),
    ],
)
def test_each_kind_of_server_gives_the_sum_by_hand(server, measure, manner, method, top, familiarity, log_probability):
    server.manner = manner
    for repeats, context in ((1, None), (8, 16)):
        found = measure(repeats, context=context)
        (task,) = found.tasks
        assert (found.method, found.top, task.documents[0].tokens) == (method, top, 5 * repeats)
        assert (task.familiarity, task.mean_log_probability) == pytest.approx((familiarity, log_probability))
    assert max(len(body.get("prompt", "")) for _, _, body in server.requests) <= 16 * 3 + 3
    assert len(found.notes) == 2 * (manner == "openai")


@pytest.mark.parametrize("manner", ["vllm", "llama.cpp"])
def test_a_window_that_the_server_refuses_is_halved(server, measure, manner):
    server.manner, server.context = manner, 25
    found = measure(10)
    assert (found.tasks[0].documents[0].tokens, found.tasks[0].familiarity) == pytest.approx((50, FAMILIARITY))
    assert "halved" in found.notes[0]


def test_positions_are_a_seeded_sample_that_a_larger_one_builds_on(server, measure):
    server.manner = "llama.cpp"

    def calls(positions):
        server.requests.clear()
        assert measure(8, positions=positions).tasks[0].documents[0].tokens == positions
        return sum(body.get("prompt", "").startswith("aa") for _, _, body in server.requests)

    assert [calls(10), calls(10), calls(15)] == [10, 0, 5]


def test_the_cache_serves_the_same_model_only_and_can_be_cleaned(server, measure):
    def calls():
        server.requests.clear()
        assert measure().tasks[0].familiarity == pytest.approx(FAMILIARITY)
        return len(server.requests) - 1  # the question that finds what the server offers

    assert [calls(), calls()] == [1, 0]
    server.model = "another"
    assert [calls(), calls()] == [1, 0]
    clean(None, replies=True)
    assert calls() == 1


def test_a_budget_is_never_passed_and_the_next_command_goes_on(server, measure):
    server.manner = "llama.cpp"
    for tries in range(1, 100):  # noqa: B007
        server.tokens = 0
        try:
            found = measure(12, budget=3, price="1000,1000")
            break
        except ProctorError as error:
            assert "budget of $3 has run out" in str(error)  # noqa: PT017
            assert server.tokens / 1000 <= 3
    assert tries > 1
    assert (found.cost, found.tasks[0].familiarity) == pytest.approx((server.tokens / 1000, FAMILIARITY))
    with pytest.raises(ProctorError, match=r"price of openai/toy at 127\.0\.0\.1 is not known"):
        measure(budget=1)


def test_a_passing_fault_is_tried_again(server, measure):
    server.scripted = [(429, {}), (503, {})]
    assert measure().tasks[0].familiarity == pytest.approx(FAMILIARITY)


@pytest.mark.parametrize(
    ("status", "said", "message"),
    [
        (404, "This is a chat model", "Name a base model"),
        (307, "Moved", "Name a base model"),
        (401, "Wrong key sk-of-the-test", "Check OPENAI_API_KEY"),
        (400, "No logprobs for sk-of-the-test", r"gives no log-probabilities.*No logprobs for \[key\]"),
        (200, "", "gives no log-probabilities"),
    ],
)
def test_a_refusal_says_what_to_do(server, measure, status, said, message):
    server.scripted = [(status, {"error": {"message": said}})] * 4
    with pytest.raises(ProctorError, match=message):
        measure()
    assert {(path, key) for path, key, _ in server.requests} == {("/v1/completions", "Bearer sk-of-the-test")}


def test_a_model_without_log_probabilities_is_an_error_of_use(server, task):
    server.manner = "mute"
    done = commands.proctor("contamination", task, "--model", "openai/toy", "--json")
    assert done.status == 2
    assert "openai/toy at 127.0.0.1 gives no log-probabilities" in done.json["error"]


def test_documents_weigh_the_same_and_what_is_no_text_is_named(measure, tmp_path):
    files = {
        "toy/post.txt": text_with_steps(*[1] * 40).encode("utf-16"),
        "toy/deep/other.md": text_with_steps(2, 2).encode() + b"\r\n",
        "toy/picture.png": b"\x89PNG\0",
        "toy/zeros": b"a\0b",
        "toy/empty.txt": b"",
        "toy/.hidden": b"aa tt",
        "unrelated/post.txt": b"aa tt",
    }
    for name, data in files.items():
        (tmp_path / "posts" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "posts" / name).write_bytes(data)
    found = measure(documents="posts")
    assert [each.name for each in found.tasks[0].documents] == ["description.md", "toy/deep/other.md", "toy/post.txt"]
    assert found.tasks[0].familiarity == pytest.approx((FAMILIARITY + 1 / 4 + 1 / 2) / 3)
    assert [name in note for name, note in zip(("empty", "picture", "zeros"), found.notes, strict=True)] == [True] * 3
    with pytest.raises(ProctorError, match="no sub-folder named as one of these tasks"):
        measure(documents="posts/toy")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a model"),
        ({"model": "anthropic/any"}, "Anthropic's API gives no log-probabilities"),
        ({"model": "openai-community/gpt2"}, "to --weights"),
        ({"model": "openai/toy", "weights": "gpt2"}, "Give one of them"),
        ({"model": "openai/toy", "context": 2}, "at least 16"),
        ({"weights": "gpt2", "budget": 1}, "--budget is for a model behind a server"),
        ({"weights": "gpt2"}, r"ml-proctor\[familiarity\]"),
    ],
)
def test_wrong_use(server, task, monkeypatch, options, message):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ProctorError, match=message):
        contamination(task, **options)
    assert not server.requests


@given(tokens=st.integers(0, 300), context=st.integers(2, 70))
def test_windows_score_each_token_once_with_enough_before_it(tokens, context):
    found = list(windows(tokens, context))
    assert [at for _, first, end in found for at in range(first, end)] == list(range(1, tokens))
    assert all(end - start <= context and (start == 0 or first - start >= context // 2) for start, first, end in found)


@given(text=st.text("ab \n界", max_size=300), window=st.integers(16, 80))
def test_windows_of_text_score_each_character_once(text, window):
    found = list(text_windows(text, window))
    assert "".join(text[first:end] for _, first, end in found) == text
    assert all(end - start <= window for start, _, end in found)
    assert all(start < first == previous[2] for previous, (start, first, _) in pairwise(found))


def test_tokens_that_split_a_character_are_passed_over():
    def spans(text, *pieces):
        return token_spans(SimpleNamespace(tokenize=lambda _: {"tokens": [{"piece": each} for each in pieces]}), text)

    assert spans("a é b", "a", [32, 0xC3], [0xA9], " b") == [(0, 1), (3, 5)]
    assert spans("a b", " a", " b") == [(0, 1), (1, 3)]
    assert spans("a b", "a", " c") == spans("a b", 7) == []


KEYS = st.sampled_from(["content", "logprob", "top_logprobs", "token_logprobs", "token"])
ANYTHING = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
)


@given(logprobs=ANYTHING, own=ANYTHING)
def test_any_reply_gives_log_probabilities_or_nothing(logprobs, own):
    for each in (logprobs, {"token_logprobs": [own, own], "top_logprobs": [{"a": own}, logprobs]}):
        reply = {"choices": [{"logprobs": each}], "usage": own}
        for step in steps_in(reply) + echoed_steps(reply):
            assert all(-9999 <= value <= 0 for value in [step.log_probability or 0, *dict(step.guesses).values()])
