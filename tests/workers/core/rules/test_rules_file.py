import csv
import lzma
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from douse.schemas.errors import UserError
from douse.workers.core.rules.loading import EXAMPLE, load_rules
from douse.workers.observe import metrics
from support.house_rules import moderator_with, rule, verdict, write_rules
from support.scripted import comment, scripted_moderator

FIRST = "# [[rule]] wrods\n" + rule("patterns = ['''[[rule]]''']", name="first")


@pytest.mark.parametrize(
    ("conditions", "line", "cause"),
    [
        ('wrods = ["a"]', 9, "'wrods' is not a key. Did you mean words?"),
        ("scores.toxik = { at_least = 0.5 }", 9, "Did you mean toxic?"),
        ('links = 1\nauthors_of_text = { at_least = 3, withn = "1m" }', 10, "Did you mean within?"),
        ("authors_of_text = { at_least = 3, within = 60 }", 9, "needs a number and a unit"),
        ('words = [\n"a", # "b"\n" ",\n]', 11, "an entry is blank"),
        ('words = [\n"a",\n"*",\n]', 11, "nothing to match"),
        ('words = ["cheap* pills"]', 9, "* goes only at the start or the end"),
        ('words = "a"', 9, "words: Input should be a valid list"),
        ("scores.toxic = {}", 9, "every score is in range"),
        ("scores.toxic = 0.5", 9, "as in scores.toxic = { at_least = 0.5 }"),
        ('links = 1\nharm = "hate"', 10, "not one of threat, identity_hate"),
        ('"wrods" = ["a"]', 9, "Did you mean words?"),
        ('languages = ["he", "zh",\n"jp"]', 10, "'jp': douse detects no such language"),
        ("words = []", 9, "at least 1 item"),
        ("patterns = [\n'a',\n'(?<=a)b']", 11, "no lookaround"),
        ("patterns = ['a|']", 9, "matches even an empty comment"),
        ('patterns = ["\\bspam\\b"]', 9, "single quotes"),
        ('domains = ["https://a.com/x"]', 9, "no scheme or path"),
        ("shadow = true", 6, "no condition"),
        ('links = 1\ndespite = ["threat"]', 10, 'despite cannot go with action = "block"'),
        ('links = 1\nmust_match = [\n"a.com",\n"none"]', 12, "the rule r does not match 'none'"),
        ('links = 1\nmust_not_match = ["a.com"]', 10, "the rule r matches 'a.com'"),
        ("links = 1\n" + rule("links = 1", "blok"), 12, "Did you mean block?"),
        ("links = 1\n" + rule("links = 2"), 11, "two rules are named r"),
        ("links = 1\n[[rule]]\nname = 'x'\nlinks = 1", 10, "action is missing"),
        ("links = 1\n[[rules]]", 10, "Did you mean rule?"),
        ("links = 1\nwords = [a]", 10, "not valid TOML"),
    ],
)
def test_a_mistake_stops_the_start_with_its_line(tmp_path, conditions, line, cause):
    with pytest.raises(UserError) as error:
        moderator_with(tmp_path, FIRST + rule(conditions))
    message = str(error.value)
    assert cause in message and "\n" not in message
    assert f"line {line}:" in message or f"line {line}," in message


def test_a_score_that_the_model_lacks(tmp_path):
    path = write_rules(tmp_path / "r.toml", rule("scores.attack = { at_least = 0.5 }"))
    with pytest.raises(UserError, match="line 4: scores: the model scores only toxic"):
        load_rules(path, ["toxic"])


KEYS = ["patterns", "domains", "links", "scores", "scores.toxic", "authors_of_text", "name", "x"]
VALUES = ["1", "-1", "nan", "''", "[]", "[1]", "['(']", "['a']", "{}", "{at_least = 2}", "true"]


@settings(max_examples=200)
@given(
    st.sampled_from(["[[rule]]\nname = 'a'\naction = 'block'", "[[rule]]", "[rule]", "rule = [1]"]),
    st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=3),
)
def test_any_file_loads_or_is_refused(tmp_path_factory, start, keys):
    text = "\n".join([start, *(f"{key} = {value}" for key, value in keys.items())])
    with suppress(UserError):
        load_rules(write_rules(tmp_path_factory.getbasetemp() / "any.toml", text))


def test_an_edit_is_picked_up_and_a_bad_one_is_not(tmp_path, caplog):
    moderator, path = moderator_with(tmp_path, rule("links = 1")), tmp_path / "rules.toml"

    def state():
        action = verdict(moderator, "a.com")["action"]
        return action, metrics.REGISTRY.get_sample_value("douse_rules_stale")

    path.write_text("")  # As an editor does before it writes.
    assert state() == ("block", 0)
    write_rules(path, rule("links = 1", "review"))
    assert state() == ("review", 0)
    write_rules(path, rule("lnks = 1"))
    assert state() == state() == ("review", 1)
    assert caplog.text.count("line 4") == 1
    path.unlink()
    assert state() == ("review", 1)
    write_rules(path, rule("links = 2"))
    assert state() == ("allow", 0)


def test_a_config_map_is_updated_by_swapping_a_symlink(tmp_path):
    for version, links in (("old", 1), ("new", 2)):
        (tmp_path / version).mkdir()
        write_rules(tmp_path / version / "rules.toml", rule(f"links = {links}"))
    (tmp_path / "..data").symlink_to("old")
    (tmp_path / "rules.toml").symlink_to("..data/rules.toml")
    moderator = scripted_moderator(DOUSE_RULES=str(tmp_path / "rules.toml"))
    assert verdict(moderator, "a.com")["action"] == "block"
    (tmp_path / "..next").symlink_to("new")
    (tmp_path / "..next").replace(tmp_path / "..data")
    assert verdict(moderator, "a.com")["action"] == "allow"


def test_the_command_checks_the_example_and_refuses_a_mistake(douse, tmp_path):
    example = douse("rules", "example").stdout
    (tmp_path / "r.toml").write_text("\ufeff" + example, newline="\r\n")
    assert "review  raid" in douse("rules", "check", env={"DOUSE_RULES": "r.toml"}).stdout
    (tmp_path / "r.toml").write_text(example.replace("plz subscribe", "good song"))
    refused = douse("rules", "check", "r.toml")
    assert refused.returncode == 2 and "does not match 'good song'" in refused.stderr


def test_the_example_holds_real_spam_and_little_else(data_dir):
    with lzma.open(data_dir / "checks/youtube-spam.csv.xz", "rt", newline="") as file:
        rows = list(csv.DictReader(file))
    comments = [comment(n, row["comment_text"], author=None) for n, row in enumerate(rows)]
    moderator = scripted_moderator(DOUSE_RULES=str(EXAMPLE))
    held = {"0": [], "1": []}
    for row, assessment in zip(rows, moderator.assess(comments), strict=True):
        held[row["spam"]].append(any(f.kind == "rule" for f in assessment.findings))
    rest, spam = (sum(flags) / len(flags) for flags in held.values())
    print(f"spam held: {spam:.1%} of {len(held['1'])}; the rest: {rest:.1%} of {len(held['0'])}")
    assert spam >= 0.7 and rest < 0.03
