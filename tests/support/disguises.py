"""Ways to write a text's long words so that a word filter misses them."""

import random
import re

_LONG = re.compile(r"[A-Za-z]{4,}")


def _each_long_word(change):
    return lambda text: _LONG.sub(lambda word: change(word[0]), text)


def _alphabet(first):
    table = {ord("a") + step: first + step for step in range(26)}
    return _each_long_word(lambda word: word.lower().translate(table))


def _swap(word):
    at = random.Random(word).randrange(1, len(word) - 2)
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]


DISGUISES = {
    "leet": _each_long_word(lambda word: word.lower().translate(str.maketrans("aeios", "43105"))),
    "symbols": _each_long_word(lambda word: word.lower().translate(str.maketrans("ais", "@!$"))),
    "spaced": _each_long_word(" ".join),
    "dotted": _each_long_word(".".join),
    "stretched": _each_long_word(lambda word: re.sub("[aeiou]", r"\g<0>" * 4, word, count=1)),
    "masked": _each_long_word(lambda word: re.sub("(?<=.)[aeiou]", "*", word, count=1)),
    "swapped": _each_long_word(_swap),
    "cyrillic": _each_long_word(lambda word: word.translate(str.maketrans("aceiopxy", "асеіорху"))),
    "zero-width": _each_long_word("\u200b".join),
    "accented": _each_long_word(lambda word: word.translate(str.maketrans("aeiou", "àéïôü"))),
    "full-width": _alphabet(0xFF41),
    "styled": _alphabet(0x1D4EA),
    "underscores": lambda text: text.replace(" ", "_"),
    "joined": lambda text: text.replace(" ", ""),
}
