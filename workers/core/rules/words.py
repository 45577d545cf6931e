"""Finds the words and phrases of all rules in one pass, however many there are."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from ahocorasick import Automaton
from more_itertools import chunked

from ....models.text.lexicon import COMMON
from ....schemas.rules import Rule
from .patterns import escaped
from .reader import Reader, english, with_letters_joined
from .spelling import accents_agree, as_symbols, as_words, is_letter, unaccented

Hits = dict[int, dict[int, str]]
"""By the index of a text, and then of a rule: the first of the rule's entries that it holds."""

_INNER_PUNCTUATION = re.compile(r"(?<=[^\W_])[-_.,:/'’]+(?=[^\W_]|\s)")
_OPEN_END = re.compile(r"^\S+ ?| \S+$")
_CLUES_A_PATTERN = 500


class Term(NamedTuple):
    """An entry as it is searched for. A space stands at each end that has no `*`."""

    needle: str
    has_symbols: bool


def as_term(entry: str) -> Term:
    """Raises ValueError."""
    entry = entry.strip()
    core = entry.strip("*")
    left, right = " " * (entry[0] != "*"), " " * (entry[-1] != "*")
    if core.isascii() and core.isalpha():
        return Term(left + core.lower() + right, has_symbols=False)
    spelled = as_symbols(_INNER_PUNCTUATION.sub(" ", core))
    if not spelled:
        raise ValueError("it has nothing to match")
    if "*" in core and any(len(word) > 1 and "*" in (word[0], word[-1]) for word in core.split()):
        raise ValueError("* goes only at the start or the end of the whole entry")
    has_symbols = _has_symbols(spelled)
    spelled = as_symbols(core) if has_symbols else with_letters_joined(as_words(core))
    return Term(left + spelled + right, has_symbols)


class WordLists:
    def __init__(self, rules: Sequence[Rule]) -> None:
        """Only the rules that have words and do not hide them."""
        self._words, self._symbols = _Needles(), _Needles()
        self._anchors: set[str] = set()
        self._stems = Automaton()
        listed: dict[str, None] = {}
        clues: set[str] = set()
        stems: set[str] = set()
        for number, rule in enumerate(rules):
            if rule.action == "hide":
                continue
            for entry in rule.words:
                needle, has_symbols = as_term(entry)
                if has_symbols:
                    self._symbols.add(needle, number, entry)
                    clues.add(_clue(needle, with_words=entry.isascii()))
                    continue
                for spelling in _spellings(needle):
                    self._words.add(spelling, number, entry)
                    self._add_anchor(unaccented(spelling))
                listed |= dict.fromkeys(unaccented(needle).split())
                stems.update(_OPEN_END.findall(unaccented(needle)))
            for entry in rule.except_words:
                needle, has_symbols = as_term(entry)
                self._symbols.add(needle, number, None)
                # Words are found without the symbols around them, as in `Dick & Jane`.
                if has_symbols and " " in (phrase := as_words(needle)):
                    needle = needle.replace(needle.strip(), phrase)
                for spelling in _spellings(needle):
                    self._words.add(spelling, number, None)
                listed |= dict.fromkeys(unaccented(needle).split())
        for automaton in (self._words.automaton, self._symbols.automaton, self._stems):
            automaton.make_automaton()
        self._has_stems = len(self._stems) > 0
        has_words = self._anchors or self._has_stems
        if stems:
            listed |= dict.fromkeys(_completions(stems))
        self._reader = Reader(listed, self._is_anchored) if has_words else None
        # Few, because RE2 runs a pattern with no long literal part on every text.
        self.clues = ["|".join(some) for some in chunked(sorted(clues), _CLUES_A_PATTERN)]
        """Patterns, one of which a text matches if it holds an entry with symbols."""

    def find(self, texts: Sequence[str], clued: Iterable[int]) -> Hits:
        """`clued` has the indexes of the texts that match a clue."""
        hits: Hits = {}
        for index, words in self._reader.read(texts) if self._reader else ():
            if found := self._words.find(words):
                hits[index] = found
        for index in clued:
            if found := self._symbols.find(as_symbols(texts[index])):
                hits[index] = found | hits.get(index, {})
        return hits

    def _add_anchor(self, needle: str) -> None:
        """The entry's rarest token, without which no text can match it."""
        tokens, rank = needle.split(), english().rank
        rarest = max(tokens, key=lambda token: (rank.get(token, len(rank)), len(token)))
        if f" {rarest} " in needle:
            self._anchors.add(rarest)
        else:
            left, right = (" " * (edge in needle) for edge in (f" {rarest}", f"{rarest} "))
            self._stems.add_word(rarest if left and right else left + rarest + right, None)

    def _is_anchored(self, words: str) -> bool:
        words = unaccented(words)
        if words in self._anchors or (" " in words and not self._anchors.isdisjoint(words.split())):
            return True
        return self._has_stems and any(self._stems.iter(f" {words} "))


def _completions(stems: Iterable[str]) -> list[str]:
    """The common words that `pill*` stands for, so that `p*lls` can be read as one of them."""
    automaton = Automaton()
    for stem in stems:
        automaton.add_word(stem, None)
    automaton.make_automaton()
    return [word for word in english().words[: 2 * COMMON] if any(automaton.iter(f" {word} "))]


def _clue(needle: str, *, with_words: bool) -> str:
    """The start of its longest run of symbols, with any short words, which have no variants."""
    runs = re.split(r"\S{4,}|\S*nt\b" if with_words else r"[^\W_]\S*", needle)
    run = max((run for run in runs if _has_symbols(run)), key=len)
    return r"\s*".join("['’]" if token == "'" else escaped(token) for token in run.split()[:8])


def _has_symbols(tokens: str) -> bool:
    return not all(map(is_letter, tokens.replace(" ", "")))


def _spellings(needle: str) -> Iterable[str]:
    """A phrase may be written without its spaces, unless `the rapist` would be `therapist`."""
    yield needle
    phrase = needle.strip()
    if " " in phrase and phrase.isascii():
        joined = phrase.replace(" ", "")
        if len(joined) >= 8 and joined not in english().rank:
            yield needle.replace(phrase, joined)


class _Needles:
    def __init__(self) -> None:
        self.automaton = Automaton()

    def add(self, needle: str, rule: int, entry: str | None) -> None:
        """Without an `entry`, it is an exception, whose accents must be as listed."""
        key = unaccented(needle)
        self.automaton.add_word(key, (*self.automaton.get(key, ()), (needle, rule, entry)))

    def find(self, tokens: str) -> dict[int, str]:
        """By rule, its first entry that lies inside none of its exceptions."""
        text = f" {tokens} "
        found: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
        excepted: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for last, owners in self.automaton.iter(unaccented(text)):
            for needle, rule, entry in owners:
                start = last - len(needle) + 1
                written = text[start : last + 1]
                if written != needle and not (entry and accents_agree(written, needle)):
                    continue
                if entry is None:
                    excepted[rule].append((start, last))
                else:
                    span = start + (text[start] == " "), last - (text[last] == " ")
                    found[rule].append((*span, entry))
        firsts = {rule: _first_outside(spans, excepted[rule]) for rule, spans in found.items()}
        return {rule: entry for rule, entry in firsts.items() if entry}


def _first_outside(
    found: Iterable[tuple[int, int, str]], exceptions: list[tuple[int, int]]
) -> str | None:
    exceptions.sort()
    starts = [start for start, _ in exceptions]
    reach = [-1, *accumulate((last for _, last in exceptions), max)]
    return next((e for start, last, e in found if reach[bisect_right(starts, start)] < last), None)
