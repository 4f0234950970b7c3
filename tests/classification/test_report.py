"""The report's views."""

import html.parser
import json
import re
import unicodedata

import pytest
from sklearn import metrics as sk

from torchmetrics_lite import functional as f

from ..helpers import assert_close
from ..registry import Case

NAMES = ["jagüar", "pe\u0301cari", "大熊猫", "a|b <i>*\n"]
PREDS, TARGET = Case("MulticlassRecall", {}).inputs()
REPORT = f.classification_report(PREDS, TARGET, "multiclass", class_names=NAMES)


def columns(text):
    return sum(0 if unicodedata.combining(x) else 2 if unicodedata.east_asian_width(x) == "W" else 1 for x in text)


def test_the_dictionary_is_json_at_full_precision():
    want, got = (
        sk.classification_report(TARGET, PREDS.argmax(1), output_dict=True),
        json.loads(json.dumps(REPORT.to_dict())),
    )
    for index, name in enumerate(NAMES):
        assert list(got["per_class"][name]) == ["precision", "recall", "f1", "support"]
        assert_close(list(got["per_class"][name].values()), list(want[str(index)].values()), 1e-15)
    assert list(got["one_class"]) == ["precision", "recall", "f1_score", "hamming_loss", "accuracy"]
    assert_close(
        list(got["one_class"].values()),
        [*list(want["macro avg"].values())[:3], 1 - want["accuracy"], want["accuracy"]],
        1e-15,
    )
    assert REPORT.flat()["f1/大熊猫"] == got["per_class"]["大熊猫"]["f1"]


@pytest.mark.parametrize("view", [str(REPORT), REPORT.to_markdown()])
def test_tables_stay_aligned_and_show_the_baseline(view):
    *rows, footer = filter(None, view.split("\n"))
    assert len({columns(row) for row in rows}) == 1
    assert f"majority baseline {TARGET.bincount().max() / len(TARGET):.4f}" in footer


def test_names_stay_text():
    rows = [row for row in REPORT.to_markdown().split("\n") if row.startswith("|")]
    assert {len(re.split(r"(?<!\\)\|", row)) for row in rows} == {7}
    assert r"a\|b &lt;i&gt;\*" in rows[5]
    parser, tags, texts = html.parser.HTMLParser(), set(), []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(REPORT._repr_html_())
    assert tags == {"table", "tr", "th", "td"}
    assert r"a|b <i>*\n" in texts
