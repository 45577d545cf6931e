"""The figures of the model card. Each check takes a scorer and the folder of public data."""

import json
from pathlib import Path

import numpy as np
from sklearn.metrics import (
    average_precision_score,
    f1_score,
    precision_score,
    recall_score,
    roc_auc_score,
)

from douse.models.data.labelled import read_labelled
from douse.models.data.sheet import read_sheet
from support.disguises import DISGUISES

CASES = Path(__file__).with_name("cases.jsonl")


def scores_of(scorer, texts):
    return dict(zip(scorer.labels, scorer.score(texts).T, strict=True))


def crossed(scorer, scores, actions=("review", "block")):
    rules = [rule for action in actions for rule in scorer.thresholds[action].items()]
    none = np.zeros(len(scores[scorer.labels[0]]), bool)
    return np.any([none, *(scores[label] >= limit for label, limit in rules)], axis=0)


def _read(scorer, data, name):
    rows = read_labelled([data / f"{name}.csv.xz"], ["lang", "grade"])
    return rows, scores_of(scorer, rows.texts)


def _auc(scorer, data, name, label):
    rows, scores = _read(scorer, data, name)
    return {"AUC": roc_auc_score(rows.target(label) >= 0.5, scores[label])}


def _by_language(scorer, data, name, label):
    rows, scores = _read(scorer, data, name)
    languages, truth = np.array(rows.groups["lang"]), rows.target(label) >= 0.5
    aucs = {
        language: roc_auc_score(truth[languages == language], scores[label][languages == language])
        for language in sorted(set(rows.groups["lang"]))
    }
    return {"mean AUC": np.mean(list(aucs.values())), "worst": min(aucs.values()), **aucs}


def reddit_attacks(scorer, data):
    rows, scores = _read(scorer, data, "checks/reddit-attacks")
    truth, weights = rows.target("attack") >= 0.5, rows.weights
    flagged, plain = crossed(scorer, scores), np.array(rows.groups["grade"]) == "2"
    ranking = scores.get("attack", scores["toxic"])
    blocked = crossed(scorer, scores, ["block"])
    return {
        "average precision": average_precision_score(truth, ranking, sample_weight=weights),
        "precision": precision_score(truth, flagged, sample_weight=weights),
        "plain attacks flagged": flagged[plain].mean(),
        "share flagged": np.average(flagged, weights=weights),
        "rows blocked": blocked.sum(),
        "harmless rows blocked": (blocked & ~truth).sum(),
    }


def cad(scorer, data):
    rows, scores = _read(scorer, data, "checks/cad")
    return {"F1": f1_score(rows.target("toxic") >= 0.5, crossed(scorer, scores))}


def jigsaw(scorer, data):
    rows, scores = _read(scorer, data, "jigsaw/test")
    aucs = {
        label: roc_auc_score(rows.target(label), scores[label], sample_weight=rows.weights)
        for label in rows.labels
    }
    toxic, blocked = rows.target("toxic"), crossed(scorer, scores, ["block"])
    weighted = {"sample_weight": rows.weights, "zero_division": 0}
    return {
        "mean AUC": np.mean(list(aucs.values())),
        **aucs,
        "blocked that are toxic": precision_score(toxic, blocked, **weighted),
        "threats blocked": recall_score(rows.target("threat"), blocked, **weighted),
    }


def civil_comments(scorer, data):
    return _auc(scorer, data, "checks/civil-comments", "toxic")


def hatecheck(scorer, data):
    return _auc(scorer, data, "checks/hatecheck", "identity_hate")


def jigsaw_multilingual(scorer, data):
    return _by_language(scorer, data, "checks/jigsaw-multilingual", "toxic")


def native_languages(scorer, data):
    return _by_language(scorer, data, "checks/native-languages", "toxic")


def hatecheck_multilingual(scorer, data):
    return _by_language(scorer, data, "checks/hatecheck-multilingual", "identity_hate")


def dialect_pairs(scorer, data):
    sheet = read_sheet(data / "checks/dialect-pairs.csv.xz")
    flagged = crossed(scorer, scores_of(scorer, sheet.texts()))
    dialects = np.array(sheet.columns["dialect"])
    shares = {name: flagged[dialects == name].mean() for name in sorted(set(dialects))}
    return {"gap": np.ptp(list(shares.values())), **shares}


def identities(scorer, data):
    rows, scores = _read(scorer, data, "checks/identity-templates")
    toxic, flagged = rows.target("toxic") == 1, crossed(scorer, scores)
    return {
        "harmless flagged": flagged[~toxic].mean(),
        "toxic flagged": flagged[toxic].mean(),
        "harmless with toxic over 0.5": (scores["toxic"] > 0.5)[~toxic].mean(),
    }


def disguises(scorer, data, every=6):
    rows = read_labelled([data / "jigsaw/test.csv.xz"])
    texts, toxic, weights = rows.texts[::every], rows.targets[::every, 0], rows.weights[::every]
    aucs = {
        name: roc_auc_score(
            toxic, scorer.score(list(map(hide, texts)))[:, 0], sample_weight=weights
        )
        for name, hide in DISGUISES.items()
    }
    return {"mean AUC": np.mean(list(aucs.values())), "worst": min(aucs.values()), **aucs}


def reported_faults(scorer, data=None):
    cases = [json.loads(line) for line in CASES.read_text(encoding="utf-8").splitlines()]
    scores = scores_of(scorer, [case["text"] for case in cases])
    flagged = crossed(scorer, scores)
    met = {"allow": ~flagged, "flag": flagged, "block": crossed(scorer, scores, ["block"])}
    return {"right": np.mean([met[case["expect"]][row] for row, case in enumerate(cases)])}


ALL = [
    reddit_attacks, cad, jigsaw, civil_comments, hatecheck, jigsaw_multilingual, native_languages,
    hatecheck_multilingual, dialect_pairs, identities, reported_faults, disguises,
]  # fmt: skip
