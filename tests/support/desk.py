"""The desk on a server whose model knows a few words."""

import uuid

from douse.schemas.environment import settings_from
from douse.workers.core.redis_client import connect
from douse.workers.core.review.tokens import SignInTokens
from support.door import Door

WORDS_TO_REVIEW = {
    "DOUSE_DESK__ENABLED": "true",
    "DOUSE_BLOCK__TOXIC": "off",
    "DOUSE_REVIEW__TOXIC": "0.5",
}
"""An idiot or a moron goes to review, and "hurt you" is blocked."""


class DeskDoor(Door):
    def __init__(self, folder, **variables):
        self.env = {"DOUSE_NAMESPACE": uuid.uuid4().hex} | WORDS_TO_REVIEW | variables
        super().__init__(folder, **self.env)

    @property
    def tokens(self):
        settings = settings_from(self.env)
        return SignInTokens(connect(settings), settings)

    def record(self, community, *texts, **fields):
        """Their ids count from 1."""
        common = {"community": community, "author_id": f"ann of {community}"} | fields
        comments = [{"id": id, "text": text} | common for id, text in enumerate(texts, 1)]
        assert self.post("/v1/moderate?record=true", comments).status == 200

    def feed(self, community):
        decisions = self.get("/v1/rulings").body["decisions"]
        return [decision for decision in decisions if decision["community"] == community]
