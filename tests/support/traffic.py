"""Seeded comments, and the check that a deployment accounted for each exactly."""

import random
import time
from collections import Counter, defaultdict

import orjson

from douse.schemas.comment import make_comment
from douse.workers.history.record import Record

DAY = 86400
SCRIPTED_TEXTS = {"fine": 85, "insult=0.6": 5, "insult=0.95": 6, "threat=0.99": 2, "toxic=0.9": 2}


def traffic(count, seed=0, texts=SCRIPTED_TEXTS):
    """In time order over the last 50 days, so that some strikes lapse. 40 comments an author."""
    rng, start = random.Random(seed), time.time() - 50 * DAY
    chosen = rng.choices(list(texts), list(texts.values()), k=count)
    return [
        {
            "id": f"c{number}",
            "text": text,
            "author_id": f"u{rng.randrange(count // 40 + 1)}",
            "created_at": round(start + 49 * DAY * number / count),
        }
        for number, text in enumerate(chosen)
    ]


def reconcile(deployment, comments, undisturbed, store):
    """Compares a drained deployment with `undisturbed`, a Moderator on the empty local `store`.

    Returns counts of what differs, which must all be 0, and of repeats, which are allowed.
    """
    actions, escalations = {}, {}
    for start in range(0, len(comments), 5000):
        outcome = undisturbed.moderate([*map(make_comment, comments[start : start + 5000])])
        actions |= {v["id"]: (v["action"], v["author"]["points"]) for v in outcome.verdicts}
        escalations |= {e["id"]: (e["new_level"], e["points"]) for e in outcome.escalations}
    assert escalations, "this traffic escalates nobody"

    delivered, wrong = Counter(), 0
    for record in deployment.records("results"):
        verdict = orjson.loads(record.value())
        delivered[verdict["id"]] += 1
        wrong += (verdict["action"], verdict["author"]["points"]) != actions[verdict["id"]]
    published = {e["id"]: (e["new_level"], e["points"]) for e in deployment.read("escalations")}

    def points(logs):
        totals = defaultdict(lambda: None)
        for author, log in logs:
            record = Record(undisturbed.settings.escalation, (entry for _, entry in log.entries))
            totals[author] = (len(log.entries), record.standing(comments[-1]["created_at"]))
        return totals

    live = points(deployment.store.records())
    everybody = {(c["author_id"], ""): [] for c in comments}
    expected = points(store.exchange(everybody, {}).items())
    faults = {
        "comments without a verdict": len(actions.keys() - delivered.keys()),
        "verdicts that differ": wrong,
        "escalations missing": len(escalations.items() - published.items()),
        "escalations not due": len(published.items() - escalations.items()),
        "authors whose record differs": sum(live[a] != expected[a] for a in {*live, *expected}),
    }
    totals = {
        "comments": len(comments),
        "escalations": len(escalations),
        "verdicts repeated": delivered.total() - len(delivered),
    }
    return faults, totals
