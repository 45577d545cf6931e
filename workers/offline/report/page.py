"""Puts the figures, the style and the scripts in one file."""

import base64
import hashlib
from pathlib import Path, PurePath
from string import Template
from typing import Any

import orjson

from ...terminal import say
from ..tuning.judging import Rejudgement
from ..tuning.printing import env_line
from .figures import gather


def write_report(path: Path, judged: Rejudgement, comparison: dict[str, Any] | None = None) -> None:
    summary = judged.replay.summary
    model = summary.model
    figures = {
        **gather(judged),
        "dumps": [PurePath(account.path).name for account in summary.dumps[:3]],
        "more_dumps": len(summary.dumps[3:]),
        "skipped": sum(sum(account.skipped.values()) for account in summary.dumps),
        "rejected": sum(account.rejected for account in summary.dumps),
        "whole": not any(account.error for account in summary.dumps),
        "model": model.name,
        "model_line": env_line("DOUSE_MODEL", model.setting),
        "comparison": comparison,
    }
    script = _asset("charts.js") + _asset("sliders.js") + _asset("page.js")
    page = Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a `<`, no comment can close the element that holds the data.
        figures=orjson.dumps(figures, option=orjson.OPT_SERIALIZE_NUMPY)
        .decode()
        .replace("<", "\\u003c"),
    )
    path.write_text(page, "utf-8")
    say(f"Wrote the report {path}")


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
