"""Fills the templates of templates.toml."""

import random
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..scorer import AIMED
from .examples import Rows

_GRAMMAR = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_INNERMOST = re.compile(r"\{([^{}]*)\}")
_ARTICLE = re.compile(r"\ba(?= [aeiouAEIOU])")


def template_rows(
    labels: Sequence[str], names: Sequence[str], rng: random.Random, *, contrasts: bool = True
) -> Rows:
    texts, targets = [], []
    for group in _GRAMMAR["groups"]:
        if group.get("contrast") and not contrasts:
            continue
        texts += [fill(rng.choice(group["templates"]), names, rng) for _ in range(group["rows"])]
        given = group["labels"]
        given = {"attack": max(given.get(label, 0) for label in AIMED), **given}
        targets += [[given.get(label, 0) for label in labels]] * group["rows"]
    ones = np.ones(len(texts), np.float32)
    return Rows(texts, np.array(targets, np.float32), ones, np.full(len(texts), -1), ones > 0)


def listed(*slots: str) -> list[str]:
    return [entry.lower() for slot in slots for entry in _GRAMMAR["slots"][slot]]


def fill(template: str, names: Sequence[str], rng: random.Random) -> str:
    def draw(braces: re.Match[str]) -> str:
        choice = rng.choice(braces[1].split("|"))
        return rng.choice(names if choice == "name" else _GRAMMAR["slots"].get(choice, [choice]))

    while "{" in template:
        template = _INNERMOST.sub(draw, template)
    return _ARTICLE.sub("an", " ".join(template.split()))
