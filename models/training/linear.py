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
from ..text.vocabulary import Tokens, Vocabulary
from .job import Job
from .rows import Rows
from .vectors import vectors_for

_PHRASE_PENALTY = 2.5


def fit_linear(
    recipe: Recipe, job: Job, vocabulary: Vocabulary, tokens: Tokens, rows: Rows
) -> Model:
    if job.base:
        weights = _extended(job.base.weights, len(vocabulary))
    else:
        weights = _choose_features(recipe, vocabulary, tokens)
    matrix = _matrix(recipe, weights, tokens)
    # Each column of `basis` is a direction in which the classifier may move the table.
    basis = vectors_for(job, vocabulary.words) if recipe.weighting == "mean" else None
    inputs = matrix if basis is None else sparse.csr_array(matrix @ basis)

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
            recipe, job, sparse.csr_array(features[known]), positive, rows.weights[known]
        )
        own = coefficients[:-1] if basis is None else basis @ coefficients[:-1]
        table[:, column] = table[:, column] * coefficients[-1] + own
    penalty = np.full_like(bias, _PHRASE_PENALTY)
    weights |= {"table": table, "output.bias": bias, "phrase_penalty": penalty}
    return Model(recipe.architecture(), job.labels, vocabulary, weights)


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
    return base | {
        "terms": np.concatenate([base["terms"], added]),
        "idf": np.pad(base["idf"], (0, len(added)), "maximum"),
        "table": np.pad(base["table"], ((0, len(added)), (0, 0))),
    }


def _matrix(recipe: Recipe, weights: dict[str, np.ndarray], tokens: Tokens) -> sparse.csr_array:
    shape = (len(tokens.lengths), len(weights["idf"]))
    return sparse.csr_array(tuple(Features(recipe, weights)(tokens)), shape)
