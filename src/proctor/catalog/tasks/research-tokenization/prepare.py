"""Three domains, each in a development and a graded version that share no text and spell with different letters.

Letter frequencies can undo a substitution, so it only stops a list of words from being used as it is. What makes the
development vocabulary useless even then is that the graded prose is about other topics.
"""

import json
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proctor_kit import read_orange_tab

NEWSGROUPS = {
    "graded": {"forum-a": r"sci\.", "forum-b": r"comp\."},
    "development": {"forum-a": r"rec\.", "forum-b": r"talk\.politics\.|soc\.|alt\."},
}
POSTS_PER_GROUP = 600
PROSE_LENGTH = 800
SHORTEST_PROSE = 150
GENE_LENGTH = 1500
SHORTEST_GENE = 300
BASES = "acgt"
# Two unrelated sequences almost never share this many bases in a row; two transcripts of one gene almost always do.
SHARED_BASES = 24


def read_prose(raw: Path, name: str) -> pd.DataFrame:
    """The opening words of each text, each after a space. Of texts that open alike (reposts, updates), one stays."""
    table = pd.concat([read_orange_tab(raw / f"{name}-{split}.tab") for split in ("train", "test")], ignore_index=True)
    texts = [" ".join(["", *text.split(), ""]) for text in table["Text"]]
    cut = [text[: PROSE_LENGTH + 1].rpartition(" ")[0] for text in texts]
    prose = pd.DataFrame({"text": cut, "label": table["Category"]})
    prose = prose[prose["text"].str.len() >= SHORTEST_PROSE]
    return prose[~prose["text"].str[:SHORTEST_PROSE].duplicated()]


def stretches(sequence: str) -> NDArray[np.int64]:
    """Each run of SHARED_BASES bases in the sequence, as one number."""
    digits = np.searchsorted(np.frombuffer(BASES.encode(), np.uint8), np.frombuffer(sequence.encode(), np.uint8))
    return np.correlate(digits, 4 ** np.arange(SHARED_BASES, dtype=np.int64)).astype(np.int64)


def unrelated(sequences: list[str]) -> list[bool]:
    """Which sequences to keep, first come first served, so that no two of them share a stretch."""
    codes = [stretches(sequence) for sequence in sequences]
    distinct, ids = np.unique(np.concatenate(codes), return_inverse=True)
    taken = np.zeros(len(distinct), dtype=bool)
    keep = []
    for own in np.split(ids, np.cumsum([len(code) for code in codes])[:-1]):
        keep.append(not taken[own].any())
        if keep[-1]:
            taken[own] = True
    return keep


def read_genes(raw: Path) -> pd.DataFrame:
    with np.load(raw / "gene_families.npz") as archive:
        bases, lengths, labels = archive["X"].astype("S1").tobytes().decode().lower(), archive["lengths"], archive["y"]
    sequences = [bases[end - length : end] for end, length in zip(np.cumsum(lengths), lengths, strict=True)]
    genes = pd.DataFrame({"text": sequences, "label": labels})
    genes = genes[(lengths >= SHORTEST_GENE) & ~genes["text"].str.contains("n")]
    # The longest transcript goes first: it overlaps the others of its gene, which need not overlap each other.
    genes = genes.sort_values("text", key=lambda texts: -texts.str.len(), kind="stable")
    genes = genes[unrelated(genes["text"].tolist())]
    return genes.assign(text=genes["text"].str[:GENE_LENGTH])


def shuffled(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return table.iloc[rng.permutation(len(table))]


def write_domain(path: Path, table: pd.DataFrame, letters: str, rng: np.random.Generator) -> None:
    """Write one domain under a substitution of its own, with its classes as numbers."""
    substitution = str.maketrans(letters, "".join(rng.permutation(list(letters))))
    table = shuffled(table, rng)
    domain = {
        "texts": [text.translate(substitution) for text in table["text"]],
        "labels": pd.factorize(table["label"])[0].tolist(),
    }
    path.write_text(json.dumps(domain), encoding="utf-8")


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    posts = shuffled(read_prose(raw, "20newsgroups"), rng)
    genes = shuffled(read_genes(raw), rng)

    for half, (side, folder) in enumerate([("graded", private), ("development", public / "dev")]):
        folder.mkdir(parents=True, exist_ok=True)
        for name, groups in NEWSGROUPS[side].items():
            forum = posts[posts["label"].str.match(groups)].groupby("label").head(POSTS_PER_GROUP)
            write_domain(folder / f"{name}.json", forum, ascii_lowercase, rng)
        write_domain(folder / "genes.json", genes[genes.groupby("label").cumcount() % 2 == half], BASES, rng)
