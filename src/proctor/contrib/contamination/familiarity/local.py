"""A model that runs in this process, through transformers."""

import os
import threading
from collections.abc import Iterator
from typing import Any

from proctor.contrib.contamination.familiarity.measure import CONTEXT, TOP, Method, Prediction
from proctor.core.errors import ProctorError
from proctor.core.progress import activity

_ROWS = 256
"""How many rows of logits are turned into probabilities at once; each is as long as the vocabulary."""


def windows(tokens: int, context: int) -> Iterator[tuple[int, int, int]]:
    """Yields each window's start, its first token to score, and its end.

    Every token but the first is scored once: after all that precedes it, or after half a window at least.
    """
    done = 1
    while done < tokens:
        end = min(tokens, context if done == 1 else done + context // 2)
        yield max(0, end - context), done, end
        done = end


class LocalPredictor:
    method: Method = "local"
    top, cost = TOP, 0.0

    def __init__(self, name: str, context: int | None) -> None:
        self.name = name
        self.notes: list[str] = []
        with activity(f"Loading {name}"):
            self._tokenizer, self._model = _load(name)
        limit = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if limit and context and context > limit:
            raise ProctorError(f"{name} takes at most {limit} tokens at once. Lower --context.")
        self.context: int = context or min(limit or CONTEXT, CONTEXT)

    def predict(self, text: str, stop: threading.Event) -> list[Prediction]:
        import torch

        # A document that quotes "<|endoftext|>" does not end there.
        ids = self._tokenizer(text, split_special_tokens=True, verbose=False)["input_ids"]
        if ids and ids[-1] == self._tokenizer.eos_token_id:  # the tokenizer's own addition
            ids = ids[:-1]
        tokens = torch.tensor(ids, device=self._model.device)
        predictions: list[Prediction] = []
        with torch.inference_mode():
            for start, first, end in windows(len(ids), self.context):
                if stop.is_set():
                    break
                logits = self._model(tokens[None, start:end], use_cache=False).logits[0, first - start - 1 : -1]
                for rows, truths in zip(logits.split(_ROWS), tokens[first:end].split(_ROWS), strict=True):
                    every = rows.float().log_softmax(-1)
                    own = every.gather(1, truths[:, None])
                    if not own.isfinite().all():
                        raise ProctorError(f"{self.name} gives probabilities that are no numbers. Check its weights.")
                    predictions += map(Prediction, own[:, 0].tolist(), ((every > own).sum(1) < TOP).tolist())
        return predictions


def _load(name: str) -> tuple[Any, Any]:
    """Loads a model and its tokenizer, without running a repository's own code or any pickle."""
    try:
        import torch
        import transformers
    except ImportError:
        raise ProctorError("--weights needs transformers. Run: pip install 'ml-proctor[familiarity]'") from None
    if name.startswith((".", "/", "~")) and not os.path.isdir(name):
        raise ProctorError(f"{name} is not a folder. Give --weights a model's folder, or its Hugging Face id.")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # Otherwise it asks the hub to convert a pickled model, and loads an untrusted pull request.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "true")
    has_gpu = torch.cuda.is_available()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        kinds = getattr(config, "architectures", None) or []
        if config.is_encoder_decoder or any(kind.endswith("ForMaskedLM") for kind in kinds):
            raise ValueError("It does not predict a text from left to right.")
        model, loading = transformers.AutoModelForCausalLM.from_pretrained(
            name,
            trust_remote_code=False,
            use_safetensors=True,
            dtype="auto" if has_gpu else torch.float32,
            output_loading_info=True,
        )
        if loading["missing_keys"]:  # they would be random, and the figures with them
            raise ValueError(f"It lacks weights, such as {min(loading['missing_keys'])}.")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if len(tokenizer("a few plain words", add_special_tokens=False)["input_ids"]) < 2:
            raise ValueError("It has no tokenizer.")
    except Exception as error:  # transformers, the hub's client and safetensors each have kinds of their own
        reason = str(error).strip().partition("\n")[0][:300]
        raise ProctorError(
            f"{name} cannot be loaded: {reason} Give --weights the Hugging Face id or folder of a causal language "
            "model that has safetensors weights and needs no code of its own."
        ) from None
    return tokenizer, model.to("cuda" if has_gpu else "cpu").eval()
