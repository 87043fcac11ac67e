import math
from html.parser import HTMLParser

import pytest

from tests.builders import misheard_rows, read_jsonl, write_jsonl

HOSTILE = "<script>alert(1)</script> $\\x$ {{ 7 * 7 }} 支払"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data + "|"


def test_the_report(train, tmp_path):
    rows, dev, test = (
        [row | {"label": row["label"].replace("stay", HOSTILE)} for row in misheard_rows(take)]
        for take in range(3)
    )
    mislabelled = rows[4] | {"label": "pay"}
    wrong = {"label": "play", "nbest": ["find a hotel", "<img src=x>"]}
    splits = {"train": [mislabelled, *rows], "dev": dev, "test": [*test, wrong]}
    data = [f"data.{k}={write_jsonl(tmp_path / f'{k}.jsonl', v)}" for k, v in splits.items()]
    train(*data, "recipe=paper", "recipe.lm_step=0.1")

    page = Page((tmp_path / "run/report.html").read_text())
    assert "script" not in page.tags
    assert len(page.links) == 3
    assert all(link.startswith("data:image/png") for link in page.links)
    _, errors, suspects, moved = (
        page.text.partition(heading)[2]
        for heading in ("CER", "confident errors", "mislab", "moved most")
    )
    assert f"|{HOSTILE}|" in errors
    assert "|<img src=x>|" in errors
    assert "|play my song|pay|play|" in suspects
    assert "pay" in moved


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_an_explanation(train, suc, tmp_path, recipe):
    train(f"data.train={write_jsonl(tmp_path / 'a.jsonl', misheard_rows())}", f"recipe={recipe}")
    path = write_jsonl(
        tmp_path / "b.jsonl", [{"nbest": ["book my room", "my room", "play a film"]}]
    )
    (row,) = read_jsonl(
        suc("predict", f"model_dir={tmp_path / 'run'}", f"input={path}", "explain=true")
    )
    explanation = row["explanation"]
    pairs = explanation["pairs"]
    assert (
        (pairs[0]["label"], pairs[0]["text"])
        == (row["label"], row["text"])
        == ("stay", "book my room")
    )
    assert len({pair["label"] for pair in pairs}) == len({pair["text"] for pair in pairs}) == 3
    assert (
        "room" in explanation["ngrams"][0]["ngram"] or "book" in explanation["ngrams"][0]["ngram"]
    )
    odds = row["confidence"] / row["alternatives"][0]["confidence"]
    assert math.exp(sum(explanation["margins"].values())) == pytest.approx(odds, rel=1e-3)
