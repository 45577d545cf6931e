"""Memory is bounded by tokens, of which one character may give nine."""

import subprocess
import sys
import unicodedata

import pytest

from douse.models.text.characters import characters, expanded_length

MEASURE = """
import sys, tracemalloc
from douse.models.loading import load_scorer
scorer = load_scorer(sys.argv[1], "cpu")
tracemalloc.start()
for count in (2, 6):
    scorer.score(["\\N{FACE WITH OPEN EYES AND HAND OVER MOUTH}" * 25_000] * count)
    print(tracemalloc.get_traced_memory()[1])
"""


def test_no_character_expands_far_past_its_estimate():
    for character in map(chr, range(0x80, 0x20000)):
        longest = max(
            len(characters([character])) - 1, len(unicodedata.normalize("NFKC", character))
        )
        assert longest <= expanded_length(character) + 3, hex(ord(character))


@pytest.mark.parametrize("model", ["default", "fast", "linear"])
def test_more_comments_of_emoji_take_no_more_memory(model):
    peaks = subprocess.check_output([sys.executable, "-c", MEASURE, model], text=True)
    few, many = map(int, peaks.split())
    assert many < 1.3 * few
    assert many < 100e6
