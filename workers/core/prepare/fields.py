"""Each field's value as platforms spell it. A ValueError says why one cannot be read."""

import re
from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any
from uuid import UUID

WAS_ROUNDED = "it was rounded to a float, so export it again as text"

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# Taken as one author, these would gather the strikes of everyone who has no name.
_NOBODY = frozenset(["", "[deleted]"])


def may_be_rounded(number: float) -> bool:
    """From 2**53 on, several integers share each float."""
    return not abs(number) < 2**53


def is_nan(value: Any) -> bool:
    """A table spells null as NaN, NaT or pandas's NA."""
    try:
        return bool(value != value)
    except TypeError:  # NA is neither true nor false.
        return True
    except ValueError:  # An array.
        return False


def read_text(value: Any) -> Any:
    """Half an emoji becomes U+FFFD. A number in a table's column of floats loses its `.0`."""
    if isinstance(value, str):
        return value if value.isascii() else _LONE_SURROGATE.sub("\ufffd", value)
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else value


def read_id(value: Any) -> Any:
    """A string is kept as it is, since the platform will look it up."""
    if isinstance(value, str):
        return read_text(value)
    if isinstance(value, float):
        if may_be_rounded(value):
            raise ValueError(WAS_ROUNDED)
        return read_text(value)
    # pydantic takes Python's own integers, but not numpy's.
    is_other_id = not isinstance(value, int) and isinstance(value, Integral | UUID)
    return str(value) if is_other_id else value


def read_name(value: Any) -> Any:
    """An author's or a community's id, or None where it stands for nobody."""
    return None if isinstance(value, str) and value.strip() in _NOBODY else read_id(value)


def read_tags(value: Any) -> Any:
    """A list, or one string with commas between."""
    tags = map(str.strip, value.split(",")) if isinstance(value, str) else value
    if not isinstance(value, Collection) or isinstance(value, Mapping | bytes):
        raise ValueError("it must be a list")
    return [read_id(tag) for tag in tags if tag not in (None, "")]
