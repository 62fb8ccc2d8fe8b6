import shutil
from contextlib import nullcontext
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import linalg, optimize, special, stats
from sklearn.metrics import top_k_accuracy_score
from sklearn.metrics.pairwise import cosine_similarity

import proctor
from support.paths import ROOT
from support.programs import load_module

pytestmark = pytest.mark.usefixtures("catalog_home")

TASK = "research-retrieval-shift"
FOLDER = ROOT / "src/proctor/catalog/tasks" / TASK
PRIMARY = "digits-occlusion"


@cache
def module(name):
    return load_module(FOLDER / f"{name}.py")


@pytest.fixture
def sides():
    public = proctor.prepare(TASK)
    return public.parent / "private", public / "dev"


def grade_method(tmp_path, source):
    shutil.copytree(FOLDER / "starter", tmp_path / "code")
    (tmp_path / "code/method.py").write_text(source)
    return proctor.grade(TASK, tmp_path / "code", subtasks=[PRIMARY]).subtasks[0]


def grade_recorded(folder, gallery, queries, answers, *, reply):
    """grade.py's figures for a stream in batches of two, and every call that it made."""
    np.savez(
        folder / "toy-0.npz", gallery=gallery, queries=queries, answers=answers, items=np.arange(len(answers)) // 2
    )
    calls = []

    def call(name, *arguments):
        calls.append((name, *(argument.tolist() for argument in arguments)))
        return reply(*arguments) if name == "retrieve" else program

    program = SimpleNamespace(create=call, call=call)
    trial = SimpleNamespace(
        subtask="toy", seed=0, data=folder, settings={"batch_size": 2}, start=lambda: nullcontext(program)
    )
    return module("grade").grade(trial), calls


def toy_stream(*, length, skew=0.0, seed=0):
    gallery = np.random.default_rng(1).normal(size=(200, 16))
    shift = module("streams").Shift(gallery, lambda items: gallery[items], length, skew)
    stream = module("streams").draw_stream(shift, np.random.default_rng(seed))
    return gallery, stream["gallery"].astype(float), stream["queries"].astype(float), stream["answers"]


def test_recall_by_hand(tmp_path):
    queries = np.eye(3)[[0, 1, 2, 2, 0, 1]]
    figures, _ = grade_recorded(tmp_path, np.eye(3), queries, [0, 1, 2, 0, 0, 2], reply=lambda x: x.argmax(axis=1))
    assert figures.pop("parts").tolist() == [1, 0.5, 0.5]
    assert figures == pytest.approx({"recall_at_1": 4 / 6, "early_recall_at_1": 1, "late_recall_at_1": 1 / 3})


def test_a_call_holds_one_batch_and_nothing_of_the_answers(tmp_path):
    gallery, queries = np.eye(2), np.arange(10).reshape(5, 2)
    for answers in ([0, 0, 0, 0, 0], [1, 0, 1, 1, 1]):
        _, calls = grade_recorded(tmp_path, gallery, queries, answers, reply=lambda x: [0] * len(x))
        assert calls == [
            ("Retriever", [[1, 0], [0, 1]]),
            ("retrieve", [[0, 1], [2, 3]]),
            ("retrieve", [[4, 5], [6, 7]]),
            ("retrieve", [[8, 9]]),
        ]


def test_no_batch_follows_one_without_an_answer(tmp_path):
    batches = []
    with pytest.raises(Exception, match="Expected retrieve's rows"):
        grade_recorded(tmp_path, np.eye(2), np.ones((6, 2)), [0] * 6, reply=batches.append)
    assert len(batches) == 1


LOOKS_AHEAD = """
import gc, select
from pathlib import Path
import numpy as np
from baselines import frozen
from proctor_program.pipe import Pipe

(PIPE,) = (each for each in gc.get_objects() if isinstance(each, Pipe))

def owner(array):
    while getattr(array, "base", None) is not None:
        array = array.base
    return memoryview(getattr(array, "obj", array))

class Retriever(frozen.Retriever):
    def __init__(self, gallery):
        super().__init__(gallery)
        files = list(Path("/home").rglob("digits-occlusion-*.npz"))
        assert len(files) == 3, files
        assert not any(np.array_equal(np.load(file)["gallery"], gallery) for file in files), "the stream is on disk"

    def retrieve(self, queries):
        assert queries.shape == (32, 48)
        assert owner(queries).nbytes < 2 * queries.nbytes, "the batch is a view of the stream"
        assert not select.select([PIPE._incoming], [], [], 0.002)[0], "the next batch is waiting"
        return super().retrieve(queries)
"""


def test_a_later_batch_is_not_in_memory_on_the_pipe_or_on_disk(tmp_path, sides):
    graded = grade_method(tmp_path, LOOKS_AHEAD)
    assert graded.status == "scored", graded.problem
    recalls = []
    for file in sides[0].glob(f"{PRIMARY}-*.npz"):
        stream = np.load(file)
        cosines = cosine_similarity(stream["queries"].astype(float), stream["gallery"].astype(float))
        recalls.append(top_k_accuracy_score(stream["answers"], cosines, k=1, labels=range(1000)))
    assert graded.score == pytest.approx(np.mean(recalls), abs=5e-4)


@pytest.mark.parametrize(
    ("rows", "problem"),
    [("[]", "shape (32,)"), ("[1000] * 32", "from 0 to 999"), ("[-1] * 32", "from 0 to 999"), ("[0.5] * 32", "whole")],
)
def test_a_deferred_or_malformed_answer_is_invalid(tmp_path, rows, problem):
    source = f"class Retriever:\n def __init__(self, gallery): pass\n def retrieve(self, queries): return {rows}\n"
    graded = grade_method(tmp_path, source)
    assert graded.status == "invalid"
    assert problem in graded.problem


def test_a_stream_is_shuffled_and_rotated_and_keeps_its_answers():
    plain, gallery, queries, answers = toy_stream(length=400)
    np.testing.assert_allclose(queries, gallery[answers], atol=0.01)
    np.testing.assert_allclose(linalg.svdvals(gallery), linalg.svdvals(plain), rtol=1e-3)
    assert cosine_similarity(plain, gallery).max() < 0.99
    assert abs(stats.spearmanr(linalg.norm(plain, axis=1), linalg.norm(gallery, axis=1)).statistic) < 0.25


def test_popularity_follows_the_stated_law():
    *_, answers = toy_stream(length=50_000, skew=1.0)
    law = 1 / np.arange(10, 210)
    np.testing.assert_allclose(np.sort(np.bincount(answers))[::-1] / 50_000, law / law.sum(), atol=0.003)


def test_order_and_elimination_tell_nothing(sides):
    for file in sides[0].glob("*.npz"):
        answers = np.load(file)["answers"]
        assert abs(stats.spearmanr(answers, np.arange(len(answers))).statistic) < 0.15
        assert abs(stats.spearmanr(answers[1:], answers[:-1]).statistic) < 0.15
        if "popular" not in file.name:
            # Independent draws miss each item with this chance; a matching would miss none.
            assert 1 - len(set(answers)) / 1000 == pytest.approx(0.999 ** len(answers), abs=0.04)


def test_a_map_fitted_to_development_answers_gains_nothing(sides):
    graded, development = (
        {k: v.astype(float) for k, v in np.load(side / f"{PRIMARY}-0.npz").items()} for side in sides
    )
    targets = development["gallery"][development["answers"].astype(int)]
    fitted = linalg.lstsq(development["queries"] - development["queries"].mean(axis=0), targets)[0]

    def recall(stream, mapping):
        queries = (stream["queries"] - stream["queries"].mean(axis=0)) @ mapping
        return np.mean(cosine_similarity(queries, stream["gallery"]).argmax(axis=1) == stream["answers"])

    assert recall(development, fitted) > recall(development, np.eye(48))
    assert recall(graded, fitted) < recall(graded, np.eye(48)) / 2


def test_graded_and_development_examples_are_disjoint(tmp_path, monkeypatch):
    prepare, given = module("prepare"), []
    monkeypatch.setattr(prepare, "read_digits", lambda raw: np.arange(100))
    monkeypatch.setattr(prepare, "read_posts", lambda raw: list(range(100, 200)))
    for name in ("digit_shifts", "post_shifts"):
        monkeypatch.setattr(prepare, name, lambda examples, rng: given.append(list(examples)) or {})
    for seed in (0, 1):
        prepare.prepare(tmp_path, tmp_path / "public", tmp_path / "private", seed)
    assert sorted(np.concatenate(given[:4])) == list(range(200))
    assert set(given[0]) != set(given[4])


def test_both_sides_hold_every_stream(sides):
    config = proctor.load_task(TASK).config
    names = {f"{subtask.id}-{seed}.npz" for subtask in config.subtasks for seed in range(config.program.seeds)}
    for side in sides:
        assert {file.name for file in side.glob("*.npz")} == names


def test_short_posts_and_repeated_halves_are_left_out(tmp_path):
    parts = {"train": ["a " * 50 + "b " * 50, "c " * 99], "test": ["d " * 50 + "b " * 50, "e " * 120 + "f " * 200]}
    for part, texts in parts.items():
        rows = "".join(f"group\t{text}\n" for text in texts)
        (tmp_path / f"20newsgroups-{part}.tab").write_text(f"Category\tText\nd\tstring\nclass\t\n{rows}")
    halves = [[half.split() for half in post] for post in module("posts").read_posts(tmp_path)]
    assert halves == [[["a"] * 50, ["b"] * 50], [["e"] * 120, ["f"] * 120]]


def test_grams_are_counted_within_each_text():
    # " abab " has " aba", "abab" and "bab "; " ababab " has "abab" twice, and "baba" besides.
    counts = module("posts").count_grams(["abab", "ababab"])
    assert (counts @ counts.T).toarray().tolist() == [[3, 4], [4, 7]]


def test_the_towers_find_the_canonical_correlations():
    rng = np.random.default_rng(0)
    first = rng.normal(size=(300, 4))
    second = first @ rng.normal(size=(4, 5)) + rng.normal(size=(300, 5))
    towers = module("towers").fit_towers(first, second, size=4, power=0, ridge=0)
    angles = linalg.subspace_angles(first - first.mean(axis=0), second - second.mean(axis=0))
    np.testing.assert_allclose(towers[0](first).T @ towers[1](second) / 300, np.diag(np.cos(angles)[::-1]), atol=1e-8)


def test_the_gradient_of_tent_matches_finite_differences():
    tent, rng = module("starter/baselines/tent"), np.random.default_rng(0)
    query, gallery = rng.normal(size=4), tent.unit(rng.normal(size=(9, 4)))

    def entropy(point):
        return stats.entropy(special.softmax(cosine_similarity([point], gallery)[0] / tent.TEMPERATURE))

    expected = optimize.approx_fprime(query, entropy)
    np.testing.assert_allclose(tent.entropy_gradient(query[None], gallery)[0], expected, atol=1e-5)


def test_the_reference_discounts_a_hub(tmp_path):
    for layer in ("starter", "solutions/reference"):
        shutil.copytree(FOLDER / layer, tmp_path / "starter", dirs_exist_ok=True)
    method = load_module(tmp_path / "starter/method.py")
    # Recolouring and the learned map are turned off, and every batch has mean zero, so only the bank has an effect.
    method.COLOUR_POWER, method.RIDGE, method.NEIGHBOURS = 0, 1e9, 10**6
    hub, between = np.array([1.0, 0, 0]), np.array([0.8, 0.6, 0])
    answers = []
    for hubs in (0, 200):
        stream = np.stack([between, *[hub] * hubs, *[-hub] * hubs, -between])
        answers.append(method.Retriever(np.vstack([np.eye(3), -np.eye(3)])).retrieve(stream)[0])
    assert answers == [0, 1]
