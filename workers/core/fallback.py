"""Scores a batch with the chosen model or, when that fails, with the linear one."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...models.loading import load_scorer
from ...models.logits import LogitScorer
from ...models.scorer import Scorer
from ...models.text.characters import expanded_length
from ...schemas.settings import Fallback, Settings
from ..observe import metrics
from .executor import DaemonExecutor

log = logging.getLogger(__name__)

_FAILURES_TO_OPEN = 3
_MAX_RELOADS = 3
_PATIENCE = 10
"""A batch may take this many times what the model's speed predicts, on top of the deadline."""
_PROBES, _PROBE_SECONDS = 5, 0.1
OTHER_SCRIPTS = ["héllo ｗörld 🙂 привет"]
"""The tables that fold these take 10 to 20 ms to build."""
PROBE = ["Only a stupid idiot would write this up without the second source. " * 4] * 8
"""Rude, since a model may have a quicker way with text that is plainly clean."""


class Scores(NamedTuple):
    values: NDArray[np.float32]
    """One column for each of the chosen model's labels, whichever model scored."""
    scorer: Scorer
    degraded: bool


class FallbackScorer:
    """A Scorer that is a circuit breaker around the chosen model. One thread calls it at a time."""

    def __init__(
        self, load: Callable[[], Scorer], load_fallback: Callable[[], Scorer], settings: Fallback
    ) -> None:
        self._load = load
        self._load_fallback = load_fallback
        self._settings = settings
        self._wrap(load())
        # A hung torch call cannot be cancelled, so the model runs on a thread that can be left.
        self._thread = DaemonExecutor("model")
        self._call: Future[Any] = self._thread.submit(self._seconds_per_character)
        self.seconds_per_character: float = self._call.result()
        self._failures = 0
        self._reloads = 0
        self._retry_at = 0.0

    @cached_property
    def fallback(self) -> Scorer:
        scorer = self._load_fallback()
        if "attack" not in self.primary.labels and isinstance(scorer, LogitScorer):
            scorer.thresholds = scorer.thresholds_without_attack or scorer.thresholds
        return scorer

    def warm_up(self) -> None:
        """Warms the model up before serving."""
        if isinstance(self.primary, LogitScorer):
            self._thread.submit(self.primary.score, OTHER_SCRIPTS).result()
            self._thread.submit(self.primary.warm_up).result()

    def score(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self.score_batch(texts).values

    def score_batch(self, texts: Sequence[str], *, shed: bool = False) -> Scores:
        """With the model that gave them. `shed` asks for its first stage, or else the fallback."""
        if (self.first_stage or not shed) and self._primary_may_try():
            model = (shed and self.first_stage) or self.primary
            try:
                return Scores(self._score_in_time(model, texts), model, degraded=shed)
            except Exception as error:
                self._note_failure(error)
        columns = [self.fallback.labels.index(label) for label in self.primary.labels]
        values = self.fallback.score(texts)[:, columns]
        return Scores(values, self.fallback, degraded=True)

    def close(self) -> None:
        self._thread.shutdown()

    def _wrap(self, model: Scorer) -> None:
        self.primary, self.name, self.labels = model, model.name, model.labels
        self.languages, self.thresholds = model.languages, model.thresholds
        self.first_stage: Scorer | None = getattr(model, "first_stage", None)

    def _seconds_per_character(self) -> float:
        times: list[float] = []
        # The best of several, or a slow first call would shrink the worker's batches for good.
        while sum(times[1:]) < _PROBE_SECONDS and len(times) < _PROBES:
            started = time.perf_counter()
            self.primary.score(PROBE)
            times.append(time.perf_counter() - started)
        return min(times) / sum(map(len, PROBE))

    def _score_in_time(self, model: Scorer, texts: Sequence[str]) -> NDArray[np.float32]:
        self._call = self._thread.submit(model.score, texts)
        try:
            values = self._call.result(self._settings.deadline)
        except TimeoutError:
            expected = self.seconds_per_character * sum(map(expanded_length, texts))
            values = self._call.result(_PATIENCE * expected)
        if values.shape != (len(texts), len(self.primary.labels)) or not np.isfinite(values).all():
            raise FloatingPointError
        if self._failures:
            log.info("the model %s is scoring again", self.primary.name)
            metrics.BREAKER_OPEN.set(0)
            self._failures = 0
        return values

    def _primary_may_try(self) -> bool:
        if time.monotonic() < self._retry_at:
            return False
        if not self._call.done() and self._reloads < _MAX_RELOADS:
            # The model is still stuck in an old call. A fresh copy takes over once it has loaded.
            self._reloads += 1
            self._thread = DaemonExecutor("model")
            self._call = self._thread.submit(self._reload)
            self._retry_at = time.monotonic() + self._settings.cooldown
        return self._call.done()

    def _reload(self) -> None:
        self._wrap(self._load())

    def _note_failure(self, error: Exception) -> None:
        # Only the error's type is logged: its message may quote a comment.
        cause = {TimeoutError: "deadline", FloatingPointError: "non_finite"}.get(
            type(error), "error"
        )
        metrics.MODEL_FAILURES.labels(cause).inc()
        self._failures += 1
        opens = cause == "deadline" or self._failures >= _FAILURES_TO_OPEN
        if opens:
            self._retry_at = time.monotonic() + self._settings.cooldown
            metrics.BREAKER_OPEN.set(1)
        log.warning(
            "the model %s failed (%s): the fallback scores %s",
            self.primary.name,
            type(error).__name__ if cause == "error" else cause,
            f"for the next {self._settings.cooldown:g} s" if opens else "this batch",
        )


def load_chosen(settings: Settings) -> Scorer:
    """The model of the settings, as every door and `evaluate` must load it."""
    classes = settings.model_classes
    return load_scorer(settings.model, settings.device, plain_text=True, classes=classes)


def load_with_fallback(settings: Settings) -> FallbackScorer:
    return FallbackScorer(
        partial(load_chosen, settings), partial(load_scorer, "linear", "cpu"), settings.fallback
    )
