import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from douse.models.data.delimited import Table
from douse.models.data.records import Unreadable
from douse.models.data.streams import Source
from douse.models.scorer import ModelError

ROWS = [{"id": "1", "text": "a, b; c"}, {"id": "2", "text": "NA"}]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table"

    def read(contents):
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        with Source(path) as source:
            return list(Table(source, ["id", "text"]))

    return read


@pytest.mark.parametrize(
    "contents",
    [
        'id,text\n1,"a, b; c"\n2,NA',
        '\ufeffid;text\r\n1;"a, b; c"\r\n2;NA\r\n',
        "id\ttext\r1\ta, b; c\r2\tNA\r",
        "id|text\n1|a, b; c\n2|NA\n",
        'sep=;\nid;text\n1;"a, b; c"\n2;NA\n',
        'Our export, May; all rows,\nText\n\n,\nid,text\n1,"a, b; c"\n\n,\n  \n2,NA\n\n',
        'id,text,,\n1,"a, b; c",,\n2,NA,,\n',
        'id, text\n1, "a, b; c"\n2, NA\n',
        'id,text\n1,"a, b; c"\n\ufeffid,text\n2,NA\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, contents):
    assert [row for _, row in read(contents)] == ROWS


def test_positions_are_the_lines_where_rows_start(read):
    assert [line for line, _ in read('Title\nid,text\n1,"a\nb"\n\n2,c\n')] == [3, 6]


def test_a_lone_column_keeps_its_commas(read):
    assert read('text\nyes, no; maybe\n"a\nb"\n') == [
        (2, {"text": "yes, no; maybe"}),
        (3, {"text": "a\nb"}),
    ]


def test_a_stray_quote_costs_only_its_own_row(read):
    assert read('id,text\n1,"open\n2,fine\n3,"x, y"\n4,"cut off') == [
        (2, Unreadable("a quote is not closed or not doubled", '1,"open')),
        (3, {"id": "2", "text": "fine"}),
        (4, {"id": "3", "text": "x, y"}),
        (5, Unreadable("a quote is not closed or not doubled", '4,"cut off')),
    ]


def test_a_file_that_never_quotes_keeps_its_quotation_marks(read):
    rows = read('id\ttext\n1\t"Great" he said\n2\t"unclosed\n3\tfine\n')
    assert [row["text"] for _, row in rows] == ['"Great" he said', '"unclosed', "fine"]


def test_rows_of_the_wrong_width_or_encoding_are_reported(read):
    assert [row for _, row in read(b"id,text\n1\n2,a,b\n3,caf\xe9\n4,fine\n")] == [
        Unreadable("1 cell where the header has 2", "1"),
        Unreadable("3 cells where the header has 2", "2,a,b"),
        Unreadable("not UTF-8 text: save the file as UTF-8, or pass --encoding", "3,caf\\xe9"),
        {"id": "4", "text": "fine"},
    ]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"\n \n", "is empty"),
        (b"text,id,text\n", "more than one"),
        (b"7z\xbc\xaf\0\x04", "not a text"),
    ],
)
def test_a_table_that_cannot_be_read_is_explained(read, contents, message):
    with pytest.raises(ModelError, match=message):
        read(contents)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text('ab ,;\t|"\r\né\\')), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_wrote_is_read_back(read, texts, delimiter):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    assert [row["text"] for _, row in read(written.getvalue())] == texts


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text('a,"', max_size=6), max_size=12))
def test_no_line_vanishes_from_a_broken_table(read, endings):
    rows = read("id,text\n" + "".join(f"<{n}>,{end}\n" for n, end in enumerate(endings)))
    assert all(str(rows).count(f"<{number}>") == 1 for number in range(len(endings)))


def test_a_row_whose_values_are_column_names_is_not_the_header(read):
    rows = read('kind,field,text\nid,text,hi\na,b,"see\nid;text;id\nabove"\n')
    assert [row["text"] for _, row in rows] == ["hi", "see\nid;text;id\nabove"]
