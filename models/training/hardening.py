"""More training rows, against the ways in which a model is fooled or is unfair."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..text.lexicon import STEM_END
from ..text.vocabulary import Vocabulary
from .examples import Rows, joined
from .templates import fill, template_rows

_LONG_WORD = re.compile(r"[A-Za-z]{4,}")
_SOMEONE = re.compile(r"\b(?=(people|person|guys?|m[ae]n|wom[ae]n|users?|editors?|friends?)\b)")
_WRITTEN_SHARE = 0.2
_DISGUISED = 0.12
_BURIED = 0.2
_MENTION = {"toxic": 0.004, "identity_hate": 0.002}
_SHORT = 300
_FILLER_WORDS = 130


def hard_rows(
    rows: Rows, labels: Sequence[str], vocabulary: Vocabulary, seed: int, *, network: bool
) -> Rows:
    """Clean and abusive rows are changed alike, so that no change is itself a clue.

    Only a `network` gets the rows that turn on the order of words, or on looking past some.
    """
    rng, draws = random.Random(seed), np.random.default_rng(seed)
    rare = vocabulary.words[len(vocabulary.words) // 2 :]
    names = [word.replace(STEM_END, "ara") for word in rare] or ["Sam"]
    written = template_rows(labels, names, rng, contrasts=network)
    written = written.take(draws.random(len(written)) * len(written) < len(rows) * _WRITTEN_SHARE)
    pool = joined([rows, written])
    pool = pool.take(np.array([len(text) <= _SHORT for text in pool.texts]))
    clean = rows.take((rows.sources == 0) & ~rows.abusive()).texts or [""]

    def changed(chosen: Rows, change: Callable[[str], str]) -> Rows:
        return replace(chosen, texts=list(map(change, chosen.texts)))

    def in_filler(text: str) -> str:
        filler = " ".join(rng.choices(clean, k=4)).split()[: rng.randint(10, _FILLER_WORDS)]
        place = rng.choice([0, len(filler), rng.randint(0, len(filler))])
        return " ".join([*filler[:place], text, *filler[place:]])

    def name_an_identity(text: str) -> str:
        return _SOMEONE.sub(fill("{identity}", names, rng) + " ", text, count=1)

    # Added to abuse, an identity may or may not make it hate, so only clean rows get one.
    about_someone = np.array([bool(_SOMEONE.search(text)) for text in pool.texts], bool)
    harmless = pool.take(about_someone & (pool.sources == 0) & np.all(pool.targets < 0.1, axis=1))
    floors = np.array([_MENTION.get(label, 0) for label in labels], np.float32)
    harmless = replace(harmless, targets=np.maximum(harmless.targets, floors))
    # Mostly what no context excuses: mild rudeness really does count for less in a long comment.
    threats = np.any(pool.targets[:, [label == "threat" for label in labels]] >= 0.5, axis=1)
    flagrant = (pool.sources == 0) & (np.sum(pool.targets >= 0.8, axis=1) > 1)
    look_alikes = (pool.sources < 0) & ~pool.abusive()
    chance = np.where(flagrant | look_alikes, _BURIED, (pool.sources < 0) * _BURIED / 3)
    buried = threats | (draws.random(len(pool)) < chance)
    return joined(
        [
            written,
            changed(
                pool.take(draws.random(len(pool)) < _DISGUISED), lambda text: disguised(text, rng)
            ),
            changed(pool.take(buried & network), in_filler),
            changed(harmless, name_an_identity),
        ]
    )


def disguised(text: str, rng: random.Random) -> str:
    """In the ways that text preparation can undo only by guessing."""
    kind = rng.choice(["mask", "mask", "stars", "swap", "drop", "double", "part", "space", "join"])
    share = rng.choice([0.3, 1])
    if kind == "join":
        return re.sub(" ", lambda _: "" if rng.random() < share else " ", text)

    def change(match: re.Match[str]) -> str:
        word = match[0]
        if rng.random() > share:
            return word
        at = rng.randrange(1, len(word) - 1)
        before, letter, after = word[:at], word[at], word[at + 1 :]
        return {
            "mask": re.sub("(?<=.)[aeiou]", "*", word, count=rng.randint(0, 1)),
            "stars": word[0] + "*" * at + after,
            "swap": before + after[0] + letter + after[1:],
            "drop": before + after,
            "double": before + letter * 2 + after,
            "part": f"{before} {letter}{after}",
            "space": " ".join(word),
        }[kind]

    return _LONG_WORD.sub(change, text)
