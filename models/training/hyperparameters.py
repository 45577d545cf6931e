"""Sax's search for hyperparameters: random starts, then one parameter at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..recipes import Recipe
from .fitting import fit
from .job import Job

_LINEAR = {"l2": (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0), "min_count": (1, 2, 3, 5)}
_NEURAL = {
    "learning_rate": (0.0003, 0.001, 0.003, 0.01),
    "token_dropout": (0.0, 0.05, 0.1, 0.2),
    "dropout": (0.0, 0.1, 0.3, 0.5),
    "l2": (0.0, 1e-6, 1e-5, 1e-4),
}


def search(recipe: Recipe, job: Job, starts: int) -> Recipe:
    """The recipe with the lowest validation loss that was found, the given one included."""
    space: dict[str, Any] = _LINEAR if recipe.encoder == "linear" else dict(_NEURAL)
    if recipe.encoder != "linear" and not job.base:
        space["hidden"] = (max(1, recipe.hidden // 2), recipe.hidden, recipe.hidden * 2)
    losses: dict[Recipe, float] = {}

    def loss(trial: Recipe) -> float:
        if trial not in losses:
            losses[trial] = fit(trial, job).metrics["loss"]
            values = " ".join(f"{name}={getattr(trial, name)}" for name in space)
            job.say(f"Trial {len(losses)}: loss {losses[trial]:.4f} with {values}")
        return losses[trial]

    random = np.random.default_rng(job.seed)
    draws = [
        replace(recipe, **{name: random.choice(values).item() for name, values in space.items()})
        for _ in range(starts)
    ]
    best = min([recipe, *draws], key=loss)
    for name, values in space.items():
        best = min([best, *(replace(best, **{name: value}) for value in values)], key=loss)
    return best
