"""The counters that a comment goes into. Their keys are hashes, so no text or name is stored."""

from hashlib import blake2b
from itertools import combinations, groupby, pairwise
from zlib import crc32

import orjson

from ....schemas.comment import Comment
from ....schemas.rules import Rate, Rule
from ..findings import Tally
from ..prepare.links import split_links, without_mentions
from .conditions import Passage
from .spelling import as_words, is_spaced_letter

_MOST_MENTIONS = 20
_SAMPLE = 6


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
    own = _hashed(comment.community, comment.id)
    counter = rule.name, kind, rate.at_least, rate.within
    # The author's hash is the unit or ends the key, so that their counts can be found and erased.
    unit, owner = (
        (author_hash(author), "") if kind.startswith("authors") else (own, author_hash(author))
    )
    return Tally(
        [_hashed(*counter, subject) + owner for subject in subjects],
        own,
        unit,
        written.timestamp() if written else None,
        rate.at_least,
        rate.within,
    )


def author_hash(author_id: str) -> str:
    return _hashed(author_id)


def samples(text: str) -> list[tuple[str, ...]]:
    """Two texts are nearly the same if they share one: five of their six longest words.

    Mentions and words with digits are left out, as they are what a script varies.
    """
    text, links = split_links(without_mentions(text))
    words = set(links)
    for spaced, run in groupby(as_words(text).split(), lambda word: is_spaced_letter(word[0])):
        if spaced:
            words.update(word for word in run if not any(map(str.isdigit, word)))
        else:
            words.update(map("".join, pairwise([*run, ""])))
    if not words:  # Emoji, numbers or punctuation.
        words = {"".join(text.split())} - {""}
    longest = sorted(words, key=lambda word: (-len(word), crc32(word.encode()), word))[:_SAMPLE]
    whole = [tuple(longest)] if 0 < len(longest) < _SAMPLE else []
    return whole + ([*combinations(longest, len(longest) - 1)] if len(longest) > 4 else [])


def _hashed(*parts: object) -> str:
    return blake2b(orjson.dumps(parts), digest_size=8).hexdigest()
