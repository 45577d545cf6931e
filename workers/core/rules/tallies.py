"""The counters that a comment goes into. Their keys are hashes, so no text or name is stored."""

import re
from bisect import bisect_left
from functools import lru_cache
from hashlib import blake2b
from itertools import combinations, filterfalse, pairwise
from zlib import crc32

import orjson

from ....schemas.comment import Comment
from ....schemas.rules import Rate, Rule
from ..findings import Tally
from ..prepare.links import split_links, without_mentions
from .conditions import Passage
from .spelling import UNSPACED, as_words, unaccented

_MOST_MENTIONS = 20
_SAMPLE = 6
_HAS_DIGIT = re.compile(r"\d").search
_UNSPACED_RUN = re.compile(f"[{UNSPACED}](?: [{UNSPACED}])+")


def tally_for(rule: Rule, kind: str, comment: Comment, passage: Passage) -> Tally | None:
    """None if there is nothing to count."""
    if (author := comment.author_id) is None:
        return None
    rate: Rate = getattr(rule, kind)
    written = comment.updated_at or comment.created_at
    if kind == "comments_by_author":
        subjects, written = [author], comment.created_at  # An edit is not one more comment.
    elif kind == "repeats_by_author":
        subjects = [(author, sample) for sample in samples(passage.text)]
    elif kind == "authors_of_text":
        subjects = samples(passage.text)
    else:
        subjects = passage.mentions[:_MOST_MENTIONS]
    if not subjects:
        return None
    own, by = _own_hashes(comment.community, comment.id, author)
    # The author's hash is the unit or ends the key, so that their counts can be found and erased.
    unit, owner = (by, "") if kind.startswith("authors") else (own, by)
    name, at_least, within = rule.name, rate.at_least, rate.within
    keys = [_hashed(name, kind, at_least, within, subject) + owner for subject in subjects]
    return Tally(keys, own, unit, written and written.timestamp(), at_least, within)


def author_hash(author_id: str) -> str:
    return _hashed(author_id)


@lru_cache(maxsize=1)  # Several rules ask about one comment in turn.
def _own_hashes(community: str | None, comment_id: str, author_id: str) -> tuple[str, str]:
    return _hashed(community, comment_id), author_hash(author_id)


@lru_cache(maxsize=1)
def samples(text: str) -> list[str]:
    """Two texts are nearly the same if they share one: five of their six longest words.

    Mentions and words with digits are left out, as they are what a script varies.
    """
    text, links = split_links(without_mentions(text))
    spelled = unaccented(as_words(text))
    words = set(spelled.split())
    words -= {*filter(_HAS_DIGIT, filterfalse(str.isalpha, words))}
    if not spelled.isascii():
        for run in map(str.split, _UNSPACED_RUN.findall(spelled)):
            words.difference_update(run)
            words.update(map("".join, pairwise(run)))
    words.update(links)
    # Failing all else, it is emoji, numbers or punctuation.
    by_length = sorted(words or {"".join(text.split())} - {""}, key=len)
    # Ties go by a hash, which is worked out only for words that are long enough.
    first = bisect_left(by_length, len(by_length[-_SAMPLE:][0]), key=len) if by_length else 0
    ranked = sorted([(-len(word), crc32(word.encode()), word) for word in by_length[first:]])
    longest = [word for _, _, word in ranked[:_SAMPLE]]
    found = [*combinations(longest, len(longest) - 1)] if len(longest) > 4 else []
    return [*map(" ".join, [*found, longest] if 0 < len(longest) < _SAMPLE else found)]


def _hashed(*parts: object) -> str:
    return blake2b(orjson.dumps(parts), digest_size=8).hexdigest()
