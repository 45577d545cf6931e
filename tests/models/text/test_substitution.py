import re

from hypothesis import example, given
from hypothesis import strategies as st

from douse.models.text.substitution import sub_in_words

HINT, PATTERN = re.compile("/"), re.compile(r"(?<![ab])a*/b+(?!a)")


@given(st.text("ab/ \n", max_size=30))
@example("a/b b/b /b\n/ba a/bb")
def test_the_result_and_each_match_are_those_of_a_plain_substitution(text):
    def replace(match):
        return f"<{match.start()} {match.end()} {len(match.string)}>"

    assert sub_in_words(HINT, PATTERN, replace, text) == PATTERN.sub(replace, text)
