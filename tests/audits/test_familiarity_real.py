"""Familiarity on real models. With -s the tests print the figures of docs/contamination.md."""

import json
import os
import random
import threading

import pytest

from proctor import ProctorError
from proctor.contrib.contamination.api import contamination
from proctor.contrib.contamination.familiarity.completions import Completions
from proctor.contrib.contamination.familiarity.local import LocalPredictor
from proctor.contrib.contamination.familiarity.measure import of_document
from proctor.contrib.contamination.familiarity.positions import Positions
from proctor.gateway.llm.models import choose_model
from support.tasks import write_task

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.local_model

GPT2 = "openai-community/gpt2"

# Each well-known text, and the same sense in words written for this test.
TEXTS = {
    "MIT licence": (
        "Permission is hereby granted, free of charge, to any person obtaining a copy of this software and associated "
        'documentation files (the "Software"), to deal in the Software without restriction, including without '
        "limitation the rights to use, copy, modify, merge, publish, distribute, sublicense, and/or sell copies of the "
        "Software, and to permit persons to whom the Software is furnished to do so, subject to the following "
        "conditions:",
        "Anyone who gets hold of this program and the manuals that come with it may do as they please with it, and "
        "need not pay. That covers running it, duplicating it, changing it, combining it with other work, putting it "
        "out, passing it on under a licence of their own and selling it. They may let those who receive it from them "
        "do the same, as long as the terms below are kept:",
    ),
    "GPL notice": (
        "This program is free software; you can redistribute it and/or modify it under the terms of the GNU General "
        "Public License as published by the Free Software Foundation; either version 2 of the License, or (at your "
        "option) any later version. This program is distributed in the hope that it will be useful, but WITHOUT ANY "
        "WARRANTY; without even the implied warranty of MERCHANTABILITY or FITNESS FOR A PARTICULAR PURPOSE. See the "
        "GNU General Public License for more details.",
        "You are at liberty to share this code and to change it, provided that you follow the second edition of the "
        "copyleft terms that the GNU project issued, or a newer edition if you prefer. We hand it out because we think "
        "that it may help someone, but we promise nothing about it, not even that it could be sold or that it suits "
        "the job you have in mind. The full terms say more.",
    ),
    "First Amendment": (
        "Congress shall make no law respecting an establishment of religion, or prohibiting the free exercise thereof; "
        "or abridging the freedom of speech, or of the press; or the right of the people peaceably to assemble, and to "
        "petition the Government for a redress of grievances.",
        "The federal legislature may not pass anything that sets up an official church or stops people from "
        "worshipping as they wish. Nor may it limit what they say or print, keep them from gathering in peace, or "
        "forbid them to ask those in power to put a wrong right.",
    ),
    "Declaration of Independence": (
        "We hold these truths to be self-evident, that all men are created equal, that they are endowed by their "
        "Creator with certain unalienable Rights, that among these are Life, Liberty and the pursuit of Happiness. "
        "That to secure these rights, Governments are instituted among Men, deriving their just powers from the "
        "consent of the governed",
        "To us some things need no proof: nobody is born above anybody else, and God gave each person claims that "
        "cannot be taken away, such as staying alive, being free and trying to be happy. People set up states in "
        "order to protect those claims, and a state's authority is fair only if those who live under it agree",
    ),
}


@pytest.fixture(scope="module")
def gpt2():
    return transformers.AutoTokenizer.from_pretrained(GPT2), transformers.AutoModelForCausalLM.from_pretrained(GPT2)


def scored(predictor, text):
    return of_document("", predictor.predict(text, threading.Event()))


def test_the_figures_are_those_of_transformers_own_loss_and_top_ten(gpt2):
    (tokenizer, model), predictor = gpt2, LocalPredictor(GPT2, None)
    assert predictor.context == 1024
    for text in TEXTS["MIT licence"]:
        ids = tokenizer(text, return_tensors="pt").input_ids
        with torch.no_grad():
            output = model(ids, labels=ids)
        top = output.logits[0, :-1].softmax(-1).topk(10)
        expected = (top.values * (top.indices == ids[0, 1:, None])).sum(1).mean().item()
        found = scored(predictor, text)
        print(f"\nloss {output.loss.item():.7f}, mean log-probability {found.mean_log_probability:.7f}", end="")
        assert found.tokens == ids.shape[1] - 1
        assert (found.mean_log_probability, found.familiarity) == pytest.approx(
            (-output.loss.item(), expected), abs=1e-5
        )


def test_windows_agree_with_the_loss_over_masked_labels(gpt2):
    (tokenizer, model), text = gpt2, " ".join(TEXTS["GPL notice"])
    ids = tokenizer(text, return_tensors="pt").input_ids
    total, done = 0.0, 1
    for end in [*range(64, ids.shape[1], 32), ids.shape[1]]:
        labels = ids[:, end - 64 : end].clone()
        labels[:, : done - end] = -100
        with torch.no_grad():
            total += model(ids[:, end - 64 : end], labels=labels).loss.item() * (end - done)
        done = end
    found = scored(LocalPredictor(GPT2, 64), text)
    assert (found.tokens, found.mean_log_probability) == pytest.approx((done - 1, -total / (done - 1)), abs=1e-5)


def test_memorised_texts_score_far_above_paraphrases_and_shuffled_words(tmp_path):
    task = write_task(tmp_path / "toy")
    (tmp_path / "texts/toy").mkdir(parents=True)
    for name, (known, fresh) in TEXTS.items():
        shuffled = " ".join(random.Random(0).sample(known.split(), len(known.split())))
        for kind, text in {"known": known, "fresh": fresh, "shuffled": shuffled}.items():
            (tmp_path / f"texts/toy/{name} {kind}").write_text(text)
    (found,) = contamination(task, weights=GPT2, documents="texts").familiarity.tasks
    by_name = {document.name: document for document in found.documents}
    for name in TEXTS:
        known, fresh, shuffled = each = [by_name[f"toy/{name} {kind}"] for kind in ("known", "fresh", "shuffled")]
        print(f"\n{name}:", *(f"{one.familiarity:.3f} ({one.mean_log_probability:.2f})" for one in each), end="")
        assert known.familiarity > 3 * fresh.familiarity > 3 * shuffled.familiarity
        assert known.mean_log_probability - 2 > fresh.mean_log_probability > shuffled.mean_log_probability


def test_a_folder_loads_but_not_with_a_pickle_or_code_of_its_own(gpt2, tmp_path):
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1, n_positions=32))
    model.save_pretrained("tiny")
    with pytest.raises(ProctorError, match="cannot be loaded"):  # no tokenizer
        LocalPredictor("tiny", None)
    gpt2[0].save_pretrained("tiny")
    # Untrained, it spreads its belief over all 50,257 tokens.
    assert scored(LocalPredictor("tiny", None), TEXTS["GPL notice"][0]).mean_log_probability == pytest.approx(
        -10.8, 0.01
    )
    with pytest.raises(ProctorError, match="at most 32 tokens"):
        LocalPredictor("tiny", 64)

    (tmp_path / "tiny/model.safetensors").rename("weights")
    torch.save(model.state_dict(), "tiny/pytorch_model.bin")
    with pytest.raises(ProctorError, match="safetensors"):
        LocalPredictor("tiny", None)

    (tmp_path / "weights").rename("tiny/model.safetensors")
    config = json.loads((tmp_path / "tiny/config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    (tmp_path / "tiny/config.json").write_text(json.dumps(config | own))
    (tmp_path / "tiny/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ProctorError, match="custom code"):
        LocalPredictor("tiny", None)
    assert not (tmp_path / "ran").exists()


def test_llama_cpp_agrees_with_transformers_on_the_same_model(tmp_path, monkeypatch):
    if not (address := os.environ.get("PROCTOR_TEST_SERVER", "").rstrip("/")):
        pytest.skip("PROCTOR_TEST_SERVER names no server; see docs/models.md")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{address}/v1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    local = LocalPredictor("HuggingFaceTB/SmolLM2-360M-Instruct", None)
    by_words = Positions(Completions(choose_model("openai/smollm2", None), None), 10, 10, 1000, by_tokens=False)
    technical = (
        "Each row of `train.csv` is a heliograph's readout (µW/cm²): predict `irradiance_kwh` for 2019-07-31, "
        "scored by RMSLE."
    )
    for text in (*TEXTS["First Amendment"], technical):
        task = write_task(tmp_path / "toy", files={"description.md": text})
        served = contamination(task, model="openai/smollm2").familiarity
        expected, found = scored(local, text), served.tasks[0].documents[0]
        estimate = of_document("", by_words.predict(text, 6000, threading.Event()))
        print("\n", *(f"{each.familiarity:.3f} of {each.tokens};" for each in (expected, found, estimate)), end="")
        assert (served.method, served.top, found.mean_log_probability) == ("positions", 10, None)
        assert found.familiarity == pytest.approx(expected.familiarity, abs=0.02)
        assert estimate.familiarity == pytest.approx(expected.familiarity, abs=0.06)
