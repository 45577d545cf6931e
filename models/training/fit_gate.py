"""Teaches a gate what its finished network would say. It needs texts, and no labels."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit, logit
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ..folder import Model
from ..loading import scorer_for
from ..logits import LogitScorer
from ..neural.gate import PHRASE, PREFIX, Gate, Phrases
from ..text.vocabulary import Tokens
from .job import Job

_BATCH = 512
_RATE = 0.008
_TEMPERATURE = 2.5
_ESTIMATE_WEIGHT = 60
_ALARM_WEIGHT = 8
_BURIALS = 2
_HEADROOM = 3.0
"""A gate ranks texts poorly near a label's mean logit, so it answers only this far below it."""
_CAUTIONS = (2.0, 3.0, 4.0)
_FLAGGED_FOR_EACH_MISS = 1000


def gated(model: Model, texts: Sequence[str], job: Job, epochs: int) -> Model:
    """The model with a gate, if the validation rows show that it hides next to nothing."""
    network = scorer_for(model, job.device)
    scores = network.score(job.validation.texts)
    review = np.array([model.thresholds["review"][label] for label in model.labels])
    flagged = list(compress(job.validation.texts, (scores - review).max(axis=1) >= 0))
    if len(flagged) < _FLAGGED_FOR_EACH_MISS:
        job.say(f"No gate: {len(flagged):,} flagged validation comments are too few to check one")
        return model
    means = logit(np.minimum(scores.mean(axis=0), review / 4))
    gate = _fit(_targets(model, network, texts, review, job.seed), model, means, job, epochs)
    for caution in _CAUTIONS:
        gate.caution.fill_(caution)
        learned = {name: each.numpy() for name, each in gate.state_dict(prefix=PREFIX).items()}
        with_gate = replace(model, weights=model.weights | learned)
        missed = (scorer_for(with_gate, job.device).score(flagged) < review).all(axis=1).sum()
        if missed * _FLAGGED_FOR_EACH_MISS <= len(flagged):
            job.say(f"The gate clears {missed} of {len(flagged):,} flagged validation comments")
            return with_gate
    job.say("No gate: it would clear too many flagged validation comments")
    return model


class _Targets(NamedTuple):
    tokens: Tokens
    logits: np.ndarray
    alarm: np.ndarray
    """From 0 to 1: whether the text is flagged, or holds a word or a sentence that alone is."""


def _targets(
    model: Model, network: LogitScorer, texts: Sequence[str], review: np.ndarray, seed: int
) -> _Targets:
    # Every word alone too, or the gate would never meet the rarest.
    texts = [*texts, *model.vocabulary.words]
    logits = network.logits(texts)
    excess = (logits - logit(review)).max(axis=1)
    lengths = model.vocabulary.encode(texts).lengths
    buried = _buried(
        list(compress(texts, (excess >= 0) & (lengths <= PHRASE))),
        list(compress(texts, (excess < -2) & (lengths > PHRASE))),
        random.Random(seed),
    )
    tokens = model.vocabulary.encode(texts + buried)
    logits = np.concatenate([logits, network.logits(buried)])
    rude = np.zeros(len(model.vocabulary))
    rude[tokens.ids[tokens.starts[: len(texts)][(lengths == 2) & (excess >= 0)] + 1]] = 1
    alarm = np.pad(expit(2 * excess + 2), (0, len(buried)), constant_values=1)
    alarm = np.maximum(alarm, np.maximum.reduceat(rude[tokens.ids], tokens.starts))
    (short,) = (tokens.lengths <= model.architecture.window).nonzero()
    return _Targets(tokens.take(short), logits[short], alarm[short, None])


def _buried(abuse: list[str], clean: list[str], rng: random.Random) -> list[str]:
    """Only the network can tell whether the words around abuse excuse it."""

    def some_words() -> str:
        return " ".join(rng.choice(clean or [""]).split()[: rng.randrange(PHRASE)])

    return [f"{some_words()} {text} {some_words()}" for text in abuse * _BURIALS]


def _fit(targets: _Targets, model: Model, mean_logits: np.ndarray, job: Job, epochs: int) -> Gate:
    arrays = (model.weights["table"], targets.logits, targets.alarm, mean_logits)
    table, logits, alarm, means = (torch.from_numpy(each).float() for each in arrays)
    torch.manual_seed(job.seed)
    draws = np.random.default_rng(job.seed)
    gate = Gate(table.shape[1], len(means))
    gate.ceilings.copy_(means - _HEADROOM)
    flattened = (logits / _TEMPERATURE).sigmoid()
    doubtful = (2 * (logits - means).amax(dim=1, keepdim=True)).sigmoid().maximum(alarm)
    doubt_costs = 1 + _ALARM_WEIGHT * alarm
    # An estimate for an alarming text is never used, so it need not be close.
    estimate_costs = _ESTIMATE_WEIGHT * (1 - 0.95 * alarm)
    steps = epochs * -(-len(logits) // _BATCH)
    optimizer = torch.optim.Adam(gate.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, steps, pct_start=0.1)
    for _ in job.track(range(steps), "gate"):
        rows = draws.integers(len(logits), size=_BATCH)
        ids, *spans = map(torch.from_numpy, Phrases.of(targets.tokens.take(rows)))
        distinct, places = ids.unique(return_inverse=True)
        estimates, doubts = gate(gate.features(table[distinct]), places, *spans)
        loss = cross_entropy(estimates / _TEMPERATURE, flattened[rows], estimate_costs[rows])
        (loss + cross_entropy(doubts, doubtful[rows], doubt_costs[rows])).backward()
        torch.nn.utils.clip_grad_norm_(gate.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return gate
