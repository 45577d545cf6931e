"""Settings to and from DOUSE_* variables, with no mistyped name passing unseen."""

import difflib
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any, get_args

from dotenv import dotenv_values
from pydantic import SecretStr, ValidationError

from .errors import UserError
from .settings import Section, Settings, Thresholds
from .verdict import Label

_PREFIX = "DOUSE_"
_OUR_LINE = re.compile(r"\s*(?:export\s+|set\s+|\$env:)?'?(DOUSE_[^\s=']*)'?\s*(=)?", re.IGNORECASE)
_COMMUNITY = re.compile(r"DOUSE_COMMUNITIES__(.+)__([^_]+__.+)", re.IGNORECASE)
# What Kubernetes injects for a Service called douse, douse-redis and so on.
_SERVICE_LINK = re.compile(
    r"DOUSE_PORT=.*|DOUSE(_[A-Z0-9]+)*"
    r"_(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT=(tcp|udp|sctp)://|PORT_\d+_(TCP|UDP|SCTP)\w*=).*"
)
_DURATIONS = {
    "window",
    "retention",
    "timeout",
    "session_timeout",
    "idle_timeout",
    "deadline",
    "cooldown",
    "shed_after",
}

Location = tuple[str, ...]


def load_settings(flags: Mapping[str, object] = {}) -> Settings:
    """From `.env`, then the environment, then a command's flags, given by their variables' names.

    A flag that is None was not given.
    """
    for name in flags:
        _locate(name)  # Unlike the environment, these are all meant for douse.
    dotenv = Path(".env")
    given = {name: str(value) for name, value in flags.items() if value is not None}
    return settings_from(
        {**(read_env_file(dotenv) if dotenv.is_file() else {}), **os.environ, **given}
    )


def read_env_file(path: Path) -> dict[str, str]:
    """A dotenv file's entries. A DOUSE_* line that cannot be read is an error, not a skip."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    entries = {k: v for k, v in dotenv_values(stream=StringIO(text)).items() if v is not None}
    for number, line in enumerate(text.split("\n"), 1):
        if (ours := _OUR_LINE.match(line)) and not (ours[2] and ours[1] in entries):
            raise UserError(f"{path}, line {number}: write it as NAME=value")
    return entries


def settings_from(variables: Mapping[str, str]) -> Settings:
    """From these variables alone. Other programs' are ignored, and an empty one is unset."""
    tree: dict[str, Any] = {}
    for name, value in variables.items():
        if not name.upper().startswith(_PREFIX) or _SERVICE_LINK.fullmatch(f"{name}={value}"):
            continue
        *sections, key = _locate(name)
        if value.strip():
            branch = tree
            for section in sections:
                branch = branch.setdefault(section, {})
            branch[key] = value if key in ("password", "api_key") else value.strip()
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        fault = error.errors()[0]
        name = variable_name(tuple(map(str, fault["loc"])))
        if isinstance(fault["input"], dict):
            name += "__*"
        raise UserError(f"{name}: {fault['msg'].removeprefix('Value error, ')}") from None


def variable_name(location: Location) -> str:
    parts = [part.upper() for part in location]
    if location[0] == "communities" and len(location) > 1:
        parts[1] = location[1]
    return _PREFIX + "__".join(parts)


def as_variables(settings: Settings) -> dict[str, str]:
    """Every setting as a variable that reads back the same, but for secrets, which are masked."""
    return {variable_name(location): text for location, text in _flatten(settings, ())}


def _flatten(value: Any, location: Location) -> Iterator[tuple[Location, str]]:
    if isinstance(value, Section | dict):
        for key, inner in dict(value).items():
            yield from _flatten(inner, (*location, key))
    else:
        yield location, _spell(value, location)


def _spell(value: Any, location: Location) -> str:
    if isinstance(value, SecretStr):
        return public_url(value) if location[-1] == "url" else "***"
    if value is None:
        can_be_off = {"review", "block", "escalation", "max_share", "shed_after"} & {*location}
        return "off" if can_be_off else ""
    if isinstance(value, bool):
        return str(value).lower()
    if location[-1] in _DURATIONS and value != "auto":
        return f"{value / 86400:.0f}d" if value % 86400 == 0 else f"{value:.10g}s"
    return str(value)


def public_url(url: SecretStr) -> str:
    """A URL without the credentials that may be before its host or in its query."""
    masked = re.sub(r"://.*@", "://***@", url.get_secret_value(), flags=re.DOTALL)
    return re.sub(r"(password=)[^&]*", r"\1***", masked)


def _locate(name: str) -> Location:
    known = _locations(Settings)
    if community := _COMMUNITY.fullmatch(name):
        rules = [("communities", community[1], *rule) for rule in _locations(Thresholds).values()]
        known = {variable_name(rule): rule for rule in rules}
    by_upper_case = {valid.upper(): valid for valid in known}
    if name.upper() in by_upper_case:
        return known[by_upper_case[name.upper()]]
    candidates = [*by_upper_case, "DOUSE_COMMUNITIES__<NAME>__REVIEW__<LABEL>"]
    [nearest] = difflib.get_close_matches(name.upper(), candidates, n=1, cutoff=0)
    raise UserError(f"{name} is not a setting. Did you mean {by_upper_case.get(nearest, nearest)}?")


@cache
def _locations(section: type[Section]) -> dict[str, Location]:
    locations: list[Location] = []
    for key, field in section.model_fields.items():
        if isinstance(field.default, Section):
            locations += [(key, *inner) for inner in _locations(type(field.default)).values()]
        elif key in Thresholds.model_fields:
            locations += [(key, label) for label in get_args(Label)]
        elif key != "communities":
            locations.append((key,))
    return {variable_name(location): location for location in locations}
