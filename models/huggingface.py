"""Any Hugging Face sequence classifier whose classes map to our labels, as a Scorer."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .data.columns import listed, plain_name
from .folder import english_vocabulary
from .hub import load_pretrained
from .scorer import LABELS, ModelError
from .text.windows import chunked

_CLASS_NAMES = {
    "toxic": ("toxic", "toxicity", "offensive", "offensive language", "abusive"),
    "severe_toxic": ("severe toxic", "severe toxicity"),
    "obscene": ("obscene", "obscenity", "profanity"),
    "threat": ("threat",),
    "insult": ("insult",),
    "identity_hate": ("identity hate", "identity attack", "hate", "hateful", "hate speech"),
    "attack": ("attack",),
}
_LABEL_OF = {plain_name(name): label for label, names in _CLASS_NAMES.items() for name in names}
_HARMLESS_STARTS = ("no", "neutral", "neither", "clean", "ok", "safe", "acceptable")
_LONGEST_WINDOW = 512
_CHUNK_CHARACTERS = 1 << 16
_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}


class HuggingFaceScorer:
    """Reads a long comment in overlapping windows, and keeps each label's highest score."""

    def __init__(
        self, name: str, digest: str, model: Any, tokenizer: Any, device: torch.device
    ) -> None:
        config = model.config
        classes = [config.id2label[index] for index in range(config.num_labels)]
        class_labels = [_LABEL_OF.get(plain_name(each)) for each in classes]
        self.labels = tuple(label for label in LABELS if label in class_labels)
        if not self.labels or config.problem_type == "regression":
            raise ModelError(
                f"{name} is not a classifier of {', '.join(LABELS)}: its classes are "
                f"{listed(classes)}. Map them, as in DOUSE_MODEL_LABELS=LABEL_1=toxic"
            )
        self.languages: tuple[str, ...] = ()
        self.name = f"{name}@{digest}"
        # Nobody measured this model's precision here, so it blocks nothing by default.
        self.thresholds = {"review": dict.fromkeys(self.labels, 0.5), "block": {}}
        self._exclusive = _is_softmax(config.problem_type, classes)
        # Among exclusive classes, a hateful comment is toxic too, though it is not classed so.
        self._classes = [
            [
                index
                for index, own in enumerate(class_labels)
                if own == label or (own and label == "toxic" and self._exclusive)
            ]
            for label in self.labels
        ]
        if config.pad_token_id is None:
            config.pad_token_id = tokenizer.pad_token_id or tokenizer.eos_token_id or 0
        self._model, self._tokenizer, self._device = model.to(device).eval(), tokenizer, device
        self._words = english_vocabulary()
        # A unigram model such as XLM-R's has its special tokens among its ordinary pieces too.
        self._control_ids = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        self._before, self._after = _special_tokens(tokenizer)
        # RoBERTa's position table has two entries that no token can use.
        positions = getattr(config, "max_position_embeddings", 0) - 2
        limits = (positions, tokenizer.model_max_length, _LONGEST_WINDOW)
        self._room = min(limit for limit in limits if limit > 0) - len(self._before + self._after)

    def score(self, texts: Sequence[str]) -> NDArray[np.float32]:
        chunks = chunked(self._words.without_markup(texts), _CHUNK_CHARACTERS)
        none = np.empty((0, len(self.labels)), np.float32)
        return np.concatenate([none, *map(self._score_chunk, chunks)])

    def _score_chunk(self, texts: Sequence[str]) -> NDArray[np.float32]:
        scores = np.zeros((len(texts), len(self.labels)), np.float32)
        windows = sorted(self._windows(texts), key=lambda window: -len(window[1]))
        budget, start = _BATCH_TOKENS.get(self._device.type, _BATCH_TOKENS["cpu"]), 0
        while start < len(windows):
            end = start + max(1, budget // len(windows[start][1]))
            rows, tokens = zip(*windows[start:end], strict=True)
            np.maximum.at(scores, list(rows), self._classify(tokens))
            start = end
        return scores

    def _windows(self, texts: Sequence[str]) -> Iterator[tuple[int, list[int]]]:
        encoded = self._tokenizer(
            [text.encode(errors="replace").decode() for text in texts],  # no lone surrogates
            add_special_tokens=False,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        step = self._room - self._room // 8
        for row, every in enumerate(encoded["input_ids"]):
            ids = [id_ for id_ in every if id_ not in self._control_ids]
            # The last window is a full one too: a scrap of a sentence reads differently.
            last = max(len(ids) - self._room, 0)
            for start in (*range(0, last, step), last):
                if window := self._before + ids[start : start + self._room] + self._after:
                    yield row, window

    @torch.inference_mode()
    def _classify(self, windows: Sequence[list[int]]) -> NDArray[np.float32]:
        """`windows` start with the longest."""
        width, pad = len(windows[0]), self._model.config.pad_token_id
        ids = torch.tensor([window + [pad] * (width - len(window)) for window in windows])
        mask = torch.arange(width) < torch.tensor([[len(window)] for window in windows])
        logits = self._model(
            input_ids=ids.to(self._device), attention_mask=mask.long().to(self._device)
        ).logits.float()  # As a teacher it runs in 16 bits, too few for a sigmoid.
        if self._exclusive:
            columns = [logits.softmax(1)[:, classes].sum(1) for classes in self._classes]
        else:
            columns = [logits.sigmoid()[:, classes].amax(1) for classes in self._classes]
        return torch.stack(columns, 1).clamp(0, 1).cpu().numpy()


def load_huggingface(
    repo_or_folder: str, device: torch.device, classes: Mapping[str, str] = {}
) -> HuggingFaceScorer:
    name = f"hf:{repo_or_folder}"
    model, tokenizer, missing = load_pretrained(name, "AutoModelForSequenceClassification")
    if missing:
        raise ModelError(f"{name} is not a trained classifier: it has no {min(missing)}")
    names = model.config.id2label
    renamed = {plain_name(own): label for own, label in classes.items()}
    if unknown := [
        own for own in classes if plain_name(own) not in map(plain_name, names.values())
    ]:
        raise ModelError(f"{name} has no class {unknown[0]!r}, only {listed(names.values())}")
    model.config.id2label = {at: renamed.get(plain_name(own), own) for at, own in names.items()}
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ModelError(f"cannot load {name}: it has no tokenizer files")
    return HuggingFaceScorer(name, _digest(model, renamed), model, tokenizer, device)


def _is_softmax(problem_type: str | None, classes: list[str]) -> bool:
    if len(classes) == 1 or problem_type:
        return len(classes) > 1 and problem_type == "single_label_classification"
    # Older configs do not say. Only exclusive classes need one for harmless comments.
    others = [name for name in map(plain_name, classes) if name not in _LABEL_OF]
    binary = len(classes) == 2 and len(others) == 1
    return binary or any(name.startswith(_HARMLESS_STARTS) for name in others)


def _special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """The tokens that the model expects before a text, and after it."""
    encoded = tokenizer("a", return_special_tokens_mask=True)
    ids, added = encoded["input_ids"], encoded["special_tokens_mask"]
    return ids[: added.index(0)], ids[len(added) - added[::-1].index(0) :]


def _digest(model: Any, renamed: dict[str, str]) -> str:
    digest = hashlib.sha256("".join(map(repr, sorted(renamed.items()))).encode())
    for _, weights in sorted(model.state_dict().items()):
        digest.update(weights.contiguous().numpy())
    return digest.hexdigest()[:8]
