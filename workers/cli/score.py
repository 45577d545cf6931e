"""`douse score`."""

import os
import select
import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from ...models.explain import unfold
from ...models.scorer import Scorer
from ...schemas.environment import load_settings
from ...schemas.errors import UserError
from ...schemas.verdict import Verdict
from ...schemas.wire import encode
from ..core.moderator import Moderator
from ..core.prepare.body import MAX_TEXT_LENGTH
from ..core.prepare.documents import Preparer
from ..display import describe_reasons, printable
from ..process import collect_less_often, configure_torch
from .options import Device, Json, Model

_CHUNK_BYTES = 2**20


def score(
    texts: Annotated[
        list[str] | None, typer.Argument(help="Without any, each line of stdin is a comment.")
    ] = None,
    as_json: Json = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Mark the words that drove a flagged score.")
    ] = False,
    unfolding: Annotated[
        bool, typer.Option("--unfold", help="Show the score as the comment unfolds.")
    ] = False,
    community: Annotated[str | None, typer.Option(help="Use this community's thresholds.")] = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Give verdicts for some texts. Needs neither Kafka nor Redis."""
    collect_less_often()  # Sweeping the heap while torch is imported is a fifth of a cold start.
    if unfolding and as_json:
        raise UserError("--unfold draws a chart, so it cannot go with --json")
    settings = load_settings(
        {"DOUSE_MODEL": model, "DOUSE_DEVICE": device, "DOUSE_OUTPUT__SPANS": explain or None}
    )
    configure_torch(settings)
    moderator, prepare = Moderator(settings, None), Preparer().comment
    collect_less_often()
    count = 0
    for batch in [texts] if texts else _stdin_batches():
        numbered = enumerate(batch, count + 1)
        comments = [
            prepare({"id": n, "text": text, "community": community}) for n, text in numbered
        ]
        count += len(comments)
        assessments = moderator.assess(comments)
        verdicts = moderator.verdicts(assessments)
        if as_json:
            sys.stdout.buffer.write(b"".join([encode(verdict) + b"\n" for verdict in verdicts]))
        else:
            for assessment, verdict in zip(assessments, verdicts, strict=True):
                text = assessment.body.text if assessment.body else ""
                print(_describe(text, verdict))
                if unfolding:
                    _print_unfolding(moderator.scorer.primary, text, verdict)
        sys.stdout.flush()


def _stdin_batches() -> Iterator[list[str]]:
    """The lines that have arrived: one at a time from a keyboard, thousands from a file."""
    unfinished = bytearray()
    while chunk := _arrived():
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline:
            yield _lines(unfinished + whole)
            unfinished.clear()
        unfinished += rest
    if unfinished:
        yield _lines(unfinished)


def _arrived() -> bytes:
    """A pipe holds too little for a good batch, so a busy one gets a moment to fill again.

    One whole line, however long, is from a caller that may be waiting for its answer.
    """
    data = os.read(0, _CHUNK_BYTES)
    while (
        select.PIPE_BUF <= len(data) < _CHUNK_BYTES
        and data.find(b"\n") != len(data) - 1
        and select.select([0], [], [], 0.01)[0]
        and (more := os.read(0, _CHUNK_BYTES))
    ):
        data += more
    return data


def _lines(data: bytearray) -> list[str]:
    try:
        return [line.removesuffix("\r") for line in data.decode("utf-8-sig").split("\n")]
    except UnicodeDecodeError:
        raise UserError("stdin is not UTF-8 text: convert it, as with iconv") from None


def _describe(text: str, verdict: Verdict) -> str:
    coloured = sys.stdout.isatty()
    text = printable(text)
    for span in reversed(verdict.get("spans", [])):
        words = text[span["start"] : span["end"]]
        marked = typer.style(words, fg="red", reverse=True) if coloured else f"[[{words}]]"
        text = text[: span["start"]] + marked + text[span["end"] :]
    lines = [
        f"{verdict['action']:6}  {text}",
        "  ".join([f"{label} {value:.2f}" for label, value in verdict["scores"].items()]),
    ]
    if verdict["language"] not in (None, "en"):
        lines.append(f"written in {verdict['language']}")
    if verdict["reasons"] or "shadow" in verdict:
        lines.append(f"because {describe_reasons(verdict)}")
    if verdict["degraded"]:
        lines.append(f"scored by the fallback, {verdict['model']}")
    return "\n        ".join(lines)


def _print_unfolding(scorer: Scorer, text: str, verdict: Verdict) -> None:
    label = max(verdict["scores"], key=verdict["scores"].__getitem__)
    print(f"        {label}, as the comment unfolds:")
    start = 0
    for end, scores in unfold(scorer, text[:MAX_TEXT_LENGTH]):
        value = scores[scorer.labels.index(label)]
        words = printable(text[start:end]).strip()[-50:]
        print(f"        {value:.2f} {'█' * round(value * 20):20} {words}")
        start = end
