"""A replay's output with scripted scores, for models with and without `attack`."""

import json
from collections import Counter

from douse.models.scorer import LABELS
from douse.schemas.environment import settings_from
from douse.workers.core.findings import strongest
from douse.workers.core.policy import Policy
from douse.workers.offline.replay.files import Files
from douse.workers.offline.replay.output import ReplayOutput

SIX = {"review": dict.fromkeys(LABELS[:6], 0.4), "block": {}}
SEVEN = {
    "review": {"threat": 0.4, "identity_hate": 0.4, "attack": 0.4},
    "block": {"threat": 0.99, "identity_hate": 0.99, "attack": 0.99},
}
# Each kind's highest scores. As with real models, the less harmful kinds score higher.
KINDS = {
    "swearing": {"toxic": 0.98, "severe_toxic": 0.6, "obscene": 0.98},
    "insult": {"toxic": 0.9, "insult": 0.85, "attack": 0.85},
    "hate": {"toxic": 0.7, "identity_hate": 0.6, "attack": 0.6},
    "threat": {"toxic": 0.7, "threat": 0.6, "attack": 0.6},
    "unread": {},
    "clean": {},
}
COUNTS = {"swearing": 100, "insult": 100, "hate": 50, "threat": 50, "unread": 50, "clean": 650}
COMMENTS = [(kind, rank) for kind, count in COUNTS.items() for rank in range(count)]


def stored_replay(folder, rules, columns=(), unread=None):
    """1,000 comments, with these label columns. `unread` is the reason that 50 of them have."""
    labels = LABELS if rules is SEVEN else LABELS[:6]
    policy, verdicts = Policy(settings_from({}), labels, rules), []
    for number, (kind, rank) in enumerate(COMMENTS):
        high = KINDS[kind]
        scores = {
            label: round(high[label] - rank / 1000 if label in high else (1000 - number) / 1e4, 6)
            for label in labels
        }
        findings = policy.crossed(scores, None)
        action, reasons = strongest(findings), [finding.as_reason() for finding in findings]
        if unread and kind == "unread":
            action, reasons = "review", [{"rule": unread}]
        truths = {name: int(name.replace("decision", "attack") in high) for name in columns}
        verdict = {"id": f"c{number}", "text": kind, "text_digest": f"{number:016x}"}
        verdicts.append(
            verdict | {"action": action, "reasons": reasons, "scores": scores, "labels": truths}
        )
    summary = {
        "format": 1,
        "douse": "0.1.0",
        "started_at": "2024-01-01T00:00:00Z",
        "model": {"name": "scripted", "setting": "default", "labels": labels, "thresholds": rules},
        "settings": {},
        "dumps": [],
        "labels": columns,
        "actions": Counter(verdict["action"] for verdict in verdicts),
        "escalations": {},
        "undated": 0,
    }
    files = Files.beside(folder / "out.jsonl")
    files.verdicts.write_text("".join(json.dumps(verdict) + "\n" for verdict in verdicts))
    files.summary.write_text(json.dumps(summary))
    return ReplayOutput(files.verdicts)


def flagged(outcome):
    """How many comments of each kind are not allowed."""
    pairs = zip(COMMENTS, outcome.actions, strict=True)
    return Counter(kind for (kind, _), action in pairs if action)
