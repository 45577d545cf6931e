import threading
import time

import numpy as np
import pytest

from douse.schemas.settings import Fallback
from douse.workers.core import fallback
from douse.workers.core.fallback import FallbackScorer
from support.scripted import ScriptedScorer
from support.tools import wait_for


class Fickle(ScriptedScorer):
    fault = None
    calls = 0

    def score(self, texts):
        self.calls += 1
        return self.fault(super().score(texts)) if self.fault else super().score(texts)


def guard(load=lambda: Fickle(labels=("threat", "insult")), **settings):
    return FallbackScorer(load, lambda: ScriptedScorer("linear"), Fallback(**settings))


@pytest.fixture
def skip_ahead(monkeypatch):
    real = time.monotonic
    return lambda seconds: monkeypatch.setattr(fallback.time, "monotonic", lambda: real() + seconds)


@pytest.mark.parametrize(
    "fault", [lambda _: 1 / 0, lambda s: s * np.nan, lambda s: s * np.inf, lambda s: s[:0]]
)
def test_the_fallback_scores_one_failed_batch_in_the_models_own_columns(fault):
    guarded = guard()
    guarded.primary.fault = fault
    scored = guarded.score_batch(["insult=0.75"])
    assert (scored.scorer.name, scored.degraded) == ("linear@00000000", True)
    assert scored.values.tolist() == [pytest.approx([0.01, 0.75])]
    guarded.primary.fault = None
    assert not guarded.score_batch(["fine"]).degraded


def test_the_breaker_opens_tries_once_after_each_cooldown_and_closes(skip_ahead):
    guarded = guard(cooldown=1000)
    guarded.primary.fault, guarded.primary.calls = (lambda _: 1 / 0), 0
    assert all(guarded.score_batch(["a"]).degraded for _ in range(9))
    assert guarded.primary.calls == 3
    skip_ahead(1500)
    assert all(guarded.score_batch(["a"]).degraded for _ in range(9))
    assert guarded.primary.calls == 4
    guarded.primary.fault = None
    skip_ahead(3000)
    assert not guarded.score_batch(["a"]).degraded


def test_the_deadline_allows_for_characters_that_expand():
    guarded = guard(deadline=0.01)
    guarded.seconds_per_character = 1e-5
    guarded.primary.fault = lambda scores: time.sleep(0.5) or scores
    assert not guarded.score_batch(["🫢" * 2000]).degraded
    assert guarded.score_batch(["a" * 2000]).degraded


def test_a_model_that_hangs_for_good_is_replaced():
    guarded = guard(deadline=0.2, cooldown=0.01)
    stuck, release = guarded.primary, threading.Event()
    stuck.fault, stuck.calls = (lambda _: release.wait()), 0
    assert guarded.score_batch(["a"]).degraded
    wait_for(lambda: not guarded.score_batch(["a"]).degraded, "a fresh copy")
    assert guarded.primary is not stuck and stuck.calls == 1
    release.set()
