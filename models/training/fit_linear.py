"""The one linear pipeline: terms, word pairs, a weighting, and a classifier for each label."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from ..folder import Model
from ..linear import Features, pair_keys
from ..recipes import Recipe
from ..scorer import ModelError
from ..text.context import FOUL, HOSTILE, HOSTILE_NOUN, OTHER, Context
from ..text.vocabulary import Tokens, Vocabulary
from .examples import Rows
from .job import Job
from .roles import choose_roles
from .vectors import vectors_for

_PHRASE_PENALTY = 4.0
# Rudeness counts for less in a long comment, but a phrase that reads as a threat is one anywhere.
_SURE_THREAT = -1.5
# What a word must add to a logit to be alarming, before its text's norm divides it.
_ALARMING, _ALARMING_THREAT = 33.0, 25.0
# Of a written row. Real comments teach abuse well enough, but seldom deny it or name an identity.
_HARMLESS_WEIGHT = 4


def fit_linear(
    recipe: Recipe, job: Job, vocabulary: Vocabulary, tokens: Tokens, rows: Rows
) -> Model:
    weights = _extended(job.base.weights, len(vocabulary)) if job.base else {}
    if recipe.context and vocabulary.words and not job.base:
        weights["roles"] = choose_roles(vocabulary, tokens, rows, job.labels)
    if "roles" in weights:
        tokens = vocabulary.encode(rows.texts, Context(weights["roles"]))
        tokens = tokens.ends(recipe.length, recipe.tail)
    if not job.base:
        weights |= _choose_features(recipe, vocabulary, tokens)
    matrix = _matrix(recipe, weights, tokens)
    # Each column of `basis` is a direction in which the classifier may move the table.
    basis = vectors_for(job, vocabulary.words) if recipe.weighting == "mean" else None
    inputs = matrix if basis is None else sparse.csr_array(matrix @ basis)

    harmless = (rows.sources < 0) & ~rows.abusive()
    row_weights = np.where(harmless, rows.weights * _HARMLESS_WEIGHT, rows.weights)
    table = weights.get("table", np.zeros((len(weights["idf"]), len(job.labels)), np.float32))
    bias = np.zeros(len(job.labels), np.float32)
    for column in job.track(range(len(job.labels)), "labels"):
        known = ~np.isnan(rows.targets[:, column])
        # The base model's opinion is one more feature, so little data cannot undo it.
        prior = matrix @ table[:, [column]]
        features = sparse.csr_array(sparse.hstack([inputs, sparse.csr_array(prior)]))
        positive = rows.targets[known, column] >= 0.5
        if positive.all() or not positive.any():
            bias[column] = weights["output.bias"][column] if job.base else 10 * positive.any() - 5
            continue
        coefficients, bias[column] = _classify(
            recipe, job, sparse.csr_array(features[known]), positive, row_weights[known]
        )
        own = coefficients[:-1] if basis is None else basis @ coefficients[:-1]
        table[:, column] = table[:, column] * coefficients[-1] + own
    weights |= {"table": table, "output.bias": bias}
    weights |= _phrase_weights(weights, np.array(job.labels) == "threat")
    return Model(recipe.architecture(), job.labels, vocabulary, weights)


def _phrase_weights(weights: dict[str, np.ndarray], threat: np.ndarray) -> dict[str, np.ndarray]:
    # A model that is being fine-tuned keeps the penalty that suits its length of phrase.
    penalty = weights.get("phrase_penalty", np.full(len(threat), _PHRASE_PENALTY, np.float32))
    phrases = {"phrase_penalty": penalty}
    if "roles" in weights:
        columns = len(weights["pairs"]) + weights["terms"]
        pull = weights["table"][columns] * weights["idf"][columns, None]
        hostile = np.isin(weights["roles"], list(map(ord, HOSTILE + HOSTILE_NOUN + FOUL)))
        heavy = np.any(pull > np.where(threat, _ALARMING_THREAT, _ALARMING), axis=1)
        phrases["alarming"] = hostile | heavy
        phrases["phrase_sure"] = np.where(threat, _SURE_THREAT, np.inf).astype(np.float32)
    return phrases


def _classify(
    recipe: Recipe, job: Job, features: sparse.csr_array, positive: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    strength = 1 / max(recipe.l2, 1e-6)
    if recipe.classifier == "svm":
        classifier = LinearSVC(C=strength, random_state=job.seed)
    else:
        # SAG converges slowly unless every row has about the same norm.
        solver = "sag" if recipe.weighting == "tfidf" and not job.base else "liblinear"
        classifier = LogisticRegression(C=strength, solver=solver, tol=1e-3, random_state=job.seed)
    features.indices = features.indices.astype(np.int32)
    features.indptr = features.indptr.astype(np.int32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier.fit(features, positive, sample_weight=weights)
    return classifier.coef_[0], float(np.ravel(classifier.intercept_)[0])


def _choose_features(
    recipe: Recipe, vocabulary: Vocabulary, tokens: Tokens
) -> dict[str, np.ndarray]:
    terms = _stemmed(vocabulary) if recipe.stemming else np.arange(len(vocabulary), dtype=np.int32)
    keys = pair_keys(terms[tokens.flat()])
    pairs, counts = np.unique(np.delete(keys, tokens.lengths.cumsum()[:-1] - 1), return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: recipe.pairs]
    pairs = pairs[commonest[counts[commonest] >= recipe.min_count]]
    weights = {"terms": terms, "pairs": pairs, "idf": np.ones(len(pairs) + len(terms), np.float32)}
    present = _matrix(replace(recipe, weighting="counts"), weights, tokens).indices
    comments = np.bincount(present, minlength=len(weights["idf"]))
    weights["idf"] += np.log((1 + len(tokens.lengths)) / (1 + comments))
    weights["idf"][: len(pairs)] *= recipe.pair_weight
    return weights


def _stemmed(vocabulary: Vocabulary) -> np.ndarray:
    """Each word's term is the commonest word with its stem, so serving needs no stemmer."""
    try:
        import snowballstemmer
    except ImportError:
        raise ModelError("stemming needs an extra: pip install 'douse[train]'") from None
    first: dict[str, int] = {}
    stems = snowballstemmer.stemmer("english").stemWords(vocabulary.words)
    return np.array([first.setdefault(stem, index) for index, stem in enumerate(stems)], np.int32)


def _extended(base: dict[str, np.ndarray], words: int) -> dict[str, np.ndarray]:
    """The base model's weights, with a rare and neutral term for each new word."""
    added = np.arange(len(base["terms"]), words, dtype=np.int32)
    if "roles" in base:
        base = base | {"roles": np.pad(base["roles"], (0, len(added)), constant_values=ord(OTHER))}
    return base | {
        "terms": np.concatenate([base["terms"], added]),
        "idf": np.pad(base["idf"], (0, len(added)), "maximum"),
        "table": np.pad(base["table"], ((0, len(added)), (0, 0))),
    }


def _matrix(recipe: Recipe, weights: dict[str, np.ndarray], tokens: Tokens) -> sparse.csr_array:
    shape = (len(tokens.lengths), len(weights["idf"]))
    return sparse.csr_array(tuple(Features(recipe, weights)(tokens)), shape)
