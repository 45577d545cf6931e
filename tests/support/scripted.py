"""A scorer whose scores and faults a test dictates. Run as a module, it is a worker that uses it.

A text that holds `insult=0.95` scores that. A fault happens once for each time that a file of its
name is made in the worker's folder: `raise`, `hang`, `nan`, `slow`, `die-after-redis`, and
`pause`, which lasts until there is a file `resume`. While there is a file `raise-in-both`, the
fallback raises too. `DOUSE_MODEL=two-stage` is slow over suspect texts, and its worker sheds after
one second.
"""

import os
import re
import signal
import sys
import time
from pathlib import Path

import numpy as np

from douse.models.scorer import LABELS
from douse.schemas.environment import settings_from
from douse.workers.core import fallback, moderator
from douse.workers.core.fallback import PROBE, FallbackScorer
from douse.workers.core.prepare.documents import Preparer

SCRIPTED_WORKER = (sys.executable, __file__)

_SCORE = re.compile(r"(\w+)=([\d.]+)")


class ScriptedScorer:
    def __init__(self, name="scripted", labels=LABELS, languages=("en",)):
        self.name = f"{name}@00000000"
        self.labels = labels
        self.languages = languages
        self.thresholds = {
            "review": dict.fromkeys(labels, 0.5),
            "block": dict.fromkeys(labels, 0.9),
        }

    def score(self, texts):
        scores = np.full((len(texts), len(self.labels)), 0.01, np.float32)
        for row, text in enumerate(texts):
            if "=" in text:
                for label, value in _SCORE.findall(text):
                    if label in self.labels:
                        scores[row, self.labels.index(label)] = float(value)
        return scores


def scripted_moderator(store=None, scorer=None, **env):
    settings = settings_from(env)
    guarded = FallbackScorer(
        lambda: scorer or ScriptedScorer(), lambda: ScriptedScorer("linear"), settings.fallback
    )
    return moderator.Moderator(settings, store, guarded)


def comment(id, text="fine", author="ann", at=None, **fields):
    return Preparer().comment(
        {"id": id, "text": text, "author_id": author, "created_at": at, **fields}
    )


def _fires(fault):
    try:
        Path(fault).unlink()
    except FileNotFoundError:
        return False
    return True


class _FaultyScorer(ScriptedScorer):
    def score(self, texts):
        if texts == PROBE:
            return super().score(texts)
        if Path("raise-in-both").exists():
            raise RuntimeError(texts[0])
        if not self.name.startswith("linear"):
            if _fires("raise"):
                raise RuntimeError(texts[0])
            if _fires("nan"):
                return super().score(texts) * np.nan
            if _fires("pause"):
                while not _fires("resume"):
                    time.sleep(0.05)
            time.sleep(3600 * _fires("hang") + 6 * _fires("slow"))
        return super().score(texts)


class _TwoStageScorer(ScriptedScorer):
    first_stage = ScriptedScorer("fast")

    def score(self, texts):
        time.sleep(0.005 * sum("=" in text for text in texts))
        return super().score(texts)


def _load(model, device, **_):
    if model == "two-stage":
        return _TwoStageScorer(model, languages=("en", "de"))
    return _FaultyScorer(model)


def _run_worker():
    from douse.workers.cli.stream import worker
    from douse.workers.stream import shedding

    apply = moderator.Moderator.apply_history

    def apply_then_die(self, assessments, **options):
        escalations = apply(self, assessments, **options)
        if escalations and _fires("die-after-redis"):
            os.kill(os.getpid(), signal.SIGKILL)
        return escalations

    moderator.Moderator.apply_history = apply_then_die
    fallback.load_scorer = _load
    shedding._MAX_DELAY = 1.0
    worker()


if __name__ == "__main__":
    _run_worker()
