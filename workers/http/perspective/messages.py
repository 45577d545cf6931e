"""Perspective's requests, and the errors with which it refuses them."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, ValidationError
from pydantic.alias_generators import to_camel

from ....schemas.comment import BadMessage, describe_fault
from ....schemas.wire import parse_json
from ...core.prepare.fields import read_id, read_text
from ..refusals import Refusal

MAX_TEXT_BYTES = 20 * 1024
_MAX_ITEMS = 100
_LABELS = {
    "TOXICITY": "toxic",
    "SEVERE_TOXICITY": "severe_toxic",
    "PROFANITY": "obscene",
    "OBSCENE": "obscene",
    "THREAT": "threat",
    "INSULT": "insult",
    "IDENTITY_ATTACK": "identity_hate",
}
LABEL_OF = _LABELS | {f"{name}_EXPERIMENTAL": label for name, label in _LABELS.items()}


def _few(value: Any) -> Any:
    """pydantic's own limit on a mapping applies only once it has read every item."""
    if isinstance(value, dict | list) and len(value) > _MAX_ITEMS:
        raise ValueError(f"over {_MAX_ITEMS} items")
    return value


Text = Annotated[str, BeforeValidator(read_text)]
Few = BeforeValidator(_few)


class _Message(BaseModel):
    """As in Google's JSON, a field may be in camel case or snake case, and null is absent."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
    )


class TextEntry(_Message):
    text: Text | None = None
    type: Literal["TEXT_TYPE_UNSPECIFIED", "PLAIN_TEXT", "HTML"] | None = None


class AttributeParameters(_Message):
    score_type: Literal["SCORE_TYPE_UNSPECIFIED", "PROBABILITY"] | None = None
    score_threshold: float | None = None


class Score(_Message):
    value: float = Field(0.0, ge=0, le=1)


class SpanScore(_Message):
    begin: NonNegativeInt | None = None
    end: NonNegativeInt | None = None
    score: Score


class AttributeScores(_Message):
    summary_score: Score | None = None
    span_scores: Annotated[list[SpanScore], Few] | None = None


class CommentRequest(_Message):
    comment: TextEntry | None = None
    languages: Annotated[list[Text], Few] | None = None
    client_token: Text | None = None

    @property
    def is_html(self) -> bool:
        return self.comment is not None and self.comment.type == "HTML"

    def checked_text(self) -> str:
        text = self.comment and self.comment.text
        if not text:
            raise refusal("COMMENT_EMPTY", "Comment must be non-empty.")
        if len(text.encode()) > MAX_TEXT_BYTES:
            raise refusal("COMMENT_TOO_LONG", f"Comment text is over {MAX_TEXT_BYTES} bytes.")
        return text

    def echo(self) -> dict[str, str]:
        return {} if self.client_token is None else {"clientToken": self.client_token}


class AnalyzeCommentRequest(CommentRequest):
    requested_attributes: Annotated[dict[Text, AttributeParameters | None], Few] | None = None
    span_annotations: bool | None = None
    drop_unsupported_attributes: bool | None = None


class SuggestCommentScoreRequest(CommentRequest):
    attribute_scores: Annotated[dict[Text, AttributeScores], Few] | None = None
    community_id: Annotated[Text, BeforeValidator(read_id)] | None = None


Request = TypeVar("Request", bound=CommentRequest)


def read_request(kind: type[Request], body: bytes) -> Request:
    try:
        return kind.model_validate(parse_json(body))
    except BadMessage as error:
        raise refusal("INVALID_REQUEST", str(error)) from None
    except ValidationError as error:
        cause = read_text(describe_fault(error.errors()[0]))
        raise refusal("INVALID_REQUEST", cause) from None


def refusal(error_type: str, message: str, **more: Any) -> Refusal:
    kind = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
    return Refusal(400, message, {"@type": kind, "errorType": error_type, **more})


def unknown_attribute(name: str) -> Refusal:
    return refusal("INVALID_REQUEST", f"Unknown requested attribute: {name}")
