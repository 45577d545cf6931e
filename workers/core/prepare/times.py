"""Times as people and programs spell them."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from typing import Any

from dateutil import parser
from pydantic import TypeAdapter, ValidationError

from ....schemas.comment import Time

DayFirst = Callable[[str], bool]
"""Says whether a date such as 01/02/2024 has its day first, or raises."""

_validate = TypeAdapter(Time).validator.validate_python
_NUMERIC = re.compile(r"(?<![\d:])(\d{1,4})([-./]) ?(\d\d?)\2 ?(\d{1,4})(?![\d:])\.?")
_CLOCK = re.compile(r",? (0?\d|1[0-2]):([0-5]\d)(?::([0-5]\d))?(?:\s?([AaPp])[Mm])?")
_COMPACT = re.compile(r"((?:19|20)\d\d)([01]\d)([0-3]\d)(?:T?(\d{4}|\d{6})Z?)?")
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")
_NOT_SET = re.compile(
    r"0000-00-00|0001-01-01|1970-01-01[T ]00:00:00|(?i:0|null|none|na[nt]|false)$"
)
# dateutil reads "GMT+0100" the POSIX way, as an hour behind. JavaScript means an hour ahead.
_ZONE_WRAPPING = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\([^()]*\)$")
# CST, IST and BST each name several zones, so they are left out.
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE_HOURS |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_LONGEST = 80


def unambiguous(text: str) -> bool:
    if (day_first := puts_day_first(text)) is None:
        raise ValueError("it could have the day or the month first")
    return day_first


def read_time(value: Any, day_first: DayFirst = unambiguous) -> datetime | None:
    """In UTC, or None for "not set". A ValueError says why it cannot be read."""
    try:
        time = _validate(value)
        # Digits such as 20240102100000 also read as epoch milliseconds, centuries away.
        if 1980 <= time.year < 2200:
            return time
    except ValidationError:
        pass
    time = _from_text(value.isoformat() if isinstance(value, date) else str(value), day_first)
    with suppress(ValidationError):
        return None if time is None else _validate(time)
    raise ValueError("not a real date")


def _from_text(text: str, day_first: DayFirst) -> datetime | float | None:
    if len(text := text.strip()) > _LONGEST:
        raise ValueError("not a date")
    if not text or _NOT_SET.match(text):
        return None
    if compact := _COMPACT.fullmatch(text):
        return datetime.fromisoformat(f"{text[:8]}T{compact[4] or '00'}")
    if _NUMBER.fullmatch(text):
        return _from_number(float(text.replace(",", ".")))
    if numeric := _NUMERIC.search(text):
        day = _day(numeric, day_first)
        if not numeric.start() and (clock := _CLOCK.fullmatch(text, numeric.end())):
            # A spreadsheet's usual form, which dateutil takes many times as long to read.
            hour = int(clock[1]) % 12 + 12 * (clock[4] in "Pp") if clock[4] else int(clock[1])
            return datetime(day.year, day.month, day.day, hour, int(clock[2]), int(clock[3] or 0))
        text = text.replace(numeric[0], day.isoformat())
        with suppress(ValueError):  # Many times faster than dateutil.
            return datetime.fromisoformat(text.removesuffix(" UTC"))
    elif not re.search(r"[^\W\d_]{3}", text):
        raise ValueError("not a date")
    # dateutil fills what is missing from a default, which shows when two defaults disagree.
    time = _parse(text, datetime(1600, 1, 1))
    may_be_filled = time.day == 1 or time.month == 1 or time.year == 1600
    if may_be_filled and time != _parse(text, datetime(1604, 3, 3)):
        raise ValueError("the day, month or year is missing")
    return time


def _day(numeric: re.Match[str], day_first: DayFirst) -> date:
    """dateutil would guess the order of the numbers."""
    first, second, last = int(numeric[1]), int(numeric[3]), int(numeric[4])
    if len(numeric[1]) == 4:
        return date(first, second, last)
    if len(numeric[4]) != 4 and (len(numeric[4]) != 2 or numeric[2] == "-"):
        raise ValueError("cannot tell which number is the year")
    is_day_first = first == second or day_first(numeric[0])
    day, month = (first, second) if is_day_first else (second, first)
    if month > 12:
        raise ValueError(f"other dates have the {'day' if is_day_first else 'month'} first")
    return date(last if last > 99 else last + (1900 if last >= 70 else 2000), month, day)


def puts_day_first(value: Any) -> bool | None:
    """None if this date does not tell."""
    numeric = _NUMERIC.search(str(value).strip()[:_LONGEST])
    if not numeric or len(numeric[1]) > 2:
        return None
    first, second = int(numeric[1]), int(numeric[3])
    if 12 < max(first, second) <= 31 and min(first, second) <= 12:
        return first > 12
    return True if numeric[2] == "." else None


def _from_number(number: float) -> datetime | float:
    if 20_000 < number < 80_000:  # days, as a spreadsheet counts them
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    while number > 1e14:  # microseconds or nanoseconds
        number /= 1000
    return number


def _parse(text: str, default: datetime) -> datetime:
    try:
        return parser.parse(_ZONE_WRAPPING.sub("", text), default=default, tzinfos=_zone)
    except KeyError:
        raise ValueError("unknown time zone") from None
    except (parser.ParserError, OverflowError):
        raise ValueError("not a date") from None


def _zone(name: str | None, offset: int | None) -> timezone:
    if offset is None:
        offset = 3600 * _ZONE_HOURS[name] if name else 0
    return timezone(timedelta(seconds=offset))
