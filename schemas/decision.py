"""The message by which a moderator confirms or withdraws a strike."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from .comment import Id, Time
from .verdict import Label

DecisionKind = Literal["uphold", "pardon", "undo"]


class Decision(BaseModel):
    """A moderator's ruling on one comment. Of several rulings, the latest holds."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    decision: DecisionKind = Field(
        description="`undo` puts the comment back as if nobody had ruled."
    )
    id: Id = Field(description="The comment's id.")
    author_id: Id | None = None
    community: Id | None = None
    text_digest: str | None = Field(
        None,
        pattern="^[0-9a-f]{16}$",
        description="From the verdict that was ruled on. Absent: the comment as it then stood.",
    )
    decided_at: Time | None = Field(None, description="Absent: the time of arrival.")
    label: Label | None = Field(None, description="What an upheld comment was.")
    moderator: Id | None = Field(None, description="Who ruled.")
