"""Blanks the words that the model should not see."""

from collections.abc import Iterator, Sequence

from ahocorasick import Automaton

from ....schemas.rules import Rule
from .spelling import CharacterMap, is_spaced_letter

_LONGEST_WILDCARD = 20


class Hider:
    """Only as they are listed, in any case: whoever disguises a word means something by it."""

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
            start = _word_edge(text, last + 1 - length, -1, entry[0] == "*")
            end = _word_edge(text, last + 1, 1, entry[-1] == "*")
            if start is not None and end is not None:
                yield start, end, entry


def _word_edge(text: str, at: int, step: int, wildcard: bool) -> int | None:
    """`at` if it splits no word. A wildcard moves on to where the word ends."""
    for edge in range(at, at + step * (1 + _LONGEST_WILDCARD * wildcard), step):
        if not (0 < edge < len(text) and all(map(is_spaced_letter, text[edge - 1 : edge + 1]))):
            return edge
    return None


def _fold(character: str) -> str:
    return " " if character.isspace() or character in "-_" else character.lower()[0]


_FOLDED = CharacterMap(_fold)
