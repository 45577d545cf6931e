from hashlib import sha256

import numpy as np
import pytest
from numpy import nan

from douse.models.data.labelled import read_labelled
from douse.models.scorer import LABELS, ModelError
from support.packing import zipped


@pytest.fixture
def write(tmp_path):
    def write(name, contents):
        path = tmp_path / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    return write


def test_files_with_different_labels_are_joined_with_gaps_unknown(write):
    data = read_labelled(
        [
            write("a.csv", "Comment Text;Threat;toxic;weight\nNA;;1;2,5\nnull;-1;0,25;\nx;;;1\n"),
            write("b.jsonl", '{"id": 7, "text": "b", "insult": true, "identity": "women"}\n'),
        ]
    )
    assert data.texts == ["NA", "null", "b"]
    assert data.labels == ("toxic", "threat", "insult")
    assert data.known_labels() == ["toxic", "insult"]
    np.testing.assert_equal(data.targets, [[1, nan, nan], [0.25, nan, nan], [nan, nan, 1]])
    assert data.targets.dtype == data.weights.dtype == np.float32
    assert data.weights.tolist() == [2.5, 1, 1]
    assert data.sources.tolist() == [0, 0, 1]
    assert data.ids == ["1", "2", "7"]
    assert data.groups == {"identity": ["", "", "women"]}


@pytest.mark.parametrize("given", [["texts"], ["texts", "labels"], ["labels", "texts"]])
def test_jigsaws_test_files_are_joined_by_id(write, given):
    texts = b'"id","comment_text"\n"a","one\ntwo"\n"b","unscored"\n"c","three"\n'
    labels = b"id,toxic,threat\nc,1,0\nb,-1,-1\na,0,0\n"
    paths = {
        "texts": write("test.csv.zip", zipped(**{"test.csv": texts})),
        "labels": write("test_labels.csv.zip", zipped(**{"test_labels.csv": labels})),
    }
    data = read_labelled([paths[name] for name in given])
    assert data.texts == ["one\ntwo", "three"]
    assert data.targets.tolist() == [[0, 0], [1, 0]]


def test_impermiums_quotes_and_escapes_are_undone(write):
    contents = r'''Insult,Date,Comment
1,20120618192155Z,"""say ""hi""\xa0now\n\u2019\U0001f337"""
0,,"""it\\'s\\xc2\\xa0twice\\n\\xe2\\x80\\xa6"""
'''
    data = read_labelled([write("train.csv", contents)])
    assert data.labels == ("insult",)
    assert data.texts == ['say "hi"\xa0now\n’🌷', "it's\xa0twice\n…"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("post,toxic\nhi,1\n", "no comment_text column.*'post', 'toxic'"),
        ("text,rude\nhi,1\n", "no label column.*'text', 'rude'"),
        ("text,toxic\n", "has no rows"),
        ("text,toxic\nhi,\n", "no labelled rows"),
        ("text,toxic\nhi,1\n\nho,2\n", "line 4: toxic is '2', but it must be from 0 to 1"),
        ("text,toxic\nhi, there,1\n", "line 2: 3 cells"),
        ("text,toxic,weight\nhi,1,-3\n", "weight is '-3'"),
        ("text;toxic;weight\nhi;1;1,500\n", "ambiguous"),
        ('{"text": "a", "toxic": 1}\n{"toxic": 1}\n', "line 2: text is 'None'"),
        ('{"text": "a", "toxic": 1}\n{"text": \n', "line 2: not valid JSON"),
    ],
)
def test_a_mistake_is_named(write, contents, message):
    with pytest.raises(ModelError, match=message):
        read_labelled([write("data", contents)])


def test_labels_of_other_rows_are_refused(write):
    write("test_labels.csv", "id,toxic\nb,1\n")
    with pytest.raises(ModelError, match="lacks 1 ids"):
        read_labelled([write("test.csv", "id,text\na,hi\n")])


def test_the_public_files_are_read_whole(data_dir):
    jigsaw = read_labelled([data_dir / "jigsaw/test.csv.xz"])
    assert (len(jigsaw.texts), jigsaw.labels) == (6090, LABELS[:6])
    impermium = read_labelled(sorted((data_dir / "impermium").glob("*.csv")))
    assert np.bincount(impermium.sources).tolist() == [2235, 2647, 3947]
    assert not [text for text in impermium.texts if "\\x" in text or "\\n" in text]


def test_labels_by_digest_fill_only_what_is_unknown(tmp_path):
    texts, labels, others = (tmp_path / f"{name}.csv" for name in ("texts", "labels", "others"))
    texts.write_text("comment_text,insult\nyou fool,1\nhello,\n")
    others.write_text("comment_text\ngo away\nunlabelled\n")
    rows = [f"{sha256(text).hexdigest()[:16]},0,0.65\n" for text in (b"you fool", b"go away")]
    labels.write_text("text_digest,insult,attack\n" + "".join(rows))
    data = read_labelled([texts, others, labels])
    assert data.texts == ["you fool", "go away"]
    np.testing.assert_allclose(data.targets, [[1, 0.65], [0, 0.65]])
    labels.write_text("text_digest,attack\n0123456789abcdef,1\n")
    with pytest.raises(ModelError, match="no text_digest in"):
        read_labelled([texts, labels])
    labels.write_text("text_digest,attack\n1.23457E+15,1\n")
    with pytest.raises(ModelError, match=r"line 2: .* 16 hex digits"):
        read_labelled([texts, labels])
