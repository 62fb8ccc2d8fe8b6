"""Iterative feature selection, used to choose a vocabulary.

Liu, Liu, Chen and Ma (2003), An Evaluation on Feature Selection for Text Clustering, ICML, pages 488-495. Supervised
measures of a term need labels, so clusters stand in for them: cluster the texts, score each term against the clusters
with the chi-square statistic, drop the worst terms, and cluster again on the rest.

Departures from the paper:
- Its aim is a better clustering. Here the clusters are thrown away, and the best terms become the vocabulary.
- The loop follows the paper's abstract. Its constants and the details of k-means are ours, set on the development data.
- It runs from several starts, with different numbers of clusters, and a term's scores are averaged.
- A term is the stem that a group of words begins with. Terms that come in bursts weigh more in the clustering, and a
  term is worth less once others have been chosen for the same texts.
- A gene has no words to select from, so genes get a Tunstall code, which makes texts short.
"""

import heapq
from collections import Counter

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from words import LONGEST_TOKEN, WORD, count_texts

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

CLUSTERS = (6, 8, 10, 12, 16, 20) * 2
ROUNDS = 5
KEPT_SHARE = 0.8
STEPS = 4
STEM = 5
OVERLAP = 1.0
FEWEST_TEXTS = 3
TINY = 1e-9


def count_terms(corpus: list[str]) -> tuple[list[str], csr_array]:
    """The terms, and how often each text has each. A word's term is the shortest common word that it begins with."""
    texts = count_texts(corpus)
    common = {word for word, count in texts.items() if count >= FEWEST_TEXTS and len(word) <= LONGEST_TOKEN}
    stems = {
        word: next((word[:end] for end in range(max(STEM, len(word) - 3), len(word)) if word[:end] in common), word)
        for word in texts
    }
    terms = sorted(common & set(stems.values()))
    column = {term: index for index, term in enumerate(terms)}
    found = ((row, stems[word]) for row, text in enumerate(corpus) for word in WORD.findall(text))
    cells = Counter((row, column[stem]) for row, stem in found if stem in column)
    rows, columns = np.array(list(cells)).T
    return terms, csr_array(
        (np.array(list(cells.values()), dtype=np.float64), (rows, columns)), (len(corpus), len(terms))
    )


def recluster(weights: csr_array, clusters: Ints) -> Ints:
    """A few steps of k-means under the cosine."""
    vectors = diags_array(1 / np.maximum(np.sqrt((weights * weights).sum(axis=1)), TINY)) @ weights
    for _ in range(STEPS):
        members = np.eye(clusters.max() + 1)[clusters]
        centres = vectors.T @ members
        # Sparse texts resemble themselves far more than each other, and would never leave a centre that they are in.
        similarities = vectors @ centres - members
        clusters = np.argmax(similarities / np.maximum(np.linalg.norm(centres, axis=0), TINY), axis=1)
    return clusters


def chi_square(present: csr_array, clusters: Ints) -> Floats:
    """Each term's statistic for one cluster against the rest, averaged over the clusters by their size."""
    members = np.eye(clusters.max() + 1)[clusters]
    observed = present.T @ members
    term_shares, cluster_shares = observed.sum(axis=1, keepdims=True) / len(clusters), members.mean(axis=0)
    expected = len(clusters) * term_shares * cluster_shares
    variance = expected * (1 - term_shares) * (1 - cluster_shares)
    average: Floats = (observed - expected) ** 2 / np.maximum(variance, TINY) @ cluster_shares
    return average


def select(weights: csr_array, present: csr_array, clusters: Ints) -> Floats:
    """The terms' scores after clustering and dropping terms in turn, from this start."""
    kept = np.arange(weights.shape[1])
    for _ in range(ROUNDS):
        clusters = recluster(weights[:, kept], clusters)
        scores = chi_square(present, clusters)
        kept = kept[np.argsort(-scores[kept], kind="stable")[: int(KEPT_SHARE * len(kept))]]
    return scores


def cover(scores: Floats, present: csr_array, size: int) -> list[int]:
    """Choose terms one by one. A text counts for less with each chosen term that it holds."""
    by_term, held = present.T.tocsr(), np.zeros(present.shape[0])
    shares, chosen = scores / present.sum(axis=0), list[int]()
    for _ in range(min(size, len(scores))):
        gains = shares * (by_term @ (1 + held) ** -OVERLAP)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        held[by_term.indices[by_term.indptr[chosen[-1]] : by_term.indptr[chosen[-1] + 1]]] += 1
    return chosen


def tunstall(corpus: list[str], size: int) -> list[str]:
    """Replace the most frequent token by all its continuations, for as long as there is room."""
    alphabet = sorted(set("".join(corpus)))
    counts = Counter(text[at : at + length] for text in corpus for length in range(1, 10) for at in range(len(text)))
    leaves = sorted((-counts[letter], letter) for letter in alphabet)
    while len(leaves) + len(alphabet) - 1 <= size and len(alphabet) > 1:
        _, token = heapq.heappop(leaves)
        for letter in alphabet:
            heapq.heappush(leaves, (-counts[token + letter], token + letter))
    return [token for _, token in leaves]


def learn_vocabulary(corpus: list[str], size: int) -> list[str]:
    if not any(" " in text for text in corpus):
        return tunstall(corpus, size)
    terms, counts = count_terms(corpus)
    present, rng = counts.sign(), np.random.default_rng(0)
    texts = present.sum(axis=0)
    bursts = np.log(-len(corpus) * np.expm1(-counts.sum(axis=0) / len(corpus)) / texts).clip(0) + 0.05
    weights = counts.log1p() @ diags_array(np.log(len(corpus) / texts) * np.sqrt(bursts))
    scores = np.mean([select(weights, present, rng.integers(count, size=len(corpus))) for count in CLUSTERS], axis=0)
    return [terms[index] for index in cover(scores, present, size)]
