"""A platform with one author, Ann, for tests of history."""

import time
import uuid
from types import SimpleNamespace

from douse.schemas.decision import Decision
from douse.schemas.environment import settings_from
from douse.workers.core.history.entries import Author
from douse.workers.core.history.redis_store import RedisStore

from .scripted import comment, scripted_moderator

DAY = 86400
START = int(time.time()) - 400 * DAY
INSULT, THREAT, BORDERLINE = "insult=0.95", "threat=0.95", "threat=0.6"


def on(day):
    return START + day * DAY


COMMITTED = SimpleNamespace(committed=True, abandoned=False)


def redis_store(url, namespace=None, **env):
    env |= {"DOUSE_REDIS__URL": url, "DOUSE_NAMESPACE": namespace or uuid.uuid4().hex}
    return RedisStore(settings_from(env))


class Platform:
    def __init__(self, store, **env):
        self.store = store
        self.moderator = scripted_moderator(store, **env)
        self.escalations = []

    def send(self, *comments, work=COMMITTED, **options):
        assessments = self.moderator.assess(comments)
        self.escalations = self.moderator.apply_history(assessments, work=work, **options)
        return self.moderator.verdicts(assessments)

    def post(self, id, text, day=0, **fields):
        return self.send(comment(id, text, at=on(day), **fields))[0]

    def post_with(self, id, *findings, text="fine"):
        """A comment that also has these findings."""
        [assessment] = self.moderator.assess([comment(id, text, at=on(0))])
        assessment.findings = [*assessment.findings, *findings]
        self.escalations = self.moderator.apply_history([assessment], work=COMMITTED)
        return assessment.as_verdict()

    def rule(self, decision, id, day=1, **fields):
        ruling = Decision(decision=decision, id=id, author_id="ann", decided_at=on(day), **fields)
        self.escalations = self.moderator.decide([ruling], work=COMMITTED)

    def points(self, day=1, **fields):
        return self.post("probe", "fine", day, **fields)["author"]["points"]

    @property
    def changes(self):
        return [(e["old_level"], e["new_level"]) for e in self.escalations]

    @property
    def entries(self):
        [(_, log)] = self.store.append_and_read({Author("ann"): []}, {})
        return [entry for _, entry in log.entries]

    @property
    def stored(self):
        self.points()  # Pruning rides on the next call.
        return self.entries
