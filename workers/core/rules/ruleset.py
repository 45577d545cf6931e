"""The rules of one file, ready to match batches of comments."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from ....schemas.comment import Comment
from ....schemas.rules import Rule
from ....schemas.verdict import Span
from ..findings import Assessment, Match
from ..policy import loose_name
from ..prepare.body import Body
from ..prepare.links import hrefs_of
from .conditions import Conditions, Passage
from .hiding import Hider
from .search import Search
from .spelling import splits_word
from .tallies import tally_for

_NONE: dict[int, str] = {}
_LONGEST_LOCATED = 10_000


class Hidden(NamedTuple):
    """A text as the model is to see it."""

    text: str
    matches: list[tuple[Match, str]]
    """Each with the text that the model would see if that rule alone were switched."""


class _Scope(NamedTuple):
    """The rules that every comment of a community is tried against."""

    name: str | None
    """None for all the communities that no rule names."""
    unlisted: list[Conditions]
    hiding: list[Conditions]


class RuleSet:
    """One thread uses it at a time."""

    def __init__(self, rules: Sequence[Rule], digest: str = "") -> None:
        self.rules = rules
        self.digest = digest
        """Of the file's contents."""
        self._all = [Conditions(number, rule) for number, rule in enumerate(rules)]
        self._hiders = {c.number: Hider(c.rule) for c in self._all if c.rule.action == "hide"}
        self._unlisted = [c for c in self._all if not (c.rule.words or c.rule.patterns)]
        self._named = {name for c in self._all for name in c.communities | c.except_communities}
        self._scopes: dict[str | None, _Scope] = {}
        self._on_text = {
            rule.name: number
            for number, rule in enumerate(rules)
            if rule.words or rule.patterns or rule.links or rule.domains or rule.mentions
        }
        self._find = Search(rules).find

    @property
    def hides(self) -> bool:
        return bool(self._hiders)

    def hide(self, comment: Comment, text: str) -> Hidden | None:
        found = [
            (conditions.match({"words": hidden[1]}), hidden[0])
            for conditions in self._scope(comment).hiding
            if conditions.fits_author(comment)
            and (hidden := self._hiders[conditions.number].hide(text))
        ]
        if not found:
            return None

        def switching(switched: Match | None) -> str:
            versions = [text for match, text in found if match.shadow == (match is switched)]
            columns = zip(text, *versions, strict=True)
            return "".join([" " if " " in column else column[0] for column in columns])

        return Hidden(switching(None), [(match, switching(match)) for match, _ in found])

    def match(self, assessments: Sequence[Assessment]) -> dict[int, list[Match]]:
        """By the index of each assessment that has any, in the file's order."""
        bodies = [a.body or Body("", "") for a in assessments]
        quoting = [index for index, body in enumerate(bodies) if body.quoted]
        texts = [body.own for body in bodies] + [bodies[index].quoted for index in quoting]
        words, patterns = self._find(texts)
        quote_of = dict(zip(quoting, range(len(bodies), len(texts)), strict=True))
        suspects = {i if i < len(bodies) else quoting[i - len(bodies)] for i in (*words, *patterns)}
        found: dict[int, list[Match]] = {}
        for index in range(len(bodies)) if self._unlisted else sorted(suspects):
            body = bodies[index]
            own_words, own_patterns = words.get(index, _NONE), patterns.get(index, _NONE)
            own = whole = Passage(body.own, hrefs_of(body), own_words, own_patterns)
            if (quote := quote_of.get(index)) is not None:
                whole = Passage(
                    f"{body.own}\n{body.quoted}",
                    [href for _, href in body.hrefs],
                    words.get(quote, _NONE) | own_words,
                    patterns.get(quote, _NONE) | own_patterns,
                )
            community, rules, _ = self._scope(assessments[index].comment)
            if index in suspects:
                listed = [self._all[number] for number in {*whole.words, *whole.patterns}]
                listed = [each for each in listed if each.fits_community(community)]
                rules = sorted(rules + listed, key=attrgetter("number"))
            if matches := [*_matches(rules, assessments[index], own, whole)]:
                found[index] = matches
        return found

    def matches_text(self, number: int, text: str) -> bool:
        """Whether a text meets those of a rule's conditions that are about the text."""
        if number in self._hiders:
            return self._hiders[number].hide(text) is not None
        words, patterns = self._find([text])
        passage = Passage(text, (), words.get(0, _NONE), patterns.get(0, _NONE))
        return self._all[number].match_text(passage) is not None

    def locate(self, assessment: Assessment) -> list[Span] | None:
        """Where the first rule that flagged the comment for its text found what it did."""
        for finding in assessment.findings:
            match, number = finding.match, self._on_text.get(finding.subject)
            if match and finding.action != "allow" and number is not None and assessment.body:
                text = assessment.body.only(quoted=match.quoted)[:_LONGEST_LOCATED]
                if self.matches_text(number, text):
                    return [self._shortest(number, text)]
        return None

    def _scope(self, comment: Comment) -> _Scope:
        """So that a comment costs nothing for other communities' rules."""
        name = loose_name(comment.community or "") if self._named else None
        name = name if name in self._named else None
        if name not in self._scopes:
            self._scopes[name] = _Scope(
                name,
                [each for each in self._unlisted if each.fits_community(name)],
                [self._all[n] for n in self._hiders if self._all[n].fits_community(name)],
            )
        return self._scopes[name]

    def _shortest(self, number: int, text: str) -> Span:
        """Found by bisection, as undoing disguises keeps no offsets."""
        # Cutting a word could make a match of its half.
        cuts = [i for i in range(len(text) + 1) if not splits_word(text, i, "@$*/")]
        last = bisect_left(cuts, True, key=lambda end: self.matches_text(number, text[:end]))
        end = cuts[min(last, len(cuts) - 1)]
        lost = bisect_left(
            cuts, True, hi=last, key=lambda start: not self.matches_text(number, text[start:end])
        )
        return {"start": cuts[max(lost - 1, 0)], "end": end, "weight": 1.0}


def _matches(
    rules: Iterable[Conditions], assessment: Assessment, own: Passage, whole: Passage
) -> Iterator[Match]:
    comment = assessment.comment
    for conditions in rules:
        if not conditions.fits_author(comment):
            continue
        if not conditions.fits_scores(assessment.scores, assessment.language):
            continue
        rule, kind, match = conditions.rule, conditions.count, conditions.match_text(own)
        if kind:
            if match and (tally := tally_for(rule, kind, comment, own)):
                yield conditions.match(match.matched, 0, tally.at_least, tally)
        elif match:
            yield match
        elif whole is not own and rule.action == "block":
            # As for a threshold: a quote is no strike, but no hiding place either.
            match = conditions.match_text(whole)
            yield from [match._replace(action="review", quoted=True)] if match else ()
