"""Blanks the words that the model should not see."""

from collections.abc import Iterator, Sequence

from ahocorasick import Automaton

from ....schemas.rules import Rule
from .spelling import CharacterMap, splits_word


class Hider:
    """Only as they are listed, in any case: whoever disguises a word means something by it.

    What a `*` stands for stays in sight, or any insult could hide there.
    """

    def __init__(self, rule: Rule) -> None:
        self._words, self._exceptions = _automaton(rule.words), _automaton(rule.except_words)

    def hide(self, text: str) -> tuple[str, str] | None:
        """The text at the same length, and the first entry that it held."""
        folded = text.translate(_FOLDED)
        if not (found := [*_find(self._words, folded)]):
            return None
        kept = {at for start, end, _ in _find(self._exceptions, folded) for at in range(start, end)}
        characters, entries = list(text), []
        for start, end, entry in found:
            if not kept.issuperset(range(start, end)):
                characters[start:end] = " " * (end - start)
                entries.append(entry)
        return ("".join(characters), entries[0]) if entries else None


def _automaton(entries: Sequence[str]) -> Automaton:
    automaton = Automaton()
    for entry in map(str.strip, entries):
        core = " ".join(entry.strip("*").split()).translate(_FOLDED)
        automaton.add_word(core, [*automaton.get(core, ()), (len(core), entry)])
    automaton.make_automaton()
    return automaton


def _find(automaton: Automaton, text: str) -> Iterator[tuple[int, int, str]]:
    for last, entries in automaton.iter(text) if len(automaton) else ():
        for length, entry in entries:
            start, end = last + 1 - length, last + 1
            if (entry[0] == "*" or not splits_word(text, start)) and (
                entry[-1] == "*" or not splits_word(text, end)
            ):
                yield start, end, entry


def _fold(character: str) -> str:
    return " " if character.isspace() or character in "-_" else character.lower()[0]


_FOLDED = CharacterMap(_fold)
