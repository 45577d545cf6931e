"""Seeded comments, and the check that a deployment accounted for each exactly."""

import random
import time
from collections import Counter, defaultdict

import orjson

from douse.workers.core.history.record import AuthorRecord

DAY = 86400
SCRIPTED_TEXTS = {"fine": 85, "insult=0.6": 5, "insult=0.95": 6, "threat=0.99": 2, "toxic=0.9": 2}


def traffic(count, seed=0, texts=SCRIPTED_TEXTS):
    """In time order over 100 days, so that strikes lapse and are pruned. One in 50 is an edit."""
    rng, start = random.Random(seed), time.time() - 100 * DAY
    chosen = rng.choices(list(texts), list(texts.values()), k=count)
    comments = [
        {
            "id": f"c{number}",
            "text": text,
            "author_id": f"u{rng.randrange(count // 80 + 1)}",
            "created_at": round(start + 99 * DAY * number / count),
        }
        for number, text in enumerate(chosen)
    ]
    for number in range(49, count, 50):
        edit = {"text": f"{chosen[number]} (edited)", "updated_at": comments[number]["created_at"]}
        comments[number] = comments[number - 20] | edit
    return comments


def _judged(verdict):
    return verdict["id"], verdict["text_digest"]


def reconcile(deployment, comments, undisturbed, store):
    """Compares a drained deployment with `undisturbed`, a Moderator on the empty local `store`.

    Returns counts of what differs, which must all be 0, and of repeats, which are allowed.
    """
    actions, escalations = {}, {}
    for start in range(0, len(comments), 5000):
        outcome = undisturbed.moderate(comments[start : start + 5000])
        actions |= {_judged(v): (v["action"], v["author"]["points"]) for v in outcome.verdicts}
        escalations |= {e["id"]: (e["new_level"], e["points"]) for e in outcome.escalations}
    assert escalations, "this traffic escalates nobody"

    delivered, wrong = Counter(), 0
    for record in deployment.records("results"):
        verdict = orjson.loads(record.value())
        delivered[_judged(verdict)] += 1
        wrong += (verdict["action"], verdict["author"]["points"]) != actions[_judged(verdict)]
    published = {e["id"]: (e["new_level"], e["points"]) for e in deployment.read("escalations")}

    def points(logs):
        totals = defaultdict(lambda: None)
        for author, log in logs:
            record = AuthorRecord(
                undisturbed.settings.escalation, (entry for _, entry in log.entries)
            )
            totals[author] = record.counted(record.newest)
        return totals

    live = points(deployment.store.records())
    everybody = {(c["author_id"], ""): [] for c in comments}
    expected = points(dict(store.append_and_read(everybody, {})).items())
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
