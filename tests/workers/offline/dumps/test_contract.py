"""What holds for every format."""

import io
import random
import sys
import tracemalloc
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from douse.schemas.errors import UserError
from douse.schemas.wire import encode
from douse.workers.core.prepare.html import html_to_text
from douse.workers.offline.dumps import Row, read_dump
from support.dump_files import WRITERS, comments, dump_bytes
from support.packing import PACKERS


def as_seen(comment):
    text = html_to_text(comment.text) if comment.text_format == "html" else comment.text
    return replace(comment, text=text, text_format=None)


FEW, MANY = comments(10), comments(3000)
TEXT_KINDS = [kind for kind in WRITERS if kind != "Parquet"]


@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_in_every_packing_gives_the_same_comments(dump_of, kind, packing):
    dump = dump_of(PACKERS[packing](dump_bytes(kind, FEW)))
    assert dump.format == kind.partition("/")[0]
    assert [as_seen(row.comment) for row in dump] == FEW


@pytest.mark.parametrize("kind", WRITERS)
def test_positions_rise_and_progress_ends_at_one(dump_of, kind):
    many = MANY * 2
    dump = dump_of(dump_bytes(kind, many))
    assert dump.progress() < 1
    rows = list(dump)
    assert [as_seen(row.comment) for row in rows] == many
    positions = [row.position for row in rows]
    assert positions == sorted(positions)
    assert len(set(positions)) == len(many) / (3 if "YouTube" in kind else 1)  # in threads of 3
    assert dump.progress() == 1


@pytest.mark.parametrize("packing", ["plain", "zip"])
@pytest.mark.parametrize("kind", WRITERS)
def test_stdin(monkeypatch, kind, packing):
    piped = io.BytesIO(PACKERS[packing](dump_bytes(kind, FEW)))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    dump = read_dump(Path("-"))
    assert dump.progress() is None
    assert [as_seen(row.comment) for row in dump] == FEW


@pytest.mark.parametrize("count", [300, 3000])
@pytest.mark.parametrize("kind", TEXT_KINDS)
def test_a_truncated_archive_is_an_error_after_its_good_rows(dump_of, kind, count):
    packed, rows = PACKERS["gz"](dump_bytes(kind, MANY[:count])), []
    dump = dump_of(packed[: len(packed) * 9 // 10])
    with pytest.raises(UserError, match="truncated"):
        rows.extend(dump)
    assert len(rows) > 0.7 * count
    assert [as_seen(row.comment) for row in rows] == MANY[: len(rows)]


@pytest.mark.parametrize("kind", ["JSON/array", "JSON/page", "Disqus", "Stack Exchange"])
def test_a_document_cut_short_is_an_error_after_its_good_rows(dump_of, kind):
    rows = []
    with pytest.raises(UserError, match=r"truncated.*(line \d+|after 9 rows)"):
        rows.extend(dump_of(dump_bytes(kind, FEW)[:-40]))
    assert [as_seen(row.comment) for row in rows] == FEW[:9]


@pytest.mark.parametrize("kind", WRITERS)
def test_damage_anywhere_gives_rows_or_a_clear_error(dump_of, kind):
    chance, sound, outcomes = random.Random(0), dump_bytes(kind, FEW), Counter()
    for _ in range(100):
        damaged = bytearray(sound)
        at = chance.randrange(len(sound))
        damaged[at : at + chance.randrange(3)] = chance.choices(b'"{}[]<>&,\n\0\xff\\1', k=2)
        with suppress(UserError):
            for row in dump_of(bytes(damaged)):
                outcomes[type(row)] += 1
                encode(row.comment if type(row) is Row else row[-1])
    assert 0 < outcomes[Row] < 100 * len(FEW)


@pytest.mark.parametrize("kind", ["CSV", "JSON Lines", "JSON/page", "WordPress"])
def test_memory_does_not_grow_with_the_file(dump_of, kind):
    peaks = []
    for contents in dump_bytes(kind, MANY[:2000]), dump_bytes(kind, MANY * 3):
        tracemalloc.start()
        sum(1 for _ in dump_of(contents))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("reddit-2006-q1.zst", {"row": 22_273, "deleted": 3938, "removed": 409}),
        ("stackexchange-Comments.xml", {"row": 1829}),
        ("wordpress.xml", {"row": 8}),
        ("disqus.xml", {"row": 5, "deleted": 1}),
        ("youtube-commentThreads.json", {"row": 5}),
    ],
)
def test_real_exports_are_accounted_for(data_dir, name, expected):
    rows = read_dump(data_dir / "dumps" / name)
    assert Counter("row" if type(row) is Row else row[1] for row in rows) == expected
