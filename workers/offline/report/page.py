"""Puts the figures, the style and the scripts in one file."""

import base64
import hashlib
from pathlib import Path
from string import Template
from typing import Any

import orjson

from ...terminal import say
from ..tuning.judging import Rejudgement
from .figures import gather

_SCRIPTS = ("dom.js", "charts.js", "judging.js", "accuracy.js", "sections.js", "controls.js")


def write_report(path: Path, judged: Rejudgement, comparison: dict[str, Any] | None = None) -> None:
    figures = orjson.dumps({**gather(judged), "comparison": comparison})
    script = "\n".join(map(_asset, _SCRIPTS))
    page = Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a `<`, no comment can close the element that holds the data.
        figures=figures.decode().replace("<", "\\u003c"),
        digest=hashlib.sha256(figures).hexdigest(),
    )
    path.write_text(page, "utf-8")
    say(f"Wrote the report {path}")


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
