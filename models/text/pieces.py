"""Cuts text of any language into a transformer's subword pieces."""

from collections.abc import Sequence

from tokenizers import Tokenizer, models, pre_tokenizers

from .undisguise import Undisguiser
from .vocabulary import Vocabulary

SPECIAL = ("<S>", "<PAD>", "</S>", "<UNK>")
"""The first pieces. Text is read in lower case, so no comment can spell one."""
_START, _END, _UNKNOWN = 0, 2, 3


class Pieces:
    def __init__(self, pieces: dict[str, float], english: Vocabulary) -> None:
        """`pieces` are a unigram model's, with their log probabilities."""
        self._tokenizer = Tokenizer(models.Unigram(list(pieces.items()), _UNKNOWN, False))
        self._tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        self._undisguise = Undisguiser(english)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        # One at a time: a batch would start the library's own threads, on every core.
        return [self._tokenizer.encode(text).ids for text in self._undisguise(texts)]


def windows(ids: list[int], size: int) -> list[list[int]]:
    """Equally long, overlapping windows of at most `size` pieces, with their start and end."""
    room, overlap = size - 2, size // 8
    count = max(1, -((overlap - len(ids)) // (room - overlap)))
    length = -((-len(ids) - (count - 1) * overlap) // count)
    starts = [min(each * (length - overlap), len(ids) - length) for each in range(count)]
    return [[_START, *ids[start : start + length], _END] for start in starts]
