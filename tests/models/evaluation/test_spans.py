import pytest

from douse.models.data.sheet import read_sheet
from douse.models.evaluation.spans import measure_spans, read_marked
from douse.models.scorer import ModelError
from support.word_scorer import WordScorer


def test_span_f1_is_the_mean_over_comments(tmp_path):
    path = tmp_path / "spans.csv"
    rows = {
        "you idiot": range(4, 9),
        "big moron": range(9),
        "fine": [],
        "git": range(3),
        "idiot": [],
    }
    path.write_text("spans,text\n" + "".join(f'"{list(at)}",{text}\n' for text, at in rows.items()))
    report = measure_spans(WordScorer(), read_marked([read_sheet(path)]))
    assert report["span_f1"]["value"] == pytest.approx((1 + 10 / 14 + 1 + 0 + 0) / 5, abs=1e-6)


def test_spans_that_are_not_offsets_are_refused(tmp_path):
    path = tmp_path / "spans.csv"
    path.write_text("spans,text\n4-9,you idiot\n")
    with pytest.raises(ModelError, match="line 2: spans is '4-9'"):
        read_marked([read_sheet(path)])
