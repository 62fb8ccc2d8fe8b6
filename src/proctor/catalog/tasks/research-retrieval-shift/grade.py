"""The protocol: the program gets the gallery, and then one batch of queries for each batch that it has answered."""

import numpy as np

from proctor_program import Trial, expect_array

PARTS = 20


def grade(trial: Trial) -> dict[str, object]:
    with np.load(trial.data / f"{trial.subtask}-{trial.seed}.npz") as stream:
        gallery, queries = stream["gallery"].astype(np.float32), stream["queries"].astype(np.float32)
        answers, part = stream["answers"], stream["items"] % PARTS
    size, retrieved = trial.settings["batch_size"], []
    with trial.start() as program:
        retriever = program.create("Retriever", gallery)
        for start in range(0, len(queries), size):
            batch = queries[start : start + size]
            rows = retriever.call("retrieve", batch)
            retrieved.append(
                expect_array(rows, "retrieve's rows", shape=(len(batch),), kind="int", low=0, high=len(gallery) - 1)
            )
    hits = np.concatenate(retrieved) == answers
    first_half, second_half = np.array_split(hits, 2)
    return {
        "recall_at_1": float(hits.mean()),
        "early_recall_at_1": float(first_half.mean()),
        "late_recall_at_1": float(second_half.mean()),
        "parts": np.bincount(part, hits) / np.bincount(part),
    }
