"""The shipped models on public data that they were not trained on.

Each limit leaves room for an equally good retraining. benchmarks/accuracy.py prints the figures.
"""

from functools import cache, partial

import pytest

from douse.models.loading import load_scorer
from support import checks

scorer = cache(partial(load_scorer, plain_text=True))


@pytest.mark.parametrize(
    ("model", "check", "floors"),
    [
        ("default", checks.jigsaw, {"mean AUC": 0.983, "threats blocked": 0.45}),
        ("fast", checks.jigsaw, {"mean AUC": 0.983}),
        ("linear", checks.jigsaw, {"mean AUC": 0.975}),
        ("bilstm", checks.jigsaw, {"mean AUC": 0.9829}),
        ("cnn", checks.jigsaw, {"mean AUC": 0.975}),
        (
            "default",
            checks.reddit_attacks,
            {"average precision": 0.39, "precision": 0.45, "plain attacks flagged": 0.75},
        ),
        ("fast", checks.reddit_attacks, {"average precision": 0.34}),
        ("linear", checks.reddit_attacks, {"average precision": 0.32}),
        ("default", checks.cad, {"F1": 0.41}),
        ("fast", checks.civil_comments, {"AUC": 0.932}),
        ("default", checks.hatecheck, {"AUC": 0.9}),
        ("fast", checks.hatecheck, {"AUC": 0.86}),
        ("default", checks.native_languages, {"mean AUC": 0.84, "worst": 0.78}),
        ("default", checks.hatecheck_multilingual, {"mean AUC": 0.79}),
        ("fast", checks.disguises, {"mean AUC": 0.96, "worst": 0.94}),
    ],
)
def test_accuracy_is_near_the_model_cards(model, check, floors, data_dir):
    figures = check(scorer(model), data_dir)
    assert not {name: figures[name] for name in floors if figures[name] < floors[name]}


@pytest.mark.parametrize("model", ["default", "fast"])
def test_naming_an_identity_is_not_flagged(model, data_dir):
    figures = checks.identities(scorer(model), data_dir)
    assert figures["harmless flagged"] <= 0.025
    assert figures["toxic flagged"] >= 0.9


def test_a_dialect_is_not_flagged_much_more(data_dir):
    assert checks.dialect_pairs(scorer("default"), data_dir)["gap"] <= 0.06


def test_most_faults_reported_of_other_filters_are_avoided():
    assert checks.reported_faults(scorer("default"))["right"] >= 0.8
