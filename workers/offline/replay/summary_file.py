"""The summary that a replay leaves beside its verdicts. Later releases may only add to it."""

from datetime import datetime
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError, computed_field

from ....models.scorer import Scorer
from ....schemas.comment import describe_fault
from ....schemas.errors import UserError
from ....schemas.verdict import Action, Harm, RuleAction
from ....schemas.wire import parse_json

FORMAT = 1
EXCERPT = 300
"""The characters of a comment that an example shows."""


class ModelUsed(BaseModel):
    name: str
    setting: str
    """The value of DOUSE_MODEL that chose it."""
    labels: list[str]
    thresholds: dict[str, dict[str, float]]
    """Its own defaults, so that scores can be judged again without the model at hand."""

    @classmethod
    def of(cls, model: Scorer, setting: str) -> Self:
        thresholds = {action: dict(rules) for action, rules in model.thresholds.items()}
        return cls(name=model.name, setting=setting, labels=[*model.labels], thresholds=thresholds)


class DumpSummary(BaseModel):
    """What became of each row of one dump."""

    path: str
    format: str | None = None
    mapping: dict[str, str] = {}
    scored: int = 0
    skipped: dict[str, int] = {}
    rejected: int = 0
    error: str | None = None
    """Why it could not be read to its end."""

    @computed_field
    @property
    def rows(self) -> int:
        return self.scored + sum(self.skipped.values()) + self.rejected


class RuleExample(BaseModel):
    id: str
    matched: dict[str, str]
    text: str | None


class RuleMove(BaseModel):
    """Comments whose action is `before` without a rule, and `after` with it."""

    before: Action
    after: Action
    comments: int = 0
    examples: list[RuleExample] = []


class RuleSummary(BaseModel):
    """One house rule, with enough of it to judge its matches again without the rules file."""

    name: str
    action: RuleAction
    shadow: bool
    points: float
    harms: list[Harm] = []
    matched: int = 0
    moves: list[RuleMove] = []

    @computed_field
    @property
    def changed(self) -> int:
        return sum(move.comments for move in self.moves)


class ReplaySummary(BaseModel):
    format: int = FORMAT
    douse: str
    started_at: datetime
    """Stands in for a comment's time where that is missing or later."""
    model: ModelUsed
    settings: dict[str, str]
    dumps: list[DumpSummary]
    labels: list[str]
    """The labels that at least one row has."""
    actions: dict[str, int]
    escalations: dict[str, int]
    undated: int
    """Comments that have an author and no time."""
    rules: list[RuleSummary] = []

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            document = parse_json(path.read_bytes())
            if document["format"] > FORMAT:
                raise UserError(f"{path} was written by a newer douse: upgrade to read it")
            return cls.model_validate(document)
        except FileNotFoundError:
            raise UserError(
                f"{path} is missing: keep it beside the output of `douse replay`"
            ) from None
        except ValidationError as error:
            raise UserError(f"{path} is damaged: {describe_fault(error.errors()[0])}") from None
        except (ValueError, LookupError, TypeError):
            raise UserError(f"{path} is damaged, or is not a replay's summary") from None
