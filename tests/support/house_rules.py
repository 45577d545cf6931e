"""Rules files and traffic for the tests of house rules."""

import os
import random
import time

from .scripted import scripted_moderator

START = 1_750_000_000
LINE = "nobody wants you here, delete your account"


def write_rules(path, text):
    """Dated back, since a file that has only just changed is left to settle."""
    path.write_text(text, encoding="utf-8")
    os.utime(path, (time.time() - 5,) * 2)
    return path


def moderator_with(folder, text, store=None, **env):
    path = write_rules(folder / "rules.toml", text)
    return scripted_moderator(store, DOUSE_RULES=str(path), **env)


def rule(conditions, action="block", name="r"):
    return f'[[rule]]\nname = "{name}"\naction = "{action}"\n{conditions}\n'


def verdict(moderator, text="fine", id="c", **fields):
    return moderator.moderate([{"id": id, "text": text, **fields}]).verdicts[0]


def names(verdict):
    return [reason["rule"] for reason in verdict["reasons"]]


def raid(vary=lambda text, number: text, size=200):
    return [
        {
            "id": f"raid{n}",
            "author_id": f"raider{n}",
            "text": vary(f"@sam {LINE}", n),
            "created_at": START + n,
        }
        for n in range(size)
    ]


def random_word(seed):
    chance = random.Random(seed)
    return "".join(chance.choices("bcdfghklmnprstvz", k=chance.randint(3, 12)))
