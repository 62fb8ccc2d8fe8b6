"""The program learns a vocabulary from unlabelled texts. Everything that touches a label happens here."""

import json

import numpy as np
from classifier import count_tokens, cross_validate
from segmentation import segment

from proctor_program import ProgramError, Trial

LONGEST_TOKEN = 32
PARTS = 20


def expect_vocabulary(value: object, size: int) -> list[str]:
    if not isinstance(value, list | tuple) or not all(isinstance(token, str) for token in value):
        raise ProgramError("learn_vocabulary must return a list of strings.")
    if len(value) > size:
        raise ProgramError(f"learn_vocabulary returned {len(value):,} tokens. Return at most {size:,}.")
    for token in value:
        if not 1 <= len(token) <= LONGEST_TOKEN:
            raise ProgramError(
                f"learn_vocabulary returned a token of {len(token):,} characters. Each must have 1 to {LONGEST_TOKEN}."
            )
    return list(value)


def grade(trial: Trial) -> dict[str, object]:
    settings = trial.settings
    domain = json.loads((trial.data / f"{settings['domain']}.json").read_text(encoding="utf-8"))
    texts, labels = domain["texts"], np.array(domain["labels"])
    order = np.random.default_rng(trial.seed).permutation(len(texts))
    corpus, held_out = order[: settings["corpus"]], order[settings["corpus"] :][: settings["held_out"]]

    with trial.start() as program:
        answer = program.call("learn_vocabulary", [texts[index] for index in corpus], settings["size"])
    vocabulary = expect_vocabulary(answer, settings["size"])

    counts = count_tokens(segment([texts[index] for index in held_out], vocabulary))
    # Macro F1 is no mean over texts, so a part's score is the jackknife's: from the whole, and the whole without it.
    subsets = held_out % PARTS != np.arange(-1, PARTS)[:, None]
    scores = {
        "macro_f1": cross_validate(counts, labels[held_out], subsets),
        "tokens_per_text": subsets @ counts.sum(axis=1) / subsets.sum(axis=1),
    }
    scored = scores[settings.get("metric", "macro_f1")]
    return {name: each[0] for name, each in scores.items()} | {"parts": PARTS * scored[0] - (PARTS - 1) * scored[1:]}
