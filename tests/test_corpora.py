import hashlib
import io
import json
import tarfile

import pytest
import soundfile

from suc_torch import Hypothesis, InputError
from suc_torch.data.corpora import atis, atis_nbest, bank_calls, dstc2
from suc_torch.data.text import Normaliser
from tests.builders import tone


@pytest.fixture
def served_atis(web, monkeypatch):
    folder, url = web
    checksums = {}
    for name in atis.CHECKSUMS:
        content = b"to boston\nhow much\n" if name.endswith("seq.in") else b"flight\nfare#flight\n"
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
        checksums[name] = hashlib.sha256(content).hexdigest()
    monkeypatch.setattr(atis, "URL", url)
    monkeypatch.setattr(atis, "CHECKSUMS", checksums)
    return folder


def test_atis_is_downloaded_once(served_atis, tmp_path):
    corpus = atis.load(tmp_path / "data")
    assert [(row.text, row.label) for row in corpus.dev] == [
        ("to boston", "flight"),
        ("how much", "fare#flight"),
    ]
    (served_atis / "train/label").unlink()
    assert atis.load(tmp_path / "data") == corpus


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_text("x")])
def test_a_failed_download_says_what_to_put_where(served_atis, tmp_path, spoil):
    spoil(served_atis / "test/seq.in")
    with pytest.raises(InputError, match=r"Get test/seq.in, test/label from http.* in .*data/atis"):
        atis.load(tmp_path / "data")
    assert not (tmp_path / "data/atis/test/seq.in").exists()


def test_the_atis_experiment_can_use_text_alone(served_atis, train, tmp_path):
    metrics = train("+experiment=atis", f"data_root={tmp_path / 'data'}", "data.speak=false")
    assert metrics["test"].items() >= {"utterances": 2, "cer": 0.0, "wer": None}.items()
    assert "note" not in metrics


@pytest.mark.parametrize(
    ("acts", "label"),
    [
        ([], "no-act"),
        ([("thankyou", []), ("bye", [])], "bye+thankyou"),
        ([("request", [["slot", "phone"]])], "request-phone"),
        ([("inform", [["food", "thai"]]), ("inform", [["food", "greek"]])], "inform-food"),
    ],
)
def test_dstc2_labels(acts, label):
    assert dstc2.label_of([{"act": act, "slots": slots} for act, slots in acts]) == label


def dstc2_archive(path):
    files = {
        "scripts/config/dstc2_train.flist": "\n".join(f"day/call{n}" for n in range(9)),
        "scripts/config/dstc2_dev.flist": "day/call9\n",
    }
    for n in range(10):
        heard = {
            "turn-index": 0,
            "output": {"transcript": "Hello?"},
            "input": {"live": {"asr-hyps": [{"asr-hyp": "buy", "score": -0.5}]}},
        }
        meant = {"transcription": "bye", "semantics": {"json": [{"act": "bye", "slots": []}]}}
        log = {"session-id": f"call{n}", "caller-id": f"caller{n}", "turns": [heard]}
        files[f"data/day/call{n}/log.json"] = json.dumps(log)
        files[f"data/day/call{n}/label.json"] = json.dumps({"turns": [meant]})
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))


def test_dstc2_is_built_from_the_archive(web, tmp_path, monkeypatch):
    folder, url = web
    dstc2_archive(folder / dstc2.ARCHIVE)
    monkeypatch.setattr(dstc2, "URL", url)
    train, dev, (row,) = dstc2.load(tmp_path / "data")
    assert len(train) == 7
    assert [each.speaker for each in dev] == ["caller0", "caller7"]
    assert (row.id, row.label, row.text, row.context) == ("call9_0", "bye", "bye", "Hello?")
    assert row.nbest == [Hypothesis("buy", -0.5)]


def test_a_damaged_dstc2_archive(tmp_path):
    (tmp_path / "dstc2").mkdir()
    (tmp_path / "dstc2" / dstc2.ARCHIVE).write_text("<html>")
    with pytest.raises(InputError, match="damaged, or not the official archive"):
        dstc2.load(tmp_path)


def test_atis_lists_get_their_intents_and_split_by_recording(web, tmp_path, monkeypatch):
    folder, url = web
    monkeypatch.setattr(atis_nbest, "URL", url)
    names = [["aa0011ss", "bb0011ss"], ["cc0011ss"], ["dd0011ss"]]
    (tmp_path / "data/atis/audio-paths").mkdir(parents=True)
    for listing, stems in zip(atis.PATHS_CHECKSUMS, names, strict=True):
        lines = [f"BOS a EOS\tO\tintent {stem[0]}\tdisc/{stem[:7]}c.wav\n" for stem in stems]
        (tmp_path / "data/atis/audio-paths" / listing).write_text("".join(lines))
    for name, stems in zip(atis_nbest.LISTS, ["aa dd zz", "bb cc"], strict=True):
        fields = {"input": ["fair", "fare"], "am_score": [-0.2, -0.3], "output": "fare"}
        (folder / name).parent.mkdir()
        (folder / name).write_text(
            json.dumps([{"id": f"{s}0011ss"} | fields for s in stems.split()])
        )
    corpus = atis_nbest.load(tmp_path / "data")
    assert [[row.label[-1] for row in split] for split in corpus] == [["b", "c"], ["a"], ["d"]]
    assert corpus.test[0].nbest == [Hypothesis("fair", -0.2), Hypothesis("fare", -0.3)]


def test_no_built_in_test_sentence_rewords_a_training_one(tmp_path):
    corpus = bank_calls.load(tmp_path)
    train, test = (
        [set(Normaliser()(r.text).split()) for r in s] for s in (corpus.train, corpus.test)
    )
    assert {row.label for row in corpus.test} == set(corpus.labels)
    assert max(len(a & b) / len(a | b) for a in train for b in test) <= 0.5


def test_atis_with_the_ldc_recordings(served_atis, tmp_path):
    listings = [
        ["disc/sp_trn/q7a/q7a031sc.wav", "<UNMATCHED>"],
        ["disc/sp_trn/q7b/q7b011ss.wav"] * 2,
        ["disc/nov93/x20032ss.wav disc/train/x20032ss.wav"] * 2,
    ]
    (tmp_path / "data/atis/audio-paths").mkdir(parents=True)
    for name, paths in zip(atis.PATHS_CHECKSUMS, listings, strict=True):
        lines = [f"BOS words EOS\tO\tflight\t{path}\n" for path in paths]
        (tmp_path / "data/atis/audio-paths" / name).write_text("".join(lines))
    files = ["A/Q7A031SC.WAV", "A/Q7A031SS.WAV", "A/q7b011sc.wav", "B/TRAIN/x20032ss.wav"]
    for number, name in enumerate([*files, "C/NOV93/x20032ss.wav"]):
        (tmp_path / "ldc" / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "ldc" / name, tone(hertz=100 + number), 16_000, format="NIST")

    train, dev, test = atis.load(tmp_path / "data", audio_root=tmp_path / "ldc")
    assert (train[0].audio.path.name, train[0].speaker, train[1].audio) == (
        "Q7A031SS.WAV",
        "q7a",
        None,
    )
    assert dev[0].audio.path.name == "q7b011sc.wav"
    assert test[0].audio.path.parent.name == "NOV93"
    (tmp_path / "ldc/A/q7b011sc.wav").unlink()
    with pytest.raises(InputError, match=r"line 1: q7b011ss\.wav is not below data\.audio_root"):
        atis.load(tmp_path / "data", audio_root=tmp_path / "ldc")
