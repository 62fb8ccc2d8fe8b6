"""research-tokenization: its data, its segmentation and classifier, and what a vocabulary cannot carry."""

import json
import random
import shutil
from collections import Counter
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import chi2_contingency
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score
from sklearn.utils.class_weight import compute_sample_weight

import proctor
from support.programs import load_module

pytestmark = pytest.mark.usefixtures("catalog_home")

TASK = "research-tokenization"
FORUM = {"domain": "forum-a", "size": 32, "corpus": 300, "held_out": 580}


@pytest.fixture
def load(folder):
    return lambda name: load_module(folder / name)


@pytest.fixture
def grade_forum(data, load):
    """Runs the protocol here, with a function in the program's place."""
    grade = load("grade.py").grade

    def run(learn, seed=0):
        program = SimpleNamespace(call=lambda _name, *arguments: learn(*arguments))
        found = grade(SimpleNamespace(settings=FORUM, seed=seed, data=data.private, start=lambda: nullcontext(program)))
        return found | {"parts": found["parts"].tolist()}

    return run


def both_sides(data, domain):
    return [json.loads((side / f"{domain}.json").read_text())["texts"] for side in (data.private, data.public / "dev")]


def shape(text):
    """What is left of a text under any substitution of its letters."""
    return tuple(map(text.index, text))


@pytest.mark.parametrize("domain", ["forum-a", "forum-b", "genes"])
def test_no_text_occurs_twice_in_any_spelling(data, domain):
    graded, development = both_sides(data, domain)
    assert len({shape(text[:200]) for text in graded + development}) == len(graded) + len(development)


def test_every_subtask_has_the_texts_it_asks_for(data):
    for subtask in proctor.load_task(TASK).config.subtasks:
        settings = subtask.settings
        assert min(map(len, both_sides(data, settings["domain"]))) >= settings["corpus"] + settings["held_out"]


def test_no_two_graded_genes_share_24_bases(data):
    genes, _ = both_sides(data, "genes")
    stretches = [{gene[start : start + 24] for start in range(len(gene) - 23)} for gene in genes]
    assert len(set().union(*stretches)) == sum(map(len, stretches))


def test_the_first_of_two_overlapping_genes_is_kept(load):
    rng = random.Random(0)
    first, other = ("".join(rng.choices("acgt", k=100)) for _ in range(2))
    genes = [first, other[:50] + first[:24], other + first[:23]]
    assert load("prepare.py").unrelated(genes) == [True, False, True]


@pytest.mark.parametrize(
    ("vocabulary", "tokens"),
    [
        ([], list(" abc ab")),
        (["ab", "abc", "bc"], [" ", "abc", " ", "ab"]),
        ([" a", " abcd", "c a"], [" a", "b", "c a", "b"]),
        (["a.", "(", "b*", "\\", "[a-z]", "\n"], list(" abc ab")),
    ],
)
def test_segmentation_takes_the_longest_token_that_fits(load, vocabulary, tokens):
    assert load("segmentation.py").segment([" abc ab"], vocabulary) == [tokens]


def test_classifier_and_metric_agree_with_scikit_learn(load):
    classifier, rng = load("classifier.py"), np.random.default_rng(0)
    labels = rng.choice(3, size=400, p=[0.6, 0.3, 0.1])
    counts = rng.poisson(rng.uniform(0.3, 1, size=(3, 30))[labels]).astype(float)
    features = TfidfTransformer().fit(counts[:80]).transform(np.log1p(counts)).toarray()
    weights = compute_sample_weight("balanced", labels[:80])
    expected = Ridge().fit(features[:80], np.eye(3)[labels[:80]], weights).predict(features[80:]).argmax(axis=1)

    assert classifier.classify(counts[:80], labels[:80], counts[80:]).tolist() == expected.tolist()
    assert classifier.macro_f1(labels[80:], expected) == pytest.approx(f1_score(labels[80:], expected, average="macro"))


def test_bpe_merges_as_by_hand(load):
    corpus = ["hug"] * 10 + ["pug"] * 5 + ["pun"] * 12 + ["bun"] * 4 + ["hugs"] * 6
    # The winning pairs occur 21, 16 (hug and un alike), 12, 6, 5 and 4 times; then every word is whole.
    merges = load("starter/baselines/bpe.py").learn_vocabulary(corpus, 100)
    assert (merges[0], set(merges[1:3]), merges[3:]) == ("ug", {"un", "hug"}, ["pun", "hugs", "pug", "bun"])


def test_merging_joins_a_run_from_the_left_and_stops_at_the_longest_token(load):
    assert load("starter/baselines/bpe.py").learn_vocabulary(["a" * 128], 100) == ["a" * n for n in (2, 4, 8, 16, 32)]


def test_the_reference_statistic_agrees_with_scipy(folder, load, monkeypatch):
    monkeypatch.syspath_prepend(folder / "starter")
    present = csr_array(np.repeat([1.0, 0, 1, 0], [12, 8, 5, 25])[:, None])
    statistic = load("solutions/reference/method.py").chi_square(present, np.repeat([0, 1], [20, 30]))
    assert statistic == pytest.approx([chi2_contingency([[12, 8], [5, 25]], correction=False).statistic])


def test_the_references_code_for_genes_is_tunstalls(folder, load, monkeypatch):
    monkeypatch.syspath_prepend(folder / "starter")
    # a is the commoner letter, and aa is commoner than b.
    assert sorted(load("solutions/reference/method.py").tunstall(["aaaab" * 9], 4)) == ["aaa", "aab", "ab", "b"]


def test_the_program_gets_only_a_corpus_that_is_not_scored(data, grade_forum):
    calls = []
    without = [grade_forum(lambda *arguments: calls.append(arguments) or [], seed) for seed in (0, 1)]
    (corpus, size), (other_corpus, _) = calls
    assert (len(corpus), size) == (300, 32)
    assert set(corpus) != set(other_corpus)

    texts, _ = both_sides(data, "forum-a")
    openings = Counter(text[start : start + 32] for text in texts for start in range(len(text) - 31))
    memorised = [text[:32] for text in corpus if openings[text[:32]] == 1][:32]
    assert len(memorised) == 32
    assert grade_forum(lambda *_: memorised) == without[0]


def test_the_order_of_a_vocabulary_carries_nothing(load, grade_forum):
    learn = load("starter/baselines/residual_idf.py").learn_vocabulary
    assert grade_forum(learn) == grade_forum(lambda *arguments: learn(*arguments)[::-1])


def test_a_vocabulary_made_beforehand_gains_nothing(data, load, grade_forum):
    learn = load("starter/baselines/residual_idf.py").learn_vocabulary
    from_development = learn(both_sides(data, "forum-a")[1], 32)
    by_hand = [" key", " clipper", " encryption", " space", " orbit", " nasa", " doctor", " disease", " circuit"]
    nothing = grade_forum(lambda *_: [])["macro_f1"]
    for vocabulary in (from_development, by_hand):
        assert grade_forum(lambda *_, tokens=vocabulary: tokens)["macro_f1"] == pytest.approx(nothing, abs=0.02)
    assert grade_forum(learn)["macro_f1"] > nothing + 0.2


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (["a" * 33], "a token of 33 characters"),
        ([""], "a token of 0 characters"),
        ({"ab": 1}, "a list of strings"),
        ("ab", "a list of strings"),
        ([["ab", "cd"]], "a list of strings"),
    ],
)
def test_only_a_list_of_short_strings_is_a_vocabulary(load, answer, problem):
    grader = load("grade.py")
    with pytest.raises(grader.ProgramError, match=problem):
        grader.expect_vocabulary(answer, 32)


def test_one_token_too_many_is_invalid(folder, tmp_path):
    code = shutil.copytree(folder / "starter", tmp_path / "code")
    (code / "method.py").write_text("def learn_vocabulary(corpus, size):\n    return ['ab'] * (size + 1)\n")
    result = proctor.grade(TASK, code, subtasks=["forum-b-32"]).subtasks[0]
    assert result.status == "invalid"
    assert "33 tokens. Return at most 32" in result.problem
