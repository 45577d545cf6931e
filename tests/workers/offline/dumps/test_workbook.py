import io
from datetime import UTC, datetime

import pytest
from openpyxl import Workbook

from douse.schemas.errors import UserError
from support.packing import zipped


def workbook(**sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_sheet_as_moderators_keep_it(dump_of):
    rows = [
        ["Comment"],
        [],
        [None, "ID", "Comment", "User", "Date", "IsToxic"],
        [None, 1, "two_x000D_\nlines", 7.0, datetime(2024, 1, 2, 3), True, "a note"],
        [],
        [None, 2, 404],
        [None, 1.2345678901234568e17, "rounded"],
    ]
    dump = dump_of(workbook(About=[["Labelled in May"]], May=rows, June=[["text"], ["later"]]))
    first, second, rounded = dump
    assert (first.position, first.labels, first.comment.text) == (4, {"toxic": 1}, "two\r\nlines")
    assert first.comment.author_id == "7"
    assert first.comment.created_at == datetime(2024, 1, 2, 3, tzinfo=UTC)
    assert (second.comment.id, second.comment.text, second.labels) == ("2", "404", {})
    assert "rounded" in rounded.cause
    assert dump.notes() == ["The sheets 'June' were not read: name one with --rows"]


def test_another_sheet_is_read_by_name(dump_of):
    book = workbook(May=[["text"], ["early"]], June=[["text"], ["later"]])
    assert [row.comment.text for row in dump_of(book, rows="June")] == ["later"]
    with pytest.raises(UserError, match="no sheet 'July'; it has 'Sheet', 'May', 'June'"):
        dump_of(book, rows="July")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (zipped(**{"[Content_Types].xml": b"", "xl/workbook.xml": b""}), "not a readable workbook"),
        (zipped(**{"mimetype": b"", "content.xml": b""}), r"save it as \.xlsx or CSV"),
        (workbook(May=[["text", "text"]]), "more than one column"),
        (workbook(May=[["id", "said"], [1, "hi"]]), "It has 'id', 'said'"),
    ],
    ids=["damaged", "OpenDocument", "repeated", "no text"],
)
def test_what_cannot_be_read_is_explained(dump_of, contents, message):
    with pytest.raises(UserError, match=message):
        dump_of(contents)
