"""Detoxify's models, which most figures are a ratio to."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

TOXIC_BERT = "unitary/toxic-bert"
XLM_R = "FacebookAI/xlm-roberta-base"
"""The shape of Detoxify's multilingual model. Its head is random, which changes no timing."""
_TOKENS_A_BATCH = {"cpu": 1 << 10, "cuda": 1 << 16}


class ToxicBert:
    """Detoxify's "original" model in length-sorted batches: float32, or half precision on a GPU."""

    def __init__(self, device: str = "cpu", source: str = TOXIC_BERT) -> None:
        self._device = device
        self._tokenizer = AutoTokenizer.from_pretrained(source)
        self._model = AutoModelForSequenceClassification.from_pretrained(source).eval()
        self._model.to(device, torch.float32 if device == "cpu" else torch.float16)
        self.score(["Warm up."])

    @torch.inference_mode()
    def score(self, texts: Sequence[str]) -> np.ndarray:
        ids = self._tokenizer(
            list(texts), truncation=True, max_length=512, return_attention_mask=False,
            return_token_type_ids=False,
        )["input_ids"]  # fmt: skip
        order = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
        waiting, logits = [ids[row] for row in order], []
        pad = self._tokenizer.pad_token_id
        while waiting:
            longest = len(waiting[0])
            rows = waiting[: _TOKENS_A_BATCH[self._device] // longest]
            rows = [row for row in rows if len(row) >= 0.8 * longest]
            del waiting[: len(rows)]
            padded = np.array([row + [pad] * (longest - len(row)) for row in rows])
            batch = torch.from_numpy(padded).to(self._device)
            logits.append(self._model(batch, attention_mask=batch != pad).logits)
        return torch.cat(logits).float().sigmoid().cpu().numpy()[np.argsort(order)]
