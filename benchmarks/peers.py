"""The peer that most figures are a ratio to."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

TOXIC_BERT = "unitary/toxic-bert"
_TOKENS_A_BATCH = 1024


class ToxicBert:
    """Detoxify's "original" model in float32 torch, in length-sorted batches."""

    def __init__(self) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(TOXIC_BERT)
        self._model = AutoModelForSequenceClassification.from_pretrained(TOXIC_BERT).eval()
        self.score(["Warm up."])

    @torch.inference_mode()
    def score(self, texts: Sequence[str]) -> np.ndarray:
        ids = self._tokenizer(list(texts), truncation=True, max_length=512)["input_ids"]
        waiting = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
        scores = np.empty((len(ids), 6), np.float32)
        while waiting:
            longest = len(ids[waiting[0]])
            rows = waiting[: _TOKENS_A_BATCH // longest]
            rows = [row for row in rows if len(ids[row]) >= 0.8 * longest]
            del waiting[: len(rows)]
            batch = self._tokenizer.pad({"input_ids": [ids[r] for r in rows]}, return_tensors="pt")
            scores[rows] = self._model(**batch).logits.sigmoid().numpy()
        return scores
