"""Reads a rules file, and says on which line a mistake is."""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from ....models.text.language import LANGUAGES
from ....schemas.errors import UserError
from ....schemas.rules import COUNTS, Rate, Rule, RulesFile, ScoreRange
from ....schemas.verdict import Label
from .conditions import as_domain
from .patterns import check_pattern
from .ruleset import RuleSet
from .words import as_term

EXAMPLE = Path(__file__).with_name("example.toml")


def _check_language(code: str) -> None:
    if code not in LANGUAGES:
        raise ValueError("douse detects no such language. Use a code such as en, ja or zh")


_MOST_BYTES = 16 * 2**20
_CHECKS: dict[str, Callable[[str], object]] = {
    "words": as_term,
    "except_words": as_term,
    "patterns": check_pattern,
    "languages": _check_language,
    "domains": as_domain,
    "except_domains": as_domain,
}
_TOKEN = re.compile(
    r'''#.*|"""(?:\\[\s\S]|[^\\])*?"{3,5}|\'\'\'[\s\S]*?\'{3,5}|"(?:\\.|[^"\\\n])*"|\'[^\'\n]*\''''
    r"|(?P<header>\[\[\s*rule\s*\]\])|[\w-]+"
)

Location = Sequence[str | int]


class _Mistake(Exception):
    def __init__(self, location: Location, cause: str) -> None:
        self.location, self.cause = location, cause


def load_rules(path: Path, labels: Sequence[str] = get_args(Label)) -> RuleSet:
    """`labels` are those that the model scores. Runs the rules' examples. Raises UserError."""
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise UserError(f"{path} is over {_MOST_BYTES >> 20} MB, the limit for a rules file")
        text = data.decode("utf-8-sig")
        document = tomllib.loads(text)
    except OSError as error:
        raise UserError(f"cannot read the rules in {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    try:
        return _compile(_validate(document), labels, sha256(data).hexdigest()[:16])
    except _Mistake as mistake:
        raise UserError(f"{path}, line {_line(text, mistake.location)}: {mistake.cause}") from None


def _validate(document: Mapping[str, Any]) -> list[Rule]:
    try:
        return RulesFile.model_validate(document, strict=True).rule
    except ValidationError as error:
        # A mistyped key also leaves one missing.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    location = [part for part in fault["loc"] if part != "[key]"]
    key = ".".join(part for part in location[2:] if isinstance(part, str))
    cause = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        cause = f"{location[-1]!r} is not a key. {_nearest(location[-1], _keys_beside(location))}"
    elif fault["type"] == "literal_error":
        valid = re.findall(r"'(\w+)'", fault["msg"])
        cause = f"{key}: {fault['input']!r} is not one of {', '.join(valid)}. "
        cause += _nearest(fault["input"], valid)
    elif fault["type"] == "model_type" and key:
        shape = '{ at_least = 5, within = "1m" }' if key in COUNTS else "{ at_least = 0.5 }"
        cause = f"{key} is written as in {key} = {shape}"
    elif key == "name" and fault["type"] == "string_pattern_mismatch":
        cause = "name: use only a to z, digits, - and _"
    elif fault["type"] == "missing":
        cause = f"{key} is missing"
    elif len(location) == 1:
        cause = "each rule starts with [[rule]]"
    elif key:
        cause = f"{key}: {cause}"
    else:
        location.append(cause.split()[0])
    raise _Mistake(location, cause)


def _keys_beside(location: Location) -> Iterable[str]:
    if len(location) <= 3:
        return (RulesFile if len(location) == 1 else Rule).model_fields
    return (Rate if location[2] in COUNTS else ScoreRange).model_fields


def _nearest(name: object, valid: Iterable[str]) -> str:
    [nearest] = difflib.get_close_matches(str(name).lower(), valid, n=1, cutoff=0)
    return f"Did you mean {nearest}?"


def _compile(rules: Sequence[Rule], labels: Sequence[str], digest: str) -> RuleSet:
    names: set[str] = set()
    for number, rule in enumerate(rules):
        if rule.name in names:
            raise _Mistake(("rule", number, "name"), f"two rules are named {rule.name}")
        names.add(rule.name)
        for label in rule.scores:
            if label not in labels:
                cause = f"scores: the model scores only {', '.join(labels)}"
                raise _Mistake(("rule", number, "scores", label), cause)
        for key, check in _CHECKS.items():
            for index, entry in enumerate(getattr(rule, key)):
                try:
                    check(entry)
                except ValueError as error:
                    cause = f"{key}: {entry!r}: {' '.join(str(error).split())}"
                    raise _Mistake(("rule", number, key, index), cause) from None
    try:
        ruleset = RuleSet(rules, digest)
    except ValueError as error:
        raise _Mistake(("patterns",), str(error)) from None
    for number, rule in enumerate(rules):
        for key, verb in (("must_match", "does not match"), ("must_not_match", "matches")):
            for index, text in enumerate(getattr(rule, key)):
                if ruleset.matches_text(number, text) != (key == "must_match"):
                    cause = f"{key}: the rule {rule.name} {verb} {text!r}"
                    raise _Mistake(("rule", number, key, index), cause)
    return ruleset


def _line(text: str, location: Location) -> int:
    """tomllib keeps no positions, so this follows the location through the file's tokens."""
    tokens = [token for token in _TOKEN.finditer(text) if token[0][0] != "#"]
    headers = [index for index, token in enumerate(tokens) if token["header"]]
    if len(location) > 1 and isinstance(number := location[1], int) and number < len(headers):
        tokens, location = tokens[headers[number] : [*headers, None][number + 1]], location[2:]
    at = 0
    for step in location:
        if isinstance(step, int):
            at = min(at + 1 + step, len(tokens) - 1)
        else:
            at = next((i for i in range(at, len(tokens)) if tokens[i][0].strip("'\"") == step), at)
    return text.count("\n", 0, tokens[at].start()) + 1 if tokens else 1
