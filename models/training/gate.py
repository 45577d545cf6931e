"""Teaches a gate what its finished network would say. It needs texts, and no labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ..folder import Model
from ..loading import scorer_for
from ..neural.gate import PREFIX, Gate, Phrases
from ..text.vocabulary import Tokens
from .job import Job

_BATCH = 512
_RATE = 0.008
_TEMPERATURE = 2.5
_ESTIMATE_WEIGHT = 60
_ALARM_WEIGHT = 8
_CAUTION = 1.0
"""Added to every doubt."""
_FLAGGED_FOR_EACH_MISS = 1000


def gated(model: Model, texts: Sequence[str], job: Job, epochs: int) -> Model:
    """The model with a gate, if the validation rows show that it hides next to nothing."""
    network = scorer_for(model, job.device)
    scores = network.score(job.validation.texts)
    review = np.array([model.thresholds["review"][label] for label in model.labels])
    flagged = job.validation.take((scores >= review).any(axis=1)).texts
    if len(flagged) < _FLAGGED_FOR_EACH_MISS:
        job.say(f"No gate: {len(flagged):,} flagged validation comments are too few to check one")
        return model
    # Every word alone too, or the gate would never meet the rarest.
    texts = [*texts, *model.vocabulary.words]
    tokens = model.vocabulary.encode(texts)
    short = np.flatnonzero(tokens.lengths <= model.architecture.window)
    tokens, logits = tokens.take(short), network.logits([texts[row] for row in short])
    alarm = _alarm(tokens, (logits - logit(review)).max(axis=1), len(model.vocabulary))
    ceilings = logit(np.minimum(scores.mean(axis=0), review / 4))
    arrays = (model.weights["table"], logits, alarm, ceilings)
    gate = _fit(
        tokens, *(torch.from_numpy(each).float() for each in arrays), job=job, epochs=epochs
    )

    learned = {name: each.numpy() for name, each in gate.state_dict(prefix=PREFIX).items()}
    with_gate = replace(model, weights=model.weights | learned)
    missed = (scorer_for(with_gate, job.device).score(flagged) < review).all(axis=1).sum()
    safe = missed * _FLAGGED_FOR_EACH_MISS <= len(flagged)
    outcome = "kept" if safe else "dropped"
    job.say(f"Gate {outcome}: it clears {missed} of {len(flagged):,} flagged validation comments")
    return with_gate if safe else model


def _alarm(tokens: Tokens, excess: np.ndarray, size: int) -> np.ndarray:
    """From 0 to 1: whether each text is flagged, or has a word that is flagged alone.

    Only the network can tell whether such a word is excused by those around it.
    """
    rude = np.zeros(size)
    rude[tokens.ids[tokens.starts[(tokens.lengths == 2) & (excess >= 0)] + 1]] = 1
    has_rude = np.maximum.reduceat(rude[tokens.flat()], tokens.lengths.cumsum() - tokens.lengths)
    return np.maximum(has_rude, expit(2 * excess + 2))[:, None]


def _fit(
    tokens: Tokens,
    table: Tensor,
    logits: Tensor,
    alarm: Tensor,
    ceilings: Tensor,
    *,
    job: Job,
    epochs: int,
) -> Gate:
    torch.manual_seed(job.seed)
    random = np.random.default_rng(job.seed)
    gate = Gate(table.shape[1], len(ceilings))
    gate.ceilings.copy_(ceilings)
    flattened = (logits / _TEMPERATURE).sigmoid()
    doubtful = (2 * (logits - ceilings).amax(dim=1, keepdim=True)).sigmoid().maximum(alarm)
    doubt_costs = 1 + _ALARM_WEIGHT * alarm
    # An estimate for an alarming text is never used, so it need not be close.
    estimate_costs = _ESTIMATE_WEIGHT * (1 - 0.95 * alarm)
    steps = epochs * -(-len(logits) // _BATCH)
    optimizer = torch.optim.Adam(gate.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, steps, pct_start=0.1)
    for _ in job.track(range(steps), "gate"):
        rows = random.integers(len(logits), size=_BATCH)
        ids, *spans = map(torch.from_numpy, Phrases.of(tokens.take(rows)))
        distinct, places = ids.unique(return_inverse=True)
        estimates, doubts = gate(gate.features(table[distinct]), places, *spans)
        loss = cross_entropy(estimates / _TEMPERATURE, flattened[rows], estimate_costs[rows])
        (loss + cross_entropy(doubts - _CAUTION, doubtful[rows], doubt_costs[rows])).backward()
        torch.nn.utils.clip_grad_norm_(gate.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return gate
