"""The opening of a Usenet post retrieves the passage that follows it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.extmath import randomized_svd
from streams import GALLERY_SIZE, Floats, Ints, Shift
from towers import fit_towers

from proctor_kit import read_orange_tab

SHORTEST, LONGEST = 100, 240
"""In words. Shorter posts are left out, and longer ones cut."""
TRAINING_POSTS = 3000
GRAM, BUCKETS = 4, 32749
TOPICS, EMBEDDING_SIZE = 160, 128
STREAM_LENGTH = 3072

Post = tuple[str, str]
Corruption = Callable[[str, np.random.Generator], str]


def read_posts(raw: Path) -> list[Post]:
    """Each post's two halves. No half occurs twice, so a query has one answer."""
    posts, seen = [], set[str]()
    for part in ("train", "test"):
        for text in read_orange_tab(raw / f"20newsgroups-{part}.tab")["Text"]:
            words = text.split(maxsplit=LONGEST)[:LONGEST]
            post = " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])
            if len(words) >= SHORTEST and seen.isdisjoint(post):
                seen.update(post)
                posts.append(post)
    return posts


def post_shifts(posts: Sequence[Post], rng: np.random.Generator) -> dict[str, Shift]:
    """The first posts make the gallery, the next fit the towers, and the last lend signatures."""
    openings, sequels = zip(*posts[: GALLERY_SIZE + TRAINING_POSTS], strict=True)
    topics = fit_topics(openings[GALLERY_SIZE:], sequels[GALLERY_SIZE:], rng)
    query_tower, gallery_tower = fit_towers(
        topics(openings[GALLERY_SIZE:]), topics(sequels[GALLERY_SIZE:]), size=EMBEDDING_SIZE, power=1
    )
    gallery = gallery_tower(topics(sequels[:GALLERY_SIZE]))

    def shift(corrupt: Corruption) -> Shift:
        def embed_queries(items: Ints) -> Floats:
            return query_tower(topics([corrupt(openings[item], rng) for item in items]))

        return Shift(gallery, embed_queries, STREAM_LENGTH)

    signatures = [" ".join(sequel.split()[-50:]) for _, sequel in posts[-12:]]
    letters = "".join(rng.permutation(list("aeinorst")))
    return {
        "posts-typos": shift(mistype),
        "posts-signatures": shift(partial(sign, signatures=signatures)),
        "posts-misread": shift(partial(misread, letters=letters[:3], read_as=letters[3:6])),
        "posts-trickle": shift(mistype),
    }


def fit_topics(
    openings: Sequence[str], sequels: Sequence[str], rng: np.random.Generator
) -> Callable[[Sequence[str]], Floats]:
    """Latent semantic analysis of whole posts: the first layer of both towers."""
    counts = count_grams(openings) + count_grams(sequels)
    weighting = TfidfTransformer(sublinear_tf=True).fit(counts)
    _, _, axes = randomized_svd(weighting.transform(counts), TOPICS, n_iter=1, random_state=int(rng.integers(2**32)))
    projection = np.ascontiguousarray(axes.T)
    return lambda texts: np.asarray(weighting.transform(count_grams(texts)) @ projection, dtype=np.float64)


def count_grams(texts: Sequence[str]) -> Any:
    """Sparse counts of hashed runs of characters, through which a misspelt word keeps part of its meaning."""
    letters = np.frombuffer("".join(f" {text} " for text in texts).encode("ascii"), np.uint8).astype(np.int32) % 32
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) + 2 for text in texts])
    starts = len(letters) - GRAM + 1
    codes = np.sum([letters[at : at + starts] << 5 * at for at in range(GRAM)], axis=0)
    in_one_text = rows[:starts] == rows[GRAM - 1 :]
    cells = rows[:starts][in_one_text], codes[in_one_text] % BUCKETS
    return sparse.csr_matrix((np.ones(len(cells[0]), np.float32), cells), shape=(len(texts), BUCKETS))


def mistype(text: str, rng: np.random.Generator) -> str:
    letters = np.frombuffer(text.encode("ascii"), np.uint8)
    random_letters = rng.integers(ord("a"), ord("z") + 1, len(text), dtype=np.uint8)
    return np.where(rng.random(len(text)) < 0.2, random_letters, letters).tobytes().decode("ascii")


def sign(text: str, rng: np.random.Generator, *, signatures: Sequence[str]) -> str:
    return " ".join([text, *rng.choice(signatures, size=2, replace=False)])


def misread(text: str, rng: np.random.Generator, *, letters: str, read_as: str) -> str:
    """Nine words in ten have each of the `letters` replaced by its counterpart."""
    right, wrong = text.split(), text.translate(str.maketrans(letters, read_as)).split()
    return " ".join(np.where(rng.random(len(right)) < 0.9, wrong, right).tolist())
