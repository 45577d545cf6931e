"""One rule's conditions, but for its words and patterns, which are found for all rules at once."""

import re
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import get_args

from ....schemas.comment import Comment
from ....schemas.rules import COUNTS, Rule
from ....schemas.verdict import Harm
from ..findings import Match, Tally
from ..policy import loose_name
from ..prepare.links import Link, as_host, find_links, find_mentions, without_mentions

_LONGEST_HOST = 255


class Passage:
    """A text to judge. Its links and mentions are found only if a rule asks."""

    def __init__(
        self, text: str, hrefs: Sequence[str], words: Mapping[int, str], patterns: Mapping[int, str]
    ) -> None:
        """`words` and `patterns` have the entry that was found, by the number of its rule."""
        self.text, self.words, self.patterns, self._hrefs = text, words, patterns, hrefs

    @cached_property
    def links(self) -> list[Link]:
        return find_links(self.text, self._hrefs)

    @cached_property
    def mentions(self) -> list[str]:
        return find_mentions(self.text)


class Conditions:
    def __init__(self, number: int, rule: Rule) -> None:
        self.number, self.rule = number, rule
        self.count = next((kind for kind in COUNTS if getattr(rule, kind)), None)
        self.communities = set(map(loose_name, rule.communities))
        self.except_communities = set(map(loose_name, rule.except_communities))
        self._tags = {tag.casefold() for tag in rule.tags}
        self._except_tags = {tag.casefold() for tag in rule.except_tags}
        self._domains = {as_domain(entry): entry for entry in rule.domains}
        self._except_domains = {as_domain(entry): entry for entry in rule.except_domains}
        harms = [harm for harm in get_args(Harm) if harm == rule.harm or _needs_score(rule, harm)]
        harms = tuple(rule.despite if rule.action == "allow" else harms)
        self._effect = rule.name, rule.action, rule.points, rule.shadow, harms

    def fits_community(self, name: str | None) -> bool:
        """By its loose name."""
        return name not in self.except_communities and (
            name in self.communities or not self.communities
        )

    def fits_author(self, comment: Comment) -> bool:
        if self._tags or self._except_tags:
            tags = {tag.casefold() for tag in comment.author_tags or ()}
            if tags & self._except_tags or (self._tags and not tags & self._tags):
                return False
        younger, older = self.rule.account_younger_than, self.rule.account_older_than
        if not (younger or older):
            return True
        if comment.author_created_at is None:
            return self.rule.unknown_age
        written = comment.updated_at or comment.created_at
        at = written.timestamp() if written else time.time()
        age = max(0, at - comment.author_created_at.timestamp())
        return (older or 0) <= age < (younger or float("inf"))

    def fits_scores(self, scores: Mapping[str, float], language: str | None) -> bool:
        rule = self.rule
        if rule.languages and language not in rule.languages:
            return False
        return not rule.scores or all(
            limits.at_least <= scores[label] < (limits.below or float("inf"))
            for label, limits in rule.scores.items()
        )

    def match_text(self, passage: Passage) -> Match | None:
        """Its count, if it has one, is still to be made."""
        rule, matched, value, least = self.rule, {}, 1, 1
        if rule.words:
            if self.number not in passage.words:
                return None
            matched["words"] = passage.words[self.number]
        if rule.patterns:
            if self.number not in passage.patterns:
                return None
            matched["patterns"] = passage.patterns[self.number]
        if rule.min_length and len(without_mentions(passage.text).strip()) < rule.min_length:
            return None
        if rule.mentions:
            value, least = len(passage.mentions), rule.mentions
            if value < least:
                return None
        if rule.links or rule.domains:
            if not passage.links:
                return None
            links = [link for link in passage.links if not _listed(link.host, self._except_domains)]
            value, least = sum(link.certain for link in links), rule.links or 1
            if rule.domains:
                entries = [e for link in links if (e := _listed(link.host, self._domains))]
                matched["domains"], value = next(iter(entries), ""), len(entries)
            if value < least:
                return None
        return self.match(matched, value, least)

    def match(
        self, matched: dict[str, str], value: int = 1, least: int = 1, tally: Tally | None = None
    ) -> Match:
        name, action, points, shadow, harms = self._effect
        return Match(name, action, matched, value, least, points, shadow, False, harms, tally)


def as_domain(entry: str) -> str:
    """Raises ValueError."""
    domain = as_host(entry.strip().removeprefix("*").removeprefix("."))
    if not re.fullmatch(r"[\w\u0900-\u0e7f-]+(?:\.[\w\u0900-\u0e7f-]+)*", domain):
        raise ValueError("a domain is written as example.com, with no scheme or path")
    return domain.removeprefix("www.")


def _listed(host: str, domains: Mapping[str, str]) -> str | None:
    """The entry for the host, or for a domain that it is under."""
    host = host[-_LONGEST_HOST:]
    while domains and host:
        if host in domains:
            return domains[host]
        host = host.partition(".")[2]
    return None


def _needs_score(rule: Rule, harm: Harm) -> bool:
    return harm in rule.scores and rule.scores[harm].at_least > 0
