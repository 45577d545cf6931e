"""The shape of the file that DOUSE_RULES names."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from .settings import Count, Duration, Points, Section, Share
from .verdict import Harm, Label, RuleAction

COUNTS = ("comments_by_author", "repeats_by_author", "authors_of_text", "authors_mentioning")
_TEXT_CONDITIONS = (
    *("words", "except_words", "patterns", "min_length"),
    *("links", "domains", "except_domains", "mentions"),
)
_CONTEXT_CONDITIONS = (
    *("communities", "except_communities", "tags", "except_tags"),
    *("account_younger_than", "account_older_than"),
)
_CONDITIONS = {*_TEXT_CONDITIONS, *_CONTEXT_CONDITIONS, *COUNTS, "scores", "languages"}
_LONGEST_WINDOW = 7 * 86400


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("an entry is blank")
    return text


def _with_unit(value: Any) -> Any:
    """As a string, a bare number gets Duration's advice to add a unit."""
    return str(value)


Entry = Annotated[str, Field(max_length=1000), AfterValidator(_not_blank)]
Entries = Annotated[list[Entry], Field(min_length=1)]
Period = Annotated[Duration, BeforeValidator(_with_unit)]


class ScoreRange(Section):
    at_least: Share = 0.0
    below: Share | None = None

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if not self.at_least and self.below is None:
            raise ValueError("it needs below, or at_least over 0, or every score is in range")
        if self.below is not None and self.below <= self.at_least:
            raise ValueError("at_least must be less than below")
        return self


class Rate(Section):
    at_least: Annotated[int, Field(ge=2, le=200)]
    within: Period

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if not 1 <= self.within <= _LONGEST_WINDOW:
            raise ValueError("within must be from 1s to 7d")
        return self


class Rule(BaseModel, extra="forbid", allow_inf_nan=False, frozen=True):
    """It matches a comment that meets all of its conditions. docs/rules.md describes each key."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$", max_length=60)]
    action: RuleAction
    points: Points = 0.0
    shadow: bool = False
    harm: Harm | None = None
    despite: list[Harm] = []

    words: Entries = []
    except_words: list[Entry] = []
    patterns: Entries = []
    min_length: Count | None = None
    links: Count | None = None
    domains: Entries = []
    except_domains: list[Entry] = []
    mentions: Count | None = None
    scores: dict[Label, ScoreRange] = {}
    languages: Entries = []
    communities: Entries = []
    except_communities: list[Entry] = []
    tags: Entries = []
    except_tags: list[Entry] = []
    account_younger_than: Period | None = None
    account_older_than: Period | None = None
    unknown_age: bool = False
    comments_by_author: Rate | None = None
    repeats_by_author: Rate | None = None
    authors_of_text: Rate | None = None
    authors_mentioning: Rate | None = None

    must_match: list[str] = []
    must_not_match: list[str] = []

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        """Each message starts with the key at fault, by which its line is found."""
        given = {key for key in self.model_fields_set if getattr(self, key)}
        counts = [key for key in COUNTS if key in given]
        if not given & _CONDITIONS:
            raise ValueError("the rule has no condition, so it would match every comment")
        if len(counts) > 1:
            raise ValueError(f"{counts[1]} cannot go with {counts[0]}: give each its own rule")
        if self.except_words and not self.words:
            raise ValueError("except_words needs words")
        if self.except_domains and not (self.links or self.domains):
            raise ValueError("except_domains needs links or domains")
        if self.unknown_age and not (self.account_younger_than or self.account_older_than):
            raise ValueError("unknown_age needs account_younger_than or account_older_than")
        if (self.account_older_than or 0) >= (self.account_younger_than or float("inf")):
            raise ValueError("account_older_than must be less than account_younger_than")
        for key in ("must_match", "must_not_match"):
            if key in given and given.isdisjoint(_TEXT_CONDITIONS):
                raise ValueError(f"{key} needs a condition on the text")
        if self.action == "hide" and not self.words:
            raise ValueError('action = "hide" needs words')
        if unfit := sorted(given & _UNFIT[self.action]):
            raise ValueError(f'{unfit[0]} cannot go with action = "{self.action}"')
        return self


_UNFIT = {
    "block": {"despite"},
    "review": {"despite"},
    "allow": {"points", "harm", *COUNTS},
    # Words are hidden before there are any scores.
    "hide": {"points", "harm", "despite", *_CONDITIONS}
    - {"words", "except_words", *_CONTEXT_CONDITIONS},
}


class RulesFile(BaseModel, extra="forbid"):
    rule: list[Rule] = []
