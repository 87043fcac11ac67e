import json

import pytest

from tests.builders import read_jsonl


@pytest.fixture
def convert(suc, tmp_path):
    """Write the files, and convert their folder."""

    def run(kind, files, *options):
        for name, content in files.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            (tmp_path / "in" / name).write_text(text)
        return read_jsonl(suc("convert", f"format={kind}", f"input={tmp_path / 'in'}", *options))

    return run


KALDI_NBEST = {
    "words": "u-7-1 1 2\nu-7-2 3 2\nu-8-1\n",
    "lm_cost": "u-7-1 12.5\nu-7-2 10\nu-8-1 1\n",
    "ac_cost": "u-7-1 300\nu-7-2 340\nu-8-1 20\n",
    "words.txt": "<eps> 0\npay 1\nbill 2\nplay 3\n",
}


def test_kaldi_nbest(convert):
    assert convert("kaldi", KALDI_NBEST) == [
        {
            "id": "u-7",
            "nbest": [{"text": "pay bill", "score": -42.5}, {"text": "play bill", "score": -44}],
        },
        {"id": "u-8", "nbest": [{"text": "", "score": -3}]},
    ]


KALDI_RESCORING = {
    "words": "u-1 1 2\nu-2 3 2\n",
    "words_text": "u-1 pay bill\nu-2 play bill\n",
    "acwt": "u-1 300\nu-2 310\n",
    "lmwt.nolm": "u-1 5\nu-2 1\n",
    "lmwt.lmonly": "u-1 7\nu-2 14\n",
    "lmwt.withlm": "u-1 12\nu-2 15\n",
}


@pytest.mark.parametrize("folder", ["", "archives.1/"])
def test_kaldi_rescoring_archives_are_scored_with_the_total_cost(convert, folder):
    (row,) = convert("kaldi", {folder + name: text for name, text in KALDI_RESCORING.items()})
    assert row["nbest"] == [{"text": "pay bill", "score": -42}, {"text": "play bill", "score": -46}]


def test_all_of_kaldis_jobs_are_read(convert):
    files = {
        f"archives.{job}/{name}": text.replace("u-", f"u{job}-")
        for job in (1, 2)
        for name, text in KALDI_RESCORING.items()
    }
    assert [row["id"] for row in convert("kaldi", files)] == ["u1", "u2"]


def test_a_part_of_kaldis_cost_is_not_taken_for_the_total(convert):
    files = {name: text for name, text in KALDI_RESCORING.items() if name != "lmwt.withlm"}
    with pytest.raises(SystemExit, match=r"lmwt.nolm: this is only a part.*lmwt.withlm"):
        convert("kaldi", files)


def test_digits_in_words_text_are_words(convert):
    (row,) = convert("kaldi", KALDI_RESCORING | {"words_text": "u-1 4 2\nu-2 4\n"})
    assert [each["text"] for each in row["nbest"]] == ["4 2", "4"]


def test_kaldi_data_folder(convert):
    files = {
        "wav.scp": "r1 /calls/my call.wav\n",
        "segments": "u1 r1 0.5 2.1\nu2 r1 3 -1\n",
        "text": "u1\tpay  bill\n",
        "utt2spk": "u1 s1\nu2 s1\n",
    }
    shared = {"speaker": "s1", "audio": "/calls/my call.wav"}
    assert convert("kaldi", files) == [
        {"id": "u1", "text": "pay  bill", "offset": 0.5, "duration": 1.6} | shared,
        {"id": "u2", "offset": 3} | shared,
    ]


def test_a_kaldi_pipe_is_never_run(convert, tmp_path):
    with pytest.raises(SystemExit, match=r"wav.scp, line 1: this is a command, which is never run"):
        convert("kaldi", {"wav.scp": f"r1 touch {tmp_path / 'ran'} |\n"})
    assert not (tmp_path / "ran").exists()


def test_espnet_with_labels(convert, tmp_path):
    files = {
        "logdir/output.1/10best_recog/text": "u1 PAY\n",
        "logdir/output.1/10best_recog/score": "u1 -9\n",
        "logdir/output.1/1best_recog/text": "u1 PAY BILL\n",
        "logdir/output.1/1best_recog/score": "u1 tensor(-1.25, device='cuda:0')\n",
        "logdir/output.2/1best_recog/text": "u2\n",
        "logdir/output.2/1best_recog/score": "u2 tensor(-2.)\n",
    }
    (tmp_path / "labels.csv").write_text("File name;Intent\ncalls\\u1.wav;007\nu2.wav;NA\n")
    first, second = convert("espnet", files, f"labels={tmp_path / 'labels.csv'}")
    assert first["nbest"] == [{"text": "PAY BILL", "score": -1.25}, {"text": "PAY", "score": -9}]
    assert (first["label"], second["label"], second["nbest"][0]["text"]) == ("007", "NA", "")


def said(*texts, **more):
    return {"alternatives": [{"transcript": text} for text in texts], **more}


@pytest.mark.parametrize(
    ("kind", "response", "texts"),
    [
        (
            "google",
            {
                "results": [
                    said("pay", "play"),
                    said(" bill", " bell"),
                    {"alternatives": [{"words": []}]},
                ]
            },
            ["pay bill", "pay bell", "play bill", "play bell"],
        ),
        ("google", {}, []),
        (
            "azure",
            {"NBest": [{"Confidence": "0.4", "Lexical": "pay two", "Display": "Pay 2."}]},
            ["pay two"],
        ),
        ("azure", {"RecognitionStatus": "NoMatch"}, []),
        (
            "azure",
            {"recognizedPhrases": [{"channel": 0, "nBest": [{"lexical": w}]} for w in ("a", "b")]},
            ["a b"],
        ),
        ("amazon", {"results": {"segments": [said("Pay.", "Play.")]}}, ["Pay.", "Play."]),
        ("amazon", {"results": {"transcripts": [{"transcript": "Pay."}], "items": []}}, ["Pay."]),
        ("deepgram", {"results": {"channels": [said("pay"), said("")]}}, ["pay"]),
        (
            "deepgram",
            "\n".join(
                json.dumps({"channel": said(text), "is_final": final})
                for text, final in [("pa", False), ("pay", True), ("bill", True)]
            )
            + '{"type": "Metadata"}',
            ["pay bill"],
        ),
    ],
)
def test_speech_services(convert, kind, response, texts):
    (row,) = convert(kind, {"call.1.json": response})
    assert row["id"] == "call.1"
    assert [each["text"] for each in row["nbest"]] == texts


def test_a_confidence_of_zero_is_unset(convert):
    alternatives = [{"transcript": "a", "confidence": 0.9}, {"transcript": "b", "confidence": 0.0}]
    (row,) = convert("google", {"a.json": {"results": [{"alternatives": alternatives}]}})
    assert row["nbest"] == [{"text": "a", "confidence": 0.9}, {"text": "b"}]


def test_two_speaking_channels_need_a_choice(convert):
    files = {"a.json": {"results": {"channels": [said("hello"), said("pay")]}}}
    assert convert("deepgram", files, "channel=1")[0]["nbest"] == [{"text": "pay"}]
    with pytest.raises(SystemExit, match="several channels"):
        convert("deepgram", files)
    with pytest.raises(SystemExit, match="no channel 2; counting from 0"):
        convert("deepgram", files, "channel=2")


@pytest.mark.parametrize(
    ("kind", "files", "message"),
    [
        ("kaldi", KALDI_NBEST | {"lm_cost": "u-7-1 1\n"}, "lm_cost: u-7-2 is missing"),
        ("kaldi", KALDI_NBEST | {"words.txt": "pay 1\n"}, "line 1: words.txt has no word 2"),
        ("espnet", {"notes": "x"}, "no 1best_recog/text"),
        ("espnet", {"old_best_recog/text": "u1 A"}, "does not start with a rank"),
        ("amazon", {"a.json": {"results": [said("a")]}}, "a.json: this is not amazon's output"),
        ("google", {"a.json": {"NBest": []}}, "a.json: this is not google's output"),
        ("azure", {"a.json": ""}, "a.json: not valid JSON"),
        ("sphinx", {}, "format=sphinx: input should be 'kaldi'"),
    ],
)
def test_bad_input(convert, kind, files, message):
    with pytest.raises(SystemExit, match=message):
        convert(kind, files)
